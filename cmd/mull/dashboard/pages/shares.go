package pages

import (
	"net/url"
	"slices"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/tasks"
)

// share is the part of a period's spend that went to one person or one task.
type share struct {
	Name, Note, Address string
	USD                 float64
	// Width is its part of the whole, as a length.
	Width string
}

// sharesListed is small, since naming a task may mean reading an old event.
const sharesListed = 10

// spendByPerson, like spendByTask, reads sums that the index keeps for each day, and so never the stream.
func (v *request) spendByPerson(days int, total float64) (listing[share], error) {
	groups, err := v.home.Budget.Usage(v.ctx, days, "person")
	var all []share
	for _, u := range groups {
		s := share{Name: "Nobody asked", Note: "its own thinking, what it watches, and housekeeping"}
		if u.Person != "" {
			s = share{Name: v.Who(u.Person), Address: "/stream?person=" + url.QueryEscape(u.Person)}
		}
		s.USD, s.Width = u.USD, percent(u.USD/max(total, 1e-9))
		all = append(all, s)
	}
	return paged(v, "people", all, sharesListed), err
}

func (v *request) spendByTask(days int, total float64) (list listing[share], err error) {
	groups, err := v.home.Budget.Usage(v.ctx, days, "task")
	groups = slices.DeleteFunc(groups, func(u budget.Usage) bool { return u.Task == 0 })
	shown := paged(v, "tasks", groups, sharesListed)
	list.Pager = shown.Pager
	for _, u := range shown.Items {
		t, err := v.taskOf(u.Task)
		if err != nil {
			return list, err
		}
		s := share{
			Name: text.Line(t.DoneWhen, 140), Note: "for " + v.Who(t.Requester), Address: eventAddress(t.ID),
			USD: u.USD, Width: percent(u.USD / max(total, 1e-9)),
		}
		if t.Standing {
			s.Note = "a standing order " + s.Note
		}
		list.Items = append(list.Items, s)
	}
	return list, err
}

// taskOf returns a task as it reads now if it is open, and otherwise as it was first written.
func (v *request) taskOf(id int64) (tasks.Task, error) {
	if t, notOpen := v.home.Tasks.Get(id); notOpen == nil {
		return t, nil
	}
	opened, err := v.home.Stream.Get(id)
	return tasks.From(opened), err
}
