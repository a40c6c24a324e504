package tasks

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/jobs"
)

const (
	// A task that makes no progress wakes the mind after firstNudge, then at four times the interval each time.
	firstNudge   = 2 * time.Minute
	longestNudge = 24 * time.Hour
	// tellAfter is the nudge at which its requester is told, about three hours in.
	tellAfter = 4
	// longestSilence is the longest that a requester goes without an update, however busy the task looks.
	longestSilence = 3 * 24 * time.Hour
	// longestTurn is how long a slow model may take over one step of a task.
	longestTurn = 10 * time.Minute
	// lead is how long before its due time a task can count as stalled.
	lead = time.Hour
)

// watchStalls wakes the mind for tasks that have stalled, until ctx ends.
func (ts *Tasks) watchStalls(ctx context.Context) {
	ts.k.Stream.OnEvents(ctx, func(context.Context) (next time.Time, _ error) {
		now := ts.k.Clock.Now()
		for _, t := range ts.tracked() {
			if t.Standing {
				continue // its watcher or its schedule wakes the mind
			}
			if due := ts.nudgeAt(t); due.After(now) {
				next = clock.Earliest(next, due)
			} else if err := ts.nudge(t.ID, now); err != nil {
				return next, err
			}
		}
		return next, nil
	}, Changed, Nudged, jobs.Started, jobs.Ended)
}

// waitsUntil is when a task can first count as stalled. It is the zero time for one that does not wait.
func (f Facts) waitsUntil() time.Time {
	if beforeDue := f.Due.Add(-lead); !f.Due.IsZero() && beforeDue.After(f.After) {
		return beforeDue
	}
	return f.After
}

// quietSince is when the requester last heard of a task, or first had reason to expect it.
func (t tracked) quietSince() time.Time {
	return slices.MaxFunc([]time.Time{t.Heard, t.After, t.Due}, time.Time.Compare)
}

func (ts *Tasks) nudgeAt(t tracked) time.Time {
	at := t.quietSince().Add(longestSilence)
	worksOnIt := func(j jobs.Job) bool { return j.ID == t.Assignee || t.involves(j.Cause.Seq()) }
	stalls := t.Moved.Add(clock.Backoff(firstNudge, longestNudge, 2*t.Nudges))
	if t.InTurn {
		stalls = stalls.Add(longestTurn)
	}
	if !slices.ContainsFunc(ts.jobs.Running(), worksOnIt) {
		at = clock.Earliest(at, stalls)
	}
	if waits := t.waitsUntil(); waits.After(at) {
		at = waits
	}
	if !t.Overdue {
		at = clock.Earliest(at, t.Due)
	}
	return at
}

func (ts *Tasks) nudge(id int64, now time.Time) error {
	_, err := ts.k.Stream.Update(func(int64) ([]event.Event, error) {
		open := ts.tracked()
		i := slices.IndexFunc(open, func(t tracked) bool { return t.ID == id })
		if i < 0 {
			return nil, nil
		}
		task, err := ts.Get(id)
		t := open[i]
		how := "has made no progress"
		overdue := !t.Overdue && !t.Due.IsZero() && !now.Before(t.Due)
		if overdue {
			how = "is due, and is not done"
		}
		waitIsOver := t.Nudges == 0 && t.waitsUntil().After(t.Moved)
		if waitIsOver && !overdue {
			how = "has waited, and its time has come"
		}
		events := []event.Event{
			{Type: Nudged, Re: []int64{id}, Cause: task.cause()},
			{Type: event.Observation, Origin: "task", Cause: task.cause(), Wake: true, Text: fmt.Sprintf(
				"Task %d %s. Work on it now, or use `mull task` to close it, note its next step, or drop it.",
				id, how)},
		}
		isLate := t.Nudges+1 == tellAfter || now.Sub(t.quietSince()) >= longestSilence
		if overdue || (isLate && !t.Due.After(now)) {
			words := fmt.Sprintf("Task %d is still not done: %s. I am keeping it in view.",
				id, text.Line(task.DoneWhen, 200))
			if task.Next != "" {
				words += " The next step: " + text.Line(task.Next, 200)
			}
			events = append(events, task.notice(words))
		}
		return events, err
	})
	return err
}
