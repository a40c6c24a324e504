// Package reload puts each change under mind/ into force, and keeps an edit from breaking the mind.
//
// Every change is recorded before anything follows from it, and tied to the block
// that made it. The mind is told what is new or wrong. Essential files that vanish
// come back, and an edit after which turns keep failing is rolled back.
package reload

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/watch"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools"
	"github.com/mull-agent/mull/tools/history"
	"github.com/mull-agent/mull/tools/skills"
)

const (
	// A turn waits this long at most for its block's changes to be recorded.
	catchUpWait = 250 * time.Millisecond
	// maxHistory is the size in bytes at which the history is trimmed.
	maxHistory = 256 << 20
)

var errPrivate = errors.New("a private conversation cannot change the mind, or read its history")

// Options are the features that a Reloader keeps up to date, or asks.
type Options struct {
	History  *history.History
	Skills   *skills.Skills
	Thinkers *thinkers.Runner
	Memory   *memory.Store
	Box      sandbox.Sandbox
	Jobs     Jobs
}

// Jobs reports whether any job is running.
type Jobs interface {
	Any() bool
}

// Reloader looks after one mind. It is safe for concurrent use.
//
// A nil *Reloader stands for a home that cannot change the mind. It refuses
// every operation on the history, and its Refresh does nothing.
type Reloader struct {
	k        *kernel.Kernel
	history  *history.History
	skills   *skills.Skills
	thinkers *thinkers.Runner
	memory   *memory.Store
	box      sandbox.Sandbox
	jobs     Jobs
	// watcher is nil if files are not watched. A change is then noticed only at the start and before a turn.
	watcher *watch.Watcher

	turns     *stream.Fold[turns]
	catalogue catalogue

	// syncing is held from the recording of a change until it is in force.
	syncing sync.Mutex
	// settled is the last block whose changes have all been recorded.
	settled atomic.Int64
}

// New adds the fold to the stream.
func New(k *kernel.Kernel, o Options) *Reloader {
	r := &Reloader{
		k: k, history: o.History, skills: o.Skills, thinkers: o.Thinkers, memory: o.Memory, box: o.Box, jobs: o.Jobs,
		turns:     stream.NewFold(k.Stream, "turns", (*turns).apply),
		catalogue: catalogue{listed: map[string][]tools.Entry{}},
	}
	if !k.Unwatched {
		watching := watch.Options{
			Skip: history.Ignored, First: history.Own(), Marker: k.Home.Path("watch.mark"), Warn: k.Report,
		}
		r.watcher = watch.New(string(k.Mind), watching)
	}
	return r
}

// Part follows the mind's files, rolls back harmful edits, and lists the tools and skills in the prompt.
func (r *Reloader) Part() kernel.Part {
	return kernel.Part{
		Name:       "reload",
		Opened:     r.open,
		Run:        []func(context.Context){r.follow, r.k.After(r.rollBack, event.Error, event.Notice)},
		Index:      r.IndexPart().Index,
		BeforeTurn: r.awaitBlock,
		Warnings:   r.warnings,
		Erased:     r.erased,
	}
}

// erased drops the last good versions of the mind's files, and the descriptions that the mind was told of.
func (r *Reloader) erased() {
	r.skills.Clear()
	r.thinkers.Library.Clear()
	r.catalogue.clear()
	r.k.Report(r.Sync(context.Background(), nil))
}

// IndexPart only lists the tools and skills. It is for a home that uses another home's mind.
func (r *Reloader) IndexPart() kernel.Part {
	return kernel.Part{Name: "tools", Index: []kernel.Section{r.toolIndex, r.skillIndex}}
}

func (r *Reloader) lastTurns() turns {
	return stream.View(r.turns, func(t *turns) turns { return *t })
}

// open gives a new home its mind, and restores the essential files if mind/ has gone.
func (r *Reloader) open(ctx context.Context) error {
	if err := r.ensureMind(ctx); err != nil {
		return err
	}
	if t := r.lastTurns(); !t.Ended.IsZero() {
		r.settled.Store(t.Block.Command) // so that the first turn does not wait for the first scan
	}
	return nil
}

