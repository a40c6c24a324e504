package loop_test

import (
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/stream/streamtest"
)

func TestAFailedReplyIsNoTurnAndSendersGetOneNotice(t *testing.T) {
	fragment := "<say>half</say>\n" + modeltest.Block("echo ran")
	for name, reply := range map[string]modeltest.Reply{
		"down": {Status: 500}, "broken": {Text: fragment, Broken: true},
	} {
		t.Run(name, func(t *testing.T) {
			apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
				a, b := w.Open().Send("sam", "one"), w.Send("sam", "two")
				w.SetScript(always(reply))
				w.Start().Pass(4 * time.Second)
				wantTurns(w, 3)
				wantNotices(w, "sam", 1)
				w.Pass(10 * time.Minute)
				kim := w.Send("kim", "three")
				w.Pass(time.Second)
				wantNotices(w, "kim", 1)
				for i, gap := range gaps(w.Requests(event.Mind))[:4] {
					if want := time.Second << i; gap < want || gap > want*5/4 {
						t.Errorf("retry %d came after %v", i+1, gap)
					}
				}
				if kept := w.Events(event.Thought, event.Say, event.Command); len(kept) > 0 || len(w.Events(event.Error)) < 3 {
					t.Errorf("kept %+v", kept)
				}
				w.SetScript(modeltest.Echo)
				w.Pass(6 * time.Minute)
				wantAnsweredOnce(w, a, b, kim)
				wantNotices(w, "sam", 1)
			})
		})
	}
}

func TestARejectedKeyBacksOffAndTheOwnerIsToldOnce(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.SetScript(always(modeltest.Reply{Status: 401, Text: "bad key"}))
		w.Start().Pass(6 * time.Hour)
		if wantNotices(w, event.Owner, 1); len(w.Requests(event.Mind)) > 90 {
			t.Errorf("%d calls", len(w.Requests(event.Mind)))
		}
	})
}

func TestAnEventThatTheProviderRefusesIsSetAsideForGood(t *testing.T) {
	apptest.Run(t, longRests, func(_ *testing.T, w *apptest.World) {
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			if strings.Contains(r.Text, "unreadable!") {
				return modeltest.Reply{Status: 400, Text: "invalid content"}
			}
			return modeltest.Echo(r)
		})
		before := w.Open().Send("kim", "before")
		w.Send("sam", "unreadable!")
		after := w.Send("kim", "after")
		w.Start().Pass(time.Minute)
		again := w.Start().Send("sam", "again")
		w.Pass(0)
		wantAnsweredOnce(w, before, after, again)
		wantNotices(w, "sam", 1)
	})
}

func TestAnInterruptedBlockHasAnUnknownOutcomeAndIsNotRunAgain(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		disk := streamtest.New()
		w.Options.FS = disk
		w.Play(modeltest.Block("echo once >>ran; sleep 30"))
		w.Start().Pass(time.Second)
		disk.CrashAt(1)
		w.Options.FS = disk.Reboot(streamtest.Drop, 0)
		w.Start().Pass(time.Minute)
		if wantShown(w, "Outcome unknown"); w.ReadFile("desk/ran") != "once\n" {
			t.Error("the block ran again")
		}
	})
}

func TestAFullDiskAcknowledgesNothingAndTheMindCarriesOnAfter(t *testing.T) {
	apptest.Run(t, longRests+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		disk := streamtest.New()
		w.Options.FS = disk
		w.Play(modeltest.Block("echo once >>ran; sleep 1; echo finished"))
		w.Start().Pass(0)
		kept := w.Send("sam", "in time")
		disk.SetRoom(20)
		w.Pass(time.Minute)
		_, err := w.Inbox.Receive(t.Context(), inbox.FromTerminal("sam", "too late"))
		if status := w.Owner("status").Stdout; err == nil || !strings.Contains(status, "no space left") {
			t.Fatalf("send: %v; status: %s", err, status)
		}
		disk.SetRoom(streamtest.Unlimited)
		w.Pass(10 * time.Second)
		wantAnsweredOnce(w, kept)
		if wantShown(w, ">finished"); w.ReadFile("desk/ran") != "once\n" || len(w.Events(event.Message)) != 1 {
			t.Error("something was repeated")
		}
	})
}

func TestAClockThatJumpsCausesNoBurstAndNoStall(t *testing.T) {
	for _, jump := range []time.Duration{72 * time.Hour, -72 * time.Hour} {
		apptest.Run(t, "[loop]\nbackoff_cap = '270s'\n"+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
			wall := new(apptest.JumpyClock)
			w.Options.Clock = wall
			w.Start().Pass(20 * time.Minute)
			before := len(w.Requests(event.Mind))
			wall.Jump(jump)
			if w.Pass(31 * time.Second); jump > 0 {
				wantTurns(w, before+1) // a rest that ended while the machine slept ends once, and soon
			}
			w.Pass(45 * time.Minute)
			if turns := len(w.Requests(event.Mind)) - before; turns < 9 || turns > 11 {
				t.Errorf("%d turns in the 45 minutes after a jump of %v", turns, jump)
			}
		})
	}
}
