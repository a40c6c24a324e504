package loop_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/projects"
	"github.com/mull-agent/mull/loop/schedules"
	"github.com/mull-agent/mull/loop/tasks"
	"github.com/mull-agent/mull/loop/unprompted"
)

// slowRests keeps a long simulation to a few turns.
const slowRests = "[loop]\nbackoff_base = '1h'\nbackoff_cap = '6h'\n"

// promise has the mind open a task for a person, and returns its id.
func promise(w *apptest.World, person, doneWhen string) string {
	w.T.Helper()
	w.Play(fmt.Sprintf(`<say task=%q>On it.</say>`, doneWhen))
	w.Send(person, "please")
	w.Pass(0)
	changes := w.Events(tasks.Changed)
	return fmt.Sprint(tasks.From(changes[len(changes)-1]).ID)
}

func told(w *apptest.World, person, words string) []event.Event {
	return slices.DeleteFunc(w.Events(event.Notice), func(e event.Event) bool { return e.To != person || !strings.Contains(e.Text, words) })
}

func TestATaskClosesOnlyOnEvidence(t *testing.T) {
	apptest.Run(t, slowRests, func(t *testing.T, w *apptest.World) {
		w.Start().Pass(0)
		id := promise(w, "sam", "the report is on the desk")
		if w.Send("sam", "/tasks"); len(told(w, "sam", "done when the report is on the desk")) != 1 {
			t.Error("/tasks does not show it")
		}
		if w.Send("kim", "/tasks"); len(told(w, "kim", "no open tasks")) != 1 {
			t.Error("/tasks shows it to someone else")
		}
		w.Play("It is done, trust me.\n" + modeltest.Block("false"))
		w.Send("kim", "hello")
		w.Pass(0)
		thoughts, outputs := w.Events(event.Thought), w.Events(event.Output)
		refusedWith(t, w.Agent("task", "close", id), "needs --evidence")
		refusedWith(t, w.Agent("task", "close", id, "--evidence", fmt.Sprint(thoughts[len(thoughts)-1].Seq)), "your own word is not enough")
		refusedWith(t, w.Agent("task", "close", id, "--evidence", fmt.Sprint(outputs[0].Seq)), "failed")
		succeed(w, w.Agent("task", "update", id, "--check", "test -s report.md"))
		refusedWith(t, w.Agent("task", "close", id, "--check", "true"), "check failed: test -s report.md")
		w.Must(w.Desk.Write("report.md", strings.NewReader("All well."), 0o644))
		if succeed(w, w.Agent("task", "close", id)); w.App.Tasks.Count() != 0 {
			t.Error("the task is still open")
		}
	})
}

func TestDuplicateTasksAreMergedWithARecord(t *testing.T) {
	apptest.Run(t, slowRests, func(t *testing.T, w *apptest.World) {
		w.Start().Pass(0)
		first, again, other := promise(w, "sam", "the build is green"), promise(w, "sam", "The build is green."), promise(w, "sam", "CI passes")
		succeed(w, w.Agent("task", "merge", other, first))
		open, err := w.App.Tasks.List("")
		if w.Must(err); first != again || len(open) != 1 || len(open[0].Evidence) != 3 || !strings.Contains(open[0].Note, other) {
			t.Errorf("tasks %s and %s left %+v", first, again, open)
		}
	})
}

func TestHandingOverAndDroppingTellThePeople(t *testing.T) {
	apptest.Run(t, slowRests, func(t *testing.T, w *apptest.World) {
		w.Start().Send("kim", "hello")
		w.Pass(0)
		id := promise(w, "sam", "the invoice is paid")
		refusedWith(t, w.Agent("task", "hand", id, "nobody"), "nobody is known")
		succeed(w, w.Agent("task", "hand", id, "kim"))
		succeed(w, w.Agent("task", "drop", id, "it was paid already"))
		if len(told(w, "kim", "handed to you")) != 1 || len(told(w, "sam", "it was paid already")) != 1 {
			t.Errorf("notices: %+v", w.Events(event.Notice))
		}
		refusedWith(t, w.Agent("task", "add", "--evidence", fmt.Sprint(w.Events(event.Thought, event.Say)[0].Seq), "my own idea"), "someone asked")
	})
}

