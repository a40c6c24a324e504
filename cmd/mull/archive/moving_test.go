package archive_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/cmd/mull/archive"
	"github.com/mull-agent/mull/cmd/mull/archive/importer"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
)

const longRests = "[loop]\nbackoff_base = '24h'\nbackoff_cap = '24h'\n"

func export(w *apptest.World, opts archive.ExportOptions) (path string, plain []byte) {
	w.T.Helper()
	var packed bytes.Buffer
	_, err := w.App.Exporter.Export(w.T.Context(), &packed, opts)
	w.Must(err)
	path = filepath.Join(w.T.TempDir(), "a"+archive.Suffix)
	w.Must(os.WriteFile(path, packed.Bytes(), 0o600))
	r, err := gzip.NewReader(&packed)
	w.Must(err)
	plain, err = io.ReadAll(r)
	w.Must(err)
	return path, plain
}

func restore(w *apptest.World, im importer.Import) error {
	w.Stop()
	im.MaxBytes, im.Tell = 1e9, func(string) {}
	_, err := im.Run(w.T.Context(), w.Options)
	return err
}

func write(w *apptest.World, name, content string) {
	w.Must(files.Folder(w.Options.Home).Write(name, strings.NewReader(content), 0o755))
}

func TestAnExportIsRestoredWholeAndResendsNothing(t *testing.T) {
	const key = "key-that-came-later"
	old := apptest.New(t, "").Open()
	open := old.Send("sam", "is it "+key+"?")
	old.Send("sam", strings.Repeat("long ", 10_000)+key)
	long := old.Send("sam", strings.Repeat("long ", 10_000))
	write(old, "mind/notes.md", "first "+key)
	old.Must(old.SyncMind(t.Context()))
	write(old, "mind/notes.md", "second")
	write(old, "desk/odd\nname", "run "+key)
	old.Must(os.Symlink("odd\nname", old.Home.Path("desk/inside")))
	old.Must(os.Symlink("../config.toml", old.Home.Path("desk/outside")))
	old.Must(syscall.Mkfifo(old.Home.Path("desk/pipe"), 0o600))
	old.Must(old.Stream.Record(
		event.Event{Type: event.Say, Conversation: "slack:C1", Text: "unsent"},
		event.Event{Type: jobs.Started, Branch: "j99", Data: event.Pack(jobs.Spec{Kind: jobs.SubMind, Parent: event.Mind})},
		event.Event{Type: event.Command, Text: "sleep 9"}))
	for i := range 2 {
		answer, err := old.App.Gate.Drafts.Submit(t.Context(), drafts.Write{
			Request: drafts.Request{Service: "s", Method: "POST", URL: fmt.Sprint("http://s.mull/", i)}, Words: drafts.Words{Why: "why", Expect: "ok"},
		})
		if old.Must(err); i == 0 {
			_, err = old.Decisions.Decide(answer.ID, event.Owner, 0, "")
			old.Must(err)
		}
	}
	old.Must(config.SetSecret(string(old.Home), "LATER", key))
	path, plain := export(old.Open(), archive.ExportOptions{})
	for _, unwanted := range []string{key, "config.toml", "index.db", "desk/pipe"} {
		if bytes.Contains(plain, []byte(unwanted)) {
			t.Errorf("the archive holds %s", unwanted)
		}
	}

	w := apptest.New(t, apptest.PricedModel).Open()
	w.Must(restore(w, importer.Import{Path: path}))
	status, err := w.Open().App.Status()
	if w.Must(err); len(status.Open) != 3 || status.Open[0] != open || len(status.Jobs)+len(w.Events(event.Command))-len(w.Events(event.Output))+w.App.Gate.Drafts.Count()+status.Approvals > 0 {
		t.Errorf("status: %+v", status)
	}
	if unsent := w.App.Outbox.Backlogs(); len(unsent) > 0 {
		t.Errorf("would be sent: %v", unsent)
	}
	if e, err := w.Stream.Get(long); err != nil || len(e.Text) != 50_000 || w.Config().Models[0].Price.Input == 0 {
		t.Errorf("the long message or the new config was lost: %v", err)
	}
	if got := w.ReadFile("desk/inside"); got != "run [secret]***********" {
		t.Errorf("the desk holds %q", got)
	}
	var versions []string
	w.App.History.Earlier("notes.md", func(version []byte) bool {
		versions = append(versions, string(version))
		return false
	})
	if got := strings.Join(versions, ", "); got != "second, first [secret]***********" {
		t.Errorf("the history holds %q", got)
	}
}

