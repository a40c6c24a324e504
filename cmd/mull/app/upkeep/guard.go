package upkeep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/mull-agent/mull/sandbox"
)

var errFillsDisk = errors.New("the disk is full")

// command is one that is running.
type command struct {
	// mostFree is the most space that was free while it ran.
	mostFree int64
	stop     context.CancelCauseFunc
}

// Guard returns a sandbox whose commands are stopped when they fill the disk.
func (s *Space) Guard(box sandbox.Sandbox) sandbox.Sandbox {
	if s.opts.Measure == nil {
		return box
	}
	guarded := &guardedBox{Sandbox: box, space: s}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.boxes[guarded] = true
	return guarded
}

type guardedBox struct {
	sandbox.Sandbox
	space *Space
}

func (b *guardedBox) Run(ctx context.Context, c sandbox.Command) (sandbox.Result, error) {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	forget := b.space.follow(stop)
	result, err := b.Sandbox.Run(running, c)
	b.space.protect() // a quick command can fill the disk between two looks, and its output must still be stored
	forget()
	if ctx.Err() != nil || !errors.Is(context.Cause(running), errFillsDisk) {
		return result, err
	}
	note := "The disk is full, so what this command wrote may be incomplete."
	if err != nil {
		const killed = 137
		result, note = sandbox.Result{Exit: killed}, "It was killed, because the disk filled up while it ran."
	}
	if c.Output != nil {
		_, _ = fmt.Fprintf(c.Output, "\n[%s Delete what you do not need.]\n", note) // never fails
	}
	return result, nil
}

func (b *guardedBox) Close() error {
	b.space.mu.Lock()
	delete(b.space.boxes, b)
	b.space.mu.Unlock()
	return b.Sandbox.Close()
}

// follow watches a command until forget is called.
func (s *Space) follow(stop context.CancelCauseFunc) (forget func()) {
	v, err := s.measure()
	s.k.Report(err)
	c := &command{mostFree: v.Free, stop: stop}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.commands[c] = true
	select {
	case s.busy <- struct{}{}:
	default: // the watch is about to wake
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.commands, c)
	}
}

func (s *Space) anyCommand() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.commands) > 0
}

// stopCommands stops each command during which the free space has fallen. Nothing tells which of them took it.
func (s *Space) stopCommands(v Volume) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.commands {
		c.mostFree = max(c.mostFree, v.Free)
		if c.mostFree-v.Free > v.slack() {
			c.stop(errFillsDisk)
		}
	}
}

func (s *Space) stopBoxes() {
	s.mu.Lock()
	boxes := slices.Collect(maps.Keys(s.boxes))
	s.mu.Unlock()
	for _, box := range boxes {
		s.k.Report(box.Stop())
	}
}
