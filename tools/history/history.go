// Package history records every change under mind/ in a git repository outside
// the sandbox, and undoes them.
//
// It never follows a link, reads only regular files and only within its limits,
// and never runs git. An undo is a change like any other, so it can be undone.
// A change keeps its id when the history is rewritten.
package history

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
)

// Stamp says who made a change.
type Stamp struct {
	By string `json:"by"`
	// Command is the command event of the block that made it, or 0.
	Command int64       `json:"command,omitempty"`
	Cause   event.Cause `json:"cause,omitempty"`
	// Note is mull's own words on why, such as "revert c12".
	Note string `json:"note,omitempty"`
}

// Change is one commit. Its ID is "c" and a number, and is empty if nothing changed.
type Change struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	Stamp
	Paths []string `json:"paths,omitempty"`
	// Notes say what an undo could not reach. They are not recorded.
	Notes []string `json:"notes,omitempty"`
}

// Files names the first few of its paths.
func (c Change) Files() string { return Some(c.Paths) }

// Some lists the first few paths, and counts the rest.
func Some(paths []string) string {
	const few, width = 4, 300
	named := paths[:min(len(paths), few)]
	line := text.Line(strings.Join(named, ", "), width)
	if len(paths) > few {
		line += fmt.Sprintf(" and %d more", len(paths)-few)
	}
	return line
}

// number is the number in an id, or -1 if it has none.
func number(id string) int {
	n, err := strconv.Atoi(strings.TrimPrefix(id, "c"))
	if err != nil {
		return -1
	}
	return n
}

// History is the record of one mind. It is safe for concurrent use.
type History struct {
	k *kernel.Kernel
	// leftOut says why files are not recorded, by path. It is read by status, which must not wait for a long scan.
	leftOut atomic.Pointer[map[string]string]

	mu    sync.Mutex
	store *store
	head  commit
	files tree            // of head, and nil until loaded
	seen  map[string]stat // each file as the last scan found it
	// unfollowed holds the paths that the last scan passed over.
	unfollowed map[string]bool
	// used is how much of each section the last scan recorded.
	used map[string]usage
}

// New returns the history of a home's mind. It reads nothing yet.
func New(k *kernel.Kernel) *History {
	return &History{k: k, store: newStore(k.Home.Path("history")), seen: map[string]stat{}}
}

// lock takes mu, and loads the history if need be. After an error mu is not held.
func (h *History) lock() error {
	h.mu.Lock()
	if h.files != nil && h.isInPlace() {
		return nil
	}
	if err := h.load(); err != nil {
		h.mu.Unlock()
		return fmt.Errorf("reading %s: %w", h.store.dir, err)
	}
	return nil
}

// isInPlace reports whether the newest change is still on disk. The folder may be removed while mull runs.
func (h *History) isInPlace() bool {
	tip, err := os.ReadFile(filepath.Join(h.store.dir, mainRef))
	if h.head.hash.IsZero() {
		return err != nil && exists(h.store.dir)
	}
	return strings.TrimSpace(string(tip)) == h.head.hash.String() && h.store.storedSize(h.head.hash) > 0
}

func (h *History) load() error {
	h.store.size = 0
	h.store.disk.unsynced = nil
	if info, err := os.Stat(h.store.dir); err == nil && !info.IsDir() {
		if err := moveOver(h.store.dir, h.store.dir+damagedSuffix); err != nil {
			return err
		}
	}
	if err := h.finishSwap(); err != nil {
		return err
	}
	head, files, err := h.store.checkOut(mainRef)
	if isLost(err) || (err == nil && head.hash.IsZero() && h.Started()) {
		if err := h.mend(context.Background()); err != nil {
			return err
		}
		head, files, err = h.store.checkOut(mainRef)
	}
	if err == nil && head.hash.IsZero() {
		err = h.store.create()
	}
	if err != nil {
		return err
	}
	h.head = head
	h.files = files
	for name, s := range h.seen {
		h.seen[name] = stat{size: s.size} // its object may have gone, but the limits still need its size
	}
	return nil
}

// Warnings says what is not being recorded.
func (h *History) Warnings() (warnings []string) {
	if aside := h.store.dir + damagedSuffix; exists(aside) {
		warnings = append(warnings,
			"the history of mind/ was damaged and has started afresh; remove "+aside+" when you no longer want it")
	}
	if left := h.leftOut.Load(); left != nil {
		for name, why := range *left {
			warnings = append(warnings, fmt.Sprintf("mind/%s is not in the history: %s", name, why))
		}
	}
	slices.Sort(warnings)
	return warnings
}

