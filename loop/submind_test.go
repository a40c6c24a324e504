package loop_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/sandbox"
)

// jobsDo scripts the jobs, and lets the mind echo.
func jobsDo(w *apptest.World, script func(r modeltest.Request) string) {
	w.SetScript(func(r modeltest.Request) modeltest.Reply {
		if r.Thinker != "job" {
			return modeltest.Echo(r)
		}
		return modeltest.Reply{Text: script(r), Delay: time.Second}
	})
}

// plod is a block that takes a while, and never repeats itself.
func plod(r modeltest.Request) string {
	return "Plodding on.\n" + modeltest.Block(fmt.Sprintf("sleep 20; echo raw-log-%d", len(r.Turns)))
}

func succeed(w *apptest.World, r apptest.Result) string {
	w.T.Helper()
	if r.Exit != 0 {
		w.T.Fatalf("exit %d: %s", r.Exit, r.Stderr)
	}
	return strings.TrimSpace(r.Stdout)
}

func refusedWith(t *testing.T, r apptest.Result, words string) {
	t.Helper()
	if r.Exit == 0 || !strings.Contains(r.Stderr, words) {
		t.Errorf("got exit %d and %q, want a refusal with %q", r.Exit, r.Stderr, words)
	}
}

func jobRecord(w *apptest.World, id string) jobs.Record {
	w.T.Helper()
	return event.Unpack[jobs.Record]([]byte(succeed(w, w.Owner("job", "show", id, "--json"))))
}

func newestOfJob(w *apptest.World) modeltest.Request {
	requests := w.Requests("job")
	return requests[len(requests)-1]
}

func TestTheMindSeesAJobsStateAndEndButNotItsLog(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		jobsDo(w, func(r modeltest.Request) string {
			if strings.Contains(r.Text, "use metres") {
				return "It is 12 metres."
			}
			return plod(r)
		})
		id := succeed(w, w.Start().Agent("job", "start", "measure the hall"))
		w.Pass(time.Minute)
		w.Send("sam", "how is it going?")
		w.Pass(0)
		if now := newest(w).Last(); !strings.Contains(now, "Job "+id) || !strings.Contains(now, "measure the hall | last thought: Plodding on.") {
			t.Errorf("<now> has no line for the job: %s", now)
		}
		succeed(w, w.Agent("job", "tell", id, "use metres"))
		if got := succeed(w, w.Agent("job", "wait", id)); got != "It is 12 metres." {
			t.Errorf("the answer is %q", got)
		}
		w.Pass(0)
		if seen := newest(w).Text; !strings.Contains(seen, "ended: done.\nIt is 12 metres.") || strings.Contains(seen, "raw-log") {
			t.Errorf("the mind saw: %s", seen)
		}
	})
}

func TestAJobCannotEndBeforeReadingWhatItWasTold(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		jobsDo(w, func(r modeltest.Request) string {
			return fmt.Sprint("corrected: ", strings.Contains(r.Text, "in French"))
		})
		id := succeed(w, w.Start().Agent("job", "start", "write a line"))
		w.Pass(time.Second / 2)
		succeed(w, w.Agent("job", "tell", id, "in French"))
		if got := succeed(w, w.Agent("job", "wait", id)); got != "corrected: true" {
			t.Errorf("the answer is %q", got)
		}
	})
}

func TestAJobEndsAtEachOfItsLimits(t *testing.T) {
	for flag, want := range map[string]string{"--turns=3": "limit of 3 turns", "--time=50s": "limit of 50s", "--usd=0.01": "limit of $0.01"} {
		apptest.Run(t, apptest.PricedModel, func(t *testing.T, w *apptest.World) {
			jobsDo(w, plod)
			id := succeed(w, w.Start().Owner("job", "start", flag, "never finish"))
			refusedWith(t, w.Owner("job", "wait", id), want)
		})
	}
}

func TestStoppingAJobStopsItsDescendants(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		id := succeed(w, w.Start().Agent("job", "start", "-c", `mull job start -c 'mull job start -c "sleep 900"; sleep 900'; sleep 900`))
		w.Pass(time.Second)
		if tree := succeed(w, w.Agent("log", "--tree")); strings.Count(tree, "running") != 3 || !strings.Contains(tree, "│ └ j") {
			t.Fatalf("the tree is:\n%s", tree)
		}
		succeed(w, w.Agent("job", "stop", id))
		if w.Pass(0); len(w.App.Jobs.Running()) != 0 {
			t.Errorf("still running: %+v", w.App.Jobs.Running())
		}
	})
}

