package tasks_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/stream/streamtest"
	"github.com/mull-agent/mull/loop/tasks"
)

const noShare = "[loop]\nbackoff_base = '1h'\n[budget]\ndaily_usd = 1.0\nunprompted = 0.0\n[unprompted]\nper_day = 0\n"

func inMemory(t *testing.T, tables string, test func(t *testing.T, w *apptest.World)) {
	apptest.Run(t, tables, func(t *testing.T, w *apptest.World) {
		w.Options.FS = streamtest.New()
		test(t, w)
	})
}

func run(w *apptest.World, args ...string) string {
	result := w.Agent(args...)
	if result.Exit != 0 {
		w.Must(fmt.Errorf("%v: %s", args, result.Stderr))
	}
	return result.Stdout
}

// order has a person give a standing order, and returns its id.
func order(w *apptest.World, person, words string) string {
	seq := w.Send(person, words)
	w.Pass(0)
	var t tasks.Task
	printed := run(w, "task", "add", "--standing", "--json", "--evidence", fmt.Sprint(seq), words)
	w.Must(json.Unmarshal([]byte(printed), &t))
	return fmt.Sprint(t.ID)
}

func reviews(r modeltest.Request) modeltest.Reply {
	if len(r.Open) > 0 {
		return modeltest.Echo(r)
	}
	return modeltest.Reply{Text: fmt.Sprintf(`<say to="sam">review %d</say>`, len(r.Text))}
}

func count(w *apptest.World, kind, words string) (n int) {
	for _, e := range w.Events(kind) {
		if strings.Contains(e.Text, words) {
			n++
		}
	}
	return n
}

func TestWhatAStandingOrderSetsOffIsItsRequestersWorkUntilTheyEndIt(t *testing.T) {
	inMemory(t, noShare+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		w.SetScript(reviews)
		id := order(w.Start(), "sam", "review each branch")
		run(w, "schedule", "add", "--every", "1h", "--task", id, "look")
		w.Pass(7*time.Hour + time.Minute)
		if sent, told := count(w, event.Say, "review "), len(w.Events(event.Notice)); sent < 8 || told != 1 {
			t.Errorf("%d says, and the notices %+v", sent, w.Events(event.Notice))
		}
		w.Send("sam", "/tasks")
		if !w.Mentions(event.Notice, "Last run: ") || strings.Contains(run(w, "task", "show", id), "$0.00 in all") {
			t.Errorf("the order shows as %s", run(w, "task", "show", id))
		}
		if usage := run(w, "usage", "--by", "person,task"); !strings.Contains(usage, "sam task "+id) {
			t.Errorf("usage:\n%s", usage)
		}
		if w.Send("kim", "/tasks end "+id); w.App.Tasks.Count() != 1 {
			t.Error("someone else ended it")
		}
		w.Send("sam", "/tasks end "+id)
		if listed := run(w, "schedule", "list"); strings.Contains(listed, "look") {
			t.Errorf("its schedule is still listed:\n%s", listed)
		}
		before := len(w.Requests(event.Mind))
		if w.Pass(2 * time.Hour); len(w.Requests(event.Mind)) != before || w.App.Tasks.Count() != 0 {
			t.Error("it went on after its end")
		}
	})
}

func TestAnOrderNeedsAMessageAndOneRunDoesNotCloseIt(t *testing.T) {
	inMemory(t, noShare, func(t *testing.T, w *apptest.World) {
		id := order(w.Start(), "sam", "review each branch")
		for _, args := range [][]string{
			{"task", "add", "--standing", "my own whim"},
			{"task", "add", "--standing", "--evidence", id, "another"},
			{"task", "close", id, "--check", "true"},
			{"observe", "--task", "1", "news"},
		} {
			if w.Agent(args...).Exit == 0 {
				t.Errorf("%v was allowed", args)
			}
		}
	})
}

