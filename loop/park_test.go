package loop_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory/life"
)

var lostReplies = map[string]modeltest.Reply{
	"filtered": {Text: "<say>half</say>", Finish: "content_filter"},
	"cut off":  {Text: "<say>half</say>\n" + modeltest.Block("echo ran"), Finish: "length"},
	"no text":  {Finish: "length"},
	"empty":    {},
}

func isOpen(r modeltest.Request, word string) bool {
	return slices.ContainsFunc(r.Open, func(seq int64) bool { return strings.Contains(r.Inbox[seq], word) })
}

// reasons returns the notices that name a message.
func reasons(w *apptest.World, seq int64) []event.Event {
	return slices.DeleteFunc(w.Events(event.Notice), func(e event.Event) bool { return !slices.Contains(e.Re, seq) })
}

func TestAMessageWhoseReplyIsAlwaysLostIsParkedAndHoldsNobody(t *testing.T) {
	for name, lost := range lostReplies {
		t.Run(name, func(t *testing.T) {
			apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
				w.SetScript(func(r modeltest.Request) modeltest.Reply {
					if strings.Contains(r.Text, "HARD") && r.Thinker == event.Mind {
						return lost
					}
					return modeltest.Echo(r)
				})
				before, hard, after := w.Open().Send("kim", "before"), w.Send("sam", "HARD"), w.Send("lee", "after")
				w.Start().Pass(30 * time.Second)
				wantAnsweredOnce(w, before, after)
				if told := reasons(w, hard); len(told) != 1 || !strings.Contains(told[0].Text, "set it aside") {
					t.Errorf("sam was told %+v", told)
				}
				if open, _ := w.Inbox.Open(); len(open) > 0 || len(w.Events(event.Command)) > 0 {
					t.Errorf("open: %+v", open)
				}
			})
		})
	}
}

func TestAModelThatGivesNothingToAnyoneLosesNoMessage(t *testing.T) {
	apptest.Run(t, longRests, func(_ *testing.T, w *apptest.World) {
		w.SetScript(always(modeltest.Reply{}))
		seq := w.Open().Send("sam", "hello")
		w.Start().Pass(time.Hour)
		wantNotices(w, "sam", 1)
		w.SetScript(modeltest.Echo)
		w.Pass(6 * time.Minute)
		wantAnsweredOnce(w, seq)
	})
}

func TestWorkThatTheModelCannotGoOnWithIsEndedAndItsPersonTold(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			switch {
			case isOpen(r, "dig"):
				return modeltest.Reply{Text: "<say>On it.</say>\n" + modeltest.Block("echo GRIM$((6*7))")}
			case strings.Contains(r.Text, "GRIM42") && r.Thinker == event.Mind:
				return lostReplies["filtered"]
			}
			return modeltest.Echo(r)
		})
		dig := w.Start().Send("sam", "dig")
		w.Pass(time.Minute)
		later := w.Send("kim", "hello")
		w.Pass(0)
		wantAnsweredOnce(w, later)
		if told := reasons(w, dig); len(told) != 1 || !strings.Contains(told[0].Text, "had to stop") {
			t.Errorf("sam was told %+v", told)
		}
	})
}

func TestATaskWhoseWordsAreRefusedIsWithheld(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			if strings.Contains(r.Text, "FORBIDDEN") {
				return modeltest.Reply{Status: 400, Text: "invalid content"}
			}
			return modeltest.Echo(r)
		})
		succeed(w, w.Open().Owner("task", "add", "the FORBIDDEN report is written"))
		seq := w.Send("kim", "hello")
		w.Start().Pass(10 * time.Second)
		wantAnsweredOnce(w, seq)
		if !w.Mentions(event.Notice, "is set aside") || !strings.Contains(newest(w).Text, "[withheld") {
			t.Errorf("notices: %+v", w.Events(event.Notice))
		}
	})
}

func TestAnOverflowInUnknownWordsShrinksThePromptAndBlamesNobody(t *testing.T) {
	apptest.Run(t, longRests, func(_ *testing.T, w *apptest.World) {
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			if text.Tokens(r.Text) > 9000 {
				return modeltest.Reply{Status: 400, Text: "zu viel"}
			}
			return modeltest.Echo(r)
		})
		inMemory(w).Start()
		for range 8 {
			seq := w.Send("kim", strings.Repeat("harmless ", 500))
			w.Pass(20 * time.Second)
			wantAnsweredOnce(w, seq)
		}
		wantNotices(w, "kim", 0)
	})
}

func TestAnEmptyReplyWithNothingOpenIsARest(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.SetScript(always(modeltest.Reply{}))
		w.Start().Pass(time.Minute)
		if wantTurns(w, 1); len(w.Events(event.Error)) > 0 {
			t.Errorf("errors: %+v", w.Events(event.Error))
		}
	})
}

func TestImperfectAnswersReachThePersonOnce(t *testing.T) {
	for name, replies := range map[string][]string{
		"prose, until it is shown the form": {"It is 42.", "<say>It is 42.</say>"},
		"to in place of re":                 {`<say to="sam">It is 42.</say>`},
	} {
		apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
			w.Start().Play(replies...)
			seq := w.Send("sam", "six times seven?")
			w.Pass(time.Minute)
			wantAnsweredOnce(w, seq)
			if corrected := w.Mentions(event.Error, "Nobody received"); corrected != (len(replies) == 2) {
				t.Errorf("%s: errors %+v", name, w.Events(event.Error))
			}
		})
	}
}

