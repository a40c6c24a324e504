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
	Jobs          []jobs.Node
	Tasks, Orders listing[tasks.Task]
	Schedules     listing[schedules.Schedule]
	// Costs is what each task has cost in the last costDays.
	Costs map[int64]float64
	Days  int
}

const costDays = 30

func (v *request) work() (any, error) {
	const each = maxListed / 2 // the page has three lists
	running, jobsErr := v.home.Jobs.List(v.ctx, 0)
	owed, orders, tasksErr := v.tasksAndOrders()
	set, schedulesErr := v.home.Schedules.List()
	p := workPage{
		Jobs: jobs.Tree(running), Tasks: paged(v, "tasks", owed, each), Orders: paged(v, "orders", orders, each),
		Schedules: paged(v, "schedules", set, each), Costs: map[int64]float64{}, Days: costDays,
	}
	costs, err := v.home.Budget.Usage(v.ctx, costDays, "task")
	for _, u := range costs {
		p.Costs[u.Task] = u.USD
	}
	return p, errors.Join(jobsErr, tasksErr, schedulesErr, err)
}

// tasksAndOrders divides the open tasks into those that will end and the standing orders.
func (v *request) tasksAndOrders() (owed, orders []tasks.Task, err error) {
	all, err := v.home.Tasks.List("")
	for _, t := range all {
		if t.Standing {
			orders = append(orders, t)
		} else {
			owed = append(owed, t)
		}
	}
	return owed, orders, err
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
	return tasksPage{paged(v, "page", open, maxListed), first(closed, 10).Items}, errors.Join(openErr, err)
}
