// Package health notices a mind that has stopped moving, and tells the owner.
package health

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop"
)

// stalledAfter is how long a message may wait with no turn at all.
const stalledAfter = 10 * time.Minute

// LastTurn is the mind's newest successful turn.
type LastTurn struct {
	Seq  int64
	Time time.Time
}

// Monitor watches one mind.
type Monitor struct {
	k        *kernel.Kernel
	mind     *loop.Mind
	opened   time.Time
	lastTurn *stream.Fold[LastTurn]
}

// New adds the fold of the last turn to the stream.
func New(k *kernel.Kernel, mind *loop.Mind) *Monitor {
	return &Monitor{k, mind, k.Clock.Now(), stream.NewFold(k.Stream, "last-turn", apply)}
}

func apply(last *LastTurn, e event.Event) {
	if e.Branch == event.Mind && e.InReply() {
		*last = LastTurn{e.Seq, e.Time}
	}
}

// Part tells the owner, and warns in status, while the mind is stalled.
func (m *Monitor) Part() kernel.Part {
	return kernel.Part{Name: "health", Run: []func(context.Context){m.watch}, Warnings: m.warnings}
}

// LastTurn returns the mind's newest successful turn, or the zero value.
func (m *Monitor) LastTurn() LastTurn {
	return stream.View(m.lastTurn, func(last *LastTurn) LastTurn { return *last })
}

// Healthy fails when nothing can be stored, or when messages wait and nothing moves.
func (m *Monitor) Healthy() error {
	if err := m.k.Stream.Fault(); err != nil {
		return err
	}
	_, err := m.stalled()
	return err
}

// Alive returns once the daemon has shown that none of its main locks is stuck. A
// model's outage is no reason to restart it, so this asks less than Healthy does.
func (m *Monitor) Alive() error {
	_, err := m.k.Stream.Update(func(int64) ([]event.Event, error) { return nil, nil })
	m.k.Inbox.Open()
	m.mind.Activity()
	return err
}

// stalled fails if a message has waited too long for a turn. Otherwise it says when one will have.
// A pause, and a request that waits for the owner, are the owner's own doing and no stall.
func (m *Monitor) stalled() (at time.Time, err error) {
	if m.k.Budget.IsPaused() {
		return at, nil
	}
	open, _ := loop.OpenMessages(m.k)
	last := m.LastTurn()
	for _, message := range open {
		if hadTurn := message.Seq < last.Seq && !message.Until.After(last.Time); hadTurn {
			continue
		}
		since := slices.MaxFunc([]time.Time{message.Time, message.Until, m.opened}, time.Time.Compare)
		at = clock.Earliest(at, since.Add(stalledAfter))
		if !m.k.Clock.Now().Before(at) {
			activity, _ := m.mind.Activity()
			return at, fmt.Errorf(
				"a message has waited unread for over %s, while the agent is %s; `mull doctor` looks for the cause",
				text.Length(stalledAfter), activity.InWords())
		}
	}
	return at, nil
}

func (m *Monitor) watch(ctx context.Context) {
	m.k.Stream.OnEvents(ctx, func(ctx context.Context) (time.Time, error) {
		at, stall := m.stalled()
		if stall == nil {
			return at, nil
		}
		key := fmt.Sprint("stalled:", m.LastTurn().Seq)
		return time.Time{}, m.k.Inbox.Tell(ctx, event.Owner, key, "Nothing is moving: "+stall.Error()+".")
	}, event.Message, event.Pass, event.Error)
}

func (m *Monitor) warnings() []string {
	if _, err := m.stalled(); err != nil && m.k.Running() {
		return []string{err.Error()}
	}
	return nil
}
