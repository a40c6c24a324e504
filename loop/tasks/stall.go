package tasks

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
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
			if t.Untold {
				if ends := ts.quietUntil(t.Facts, now); ends.After(now) {
					next = clock.Earliest(next, ends)
				} else if err := ts.tellUntold(t.ID); err != nil {
					return next, err
				}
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
	if t.Untold {
		at = t.Moved.Add(longestSilence) // the silence has had its nudge, and ends with the quiet hours
	}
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
		switch tell := overdue || (isLate && !t.Due.After(now)); {
		case tell && ts.quietUntil(t.Facts, now).After(now):
			events[0].Data = event.Pack(nudgeData{Untold: true})
		case tell:
			events = append(events, task.stallNotice())
		}
		return events, err
	})
	return err
}

// nudgeData is the Data of a Nudged event, if it has any.
type nudgeData struct {
	// Untold is set if the requester would have been told, but for their quiet hours.
	Untold bool `json:"untold,omitempty"`
}

func (t Task) stallNotice() event.Event {
	words := fmt.Sprintf("Task %d is still not done: %s. I have not forgotten it.", t.ID, text.Line(t.DoneWhen, 200))
	if t.Next != "" {
		words += " The next step: " + text.Line(t.Next, 200)
	}
	return t.notice(words)
}

// quietUntil returns when the requester's quiet hours end, or now if they may be told at once.
func (ts *Tasks) quietUntil(f Facts, now time.Time) time.Time {
	if f.Conversation == inbox.TerminalConversation(f.Requester) {
		return now // a message in the terminal wakes nobody
	}
	hours, zone := ts.k.Config().Unprompted.QuietHours, ts.k.ZoneOf(f.Requester)
	at := now
	for hours.Holds(at.In(zone)) { // they are always less than a day
		at = at.Truncate(time.Minute).Add(time.Minute)
	}
	return at
}

// tellUntold gives the notice that waited for the end of quiet hours, if it is still news.
func (ts *Tasks) tellUntold(id int64) error {
	_, err := ts.k.Stream.Update(func(int64) ([]event.Event, error) {
		if !slices.ContainsFunc(ts.tracked(), func(t tracked) bool { return t.ID == id && t.Untold }) {
			return nil, nil
		}
		task, err := ts.Get(id)
		return []event.Event{task.stallNotice()}, err
	})
	return err
}
