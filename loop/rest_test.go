package loop_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

func gaps(requests []modeltest.Request) (gaps []time.Duration) {
	for i := 1; i < len(requests); i++ {
		gaps = append(gaps, requests[i].Arrived.Sub(requests[i-1].Arrived))
	}
	return gaps
}

func TestRestsDoubleUpToTheCapAndAMessageResetsThem(t *testing.T) {
	apptest.Run(t, "[loop]\nbackoff_base = '5s'\nbackoff_cap = '30s'\n", func(t *testing.T, w *apptest.World) {
		w.Start().Pass(100 * time.Second)
		seq := w.Send("sam", "hello")
		w.Pass(15 * time.Second)
		const s = time.Second
		if got, want := gaps(w.Requests(event.Mind)), []time.Duration{5 * s, 10 * s, 20 * s, 30 * s, 30 * s, 5 * s, 5 * s, 10 * s}; !slices.Equal(got, want) {
			t.Errorf("rests were %v, want %v", got, want)
		}
		if answers := w.Answers(seq); len(answers) != 1 || answers[0].Text != "echo hello" {
			t.Errorf("answers: %+v", answers)
		}
	})
}

func TestALongBlockCarriesOnAsAJob(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.Play(modeltest.Block("echo early; sleep 90; mull status --json"))
		w.Start().Pass(time.Minute - time.Millisecond)
		if outputs := w.Events(event.Output); len(outputs) != 0 {
			t.Fatalf("the block was let go early: %+v", outputs)
		}
		w.Pass(time.Millisecond)
		if outputs := w.Events(event.Output); len(outputs) != 1 || outputs[0].Exit != nil || !strings.Contains(outputs[0].Text, "early") {
			t.Fatalf("outputs after a minute: %+v", outputs)
		}
		w.Pass(30 * time.Second)
		requests := w.Requests(event.Mind)
		if last := requests[len(requests)-1]; !last.Arrived.Equal(time.Now()) || !strings.Contains(last.Last(), `"running":true`) {
			t.Errorf("the job's end did not wake the mind with its output: %s", last.Last())
		}
	})
}

func TestQuietRestsSkipToAnHourAndAChangeBringsThemBack(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		inMemory(w).Start().Pass(6 * time.Hour)
		const usual = 270 * time.Second
		want := []time.Duration{usual, usual, usual, time.Hour, 2 * time.Hour, 2 * time.Hour}
		if got := gaps(w.Requests(event.Mind))[6:]; !slices.Equal(got, want) {
			t.Errorf("rests were %v, want %v", got, want)
		}
		before := len(w.Requests(event.Mind))
		succeed(w, w.Agent("observe", "a branch was pushed"))
		w.Pass(2 * usual)
		wantTurns(w, before+3)
	})
}

func TestASlowTurnShortensTheDefaultRest(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.SetScript(always(modeltest.Reply{Text: "Resting.", Delay: time.Minute}))
		w.Start().Pass(25 * time.Minute)
		if longest := slices.Max(gaps(w.Requests(event.Mind))); longest != 270*time.Second {
			t.Errorf("requests were up to %v apart", longest)
		}
	})
}

func TestAnIdleModelTakesQuietWakesAndHandsWorkOver(t *testing.T) {
	const idle = "[[model]]\nprovider = 'openai'\nbase_url = 'http://127.0.0.1:1/v1'\nname = 'small'\nroles = ['idle']\n"
	apptest.Run(t, apptest.FreeModel+idle, func(t *testing.T, w *apptest.World) {
		var asked []string
		w.Options.Dial = func(m config.Model, _ string) model.Client {
			return modeltest.Client(func(modeltest.Request) modeltest.Reply {
				if asked = append(asked, m.Name); len(asked) == 5 {
					return modeltest.Reply{Text: modeltest.Block("echo something")}
				}
				return modeltest.Reply{Text: "Resting."}
			})
		}
		w.Start().Pass(100 * time.Second)
		w.Stop()
		if mind := asked[0]; !slices.Equal(asked, []string{mind, mind, mind, "small", "small", mind}) {
			t.Errorf("the turns went to %v", asked)
		}
	})
}
