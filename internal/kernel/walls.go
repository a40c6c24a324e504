package kernel

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/cmd/mull/app/private"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/sandbox"
)

// idleSandbox is how long a private conversation's sandbox outlives its last command.
const idleSandbox = 2 * time.Minute

// wireWalls makes k serve one person only.
func (k *Kernel) wireWalls() {
	cause := event.Because(budget.Private, k.Shared.Modes.Of(k.Audience).First)
	k.Budget.Within(k.Shared.Budget, budget.Charge{Thinker: budget.Private, Branch: budget.Private, Cause: cause})
	k.Inbox.Confine(k.Audience, k.Shared.Inbox)
	k.Decisions.Confine(k.Audience)
	k.Loop.Thinker = budget.Private
	k.sharer = private.NewSharer(k.Stream, k.Index, k.Decisions, k.Shared.Inbox)
	k.Inbox.Handle(bridges.Command{Name: "share", Help: "pass a text, or my last reply, on to the shared mind", Run: k.sharer.Ask})
}

func (k *Kernel) stopIdleSandbox(ctx context.Context) {
	var seen int64
	var idleAt time.Time
	k.Stream.OnEvents(ctx, func(context.Context) (time.Time, error) {
		if last := k.Stream.Last(); last != seen || len(k.Loop.Jobs.Running())+len(k.Loop.Jobs.Blocks()) > 0 {
			seen, idleAt = last, k.Clock.Now().Add(idleSandbox)
		}
		if k.Clock.Now().Before(idleAt) {
			return idleAt, nil
		}
		return time.Time{}, k.Box.Stop()
	}, event.Command, event.Output, jobs.Started, jobs.Ended)
}

// mirroredBox is a private sandbox, whose copy of the shared mind lasts only while it is in use.
type mirroredBox struct {
	Sandbox
	mind  private.Mirror
	inUse sync.RWMutex
}

func (b *mirroredBox) Run(ctx context.Context, c sandbox.Command) (sandbox.Result, error) {
	b.inUse.RLock()
	defer b.inUse.RUnlock()
	if err := b.mind.Update(); err != nil {
		return sandbox.Result{}, fmt.Errorf("the shared mind's files could not be copied: %w", err)
	}
	return b.Sandbox.Run(ctx, c)
}

// Stop leaves alone a sandbox in which a command has just begun.
func (b *mirroredBox) Stop() error {
	if !b.inUse.TryLock() {
		return nil
	}
	defer b.inUse.Unlock()
	return errors.Join(b.Sandbox.Stop(), b.mind.Clear())
}

func (b *mirroredBox) Close() error { return errors.Join(b.Sandbox.Close(), b.mind.Clear()) }