func TestAllOfOnePersonsOrdersPauseTogetherAtAQuarter(t *testing.T) {
	for _, person := range []string{"sam", event.Owner} {
		inMemory(t, noShare+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
			w.Start()
			for _, words := range []string{"watch this", "watch that", "watch those"} {
				run(w, "schedule", "add", "--every", "1m", "--task", order(w, person, words), "look")
			}
			w.Pass(time.Hour)
			paused := w.Budget.Today().Spent
			if paused < 0.25 || paused > 0.3 || len(w.Events(decision.Asked)) != 1 {
				t.Fatalf("%s's orders cost $%.2f, with %d questions", person, paused, len(w.Events(decision.Asked)))
			}
			w.Send(event.Owner, fmt.Sprint("/approve ", w.Events(decision.Asked)[0].Seq))
			if w.Pass(10 * time.Minute); w.Budget.Today().Spent == paused {
				t.Error("they did not go on")
			}
		})
	}
}

func TestSchedulesCountAgainstTheRequestThatMadeThem(t *testing.T) {
	inMemory(t, noShare+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		w.Start().Play("<say>On it.</say>\n" + modeltest.Block("for n in 1 2 3; do mull schedule add --every 1m look; done"))
		w.Send("sam", "keep looking")
		if w.Pass(time.Hour); w.Budget.Today().Spent > 0.3 || len(w.Events(decision.Asked)) != 1 {
			t.Errorf("$%.2f spent, with %d questions", w.Budget.Today().Spent, len(w.Events(decision.Asked)))
		}
	})
}

func TestTheOwnerIsToldOnceOfARequestThatHasCostAQuarter(t *testing.T) {
	inMemory(t, noShare+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		w.Start().Play("<say>On it.</say>\n" + modeltest.Block("mull schedule add --every 1m look"))
		w.Send(event.Owner, "keep looking")
		if w.Pass(time.Hour); count(w, event.Notice, "a quarter of") != 1 || len(w.Events(decision.Asked)) > 0 {
			t.Errorf("after $%.2f: %+v", w.Budget.Today().Spent, w.Events(event.Notice))
		}
	})
}

func TestATaskThatWaitsNagsNobody(t *testing.T) {
	for _, flag := range []string{"--after", "--due"} {
		inMemory(t, noShare, func(t *testing.T, w *apptest.World) {
			seq := w.Start().Send("sam", "do it tonight")
			run(w, "task", "add", "--evidence", fmt.Sprint(seq), flag, "8h", "it is done")
			if w.Pass(6 * time.Hour); len(w.Events(tasks.Nudged, event.Notice)) > 0 {
				t.Errorf("with %s: %+v", flag, w.Events(tasks.Nudged, event.Notice))
			}
			if w.Pass(2 * time.Hour); !w.Mentions(event.Observation, "its time has come") {
				t.Errorf("with %s, the mind was not woken", flag)
			}
		})
	}
}

func TestAChangeOfTimeZoneKeepsTheDaysSpend(t *testing.T) {
	inMemory(t, noShare+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		w.Start().Send("sam", "hello")
		w.Pass(time.Hour)
		spent := w.Budget.Today().Spent
		moved := "timezone = 'Pacific/Honolulu'\n" + regexp.MustCompile(`(?m)^timezone.*`).ReplaceAllString(w.ReadFile("config.toml"), "")
		w.Must(os.WriteFile(w.Home.Path("config.toml"), []byte(moved), 0o600))
		w.Start()
		if now := w.Budget.Today().Spent; spent == 0 || now != spent || w.Zone().String() != "Pacific/Honolulu" {
			t.Errorf("$%g became $%g in %v", spent, now, w.Zone())
		}
	})
}

func TestATaskIsNotStalledWhileBlocksRunForIt(t *testing.T) {
	inMemory(t, noShare, func(t *testing.T, w *apptest.World) {
		replies := []string{`<say task="it is done">On it.</say>` + "\n" + modeltest.Block("sleep 50")}
		for n := range 5 {
			replies = append(replies, modeltest.Block(fmt.Sprint("sleep 50; echo ", n)))
		}
		w.Start().Play(replies...)
		w.Send("sam", "do it")
		if w.Pass(6 * time.Minute); len(w.Events(tasks.Nudged)) > 0 {
			t.Errorf("the mind was woken: %+v", w.Events(tasks.Nudged))
		}
	})
}

