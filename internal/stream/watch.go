package stream

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/logs"
	"github.com/mull-agent/mull/internal/supervise"
)

type watcher struct {
	types []string
	wake  chan struct{}
}

func (w *watcher) notify() {
	select {
	case w.wake <- struct{}{}:
	default: // a signal is already waiting
	}
}

// Watch returns a channel that fires after an event of one of these types, or
// with none given of any type. Signals merge, so a slow watcher slows nobody.
func (s *Stream) Watch(types ...string) (wake <-chan struct{}, stop func()) {
	w := &watcher{types, make(chan struct{}, 1)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers[w] = struct{}{}
	return w.wake, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, w)
	}
}

func (s *Stream) signal(events []event.Event) {
	for w := range s.watchers {
		wanted := func(e event.Event) bool { return slices.Contains(w.types, e.Type) }
		if len(w.types) == 0 || slices.ContainsFunc(events, wanted) {
			w.notify()
		}
	}
}

// Nudge fires every watcher, for a change outside the stream such as a new config.
func (s *Stream) Nudge() {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for w := range s.watchers {
		w.notify()
	}
}

// Step looks at the folds, does what is due, and returns when it next has
// something to do. The zero time means not until the stream changes.
type Step func(ctx context.Context) (next time.Time, err error)

// OnEvents runs background work. It calls step now, after each event of these
// types, and at the time that step last returned, until ctx ends. A step that
// fails or panics is reported and tried again after a second, doubling to a minute.
//
// Since a step works from the folds, a restart loses nothing that was due.
func (s *Stream) OnEvents(ctx context.Context, step Step, types ...string) {
	wake, stop := s.Watch(types...)
	defer stop()
	for failures := 0; ctx.Err() == nil; {
		var next time.Time
		err := supervise.Catch(func() (err error) {
			next, err = step(ctx)
			return err
		})
		if err != nil && ctx.Err() == nil {
			logs.Problem(s.opts.Log, err)
			clock.Wait(ctx, s.opts.Clock, clock.Backoff(time.Second, time.Minute, failures), nil)
			failures++
			continue
		}
		failures = 0
		wait := clock.Forever
		if !next.IsZero() {
			wait = next.Sub(s.opts.Clock.Now())
		}
		clock.Wait(ctx, s.opts.Clock, wait, wake)
	}
}

// Retry calls try until it succeeds, for a record that must not be lost to a
// full disk. It gives up when ctx ends, or when trying again cannot help.
func (s *Stream) Retry(ctx context.Context, try func() error) error {
	for failures := 0; ; failures++ {
		err := try()
		if !errors.Is(err, ErrDisk) {
			return err
		}
		logs.Problem(s.opts.Log, err)
		if !clock.Wait(ctx, s.opts.Clock, clock.Backoff(time.Second, 10*time.Second, failures), nil) {
			return err
		}
	}
}
