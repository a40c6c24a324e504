package pages

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/tasks"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
)

// few is how many of each thing Today shows.
const few = 4

type todayPage struct {
	Status    kernel.Status
	Doing     string
	Decisions some[pending]
	Problems  some[problem]
	Waiting   some[row]
	Tasks     some[tasks.Task]
	Jobs      some[jobs.Node]
	Thought   []row
	Lately    []row
	Cost      cost
}

// problem is something that is broken or stale, and where to learn more.
type problem struct{ Words, Address string }

func (v *visit) today() (any, error) {
	s, err := v.k.Status()
	if err != nil {
		return nil, err
	}
	p := todayPage{Status: s, Doing: cmp.Or(s.Doing, "waking"), Problems: first(v.problems(s), few)}
	if !s.Until.IsZero() {
		p.Doing += " until " + v.When(s.Until)
	}
	owed, tasksErr := v.k.Tasks.List("")
	running, jobsErr := v.k.Loop.History().List(v.ctx, 0)
	thought, thoughtErr := v.k.Index.Find(v.ctx, index.Query{Types: []string{event.Thought}, Branch: event.Mind, Limit: 1})
	lately, latelyErr := v.k.Index.Find(v.ctx, index.Query{Types: []string{event.Say, jobs.Ended, drafts.Receipted}, Limit: few - 1})
	slices.Reverse(lately)
	p.Tasks, p.Jobs, p.Thought, p.Lately = first(owed, few), first(jobs.Tree(running), few), v.rows(thought), v.rows(lately)

	var decisionsErr, costErr error
	p.Decisions, decisionsErr = v.pending(2, true)
	p.Cost, costErr = v.cost()
	open := first(s.Open, few)
	p.Waiting.More = open.More
	for _, seq := range open.Items {
		e, err := v.k.Stream.Get(seq)
		if err != nil {
			return nil, err
		}
		p.Waiting.Items = append(p.Waiting.Items, v.row(e, rowBytes))
	}
	return p, errors.Join(tasksErr, jobsErr, thoughtErr, latelyErr, decisionsErr, costErr)
}

func (v *visit) problems(s kernel.Status) (found []problem) {
	for _, b := range s.Bridges {
		told := slices.ContainsFunc(s.Warnings, func(warning string) bool { return b.Cause != "" && strings.Contains(warning, b.Cause) })
		if !told && (b.State == bridges.Failed || b.Cause != "") {
			found = append(found, problem{b.Name + " is " + b.State + ": " + b.Cause, "/control/people#bridges"})
		}
	}
	for _, warning := range s.Warnings {
		address := "/stream?show=problems"
		if strings.HasPrefix(warning, "the source ") {
			address = "/control/people#sources"
		}
		found = append(found, problem{warning, address})
	}
	return found
}
