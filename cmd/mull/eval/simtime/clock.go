// Package simtime is a clock that skips the time in which nothing happens, and a sandbox that keeps to it.
//
// Its time is real time plus an offset. The offset grows only while nothing holds the
// clock and every goroutine of the process is waiting, so work takes as long as it really does.
package simtime

import (
	"context"
	"runtime/metrics"
	"slices"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/clock"
)

// Clock is a clock.Waiter. Its timers fire only while Run runs.
type Clock struct {
	// changed wakes Run when a timer is set or a hold ends.
	changed chan struct{}

	mu     sync.Mutex
	offset time.Duration
	holds  int
	timers []*timer
}

type timer struct {
	due   time.Time
	fired chan time.Time
}

// New returns a clock that shows start.
func New(start time.Time) *Clock {
	return &Clock{changed: make(chan struct{}, 1), offset: time.Until(start)}
}

// Now implements clock.Clock.
func (c *Clock) Now() time.Time { return time.Now().Round(0).Add(c.Offset()).UTC() }

// Offset is how far the clock is ahead of the real one.
func (c *Clock) Offset() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.offset
}

// After implements clock.Clock.
func (c *Clock) After(d time.Duration) <-chan time.Time { return c.set(d).fired }

func (c *Clock) set(d time.Duration) *timer {
	t := &timer{due: c.Now().Add(d), fired: make(chan time.Time, 1)}
	c.update(func() { c.timers = append(c.timers, t) })
	return t
}

// Wait implements clock.Waiter. A wait that ends early takes its timer away, so that nothing stops there.
func (c *Clock) Wait(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	if d <= 0 {
		return ctx.Err() == nil
	}
	var fired <-chan time.Time
	if d != clock.Forever {
		t := c.set(d)
		defer c.update(func() { c.timers = slices.DeleteFunc(c.timers, func(other *timer) bool { return other == t }) })
		fired = t.fired
	}
	select {
	case <-fired:
		return ctx.Err() == nil
	case <-wake:
	case <-ctx.Done():
	}
	return false
}

// Hold keeps the clock from skipping until release is called. It is for work that goes on outside the process.
func (c *Clock) Hold() (release func()) {
	c.update(func() { c.holds++ })
	return sync.OnceFunc(func() { c.update(func() { c.holds-- }) })
}

func (c *Clock) update(change func()) {
	c.mu.Lock()
	change()
	c.mu.Unlock()
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// Run fires timers, and skips to the next whenever nothing is going on, until ctx ends.
func (c *Clock) Run(ctx context.Context) {
	var others process
	for ctx.Err() == nil {
		next, held := c.fire()
		if !held && !next.IsZero() {
			if others.isAtRest() {
				c.skip()
			}
			continue
		}
		var due <-chan time.Time
		if !next.IsZero() {
			due = time.After(next.Sub(c.Now()))
		}
		select {
		case <-due:
		case <-c.changed:
		case <-ctx.Done():
		}
	}
}

// fire fires the timers that are due. It returns when the next is, and whether the clock is held.
func (c *Clock) fire() (next time.Time, held bool) {
	now := c.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timers = slices.DeleteFunc(c.timers, func(t *timer) bool {
		if t.due.After(now) {
			next = clock.Earliest(next, t.due)
			return false
		}
		t.fired <- now
		return true
	})
	return next, c.holds > 0
}

// skip moves the clock on to the next timer, unless it is held.
func (c *Clock) skip() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holds == 0 && len(c.timers) > 0 {
		next := slices.MinFunc(c.timers, func(a, b *timer) int { return a.due.Compare(b.due) })
		c.offset = max(c.offset, time.Until(next.due))
	}
}

// process asks Go's scheduler whether any goroutine but the caller has work. That way
// no part of mull has to say when it is busy.
type process struct {
	// parked is how many goroutines sit in a system call for good, as the one that awaits signals does.
	parked uint64
	// inCallsSince is when more than those were first seen in system calls, with nothing else going on.
	inCallsSince time.Time
}

// isAtRest reports whether every other goroutine is waiting. If not, it gives them a moment.
func (p *process) isAtRest() bool {
	// The counts are approximate while a goroutine moves between processors, so one look is not enough.
	const looks, moment, forGood = 3, 200 * time.Microsecond, time.Second
	counts := []metrics.Sample{
		{Name: "/sched/goroutines/running:goroutines"},
		{Name: "/sched/goroutines/runnable:goroutines"},
		{Name: "/sched/goroutines/not-in-go:goroutines"},
	}
	for range looks {
		metrics.Read(counts)
		working := counts[0].Value.Uint64()+counts[1].Value.Uint64() > 1
		inCalls := counts[2].Value.Uint64()
		p.parked = min(p.parked, inCalls)
		switch {
		case working:
			p.inCallsSince = time.Time{}
		case inCalls == p.parked:
			p.inCallsSince = time.Time{}
			continue
		case p.inCallsSince.IsZero():
			p.inCallsSince = time.Now()
		case time.Since(p.inCallsSince) > forGood:
			p.parked = inCalls
		}
		time.Sleep(moment)
		return false
	}
	return true
}