func TestAStalledTaskWakesTheMindAtGrowingIntervals(t *testing.T) {
	apptest.Run(t, slowRests, func(t *testing.T, w *apptest.World) {
		w.Start().Pass(0)
		start := time.Now()
		id := promise(w, "sam", "the report is on the desk")
		w.Pass(12 * time.Hour)
		var nudges []time.Duration
		for _, e := range w.Events(tasks.Nudged) {
			nudges = append(nudges, e.Time.Sub(start))
			if !slices.ContainsFunc(w.Events(event.Thought), func(thought event.Event) bool {
				return thought.Time.Equal(e.Time) && string(thought.Cause) == "task:"+id
			}) {
				t.Errorf("the nudge at %s woke nobody", e.Time)
			}
		}
		const m = time.Minute
		if want := []time.Duration{2 * m, 10 * m, 42 * m, 170 * m, 682 * m}; !slices.Equal(nudges, want) || len(told(w, "sam", "still not done")) != 1 {
			t.Errorf("nudges at %v, want %v; notices: %+v", nudges, want, w.Events(event.Notice))
		}
	})
}

func TestAWeekWithRestartsFiresEveryScheduleOnceAndNoTaskGoesSilent(t *testing.T) {
	apptest.Run(t, slowRests, func(t *testing.T, w *apptest.World) {
		w.Start().Pass(0)
		start, dice := time.Now(), rand.New(rand.NewPCG(6, 6))
		promise(w, "sam", "the report is on the desk")
		promise(w, "kim", "the invoice is paid")
		succeed(w, w.Owner("schedule", "add", "--cron", "0 9 * * *", "--zone", "Asia/Seoul", "morning note"))
		succeed(w, w.Owner("schedule", "add", "--every", "6h", "-c", "echo tick >> ticks"))
		succeed(w, w.Owner("schedule", "add", "--in", "3d", "--remind", "sam", "call the supplier"))
		for time.Since(start) < 7*24*time.Hour {
			w.Pass(min(time.Duration(1+dice.IntN(300))*time.Minute, 7*24*time.Hour-time.Since(start)))
			w.Stop()
			w.Pass(time.Duration(dice.IntN(50)) * time.Minute)
			w.Start().Pass(0)
		}
		fired := map[int64][]time.Time{}
		for _, e := range w.Events(schedules.Moved) {
			fired[e.Re[0]] = append(fired[e.Re[0]], event.Unpack[struct {
				Due  time.Time
				Late bool
			}](e.Data).Due)
		}
		for i, want := range []struct {
			times int
			step  time.Duration
		}{{7, 24 * time.Hour}, {28, 6 * time.Hour}, {1, 72 * time.Hour}} {
			dues := fired[w.Events(schedules.Added)[i].Seq]
			for n, due := range dues {
				if len(dues) != want.times || !due.Equal(start.Add(time.Duration(n+1)*want.step)) {
					t.Fatalf("schedule %d fired for %v", i, dues)
				}
			}
		}
		if ticks := strings.Count(w.ReadFile("desk/ticks"), "tick"); ticks != 28 || len(told(w, "sam", "call the supplier")) != 1 || len(fired) != 3 {
			t.Errorf("%d ticks, and notices %+v", ticks, w.Events(event.Notice))
		}
		for _, person := range []string{"sam", "kim"} {
			last := start
			for _, e := range append(told(w, person, "still not done"), event.Event{Time: time.Now()}) {
				if e.Time.Sub(last) > 73*time.Hour {
					t.Errorf("%s heard nothing from %s to %s", person, last, e.Time)
				}
				last = e.Time
			}
		}
	})
}

