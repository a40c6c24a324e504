package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
)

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
