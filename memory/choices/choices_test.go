package choices_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/memory/choices"
)

const (
	day       = 24 * time.Hour
	longRests = "[loop]\nbackoff_base = '24h'\nbackoff_cap = '24h'\n"
)

type world struct{ *apptest.World }

func run(t *testing.T, tables string, test func(*testing.T, world)) {
	apptest.Run(t, tables+longRests, func(t *testing.T, w *apptest.World) { test(t, world{w.Open()}) })
}

// ask asks the owner about format, unless flags say otherwise.
func (w world) ask(flags ...string) (p choices.Put) {
	w.T.Helper()
	r := w.Agent(append([]string{"ask", "--json", "--topic", "format", "--option", "PDF", "--option", "text"}, flags...)...)
	if err := json.Unmarshal([]byte(r.Stdout), &p); err != nil {
		w.T.Fatalf("%+v: %v", r, err)
	}
	return p
}

func (w world) answer(p choices.Put, option string) {
	w.T.Helper()
	_, err := w.Decisions.Decide(p.ID, p.To, slices.Index(p.Options, option), "")
	w.Must(err)
}

func (w world) vote(times int, option string, flags ...string) {
	w.T.Helper()
	for range times {
		w.answer(w.ask(flags...), option)
	}
}

func (w world) wantLast(kind string, parts ...string) event.Event {
	w.T.Helper()
	events := w.Events(kind)
	last := events[len(events)-1]
	for _, part := range parts {
		if !strings.Contains(last.Text, part) {
			w.T.Errorf("the last %s lacks %q:\n%s", kind, part, last.Text)
		}
	}
	return last
}

func TestANumberAloneAnswersOnlyTheQuestionJustAsked(t *testing.T) {
	for name, c := range map[string]struct {
		between func(world)
		typed   string
		age     time.Duration
		votes   int
	}{
		"straight after it":        {typed: " 2\n", votes: 1},
		"no such option":           {typed: "3"},
		"with more words":          {typed: "2 hours"},
		"written before it":        {typed: "2", age: time.Minute},
		"after other talk":         {typed: "2", between: func(w world) { w.Send(event.Owner, "wait") }},
		"with two that wait":       {typed: "2", between: func(w world) { w.ask("--topic", "other") }},
		"after an approval is put": {typed: "1", between: func(w world) { w.Agent("mem", "ask-forget", "event:1", "--reason", "old") }},
	} {
		run(t, "", func(t *testing.T, w world) {
			w.Send(event.Owner, "Write the report.")
			w.ask()
			if c.between != nil {
				c.between(w)
			}
			m := inbox.FromTerminal(event.Owner, c.typed)
			m.Written = time.Now().Add(-c.age)
			seq, err := w.Inbox.Receive(t.Context(), m)
			w.Must(err)
			stored, err := w.Stream.Get(seq)
			if w.Must(err); len(w.Events(choices.Voted)) != c.votes || (stored.Type == event.Message) != (c.votes == 0) {
				t.Errorf("%s:\n%s", name, w.Owner("log").Stdout)
			}
		})
	}
}

func TestAChoiceIsLearnedMadeAndOverruled(t *testing.T) {
	run(t, "", func(t *testing.T, w world) {
		first := w.ask("--why", "it prints well")
		w.wantLast(event.Notice, "no earlier answers to go by", `I recommend "PDF": it prints well`, "1. PDF")
		if again := w.ask(); again.ID != first.ID || len(w.Events(event.Notice)) != 1 {
			t.Errorf("a waiting question was put again: %+v", again)
		}
		w.answer(first, "text")
		if e := w.wantLast(event.Observation, `answered`, `"text"`); !e.Wake || e.Branch != event.Mind {
			t.Errorf("the answer does not wake the mind: %+v", e)
		}
		w.vote(4, "text")
		w.wantLast(event.Notice, "you chose it 4 of the last 4 times", "1. text")

		w.ask()
		auto := w.ask()
		w.wantLast(event.Observation, `"text" is chosen`, "not an approval")
		approvals, err := w.Decisions.Approvals()
		if !auto.Automatic || len(w.Events(choices.Voted)) != 5 || len(w.Events(event.Notice)) != 7 || len(approvals) > 0 || err != nil {
			t.Fatalf("%+v, approvals %v, %v", auto, approvals, err)
		}
		for _, flags := range [][]string{{"--always"}, {"--option", "slides"}} {
			if p := w.ask(append(flags, "Which now?")...); p.Automatic || p.Options[0] != "text" {
				t.Errorf("with %v: %+v", flags, p)
			}
		}
		if p := w.ask("--project", "site"); p.Automatic || p.Stage != choices.Cold {
			t.Errorf("on another project: %+v", p)
		}
		w.answer(auto, "PDF")
		w.wantLast(event.Observation, "overruled")
		if p := w.ask(); p.Automatic || p.Stage != choices.Mature || p.Grounds != "5 of your last 6" {
			t.Errorf("after being overruled: %+v", p)
		}
	})
}

func TestPassingChoicesExpireAndSettledOnesLast(t *testing.T) {
	run(t, "", func(t *testing.T, w world) {
		w.vote(5, "text")
		w.vote(4, "text", "--topic", "passing")
		w.Pass(28*day - time.Second)
		if p := w.ask("--topic", "passing"); p.Stage != choices.Warm {
			t.Errorf("expired early: %+v", p)
		}
		w.Pass(time.Second)
		if p := w.ask("--topic", "passing", "And now?"); p.Stage != choices.Cold || p.Options[0] != "PDF" {
			t.Errorf("did not expire: %+v", p)
		}
		w.Pass(400 * day)
		w.Must(w.Index.Rebuild(t.Context()))
		if p := w.ask(); !p.Automatic {
			t.Errorf("a settled choice did not last: %+v", p)
		}
	})
}

