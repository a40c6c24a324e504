package loop_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

// longRests keeps idle turns out of a test's way.
const longRests = "[loop]\nbackoff_base = '100h'\nbackoff_cap = '100h'\n"

func newest(w *apptest.World) modeltest.Request {
	requests := w.Requests(event.Mind)
	return requests[len(requests)-1]
}

func wantTurns(w *apptest.World, want int) {
	w.T.Helper()
	if got := len(w.Requests(event.Mind)); got != want {
		w.T.Fatalf("the mind was called %d times, want %d", got, want)
	}
}

func wantAnsweredOnce(w *apptest.World, seqs ...int64) {
	w.T.Helper()
	for _, seq := range seqs {
		if answers := w.Answers(seq); len(answers) != 1 || strings.Contains(answers[0].Text, "MISSING") {
			w.T.Fatalf("message %d has %d answers; the kernel logged %q", seq, len(answers), w.Logged())
		}
	}
}

func wantNotices(w *apptest.World, to string, want int) {
	w.T.Helper()
	if got := slices.DeleteFunc(w.Events(event.Notice), func(e event.Event) bool { return e.To != to }); len(got) != want {
		w.T.Fatalf("%s got %d notices, want %d", to, len(got), want)
	}
}

func wantShown(w *apptest.World, words string) {
	w.T.Helper()
	if r := newest(w); !strings.Contains(r.Text[len(r.Turns[0].Text):], words) {
		w.T.Fatalf("the mind was not shown %q in %q", words, r.Turns[1:])
	}
}

func always(reply modeltest.Reply) modeltest.Script {
	return func(modeltest.Request) modeltest.Reply { return reply }
}

func TestTwentyMessagesAtOnceWithASlowModelAreEachAnsweredOnce(t *testing.T) {
	apptest.Run(t, longRests, func(_ *testing.T, w *apptest.World) {
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			r.Open = r.Open[:min(len(r.Open), 3)]
			return modeltest.Reply{Text: modeltest.Echo(r).Text, Delay: 20 * time.Second}
		})
		seqs := []int64{w.Open().Send("sam", "while stopped")}
		w.Start()
		for i := range 20 {
			seqs = append(seqs, w.Send(fmt.Sprint("p", i%4), "hello"))
		}
		w.Pass(5 * time.Minute)
		wantAnsweredOnce(w, seqs...)
		wantNotices(w, "p3", 0)
	})
}

func TestWhatCameDuringAReplyIsNamedAsNew(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			return modeltest.Reply{Text: modeltest.Echo(r).Text, Delay: 20 * time.Second}
		})
		w.Open().Send("sam", "first")
		w.Start().Pass(time.Second)
		late := w.Send("kim", "second")
		observed, err := w.Stream.Append(
			event.Event{Type: event.Observation, Cause: event.Self, Wake: true, Text: "The build failed."},
			event.Event{Type: event.Observation, Text: "It rains."})
		w.Must(err)
		w.Pass(time.Minute)
		wantShown(w, fmt.Sprintf("did not see them: %d,%d.", late, observed[0].Seq))
		w.Send("sam", "third")
		if w.Pass(time.Minute); strings.Contains(newest(w).Last(), "did not see") {
			t.Errorf("they are named again: %s", newest(w).Last())
		}
	})
}

func TestPeopleTakeTurnsWhenTheirMessagesDoNotAllFit(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.Open()
		var seqs []int64
		for range 30 {
			seqs = append(seqs, w.Send("sam", strings.Repeat("flood ", 2000)))
		}
		kim := w.Send("kim", "me too")
		w.Start().Pass(time.Minute)
		first := w.Requests(event.Mind)[0]
		if !slices.Contains(first.Open, kim) || first.Open[0] != seqs[0] || !strings.Contains(first.Last(), fmt.Sprintf("answered: %d.", 31-len(first.Open))) {
			t.Errorf("the first prompt lists %v", first.Open)
		}
		wantAnsweredOnce(w, append(seqs, kim)...)
	})
}

func TestABareSayAnswersOneConversationAndALaterSayFollowsUp(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		a, b := w.Open().Send("sam", "one"), w.Send("sam", "two")
		w.Play("<say>both</say>\n"+modeltest.Block("true"), fmt.Sprintf(`<say re="%d">more</say><say to="sam">unasked</say>`, a))
		w.Start().Pass(time.Second)
		if wantAnsweredOnce(w, b); len(w.Answers(a)) != 2 || w.Events(event.Say)[2].Conversation != "terminal:sam" {
			t.Errorf("says: %+v", w.Events(event.Say))
		}
		w.Send("kim", "what did you send?")
		w.Pass(time.Second)
		wantShown(w, `<say to="sam">unasked</say>`)
	})
}

func TestAnAddressThatLeadsNowhereComesBackAsAnError(t *testing.T) {
	for _, address := range []string{"", ` re="SAM,KIM"`, ` re="9999"`, ` re="sam"`, ` to="nobody"`} {
		apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
			sam, kim := w.Open().Send("sam", "one"), w.Send("kim", "two")
			w.Play("<say" + strings.Replace(address, "SAM,KIM", fmt.Sprint(sam, ",", kim), 1) + ">astray</say>")
			w.Start().Pass(time.Second)
			wantShown(w, "<error>")
			if wantAnsweredOnce(w, sam, kim); len(w.Events(event.Say)) != 2 {
				t.Errorf("<say%s> was sent", address)
			}
		})
	}
}