func TestAfterARestartASubMindResumesAndACommandIsUnknown(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		jobsDo(w, func(r modeltest.Request) string {
			if strings.Contains(r.Text, "Outcome unknown") {
				return "I was interrupted."
			}
			return modeltest.Block("echo ran >> count; sleep 100")
		})
		thinker, command := succeed(w, w.Start().Agent("job", "start", "work")), succeed(w, w.Agent("job", "start", "-c", "sleep 100"))
		w.Pass(10 * time.Second)
		w.Stop()
		w.Pass(5 * time.Hour)
		w.Start().Pass(time.Minute)
		if r := jobRecord(w, thinker); r.Result != "I was interrupted." || w.ReadFile("desk/count") != "ran\n" {
			t.Errorf("the sub-mind: %+v", r)
		}
		if r := jobRecord(w, command); r.State != jobs.Unknown {
			t.Errorf("the command: %+v", r)
		}
	})
}

func TestAJobThatCallsItselfIsRefusedAtTheDepthLimit(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		jobsDo(w, func(r modeltest.Request) string {
			if _, output, ran := strings.Cut(r.Last(), "<output"); ran {
				return fmt.Sprint("nested only 4 deep: ", strings.Contains(output, "nested only 4 deep"))
			}
			return modeltest.Block("mull do again")
		})
		if got := succeed(w, w.Open().Owner("do", "again")); got != "nested only 4 deep: true" || len(w.Events(jobs.Started)) != 4 {
			t.Errorf("got %q from %d jobs", got, len(w.Events(jobs.Started)))
		}
		if observed := w.Events(event.Observation); len(observed) != 0 {
			t.Errorf("jobs that were waited for left observations: %+v", observed)
		}
	})
}

func TestAThousandJobsAtOnceAreRefusedPastTheBound(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.Start()
		var last apptest.Result
		for range 1000 {
			last = w.Agent("job", "start", "-c", "sleep 60")
		}
		if refusedWith(t, last, "32 are running"); len(w.App.Jobs.Running()) != 32 {
			t.Errorf("%d are running", len(w.App.Jobs.Running()))
		}
	})
}

func TestMoneyIsBoundedOverAWholeTree(t *testing.T) {
	// Each call may cost $0.015 for its output and a little for its input, and nearly does.
	const dearOutput = "[[model]]\nprovider = \"ollama\"\nname = \"fake\"\nmax_output_tokens = 1000\nprice = { input = 0.01, output = 15.0 }\n"
	apptest.Run(t, dearOutput, func(t *testing.T, w *apptest.World) {
		jobsDo(w, func(modeltest.Request) string { return strings.Repeat("word", 990) })
		atOnce := strings.Repeat("mull job start --usd 5 think; ", 8) + "sleep 60"
		id := succeed(w, w.Start().Owner("job", "start", "--usd", "0.05", "-c", atOnce))
		succeed(w, w.Owner("job", "wait", id))
		if spent := jobRecord(w, id).USD; spent < 0.04 || spent > 0.05 {
			t.Errorf("the tree spent $%.3f", spent)
		}
		refused := slices.DeleteFunc(w.Events(jobs.Ended), func(e event.Event) bool { return !strings.Contains(e.Text, "limit of $0.05") })
		if len(refused) != 5 {
			t.Errorf("%d jobs were told of the limit", len(refused))
		}
	})
}

func TestAJobRunsThoughAQuarterOfTheCapIsLessThanOneCallMayCost(t *testing.T) {
	apptest.Run(t, "[budget]\ndaily_usd = 0.4\n"+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		jobsDo(w, func(modeltest.Request) string { return "Done." })
		succeed(w, w.Open().Owner("do", "think"))
		refusedWith(t, w.Owner("do", "--usd", "0.1", "think"), "give it more with --usd")
	})
}

func TestWaitingForTheBudgetIsNoFailureOfAJob(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		var calls atomic.Int32
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			if r.Thinker == "job" && calls.Add(1) == 1 {
				return modeltest.Reply{Status: 500}
			}
			return modeltest.Reply{Text: "Done."}
		})
		succeed(w, w.Start().Owner("pause"))
		id := succeed(w, w.Agent("job", "start", "-c", "mull do think"))
		w.Pass(10 * time.Minute)
		succeed(w, w.Owner("resume"))
		if got := succeed(w, w.Owner("job", "wait", id)); got != "Done." {
			t.Errorf("the answer is %q", got)
		}
	})
}

