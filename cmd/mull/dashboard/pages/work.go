package pages

import (
	"errors"
	"slices"

	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/schedules"
	"github.com/mull-agent/mull/loop/tasks"
)

// jobs lists the newest trees first, and running jobs however old they are.
func (v *request) jobs() (any, error) {
	running, runningErr := v.home.Jobs.List(v.ctx, 0)
	newest, err := v.home.Jobs.List(v.ctx, maxListed)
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

func (v *request) job() (any, error) {
	r, err := v.home.Jobs.Find(v.ctx, v.r.PathValue("id"))
	if err != nil {
		return nil, notFoundError{err}
	}
	v.Title = "Job " + r.ID
	p := jobPage{Record: r}
	p.Goal, _ = clip(r.Text, rowBytes)
	later, err := v.home.Index.Find(v.ctx, index.Query{
		Types: []string{jobs.Started}, After: r.Seq, Before: r.EndSeq, Limit: maxListed, Oldest: true,
	})
	for _, e := range later {
		if child := jobs.From(e); child.Parent == r.ID {
			record, readErr := v.home.Jobs.Find(v.ctx, child.ID)
			p.Children = append(p.Children, jobs.Node{Record: record})
			err = errors.Join(err, readErr)
		}
	}
	events, readErr := v.home.Index.Find(v.ctx, index.Query{
		Branch: r.ID, Skip: append(v.home.Bookkeeping(), jobs.Started), Limit: 30,
	})
	p.Rows = v.rows(events)
	return p, errors.Join(err, readErr)
}

type workPage struct {
	Jobs      []jobs.Node
	Tasks     listing[tasks.Task]
	Schedules listing[schedules.Schedule]
}

func (v *request) work() (any, error) {
	running, jobsErr := v.home.Jobs.List(v.ctx, 0)
	owed, tasksErr := v.home.Tasks.List("")
	set, err := v.home.Schedules.List()
	p := workPage{jobs.Tree(running), first(owed, maxListed), first(set, maxListed)}
	return p, errors.Join(jobsErr, tasksErr, err)
}

type tasksPage struct {
	Open   listing[tasks.Task]
	Closed []tasks.Task
}

// ownTasks is the one page that a member sees.
func (v *request) ownTasks() (any, error) {
	if v.Handle == "" { // which would list everyone's
		return nil, errors.New("this device belongs to nobody; pair it again")
	}
	open, openErr := v.home.Tasks.List(v.Handle)
	closed, err := v.home.Tasks.Closed(v.ctx)
	closed = slices.DeleteFunc(closed, func(t tasks.Task) bool {
		return t.Requester != v.Handle && t.Assignee != v.Handle
	})
	slices.Reverse(closed)
	return tasksPage{first(open, maxListed), first(closed, 10).Items}, errors.Join(openErr, err)
}
