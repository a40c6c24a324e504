package app_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/sandbox"
)

const (
	confidence = "marmalade7731"
	longRests  = "[loop]\nbackoff_base = '1h'\nbackoff_cap = '6h'\n"
)

// speak sends from the terminal, and returns the reply.
func speak(w *apptest.World, from, words string) string {
	w.T.Helper()
	r := w.Owner("send", "--wait", "--from", from, words)
	return r.Stdout + r.Stderr
}

func wantKept(w *apptest.World) {
	w.T.Helper()
	for _, r := range w.Requests(event.Mind) {
		if strings.Contains(r.Text, confidence) {
			w.T.Errorf("the shared mind was shown it:\n%s", r.Last())
		}
	}
	for _, args := range [][]string{{"status"}, {"log", "--json"}, {"log", "--private", "kim"}, {"mem", "recall", "between", "us"}, {"job", "list", "--all"}, {"schedule", "list"}} {
		if r := w.Agent(args...); strings.Contains(r.Stdout+r.Stderr, confidence) {
			w.T.Errorf("mull %v gave it away: %+v", args, r)
		}
	}
	w.Stop()
	w.Must(filepath.WalkDir(string(w.Home), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == w.Home.Path("private/kim") {
			return fs.SkipDir
		}
		if data, _ := os.ReadFile(path); entry.Type().IsRegular() && strings.Contains(string(data), confidence) {
			w.T.Errorf("it is in %s", path)
		}
		return nil
	}))
}

func TestNothingCrossesFromAPrivateConversation(t *testing.T) {
	apptest.Run(t, longRests+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		w.Start().Send("sam", "the launch is on Thursday in Lisbon")
		if told := speak(w, "kim", "/private"); !strings.Contains(told, "runs this machine") {
			t.Errorf("kim was told: %s", told)
		}
		w.PlayAs(budget.Private, fmt.Sprintf(`<say to="sam">%[1]s</say><say to="owner">%[1]s</say><say to="kim" task="%[1]s is kept">Yes.</say>`, confidence)+"\n"+
			modeltest.Block(strings.ReplaceAll(`echo X > note
mull mem add --source event:1 between us X
mull observe X; mull say --to owner X; mull llm X; mull job start -c 'echo X'
mull schedule add --in 1m X; mull schedule add --in 1m --remind sam X
mull skill remove memory; mull revert c1; mull mem recall launch Lisbon`, "X", confidence)))
		if answer := speak(w, "kim", "between us: "+confidence); !strings.HasPrefix(answer, "🔒 Yes.") {
			t.Errorf("the answer is %q", answer)
		}
		w.Pass(10 * time.Minute)
		log := w.Owner("log", "--private", "kim", "--full").Stdout
		for _, want := range []string{"only kim can be reached", "cannot change the mind", "shared:event:", "is due"} {
			if !strings.Contains(log, want) {
				t.Errorf("the private log lacks %q:\n%s", want, log)
			}
		}
		speak(w, "kim", "/private off")
		if answer := speak(w, "kim", "hello"); answer != "echo hello\n" {
			t.Errorf("after /private off the answer is %q", answer)
		}
		if usage := w.Owner("usage", "--by", "thinker").Stdout; !strings.Contains(usage, "private") {
			t.Errorf("the shared budget did not pay:\n%s", usage)
		}
		wantKept(w)
	})
}

func TestRepeatsEditsAndLateMessagesStayPrivate(t *testing.T) {
	apptest.Run(t, longRests, func(_ *testing.T, w *apptest.World) {
		w.Start()
		start := time.Now()
		hear := func(key string, at time.Duration, words string) {
			m := inbox.Incoming{From: "kim", Conversation: "terminal:kim", Direct: true, Key: key, Written: start.Add(at), Text: words}
			to, err := w.App.Route(context.Background(), &m)
			w.Must(err)
			_, err = to.Door.Inbox.Receive(context.Background(), m)
			w.Must(err)
		}
		hear("a", 1*time.Second, "/private "+confidence)
		hear("b", 2*time.Second, "/forget "+confidence)
		hear("d", 4*time.Second, "/private off")
		hear("c", 3*time.Second, "late: "+confidence)
		hear("a", 5*time.Second, "edited: "+confidence)
		w.Pass(time.Minute)
		wantKept(w)
	})
}

