package reload

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools"
	"github.com/mull-agent/mull/tools/history"
)

// origin is that of the observations that tell the mind of an undo.
const origin = "history"

// Shipped returns this release's built-in files, by their paths in the mind.
func Shipped() (map[string][]byte, error) {
	files := map[string][]byte{}
	var err error
	for _, part := range []fs.FS{thinkers.Shipped(), tools.Shipped()} {
		err = errors.Join(err, fs.WalkDir(part, "builtin", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[strings.TrimPrefix(name, "builtin/")], err = fs.ReadFile(part, name)
			}
			return err
		}))
	}
	return files, err
}

func (r *Reloader) install() (c history.Change, kept []string, err error) {
	files, err := Shipped()
	if err != nil {
		return c, nil, err
	}
	return r.History.Install(files, history.Stamp{By: event.Kernel, Note: "release " + r.Release})
}

// upgrade brings the built-in files that were never edited up to this release.
func (r *Reloader) upgrade(ctx context.Context) error {
	var kept []string
	_, err := r.edit(ctx, func() (c history.Change, err error) {
		c, kept, err = r.install()
		return c, err
	})
	if err != nil || len(kept) == 0 {
		return err
	}
	return r.Owner.Tell(ctx, event.Owner, "", "This release of mull changes built-in files that were edited here, so they were left as they are: "+
		history.Some(kept)+". `mull diff --shipped PATH` shows the difference, and `mull revert --shipped PATH` takes the release's version.")
}

// isEssential reports whether a built-in file is one that the kernel cannot do without.
func isEssential(name string) bool {
	return name == thinkers.Persona || files.Within(name, "thinkers")
}

// restoreEssentials puts back the last good version of each essential file that
// has gone, or has become something that cannot be read. cause is the change that did it.
func (r *Reloader) restoreEssentials(ctx context.Context, cause history.Change) error {
	shipped, err := Shipped()
	if err != nil {
		return err
	}
	gone := map[string][]byte{}
	for name, content := range shipped {
		if !isEssential(name) || !r.vanished(name) {
			continue
		}
		if good, _ := r.Thinkers.Library.File(name); good.Source != nil { // whatever is wrong with the present one
			content = good.Source
		}
		gone[name] = content
	}
	if len(gone) == 0 {
		return nil
	}
	_, restored, err := r.History.Repair(gone, history.Stamp{By: event.Kernel, Note: "restore essential files"})
	if err != nil || len(restored) == 0 {
		return err
	}
	names := history.Some(restored)
	words := "Essential files of my mind had gone, and were restored: " + names + "."
	if len(cause.Paths) > len(restored) {
		words += fmt.Sprintf(" Change %s touched %s in all; `mull revert %[1]s` brings back the rest.", cause.ID, text.Count(len(cause.Paths), "file"))
	}
	// The mind sees the owner's notices too.
	return r.Owner.Tell(ctx, event.Owner, "restored:"+r.Stream.Clock().Now().Format("2006-01-02T15:")+names, words)
}

func (r *Reloader) vanished(name string) bool {
	_, err := r.Mind.Read(name, 0)
	return err != nil && !errors.Is(err, files.ErrTooLarge) && !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.ENFILE)
}

// shapesTurns reports whether a file is part of how the agent works, rather than of what it knows or works on.
func shapesTurns(name string) bool {
	return slices.ContainsFunc([]string{thinkers.Persona, "thinkers", "tools", "skills"}, func(dir string) bool { return files.Within(name, dir) })
}

// RollBack undoes the agent's edits to itself, if turns keep failing and no good one has followed them.
func (r *Reloader) RollBack(ctx context.Context) error {
	first, err := r.firstSuspect()
	if err != nil || first == "" {
		return err
	}
	c, err := r.edit(ctx, func() (history.Change, error) {
		by := history.Stamp{By: event.Kernel, Note: "roll back " + first}
		return r.History.Revert(history.Target{ID: first, Onward: true}, history.Undo{Stamp: by, Force: true, Only: shapesTurns})
	})
	if err != nil || c.ID == "" {
		return err
	}
	words := fmt.Sprintf("My turns kept failing after I edited %s (change %s), so the edit was rolled back. "+
		"If it was not the cause, `mull revert %s` brings it back.", c.Files(), first, c.ID)
	return errors.Join(r.Owner.Tell(ctx, event.Owner, "", words),
		r.Stream.Record(event.Event{Type: event.Observation, Origin: origin, Wake: true, Text: "You are as you were before " + first + "."}))
}

// firstSuspect returns the id of the oldest change to roll back, or "".
func (r *Reloader) firstSuspect() (first string, err error) {
	const lookBack = 100
	since := r.lastTurns().suspects()
	if since == 0 {
		return "", nil
	}
	changes, err := r.History.Changes(lookBack, "")
	for _, c := range changes {
		if !slices.ContainsFunc(c.Paths, shapesTurns) {
			continue
		}
		if c.Command < since {
			break // it has proved itself, or is not the agent's
		}
		first = c.ID
	}
	return first, err
}