func (r *Reloader) ensureMind(ctx context.Context) error {
	if !r.history.Started() {
		if _, _, err := r.install(); err != nil {
			return err
		}
		return r.makeFolders()
	}
	if _, err := os.Stat(string(r.k.Mind)); errors.Is(err, fs.ErrNotExist) {
		return r.Sync(ctx, nil)
	}
	return nil
}

// follow brings in this release's files, and then follows the mind until ctx ends.
func (r *Reloader) follow(ctx context.Context) {
	upgrade := sync.OnceFunc(func() { r.k.Report(r.upgrade(ctx)) })
	changed := func(paths []string) {
		upgrade()
		r.k.Report(r.Sync(ctx, paths))
		r.k.Report(r.history.Trim(ctx, maxHistory))
	}
	if r.watcher == nil {
		changed(nil)
		return
	}
	r.watcher.Run(ctx, changed)
}

// awaitBlock lets a turn see what the last block changed.
func (r *Reloader) awaitBlock(ctx context.Context, _ []inbox.Open) error {
	t := r.lastTurns()
	if t.Block.Command <= r.settled.Load() {
		return nil
	}
	done, err := r.catchUp(ctx)
	if done && !t.Ended.IsZero() {
		r.settled.Store(t.Block.Command)
	}
	return err
}

