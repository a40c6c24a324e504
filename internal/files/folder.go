// Package files replaces files atomically, and reads and writes in folders that the agent controls.
//
// No path or link leads out of the folder. Only regular files are read, and
// only up to a limit, so a pipe, a device or a huge file cannot block the kernel.
package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
)

// Folder is the host path of such a folder. Names inside it use slashes.
type Folder string

// Within reports whether name is dir or lies under it. Both are clean, and both
// absolute or both relative. It goes by the names alone, and follows no link.
func Within(name, dir string) bool {
	return dir == "." || strings.HasPrefix(name+"/", strings.TrimSuffix(dir, "/")+"/")
}

// Why a file was not read.
var (
	ErrNotRegular = errors.New("it is not a regular file")
	ErrTooLarge   = errors.New("it is too large")
)

// Do calls use with the folder as a root, for what the other methods do not cover.
func (f Folder) Do(use func(*os.Root) error) error {
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return err
	}
	return errors.Join(use(root), root.Close())
}

// Read returns a regular file of at most limit bytes.
func (f Folder) Read(name string, limit int64) (data []byte, err error) {
	err = f.Do(func(root *os.Root) error {
		data, err = ReadIn(root, name, limit)
		return err
	})
	return data, err
}

// ReadIn is Read for a caller that reads many files under one root.
func ReadIn(root *os.Root, name string, limit int64) (data []byte, err error) {
	file, info, err := OpenIn(root, name)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if info.Size() <= limit {
		data, err = io.ReadAll(io.LimitReader(file, limit+1))
	}
	if info.Size() > limit || int64(len(data)) > limit {
		return nil, fmt.Errorf("%s: %w (the limit is %d bytes)", name, ErrTooLarge, limit)
	}
	return data, err
}

// OpenIn opens a regular file under a root, for a caller that bounds its own reading.
func OpenIn(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	info, err := root.Stat(name)
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil, fmt.Errorf("%s: %w", name, ErrNotRegular)
	}
	// It may have become a pipe since, so do not wait, and look again.
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err = file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s: %w", name, ErrNotRegular)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

// Has reports whether anything, even a broken link, is at name.
func (f Folder) Has(name string) bool {
	return f.Do(func(root *os.Root) error {
		_, err := root.Lstat(name)
		return err
	}) == nil
}

// MaxEntries bounds the listing of one folder.
const MaxEntries = 250_000

// Entries lists a folder by name, up to a limit.
func (f Folder) Entries(name string) (entries []fs.DirEntry, err error) {
	err = f.Do(func(root *os.Root) error {
		entries, err = EntriesIn(root, name)
		return err
	})
	return entries, err
}

// EntriesIn is Entries under an open root. Unlike fs.ReadDir, it does not wait on a pipe.
func EntriesIn(root *os.Root, name string) ([]fs.DirEntry, error) {
	dir, err := root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	entries, err := dir.ReadDir(MaxEntries)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, errors.Join(err, dir.Close())
}
