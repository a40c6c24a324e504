package kernel

import (
	"context"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/memory"
)

// Check reports what would keep the mind from thinking at all.
func (k *Kernel) Check() error { return k.check(k.settings.Load()) }

// Start runs the daemon until ctx ends. wait returns once all of it has stopped.
func (k *Kernel) Start(ctx context.Context) (wait func()) {
	k.running.Store(true)
	k.Loop.Begin(ctx)
	var group sync.WaitGroup
	for _, work := range k.workers() {
		group.Go(func() { work(ctx) })
	}
	return group.Wait
}

// Running reports whether this is the daemon, rather than a brief command.
func (k *Kernel) Running() bool { return k.running.Load() }

// A worker runs until its context ends.
type worker func(context.Context)

// workers is everything that the daemon runs.
func (k *Kernel) workers() []worker {
	all := []worker{
		k.Index.Follow, k.Decisions.Expire, k.Budget.Keep,
		k.Loop.Run, k.Tasks.Keep, k.Schedules.Keep,
		k.Outbox.Run, k.Sources.Run, k.Briefs.Run,
		k.Drafts.Announce, k.Drafts.Deliver,
		k.recap.Run, k.Distill.Run,
		k.after(k.Memory.Refresh, memory.Added, memory.Linked),
		k.after(k.Eraser.Finish, memory.Forgotten),
		k.watchHealth, k.keepUp,
	}
	if k.Shared != nil {
		typing := func(ctx context.Context) { k.Shared.Hub.ShowTyping(ctx, k.Inbox) }
		return append(all, typing, k.sharer.Run, k.stopIdleSandbox)
	}
	return append(all, k.readySandbox, k.Hub.Run, k.Thinkers.Run, k.runPrivates,
		k.watchSettings, k.keeper.Run, k.after(k.keeper.RollBack, event.Error, event.Notice))
}

// after makes a worker that runs step at the start, and after events of these types.
func (k *Kernel) after(step func(context.Context) error, types ...string) worker {
	return func(ctx context.Context) {
		k.Stream.OnEvents(ctx, func(ctx context.Context) (time.Time, error) { return time.Time{}, step(ctx) }, types...)
	}
}