func TestAPauseStopsNoCallOfAJobThatTheOwnerWaitsFor(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		jobsDo(w, func(r modeltest.Request) string {
			if strings.Contains(r.Last(), "<output") {
				return fmt.Sprint("it worked: ", strings.Contains(r.Last(), `exit="0"`))
			}
			return modeltest.Block("mull llm hello")
		})
		succeed(w, w.Open().Owner("pause"))
		if got := succeed(w, w.Owner("do", "ask")); got != "it worked: true" {
			t.Errorf("the answer is %q", got)
		}
	})
}

func TestLargeInputIsAFileAndNeedsNoLargerPrompt(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		jobsDo(w, func(r modeltest.Request) string {
			if _, output, ran := strings.Cut(r.Last(), `exit="0">`); ran {
				return strings.Fields(output)[0]
			}
			return modeltest.Block("wc -l inbox/input-*")
		})
		r := w.Open().Call(true, call.Request{Args: []string{"do", "count the lines"}}, strings.Repeat("a line of input\n", 500_000))
		if got := succeed(w, r); got != "500000" || len(newestOfJob(w).Text) > 20_000 {
			t.Errorf("got %q with a prompt of %d bytes", got, len(newestOfJob(w).Text))
		}
		if left, err := os.ReadDir(w.Home.Path("desk/inbox")); err != nil || len(left) != 0 {
			t.Errorf("left on the desk: %v, %v", left, err)
		}
	})
}

func TestALongJobKeepsItsGoalWhenOldEventsLeave(t *testing.T) {
	apptest.Run(t, "[loop]\nprompt_tokens = 6000\n", func(t *testing.T, w *apptest.World) {
		var turns atomic.Int32
		jobsDo(w, func(modeltest.Request) string {
			if n := turns.Add(1); n < 30 {
				return modeltest.Block(fmt.Sprintf("printf '%%02000d' %d", n))
			}
			return "Done."
		})
		succeed(w, w.Open().Owner("do", "the-goal"))
		if last := newestOfJob(w).Text; !strings.Contains(last, "the-goal") || !strings.Contains(last, "has left the prompt") || len(last) > 4*6100 {
			t.Errorf("the last prompt has %d bytes: %.2500s", len(last), last)
		}
	})
}

func TestOnlyTheOwnerGivesAJobAFolderAndNeverTheHome(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		refusedWith(t, w.Start().Agent("do", "--dir", t.TempDir(), "look"), "only the owner")
		refusedWith(t, w.Owner("do", "--dir", w.Home.Path(".."), "look"), "overlaps mull's home")
	})
}

func TestAJobWithAFolderGetsTheHomesOwnImage(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		var specs []sandbox.Spec
		w.Options.Sandbox = func(spec sandbox.Spec, host sandbox.Host) sandbox.Sandbox {
			specs = append(specs, spec)
			return apptest.NewShell(spec, host)
		}
		jobsDo(w, func(modeltest.Request) string { return "Done." })
		dir := t.TempDir()
		succeed(w, w.Open().Owner("do", "--dir", dir, "look"))
		if len(specs) != 2 || specs[1].ID() != specs[0].ID() || len(specs[0].Mounts) != 0 || specs[1].Mounts[0].Host != dir {
			t.Errorf("%+v", specs)
		}
	})
}

func TestAForkBeginsFromTheMindsPrefixAndMergesBack(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		jobsDo(w, func(modeltest.Request) string { return "The fork's conclusion." })
		w.Start().Send("sam", "some context")
		w.Pass(time.Minute)
		prefix, _, _ := strings.Cut(newest(w).Text, "\n[user]\n<now open")
		id := succeed(w, w.Agent("job", "start", "--fork", "weigh it up"))
		w.Pass(2 * time.Second)
		if fork := newestOfJob(w).Text; !strings.HasPrefix(fork, prefix) || !strings.Contains(fork, "a fork of it") || !strings.Contains(fork, "weigh it up") {
			t.Errorf("the fork's prompt is:\n%s", fork)
		}
		if merged := newest(w).Text; !strings.Contains(merged, "The fork's conclusion.") || !strings.Contains(merged, "--branch "+id) {
			t.Errorf("the mind saw:\n%s", merged)
		}
	})
}

