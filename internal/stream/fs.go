package stream

import (
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/mull-agent/mull/internal/files"
)

// FS is the folder that a stream lives in. Names use slashes. Tests replace it
// with one that loses what was not synced.
type FS interface {
	// Open takes the flags of os.OpenFile. Creating a file creates its folder.
	Open(name string, flag int) (File, error)
	// List returns the sorted names in a folder.
	List(dir string) ([]string, error)
	Rename(from, to string) error
	Remove(name string) error
	SyncDir(dir string) error
}

// File is an open file of an FS.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	Sync() error
}

// Dir is a real folder.
type Dir string

func (d Dir) path(name string) string { return filepath.Join(string(d), filepath.FromSlash(name)) }

// Open implements FS.
func (d Dir) Open(name string, flag int) (File, error) {
	if flag&os.O_CREATE != 0 {
		if err := makeDir(d.path(path.Dir(name))); err != nil {
			return nil, err
		}
	}
	f, err := os.OpenFile(d.path(name), flag, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

// makeDir creates a folder and its parents so that they survive a power cut.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return Dir(filepath.Dir(dir)).SyncDir(".")
}

// List implements FS.
func (d Dir) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(d.path(dir))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Rename implements FS.
func (d Dir) Rename(from, to string) error { return os.Rename(d.path(from), d.path(to)) }

// Remove implements FS.
func (d Dir) Remove(name string) error { return os.Remove(d.path(name)) }

// SyncDir implements FS.
func (d Dir) SyncDir(dir string) error {
	f, err := os.Open(d.path(dir))
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// disk adapts an FS to files.Disk.
type disk struct{ FS }

// Create overwrites a file that a crash left behind.
func (d disk) Create(name string) (files.File, error) {
	f, err := d.Open(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return nil, err
	}
	return sequential{f, io.NewOffsetWriter(f, 0)}, nil
}

// sequential is a File that is written from its start.
type sequential struct {
	File
	io.Writer
}

// writeTemp makes a synced file named name + ".tmp", ready to be published.
func writeTemp(fsys FS, name string, content io.Reader) (temp string, size int64, err error) {
	temp = name + ".tmp"
	err = files.Stage(disk{fsys}, temp, func(w io.Writer) (err error) {
		size, err = io.Copy(w, content)
		return err
	})
	return temp, size, err
}

func publish(fsys FS, temp, name string) error { return files.Publish(disk{fsys}, temp, name) }

func replace(fsys FS, name string, content io.Reader) error {
	return files.Replace(disk{fsys}, name+".tmp", name, files.From(content))
}
