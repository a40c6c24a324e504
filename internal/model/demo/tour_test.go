package demo_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/demo"
	"github.com/mull-agent/mull/internal/need"
)

// watch runs the demo for a time on a whole home, and calls each after every second.
func watch(t *testing.T, length time.Duration, each func(w *apptest.World, second int), check func(*apptest.World)) {
	need.Program(t, "bash")
	apptest.Run(t, "[[model]]\nprovider = \"demo\"\n", func(t *testing.T, w *apptest.World) {
		w.Options.Dial = func(config.Model, string) model.Client { return demo.New() }
		w.Start()
		left := make(chan error, 1)
		go func() { left <- demo.LeaveSample(t.Context(), w.Stream, w.Desk) }()
		for second := range int(length.Seconds()) {
			w.Pass(time.Second)
			select {
			case err := <-left:
				w.Must(err)
				// The file system has dated the file by the real clock.
				w.Must(os.Chtimes(filepath.Join(string(w.Desk), demo.SampleName), time.Now(), time.Now()))
			default:
			}
			each(w, second)
		}
		check(w)
	})
}

func typeNothing(*apptest.World, int) {}

func said(w *apptest.World) string {
	var all []string
	for _, say := range w.Events(event.Say) {
		all = append(all, say.Text)
	}
	return strings.Join(all, "\n")
}

// wantTheWholeTour checks what the tour has left behind, and not only what it has said.
func wantTheWholeTour(w *apptest.World) {
	w.T.Helper()
	if !strings.Contains(said(w), "finds it:\n```text\n1042,hosting,480.00\n```") {
		w.T.Fatalf("the repeat was not reported:\n%s", w.Owner("log").Stdout)
	}
	if tools := w.Owner("tools", "repeats").Stdout; !strings.Contains(tools, "the lines that a file repeats") {
		w.T.Errorf("the tools are %q", tools)
	}
	if clean := w.ReadFile("desk/clean.csv"); strings.Count(clean, "\n") != 4 || strings.Count(clean, "1042") != 1 {
		w.T.Errorf("the clean copy is %q", clean)
	}
	if closed := w.Owner("task", "list", "--closed", "--json").Stdout; !strings.Contains(closed, `"state":"done"`) {
		w.T.Errorf("the closed tasks are %q", closed)
	}
	if strings.Count(said(w), "As promised") != 1 || len(w.Events(event.Error)) > 0 {
		w.T.Errorf("the log is:\n%s", w.Owner("log").Stdout)
	}
}

func TestInItsFirstMinuteItNoticesWritesAToolAndKeepsAPromise(t *testing.T) {
	watch(t, time.Minute, typeNothing, func(w *apptest.World) {
		wantTheWholeTour(w)
		if len(w.Events(event.Message)) > 0 || w.Mentions(event.Command, "ls ") {
			w.T.Errorf("the file was not noticed on an idle wake:\n%s", w.Owner("log").Stdout)
		}
		says := w.Events(event.Say)
		if waited := says[2].Time.Sub(says[1].Time); waited < 20*time.Second {
			w.T.Errorf("the promise was kept after %v, and so not by its schedule", waited)
		}
	})
}

func TestTypingDoesNotSpoilTheTour(t *testing.T) {
	// The first comes just after the file, so that no idle wake is shown the change.
	lines := map[int]string{5: "time", 22: "hello", 31: "disk", 48: "system", 62: "files"}
	var sent []int64
	chat := func(w *apptest.World, second int) {
		if line, ok := lines[second]; ok {
			sent = append(sent, w.Send(event.Owner, line))
		}
	}
	watch(t, 2*time.Minute, chat, func(w *apptest.World) {
		wantTheWholeTour(w)
		for _, seq := range sent {
			if answers := w.Answers(seq); len(answers) != 1 {
				w.T.Errorf("message %d has the answers %v", seq, answers)
			}
		}
	})
}

func TestTheReadmeQuotesTheDemo(t *testing.T) {
	readme, err := os.ReadFile("../../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	_, excerpt, _ := strings.Cut(string(readme), "```text\n")
	excerpt, _, found := strings.Cut(excerpt, "\n```")
	if !found {
		t.Fatal("the README has no excerpt")
	}
	watch(t, time.Minute, typeNothing, func(w *apptest.World) {
		shown := w.Owner("log", "--full").Stdout
		for line := range strings.Lines(excerpt) {
			if _, words, _ := strings.Cut(line, "│"); !strings.Contains(shown, strings.TrimSpace(words)) {
				w.T.Errorf("the demo does not show %q", words)
			}
		}
	})
}
