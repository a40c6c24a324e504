package kernel

import (
	"context"
	"fmt"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
)

// stalledAfter is how long a message may wait with no turn at all.
const stalledAfter = 10 * time.Minute

// LastTurn is the mind's newest successful turn.
type LastTurn struct {
	Seq  int64
	Time time.Time
}

func (k *Kernel) wireHealth() {
	k.openedAt = k.Clock.Now()
	k.lastTurn = stream.NewFold(k.Stream, "last-turn", func(last *LastTurn, e event.Event) {
		if e.Actor == event.Mind && e.Branch == event.Mind && e.Origin == "" && (e.Type == event.Thought || e.Type == event.Say || e.Type == event.Pass || e.Type == event.Command) {
			*last = LastTurn{e.Seq, e.Time}
		}
	})
}

// LastTurn returns the mind's newest successful turn, or the zero value.
func (k *Kernel) LastTurn() LastTurn {
	return stream.View(k.lastTurn, func(last *LastTurn) LastTurn { return *last })
}

// Healthy fails when nothing can be stored, or when messages wait and nothing moves.
func (k *Kernel) Healthy() error {
	if err := k.Stream.Fault(); err != nil {
		return err
	}
	_, err := k.stalled()
	return err
}

// stalled fails if a message has waited too long for a turn, and otherwise says when one will have.
// A pause, and a request that waits for the owner, are the owner's own doing.
func (k *Kernel) stalled() (at time.Time, err error) {
	open, _ := k.Inbox.Open()
	last, now := k.LastTurn(), k.Clock.Now()
	for _, m := range open {
		if (m.Seq < last.Seq && !m.Until.After(last.Time)) || k.Budget.IsPaused() || k.Budget.Held(event.Because(event.Message, m.Seq)) {
			continue
		}
		since := m.Time
		for _, later := range []time.Time{m.Until, k.openedAt} {
			if later.After(since) {
				since = later
			}
		}
		if at = clock.Earliest(at, since.Add(stalledAfter)); !now.Before(at) {
			activity, _ := k.Loop.Activity()
			return at, fmt.Errorf("message %d has waited over %s with no turn (the mind is %s); `mull doctor` looks for the cause", m.Seq, stalledAfter, activity.Doing)
		}
	}
	return at, nil
}

func (k *Kernel) watchHealth(ctx context.Context) {
	k.Stream.OnEvents(ctx, func(ctx context.Context) (time.Time, error) {
		at, stall := k.stalled()
		if stall == nil {
			return at, nil
		}
		return time.Time{}, k.Inbox.Tell(ctx, event.Owner, fmt.Sprint("stalled:", k.LastTurn().Seq), "Nothing is moving: "+stall.Error()+".")
	}, event.Message, event.Pass, event.Error)
}

// Alive returns once the kernel has shown that it is not wedged. A model's
// outage is no reason to restart it, so this asks less than Healthy does.
func (k *Kernel) Alive() error {
	_, err := k.Stream.Update(func(int64) ([]event.Event, error) { return nil, nil })
	k.Inbox.Open()
	k.Loop.Activity()
	return err
}
