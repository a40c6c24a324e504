package history

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// Folders beside the history's own.
const (
	newSuffix     = ".new"
	oldSuffix     = ".old"
	damagedSuffix = ".damaged"
)

// everything is a number of commits that leaves none out.
const everything = -1

// Rewrite returns what stays of one version of a file, or nil if it goes.
type Rewrite = func(path string, content []byte) []byte

// CopyTo writes the whole history, rewritten, into a new folder.
func (h *History) CopyTo(ctx context.Context, dir string, rewrite Rewrite) error {
	if err := h.lock(); err != nil {
		return err
	}
	defer h.mu.Unlock()
	return h.copy(ctx, newStore(dir), everything, rewrite)
}

// Erase rewrites the history in place, so that no object holds the bytes that
// rewrite drops. Change the files in the mind first, or they will be recorded again.
func (h *History) Erase(ctx context.Context, rewrite Rewrite) error {
	if err := h.lock(); err != nil {
		return err
	}
	defer h.mu.Unlock()
	// A damaged history may hold the same text, so it goes even if the rewrite fails.
	return errors.Join(h.replace(ctx, everything, rewrite), os.RemoveAll(h.store.dir+damagedSuffix))
}

// Trim drops the older half of the changes, if the history takes over limit bytes.
func (h *History) Trim(ctx context.Context, limit int64) error {
	if err := h.lock(); err != nil {
		return err
	}
	defer h.mu.Unlock()
	// The files as they are now cannot be dropped, and are not held against the limit.
	for _, s := range h.seen {
		limit += onDisk(s.size)
	}
	size, err := h.store.measure()
	if err != nil || size < limit {
		return err
	}
	n := 0
	for _, err := range h.commits() {
		if err != nil {
			return err
		}
		n++
	}
	const fewestToTrim = 4
	if n < fewestToTrim {
		return nil
	}
	return h.replace(ctx, n/2, func(_ string, content []byte) []byte { return content })
}

// replace copies the newest commits into a new store, which then takes the old one's place.
func (h *History) replace(ctx context.Context, newest int, rewrite Rewrite) error {
	err := h.prepareSwap(ctx, newest, rewrite)
	h.files = nil // so that it is loaded again
	h.store.size = 0
	h.store.disk.unsynced = nil
	return errors.Join(err, h.finishSwap())
}

// prepareSwap makes the new store durable, and then moves the old one aside.
func (h *History) prepareSwap(ctx context.Context, newest int, rewrite Rewrite) error {
	next := newStore(h.store.dir + newSuffix)
	if err := h.copy(ctx, next, newest, rewrite); err != nil {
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

// copy makes a store of the newest commits, and of the shipped files.
func (h *History) copy(ctx context.Context, to *store, newest int, rewrite Rewrite) error {
	var commits []commit
	for c, err := range h.commits() {
		if len(commits) == newest {
			break
		} else if err != nil {
			return err
		}
		commits = append(commits, c)
	}
	if err := os.RemoveAll(to.dir); err != nil {
		return err
	}
	if err := to.create(); err != nil {
		return err
	}
	c := copier{from: h.store, to: to, rewrite: rewrite, done: map[placed]version{}}
	if err := c.branch(ctx, mainRef, commits); err != nil {
		return err
	}
	shipped, err := h.store.tip(shippedRef)
	if err != nil || shipped.hash.IsZero() {
		return err
	}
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
}

func (c copier) branch(ctx context.Context, ref string, commits []commit) error {
	var last commit
	for _, next := range slices.Backward(commits) {
		root, err := c.copy(placed{"", version{next.tree, filemode.Dir}})
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		next.tree = root.hash
		next.parent = last.hash
		if last, err = c.to.putCommit(next); err != nil {
			return err
		}
	}
	if last.hash.IsZero() {
		return nil
	}
	return c.to.point(ref, last.hash)
}

// copy returns the zero version for what is dropped.
func (c copier) copy(p placed) (v version, err error) {
	if v, ok := c.done[p]; ok {
		return v, nil
	}
	if p.mode == filemode.Dir {
		v, err = c.copyFolder(p)
	} else {
		v, err = c.copyFile(p)
	}
	c.done[p] = v
	return v, err
}

func (c copier) copyFile(p placed) (version, error) {
	content, err := c.from.get(p.hash)
	if errors.Is(err, errDamaged) {
		return version{}, nil // it is lost already, which must not stop the rest from being erased
	} else if err != nil {
		return version{}, err
	}
	kept := c.rewrite(p.path, content)
	if kept == nil {
		return version{}, nil
	}
	hash, err := c.to.put(plumbing.BlobObject, kept)
	return version{hash, p.mode}, err
}

func (c copier) copyFolder(p placed) (version, error) {
	entries, err := c.from.entries(p.hash)
	if err != nil {
		return version{}, err
	}
	kept := tree{}
	for name, old := range entries {
		v, err := c.copy(placed{join(p.path, name), old})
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
	return c.to.putEntries(kept)
}
