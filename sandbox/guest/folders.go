package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// folders are those of a guest on a worker. They last only as long as it does.
type folders struct {
	temporary string
	// borrowed holds the lock on each folder at the root that is in use.
	borrowed []*os.File
}

// useOwnFolders makes a desk, a mind and a HOME, and puts them in the setup.
func (g *guest) useOwnFolders() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	temporary, err := os.MkdirTemp("", "mull-job-")
	if err != nil {
		return fmt.Errorf("the job has nowhere to work (%w); give the guest a /tmp, or set TMPDIR", err)
	}
	g.folders = &folders{temporary: temporary}
	desk, deskErr := g.folders.find("desk")
	mind, mindErr := g.folders.find("mind")
	home := filepath.Join(temporary, "home")
	g.setup.Dir = desk
	g.setup.Path = []string{mind + "/tools", home + "/.local/bin"}
	g.setup.Env = append(g.setup.Env, "MULL_MIND="+mind, "MULL_DESK="+desk, "HOME="+home)
	return errors.Join(deskErr, mindErr, os.Mkdir(home, 0o700))
}

// find prefers /desk or /mind, since those are the paths that the agent knows from its sandbox.
func (f *folders) find(name string) (string, error) {
	if f.borrow("/" + name) {
		return "/" + name, nil
	}
	path := filepath.Join(f.temporary, name)
	return path, os.Mkdir(path, 0o700)
}

// borrow takes a folder if it is there, writable, empty and not another guest's.
func (f *folders) borrow(path string) bool {
	dir, err := os.Open(path)
	if err != nil {
		return false
	}
	if unix.Access(path, unix.W_OK) == nil && unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
		if entries, err := os.ReadDir(path); err == nil && len(entries) == 0 {
			f.borrowed = append(f.borrowed, dir)
			return true
		}
	}
	closeAll(dir)
	return false
}

// remove leaves the worker as the guest found it.
func (f *folders) remove() error {
	errs := []error{removeAll(f.temporary)}
	for _, dir := range f.borrowed {
		entries, err := os.ReadDir(dir.Name())
		for _, entry := range entries {
			errs = append(errs, removeAll(filepath.Join(dir.Name(), entry.Name())))
		}
		errs = append(errs, err, dir.Close())
	}
	return errors.Join(errs...)
}

// removeAll also removes read-only folders, such as Go's module cache.
func removeAll(root string) error {
	if os.RemoveAll(root) == nil {
		return nil
	}
	err := filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			return os.Chmod(path, 0o700)
		}
		return err
	})
	return errors.Join(err, os.RemoveAll(root))
}
