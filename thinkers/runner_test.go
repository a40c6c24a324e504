package thinkers_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

func save(w *apptest.World, file, content string) {
	w.T.Helper()
	w.Must(w.Mind.Write("thinkers/"+file, strings.NewReader(content), 0o644))
	w.Must(w.SyncMind(w.T.Context()))
	w.Pass(0)
}

func script(matter, body string) string {
	return "#!/bin/bash\n# ---\n# " + strings.ReplaceAll(matter, "\n", "\n# ") + "\n# ---\n" + body + "\n"
}

func texts(w *apptest.World, kind, origin string) (texts []string) {
	for _, e := range w.Events(kind) {
		if e.Origin == origin {
			texts = append(texts, e.Text)
		}
	}
	return texts
}

func expect(w *apptest.World, name string, want ...string) {
	w.T.Helper()
	if got := texts(w, event.Observation, "thinker:"+name); !slices.Equal(got, want) {
		w.T.Errorf("%s added %q, want %q", name, got, want)
	}
}

const countEvents = "n=0; while read -r line; do n=$((n+1)); done; "

func TestEventsAreBatchedWhileAThinkerIsBusyAndSurviveARestart(t *testing.T) {
	apptest.Run(t, "", func(_ *testing.T, w *apptest.World) {
		w.Start().Send("sam", "tea from before")
		save(w, "count/run", script("on: message\nmatch: tea", countEvents+"sleep 10; echo $n"))
		for _, words := range []string{"tea", "tea", "coffee", "tea"} {
			w.Send("sam", words)
			w.Pass(time.Second)
		}
		w.Pass(time.Minute)
		w.Open().Send("sam", "tea while stopped")
		w.Start().Pass(time.Minute)
		expect(w, "count", "1", "2", "1")
	})
}

func TestIntervalsLimitsAndTheOwnersSwitch(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.Start()
		save(w, "tick/run", script("every: 1m\nper_hour: 2", "echo tick"))
		save(w, "quiet/run", script("every: 10m", "true"))
		w.Pass(time.Minute - time.Second)
		expect(w, "tick")
		w.Pass(time.Hour)
		expect(w, "tick", "tick", "tick")
		expect(w, "quiet")
		if w.Owner("thinker", "off", "tick").Exit != 0 || w.Agent("thinker", "on", "tick").Exit == 0 || w.Owner("thinker", "off", "mind").Exit == 0 {
			t.Error("the switch is not the owner's alone, or reaches the mind")
		}
		w.Agent("revert", "--to", "2h")
		save(w, "tick/run", script("every: 1m", "echo again"))
		w.Start().Pass(5 * time.Minute)
		expect(w, "tick", "tick", "tick")
		w.Owner("thinker", "on", "tick")
		w.Pass(time.Minute)
		expect(w, "tick", "tick", "tick", "again")
	})
}

func TestARingIsStoppedAndReported(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.Start()
		save(w, "a/run", script("on: observation\nmatch: ping", "echo pong ping"))
		save(w, "b/run", script("on: observation\nmatch: pong", "mull observe ping"))
		w.Agent("observe", "ping")
		w.Pass(time.Minute)
		expect(w, "a", "pong ping")
		expect(w, "b", "ping")
		if told := texts(w, event.Error, "thinkers"); len(told) != 1 || !strings.Contains(told[0], "a → b → a") {
			t.Errorf("the mind was told %q", told)
		}
	})
}

func TestAFailingThinkerBacksOffUntilItIsEdited(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.Start()
		save(w, "bad/run", script("every: 1s", "echo x >> runs; echo broken >&2; exit 3"))
		w.Pass(2 * time.Minute)
		told, list := texts(w, event.Error, "thinker:bad"), w.Agent("thinker", "list").Stdout
		if runs := strings.Count(w.ReadFile("desk/runs"), "x"); runs != 4 || len(told) != 2 || !strings.Contains(list, "exit 3: broken") {
			t.Errorf("%d runs; told %q; list:\n%s", runs, told, list)
		}
		save(w, "bad/run", script("every: 1s", "echo mended"))
		expect(w, "bad", "mended")
	})
}

func TestTheLastGoodVersionStaysInForceAcrossARestart(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.Start()
		save(w, "echo/run", script("on: message", "echo good"))
		save(w, "echo/run", script("on: mesage", "echo bad"))
		w.Start().Send("sam", "hello")
		w.Pass(time.Second)
		expect(w, "echo", "good")
		if told := texts(w, event.Error, "files"); len(told) == 0 || !strings.Contains(told[0], "thinkers/echo/run:3:") {
			t.Errorf("the mind was told %q", told)
		}
	})
}

func TestAPromptThinkerIsChargedToWhateverWokeIt(t *testing.T) {
	apptest.Run(t, apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			if r.Thinker != "muse" {
				return modeltest.Echo(r)
			} else if len(w.Requests("muse")) == 1 {
				return modeltest.Reply{Text: "NOTHING."}
			}
			return modeltest.Reply{Text: "an idea"}
		})
		w.Start()
		save(w, "muse/prompt.md", "---\non: [message]\nevery: 1m\n---\nMuse.")
		seq := w.Send("sam", "hello")
		w.Pass(time.Minute)
		expect(w, "muse", "an idea")
		var causes []event.Cause
		for _, e := range w.Events(budget.Spent) {
			if event.Unpack[budget.Entry](e.Data).Thinker == "muse" {
				causes = append(causes, e.Cause)
			}
		}
		if want := []event.Cause{event.Because(event.Message, seq), event.Self}; !slices.Equal(causes, want) {
			t.Errorf("charged to %q, want %q", causes, want)
		}
		w.Owner("budget", "--today", "0")
		w.Pass(time.Hour)
		if n := len(w.Requests("muse")); n != 2 || texts(w, event.Error, "thinker:muse") != nil {
			t.Errorf("%d calls, or a failure, with no budget", n)
		}
	})
}

func TestATestAddsNothing(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.Start().Send("sam", "tea")
		save(w, "count/run", script("on: message\nmatch: tea", countEvents+"mull say --to sam psst; echo $n"))
		if got := w.Agent("thinker", "test", "count"); got.Stdout != "[it would say: psst]\n1\n" {
			t.Errorf("%+v", got)
		}
		if got := w.Agent("thinker", "test", "count", "--text", "coffee"); got.Exit != 1 || texts(w, event.Say, "thinker:count") != nil {
			t.Errorf("%+v", got)
		}
		expect(w, "count")
	})
}

func TestAKeyThatWouldDoNothingInABuiltInThinkerIsReported(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.Start()
		save(w, "mind/prompt.md", "---\nrole: cheap\n---\nThink cheaply.")
		save(w, "recap/prompt.md", "---\nrole: cheap\nevery: 1h\n---\nSum up.")
		told := strings.Join(texts(w, event.Error, "files"), "\n")
		if !strings.Contains(told, "mind/prompt.md:2: the mind always") || !strings.Contains(told, "recap/prompt.md:3: every does not apply") {
			t.Errorf("the mind was told %q", told)
		}
		if strings.Contains(w.Owner("prompt").Stdout, "Think cheaply") {
			t.Error("the wrong file is in force")
		}
	})
}
