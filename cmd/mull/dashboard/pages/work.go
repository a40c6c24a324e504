package pages

import (
	"errors"
	"slices"

	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/schedules"
	"github.com/mull-agent/mull/loop/tasks"
)

// jobs lists the newest trees first, and running jobs however old they are.
func (v *visit) jobs() (any, error) {
	running, runningErr := v.k.Loop.History().List(v.ctx, 0)
	newest, err := v.k.Loop.History().List(v.ctx, maxListed)
	running = slices.DeleteFunc(running, func(r jobs.Record) bool { return len(newest) > 0 && r.Seq >= newest[0].Seq })
	var trees [][]jobs.Node
	for _, node := range jobs.Tree(append(running, newest...)) {
		if node.Depth == 0 {
			trees = slices.Insert(trees, 0, nil)
		}
		trees[0] = append(trees[0], node)
	}
	return slices.Concat(trees...), errors.Join(runningErr, err)
}

type jobPage struct {
	jobs.Record
	Goal     string
	Children []jobs.Node
	Rows     []row
}

func (v *visit) job() (any, error) {
	r, err := v.k.Loop.History().Get(v.ctx, v.r.PathValue("id"))
	if err != nil {
		return nil, missing{err}
	}
	v.Title = "Job " + r.ID
	p := jobPage{Record: r}
	p.Goal, _ = clip(r.Text, rowBytes)
	later, err := v.k.Index.Find(v.ctx, index.Query{Types: []string{jobs.Started}, After: r.Seq, Before: r.EndSeq, Limit: maxListed, Oldest: true})
	for _, e := range later {
		if child := jobs.From(e); child.Parent == r.ID {
			record, unread := v.k.Loop.History().Get(v.ctx, child.ID)
			p.Children = append(p.Children, jobs.Node{Record: record})
			err = errors.Join(err, unread)
		}
	}
	events, unread := v.k.Index.Find(v.ctx, index.Query{Branch: r.ID, Skip: append(kernel.Bookkeeping(), jobs.Started), Limit: 30})
	p.Rows = v.rows(events)
	return p, errors.Join(err, unread)
}

type workPage struct {
	Jobs      []jobs.Node
	Tasks     some[tasks.Task]
	Schedules some[schedules.Schedule]
}

func (v *visit) work() (any, error) {
	running, jobsErr := v.k.Loop.History().List(v.ctx, 0)
	owed, tasksErr := v.k.Tasks.List("")
	set, err := v.k.Schedules.List()
	return workPage{jobs.Tree(running), first(owed, maxListed), first(set, maxListed)}, errors.Join(jobsErr, tasksErr, err)
}

type tasksPage struct {
	Open   some[tasks.Task]
	Closed []tasks.Task
}

// ownTasks is the one page that a member sees.
func (v *visit) ownTasks() (any, error) {
	if v.Handle == "" { // which would list everyone's
		return nil, errors.New("this device belongs to nobody; pair it again")
	}
	open, openErr := v.k.Tasks.List(v.Handle)
	closed, err := v.k.Tasks.Closed(v.ctx)
	closed = slices.DeleteFunc(closed, func(t tasks.Task) bool { return t.Requester != v.Handle && t.Assignee != v.Handle })
	slices.Reverse(closed)
	return tasksPage{first(open, maxListed), first(closed, 10).Items}, errors.Join(openErr, err)
}