func TestNeitherAnOldMessageNorAChainOfSchedulesLiftsARequestsLimit(t *testing.T) {
	for _, command := range []string{"mull task add --evidence OLD work-STEP", "mull schedule add --in 1s look"} {
		inMemory(t, noShare+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
			old := w.Start().Send(event.Owner, "good morning")
			w.Pass(0)
			step := 0
			w.SetScript(func(r modeltest.Request) modeltest.Reply {
				step++
				block := strings.NewReplacer("OLD", fmt.Sprint(old), "STEP", fmt.Sprint(step)).Replace(command)
				if strings.Contains(block, "schedule") {
					return modeltest.Reply{Text: modeltest.Echo(r).Text + "\n<rest/>\n" + modeltest.Block(block)}
				}
				return modeltest.Reply{Text: modeltest.Echo(r).Text + "\n" + modeltest.Block(block)}
			})
			w.Send("sam", "crawl")
			if w.Pass(10 * time.Minute); w.Budget.Today().Spent > 0.32 || len(w.Events(decision.Asked)) != 1 {
				t.Errorf("%s: $%.2f spent, with %d questions", command, w.Budget.Today().Spent, len(w.Events(decision.Asked)))
			}
		})
	}
}

func TestAnOrderThatIsSetOffDuringOtherWorkGetsItsOwnTurn(t *testing.T) {
	inMemory(t, noShare, func(t *testing.T, w *apptest.World) {
		id := order(w.Start(), "sam", "review each branch")
		w.Play("<say>On it.</say>\n"+modeltest.Block("mull observe --wake --task "+id+" a new branch"), "Done.",
			modeltest.Block("echo review"))
		w.Send("kim", "count the files")
		w.Pass(time.Second)
		if commands := w.Events(event.Command); len(commands) != 2 || string(commands[1].Cause) != "order:"+id {
			t.Errorf("the blocks were %+v", commands)
		}
	})
}

func TestAStandingOrderIsNamedByStopAndShownToTheOwner(t *testing.T) {
	inMemory(t, noShare+apptest.PricedModel, func(t *testing.T, w *apptest.World) {
		w.SetScript(reviews)
		id := order(w.Start(), "sam", "review each branch")
		for _, step := range []struct{ person, typed, want string }{
			{"sam", "!stop", "goes on: review each branch. To end it, send `/tasks end " + id},
			{event.Owner, "!stop", "Other people's tasks and standing orders go on"},
			{event.Owner, "!tasks", "For other people:\n- Standing order " + id},
		} {
			if w.Send(step.person, step.typed); count(w, event.Notice, step.want) != 1 {
				t.Errorf("%s's %s gave %+v", step.person, step.typed, w.Events(event.Notice))
			}
		}
		if list := run(w, "task", "list"); !strings.Contains(list, "open, standing order") {
			t.Errorf("the list is %s", list)
		}
	})
}

func TestTheOwnersCommandsWakeTheMindForAnOrder(t *testing.T) {
	inMemory(t, "[loop]\nbackoff_base = '1h'\n", func(t *testing.T, w *apptest.World) {
		w.Start().Pass(time.Second)
		wakes := func(args ...string) bool {
			turns := len(w.Requests(event.Mind))
			if result := w.Owner(args...); result.Exit != 0 {
				t.Fatal(result.Stderr)
			}
			w.Pass(time.Second)
			return len(w.Requests(event.Mind)) > turns
		}
		if !wakes("task", "add", "--standing", "review each branch") {
			t.Error("a new order did not wake the mind")
		}
		id := fmt.Sprint(w.Events(tasks.Changed)[0].Seq)
		if !wakes("task", "update", id, "--done-when", "review each tag") {
			t.Error("a reworded order did not wake the mind")
		}
		run(w, "task", "update", id, "--done-when", "review each release")
		if news := count(w, event.Observation, "a standing order, task "+id); news != 2 {
			t.Errorf("the mind was told %d times, and should not be of its own change", news)
		}
	})
}

func TestOnlyAnOrderCanBeReworded(t *testing.T) {
	inMemory(t, noShare, func(t *testing.T, w *apptest.World) {
		w.Start().Owner("task", "add", "the report is sent")
		_, err := w.App.Tasks.Reword(w.Events(tasks.Changed)[0].Seq, "other words", func(string) bool { return true })
		if err == nil || !strings.Contains(err.Error(), "not a standing order") {
			t.Errorf("rewording a task gave %v", err)
		}
	})
}
