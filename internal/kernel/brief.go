package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/sources/brief"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/loop/tasks"
)

func (k *Kernel) wireBriefs() {
	opts := brief.Options{Sources: k.Sources, Work: k.briefWork, Reachable: k.root().mayBeBriefed}
	if k.Shared != nil {
		opts.Shared = k.Shared.Briefs
	}
	k.Briefs = brief.New(opts)
}

func (k *Kernel) mayBeBriefed(person string) bool {
	return person == event.Owner || slices.ContainsFunc(k.People.List(), func(p bridges.Person) bool {
		return p.Handle == person && p.Role == bridges.Member
	})
}

// BriefsOf returns what writes a person's briefs: their private stream, if they have a private source.
func (k *Kernel) BriefsOf(person string) (*brief.Briefs, error) {
	if k.Shared != nil || !k.Briefs.HasPrivate(person) {
		return k.Briefs, nil
	}
	if theirs := k.PrivateOf(person); theirs != nil {
		return theirs.Briefs, nil
	}
	return nil, errors.New("this brief comes from a private stream, which is not open; `mull status` says why")
}

// WhyItem says where an item went, and why. To a private mind, a bare number is an event of its own stream.
func (k *Kernel) WhyItem(ctx context.Context, by Caller, id brief.ID) (account brief.Account, err error) {
	briefs := k.Briefs
	if id > 0 {
		id = briefs.Own(int64(id))
	}
	if by.Owner {
		if briefs, err = k.BriefsOf(event.Owner); err != nil {
			return account, err
		}
	}
	return briefs.Why(ctx, id, "")
}

// chatBrief puts nothing of a private stream in its reply, which this stream keeps and a channel may see.
func (k *Kernel) chatBrief(ctx context.Context, m bridges.Incoming, typed string) (string, error) {
	briefs, err := k.BriefsOf(m.From)
	switch {
	case err != nil:
		return "", err
	case briefs == k.Briefs:
		return briefs.Command(ctx, m.From, typed)
	case strings.TrimSpace(typed) == "":
		if sent, err := briefs.Send(ctx, m.From); err != nil || !sent {
			return brief.Nothing, err
		}
		return "Your brief has private sources, so it went to you directly.", nil
	}
	reply, err := briefs.Command(ctx, m.From, typed)
	if err != nil {
		return "", err
	}
	return "The answer went to you directly.", briefs.Sources.Stream.Record(briefs.Sources.Notice(m.From, reply))
}

// briefWork is what this kernel has to tell a person of its own doings.
func (k *Kernel) briefWork(ctx context.Context, person string, since time.Time) (w brief.Work, err error) {
	decisions, badDecisions := k.Decisions.List()
	for _, d := range decisions {
		if d.To == person {
			w.Decisions = append(w.Decisions, fmt.Sprintf("Decision %d: %s", d.ID, d.Text))
		}
	}
	open, badOpen := k.Tasks.List(person)
	for _, t := range open {
		w.Topics += " " + t.DoneWhen
		if t.Assignee == person {
			w.Decisions = append(w.Decisions, fmt.Sprintf("Task %d is with you: %s", t.ID, t.DoneWhen))
		} else if t.State == tasks.Blocked {
			w.Decisions = append(w.Decisions, fmt.Sprintf("Task %d is blocked: %s (%s)", t.ID, t.DoneWhen, cmp.Or(t.Next, t.Note)))
		}
	}
	closed, badClosed := k.Tasks.Closed(ctx)
	for _, t := range closed {
		if t.State != tasks.Done {
			continue
		}
		w.Settled = append(w.Settled, t.Evidence...)
		if t.Requester == person && t.Changed.After(since) {
			w.ForThem = append(w.ForThem, fmt.Sprintf("Task %d: %s", t.ID, t.DoneWhen))
		}
	}
	if k.Shared != nil {
		return w, errors.Join(badDecisions, badOpen, badClosed) // projects are the shared kernel's to tell of
	}
	projects, badProjects := k.Projects.List()
	for _, p := range projects {
		if p.Active() {
			w.Topics += " " + p.Name + " " + p.Aim
		}
		if p.Worked.After(since) {
			w.OnItsOwn = append(w.OnItsOwn, fmt.Sprintf("Project %s: %s", p.Name, cmp.Or(p.State, p.Aim)))
		}
	}
	return w, errors.Join(badDecisions, badOpen, badClosed, badProjects)
}