func TestAPassClosesAMessageOrBringsItBackAcrossARestart(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		thanks, later := w.Open().Send("sam", "thanks"), w.Send("sam", "remind me")
		w.Play(fmt.Sprintf(`<pass re="%d"/><pass re="%d" until="2h"/>`, thanks, later))
		w.Start().Pass(time.Hour)
		if w.Start().Pass(time.Hour - time.Millisecond); len(w.Events(event.Say)) != 0 {
			t.Fatal("it came back early")
		}
		if w.Pass(time.Millisecond); !slices.Equal(newest(w).Open, []int64{later}) {
			t.Errorf("open after two hours: %v", newest(w).Open)
		}
	})
}

func TestThreeIdleTurnsEarnOneNoticeAndARest(t *testing.T) {
	apptest.Run(t, "", func(_ *testing.T, w *apptest.World) {
		seq := w.Open().Send("sam", "hello")
		w.SetScript(always(modeltest.Reply{Text: "Hm."}))
		w.Start().Pass(4 * time.Second)
		wantTurns(w, 3)
		w.Pass(12 * time.Second)
		wantTurns(w, 5)
		w.SetScript(modeltest.Echo)
		w.Pass(20 * time.Second)
		wantAnsweredOnce(w, seq)
		wantNotices(w, "sam", 1)
	})
}

func TestAMessageCancelsOnlyACallThatNobodyAskedFor(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			return modeltest.Reply{Text: modeltest.Echo(r).Text, Delay: time.Minute}
		})
		w.Start().Pass(time.Second)
		sam := w.Send("sam", "one")
		w.Pass(time.Second)
		kim := w.Send("kim", "two")
		w.Pass(2 * time.Minute)
		if got := gaps(w.Requests(event.Mind)); !slices.Equal(got, []time.Duration{time.Second, time.Minute}) || len(w.Events(event.Thought, event.Error)) > 0 {
			t.Errorf("calls came after %v, and left %+v", got, w.Events(event.Thought, event.Error))
		}
		wantAnsweredOnce(w, sam, kim)
	})
}

func TestAMessageGivesABlockTwoSecondsAndItsTimeoutStillApplies(t *testing.T) {
	apptest.Run(t, longRests+"[sandbox]\ntimeout = '30s'\n", func(_ *testing.T, w *apptest.World) {
		w.Play(modeltest.Block("sleep 600"))
		w.Start().Pass(10 * time.Second)
		seq := w.Send("sam", "hello")
		w.Pass(2*time.Second - time.Millisecond)
		wantTurns(w, 1)
		w.Pass(time.Millisecond)
		wantAnsweredOnce(w, seq)
		w.Pass(18 * time.Second)
		wantShown(w, "ran out of time")
	})
}

func TestTheTurnAfterABlockKeepsItsCause(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		seq := w.Open().Send("sam", "look")
		w.Play("<say>On it.</say>\n"+modeltest.Block("true"), "Done.", "Idle.")
		w.Start().Pass(5 * time.Second)
		if got := w.Events(event.Thought); len(got) != 2 || got[0].Cause != event.Because(event.Message, seq) || got[1].Cause != event.Self {
			t.Errorf("thoughts: %+v", got)
		}
	})
}

func TestRepeatingEarnsAWarningThenARestAndTheOwnerIsTold(t *testing.T) {
	for cycle := int64(1); cycle <= 4; cycle++ {
		apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
			var turn atomic.Int64
			w.SetScript(func(modeltest.Request) modeltest.Reply {
				return modeltest.Reply{Text: modeltest.Block(fmt.Sprint("echo ", turn.Add(1)%cycle)), Delay: time.Second}
			})
			if w.Start().Pass(time.Minute); turn.Load() > 20 {
				t.Fatalf("a cycle of %d ran %d times", cycle, turn.Load())
			}
			wantShown(w, "same result")
			wantNotices(w, event.Owner, 1)
		})
	}
}

func TestTheSameCommandWithANewResultIsNotStuck(t *testing.T) {
	apptest.Run(t, longRests, func(_ *testing.T, w *apptest.World) {
		w.Play(slices.Repeat([]string{modeltest.Block(`printf x >>n; echo "$(<n)"`)}, 25)...)
		w.Start().Pass(time.Second)
		wantTurns(w, 26)
		wantNotices(w, event.Owner, 0)
	})
}

func TestOnlyTheFirstBlockOfAReplyRuns(t *testing.T) {
	apptest.Run(t, longRests, func(t *testing.T, w *apptest.World) {
		w.Play(modeltest.Block("echo first >>ran") + "\nInvented output.\n" + strings.Repeat(modeltest.Block("echo more >>ran")+"\n", 1337))
		if w.Start().Pass(time.Second); w.ReadFile("desk/ran") != "first\n" || strings.Contains(newest(w).Text, "Invented") {
			t.Errorf("ran: %q", w.ReadFile("desk/ran"))
		}
		wantShown(w, "<error>")
	})
}