// catchUp deals with the changes made so far, and reports whether it finished.
// If the mind is watched, it leaves the scan to the watcher, and waits only a moment for it.
func (r *Reloader) catchUp(ctx context.Context) (done bool, err error) {
	if r.watcher == nil || !r.k.Running() {
		return true, r.Record(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	r.watcher.Flush(ctx)
	return ctx.Err() == nil, nil
}

// Refresh puts into force whatever was saved a moment ago.
func (r *Reloader) Refresh(ctx context.Context) {
	if r == nil {
		return
	}
	_, err := r.catchUp(ctx)
	r.k.Report(err)
}

// Sync records what has changed, and puts into force all that is at or under paths, or with nil anywhere.
func (r *Reloader) Sync(ctx context.Context, paths []string) error {
	if r == nil {
		return errPrivate
	}
	by := r.author()
	r.syncing.Lock()
	defer r.syncing.Unlock()
	c, err := r.record(paths, by)
	return errors.Join(err, r.react(ctx, paths, c)) // an edit takes effect even if it could not be recorded
}

// Record brings the history up to date, and puts into force only what had changed.
func (r *Reloader) Record(ctx context.Context) error {
	_, err := r.edit(ctx, func() (history.Change, error) { return history.Change{}, nil })
	return err
}

// edit makes a change and puts it into force. It first records whatever else has
// changed, so that other edits are not taken for part of this one.
func (r *Reloader) edit(ctx context.Context, change func() (history.Change, error)) (history.Change, error) {
	if r == nil {
		return history.Change{}, errPrivate
	}
	by := r.author()
	r.syncing.Lock()
	defer r.syncing.Unlock()
	apply := func(c history.Change, err error) (history.Change, error) {
		if c.ID != "" {
			r.k.Report(r.react(ctx, c.Paths, c))
		}
		return c, err
	}
	if _, err := apply(r.record(nil, by)); err != nil {
		return history.Change{}, err
	}
	return apply(change())
}

// author says who made a change that is noticed now.
func (r *Reloader) author() history.Stamp {
	return r.lastTurns().author(r.k.Clock.Now(), r.settled.Load(), r.jobs.Any())
}

func (r *Reloader) record(paths []string, by history.Stamp) (history.Change, error) {
	if err := os.MkdirAll(string(r.k.Mind), 0o755); err != nil {
		return history.Change{}, err
	}
	c, err := r.history.Record(by, paths...)
	if err == nil && !r.history.Started() { // it was removed, and has begun again
		_, _, err = r.install()
	}
	return c, err
}

// react puts paths into force. A folder stands for all that it holds, and nil
// for everything. c is the change that they made, if any.
func (r *Reloader) react(ctx context.Context, paths []string, c history.Change) (err error) {
	touches := func(dir string) bool {
		return paths == nil || slices.ContainsFunc(paths, func(name string) bool { return files.Within(name, dir) })
	}
	atTop := func(name string) bool { return !strings.Contains(name, "/") }
	if touches("thinkers") || slices.ContainsFunc(paths, atTop) {
		// Each of these repairs is worth making even if another fails.
		err = errors.Join(r.restoreEssentials(ctx, c), r.makeFolders(), r.thinkers.Load())
	}
	if r.k.Running() {
		err = errors.Join(err, r.announce(ctx, touches))
	}
	if touches(memory.Dir) {
		r.memory.Changed()
		if r.k.Running() {
			r.k.Report(r.memory.Sweep(ctx))
		}
	}
	return err
}

func (r *Reloader) makeFolders() error {
	return r.k.Mind.Do(func(root *os.Root) (err error) {
		for _, dir := range []string{"tools", "skills", memory.Dir, "projects"} {
			if _, statErr := root.Lstat(dir); statErr != nil {
				err = errors.Join(err, root.MkdirAll(dir, 0o755))
			}
		}
		return err
	})
}

// warnings says which files are wrong, and which are not being recorded.
func (r *Reloader) warnings() []string {
	return append(r.catalogue.warnings(), r.history.Warnings()...)
}

// Changes lists the newest n changes at or under a path, newest first. With 0 and "" it lists all.
func (r *Reloader) Changes(ctx context.Context, n int, path string) ([]history.Change, error) {
	if err := r.Record(ctx); err != nil {
		return nil, err
	}
	return r.history.Changes(n, path)
}

// RecentChanges is like Changes, but looks no further back than depth changes. cut is set if it stopped there.
func (r *Reloader) RecentChanges(
	ctx context.Context, n, depth int, path string,
) (_ []history.Change, cut bool, _ error) {
	if err := r.Record(ctx); err != nil {
		return nil, false, err
	}
	return r.history.RecentChanges(n, depth, path)
}

// Diff returns its target as a unified diff.
func (r *Reloader) Diff(ctx context.Context, t history.Target) (string, error) {
	if err := r.Record(ctx); err != nil {
		return "", err
	}
	return r.history.Diff(t)
}

// Revert undoes its target. The change that it returns has no ID if there was nothing to undo.
func (r *Reloader) Revert(ctx context.Context, by kernel.Caller, t history.Target, force bool) (history.Change, error) {
	undo := history.Undo{Stamp: stampOf(by), Force: force}
	switch {
	case t.Shipped:
		undo.Note = "revert to the shipped files"
	case t.ID != "":
		undo.Note = "revert " + t.ID
	default:
		undo.Note = "revert to " + t.Since.Format(time.RFC3339)
	}
	c, err := r.edit(ctx, func() (history.Change, error) { return r.history.Revert(t, undo) })
	if c.ID == "" || !by.Owner {
		return c, err
	}
	// The mind is told even of an undo that failed part of the way.
	words := fmt.Sprintf("The owner undid a change to your files (%s): %s. `mull diff %s` shows it.",
		c.Note, c.Files(), c.ID)
	tellErr := r.k.Stream.Record(event.Event{Type: event.Observation, Origin: origin, Text: words})
	return c, errors.Join(err, tellErr)
}

// Edit records what edit does to the files as one change of the caller's, and puts it into force.
func (r *Reloader) Edit(ctx context.Context, by kernel.Caller, edit func() error) error {
	_, err := r.edit(ctx, func() (history.Change, error) {
		editErr := edit() // an edit that fails may still have changed files
		c, err := r.history.Record(stampOf(by))
		return c, errors.Join(editErr, err)
	})
	return err
}

func stampOf(by kernel.Caller) history.Stamp {
	return history.Stamp{By: by.Actor(), Command: by.Command, Cause: by.Cause}
}
