package private

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/tools/preview"
)

// idleSandbox is how long a private conversation's sandbox outlives its last command.
const idleSandbox = 2 * time.Minute

// Mirrored makes a private home's sandbox. Its blocks see a read-only copy of the
// shared mind, which lasts only while the sandbox is in use. The part keeps forgotten text out of that copy.
func Mirrored(
	k *kernel.Kernel, sharedMind files.Folder, mounts []sandbox.Mount, newBox func(sandbox.Spec) sandbox.Sandbox,
) (sandbox.Sandbox, kernel.Part) {
	mind := mirrorOf(k.Home, sharedMind)
	spec := sandbox.SpecOf(k, mounts)
	spec.Mind = string(mind.To)
	spec.MindReadOnly = true
	part := kernel.Part{Name: "copy of the shared mind", Erased: func() { k.Report(mind.refresh()) }}
	return &mirroredBox{Sandbox: newBox(spec), mind: mind}, part
}

func mirrorOf(private home.Home, sharedMind files.Folder) *Mirror {
	return &Mirror{From: sharedMind, To: files.Folder(private.Path("shared-mind"))}
}

type mirroredBox struct {
	sandbox.Sandbox
	mind  *Mirror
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

// StopWhenIdle stops a private sandbox that has had nothing to do for a while, so
// that a hundred private conversations do not keep a hundred containers. One that serves a preview is kept.
func StopWhenIdle(
	k *kernel.Kernel, box sandbox.Sandbox, table *jobs.Table, mind *loop.Mind, previews *preview.Previews,
) kernel.Part {
	var seen int64
	var idleAt time.Time
	step := func(context.Context) (next time.Time, err error) {
		if last := k.Stream.Last(); last != seen || table.Any() || mind.InBlock() || len(previews.List()) > 0 {
			seen = last
			idleAt = k.Clock.Now().Add(idleSandbox)
		}
		if k.Clock.Now().Before(idleAt) {
			return idleAt, nil
		}
		return time.Time{}, box.Stop()
	}
	run := func(ctx context.Context) {
		k.Stream.OnEvents(ctx, step, event.Command, event.Output, jobs.Started, jobs.Ended)
	}
	return kernel.Part{Name: "idle sandbox", Run: []func(context.Context){run}}
}
