package history

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/osfs"

	"github.com/mull-agent/mull/internal/files"
)

// disk is the file system under go-git's storage, which itself never syncs. It
// remembers the objects that were written, so that they can be synced together.
type disk struct {
	billy.Filesystem
	// unsynced holds the host paths of the objects that were written since the last sync.
	unsynced []string
	// readErr is the latest failure to open or read a file. go-git would report it as a damaged object.
	readErr error
}

// TempFile always opens the same file, so that crashes leave no more than one behind.
func (d *disk) TempFile(_, _ string) (billy.File, error) {
	return d.OpenFile(d.Join("objects", "incoming"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

// Rename is how go-git puts a new object in its place.
func (d *disk) Rename(from, to string) error {
	if err := d.Filesystem.Rename(from, to); err != nil {
		return err
	}
	d.unsynced = append(d.unsynced, filepath.Join(d.Root(), to))
	return nil
}

// Lstat reports an empty file as missing. A power cut can leave one where an
// object was not synced yet, and go-git would never write that object again.
func (d *disk) Lstat(name string) (fs.FileInfo, error) {
	info, err := d.Filesystem.Lstat(name)
	if err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		return nil, fs.ErrNotExist
	}
	return info, err
}

// Open notes in readErr whatever goes wrong with a file that exists.
func (d *disk) Open(name string) (billy.File, error) {
	// d.Filesystem.Open would stat every folder on the path, which slows a walk through the history.
	file, err := osfs.Default.Open(filepath.Join(d.Root(), name))
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			d.readErr = err
		}
		return nil, err
	}
	return openFile{file, d}, nil
}

type openFile struct {
	billy.File
	disk *disk
}

func (f openFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		f.disk.readErr = err
	}
	return n, err
}

// sync makes the objects that were written durable.
func (d *disk) sync() error {
	if err := files.SyncAll(d.unsynced); err != nil {
		return err
	}
	d.unsynced = nil
	return nil
}
