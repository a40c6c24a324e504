package memory_test

import (
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/memory/life"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
)

const (
	code   = "zebrafish9183"
	secret = "The door code is " + code
)

// holding lists the files of the home in which the code can be read.
func (h home) holding() (names []string) {
	h.Must(filepath.WalkDir(string(h.Home), func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(name)
		if packed, plain := zlib.NewReader(bytes.NewReader(data)); plain == nil {
			data, err = io.ReadAll(packed)
		}
		if bytes.Contains(bytes.ToLower(data), []byte(code)) {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// spread makes a memory, and puts quotations of it wherever a home can hold them.
func (h home) spread() (id string) {
	blob, size, err := h.Stream.PutBlob(strings.NewReader("\x00picture of " + code))
	h.Must(err)
	seq, err := h.Inbox.Receive(h.T.Context(), inbox.Incoming{
		From: "sam", Conversation: "terminal:sam", Text: secret, Files: []event.File{{Name: "door.png", Blob: blob, Size: size, Path: "/desk/inbox/door.png"}},
	})
	h.Must(err)
	id = h.mem("add", "--source", memory.EventSource(seq), secret)
	h.remember("kim", "Visitors ring twice, or type "+code)
	h.Must(h.Stream.Record(
		event.Event{Type: event.Command, Text: `printf 'a\n` + strings.ToUpper(code) + `'`},
		event.Event{Type: event.Output, Text: strings.Repeat("filler ", 6000) + code},
		event.Event{Type: "other", Detail: event.Pack([]string{"line\n" + code})},
	))
	_, err = h.App.Gate.Drafts.Submit(h.T.Context(), drafts.Write{
		Request: drafts.Request{Service: "s", Method: "POST", URL: "http://s.mull/notes"}, Body: []byte("note=type%20" + code),
	})
	h.Must(err)
	h.leave()
	h.Must(h.Stream.Record(event.Event{Type: life.Summary, Text: "Sam told me a fishy number.", Data: event.Pack(life.Span{First: 1, Last: h.App.Life.Place().Left})}))
	h.write("desk/inbox/door.png", "\x00picture of "+code)
	h.write("mind/projects/door.md", "try "+code+"\n")
	h.write("stream/aside/torn-after-1", `{"text":"`+secret)
	h.Must(h.SyncMind(h.T.Context()))
	return id
}

func (h home) checkForgotten(id string) {
	h.T.Helper()
	if left := h.holding(); len(left) > 0 {
		h.T.Errorf("the code is still in %q", left)
	}
	if report, err := stream.Verify(stream.Dir(h.Home.Path("stream"))); err != nil || len(report.Damage) > 0 {
		h.T.Errorf("verify: %+v, %v", report, err)
	}
	if shown := h.mem("show", id); !strings.Contains(shown, "forgotten") {
		h.T.Errorf("there is no tombstone: %s", shown)
	}
	h.recall("door code", memory.Abstain)
	h.recall("visitors ring", memory.Grounded)
}

func TestForgetErasesEverywhereAndRecapWritesAgain(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		id := h.spread()
		h.Start().Pass(time.Minute)
		h.Send("kim", "is it still "+code+"?")
		h.Pass(time.Minute)
		h.mem("forget", id, "--dry-run")
		if r := h.Call(true, call.Request{Args: []string{"mem", "forget", id, "--reason", "x"}, StdinTerminal: true}, "n\n"); r.Exit != 1 || !strings.Contains(r.Stderr, "mind/projects/door.md") {
			t.Errorf("saying no gave %+v", r)
		}
		h.recall("door code", memory.Grounded)

		h.SetScript(func(r modeltest.Request) modeltest.Reply {
			if strings.Contains(r.Text, code) || strings.Contains(r.Text, "fishy") {
				t.Errorf("%s was sent what was forgotten", r.Thinker)
			}
			return modeltest.Reply{Text: "All quiet."}
		})
		h.mem("forget", id, "--reason", "sam asked about "+code)
		h.Pass(10 * time.Minute)
		h.checkForgotten(id)
		if entries, err := h.App.Life.Open(0); err != nil || len(entries) != 1 || entries[0].Text != "All quiet." {
			t.Errorf("the life so far is %+v, %v", entries, err)
		}
		h.mem("forget", id, "--reason", "once more")
	})
}

func TestForgetNamesTheExportsThatItDoesNotReach(t *testing.T) {
	apptest.Run(t, "[export]\nkeep = 2\n", func(t *testing.T, w *apptest.World) {
		h := home{w.Open()}
		id := h.remember("sam", secret)
		h.Start().Pass(10 * time.Minute)
		if told := h.mem("forget", id, "--reason", "asked"); !strings.Contains(told, h.Home.Path("exports/daily-")) {
			t.Errorf("forget said: %s", told)
		}
	})
}

type brokenHistory struct{}

func (brokenHistory) Erase(context.Context, func(string, []byte) []byte) error {
	return errors.New("cut short")
}

func (brokenHistory) Versions(context.Context, func(string, []byte, time.Time)) error { return nil }

func TestForgetFinishesWhenItIsRunAgain(t *testing.T) {
	run(t, func(t *testing.T, h home) {
		id := h.spread()
		h.App.Eraser.History = brokenHistory{}
		h.refuses("has not finished", "forget", id, "--reason", "asked")
		h.Stop()
		if status := h.Open().Owner("status"); !strings.Contains(status.Stdout+status.Stderr, "forgetting has not finished") {
			t.Errorf("status: %+v", status)
		}
		h.mem("forget", id, "--reason", "asked")
		h.checkForgotten(id)
	})
}

// stuckBlobs is a stream's folder from which no blob can be removed.
type stuckBlobs struct{ stream.FS }

func (s stuckBlobs) Remove(name string) error {
	if strings.HasPrefix(name, "blobs/") {
		return errors.New("cut short")
	}
	return s.FS.Remove(name)
}

func TestABlobGoesEvenIfItsEventWasErasedBeforeAKill(t *testing.T) {
	run(t, func(_ *testing.T, h home) {
		id, sound := h.spread(), stream.Dir(h.Home.Path("stream"))
		h.Stop()
		h.Options.FS = stuckBlobs{sound}
		h.Open()
		h.refuses("has not finished", "forget", id, "--reason", "asked")
		h.Stop()
		h.Options.FS = sound
		h.Start().Pass(time.Second)
		h.checkForgotten(id)
	})
}

func TestOthersCanOnlyAskToForget(t *testing.T) {
	for name, ask := range map[string]func(h home, id string){
		"agent": func(h home, id string) { h.Agent("mem", "ask-forget", id, "--reason", "it is private") },
		"member": func(h home, id string) {
			h.Send("sam", "/forget door code")
			if !h.Mentions(event.Notice, "):\n> ") || !h.Mentions(event.Notice, "send `/forget "+id+"`") {
				h.T.Errorf("the matches are not shown with their times: %+v", h.Events(event.Notice))
			}
			h.Send("sam", "/forget "+id+" it is private")
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, h home) {
				id := h.spread()
				h.Start().Pass(time.Second)
				if r := h.Agent("mem", "forget", id, "--reason", "x"); r.Exit == 0 {
					t.Error("the agent could forget")
				}
				ask(h, id)
				h.Pass(time.Second)
				h.recall("door code", memory.Grounded)
				waiting, err := h.Decisions.Approvals()
				waiting = slices.DeleteFunc(waiting, func(d decision.Decision) bool { return d.Kind != "forget" })
				if err != nil || len(waiting) != 1 {
					t.Fatalf("approvals: %+v, %v", waiting, err)
				}
				h.Owner("approve", fmt.Sprint(waiting[0].ID))
				h.Pass(time.Second)
				if left := h.holding(); len(left) > 0 {
					t.Errorf("the code is still in %q", left)
				}
			})
		})
	}
}
