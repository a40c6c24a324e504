package archive

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/index"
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
	return s, errors.Join(os.MkdirAll(string(s.Home), 0o700), os.Mkdir(s.Unpacked, 0o700),
		os.Symlink(h.Path("config.toml"), s.Home.Path("config.toml")), os.Symlink(h.Path("secrets.env"), s.Home.Path("secrets.env")))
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
	err := errors.Join(os.Mkdir(filepath.Join(dir, displaced), 0o700), os.WriteFile(filepath.Join(dir, keepAs), []byte(keep), 0o600))
	for _, part := range Parts() {
		err = errors.Join(err, os.MkdirAll(s.Home.Path(part), 0o700)) // so that a part that is not here has been moved
	}
	if err != nil {
		return err
	}
	syscall.Sync() //nolint:errcheck // once for all the files; it cannot fail
	if err := errors.Join(os.Rename(dir, s.real.Path(ready)), files.Sync(string(s.real))); err != nil {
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
		if err := errors.Join(os.RemoveAll(h.Path(part)), os.Rename(in(fresh, part), h.Path(part))); err != nil {
			return err
		}
	}
	if err := index.Remove(h.Path(indexFile)); err != nil {
		return err
	}
	keep, err := os.ReadFile(in(keepAs))
	if err == nil && len(keep) > 0 {
		err = move(in(displaced), h.Path(string(keep)))
	}
	if err = errors.Join(err, move(in(fresh, indexFile), h.Path(indexFile))); err != nil {
		return err
	}
	if err := errors.Join(os.Rename(h.Path(ready), h.Path(staging)), files.Sync(string(h))); err != nil {
		return err
	}
	return os.RemoveAll(h.Path(staging))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// move renames what may not exist.
func move(from, to string) error {
	if !exists(from) {
		return nil
	}
	return os.Rename(from, to)
}
