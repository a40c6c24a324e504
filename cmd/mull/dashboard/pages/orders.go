package pages

import (
	"net/url"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/loop/tasks"
	"github.com/mull-agent/mull/tools/reload"
)

func (v *request) taskInPath() (tasks.Task, error) {
	open := func() ([]tasks.Task, error) { return v.home.Tasks.List("") }
	return named(v, "task", open, func(t tasks.Task) int64 { return t.ID })
}

type orderForm struct {
	// Report has no ID if the order is new.
	tasks.Report
	// Version stands for the order's words as this page shows them.
	Version string
	// Conflict is set if the order was reworded while the owner typed.
	Conflict bool
}

func (v *request) orderForm() (_ any, err error) {
	var f orderForm
	if v.r.PathValue("id") != "" {
		if f.Task, err = v.taskInPath(); err != nil {
			return nil, err
		}
		f.Report, err = v.home.Tasks.Report(v.ctx, f.ID)
		f.Version = reload.Version([]byte(f.DoneWhen))
		f.Conflict = v.refused() && v.field("version") != f.Version
	}
	v.fill(url.Values{"text": {f.DoneWhen}})
	return f, err
}

func (v *request) addOrder() error {
	_, err := v.home.Tasks.Order(v.field("text"))
	return err
}

func (v *request) rewordOrder(id int64) error {
	if t, notOpen := v.home.Tasks.Get(id); notOpen == nil && t.DoneWhen == v.field("text") {
		return nil
	}
	isCurrent := func(words string) bool { return reload.Version([]byte(words)) == v.field("version") }
	_, err := v.home.Tasks.Reword(id, v.field("text"), isCurrent)
	return err
}

func (v *request) endOrder(id int64) error { return v.home.Tasks.End(event.Owner, id) }
