package archive

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/loop/jobs"
)

// InUse says what a home holds besides the mind's built-in files, or "". What cannot be read counts.
func InUse(h home.Home, builtIn map[string][]byte) (used string) {
	for _, part := range []string{"mind", "desk", "private"} {
		err := fs.WalkDir(os.DirFS(h.Path(part)), ".", func(name string, entry fs.DirEntry, err error) error {
			if errors.Is(err, fs.ErrNotExist) || (err == nil && entry.IsDir()) {
				return nil
			}
			if want, known := builtIn[name]; known && part == "mind" {
				if have, err := files.Folder(h.Path(part)).Read(name, int64(len(want))); err == nil && bytes.Equal(have, want) {
					return nil
				}
			}
			used = "with " + path.Join(part, name)
			return fs.ErrExist
		})
		if err != nil {
			return used
		}
	}
	if hasLived(h) {
		return "with a past"
	}
	return ""
}

// hasLived reports whether the stream holds more than bookkeeping. One that cannot be read may.
func hasLived(h home.Home) bool {
	s, err := stream.Open(stream.Options{FS: stream.Dir(h.Path("stream")), Clock: clock.System{}})
	if err != nil {
		return true
	}
	defer func() { _ = s.Close() }() // nothing was appended
	for e, err := range s.Scan(1) {
		if err != nil || e.Actor == event.Owner || slices.Contains([]string{event.Message, event.Say, event.Thought, event.Command, jobs.Started}, e.Type) {
			return true
		}
	}
	return false
}
