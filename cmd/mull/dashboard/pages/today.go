package pages

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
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
}

// problem is something that is broken or stale, and where to learn more.
type problem struct{ Words, Address string }

func (v *request) today() (any, error) {
	s, err := v.home.Status()
	if err != nil {
		return nil, err
	}
	p := todayPage{Status: s, Doing: cmp.Or(s.Doing, "waking"), Problems: first(v.problems(s), few)}
	if !s.Until.IsZero() {
		p.Doing += " until " + v.When(s.Until)
	}
	owed, tasksErr := v.home.Tasks.List("")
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

	var decisionsErr, costErr error
	p.Decisions, decisionsErr = v.pending(2, true)
	p.Cost, costErr = v.cost()
	open := first(s.Open, few)
	p.Waiting.More = open.More
	for _, seq := range open.Items {
		e, err := v.home.Stream.Get(seq)
		if err != nil {
			return nil, err
		}
		p.Waiting.Items = append(p.Waiting.Items, v.row(e, rowBytes))
	}
	return p, errors.Join(tasksErr, jobsErr, thoughtErr, latelyErr, decisionsErr, costErr)
}

func (v *request) problems(s app.Status) (found []problem) {
	for _, b := range s.Bridges {
		namesCause := func(warning string) bool { return strings.Contains(warning, b.Cause) }
		told := b.Cause != "" && slices.ContainsFunc(s.Warnings, namesCause)
		if !told && (b.State == bridges.Failed || b.Cause != "") {
			found = append(found, problem{b.Name + " is " + b.State + ": " + b.Cause, "/control/people#bridges"})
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
