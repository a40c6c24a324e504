package loop_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

func refusing(words string, script modeltest.Script) modeltest.Script {
	return func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(r.Text, words) {
			return modeltest.Reply{Status: 400, Text: "invalid content"}
		}
		return script(r)
	}
}

func useUp(w *apptest.World, usd float64) {
	settle, err := w.Budget.For(budget.Charge{Cause: event.Upkeep, ByHand: true}).Reserve(w.T.Context(), "fake", usd)
	w.Must(err)
	settle(model.Bill{USD: usd})
}

func TestAnEventThatWasSetAsideDoesNotStopRecap(t *testing.T) {
	apptest.Run(t, smallWindow, func(t *testing.T, w *apptest.World) {
		w.SetScript(refusing("unreadable!", modeltest.Echo))
		inMemory(w).Start().Send("sam", "unreadable!")
		w.Pass(time.Minute)
		chatter(w, 20)
		if w.Pass(3 * time.Hour); w.App.Life.Spans()[0].ID == 0 {
			t.Error("nothing has been summarised")
		}
		if len(w.Events("distilled")) == 0 {
			t.Error("nothing has been distilled")
		}
	})
}

func TestASummaryThatTheProviderRefusesDoesNotStopTheMind(t *testing.T) {
	apptest.Run(t, smallWindow, func(_ *testing.T, w *apptest.World) {
		w.SetScript(refusing("unreadable!", recapReplies(modeltest.Reply{Text: "unreadable!"})))
		seqs := chatter(inMemory(w).Start(), 20)
		w.Pass(time.Hour)
		wantAnsweredOnce(w, seqs...)
	})
}

func TestAMessageThatWasPutOffIsServedByTheLastTenth(t *testing.T) {
	apptest.Run(t, apptest.PricedModel, func(_ *testing.T, w *apptest.World) {
		seq := w.Open().Send("sam", "remind me")
		useUp(w, 9)
		w.Play(fmt.Sprintf(`<pass re="%d" until="2h"/>`, seq))
		w.Start().Pass(2*time.Hour + time.Second)
		wantAnsweredOnce(w, seq)
	})
}

func TestASenderWhoseWorkTheCapStopsHalfwayIsTold(t *testing.T) {
	apptest.Run(t, apptest.PricedModel, func(_ *testing.T, w *apptest.World) {
		w.Open().Send("sam", "look it up")
		useUp(w, 9)
		w.Play("<say>On it.</say>\n" + modeltest.Block("echo found"))
		w.Start().Pass(time.Hour)
		wantNotices(w, "sam", 1)
	})
}

func TestAMessageCutsIdleThoughtShortThoughAnotherLiesDormant(t *testing.T) {
	apptest.Run(t, "", func(_ *testing.T, w *apptest.World) {
		w.Open().Send("sam", "never answered")
		w.SetScript(always(modeltest.Reply{Text: "Hm."}))
		w.Start().Pass(time.Second)
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			if isOpen(r, "never answered") {
				return modeltest.Reply{Text: "Hm.", Delay: 5 * time.Minute}
			}
			return modeltest.Echo(r)
		})
		w.Pass(10 * time.Second)
		seq := w.Send("kim", "hello")
		w.Pass(time.Second)
		wantAnsweredOnce(w, seq)
	})
}

func TestWhatNeedsAttentionIsSeenThoughAFloodOfMessagesFollows(t *testing.T) {
	apptest.Run(t, smallWindow, func(t *testing.T, w *apptest.World) {
		w.Open()
		w.Must(w.Stream.Record(event.Event{Type: event.Observation, Wake: true, Text: "the server is on fire"}))
		for range 12 {
			w.Send("kim", strings.Repeat("word ", 300))
		}
		w.Start().Pass(time.Minute)
		for _, r := range w.Requests(event.Mind) {
			if strings.Contains(r.Text, "on fire") {
				return
			}
		}
		t.Error("the mind never saw it")
	})
}

func TestEventsOnOtherBranchesDoNotPushTheMindsOutAtARestart(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		inMemory(w).Open().Send("sam", "keep me in view") // before the first prompt, whose index of people holds still
		w.Start().Pass(time.Second)
		before, _, _ := strings.Cut(newest(w).Text, "<now open")
		w.Must(w.Stream.Record(slices.Repeat([]event.Event{{Type: "overheard", Branch: "background"}}, 4000)...))
		w.Start().Pass(time.Second)
		if after := newest(w).Text; !strings.HasPrefix(after, before) || !strings.Contains(after, "echo keep me in view") {
			t.Errorf("after the restart the prompt ends: %s", newest(w).Last())
		}
	})
}
