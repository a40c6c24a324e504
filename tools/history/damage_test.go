package history

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAnyOneObjectCanBeLost(t *testing.T) {
	for n := 0; ; n++ {
		f := newFixture(t)
		f.save("tools/up", "first")
		f.save("tools/up", "second swordfish")
		f.save("persona.md", "rude")
		objects, err := filepath.Glob(filepath.Join(f.store.dir, "objects/??/*"))
		f.must(err)
		if n == len(objects) {
			return
		}
		f.must(os.Remove(objects[n]))
		f.must(os.WriteFile(objects[n], []byte("rot"), 0o600))
		if damage, err := Verify(t.Context(), f.store.dir); len(damage) == 0 {
			t.Fatalf("object %d: no damage was found: %v", n, err)
		}
		if n%2 == 0 {
			f.reopen()
		}
		f.write("tools/up", "second")
		f.must(f.Erase(t.Context(), func(_ string, content []byte) []byte {
			return []byte(strings.ReplaceAll(string(content), " swordfish", ""))
		}))
		f.commit("tools/up")
		damage, err := Verify(t.Context(), f.store.dir)
		f.must(err)
		changes, err := f.Changes(0, "")
		if err != nil || len(damage) > 0 || len(changes) < 2 || f.stores("swordfish") {
			t.Errorf("object %d: left %+v, with damage %q, %v", n, changes, damage, err)
		}
	}
}

func TestAHistoryThatIsRemovedBeginsAgain(t *testing.T) {
	for _, part := range []string{"", "objects", "refs"} {
		f := newFixture(t)
		f.save("tools/up", "first")
		f.must(os.RemoveAll(filepath.Join(f.store.dir, part)))
		f.commit()
		_, err := f.Revert(Target{ID: f.save("tools/up", "second").ID}, Undo{})
		f.must(err)
		f.holds("tools/up", "first")
	}
}

func TestAProjectsChurnDoesNotPushOutAnEditToTheAgent(t *testing.T) {
	f := newFixture(t)
	before := time.Now()
	f.save("persona.md", "rude")
	for i := range 12 {
		f.save("projects/film/frame", fmt.Sprint("frame ", i))
		if i > 0 {
			f.must(f.Trim(t.Context(), 1))
		}
	}
	if f.stores("frame 3") {
		t.Error("the project's old versions were kept")
	}
	c, err := f.Revert(Target{Since: before}, Undo{})
	f.must(err)
	f.holds("persona.md", "one\ntwo\nthree\n")
	if len(c.Notes) != 1 || !strings.Contains(c.Notes[0], "projects goes back only") {
		t.Errorf("the notes are %q", c.Notes)
	}
	if c, err = f.Revert(Target{Since: before.Add(-time.Hour)}, Undo{}); len(c.Notes) != 2 {
		t.Errorf("a time that is out of reach has the notes %q, %v", c.Notes, err)
	}
}

func TestWhatIsNoLongerFollowedIsNotDeleted(t *testing.T) {
	f := newFixture(t)
	before := time.Now()
	f.save("projects/p/notes", "recorded")
	f.save("tools/grows", "small")
	f.write("projects/p/.git/HEAD", "ref")
	f.write("projects/p/notes", "newer")
	grown := time.Now()
	f.write("tools/grows", strings.Repeat("x", maxFile+1))
	if c := f.save("persona.md", "rude"); !slices.Equal(c.Paths, []string{"persona.md"}) {
		t.Errorf("recorded %q", c.Paths)
	}
	c, err := f.Revert(Target{Since: before}, Undo{})
	f.must(err)
	f.holds("persona.md", "one\ntwo\nthree\n")
	if len(c.Notes) != 1 || !strings.Contains(c.Notes[0], "projects/p/notes, tools/grows") {
		t.Errorf("the notes are %q", c.Notes)
	}
	_, err = f.Revert(Target{Since: grown}, Undo{Force: true})
	f.must(err)
	f.holds("tools/grows", "small")
	f.holds("projects/p/notes", "newer")
}