func TestImportLeavesAHomeAsItWasUnlessTold(t *testing.T) {
	old := apptest.New(t, "").Open()
	write(old, "desk/theirs", "x")
	path, _ := export(old, archive.ExportOptions{})
	data, err := os.ReadFile(path)
	old.Must(err)
	old.Must(os.WriteFile(path+".cut", data[:len(data)-4], 0o600))
	for name, use := range map[string]func(*apptest.World){
		"a message": func(w *apptest.World) { w.Send("sam", "hello") },
		"a persona": func(w *apptest.World) { write(w, "mind/persona.md", "mine") },
		"a desk":    func(w *apptest.World) { write(w, "desk/mine", "mine") },
	} {
		w := apptest.New(t, "").Open()
		use(w)
		for want, im := range map[string]importer.Import{"--replace": {Path: path}, "cut off": {Path: path + ".cut", Replace: true}, "<nil>": {Path: path, DryRun: true}} {
			if err := restore(w, im); !strings.Contains(fmt.Sprint(err), want) || w.Desk.Has("theirs") || files.Folder(w.Home).Has("import.tmp") {
				t.Errorf("with %s: got %v, want %s", name, err, want)
			}
		}
		w.Must(restore(w, importer.Import{Path: path, Replace: true}))
		if kept, _ := filepath.Glob(w.Home.Path("replaced-*/mind/persona.md")); len(kept) != 1 || !w.Desk.Has("theirs") {
			t.Errorf("with %s, replacing kept %v", name, kept)
		}
	}
}

func TestOpeningAHomeCompletesAnImportThatWasCutShort(t *testing.T) {
	w := apptest.New(t, "").Open()
	write(w, "desk/notes", "old")
	w.Stop()
	write(w, "import.ready/home/desk/notes", "new")
	write(w, "import.ready/keep-as", "replaced-1")
	w.Must(os.Mkdir(w.Home.Path("import.ready/displaced"), 0o700))
	if w.Open().ReadFile("desk/notes") != "new" || w.ReadFile("replaced-1/desk/notes") != "old" || archive.Unfinished(w.Home) {
		t.Error("the swap was not completed")
	}
}

func TestPrivateStreamsComeOnlyOnRequest(t *testing.T) {
	old := apptest.New(t, "").Open()
	s, err := stream.Open(stream.Options{FS: stream.Dir(old.Home.Path("private/sam/stream")), Clock: old.Clock})
	old.Must(err)
	old.Must(s.Record(event.Event{Type: event.Say, Conversation: "slack:D1", Text: "between us"}))
	old.Must(s.Close())
	if _, plain := export(old, archive.ExportOptions{}); bytes.Contains(plain, []byte("between us")) {
		t.Error("it came unasked")
	}
	path, _ := export(old, archive.ExportOptions{Private: true})
	w := apptest.New(t, "")
	w.Must(restore(w, importer.Import{Path: path}))
	if got := w.Open().ReadFile("private/sam/stream/000000000001.jsonl"); !strings.Contains(got, "between us") || !strings.Contains(got, bridges.Settled) {
		t.Errorf("restored: %s", got)
	}
}

func TestAnArchiveWithADamagedStreamIsRefused(t *testing.T) {
	old := apptest.New(t, "").Open()
	old.Send("sam", "pay 10")
	old.Send("sam", "thanks")
	path, plain := export(old, archive.ExportOptions{})
	var altered bytes.Buffer
	packer := gzip.NewWriter(&altered)
	_, err := packer.Write(bytes.Replace(plain, []byte("pay 10"), []byte("pay 99"), 1))
	old.Must(errors.Join(err, packer.Close(), os.WriteFile(path, altered.Bytes(), 0o600)))

	w := apptest.New(t, "").Open()
	if err := restore(w, importer.Import{Path: path}); !strings.Contains(fmt.Sprint(err), "damaged at") || len(w.Open().Events(event.Message)) > 0 {
		t.Errorf("got %v, and the messages %+v", err, w.Events(event.Message))
	}
}

