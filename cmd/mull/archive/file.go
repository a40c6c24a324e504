package archive

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/files"
)

const partial = ".partial"

// Create makes a file that only its owner can read, and that appears only once it is whole.
func Create(path string, write func(io.Writer) error) error {
	if err := os.Remove(path + partial); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	f, err := os.OpenFile(path+partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = errors.Join(write(f), f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return files.Sync(filepath.Dir(path))
}

// Dailies are the daily archives of one home.
type Dailies struct {
	Dir string
	// Home is its id, which keeps homes that share a folder from rotating each other's archives.
	Home string
}

func (d Dailies) name(date string) string { return "daily-" + d.Home[:8] + "-" + date + Suffix }

// List returns their paths, oldest first, with those of any that were cut short.
func (d Dailies) List() (paths []string, err error) {
	entries, err := os.ReadDir(d.Dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		// The pattern is fixed, so it cannot be malformed.
		if ours, _ := filepath.Match(d.name("????-??-??"), strings.TrimSuffix(entry.Name(), partial)); ours {
			paths = append(paths, filepath.Join(d.Dir, entry.Name()))
		}
	}
	return paths, err
}

// Make makes the archive of a day, unless it is there. Only then does it remove older ones, down to keep in all.
func (d Dailies) Make(day time.Time, keep int, write func(io.Writer) error) error {
	if err := os.MkdirAll(d.Dir, 0o700); err != nil {
		return err
	}
	today := filepath.Join(d.Dir, d.name(day.Format(time.DateOnly)))
	if !exists(today) {
		if err := Create(today, write); err != nil {
			return err
		}
	}
	paths, err := d.List()
	for _, path := range slices.Backward(paths) {
		switch {
		case path == today:
		case keep > 1 && !strings.HasSuffix(path, partial):
			keep--
		default:
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}