func TestMissedTimesFireOnceLateAndAReminderNeedsNoModel(t *testing.T) {
	apptest.Run(t, slowRests, func(t *testing.T, w *apptest.World) {
		w.Start().Pass(0)
		refusedWith(t, w.Agent("schedule", "add", "--in", "1h", "--remind", "owner", "nobody asked"), "only a person")
		refusedWith(t, w.Agent("schedule", "add", "--at", "2031-02-30 09:00", "never"), "no such day")
		w.Play("<say>Will do.</say>\n" + modeltest.Block("mull schedule add --every 1h --remind sam stretch"))
		w.Send("sam", "remind me every hour")
		w.Pass(0)
		w.Stop()
		w.Pass(5*time.Hour + 30*time.Minute)
		w.SetScript(func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Status: 503} })
		w.Start().Pass(30 * time.Minute)
		if got := told(w, "sam", "stretch"); len(got) != 2 || !strings.Contains(got[0].Text, "late") || got[1].Text != "Reminder: stretch" {
			t.Errorf("reminders: %+v", got)
		}
	})
}

func TestUnpromptedMessagesHaveAnAllowanceAndQuietHours(t *testing.T) {
	apptest.Run(t, "[unprompted]\nper_day = 2\nquiet_hours = '22:00-08:00'\n[loop]\nbackoff_base = '1h'\nbackoff_cap = '1h'\n", func(t *testing.T, w *apptest.World) {
		w.Start().Pass(10 * time.Minute) // so that no rest ends just as the quiet hours do
		_, err := w.Inbox.Receive(t.Context(), inbox.Incoming{From: "sam", Conversation: "chat:1", Direct: true, Text: "good night"})
		w.Must(err)
		w.Pass(time.Minute)
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			if len(r.Open) > 0 {
				return modeltest.Echo(r)
			}
			return modeltest.Reply{Text: `<say to="sam">Look at this.</say>`}
		})
		w.Pass(12 * time.Hour)
		var hours []int
		for _, say := range w.Events(event.Say) {
			hours = append(hours, say.Time.Hour())
		}
		if !slices.Equal(hours, []int{0, 8, 9}) || len(w.Events(unprompted.Held)) != 10 {
			t.Errorf("said at hours %v, and held %d", hours, len(w.Events(unprompted.Held)))
		}
		if now := newest(w).Last(); !strings.Contains(now, "Held back from sam") || !strings.Contains(now, "today's 2") {
			t.Errorf("the mind is not shown what was held: %s", now)
		}
		seq := w.Send("sam", "a question")
		if w.Pass(0); len(w.Answers(seq)) != 1 {
			t.Error("an answer was held")
		}
	})
}

func TestProjectsComeForwardWhenNothingIsOwed(t *testing.T) {
	apptest.Run(t, slowRests+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		var replies []string
		for _, name := range []string{"oldest", "middle", "newer", "newest"} {
			replies = append(replies, modeltest.Block(fmt.Sprintf(
				`d=$MULL_MIND/projects/%s; mkdir -p $d; printf '* **Aim:** learn\r\nstate: active\nnext: step of %[1]s\n' > $d/project.md; sleep 5`, name)))
		}
		w.Play(append(replies, modeltest.Block("mull job start -c 'sleep 3000'"))...)
		w.Start().Pass(time.Minute)
		if first := w.Requests(event.Mind)[0].Last(); !strings.Contains(first, "No project is active") {
			t.Errorf("no invitation: %s", first)
		}
		_, now, _ := strings.Cut(newest(w).Last(), "<now")
		if !strings.Contains(now, "learn | next: step of newest") || !strings.Contains(now, "step of oldest") || strings.Contains(now, "step of middle") {
			t.Errorf("<now> is: %s", now)
		}
		w.Send("sam", "hello")
		w.Pass(0)
		if _, now, _ := strings.Cut(newest(w).Last(), "<now"); strings.Contains(now, "Project") {
			t.Errorf("projects did not yield: %s", now)
		}
		refusedWith(t, w.Agent("project", "resume", "newest"), "owner's")
		succeed(w, w.Owner("project", "drop", "newest"))
		w.Pass(0)
		list, err := w.App.Projects.List()
		if w.Must(err); list[0].Ruling != projects.Dropped || list[0].USD == 0 || list[3].USD == 0 || len(w.Events(jobs.Ended)) != 1 {
			t.Errorf("projects: %+v", list)
		}
	})
}