func TestADirectLineGoesToTheJobAndBack(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		jobsDo(w, func(r modeltest.Request) string {
			if len(r.Open) > 0 {
				return fmt.Sprintf(`<say re="%d">the job heard %s</say>`, r.Open[0], r.Inbox[r.Open[0]])
			}
			return plod(r)
		})
		id := succeed(w, w.Start().Owner("job", "start", "work"))
		w.Send("kim", "/attach "+id)
		if notices := w.Events(event.Notice); !strings.Contains(notices[len(notices)-1].Text, "not one that you asked for") {
			t.Errorf("a member attached to another's job: %+v", notices)
		}
		w.Send(event.Owner, "/attach "+id)
		direct := w.Send(event.Owner, "psst")
		w.Pass(time.Minute)
		if answers := w.Answers(direct); len(answers) != 1 || answers[0].Text != "the job heard psst" || strings.Contains(newest(w).Text, "psst") {
			t.Errorf("answers: %+v", answers)
		}
		w.Send(event.Owner, "/detach")
		after := w.Send(event.Owner, "hello again")
		w.Pass(time.Second)
		if answers := w.Answers(after); len(answers) != 1 || answers[0].Branch != event.Mind || !strings.Contains(newest(w).Text, "left the direct line") {
			t.Errorf("answers after /detach: %+v", answers)
		}
	})
}

func TestAMessageThatAJobNeverAnsweredGoesToTheMind(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		id := succeed(w, w.Start().Owner("job", "start", "--listen", "-c", "sleep 30"))
		w.Send(event.Owner, "/attach "+id)
		seq := w.Send(event.Owner, "anyone there?")
		w.Pass(31 * time.Second)
		if answers := w.Answers(seq); len(answers) != 1 || answers[0].Text != "echo anyone there?" {
			t.Errorf("answers: %+v", answers)
		}
	})
}

func TestHoldsQueueInOrderAndEndWithTheirHolder(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.Start()
		var ids []string
		for n := range 3 {
			ids = append(ids, succeed(w, w.Agent("job", "start", "-c", fmt.Sprintf("mull hold db -- sleep 100; echo %d >> order", n))))
			w.Pass(time.Second)
		}
		if now := succeed(w, w.Owner("prompt")); !strings.Contains(now, fmt.Sprintf("Hold db: job %s has it; waiting: job %s, job %s", ids[0], ids[1], ids[2])) {
			t.Errorf("the prompt ends: %s", now[len(now)-600:])
		}
		succeed(w, w.Agent("job", "stop", ids[0]))
		if w.Pass(200 * time.Second); w.ReadFile("desk/order") != "1\n2\n" {
			t.Errorf("the order was %q", w.ReadFile("desk/order"))
		}
		nested := succeed(w, w.Agent("job", "start", "-c", "mull hold db -- mull hold db -- sleep 1"))
		refusedWith(t, w.Agent("job", "wait", nested), "already held by job "+nested)
	})
}

func TestALongJobKeepsASummaryOfItsOldEventsAcrossARestart(t *testing.T) {
	apptest.Run(t, longRests+"prompt_tokens = 8000\n", func(t *testing.T, w *apptest.World) {
		turns := 0
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			switch {
			case r.Thinker == "recap" && (strings.Contains(r.Text, "file-1 line 0") || strings.Contains(r.Text, "FIRST")):
				return modeltest.Reply{Text: "The FIRST file was read."}
			case r.Thinker != "job":
				return modeltest.Echo(r)
			case turns == 12:
				return modeltest.Reply{Text: "Done.", Delay: time.Minute}
			}
			turns++
			return modeltest.Reply{Text: modeltest.Block(printsFile(turns))}
		})
		succeed(w, inMemory(w).Start().Agent("job", "start", "read every file"))
		w.Pass(time.Second)
		w.Start().Pass(time.Second)
		last := newestOfJob(w).Text
		if !strings.Contains(last, "The FIRST file") || !strings.Contains(last, "read every file") || strings.Contains(last, "file-1 line") {
			t.Errorf("the job's prompt is:\n%s", text.Clip(last, 1500))
		}
	})
}