func TestPuttingAMessageOffForAMomentEarnsEverLongerRests(t *testing.T) {
	apptest.Run(t, "", func(_ *testing.T, w *apptest.World) {
		w.SetScript(always(modeltest.Reply{Text: `<pass until="200ms"/>`}))
		w.Open().Send("sam", "tell me when it is ready")
		w.Start().Pass(4 * time.Second)
		wantTurns(w, 4)
	})
}

// A message's word decides how the model treats it, and on top of that any call may fail by chance.
func TestFivePeopleGetAnAnswerOrAReasonFromAModelThatFailsAtRandom(t *testing.T) {
	faults := maps.Clone(lostReplies)
	faults["refused"] = modeltest.Reply{Status: 400, Text: "invalid content"}
	faults["prose"] = modeltest.Reply{Text: "Here is your answer."}
	faults["put off"] = modeltest.Reply{Text: `<pass until="100ms"/>`}
	faults["bad call"] = modeltest.Reply{Text: "<tool_call>{oops</tool_call>"}
	lasting := []string{"filtered", "cut off", "no text", "empty", "refused", "prose", "bad call"}
	faults["down"] = modeltest.Reply{Status: 503}
	passing := slices.Sorted(maps.Keys(faults))

	for seed := range uint64(12) {
		apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
			talk, chance := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))
			var failed atomic.Int64
			w.SetScript(func(r modeltest.Request) modeltest.Reply {
				if r.Thinker != event.Mind && r.Thinker != "probe" {
					return modeltest.Echo(r)
				}
				for _, name := range lasting {
					if isOpen(r, "!"+name) || name == "refused" && strings.Contains(r.Text, "!refused") {
						failed.Add(1)
						return faults[name]
					}
				}
				if len(r.Open) > 0 && chance.IntN(6) == 0 {
					failed.Add(1)
					return faults[passing[chance.IntN(len(passing))]]
				}
				return modeltest.Echo(r)
			})
			inMemory(w).Start()
			var sent []int64
			for n := range 20 {
				words := fmt.Sprint("question ", n)
				if talk.IntN(5) == 0 {
					words += " !" + lasting[talk.IntN(len(lasting))]
				}
				sent = append(sent, w.Send([]string{"ana", "bo", "cy", "di", "ed"}[talk.IntN(5)], words))
				w.Pass(time.Duration(talk.IntN(3)) * 10 * time.Second)
			}
			w.Pass(time.Hour)
			for _, seq := range sent {
				if answers := len(w.Answers(seq)); answers > 1 || answers+len(reasons(w, seq)) == 0 {
					t.Errorf("seed %d: message %d has %d answers, and the notices %+v", seed, seq, answers, reasons(w, seq))
				}
			}
			if failed.Load() > 8*int64(len(sent)) {
				t.Errorf("seed %d: %d failed calls for %d messages", seed, failed.Load(), len(sent))
			}
		})
	}
}

func TestOneHardChapterCostsNoOtherItsSummary(t *testing.T) {
	apptest.Run(t, smallWindow, func(t *testing.T, w *apptest.World) {
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			switch {
			case r.Thinker == event.Mind:
				return modeltest.Echo(r)
			case strings.Contains(r.Text, "HARD"):
				return lostReplies["cut off"]
			}
			return modeltest.Reply{Text: "A summary."}
		})
		inMemory(w).Start().Send("sam", "HARD")
		for n := range 20 {
			w.Send("kim", fmt.Sprint(n, strings.Repeat(" chatter", 120)))
			w.Pass(0)
		}
		w.Pass(time.Minute)
		summaries := w.Events(life.Summary)
		if len(summaries) < 2 || life.EntryOf(summaries[0]).Last > 20 || summaries[1].Text != "A summary." {
			t.Errorf("summaries: %+v", summaries)
		}
	})
}

func TestARefusalThatPassesShrinksNothing(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		var calls atomic.Int32
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			if calls.Add(1) <= 2 {
				return modeltest.Reply{Status: 400, Text: "a passing fault"}
			}
			return modeltest.Echo(r)
		})
		seq := w.Open().Send("sam", "hello")
		w.Start().Pass(time.Minute)
		if wantAnsweredOnce(w, seq); w.App.Loop.PromptTokens() != 24000 {
			t.Errorf("the prompt holds %d tokens", w.App.Loop.PromptTokens())
		}
	})
}

func TestAMessageIsNotBlamedForATaskThatSpoilsEveryReply(t *testing.T) {
	apptest.Run(t, longRests, func(_ *testing.T, w *apptest.World) {
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			if strings.Contains(r.Text, "ENDLESS") {
				return lostReplies["cut off"]
			}
			return modeltest.Echo(r)
		})
		succeed(w, w.Open().Owner("task", "add", "the ENDLESS list is written"))
		seq := w.Send("kim", "what time is it?")
		w.Start().Pass(10 * time.Second)
		wantAnsweredOnce(w, seq)
	})
}