// Record commits whatever has changed. A file whose size and time are as they
// were is not read again, unless it is among those known to have been written.
func (h *History) Record(by Stamp, written ...string) (Change, error) {
	if err := h.lock(); err != nil {
		return Change{}, err
	}
	defer h.mu.Unlock()
	for _, name := range written {
		delete(h.seen, name)
	}
	return h.record(by)
}

func (h *History) record(by Stamp) (Change, error) {
	files, err := h.scan()
	if err != nil {
		return Change{}, err
	}
	changed := editsBetween(h.files, files)
	if len(changed) == 0 && !h.head.hash.IsZero() { // even an empty mind gets a first commit
		return Change{}, nil
	}
	change := Change{ID: fmt.Sprint("c", number(h.head.ID)+1), Time: h.k.Clock.Now().UTC(), Stamp: by}
	head, err := h.store.advance(mainRef, commit{Change: change, parent: h.head.hash}, files)
	if err != nil {
		return Change{}, fmt.Errorf("recording a change to the mind: %w", err)
	}
	h.head = head
	h.files = files
	change.Paths = changed.paths()
	return change, nil
}

// commits yields the commits, newest first, and ends after an error.
func (h *History) commits() iter.Seq2[commit, error] {
	return func(yield func(commit, error) bool) {
		var err error
		c := h.head
		for !c.hash.IsZero() {
			if !yield(c, err) || err != nil {
				return
			}
			c, err = h.store.commit(c.parent)
		}
	}
}

