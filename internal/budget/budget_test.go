package budget_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/stream/streamtest"
)

// quiet has a cap of $10, and no idle thought.
const quiet = "[budget]\nunprompted = 0.0\n" + apptest.PricedModel

var (
	upkeep    = budget.Charge{Thinker: "recap", Cause: event.Upkeep}
	answering = budget.Charge{Thinker: event.Mind, Cause: event.Upkeep, Answering: true}
	idle      = budget.Charge{Thinker: event.Mind, Cause: event.Self}
)

// spend makes a call that costs its worst case, and returns why it was refused.
func spend(w *apptest.World, c budget.Charge, usd float64) budget.Reason {
	settle, err := w.Budget.For(c).Reserve(w.T.Context(), "fake", usd)
	if refusal, ok := errors.AsType[*budget.Refusal](err); ok {
		return refusal.Reason
	}
	w.Must(err)
	settle(model.Bill{USD: usd})
	return ""
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func notices(w *apptest.World, to, words string) int {
	return len(slices.DeleteFunc(w.Events(event.Notice), func(e event.Event) bool { return e.To != to || !strings.Contains(e.Text, words) }))
}

func TestTheOwnerIsWarnedOnceAndTheLastTenthServesOnlyMessages(t *testing.T) {
	apptest.Run(t, quiet, func(t *testing.T, w *apptest.World) {
		for _, step := range []struct {
			usd      float64
			warnings int
		}{{7.75, 0}, {0.25, 1}, {1, 1}} {
			want(t, "within nine tenths", spend(w.Start(), upkeep, step.usd), "")
			w.Pass(time.Second)
			want(t, "warnings", notices(w, event.Owner, "I have spent"), step.warnings)
		}
		want(t, "upkeep", spend(w, upkeep, 0.25), budget.OverCap)
		want(t, "an answer", spend(w, answering, 1), "")
		want(t, "over the cap", spend(w, answering, 0.01), budget.OverCap)
		want(t, "a free call", spend(w, upkeep, 0), "")
	})
}

func TestCallsSideBySideCannotPassTheCap(t *testing.T) {
	apptest.Run(t, quiet, func(t *testing.T, w *apptest.World) {
		w.Open()
		var calls sync.WaitGroup
		for range 20 {
			calls.Go(func() {
				if settle, err := w.Budget.For(answering).Reserve(t.Context(), "fake", 3); err == nil {
					time.Sleep(time.Second)
					settle(model.Bill{USD: 1})
				}
			})
		}
		calls.Wait()
		want(t, "today", w.Budget.Today(), budget.Today{Spent: 8, Cap: 10})
	})
}

func TestACallThatACrashLeftOpenIsChargedItsWorstCase(t *testing.T) {
	apptest.Run(t, quiet, func(t *testing.T, w *apptest.World) {
		_, err := w.Open().Budget.For(upkeep).Reserve(t.Context(), "fake", 2)
		w.Must(err)
		want(t, "before it is settled", w.Open().Budget.Today().Spent, 2)
		w.Start().Pass(time.Second)
		usage, err := w.Budget.Usage(t.Context(), 1)
		w.Must(err)
		want(t, "after", w.Budget.Today().Spent+usage[0].USD, 4)
	})
}

func TestTheCapKeepsSendersWaitingUntilMidnightOrARaise(t *testing.T) {
	apptest.Run(t, quiet, func(t *testing.T, w *apptest.World) {
		spend(w.Open(), answering, 10)
		sam := w.Start().Send("sam", "one")
		w.Pass(time.Hour)
		w.Send("sam", "two")
		w.Start().Pass(23*time.Hour - time.Second)
		want(t, "notices", notices(w, "sam", "answer after midnight"), 1)
		want(t, "calls", len(w.Requests(event.Mind)), 0)
		w.Pass(time.Second)
		want(t, "answers at midnight", len(w.Answers(sam)), 1)

		spend(w, answering, 9.9)
		kim := w.Send("kim", "three")
		w.Pass(time.Hour)
		want(t, "answers", len(w.Answers(kim)), 0)
		want(t, "exit", w.Owner("budget", "--today", "20").Exit, 0)
		w.Pass(0)
		want(t, "answers after a raise", len(w.Answers(kim)), 1)
		w.Pass(23 * time.Hour)
		want(t, "the next day", w.Budget.Today(), budget.Today{Cap: 10})
	})
}

func TestTheDayStartsAtMidnightInTheZoneAndAJumpDoesNotResetIt(t *testing.T) {
	apptest.Run(t, quiet, func(t *testing.T, w *apptest.World) {
		wall := new(apptest.JumpyClock)
		w.Options.Clock = wall
		zone, err := time.LoadLocation("Asia/Tokyo")
		w.Must(err)
		w.Open().Config().Location = zone
		spend(w, upkeep, 5)
		wall.Jump(15 * time.Hour)
		spend(w, upkeep, 1)
		want(t, "at midnight", w.Budget.Today().Spent, 1)
		wall.Jump(-time.Second)
		want(t, "just before", w.Budget.Today().Spent, 5)
	})
}

func TestTheBankHoldsSixHoursAndSlowsOnlyUnpromptedWork(t *testing.T) {
	// The bank refills at $1 an hour.
	apptest.Run(t, "[budget]\ndaily_usd = 48.0\n", func(t *testing.T, w *apptest.World) {
		w.Open().Pass(10 * time.Hour)
		spend(w, idle, 3)
		want(t, "half full", w.Budget.Rest(), 0)
		spend(w, idle, 2)
		want(t, "the rest", w.Open().Budget.Rest(), 2*time.Hour)
		want(t, "work under way", spend(w, idle, 2), "")
		want(t, "empty", spend(w, idle, 1), budget.BankEmpty)
		want(t, "a person's work", spend(w, answering, 1), "")
		w.Pass(4 * time.Hour)
		want(t, "refilled", w.Budget.Rest(), 0)
	})
}

func TestIdleThoughtSpendsItsShareEvenly(t *testing.T) {
	apptest.Run(t, "[loop]\nbackoff_cap = '270s'\n[budget]\ndaily_usd = 1.0\n"+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		w.Options.FS = streamtest.New()
		w.Start().Pass(12 * time.Hour)
		if spent := w.Budget.Today().Spent; math.Abs(spent-0.5*(12+3)/24) > 0.03 {
			t.Errorf("spent $%.3f by noon", spent)
		}
		seq := w.Send("sam", "hello")
		w.Pass(0)
		want(t, "answers", len(w.Answers(seq)), 1)
	})
}

