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
	"errors"
	"fmt"
	"iter"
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
}

// New returns the history of a home's mind. It reads nothing yet.
func New(k *kernel.Kernel) *History {
	return &History{k: k, store: newStore(k.Home.Path("history")), seen: map[string]stat{}}
}

// lock takes mu, and loads the history if need be. After an error mu is not held.
func (h *History) lock() error {
	h.mu.Lock()
	if h.files != nil {
		return nil
	}
	if err := h.load(); err != nil {
		h.mu.Unlock()
		return fmt.Errorf("reading %s: %w", h.store.dir, err)
	}
	return nil
}

func (h *History) load() error {
	if err := h.finishSwap(); err != nil {
		return err
	}
	head, files, err := h.store.checkOut(mainRef)
	if errors.Is(err, errDamaged) {
		// Start afresh, or no later change could be recorded.
		err = moveOver(h.store.dir, h.store.dir+damagedSuffix)
		head = commit{}
		files = tree{}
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

// Changes lists the newest n changes at or under a path, newest first. With 0 and "" it lists all.
func (h *History) Changes(n int, path string) (changes []Change, err error) {
	if err := h.lock(); err != nil {
		return nil, err
	}
	defer h.mu.Unlock()
	wanted := func(name string) bool { return files.Within(name, cmp.Or(path, ".")) }
	for c, err := range h.commits() {
		// The first commit is where the history starts, and not a change.
		if err != nil || c.parent.IsZero() || (n > 0 && len(changes) == n) {
			return changes, err
		}
		changed, err := h.store.editsOf(c)
		if err != nil {
			return nil, err
		}
		c.Paths = changed.paths()
		if slices.ContainsFunc(c.Paths, wanted) {
			changes = append(changes, c.Change)
		}
	}
	return changes, nil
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

func (h *History) editsOf(t Target) (edits, error) {
	if t.Shipped {
		return h.fromShipped(cmp.Or(t.Path, "."))
	}
	for c, err := range h.commits() {
		first := c.parent.IsZero()
		reachedTime := t.ID == "" && (first || !c.Time.After(t.Since))
		passedID := t.Onward && number(c.ID) < number(t.ID)
		switch {
		case err != nil:
			return nil, err
		case reachedTime, passedID:
			return h.store.compare(c.tree, h.head.tree)
		case !t.Onward && !first && number(c.ID) == number(t.ID):
			return h.store.editsOf(c)
		}
	}
	return nil, fmt.Errorf("there is no change %q; `mull changes` lists them", t.ID)
}

// maxLookBack bounds the search for a file's earlier versions, in changes.
const maxLookBack = 5000

// Earlier is a files.Earlier. It offers the recorded contents of a file, newest
// first, until one is accepted, and reports whether one was.
func (h *History) Earlier(file string, accept func(content []byte) bool) bool {
	accepted, err := h.earlier(file, accept)
	h.k.Report(err)
	return accepted
}

func (h *History) earlier(file string, accept func(content []byte) bool) (bool, error) {
	if err := h.lock(); err != nil {
		return false, err
	}
	defer h.mu.Unlock()
	var tried version
	looked := 0
	for c, err := range h.commits() {
		looked++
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
	}
	return false, nil
}

// maxDiff bounds the text of a diff.
const maxDiff = 4 << 20

// Diff returns its target as a unified diff.
func (h *History) Diff(t Target) (string, error) {
	if err := h.lock(); err != nil {
		return "", err
	}
	defer h.mu.Unlock()
	changed, err := h.editsOf(t)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for i, name := range changed.paths() {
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
