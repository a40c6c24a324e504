package main

import (
	"flag"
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
)

var idleHours = flag.Int("idle-hours", 16, "idle hours to average, after as many to fill the prompt")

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
		}
		return reply
	}
}

func TestAnIdleHourIncludesRecap(t *testing.T) {
	apptest.Run(t, "[budget]\ndaily_usd = 1000.0\n"+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		hours := float64(*idleHours)
		w.Options.FS = streamtest.New()
		w.SetScript(cachingProvider())
		w.Start().Pass(time.Duration(*idleHours) * time.Hour)
		warm := w.Stream.Last()
		w.Pass(time.Duration(*idleHours) * time.Hour)
		var usd, recap, thoughts float64
		for _, e := range w.Events(budget.Spent) {
			if call := event.Unpack[budget.Entry](e.Data); e.Seq > warm {
				if usd += call.USD; call.Thinker == event.Mind {
					thoughts++
				} else if call.Thinker == "recap" {
					recap += call.USD
				}
			}
		}
		if t.Logf(idleReport, usd/hours, recap/hours, thoughts/hours); recap == 0 || thoughts/hours < 13 || thoughts/hours > 14 {
			t.Error("these were not hours of 13 thoughts with recap; simulate more of them")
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