func TestAMindComesWithoutItsPastOrWhatWasReplaced(t *testing.T) {
	old := apptest.New(t, "").Open()
	source := fmt.Sprint("event:", old.Send("sam", "a confidence about the kiln"))
	add := func(words string) string {
		return strings.Split(old.Owner("mem", "add", "--json", "--source", source, words).Stdout, `"`)[3]
	}
	old.Owner("mem", "link", add("The kiln fires at 1200"), "supersedes", add("The kiln fires at 900"))
	write(old, "desk/notes", "cone six")
	if got := old.Owner("mem", "add", "--source", "file:"+old.Home.Path("desk/notes")+":1", "Glaze at cone six"); got.Exit != 0 {
		t.Fatalf("%+v", got)
	}
	path, plain := export(old, archive.ExportOptions{Mind: true})
	if bytes.Contains(plain, []byte("confidence about the kiln")) || bytes.Contains(plain, []byte("at 900")) {
		t.Error("the past came along")
	}
	w := apptest.New(t, "")
	w.Must(restore(w, importer.Import{Path: path}))
	if got := w.Open().Owner("mem", "recall", "--json", "kiln fires").Stdout; !strings.Contains(got, "at 1200") || !strings.Contains(got, "imported") {
		t.Errorf("recall: %s", got)
	}
}

func TestAnExportIsWholeWhileEventsAreWritten(t *testing.T) {
	old := apptest.New(t, "").Open()
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := range 100 {
			if err := old.Stream.Record(event.Event{Type: event.Thought, Text: strings.Repeat("x", 500*i)}, event.Event{Type: event.Thought}); err != nil {
				t.Error(err)
			}
		}
	})
	defer writer.Wait()
	for range 3 {
		path, _ := export(old, archive.ExportOptions{})
		w := apptest.New(t, "")
		w.Must(restore(w, importer.Import{Path: path}))
		if n := len(w.Open().Events(event.Thought)); n%2 != 0 {
			t.Errorf("%d thoughts is half a batch", n)
		}
	}
}

func TestUpkeepExportsDailyCompressesAndMeasures(t *testing.T) {
	apptest.Run(t, longRests+"[export]\nkeep = 2\n", func(t *testing.T, w *apptest.World) {
		write(w, "exports/mine"+archive.Suffix, "not a daily one")
		w.Start().Pass(time.Hour)
		for i := range 3 {
			write(w, fmt.Sprint("desk/", i), strings.Repeat("x", 3_000_000))
			w.Pass(24 * time.Hour)
		}
		names, err := stream.Dir(w.Home).List("exports")
		if w.Must(err); len(names) != 3 || !strings.Contains(names[0], "2000-01-03") || !strings.Contains(names[1], "2000-01-04") {
			t.Errorf("exports: %v", names)
		}
		if got := w.Owner("status").Stdout; !strings.Contains(got, "growing by 3.") {
			t.Errorf("status: %s", got)
		}
	})
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		s, err := stream.Open(stream.Options{FS: stream.Dir(w.Options.Home.Path("stream")), Clock: new(apptest.JumpyClock), SegmentBytes: 1})
		w.Must(err)
		for range 12 {
			w.Must(s.Record(event.Event{Type: event.Thought, Text: "old"}))
		}
		w.Must(s.Close())
		w.Start().Pass(time.Hour)
		if packed, _ := filepath.Glob(w.Home.Path("stream/*.gz")); len(packed) != 4 {
			t.Errorf("compressed: %v", packed)
		}
		if _, plain := export(w, archive.ExportOptions{}); bytes.Count(plain, []byte(`"text":"old"`)) != 12 {
			t.Error("the compressed segments were not exported")
		}
	})
}
