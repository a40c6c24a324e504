// Package why follows an event's causes back to where they began.
//
// It goes only by what the kernel recorded, and never asks the model to explain
// itself. Every step leads to an earlier event, and the steps are bounded.
package why

import (
	"context"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/schedules"
	"github.com/mull-agent/mull/loop/tasks"
)

const (
	maxSteps = 24
	// lookBack is how many earlier events are searched for a cause that the event does not name.
	lookBack = 100
)

// Step is one earlier event, and how it bears on those before it in the trace.
type Step struct {
	Link  string
	Event event.Event
}

// Trace is the answer to "why did it do that?".
type Trace struct {
	// Root says in a sentence where it began.
	Root string
	// Steps go back in time, from the nearest cause to the first.
	Steps []Step
}

// Tracer reads traces from one stream.
type Tracer struct {
	Stream *stream.Stream
	Index  *index.Index
}

// Of traces an event.
func (t Tracer) Of(ctx context.Context, e event.Event) (trace Trace, err error) {
	if trace.Steps, err = t.turnOf(ctx, e); err != nil {
		return trace, err
	}
	for len(trace.Steps) < maxSteps {
		link, seq, err := t.parent(ctx, e)
		if err != nil {
			return trace, err
		}
		if seq <= 0 || seq >= e.Seq {
			break
		}
		if e, err = t.Stream.Get(seq); err != nil {
			return trace, err
		}
		trace.Steps = slices.DeleteFunc(trace.Steps, func(s Step) bool { return s.Event.Seq <= seq })
		trace.Steps = append(trace.Steps, Step{link, e})
	}
	trace.Root = root(e)
	return trace, nil
}

func isReply(e event.Event) bool {
	return slices.Contains([]string{event.Thought, event.Say, event.Pass, event.Command}, e.Type)
}

// turnOf returns what the model thought as it wrote e, and what it had just been shown.
func (t Tracer) turnOf(ctx context.Context, e event.Event) (steps []Step, err error) {
	if !isReply(e) {
		return nil, nil
	}
	first := e
	if e.Batch[0] != 0 && e.Batch[0] < e.Seq {
		if first, err = t.Stream.Get(e.Batch[0]); err != nil {
			return nil, err
		}
		if first.Type == event.Thought {
			steps = append(steps, Step{"It was thinking", first})
		}
	}
	before, err := t.before(ctx, first, 1, event.Output, event.Observation, event.Thought, event.Say, event.Message)
	if len(before) == 1 && before[0].Cause == e.Cause && (before[0].Type == event.Output || before[0].Wake) {
		steps = append(steps, Step{"It had just seen", before[0]})
	}
	return steps, err
}

// before returns the n events of these types that came last before e on its branch, newest first.
func (t Tracer) before(ctx context.Context, e event.Event, n int, types ...string) ([]event.Event, error) {
	found, err := t.Index.Find(ctx, index.Query{Types: types, Branch: e.Branch, Before: e.Seq, Limit: n})
	slices.Reverse(found)
	return found, err
}

// parent returns the event that e follows from most directly, or 0.
func (t Tracer) parent(ctx context.Context, e event.Event) (link string, seq int64, err error) {
	switch {
	case e.Type == event.Message, fromSource(e):
		return "", 0, nil
	case e.Type == jobs.Started && jobs.From(e).Block != 0:
		return "The job was started by", jobs.From(e).Block, nil
	case len(e.Re) > 0 && isReply(e):
		return "It answers", e.Re[0], nil
	case len(e.Re) > 0:
		return "It follows from", e.Re[0], nil
	case e.Actor == event.Owner:
		return "", 0, nil
	case e.Type == tasks.Changed && len(tasks.From(e).Evidence) > 0:
		return "The task was asked for in", tasks.From(e).Evidence[0], nil
	}
	if !isReply(e) {
		last, err := t.before(ctx, e, 1, event.Command, event.Output)
		if err != nil {
			return "", 0, err
		}
		if len(last) == 1 && last[0].Type == event.Command && (last[0].Cause == e.Cause || last[0].Actor == e.Actor) {
			return "It came of the command", last[0].Seq, nil
		}
	}
	branch := e.Branch
	if e.Type == jobs.Started {
		branch = jobs.From(e).Parent
	}
	if job, notJob := jobs.SeqOf(branch); notJob == nil {
		return "It is part of the job", job, nil
	}
	if seq := e.Cause.Seq(); seq != 0 {
		return "The work is for", seq, nil
	}
	if !isReply(e) {
		return "", 0, nil
	}
	return t.waker(ctx, e)
}

// waker finds what began a run of turns whose cause names no event: an
// observation that woke the mind, or else the first thought after a rest.
func (t Tracer) waker(ctx context.Context, e event.Event) (link string, seq int64, err error) {
	earlier, err := t.before(ctx, e, lookBack, event.Thought, event.Say,
		event.Pass, event.Command, event.Output, event.Observation)
	// A turn is part of the run if its block's output led to the next.
	turn := e.Batch
	ranOn := false
	for _, b := range earlier {
		switch {
		case b.Type == event.Observation && b.Wake && b.Cause == e.Cause:
			return "It was woken by", b.Seq, err
		case b.Type == event.Observation:
		case b.Cause != e.Cause:
			return link, seq, err
		case b.Type == event.Output:
			ranOn = true
		case ranOn || (b.Seq >= turn[0] && b.Seq <= turn[1]):
			link, seq = "The work began with", b.Seq
			turn = b.Batch
			ranOn = false
		default:
			return link, seq, err
		}
	}
	return link, seq, err
}

func fromSource(e event.Event) bool {
	return e.Type == event.Observation && strings.HasPrefix(e.Origin, event.Source+":")
}

func root(e event.Event) string {
	switch kind, name, _ := strings.Cut(string(e.Cause), ":"); {
	case e.Type == event.Message && e.From == event.Owner:
		return "It began with a message from the owner."
	case e.Type == event.Message:
		return "It began with a message from " + e.From + "."
	case e.Actor == event.Owner && e.Type == schedules.Added:
		return "It began with a schedule that the owner set."
	case e.Actor == event.Owner && e.Type == tasks.Changed:
		return "It began with a task that the owner set."
	case e.Actor == event.Owner:
		return "It began with something that the owner did."
	case kind == event.Source:
		return "It began with something that the source " + name + " reported."
	case kind == event.Order:
		return "It began with a standing order."
	case kind == budget.Private:
		return "It began with a private conversation."
	case e.Cause.Seq() != 0:
		return "It began with a " + kind + "."
	case e.Cause == event.Self && isReply(e):
		return "Nobody asked for it: it began with the agent's own thought."
	case e.Type == event.Observation:
		return "It began with something that the agent noticed."
	}
	return "Nobody asked for it: it is part of mull's own upkeep."
}
