// Package clock is mull's only source of time, and its one way to wait.
//
// A wait survives a wall clock that jumps and a machine that sleeps: it ends
// once, as soon as either the timer or the wall clock says that it is over.
package clock

import (
	"context"
	"time"
)

// Clock tells the time and makes timers. Tests pair it with testing/synctest.
type Clock interface {
	// Now is the wall clock, with no monotonic reading.
	Now() time.Time
	After(d time.Duration) <-chan time.Time
}

// System is the machine's clock.
type System struct{}

// Now implements Clock.
func (System) Now() time.Time { return time.Now().Round(0) }

// After implements Clock.
func (System) After(d time.Duration) <-chan time.Time { return time.After(d) }

// Forever is a wait that only its wake channel or its context ends.
const Forever = time.Duration(1<<63 - 1)

// Timers stand still while a machine sleeps, so long waits look at the wall
// clock this often.
const recheckEvery = 30 * time.Second

// A Waiter is a Clock that carries out each Wait itself. One that skips ahead must know when a wait really ends.
type Waiter interface {
	Wait(ctx context.Context, d time.Duration, wake <-chan struct{}) bool
}

// Wait reports whether d passed before wake fired or ctx ended. wake may be nil.
func Wait(ctx context.Context, c Clock, d time.Duration, wake <-chan struct{}) bool {
	if waiter, ok := c.(Waiter); ok {
		return waiter.Wait(ctx, d, wake)
	}
	start := c.Now()
	for left := d; left > 0 && c.Now().Sub(start) < d; left -= recheckEvery {
		var timer <-chan time.Time
		if d != Forever {
			timer = c.After(min(left, recheckEvery))
		}
		select {
		case <-timer:
		case <-wake:
			return false
		case <-ctx.Done():
			return false
		}
	}
	return ctx.Err() == nil
}

// Backoff is base doubled n times, up to limit.
func Backoff(base, limit time.Duration, n int) time.Duration {
	for ; n > 0 && base < limit; n-- {
		base *= 2
	}
	return min(base, limit)
}

// Earliest returns the sooner of two times, where the zero time means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
