package archive

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
)

// An import is prepared in staging. Renaming that to ready commits it.
const (
	staging = "import.tmp"
	ready   = "import.ready"
	// Within either: the new home, what it displaces, and the name under which to keep that.
	fresh, displaced, keepAs = "home", "displaced", "keep-as"

	indexFile = "index.db"
)

// Parts lists the folders that an import replaces.
func Parts() []string { return []string{"stream", "history", "mind", "desk", "private"} }

// Replaced starts the name of the folder in a home that keeps what an import displaced.
const Replaced = "replaced-"

// Stage is a new home in the making. Whoever uses one holds the real home's locks.
type Stage struct {
	// Home reads the real home's settings. Unpacked is an empty folder beside it.
	Home     home.Home
	Unpacked string
	real     home.Home
}

// NewStage clears away any import that was cut short before it was whole, and begins another.
func NewStage(h home.Home) (*Stage, error) {
	s := &Stage{Home: home.Home(h.Path(staging + "/" + fresh)), Unpacked: h.Path(staging + "/unpacked"), real: h}
	if err := s.Discard(); err != nil {
		return nil, err
	}
	for _, dir := range []string{string(s.Home), s.Unpacked} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	for _, name := range kernel.SettingsFiles() {
		if err := os.Symlink(h.Path(name), s.Home.Path(name)); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Discard removes whatever has not been committed.
func (s *Stage) Discard() error { return os.RemoveAll(s.real.Path(staging)) }

// Adopt makes the parts of an unpacked mull archive those of the new home.
func (s *Stage) Adopt() error {
	for _, part := range Parts() {
		if err := move(filepath.Join(s.Unpacked, part), s.Home.Path(part)); err != nil {
			return err
		}
	}
	return nil
}

// Commit swaps the new home in. What it displaces is kept in a folder of the name keep, or with "" removed.
func (s *Stage) Commit(keep string) error {
	dir := s.real.Path(staging)
	if err := os.Mkdir(filepath.Join(dir, displaced), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, keepAs), []byte(keep), 0o600); err != nil {
		return err
	}
	// Every part is made to exist, so that Finish can take one that is missing for one that it has moved.
	for _, part := range Parts() {
		if err := os.MkdirAll(s.Home.Path(part), 0o700); err != nil {
			return err
		}
	}
	if err := files.SyncTree(string(s.Home)); err != nil {
		return err
	}
	if err := files.SyncAll([]string{filepath.Join(dir, keepAs)}); err != nil {
		return err
	}
	if err := renameDurably(dir, s.real.Path(ready)); err != nil {
		return err
	}
	return Finish(s.real)
}

// Unfinished reports whether an import was committed, and is not yet all in place.
func Unfinished(h home.Home) bool { return exists(h.Path(ready)) }

// Finish puts a committed import in place, if there is one. It can be cut short
// and run again. The caller holds the stream's lock.
func Finish(h home.Home) error {
	if !Unfinished(h) {
		return nil
	}
	in := func(names ...string) string { return filepath.Join(h.Path(ready), filepath.Join(names...)) }
	for _, part := range Parts() {
		if !exists(in(fresh, part)) {
			continue
		}
		if !exists(in(displaced, part)) {
			if err := move(h.Path(part), in(displaced, part)); err != nil {
				return err
			}
		}
		// A command that was refused in between may have left an empty folder.
		if err := os.RemoveAll(h.Path(part)); err != nil {
			return err
		}
		if err := os.Rename(in(fresh, part), h.Path(part)); err != nil {
			return err
		}
	}
	if err := index.Remove(h.Path(indexFile)); err != nil {
		return err
	}
	keep, err := os.ReadFile(in(keepAs))
	if err != nil {
		return err
	}
	if len(keep) > 0 {
		if err := move(in(displaced), h.Path(string(keep))); err != nil {
			return err
		}
	}
	if err := move(in(fresh, indexFile), h.Path(indexFile)); err != nil {
		return err
	}
	if err := renameDurably(h.Path(ready), h.Path(staging)); err != nil {
		return err
	}
	return os.RemoveAll(h.Path(staging))
}

func renameDurably(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return files.Sync(filepath.Dir(to))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// move renames a path, and does nothing if there is none.
func move(from, to string) error {
	if !exists(from) {
		return nil
	}
	return os.Rename(from, to)
}
