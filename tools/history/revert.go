package history

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/mull-agent/mull/internal/files"
)

// Undo says who undoes something, and how. The caller has recorded whatever changed before.
type Undo struct {
	Stamp
	// Force gives up later edits that are in the way, and replaces files that the history left out.
	Force bool
	// Only, if set, picks the files to touch.
	Only func(file string) bool
}

// Revert undoes its target. If that would lose a later edit, it touches nothing. Unless it is forced,
// it leaves alone the files that are no longer followed, and names them in the change's notes.
func (h *History) Revert(t Target, u Undo) (c Change, err error) {
	err = h.with(func() error {
		c, err = h.revert(t, u)
		return err
	})
	return c, err
}

func (h *History) revert(t Target, u Undo) (Change, error) {
	changed, notes, err := h.editsOf(t)
	if err != nil {
		return Change{}, err
	}
	want := tree{}
	var unfollowed []string
	for _, name := range changed.paths() {
		e := changed[name]
		now := h.files[name]
		switch {
		case u.Force:
		case !h.follows(name):
			unfollowed = append(unfollowed, name)
			continue
		case now != e.after && now != e.before:
			return Change{}, fmt.Errorf("nothing was undone: %s has changed since %s; "+
				"revert the later changes first (`mull changes %[1]s`), edit it by hand, "+
				"or add --force to give them up", name, t.ID)
		}
		want[name] = e.before
	}
	if len(unfollowed) > 0 {
		why := Some(unfollowed) + " is no longer followed, being too large for the history or in a repository, " +
			"so its contents would be lost; move it, or add --force"
		if len(want) == 0 {
			return Change{}, errors.New("nothing was undone: " + why)
		}
		notes = append(notes, "Not undone: "+why+".")
	}
	c, err := h.restore(want, u)
	c.Notes = notes
	return c, err
}

// Repair writes built-in files, whatever is in their way, even if they are
// recorded as they should be. It leaves those that are new in this release to Install.
func (h *History) Repair(contents map[string][]byte, by Stamp) (c Change, repaired []string, err error) {
	err = h.with(func() error {
		c, repaired, err = h.repair(contents, by)
		return err
	})
	return c, repaired, err
}

func (h *History) repair(contents map[string][]byte, by Stamp) (c Change, repaired []string, err error) {
	_, installed, err := h.store.checkOut(shippedRef)
	if err != nil {
		return c, nil, err
	}
	want, err := h.putFiles(contents)
	if err != nil {
		return c, nil, err
	}
	if len(installed) > 0 { // a history that has started afresh does not know what was installed
		maps.DeleteFunc(want, func(name string, _ version) bool { return !installed[name].exists() })
	}
	c, err = h.apply(want, Undo{Stamp: by, Force: true})
	return c, sortedKeys(want), err
}

// putFiles stores contents. One that starts with #! is executable.
func (h *History) putFiles(contents map[string][]byte) (tree, error) {
	versions := tree{}
	for name, content := range contents {
		hash, err := h.store.put(plumbing.BlobObject, content)
		if err != nil {
			return nil, err
		}
		versions[name] = version{hash, modeOf(bytes.HasPrefix(content, []byte("#!")))}
	}
	return versions, nil
}

// restore is apply, for only those files that differ from what is wanted.
func (h *History) restore(want tree, u Undo) (Change, error) {
	maps.DeleteFunc(want, func(name string, v version) bool {
		excluded := u.Only != nil && !u.Only(name)
		return excluded || (v == h.files[name] && h.follows(name))
	})
	return h.apply(want, u)
}

// apply gives files the versions that are wanted. It records what it did, even if it fails part of the way.
func (h *History) apply(want tree, u Undo) (Change, error) {
	var paths []string
	for name, v := range want {
		if !v.exists() {
			paths = append(paths, name)
		}
	}
	for name, v := range want { // after the removals, since a file may take a folder's place
		if v.exists() {
			paths = append(paths, name)
		}
	}
	writeErr := h.k.Mind.Do(func(root *os.Root) error {
		for _, name := range paths {
			info, err := root.Lstat(name)
			unrecorded := err == nil && info.Mode().IsRegular() && !h.files[name].exists()
			if unrecorded && !u.Force {
				return fmt.Errorf("nothing was undone: %s is too large for the history or in a repository, "+
					"so it would be lost; move it, or add --force", name)
			}
		}
		for _, name := range paths {
			if err := h.write(root, name, want[name], u.Force); err != nil {
				return fmt.Errorf("restoring %s: %w", name, err)
			}
		}
		return nil
	})
	c, err := h.record(u.Stamp)
	return c, errors.Join(writeErr, err)
}

