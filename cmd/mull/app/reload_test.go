package app_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/command"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/inbox"
)

func TestSettingsApplyLiveUnlessTheyAreWrong(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.Start()
		good := w.ReadFile("config.toml") + "\n[budget]\ndaily_usd = 3.0\n[sandbox]\ncpus = 1.5\n"
		for _, config := range []string{good, good + "nonsense", good + "[loop]\nprompt_tokens = 2600\n"} {
			saveInHome(w, "config.toml", config)
			if w.Must(w.ReloadSettings(t.Context())); w.Budget.Today().Cap != 3 || w.App.Check() != nil {
				t.Errorf("the cap is %v, and the check says %v", w.Budget.Today().Cap, w.App.Check())
			}
		}
		if !w.Mentions(event.Notice, "Restart mull to apply the change to sandbox.cpus") || !strings.Contains(w.Owner("status").Stdout, "not applied") {
			t.Errorf("the stream:\n%s", w.Owner("log").Stdout)
		}
	})
}

func TestAPrivateMountNeedsARestartOnlyIfItsConversationIsOpen(t *testing.T) {
	for person, restart := range map[string]bool{"sam": true, "kim": false} {
		apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
			_, err := w.Open().App.Private.Open(t.Context(), inbox.FromTerminal("sam", ""))
			w.Must(err)
			source := fmt.Sprintf("\n[[source]]\nname = \"diary\"\nfolder = %q\nmount = true\nprivate = %q\n", t.TempDir(), person)
			saveInHome(w, "config.toml", w.ReadFile("config.toml")+source)
			if w.Must(w.ReloadSettings(t.Context())); len(w.Config().Sources) != 1 || w.Mentions(event.Notice, "a source's mount") != restart {
				t.Errorf("with a folder for %s:\n%s", person, w.Owner("log").Stdout)
			}
		})
	}
}

func TestWrongSettingsStillHideANewKeyAndDoNotReachAPrivateConversation(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		const key = "a-key-that-is-new"
		earlier, err := w.Open().App.Private.Open(t.Context(), inbox.FromTerminal("sam", ""))
		w.Must(err)
		saveInHome(w, "secrets.env", "KEY="+key)
		saveInHome(w, "config.toml", w.ReadFile("config.toml")+"nonsense")
		w.Must(w.ReloadSettings(t.Context()))
		later, err := w.App.Private.Open(t.Context(), inbox.FromTerminal("kim", ""))
		w.Must(err)
		if all := w.Scrub(key) + earlier.Scrub(key) + later.Scrub(key); strings.Contains(all, key) || later.Config() != w.Config() {
			t.Errorf("%s, with %+v", all, later.Config())
		}
	})
}

func TestARunningDaemonTakesUpSourcesAndServicesEvenThroughALink(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	w := apptest.New(t, "")
	w.Watch, w.Options.SourceKinds = true, sources.Kinds{"command": command.New}
	original, dotfile := w.ReadFile("config.toml"), filepath.Join(t.TempDir(), "mull.toml")
	w.Must(os.Rename(w.Options.Home.Path("config.toml"), dotfile))
	w.Must(os.Symlink(dotfile, w.Options.Home.Path("config.toml")))
	w.Start()

	// edit returns once the source has been pulled, and so the whole config is in force.
	edit := func(words, more string) {
		source := fmt.Sprintf("[[source]]\nname = \"it\"\ncommand = [\"echo\", %q]\n", words)
		w.Must(files.Write(dotfile, []byte(original+"\n"+source+more), 0o600))
		for e, err := range w.Stream.Follow(t.Context(), 1) {
			w.Must(err)
			if e.Type == event.Observation && strings.Contains(e.Text, words) {
				return
			}
		}
	}
	edit("added", fmt.Sprintf("[[service]]\nname = \"api\"\nurl = %q\n", server.URL))
	if status := throughGate(t, w.App, http.MethodGet); status != http.StatusOK {
		t.Errorf("a service that was added gave %d", status)
	}
	edit("changed", "")
	if status := throughGate(t, w.App, http.MethodGet); status != http.StatusNotFound {
		t.Errorf("a service that was removed gave %d", status)
	}
}

func TestStatusFollowsACapOfZeroAndItsEnd(t *testing.T) {
	apptest.Run(t, apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		good := w.ReadFile("config.toml")
		withCap := func(usd string) {
			saveInHome(w, "config.toml", good+"\n[budget]\ndaily_usd = "+usd+"\n")
			w.Must(w.ReloadSettings(t.Context()))
			w.Pass(time.Second)
		}
		w.Start().Send("sam", "hello")
		w.Pass(time.Second)
		withCap("0.0")
		seq := w.Send("sam", "again")
		w.Stop()
		w.Start().Pass(time.Second)
		status := w.Owner("status").Stdout
		for _, want := range []string{"waiting for a higher budget\n", "budget.daily_usd", "`!budget AMOUNT`"} {
			if !strings.Contains(status, want) {
				t.Errorf("%q is not in:\n%s", want, status)
			}
		}
		withCap("5.0")
		if status := w.Owner("status").Stdout; strings.Contains(status, "limit is $0.00") || len(w.Answers(seq)) != 1 {
			t.Errorf("with a higher cap:\n%s", status)
		}
	})
}

func TestAMistypedCommandGetsAHintAndNoModelCall(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.Start()
		for typed, hints := range map[string]bool{"!task": true, "/sttop": true, "task": false, "!task list": false, "/tmp": false} {
			before := len(w.Events(event.Message))
			w.Send("sam", typed)
			if reachedModel := len(w.Events(event.Message)) > before; reachedModel == hints {
				t.Errorf("%q is a message: %t", typed, reachedModel)
			}
		}
		if !w.Mentions(event.Notice, "Did you mean `/tasks`?") || !w.Mentions(event.Notice, "Did you mean `/stop`?") {
			t.Errorf("the notices are %+v", w.Events(event.Notice))
		}
	})
}