func TestACapOfNothingForTodayEndsAtMidnight(t *testing.T) {
	apptest.Run(t, apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		w.Start().Pass(time.Second)
		w.Must(w.Budget.SetToday("0"))
		w.Pass(24*time.Hour - 2*time.Second)
		want(t, "calls today", len(w.Requests(event.Mind)), 1)
		w.Pass(time.Second)
		want(t, "calls at midnight", len(w.Requests(event.Mind)), 2)
	})
}

func TestAMembersRequestPausesAtAQuarterAndHoldsUpNobodyElse(t *testing.T) {
	for verdict, answers := range map[string]int{"approve": 1, "deny": 0, "": 0} {
		apptest.Run(t, quiet, func(t *testing.T, w *apptest.World) {
			sam, owner := w.Open().Send("sam", "costly"), w.Send(event.Owner, "costly too")
			spend(w, budget.Charge{Cause: event.Because(event.Message, sam)}, 2.5)
			spend(w, budget.Charge{Cause: event.Because(event.Message, owner)}, 2.5)
			w.Start().Pass(time.Second)
			pending, err := w.Start().Decisions.Approvals()
			w.Must(err)
			want(t, "approvals, notices, and answers to sam and the owner",
				[4]int{len(pending), notices(w, "sam", "waits"), len(w.Answers(sam)), len(w.Answers(owner))}, [4]int{1, 1, 0, 1})
			if verdict == "" {
				w.Pass(24 * time.Hour)
			} else {
				want(t, "the agent's exit", w.Agent(verdict, fmt.Sprint(pending[0].ID)).Exit, 1)
				want(t, "the owner's", w.Owner(verdict, fmt.Sprint(pending[0].ID)).Exit, 0)
			}
			w.Pass(time.Second)
			want(t, "deciding twice", w.Owner("approve", fmt.Sprint(pending[0].ID)).Exit, 1)
			want(t, "answers", len(w.Answers(sam)), answers)
			want(t, "refusals", notices(w, "sam", "did not agree"), 1-answers)
		})
	}
}

func TestAPauseStopsEveryCallAndLastsAcrossARestart(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.Open().Owner("pause")
		seq := w.Start().Send("sam", "hello")
		w.Pass(time.Hour)
		w.Start().Pass(time.Hour)
		want(t, "calls and notices", [2]int{len(w.Requests(event.Mind)), notices(w, "sam", "paused")}, [2]int{0, 1})
		w.Owner("resume")
		w.Pass(0)
		want(t, "answers", len(w.Answers(seq)), 1)
	})
}

func TestAnUnknownPriceIsNotFree(t *testing.T) {
	unpriced, _, _ := strings.Cut(apptest.PricedModel, "price")
	apptest.Run(t, unpriced, func(t *testing.T, w *apptest.World) {
		w.Start().Pass(time.Second)
		want(t, "charged and warned", w.Budget.Today().Spent > 0 && strings.Contains(w.Owner("status").Stdout, "price"), true)
	})
}

func TestStatusWarnsWhileAProviderThatShouldCacheDoesSoBadly(t *testing.T) {
	apptest.Run(t, quiet, func(t *testing.T, w *apptest.World) {
		w.Open()
		turns := func(n, cached int, rest time.Duration) string {
			for range n {
				settle, err := w.Budget.For(answering).Reserve(t.Context(), "fake", 0)
				w.Must(err)
				settle(model.Bill{Usage: model.Usage{Input: 10000, Cached: cached}, ShouldCache: true})
				w.Pass(rest)
			}
			return strings.Join(w.Budget.Warnings(), "\n")
		}
		want(t, "misses after long rests", turns(8, 0, time.Hour), "")
		want(t, "no hits", strings.Contains(turns(6, 0, time.Minute), "no cache hit"), true)
		want(t, "few hits", strings.Contains(turns(10, 1500, time.Minute), "only 15%"), true)
		want(t, "many hits", turns(10, 9000, time.Minute), "")
		usage, err := w.Budget.Usage(t.Context(), 2, "thinker")
		w.Must(err)
		want(t, "hits are counted", usage[0].HitRate > 0, true)
	})
}

func TestAMeterSaysWhatItCanReserve(t *testing.T) {
	apptest.Run(t, quiet, func(t *testing.T, w *apptest.World) {
		spend(w.Open(), upkeep, 2)
		want(t, "for upkeep", model.Available(w.Budget.For(upkeep)), 7)
		want(t, "for an answer", model.Available(w.Budget.For(answering)), 8)
	})
}
