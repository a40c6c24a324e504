// Package watch tells when the files under a folder change.
//
// A burst of changes is reported once. Where changes may have been missed (at
// the start, after an overflow, on a file system that is silent) the caller is
// told to look at everything. Links are never followed.
package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	usualQuiet = 100 * time.Millisecond
	// Everything is looked at this often, or every poll if the system cannot watch it all.
	rescan = 10 * time.Minute
	poll   = 15 * time.Second

	maxPaths   = 2000
	maxFolders = 4000
)

// Options are a Watcher's. Any may be left out.
type Options struct {
	// Skip leaves out a file, or a folder with all that it holds.
	Skip func(path string) bool
	// First names folders that are watched before the others, in case there are too many.
	First []string
	// Quiet is the pause that ends a burst. One with no pause ends after ten times as long.
	Quiet time.Duration
	// Marker is a scratch file outside the folder, which Flush needs.
	Marker string
	// Warn is told why the folder is being polled instead of watched.
	Warn func(error)
}

// Watcher watches one folder and those under it.
type Watcher struct {
	dir     string
	opts    Options
	flushes chan chan struct{}
}

// New returns a Watcher, and starts nothing.
func New(dir string, opts Options) *Watcher {
	if opts.Skip == nil {
		opts.Skip = func(string) bool { return false }
	}
	opts.Quiet = cmp.Or(opts.Quiet, usualQuiet)
	return &Watcher{dir: filepath.Clean(dir), opts: opts, flushes: make(chan chan struct{})}
}

// Run calls changed after each burst, one call at a time, until ctx ends. paths
// are relative and use slashes; a folder stands for all that it holds, and nil
// for everything. The first call is with nil.
func (w *Watcher) Run(ctx context.Context, changed func(paths []string)) {
	var waiting []chan struct{}
	for ctx.Err() == nil {
		r := &round{
			Watcher: w, changed: changed, waiting: waiting, folders: map[string]bool{}, paths: map[string]bool{},
		}
		r.run(ctx)
		waiting = r.waiting // the next round's first call reports what they wait for
	}
}

// Flush returns once every change made so far has been reported, or when ctx ends.
func (w *Watcher) Flush(ctx context.Context) {
	done := make(chan struct{})
	select {
	case w.flushes <- done:
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// round is one set of watches. It ends when they can no longer be trusted.
type round struct {
	*Watcher
	changed func([]string)
	system  *fsnotify.Watcher
	folders map[string]bool
	renew   *time.Timer
	polling bool

	paths   map[string]bool
	began   time.Time
	stale   bool
	waiting []chan struct{}
}

func (r *round) run(ctx context.Context) {
	r.renew = time.NewTimer(rescan)
	defer r.renew.Stop()
	var events <-chan fsnotify.Event
	var failures <-chan error
	var err error
	if r.system, err = fsnotify.NewWatcher(); err == nil {
		defer func() { r.degrade(r.system.Close()) }()
		events, failures = r.system.Events, r.system.Errors
		folderErr := r.addAll()
		markerErr := r.watchMarker() // Flush needs it even if the folder must be polled
		err = errors.Join(folderErr, markerErr)
	}
	r.degrade(err)
	r.changed(nil)
	r.release()
	r.follow(ctx, events, failures)
}

// follow reports bursts until the round is over.
func (r *round) follow(ctx context.Context, events <-chan fsnotify.Event, failures <-chan error) {
	quiet, longestBurst := r.opts.Quiet, 10*r.opts.Quiet
	var settled <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.renew.C:
			return
		case done := <-r.flushes:
			// Events keep their order, so when the marker's arrives every earlier one has.
			r.waiting = append(r.waiting, done)
			if r.system == nil || r.mark() != nil {
				r.release()
			}
			continue
		case err := <-failures:
			if !errors.Is(err, fsnotify.ErrEventOverflow) {
				r.degrade(err)
			}
			r.stale = true
			settled = time.After(quiet)
			continue
		case e := <-events:
			if e.Name != r.opts.Marker {
				if r.note(e) {
					settled = time.After(min(quiet, longestBurst-time.Since(r.began)))
				}
				if settled == nil || time.Since(r.began) < longestBurst {
					continue
				}
			}
		case <-settled:
		}
		if r.stale {
			return
		}
		if len(r.paths) > 0 {
			r.changed(slices.Sorted(maps.Keys(r.paths)))
		}
		r.paths = map[string]bool{}
		r.began = time.Time{}
		settled = nil
		r.release()
	}
}

// note adds an event to the burst, and reports whether it counts.
func (r *round) note(e fsnotify.Event) bool {
	name := r.relative(e.Name)
	if name != "." && r.opts.Skip(name) {
		return false
	}
	if r.began.IsZero() {
		r.began = time.Now()
	}
	// The watches under a folder that has moved would go on giving its old name.
	if name == "." || len(r.paths) >= maxPaths || (r.folders[e.Name] && e.Has(fsnotify.Rename)) {
		r.stale = true
	}
	if r.stale {
		return true
	}
	r.paths[name] = true
	if e.Has(fsnotify.Remove) {
		delete(r.folders, e.Name)
	}
	if e.Has(fsnotify.Create) {
		r.degrade(r.add(e.Name))
	}
	return true
}

func (r *round) relative(path string) string {
	name, err := filepath.Rel(r.dir, path)
	if err != nil {
		return "."
	}
	return filepath.ToSlash(name)
}

func (r *round) addAll() error {
	for _, name := range r.opts.First {
		if err := r.add(filepath.Join(r.dir, name)); err != nil {
			return err
		}
	}
	return r.add(r.dir)
}

func (r *round) add(top string) error {
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			if path != r.dir && r.opts.Skip(r.relative(path)) {
				return fs.SkipDir
			}
			if len(r.folders) >= maxFolders && !r.folders[path] {
				return fmt.Errorf("it holds over %d folders", maxFolders)
			}
			r.folders[path] = true
			err = r.system.Add(path)
		}
		if path != r.dir && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)) {
			return nil // its parent's watch tells when that changes
		}
		return err
	})
}

func (r *round) watchMarker() error {
	if r.opts.Marker == "" {
		return nil
	}
	if err := r.mark(); err != nil {
		return err
	}
	return r.system.Add(r.opts.Marker)
}

func (r *round) mark() error {
	f, err := os.OpenFile(r.opts.Marker, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString("\n")
	return errors.Join(err, f.Close())
}

func (r *round) release() {
	for _, done := range r.waiting {
		close(done)
	}
	r.waiting = nil
}

// degrade falls back on polling. It ignores nil.
func (r *round) degrade(err error) {
	if err == nil || r.polling {
		return
	}
	r.polling = true
	r.renew.Reset(poll)
	if r.opts.Warn != nil {
		r.opts.Warn(fmt.Errorf("%s cannot be watched, so changes there take up to %s to be noticed: %w",
			r.dir, poll, err))
	}
}
