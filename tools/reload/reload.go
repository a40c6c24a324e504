// Package reload puts each change under mind/ into force, and keeps the mind from being bricked.
//
// Every change is recorded before anything follows from it, and tied to the block
// that made it. The mind is told what is new or wrong. Essential files that vanish
// come back, and an edit after which turns keep failing is rolled back.
package reload

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/watch"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools"
	"github.com/mull-agent/mull/tools/history"
	"github.com/mull-agent/mull/tools/skills"
)

const (
	// A turn waits this long at most for its block's changes to be recorded.
	catchUpWait = 250 * time.Millisecond
	maxHistory  = 256 << 20
)

// Options are what a Reloader looks after, and needs from outside.
type Options struct {
	Mind     files.Folder
	History  *history.History
	Skills   *skills.Skills
	Thinkers *thinkers.Runner
	Memory   *memory.Store

	Stream *stream.Stream
	Index  *index.Index
	Owner  budget.Teller
	// Watcher watches the mind. Without one, a change is noticed only at the start and before a turn.
	Watcher *watch.Watcher
	// Release is the version of this build.
	Release string
	// Path is where blocks see the mind.
	Path func() string
	// Running reports whether this is the daemon, and HasJobs whether any job runs.
	Running, HasJobs func() bool
}

// Reloader looks after one mind. It is safe for concurrent use.
type Reloader struct {
	Options
	turns     *stream.Fold[turns]
	catalogue catalogue

	// syncing makes a change and what follows from it one step.
	syncing sync.Mutex
	// settled is the last block whose changes have all been recorded.
	settled atomic.Int64
}

// New adds the keeper's fold to the stream.
func New(opts Options) *Reloader {
	return &Reloader{
		Options: opts, turns: stream.NewFold(opts.Stream, "turns", (*turns).apply),
		catalogue: catalogue{listed: map[string][]tools.Entry{}},
	}
}

func (r *Reloader) lastTurns() turns { return stream.View(r.turns, func(t *turns) turns { return *t }) }

// Open gives a new home its mind, and one whose mind/ has gone the essentials. Call it once the folds are current.
func (r *Reloader) Open(ctx context.Context) (err error) {
	if !r.History.Started() {
		_, _, err = r.install()
		err = errors.Join(err, r.makeFolders())
	} else if _, gone := os.Stat(string(r.Mind)); errors.Is(gone, fs.ErrNotExist) {
		err = r.Sync(ctx, nil)
	}
	if t := r.lastTurns(); !t.Ended.IsZero() {
		r.settled.Store(t.Block.Command) // so that the first turn does not wait for the first scan
	}
	return err
}

// Run brings in this release's files, and then follows the mind until ctx ends.
func (r *Reloader) Run(ctx context.Context) {
	upgrade := sync.OnceFunc(func() { r.Stream.Report(r.upgrade(ctx)) })
	changed := func(paths []string) {
		upgrade()
		r.Stream.Report(r.Sync(ctx, paths))
		r.Stream.Report(r.History.Trim(ctx, maxHistory))
	}
	if r.Watcher == nil {
		changed(nil)
		return
	}
	r.Watcher.Run(ctx, changed)
}

// AwaitBlock lets a turn see what the last block changed.
func (r *Reloader) AwaitBlock(ctx context.Context) error {
	t := r.lastTurns()
	if t.Block.Command <= r.settled.Load() {
		return nil
	}
	done, err := r.CatchUp(ctx)
	if done && !t.Ended.IsZero() {
		r.settled.Store(t.Block.Command)
	}
	return err
}

// CatchUp deals with the changes made so far, and reports whether it finished.
// While the mind is watched it leaves any walk to the watcher, and waits only a moment.
func (r *Reloader) CatchUp(ctx context.Context) (done bool, err error) {
	if r.Watcher == nil || !r.Running() {
		return true, r.Record(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	r.Watcher.Flush(ctx)
	return ctx.Err() == nil, nil
}

// Sync records what has changed, and puts into force all that is at or under paths, or with nil anywhere.
func (r *Reloader) Sync(ctx context.Context, paths []string) error {
	by := r.author()
	r.syncing.Lock()
	defer r.syncing.Unlock()
	c, err := r.record(paths, by)
	return errors.Join(err, r.react(ctx, paths, c))
}

// Record brings the history up to date, and puts into force only what had changed.
func (r *Reloader) Record(ctx context.Context) error {
	_, err := r.edit(ctx, func() (history.Change, error) { return history.Change{}, nil })
	return err
}

// edit records whatever has changed, so that it is not taken for part of the change that it then makes.
func (r *Reloader) edit(ctx context.Context, change func() (history.Change, error)) (history.Change, error) {
	by := r.author()
	r.syncing.Lock()
	defer r.syncing.Unlock()
	apply := func(c history.Change, err error) (history.Change, error) {
		if c.ID != "" {
			r.Stream.Report(r.react(ctx, c.Paths, c))
		}
		return c, err
	}
	if _, err := apply(r.record(nil, by)); err != nil {
		return history.Change{}, err
	}
	return apply(change())
}

func (r *Reloader) author() history.Stamp {
	return r.lastTurns().author(r.Stream.Clock().Now(), r.settled.Load(), r.HasJobs())
}

func (r *Reloader) record(paths []string, by history.Stamp) (history.Change, error) {
	if err := os.MkdirAll(string(r.Mind), 0o755); err != nil {
		return history.Change{}, err
	}
	return r.History.Record(by, paths...)
}

// react puts paths into force. A folder stands for all that it holds, and nil
// for everything. c is the change that they made, if any.
func (r *Reloader) react(ctx context.Context, paths []string, c history.Change) (err error) {
	touches := func(dir string) bool {
		return paths == nil || slices.ContainsFunc(paths, func(name string) bool { return files.Within(name, dir) })
	}
	atTop := func(name string) bool { return !strings.Contains(name, "/") }
	if touches("thinkers") || slices.ContainsFunc(paths, atTop) {
		err = errors.Join(r.restoreEssentials(ctx, c), r.makeFolders(), r.Thinkers.Load())
	}
	if r.Running() {
		err = errors.Join(err, r.announce(ctx, touches))
	}
	if touches(memory.Dir) {
		r.Memory.Changed()
		if r.Running() {
			r.Stream.Report(r.Memory.Sweep(ctx))
		}
	}
	return err
}

func (r *Reloader) makeFolders() error {
	return r.Mind.Do(func(root *os.Root) (err error) {
		for _, dir := range []string{"tools", "skills", memory.Dir, "projects"} {
			if _, missing := root.Lstat(dir); missing != nil {
				err = errors.Join(err, root.MkdirAll(dir, 0o755))
			}
		}
		return err
	})
}

// Warnings says which files are wrong, and which are not being recorded.
func (r *Reloader) Warnings() []string {
	return append(r.catalogue.warnings(), r.History.Warnings()...)
}
