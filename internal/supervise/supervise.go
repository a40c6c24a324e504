// Package supervise keeps one goroutine running for each member of a set that changes,
// and turns panics into errors, so that no one input or bug ends the daemon.
package supervise

import (
	"context"
	"slices"
)

// Worker is one member of a Set.
type Worker struct {
	Name string
	// Version differs whenever the worker must be stopped and started again.
	Version string
	// Run works until its context ends. It is run again if it panics.
	Run func(context.Context)
}

// Set runs the workers that are wanted, and no others.
type Set struct {
	wanted  func() []Worker
	refresh chan struct{}
}

// New returns a set that asks wanted for its workers: at the start, and after each Refresh.
func New(wanted func() []Worker) *Set {
	return &Set{wanted: wanted, refresh: make(chan struct{}, 1)}
}

// Refresh tells Run that the wanted workers may have changed. It does not wait.
func (s *Set) Refresh() {
	select {
	case s.refresh <- struct{}{}:
	default: // a refresh is due already
	}
}

type running struct {
	version string
	stop    context.CancelFunc
	done    chan struct{}
}

// Run keeps the workers running until ctx ends, and returns once all have stopped.
// A worker's old version has always stopped before its new one starts.
func (s *Set) Run(ctx context.Context) {
	all := map[string]running{}
	defer stopUnwanted(all, nil)
	for ctx.Err() == nil {
		wanted := s.wanted()
		stopUnwanted(all, wanted)
		for _, w := range wanted {
			if _, started := all[w.Name]; !started {
				all[w.Name] = start(ctx, w)
			}
		}
		select {
		case <-s.refresh:
		case <-ctx.Done():
		}
	}
}

func start(ctx context.Context, w Worker) running {
	ctx, stop := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		Keep(ctx, w.Run)
	}()
	return running{w.Version, stop, done}
}

// stopUnwanted tells all the unwanted workers to stop before it waits for any of them.
func stopUnwanted(all map[string]running, wanted []Worker) {
	var stopping []running
	for name, r := range all {
		if !slices.ContainsFunc(wanted, func(w Worker) bool { return w.Name == name && w.Version == r.version }) {
			r.stop()
			stopping = append(stopping, r)
			delete(all, name)
		}
	}
	for _, r := range stopping {
		<-r.done
	}
}
