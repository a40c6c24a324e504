package pages

import (
	"errors"
	"slices"
	"strings"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/tasks"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
)

// few is how many of each thing Today shows.
const few = 4

type todayPage struct {
	Status    app.Status
	Doing     string
	Decisions listing[pending]
	Problems  listing[problem]
	Waiting   listing[row]
	Tasks     listing[tasks.Task]
	Jobs      listing[jobs.Node]
	Thought   []row
	Lately    []row
	Cost      cost
	// Held counts the messages that wait to be sent.
	Held int
}

// problem is something that is broken or stale, and where to learn more.
type problem struct{ Words, Address string }

func (v *request) today() (any, error) {
	s, err := v.home.Status()
	if err != nil {
		return nil, err
	}
	p := todayPage{Status: s, Doing: v.doing(s), Problems: paged(v, "problems", v.problems(s), few)}
	held, heldErr := v.home.Unprompted.List()
	p.Held = len(held)
	owed, _, tasksErr := v.tasksAndOrders()
	running, jobsErr := v.home.Jobs.List(v.ctx, 0)
	thought, thoughtErr := v.home.Index.Find(v.ctx, index.Query{
		Types: []string{event.Thought}, Branch: event.Mind, Limit: 1,
	})
	lately, latelyErr := v.home.Index.Find(v.ctx, index.Query{
		Types: []string{event.Say, jobs.Ended, drafts.Receipted}, Limit: few - 1,
	})
	slices.Reverse(lately)
	p.Tasks = first(owed, few)
	p.Jobs = first(jobs.Tree(running), few)
	p.Thought = v.rows(thought)
	p.Lately = v.rows(lately)

	var decisionsErr error
	p.Decisions, decisionsErr = v.pending(2, true)
	p.Cost = v.cost()
	open := first(s.Open, few)
	p.Waiting.More = open.More
	for _, seq := range open.Items {
		e, err := v.home.Stream.Get(seq)
		if err != nil {
			return nil, err
		}
		p.Waiting.Items = append(p.Waiting.Items, v.row(e, rowBytes))
	}
	return p, errors.Join(heldErr, tasksErr, jobsErr, thoughtErr, latelyErr, decisionsErr)
}

// doing says what the agent is doing. It is at work while any job is, even if its own thinking rests.
func (v *request) doing(s app.Status) string {
	switch {
	case s.Paused:
		return "paused"
	case len(s.Jobs) > 0 && s.IsWait():
		return "working on " + text.Count(len(s.Jobs), "job")
	case s.Until.IsZero():
		return s.InWords()
	}
	return s.InWords() + " until " + v.When(s.Until)
}

func (v *request) problems(s app.Status) (found []problem) {
	for _, b := range s.Bridges {
		namesCause := func(warning string) bool { return strings.Contains(warning, b.Cause) }
		told := b.Cause != "" && slices.ContainsFunc(s.Warnings, namesCause)
		if !told && (b.State == bridges.Failed || b.Cause != "") {
			words := b.Name + " is not connected: " + b.Cause
			found = append(found, problem{words, "/control/people#bridges"})
		}
	}
	for _, warning := range s.Warnings {
		address := "/stream?show=problems"
		if strings.HasPrefix(warning, sources.WarningPrefix) {
			address = "/control/people#sources"
		}
		found = append(found, problem{warning, address})
	}
	return found
}