func (h *History) allCommits() (all []commit, err error) {
	for c, err := range h.commits() {
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}

// Changes lists the newest n changes at or under a path, newest first. With 0 and "" it lists all.
func (h *History) Changes(n int, path string) ([]Change, error) { return h.ChangesTo(n, under(path)) }

// ChangesTo lists the newest n changes that touch a wanted file, or with 0 all of them.
func (h *History) ChangesTo(n int, wanted func(file string) bool) ([]Change, error) {
	changes, _, err := h.search(n, math.MaxInt, wanted)
	return changes, err
}

// RecentChanges is like Changes, but looks only at the newest depth changes to the whole mind.
// cut is set if it stopped for that reason.
func (h *History) RecentChanges(n, depth int, path string) (_ []Change, cut bool, _ error) {
	return h.search(n, depth, under(path))
}

func under(path string) func(file string) bool {
	return func(file string) bool { return files.Within(file, cmp.Or(path, ".")) }
}

func (h *History) search(n, depth int, wanted func(file string) bool) (changes []Change, cut bool, err error) {
	err = h.with(func() error {
		changes = nil
		looked := 0
		for c, err := range h.commits() {
			// The first commit is where the history starts, and not a change.
			if err != nil || c.parent.IsZero() || (n > 0 && len(changes) == n) {
				return err
			}
			if looked == depth {
				cut = true
				return nil
			}
			looked++
			changed, err := h.store.editsOf(c)
			if err != nil {
				return err
			}
			c.Paths = changed.paths()
			if slices.ContainsFunc(c.Paths, wanted) {
				changes = append(changes, c.Change)
			}
		}
		return nil
	})
	return changes, cut, err
}

// Target is some edits, to show or to undo. It has one of ID, Since and Shipped.
type Target struct {
	// ID is one change, or with Onward that and all after it.
	ID     string
	Onward bool
	// Since picks all that came after a time, or as far back as the history goes.
	Since time.Time
	// Shipped picks the edits to the built-in files at or under Path.
	Shipped bool
	Path    string
}

// editsOf returns a target's edits, and notes on any of them that are out of reach.
func (h *History) editsOf(t Target) (changed edits, notes []string, err error) {
	if t.Shipped {
		changed, err = h.fromShipped(cmp.Or(t.Path, "."))
		return changed, nil, err
	}
	var projectsFrom time.Time
	for c, err := range h.commits() {
		if !c.thinned {
			projectsFrom = c.Time
		}
		first := c.parent.IsZero()
		reachedTime := t.ID == "" && (first || !c.Time.After(t.Since))
		passedID := t.Onward && number(c.ID) < number(t.ID)
		switch {
		case err != nil:
			return nil, nil, err
		case reachedTime:
			changed, err = h.since(c)
			return changed, h.outOfReach(t.Since, c.Time, projectsFrom), err
		case passedID:
			changed, err = h.store.compare(c.tree, h.head.tree)
			return changed, nil, err
		case !t.Onward && !first && number(c.ID) == number(t.ID):
			if c.thinned || h.followsThinned(c) {
				notes = []string{"Only its edits outside the projects are still in the history."}
			}
			changed, err = h.store.editsOf(c)
			return changed, notes, err
		}
	}
	if n := number(t.ID); n > 0 && n < number(h.head.ID) {
		return nil, nil, fmt.Errorf("change %s is no longer in the history; `mull changes` lists those that are", t.ID)
	}
	return nil, nil, fmt.Errorf("there is no change %q; `mull changes` lists them", t.ID)
}

func (h *History) followsThinned(c commit) bool {
	parent, err := h.store.commit(c.parent)
	return err == nil && parent.thinned
}

// since returns all the edits after a commit. One of the agent's own files that is no longer
// followed is among them, since nothing says that it is unchanged.
func (h *History) since(c commit) (edits, error) {
	changed, err := h.store.compare(c.tree, h.head.tree)
	for name, v := range h.files {
		if _, listed := changed[name]; !listed && Defines(name) && !h.follows(name) {
			changed[name] = edit{v, v}
		}
	}
	return changed, err
}

// outOfReach says so if a time is before the oldest that the history, or its record of the projects, holds.
func (h *History) outOfReach(wanted, reached, projectsFrom time.Time) (notes []string) {
	when := func(t time.Time) string { return t.In(wanted.Location()).Format(time.DateTime) }
	if reached.After(wanted) {
		notes = append(notes, "The history goes back only to "+when(reached)+", so nothing older was undone.")
	}
	if projectsFrom.After(reached) && projectsFrom.After(wanted) {
		notes = append(notes,
			"The history of projects goes back only to "+when(projectsFrom)+"; older changes to them were dropped.")
	}
	return notes
}

// maxLookBack bounds the search for a file's earlier versions, in versions.
const maxLookBack = 5000

// Earlier is a files.Earlier. It offers the recorded contents of a file, newest
// first, until one is accepted, and reports whether one was.
func (h *History) Earlier(file string, accept func(content []byte) bool) bool {
	var accepted bool
	h.k.Report(h.with(func() (err error) {
		accepted, err = h.earlier(file, accept)
		return err
	}))
	return accepted
}

func (h *History) earlier(file string, accept func(content []byte) bool) (bool, error) {
	var tried version
	looked := 0
	for c, err := range h.commits() {
		if err != nil || looked > maxLookBack {
			return false, err
		}
		v, err := h.store.find(c.tree, file)
		if err != nil {
			return false, err
		}
		if !v.isFile() || v == tried {
			continue
		}
		content, err := h.store.content(v)
		if err != nil {
			return false, err
		}
		if accept(content) {
			return true, nil
		}
		tried = v
		looked++
	}
	return false, nil
}

// maxDiff bounds the text of a diff.
const maxDiff = 4 << 20

// Diff returns its target as a unified diff.
func (h *History) Diff(t Target) (patch string, err error) {
	err = h.with(func() error {
		patch, err = h.diff(t)
		return err
	})
	return patch, err
}

func (h *History) diff(t Target) (string, error) {
	changed, _, err := h.editsOf(t)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	names := changed.paths()
	slices.SortStableFunc(names, ownFirst)
	for i, name := range names {
		if out.Len() > maxDiff {
			fmt.Fprintf(&out, "[%d more files left out]\n", len(changed)-i)
			break
		}
		e := changed[name]
		before, err := h.store.content(e.before)
		if err != nil {
			return "", err
		}
		after, err := h.store.content(e.after)
		if err != nil {
			return "", err
		}
		if e.before.mode != e.after.mode {
			fmt.Fprintf(&out, "%s: was %s, is %s\n", name, e.before.kind(), e.after.kind())
		}
		if isBinary(before) || isBinary(after) {
			fmt.Fprintf(&out, "%s: binary, %d bytes before and %d after\n", name, len(before), len(after))
		} else {
			out.Write(diff.Diff("a/"+name, before, "b/"+name, after))
		}
	}
	return out.String(), nil
}

func isBinary(content []byte) bool { return bytes.IndexByte(content, 0) >= 0 }
