package app

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/mull-agent/mull/bridges/sources/brief"
	"github.com/mull-agent/mull/loop/tasks"
)

// work is what a person's brief says of their decisions and tasks in this home.
func (h *Home) work(ctx context.Context, person string, since time.Time) (w brief.Work, err error) {
	decisions, err := h.Decisions.List()
	if err != nil {
		return w, err
	}
	for _, d := range decisions {
		if d.To == person {
			w.Decisions = append(w.Decisions, fmt.Sprintf("Waiting for your answer (number %d): %s", d.ID, d.Text))
		}
	}

	open, err := h.Tasks.List(person)
	if err != nil {
		return w, err
	}
	for _, t := range open {
		w.Topics += " " + t.DoneWhen
		if t.Assignee == person {
			w.Decisions = append(w.Decisions, fmt.Sprintf("Task %d is with you: %s", t.ID, t.DoneWhen))
		} else if t.State == tasks.Blocked {
			w.Decisions = append(w.Decisions,
				fmt.Sprintf("Task %d is blocked: %s (%s)", t.ID, t.DoneWhen, cmp.Or(t.Next, t.Note)))
		}
	}

	closed, err := h.Tasks.Closed(ctx)
	for _, t := range closed {
		if t.State != tasks.Done {
			continue
		}
		w.Settled = append(w.Settled, t.Evidence...)
		if t.Requester == person && t.Changed.After(since) {
			w.ForThem = append(w.ForThem, fmt.Sprintf("Task %d: %s", t.ID, t.DoneWhen))
		}
	}
	return w, err
}

// workAndProjects adds what the agent has done on its own.
func (h *Home) workAndProjects(ctx context.Context, person string, since time.Time) (brief.Work, error) {
	w, err := h.work(ctx, person, since)
	if err != nil {
		return w, err
	}
	all, err := h.Projects.List()
	for _, p := range all {
		if p.Active() {
			w.Topics += " " + p.Name + " " + p.Aim
		}
		if p.Worked.After(since) {
			w.OnItsOwn = append(w.OnItsOwn, fmt.Sprintf("Project %s: %s", p.Name, cmp.Or(p.State, p.Aim)))
		}
	}
	return w, err
}