// write replaces or removes one file. A link on the way to it is replaced, never followed.
func (h *History) write(root *os.Root, name string, v version, force bool) error {
	content, err := h.store.content(v)
	if err != nil {
		return err
	}
	if err := makeFolder(root, path.Dir(name)); err != nil {
		return err
	}
	info, statErr := root.Lstat(name)
	switch {
	case statErr != nil: // nothing is in the way
	case info.IsDir() && force:
		err = root.RemoveAll(name)
	case info.IsDir() || !v.exists():
		err = root.Remove(name)
	}
	if err != nil {
		return err
	}
	if !v.exists() {
		removeEmpty(root, path.Dir(name))
		return nil
	}
	dir := files.RootDisk{Root: root, Mode: fs.FileMode(v.mode).Perm()}
	temp := files.TempName(name)
	if v.mode != filemode.Symlink {
		return files.Replace(dir, temp, name, files.From(bytes.NewReader(content)))
	}
	if err := root.Symlink(string(content), temp); err != nil {
		return err
	}
	return files.Publish(dir, temp, name)
}

// removeEmpty removes dir and those above it, as far as they are empty. A top-level folder stays.
func removeEmpty(root *os.Root, dir string) {
	for strings.Contains(dir, "/") && root.Remove(dir) == nil {
		dir = path.Dir(dir)
	}
}

// makeFolder makes dir and those above it real, usable folders, in place of any link or file.
func makeFolder(root *os.Root, dir string) error {
	if dir == "." {
		return nil
	}
	if err := makeFolder(root, path.Dir(dir)); err != nil {
		return err
	}
	info, err := root.Lstat(dir)
	switch {
	case err != nil:
		return root.Mkdir(dir, 0o755)
	case !info.IsDir():
		if err := root.Remove(dir); err != nil {
			return err
		}
		return root.Mkdir(dir, 0o755)
	case info.Mode().Perm()&0o700 != 0o700:
		return root.Chmod(dir, info.Mode().Perm()|0o700)
	}
	return nil
}

// Started reports whether a release has been installed.
func (h *History) Started() bool { return exists(filepath.Join(h.store.dir, shippedRef)) }

// Install brings in a release's built-in files. It changes only those that are
// as the last release left them, and lists the edited ones that the release
// would have changed. The caller has recorded whatever changed before.
func (h *History) Install(shipped map[string][]byte, by Stamp) (c Change, kept []string, err error) {
	if err := os.MkdirAll(string(h.k.Mind), 0o755); err != nil {
		return c, nil, err
	}
	err = h.with(func() error {
		c, kept, err = h.install(shipped, by)
		return err
	})
	return c, kept, err
}

func (h *History) install(shipped map[string][]byte, by Stamp) (c Change, kept []string, err error) {
	_, last, err := h.store.checkOut(shippedRef)
	if err != nil {
		return c, nil, err
	}
	next, err := h.putFiles(shipped)
	if err != nil {
		return c, nil, err
	}
	changed := editsBetween(last, next)
	if len(changed) == 0 {
		return c, nil, nil
	}
	want := tree{}
	for _, name := range changed.paths() {
		e := changed[name]
		now := h.files[name]
		switch {
		case now == e.before && h.follows(name) && (now.exists() || !h.k.Mind.Has(name)):
			want[name] = e.after
		case now != e.after && now.exists() && e.after.exists():
			kept = append(kept, name)
		}
	}
	if c, err = h.restore(want, Undo{Stamp: by}); err != nil {
		return c, kept, err
	}
	release := Change{ID: "release", Time: h.k.Clock.Now().UTC(), Stamp: by}
	_, err = h.store.advance(shippedRef, commit{Change: release}, next)
	return c, kept, err
}

// fromShipped returns how the built-in files at or under path have been edited.
func (h *History) fromShipped(path string) (edits, error) {
	_, shipped, err := h.store.checkOut(shippedRef)
	if err != nil {
		return nil, err
	}
	then, now := tree{}, tree{}
	for name, v := range shipped {
		if files.Within(name, path) {
			then[name] = v
			now[name] = h.files[name]
		}
	}
	if len(then) == 0 {
		return nil, fmt.Errorf("%q is not a built-in file; `mull diff --shipped` shows all that differ", path)
	}
	changed := editsBetween(then, now)
	for name, v := range then {
		if !h.follows(name) {
			changed[name] = edit{v, now[name]}
		}
	}
	return changed, nil
}
