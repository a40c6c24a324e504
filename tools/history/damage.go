package history

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/mull-agent/mull/internal/text"
)

// maxDamage bounds a report on a history that is damaged throughout.
const maxDamage = 100

// isLost reports whether an error in reading an object will not pass, as a lack of descriptors does.
func isLost(err error) bool {
	lasting := []error{errDamaged, syscall.EISDIR, syscall.ENOTDIR, syscall.EIO, fs.ErrPermission}
	return slices.ContainsFunc(lasting, func(cause error) bool { return errors.Is(err, cause) })
}

// Verify reads every recorded version in a history's folder, and describes what cannot be read.
// It only reads, so it may run beside the daemon. A history that has not begun is whole.
func Verify(ctx context.Context, dir string) (damage []string, err error) {
	c := checker{store: newStore(dir), seen: map[plumbing.Hash]bool{}}
	if !exists(filepath.Join(dir, mainRef)) && exists(filepath.Join(dir, shippedRef)) {
		c.damage = append(c.damage, mainRef+" is missing")
	}
	for _, ref := range []string{mainRef, shippedRef} {
		if err := c.branch(ctx, ref); err != nil {
			return c.damage, err
		}
	}
	return c.damage, nil
}

type checker struct {
	store  *store
	seen   map[plumbing.Hash]bool
	damage []string
}

// note keeps damage for the report, and returns any other error.
func (c *checker) note(what string, err error) error {
	if !isLost(err) {
		return err
	}
	if len(c.damage) < maxDamage {
		c.damage = append(c.damage, what+" cannot be read")
	}
	return nil
}

func (c *checker) branch(ctx context.Context, ref string) error {
	what := "the newest change in " + ref
	next, err := c.store.tip(ref)
	for err == nil && !next.hash.IsZero() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := c.object(next.ID, placed{"", version{next.tree, filemode.Dir}}); err != nil {
			return err
		}
		what = "the change before " + next.ID
		next, err = c.store.commit(next.parent)
	}
	return c.note(what, err)
}

func (c *checker) object(change string, p placed) error {
	if c.seen[p.hash] {
		return nil
	}
	c.seen[p.hash] = true
	what := fmt.Sprintf("mind/%s as of %s", p.path, change)
	if p.mode != filemode.Dir {
		_, err := c.store.get(p.hash)
		return c.note(what, err)
	}
	entries, err := c.store.entries(p.hash)
	if err != nil {
		return c.note(what, err)
	}
	for name, v := range entries {
		if err := c.object(change, placed{join(p.path, name), v}); err != nil {
			return err
		}
	}
	return nil
}

// with calls use with the history loaded. If use meets damage, that is mended, and use is called again.
func (h *History) with(use func() error) error {
	if err := h.lock(); err != nil {
		return err
	}
	defer h.mu.Unlock()
	if err := use(); !isLost(err) {
		return err
	}
	if _, err := h.mendIfDamaged(context.Background()); err != nil {
		return err
	}
	return use()
}

// Mend keeps all of a damaged history that can be read, and returns what could not be.
func (h *History) Mend(ctx context.Context) (damage []string, err error) {
	if err := h.lock(); err != nil {
		return nil, err
	}
	defer h.mu.Unlock()
	return h.mendIfDamaged(ctx)
}

func (h *History) mendIfDamaged(ctx context.Context) (damage []string, err error) {
	if damage, err = Verify(ctx, h.store.dir); err != nil || len(damage) == 0 {
		return nil, err
	}
	if err := h.mend(ctx); err != nil {
		return damage, err
	}
	return damage, h.load()
}

// mend rewrites the history from the objects that are sound. The caller then loads it again.
func (h *History) mend(ctx context.Context) error {
	sound, removed, err := h.store.sift(ctx)
	if err != nil {
		return err
	}
	// What the mind still holds is stored again, so that only past versions can be lost.
	clear(h.seen)
	present, err := h.scan()
	if err == nil {
		_, err = h.store.putTree(present)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !isLost(err) {
		return err
	}
	if err := h.replace(ctx, h.store.salvage(sound), unchanged); err != nil {
		return err
	}
	h.k.Log.Error(fmt.Sprintf("the history of mind/ was damaged (%s could not be read) and has been mended; "+
		"some past versions may be lost", text.Count(max(removed, 1), "object")))
	return nil
}

// sift removes the objects that are damaged, so that they can be stored again. It returns the changes, newest first.
func (s *store) sift(ctx context.Context) (changes []commit, removed int, err error) {
	names, err := fs.Glob(os.DirFS(s.dir), "objects/??/*")
	if err != nil {
		return nil, 0, err
	}
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return nil, 0, err
		}
		hash := plumbing.NewHash(filepath.Base(filepath.Dir(name)) + filepath.Base(name))
		object, err := s.object(hash)
		switch {
		case isLost(err):
			removed++
			if err := os.RemoveAll(filepath.Join(s.dir, name)); err != nil && !isLost(err) {
				return nil, 0, err
			}
		case err != nil:
			return nil, 0, err
		case object.Type() == plumbing.CommitObject:
			if c, err := s.commit(hash); err == nil && number(c.ID) >= 0 {
				changes = append(changes, c)
			}
		}
	}
	slices.SortFunc(changes, func(a, b commit) int { return number(b.ID) - number(a.ID) })
	return changes, removed, nil
}

// salvage returns the chain of changes, newest first. Where a link is lost, it goes on with the next older change.
func (s *store) salvage(sound []commit) (chain []commit) {
	next, err := s.tip(mainRef)
	for len(sound) > 0 {
		if err != nil || (next.hash.IsZero() && len(chain) == 0) {
			next = sound[0]
		}
		if next.hash.IsZero() {
			break
		}
		chain = append(chain, next)
		for len(sound) > 0 && number(sound[0].ID) >= number(next.ID) {
			sound = sound[1:]
		}
		next, err = s.commit(next.parent)
	}
	return chain
}
