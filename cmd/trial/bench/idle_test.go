package main

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/stream/streamtest"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory/life"
)

// cachingProvider keeps each thinker's last prompt for five minutes, and reports
// hits from 1,024 tokens up, in steps of 128.
func cachingProvider() modeltest.Script {
	var mu sync.Mutex
	last := map[string]modeltest.Request{}
	return func(r modeltest.Request) (reply modeltest.Reply) {
		mu.Lock()
		defer mu.Unlock()
		if hit := shared(last[r.Thinker].Text, r.Text) / 4; hit >= 1024 && r.Arrived.Sub(last[r.Thinker].Arrived) <= 5*time.Minute {
			reply.Cached = hit / 128 * 128
		}
		last[r.Thinker], reply.Text = r, strings.Repeat("Hmm ", 150)
		if r.Thinker != event.Mind {
			reply.Text = summary()
		} else if len(r.Open) > 0 {
			reply.Text = modeltest.Echo(r).Text
		}
		return reply
	}
}

func TestAnIdleDayHasAThoughtEveryTwoHours(t *testing.T) {
	apptest.Run(t, "[budget]\ndaily_usd = 1000.0\n"+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		w.Options.FS = streamtest.New()
		w.SetScript(cachingProvider())
		w.Start()
		// Talk goes on until the life so far has its share, and the prompt is nearly full again.
		tokens := 0
		for len(w.Events(life.Leave)) < 12 || tokens < 21_000 {
			w.Send("sam", strings.Repeat("some words of talk ", 150))
			w.Pass(time.Second)
			requests := w.Requests(event.Mind)
			tokens = text.Tokens(requests[len(requests)-1].Text)
		}
		quiet, last := w.Stream.Last(), time.Now()
		w.Pass(24 * time.Hour)
		usd, thoughts := 0.0, 0
		for _, e := range w.Events(budget.Spent) {
			if e.Seq <= quiet {
				continue
			}
			call := event.Unpack[budget.Entry](e.Data)
			usd += call.USD
			if call.Thinker == event.Mind {
				thoughts++
				last = e.Time
			}
		}
		t.Logf(idleReport, usd, thoughts, tokens)
		if thoughts < 12 || time.Since(last) > 2*time.Hour {
			t.Errorf("there were %d thoughts, the last at %v", thoughts, last)
		}
	})
}

func TestASeededLifeIsWholeAndAtRest(t *testing.T) {
	w := apptest.New(t, "")
	w.Must(seed(t.Context(), w.Options.Home.Path("stream"), 5000))
	report, err := stream.Verify(stream.Dir(w.Options.Home.Path("stream")))
	w.Must(err)
	status, err := w.Open().App.Status()
	if w.Must(err); len(report.Damage) > 0 || status.Events < 5000 || len(status.Open) > 0 || !strings.Contains(w.Owner("prompt").Stdout, "Sam asked") {
		t.Errorf("%+v, %+v", report, status)
	}
}
