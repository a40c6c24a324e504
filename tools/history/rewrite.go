package history

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// Folders beside the history's own.
const (
	newSuffix     = ".new"
	oldSuffix     = ".old"
	damagedSuffix = ".damaged"
)

// Rewrite returns what stays of one version of a file, or nil if it goes.
type Rewrite = func(path string, content []byte) []byte

func unchanged(_ string, content []byte) []byte { return content }

// CopyTo writes the whole history, rewritten, into a new folder. Call Mend first.
func (h *History) CopyTo(ctx context.Context, dir string, rewrite Rewrite) error {
	return h.with(func() error {
		all, err := h.allCommits()
		if err != nil {
			return err
		}
		return h.copy(ctx, newStore(dir), all, rewrite)
	})
}

// Erase rewrites the history in place, so that no object holds the bytes that
// rewrite drops. Change the files in the mind first, or they will be recorded again.
// Whatever is damaged is dropped, since it may hold the same bytes.
func (h *History) Erase(ctx context.Context, rewrite Rewrite) error {
	if err := os.RemoveAll(h.store.dir + damagedSuffix); err != nil {
		return err
	}
	if _, err := h.Mend(ctx); err != nil {
		return err
	}
	return h.with(func() error {
		all, err := h.allCommits()
		if err != nil {
			return err
		}
		return h.replace(ctx, all, rewrite)
	})
}

// Versions calls visit with each recorded version of each file, and the time since which the mind has held it.
func (h *History) Versions(ctx context.Context, visit func(path string, content []byte, since time.Time)) error {
	return h.with(func() error {
		all, err := h.allCommits()
		if err != nil {
			return err
		}
		var before commit
		var projectsFrom time.Time // a thinned commit has the projects of a later one
		for _, c := range all {
			if !c.thinned {
				projectsFrom = c.Time
			}
		}
		for _, c := range slices.Backward(all) {
			changed, err := h.store.compare(before.tree, c.tree)
			if err != nil {
				return err
			}
			for name, e := range changed {
				content, err := h.store.content(e.after)
				if err != nil {
					return err
				}
				since := c.Time
				if c.thinned && !Defines(name) {
					since = projectsFrom
				}
				if e.after.isFile() {
					visit(name, content, since)
				}
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			before = c
		}
		return nil
	})
}

// replace copies commits, given newest first, into a new store, which then takes the old one's place.
func (h *History) replace(ctx context.Context, commits []commit, rewrite Rewrite) error {
	err := h.prepareSwap(ctx, commits, rewrite)
	h.files = nil // so that it is loaded again
	h.store.size = 0
	h.store.disk.unsynced = nil
	return errors.Join(err, h.finishSwap())
}

// prepareSwap makes the new store durable, and then moves the old one aside.
func (h *History) prepareSwap(ctx context.Context, commits []commit, rewrite Rewrite) error {
	next := newStore(h.store.dir + newSuffix)
	if err := h.copy(ctx, next, commits, rewrite); err != nil {
		return err
	}
	if err := next.disk.sync(); err != nil {
		return err
	}
	return os.Rename(h.store.dir, h.store.dir+oldSuffix)
}

// moveOver renames a folder, in place of whatever is at its new name.
func moveOver(from, to string) error {
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// finishSwap completes or abandons a replace, also one that a crash cut short.
func (h *History) finishSwap() error {
	dir := h.store.dir
	if exists(dir+oldSuffix) && exists(dir+newSuffix) {
		if err := moveOver(dir+newSuffix, dir); err != nil {
			return err
		}
	}
	return errors.Join(os.RemoveAll(dir+oldSuffix), os.RemoveAll(dir+newSuffix))
}

// copy makes a store of these commits, and of the shipped files.
func (h *History) copy(ctx context.Context, to *store, commits []commit, rewrite Rewrite) error {
	if err := os.RemoveAll(to.dir); err != nil {
		return err
	}
	if err := to.create(); err != nil {
		return err
	}
	c := copier{from: h.store, to: to, rewrite: rewrite, done: map[placed]version{}, newer: map[string]version{}}
	if err := c.branch(ctx, mainRef, commits); err != nil {
		return err
	}
	shipped, err := h.store.tip(shippedRef)
	if isLost(err) {
		return nil // the release is installed again
	}
	if err != nil || shipped.hash.IsZero() {
		return err
	}
	clear(c.newer)
	return c.branch(ctx, shippedRef, []commit{shipped})
}

// placed is a version at a path. A Rewrite may treat the same content differently at another path.
type placed struct {
	path string
	version
}

type copier struct {
	from, to *store
	rewrite  Rewrite
	done     map[placed]version
	// newer holds what was last copied at each place. It stands in for a version that is lost,
	// which would otherwise seem to have been deleted and made again.
	newer map[string]version
}

// branch copies commits, given newest first. One whose list of files is lost is left out.
func (c copier) branch(ctx context.Context, ref string, commits []commit) error {
	var copies []commit
	for _, next := range commits {
		root, err := c.copyFolder("", placed{"", version{next.tree, filemode.Dir}})
		if isLost(err) {
			continue
		} else if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		next.tree = root.hash
		copies = append(copies, next)
	}
	var last commit
	for _, next := range slices.Backward(copies) {
		next.parent = last.hash
		var err error
		if last, err = c.to.putCommit(next); err != nil {
			return err
		}
	}
	if last.hash.IsZero() {
		return nil
	}
	return c.to.point(ref, last.hash)
}

// copy returns the zero version for what is dropped. place is p's path with any shards in it.
func (c copier) copy(place string, p placed) (v version, err error) {
	v, done := c.done[p]
	switch {
	case done:
	case p.mode == filemode.Dir:
		v, err = c.copyFolder(place, p)
	default:
		v, err = c.copyFile(p)
	}
	if isLost(err) {
		return c.newer[place], nil
	} else if err != nil {
		return v, err
	}
	c.done[p], c.newer[place] = v, v
	return v, nil
}

func (c copier) copyFile(p placed) (version, error) {
	content, err := c.from.get(p.hash)
	if err != nil {
		return version{}, err
	}
	kept := c.rewrite(p.path, content)
	if kept == nil {
		return version{}, nil
	}
	hash, err := c.to.put(plumbing.BlobObject, kept)
	return version{hash, p.mode}, notLost(err)
}

func (c copier) copyFolder(place string, p placed) (version, error) {
	entries, err := c.from.entries(p.hash)
	if err != nil {
		return version{}, err
	}
	kept := tree{}
	for name, old := range entries {
		v, err := c.copy(place+"/"+name, placed{join(p.path, name), old})
		if err != nil {
			return version{}, err
		}
		if v.exists() {
			kept[name] = v
		}
	}
	if len(kept) == 0 && p.path != "" {
		return version{}, nil
	}
	v, err := c.to.putEntries(kept)
	return v, notLost(err)
}

// notLost keeps a failure to write the copy from being taken for damage to the original.
func notLost(err error) error {
	if isLost(err) {
		return errors.New(err.Error())
	}
	return err
}
