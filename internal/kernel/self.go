package kernel

import (
	"context"
	"errors"

	"github.com/mull-agent/mull/internal/watch"
	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools"
	"github.com/mull-agent/mull/tools/history"
	"github.com/mull-agent/mull/tools/reload"
	"github.com/mull-agent/mull/tools/skills"
)

func (k *Kernel) wireFiles() {
	if k.Shared != nil {
		// It follows the shared mind's files, and has no history, keeper or thinkers of its own.
		k.library, k.Skills = k.Shared.library, k.Shared.Skills
		return
	}
	k.History = history.New(k.Home.Path("history"), k.Mind, k.Clock)
	earlier := func(file string, accept func([]byte) bool) bool {
		accepted, err := k.History.Earlier(file, accept)
		k.report(err)
		return accepted
	}
	k.library = thinkers.NewLibrary(k.Mind, k.promptVars, earlier)
	k.Skills = skills.New(k.Mind, earlier)
}

func (k *Kernel) wireKeeper() {
	opts := reload.Options{
		Mind: k.Mind, History: k.History, Skills: k.Skills, Thinkers: k.Thinkers, Memory: k.Memory,
		Stream: k.Stream, Index: k.Index, Owner: k.Inbox, Release: Version().Version, Running: k.Running,
		Path:    func() string { return k.Box.Info().Mind },
		HasJobs: func() bool { return len(k.Loop.Jobs.Running()) > 0 },
	}
	if !k.Unwatched {
		opts.Watcher = watch.New(string(k.Mind), watch.Options{Skip: history.Ignored, Marker: k.Home.Path("watch.mark"), Warn: k.report})
	}
	k.keeper = reload.New(opts)
}

var errPrivate = errors.New("a private conversation cannot change the mind, or read its history")

// record brings the history up to date.
func (k *Kernel) record(ctx context.Context) error {
	if k.Shared != nil {
		return errPrivate
	}
	return k.keeper.Record(ctx)
}

// Changes lists the newest n changes at or under a path, newest first. With 0 and "" it lists all.
func (k *Kernel) Changes(ctx context.Context, n int, path string) ([]history.Change, error) {
	if err := k.record(ctx); err != nil {
		return nil, err
	}
	return k.History.Changes(n, path)
}

// Diff returns its target as a unified diff.
func (k *Kernel) Diff(ctx context.Context, t history.Target) (string, error) {
	if err := k.record(ctx); err != nil {
		return "", err
	}
	return k.History.Diff(t)
}

// Revert undoes its target. The change that it returns has no ID if there was nothing to undo.
func (k *Kernel) Revert(ctx context.Context, by Caller, t history.Target, force bool) (history.Change, error) {
	if k.Shared != nil {
		return history.Change{}, errPrivate
	}
	return k.keeper.Revert(ctx, by.stamp(), t, force)
}

// EditMind makes what edit does to the mind's files one change, of the caller's.
func (k *Kernel) EditMind(ctx context.Context, by Caller, edit func() error) error {
	if k.Shared != nil {
		return errPrivate
	}
	return k.keeper.Edit(ctx, by.stamp(), edit)
}

// Tools returns the tools by name.
func (k *Kernel) Tools() ([]tools.Entry, error) { return k.root().keeper.Tools() }

// SyncMind notices and commits now whatever has changed under mind/.
func (k *Kernel) SyncMind(ctx context.Context) error { return k.root().keeper.Sync(ctx, nil) }

// catchUp puts into force whatever was saved a moment ago.
func (k *Kernel) catchUp(ctx context.Context) {
	if k.Shared == nil {
		_, err := k.keeper.CatchUp(ctx)
		k.report(err)
	}
}
