package history

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/need"
)

type fixture struct {
	*History
	t    testing.TB
	home string
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, home: t.TempDir()}
	f.reopen()
	f.install(map[string][]byte{"persona.md": []byte("one\ntwo\nthree\n")})
	return f
}

func (f *fixture) reopen() {
	f.History = New(&kernel.Kernel{
		Home: home.Home(f.home), Mind: files.Folder(f.path("")), Clock: clock.System{}, Log: slog.New(slog.DiscardHandler),
	})
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) install(files map[string][]byte) []string {
	_, kept, err := f.Install(files, Stamp{By: "kernel"})
	f.must(err)
	return kept
}

func (f *fixture) path(name string) string { return filepath.Join(f.home, "mind", name) }

func (f *fixture) write(name, content string) {
	f.must(os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	f.must(os.WriteFile(f.path(name), []byte(content), 0o644))
}

func (f *fixture) save(name, content string) Change {
	f.write(name, content)
	return f.commit(name)
}

func (f *fixture) commit(paths ...string) Change {
	f.t.Helper()
	c, err := f.Record(Stamp{By: "mind"}, paths...)
	f.must(err)
	return c
}

func (f *fixture) holds(name, want string) {
	f.t.Helper()
	if got, err := os.ReadFile(f.path(name)); string(got) != want {
		f.t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (f *fixture) stores(words string) (found bool) {
	files, err := filepath.Glob(filepath.Join(f.home, "history*/objects/*/*"))
	f.must(err)
	for _, file := range files {
		packed, err := os.ReadFile(file)
		f.must(err)
		r, err := zlib.NewReader(bytes.NewReader(packed))
		f.must(err)
		data, err := io.ReadAll(r)
		f.must(err)
		found = found || bytes.Contains(data, []byte(words))
	}
	return found
}

func TestRevertLosesNoLaterEditUnlessForced(t *testing.T) {
	f := newFixture(t)
	first := f.save("persona.md", "ONE\ntwo\nthree\n")
	second := f.save("persona.md", "ONE\ntwo\nthree\nfour\n")
	f.save("note", "later")
	if _, err := f.Revert(Target{ID: first.ID}, Undo{}); err == nil || !strings.Contains(err.Error(), "--force") {
		t.Errorf("a conflict gave %v", err)
	}
	f.holds("persona.md", "ONE\ntwo\nthree\nfour\n")
	_, err := f.Revert(Target{ID: first.ID}, Undo{Force: true})
	f.must(err)
	f.holds("persona.md", "one\ntwo\nthree\n")
	f.holds("note", "later")
	_, err = f.Revert(Target{Since: first.Time}, Undo{})
	f.must(err)
	f.holds("persona.md", "ONE\ntwo\nthree\n")
	if patch, err := f.Diff(Target{ID: second.ID}); !strings.Contains(patch, "+four\n") {
		t.Errorf("diff: %q, %v", patch, err)
	}
}

func TestAnEditThatKeepsSizeAndTimeIsRecorded(t *testing.T) {
	f, old := newFixture(t), time.Unix(1e9, 0)
	for _, content := range []string{"one", "two"} {
		f.write("note", content)
		f.must(os.Chtimes(f.path("note"), old, old))
		if c := f.commit("note"); c.ID == "" {
			t.Errorf("%q was not recorded", content)
		}
	}
}

func TestOddFilesAreLeftOutAndLinksAreNotFollowed(t *testing.T) {
	f, outside := newFixture(t), t.TempDir()
	f.must(os.WriteFile(filepath.Join(outside, "tool"), []byte("host file"), 0o600))
	f.save("tools/tool", "mine")
	f.must(os.RemoveAll(f.path("tools")))
	f.must(os.Symlink(outside, f.path("tools")))
	f.must(syscall.Mkfifo(f.path("pipe"), 0o600))
	f.write("huge", strings.Repeat("x", maxFile+1))
	f.write("projects/clone/.git/HEAD", "nested")
	f.write("projects/clone/file", "nested")
	c := f.commit("tools/tool", "pipe", "huge", "projects/clone/file")
	if !slices.Equal(c.Paths, []string{"tools", "tools/tool"}) || f.commit().ID != "" || f.stores("host file") || f.stores("nested") {
		t.Errorf("recorded %q", c.Paths)
	}
	if warnings := f.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "huge") {
		t.Errorf("warnings: %q", warnings)
	}
	_, err := f.Revert(Target{ID: c.ID}, Undo{})
	f.must(err)
	f.holds("tools/tool", "mine")
	if data, err := os.ReadFile(filepath.Join(outside, "tool")); string(data) != "host file" {
		t.Errorf("the revert followed the link: %q, %v", data, err)
	}
}

func TestEraseLeavesNoTraceAndKeepsIDs(t *testing.T) {
	f := newFixture(t)
	for i := range wide + 10 {
		f.write(fmt.Sprint("memory/", i), "same")
	}
	f.commit()
	f.save("memory/secret", "swordfish")
	mixed := f.save("persona.md", "keep\nswordfish\n")
	f.must(os.Remove(f.path("memory/secret")))
	f.write("persona.md", "keep\n")
	f.commit()
	f.must(f.Erase(t.Context(), func(path string, content []byte) []byte {
		if path == "memory/secret" {
			return nil
		}
		return []byte(strings.ReplaceAll(string(content), "swordfish\n", ""))
	}))
	if patch, err := f.Diff(Target{ID: mixed.ID}); f.stores("swordfish") || !strings.Contains(patch, "+keep") || !f.Started() {
		t.Errorf("after erasing: %q, %v", patch, err)
	}
	before, err := f.store.measure()
	f.must(err)
	if c := f.save("memory/next", "new"); len(c.Paths) != 1 || f.store.size-before > 5*4096 {
		t.Errorf("one memory changed %q, in %d bytes", c.Paths, f.store.size-before)
	}
	if said, err := exec.Command(need.Program(t, "git"), "--git-dir", f.store.dir, "fsck", "--strict").CombinedOutput(); err != nil {
		t.Errorf("git fsck: %v: %s", err, said)
	}
}

func TestTrimDropsTheOlderHalf(t *testing.T) {
	f := newFixture(t)
	for i := range 9 {
		f.save("persona.md", fmt.Sprint("draft ", i))
	}
	f.must(f.Trim(t.Context(), 1<<20))
	if !f.stores("draft 0") {
		t.Error("a small history was trimmed")
	}
	f.save("memory/empty", "")
	f.must(f.Trim(t.Context(), 1))
	if changes, err := f.Changes(0, ""); len(changes) != 4 || changes[0].ID != "c10" || f.commit().ID != "" || f.stores("draft 0") {
		t.Errorf("left %+v, %v", changes, err)
	}
}

func TestThePresentFilesNeverCountAgainstTheLimit(t *testing.T) {
	f := newFixture(t)
	f.save("memory/large", strings.Repeat("x", maxFile))
	for i := range 20 {
		f.save("persona.md", fmt.Sprint("draft ", i))
	}
	f.must(f.Trim(t.Context(), -maxFile))
	f.must(f.Trim(t.Context(), 1))
	if changes, err := f.Changes(0, ""); len(changes) != 10 {
		t.Errorf("%d changes are left, %v", len(changes), err)
	}
}

func TestAReleaseUpdatesOnlyWhatWasNeverEdited(t *testing.T) {
	f := newFixture(t)
	f.install(map[string][]byte{"plain": []byte("1"), "edited": []byte("1"), "deleted": []byte("1")})
	f.write("edited", "mine")
	f.must(os.Remove(f.path("deleted")))
	f.commit()
	next := map[string][]byte{"plain": []byte("2"), "edited": []byte("2"), "deleted": []byte("2"), "new": []byte("2")}
	if kept, again := f.install(next), f.install(next); !slices.Equal(kept, []string{"edited"}) || again != nil {
		t.Errorf("kept %q, then %q", kept, again)
	}
	for name, want := range map[string]string{"plain": "2", "edited": "mine", "deleted": "", "new": "2", "persona.md": ""} {
		f.holds(name, want)
	}
	if patch, err := f.Diff(Target{Shipped: true, Path: "edited"}); !strings.Contains(patch, "+mine") {
		t.Errorf("the difference: %q, %v", patch, err)
	}
	_, err := f.Revert(Target{Shipped: true, Path: "edited"}, Undo{})
	f.must(err)
	f.holds("edited", "2")
}

func TestAFileThatIsNewInAReleaseIsNotRepaired(t *testing.T) {
	f := newFixture(t)
	f.must(os.Remove(f.path("persona.md")))
	f.commit()
	_, repaired, err := f.Repair(map[string][]byte{"persona.md": []byte("back"), "new": []byte("new")}, Stamp{By: "kernel"})
	if f.must(err); !slices.Equal(repaired, []string{"persona.md"}) {
		t.Errorf("repaired %q", repaired)
	}
	f.holds("persona.md", "back")
	f.holds("new", "")
}

func BenchmarkRecordAmong5000(b *testing.B) {
	f := newFixture(b)
	for i := range 5000 {
		f.write(fmt.Sprint("memory/", i), fmt.Sprint(i))
		f.must(os.Chtimes(f.path(fmt.Sprint("memory/", i)), time.Time{}, time.Unix(1e9, 0)))
	}
	f.commit()
	for i := 0; b.Loop(); i++ {
		f.save("memory/new", fmt.Sprint("new ", i))
	}
}

func TestAnObjectThatAPowerCutLeftEmptyIsWrittenAgain(t *testing.T) {
	f := newFixture(t)
	hash, err := f.store.put(plumbing.BlobObject, []byte("kept"))
	f.must(err)
	if !slices.Contains(f.store.disk.unsynced, f.store.place(hash)) {
		t.Errorf("the object will not be synced: %q", f.store.disk.unsynced)
	}
	f.must(os.Truncate(f.store.place(hash), 0))
	f.save("note", "kept")
	if got, err := f.store.get(hash); string(got) != "kept" || len(f.store.disk.unsynced) > 0 {
		t.Errorf("read %q, %v, with %q unsynced", got, err, f.store.disk.unsynced)
	}
}

func TestAnObjectThatCannotBeReadIsNotTakenForDamaged(t *testing.T) {
	f := newFixture(t)
	object := f.store.place(f.head.tree)
	f.must(os.Remove(object))
	f.must(os.Mkdir(object, 0o700)) // which opens, and fails to be read
	if _, err := f.store.get(f.head.tree); !errors.Is(err, syscall.EISDIR) {
		t.Error(err)
	}
}

func TestRecentChangesSaysWhenItStoppedShort(t *testing.T) {
	f := newFixture(t)
	f.save("old.md", "once")
	f.save("persona.md", "one")
	f.save("persona.md", "two")
	if found, cut, err := f.RecentChanges(10, 2, "old.md"); len(found) != 0 || !cut || err != nil {
		t.Errorf("two changes back: %+v, %v, %v", found, cut, err)
	}
	if found, cut, err := f.RecentChanges(10, 3, "old.md"); len(found) != 1 || cut || err != nil {
		t.Errorf("three changes back: %+v, %v, %v", found, cut, err)
	}
}

func TestAWriteToAFullFolderWouldNotBeRecorded(t *testing.T) {
	f := newFixture(t)
	const fit = maxBytes / maxFile
	for i := range fit + 1 {
		name := fmt.Sprintf("full/%03d", i)
		f.write(name, "")
		f.must(os.Truncate(f.path(name), maxFile))
	}
	f.commit()
	for name, want := range map[string]bool{
		"full/000": true, "other/new": true, "full/new": false, fmt.Sprintf("full/%03d", fit): false,
	} {
		if err := f.WouldRecord(name, 10); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}
