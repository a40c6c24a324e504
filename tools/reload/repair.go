package reload

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/thinkers"
	"github.com/mull-agent/mull/tools"
	"github.com/mull-agent/mull/tools/history"
)

// origin labels the observations that tell the mind of an undo.
const origin = "history"

// Shipped returns this release's built-in files, by their paths in the mind.
func Shipped() (map[string][]byte, error) {
	contents := map[string][]byte{}
	for _, builtin := range []fs.FS{thinkers.Shipped(), tools.Shipped()} {
		err := fs.WalkDir(builtin, "builtin", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			contents[strings.TrimPrefix(name, "builtin/")], err = fs.ReadFile(builtin, name)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return contents, nil
}

func (r *Reloader) install() (c history.Change, kept []string, err error) {
	shipped, err := Shipped()
	if err != nil {
		return c, nil, err
	}
	return r.history.Install(shipped, history.Stamp{By: event.Kernel, Note: "release " + kernel.Version().Version})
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
	words := "This release of mull changes built-in files that were edited here, so they were left as they are: " +
		history.Some(kept) + ". `mull diff --shipped PATH` shows the difference, " +
		"and `mull revert --shipped PATH` takes the release's version."
	return r.k.Inbox.Tell(ctx, event.Owner, "", words)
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
		good, _ := r.thinkers.Library.File(name) // the error is about the file that has gone
		if good.Source != nil {
			content = good.Source
		}
		gone[name] = content
	}
	if len(gone) == 0 {
		return nil
	}
	_, restored, err := r.history.Repair(gone, history.Stamp{By: event.Kernel, Note: "restore essential files"})
	if err != nil || len(restored) == 0 {
		return err
	}
	names := history.Some(restored)
	words := "Some files that I cannot work without had gone, and were restored: " + names + "."
	if len(cause.Paths) > len(restored) {
		words += fmt.Sprintf(" Change %s touched %s in all; `mull revert %[1]s` brings back the rest.",
			cause.ID, text.Count(len(cause.Paths), "file"))
	}
	// The mind sees the owner's notices too.
	return r.k.Inbox.Tell(ctx, event.Owner, "restored:"+r.k.Clock.Now().Format("2006-01-02T15:")+names, words)
}

// vanished reports whether a file has gone, or has become something that cannot be read.
func (r *Reloader) vanished(name string) bool {
	_, err := r.k.Mind.Read(name, 0)
	present := err == nil || errors.Is(err, files.ErrTooLarge)
	outOfDescriptors := errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
	return !present && !outOfDescriptors
}

// shapesTurns reports whether a file is part of how the agent works, rather than of what it knows or works on.
func shapesTurns(name string) bool {
	places := []string{thinkers.Persona, "thinkers", "tools", "skills"}
	return slices.ContainsFunc(places, func(place string) bool { return files.Within(name, place) })
}

// rollBack undoes the agent's edits to itself, if turns keep failing and no good one has followed them.
func (r *Reloader) rollBack(ctx context.Context) error {
	first, err := r.firstSuspect()
	if err != nil || first == "" {
		return err
	}
	c, err := r.edit(ctx, func() (history.Change, error) {
		by := history.Stamp{By: event.Kernel, Note: "roll back " + first}
		undo := history.Undo{Stamp: by, Force: true, Only: shapesTurns}
		return r.history.Revert(history.Target{ID: first, Onward: true}, undo)
	})
	if err != nil || c.ID == "" {
		return err
	}
	words := fmt.Sprintf("I kept failing after I edited %s (change %s), so the edit was rolled back. "+
		"If it was not the cause, `mull revert %s` brings it back.", c.Files(), first, c.ID)
	ownerErr := r.k.Inbox.Tell(ctx, event.Owner, "", words)
	mindErr := r.k.Stream.Record(event.Event{
		Type: event.Observation, Origin: origin, Wake: true, Text: "You are as you were before " + first + ".",
	})
	return errors.Join(ownerErr, mindErr)
}

// firstSuspect returns the id of the oldest change to roll back, or "".
func (r *Reloader) firstSuspect() (first string, err error) {
	const lookBack = 100
	since := r.lastTurns().suspectSince()
	if since == 0 {
		return "", nil
	}
	changes, err := r.history.ChangesTo(lookBack, shapesTurns)
	for _, c := range changes {
		if c.Command < since {
			break // a good turn has followed it, or it is not the agent's
		}
		first = c.ID
	}
	return first, err
}

const (
	// lateChangeWindow is how long after a block's end a change is still taken to be its own.
	lateChangeWindow = 3 * time.Second
	// An edit is rolled back once maxFailures turns in a row have failed after it.
	maxFailures = 3
)

// turns is a fold of what the Reloader needs to know of the mind's turns: which
// block ran last, and whether turns have been failing.
type turns struct {
	// Block is the latest one. Ended is zero while it runs, and Detached is set if it became a job.
	Block    history.Stamp
	Ended    time.Time
	Detached bool

	// Replied is the last event of the mind's last reply, and Failures counts the attempts since.
	Replied  int64
	Failures int
	// Acted is its last say, pass or block. Mute is set if it has since given up on a message.
	Acted int64
	Mute  bool
}

func (t *turns) apply(e event.Event) {
	ofMind := e.Branch == event.Mind && e.Origin == ""
	switch e.Type {
	case event.Command:
		t.Block = history.Stamp{By: e.Branch, Command: e.Seq, Cause: e.Cause}
		t.Ended = time.Time{}
		t.Detached = false
	case event.Output:
		if slices.Contains(e.Re, t.Block.Command) {
			t.Ended = e.Time
			t.Detached = e.Exit == nil
		}
	case event.Error:
		if ofMind && e.Actor == event.Kernel && e.To == "" {
			t.Failures++
		}
	case event.Notice:
		t.Mute = t.Mute || event.Unpack[inbox.NoticeData](e.Data).Delay == inbox.Unanswered
	}
	if ofMind && e.InReply() {
		t.Replied = e.Seq
		t.Failures = 0
		if e.Type != event.Thought {
			t.Acted = e.Seq
			t.Mute = false
		}
	}
}

// author says who made a change that is noticed now. settled is the last block
// whose changes have all been recorded, and jobs whether any job is running.
func (t turns) author(now time.Time, settled int64, jobs bool) history.Stamp {
	recent := t.Block.Command > settled && (t.Ended.IsZero() || now.Sub(t.Ended) < lateChangeWindow)
	if recent || (t.Detached && jobs) {
		return t.Block
	}
	return history.Stamp{By: outside}
}

// outside is the author of a change that no turn made: the owner's editor, a thinker or a background process.
const outside = "outside"

// suspectSince returns the seq from which no good turn has followed a block, or 0 while turns go well.
func (t turns) suspectSince() int64 {
	switch {
	case t.Mute:
		return t.Acted
	case t.Failures >= maxFailures:
		return t.Replied
	}
	return 0
}