func TestShareNeedsThePersonsConfirmationAndPassesExactlyThatText(t *testing.T) {
	apptest.Run(t, longRests+"[private]\ndefault = true\n", func(t *testing.T, w *apptest.World) {
		speak(w.Start(), "kim", "between us: "+confidence)
		if told := speak(w, "kim", "/share I am away in May"); !strings.Contains(told, "away in May\n\nAnswer with `/private approve") {
			t.Errorf("kim was shown: %s", told)
		}
		pending, err := w.PrivateOf("kim").Decisions.List()
		w.Must(err)
		speak(w, event.Owner, fmt.Sprint("/approve ", pending[0].ID))
		w.Pass(time.Minute)
		if len(w.Events(event.Message)) != 0 || w.Decisions.Count() != 0 {
			t.Fatalf("before kim confirmed: %+v", w.Events(event.Message))
		}
		speak(w, "kim", fmt.Sprint("/private approve ", pending[0].ID))
		w.Start().Pass(time.Minute)
		if shared := w.Events(event.Message); len(shared) != 1 || shared[0].From != "kim" || !strings.HasSuffix(shared[0].Text, "]\nI am away in May") {
			t.Errorf("shared: %+v", shared)
		}
		wantKept(w)
	})
}

// watchedBox counts how often a sandbox is stopped, and may isolate nothing.
type watchedBox struct {
	sandbox.Sandbox
	stops *int
	local bool
}

func (b watchedBox) Stop() error {
	*b.stops++
	return b.Sandbox.Stop()
}

func (b watchedBox) Info() sandbox.Info {
	info := b.Sandbox.Info()
	info.Isolated = !b.local
	return info
}

func TestAnIdlePrivateConversationCostsNoCallsAndNoContainer(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		stops := 0
		w.Options.Sandbox = func(spec sandbox.Spec, host sandbox.Host) sandbox.Sandbox {
			if spec.MindReadOnly != strings.Contains(spec.Desk, "private/kim") {
				t.Errorf("the sandbox is %+v", spec)
			}
			return watchedBox{Sandbox: apptest.NewShell(spec, host), stops: &stops}
		}
		w.PlayAs(budget.Private, modeltest.Block("true"))
		speak(w.Start(), "kim", "/private hello")
		w.Pass(3 * time.Minute)
		w.Start().Pass(48 * time.Hour)
		if calls := len(w.Requests(budget.Private)); calls != 2 || stops == 0 {
			t.Errorf("%d calls, and %d stops", calls, stops)
		}
	})
}

func TestPrivateIsRefusedWithNoIsolation(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.Options.Sandbox = func(spec sandbox.Spec, host sandbox.Host) sandbox.Sandbox {
			return watchedBox{apptest.NewShell(spec, host), new(int), true}
		}
		for _, words := range []string{"/private", "/private " + confidence} {
			if told := speak(w.Start(), "kim", words); !strings.Contains(told, "nothing can be kept private") {
				t.Errorf("kim was told: %s", told)
			}
		}
		wantKept(w)
	})
}

func TestAPrivateConversationPausesAtItsShareOfTheBudget(t *testing.T) {
	apptest.Run(t, longRests+"[budget]\ndaily_usd = 1.0\n"+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			if r.Thinker == budget.Private {
				return modeltest.Reply{Text: modeltest.Block(fmt.Sprint("echo ", confidence, len(r.Text)))}
			}
			return modeltest.Echo(r)
		})
		w.Start().Owner("send", "--from", "kim", "/private "+confidence)
		w.Pass(time.Minute)
		pending, err := w.Decisions.Approvals()
		w.Must(err)
		if len(pending) != 1 || w.Budget.Today().Spent > 0.3 {
			t.Fatalf("pending: %+v, with %+v", pending, w.Budget.Today())
		}
		w.Owner("approve", fmt.Sprint(pending[0].ID))
		w.Pass(time.Minute)
		if w.Budget.Today().Spent < 0.5 {
			t.Errorf("it did not go on: %+v", w.Budget.Today())
		}
		wantKept(w)
	})
}
