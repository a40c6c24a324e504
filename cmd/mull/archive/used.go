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
	isBuiltIn := func(name string) bool {
		want, known := builtIn[name]
		if !known {
			return false
		}
		have, err := files.Folder(h.Path("mind")).Read(name, int64(len(want)))
		return err == nil && bytes.Equal(have, want)
	}
	for _, part := range []string{"mind", "desk", "private"} {
		err := fs.WalkDir(os.DirFS(h.Path(part)), ".", func(name string, entry fs.DirEntry, err error) error {
			if errors.Is(err, fs.ErrNotExist) || (err == nil && entry.IsDir()) || (part == "mind" && isBuiltIn(name)) {
				return nil
			}
			used = "with " + path.Join(part, name)
			return fs.ErrExist // which ends the walk
		})
		if err != nil {
			return used
		}
	}
	if hasPast(h) {
		return "with a past"
	}
	return ""
}

// hasPast reports whether the stream holds more than bookkeeping. One that cannot be read is taken to.
func hasPast(h home.Home) bool {
	s, err := stream.Open(stream.Options{FS: stream.Dir(h.Path("stream")), Clock: clock.System{}})
	if err != nil {
		return true
	}
	defer func() { _ = s.Close() }() // nothing was appended
	signsOfUse := []string{event.Message, event.Say, event.Thought, event.Command, jobs.Started}
	for e, err := range s.Scan(1) {
		if err != nil || e.Actor == event.Owner || slices.Contains(signsOfUse, e.Type) {
			return true
		}
	}
	return false
}