func TestTheCurrentConversationOutweighsOlderAnswers(t *testing.T) {
	run(t, "", func(t *testing.T, w world) {
		w.vote(4, "PDF")
		w.Pass(2 * day)
		w.vote(2, "text")
		if p := w.ask(); p.Options[0] != "text" || !strings.Contains(p.Grounds, "2 of your last 6, newer") {
			t.Errorf("in the conversation: %+v", p)
		}
		w.Pass(7 * time.Hour)
		if p := w.ask("Later?"); p.Options[0] != "PDF" {
			t.Errorf("after it: %+v", p)
		}
	})
}

func TestOldHandsGetOnlyTheTallyAndEachPersonTheirOwn(t *testing.T) {
	run(t, "", func(t *testing.T, w world) {
		w.Send("sam", "hello")
		for range 4 {
			w.vote(1, "text", "--project", "site")
			w.vote(2, "PDF", "--project", "site")
		}
		p := w.ask("--project", "site", "--why", "it prints well")
		if e := w.wantLast(event.Notice, "6 of the last 9 times on this project"); strings.Contains(e.Text, "recommend") {
			t.Errorf("an old hand was advised: %s", e.Text)
		}
		if _, err := w.Decisions.Decide(p.ID, "sam", 0, ""); err == nil {
			t.Error("sam answered the owner's question")
		}
		if p := w.ask("--project", "site", "--to", "Sam"); p.Stage != choices.Cold || p.To != "sam" {
			t.Errorf("sam got the owner's choice: %+v", p)
		}
	})
}

func TestTheMostUncertainQuestionComesFirst(t *testing.T) {
	run(t, "", func(t *testing.T, w world) {
		w.vote(3, "text")
		lines := "\ufeff" + `{"topic":"format","options":["PDF","text"]}` + "\r\n\r\n" + `{"topic":"lunch","options":["soup","salad"]}`
		asked := w.Call(false, call.Request{Args: []string{"ask", "--several"}}, lines)
		w.wantLast(event.Notice, "format")
		w.Send(event.Owner, "/questions")
		for _, out := range []string{asked.Stdout, w.Owner("choices", "waiting").Stdout, w.wantLast(event.Notice).Text} {
			if i := strings.Index(out, "lunch"); i < 0 || i > strings.Index(out, "format") {
				t.Errorf("order: %s%s", out, asked.Stderr)
			}
		}
		w.Start().Pass(3 * day)
		w.wantLast(event.Observation, "did not answer")
	})
}

func TestLearningIsResetAndSwitchedOff(t *testing.T) {
	run(t, "", func(t *testing.T, w world) {
		w.vote(5, "text")
		automatic := func(after string, want bool) {
			t.Helper()
			if p := w.ask(after); p.Automatic != want {
				t.Errorf("after %s: %+v", after, p)
			}
		}
		w.Send("sam", "/choices reset")
		automatic("another's reset", true)
		w.Send(event.Owner, "/choices off")
		w.vote(1, "PDF")
		automatic("off", false)
		w.Pass(day)
		automatic("a day", true)
		w.Owner("choices", "never", "Format")
		w.Pass(90 * day)
		automatic("never", false)
		w.Send(event.Owner, "/choices")
		w.wantLast(event.Notice, "format: text", "off for good")
		w.Owner("choices", "on")
		automatic("on", true)
		if r := w.Agent("choices", "reset"); r.Exit == 0 {
			t.Error("the agent reset the owner's choices")
		}
		w.Owner("choices", "reset", "format")
		automatic("reset", false)
	})
}

func TestSettledChoicesBecomeAJobsDefaults(t *testing.T) {
	small := strings.Replace(apptest.FreeModel, `"fake"`, "'small'\nroles = ['cheap']", 1)
	run(t, apptest.FreeModel+small, func(t *testing.T, w world) {
		w.vote(5, "small", "--topic", "job.review.model", "--option", "small")
		w.vote(5, "low", "--topic", "job.review.effort", "--option", "low")
		w.vote(5, "gone", "--topic", "job.draft.model", "--option", "gone")
		w.Start()
		for args, want := range map[string]string{"--kind review": "cheap low", "--kind review --effort high": "cheap high", "--kind draft": " "} {
			r := w.Owner(append([]string{"job", "start", "look"}, strings.Fields(args)...)...)
			if job := jobs.From(w.wantLast(jobs.Started)); fmt.Sprint(job.Role, " ", job.Effort) != want {
				t.Errorf("%s: %+v, %+v", args, job.Spec, r)
			}
		}
		if !slices.ContainsFunc(w.Events(event.Notice), func(e event.Event) bool { return strings.Contains(e.Text, "no role selects it") }) {
			t.Error("the owner was not told of the model that has no role")
		}
	})
}

func TestBadQuestionsAreRefusedWithTheCause(t *testing.T) {
	run(t, "", func(t *testing.T, w world) {
		for args, want := range map[string]string{
			"--option a --option b":                    "needs a topic",
			"--topic t --option a":                     "2 to 10 options",
			"--topic t --option a --option A":          "different",
			"--topic t --option a --option b --to kim": "nobody is known",
			"--several": "1 to 10 questions",
		} {
			if r := w.Agent(append([]string{"ask"}, strings.Fields(args)...)...); r.Exit == 0 || !strings.Contains(r.Stderr, want) {
				t.Errorf("%s: %+v", args, r)
			}
		}
		if put := w.Events(choices.Asked); len(put) > 0 {
			t.Errorf("put: %+v", put)
		}
	})
}
