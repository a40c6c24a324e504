package forget

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory"
)

const (
	// maxFile is the largest file that is searched for quotations. No attachment is larger.
	maxFile = inbox.MaxFile
	// The desk beyond its inbox is only searched, and only this far.
	maxDeskBytes = 64 << 20
	maxDeskFiles = 20_000
)

func isText(data []byte) bool { return !bytes.ContainsRune(data, 0) }

// eraseFiles erases from the mind and the desk's inbox. A failure with one file keeps no other from being erased.
func (e *erasure) eraseFiles() (firstErr error) {
	note := func(err error) {
		if firstErr == nil {
			firstErr = err
		}
	}
	e.walk(e.k.Mind, "mind", ".", func(f file) { note(e.replace(e.k.Mind, f, e.rewrite(f.name, f.content))) })
	for _, name := range e.copies {
		if e.k.Desk.Has(name) {
			note(e.replace(e.k.Desk, file{name: name, shown: "desk/" + name}, nil))
		}
	}
	e.walk(e.k.Desk, "desk", "inbox", func(f file) {
		if !slices.Contains(e.copies, f.name) {
			note(e.replace(e.k.Desk, f, e.redactFile(f.content)))
		}
	})
	return firstErr
}

// replace gives a file what stays of it, or with nil removes it. Only a lack of space is an
// error, since trying again can mend that. Any other failure is noted in the plan.
func (e *erasure) replace(folder files.Folder, f file, kept []byte) (err error) {
	if kept != nil && bytes.Equal(kept, f.content) {
		if !isText(kept) && e.quotes.in(string(kept)) {
			e.miss(f.shown, "it is not text, so it was left as it is")
		}
		return nil
	}
	changed := &e.plan.Redacted
	if kept == nil {
		changed = &e.plan.Removed
	}
	switch {
	case e.dry:
	case kept == nil:
		err = folder.Do(func(root *os.Root) error { return root.Remove(f.name) })
	default:
		err = folder.Write(f.name, bytes.NewReader(kept), f.mode)
	}
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return err
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		e.miss(f.shown, "it cannot be changed")
		return nil
	}
	e.changes++
	addOnce(changed, f.shown)
	for dir := path.Dir(f.name); dir != "."; dir = path.Dir(dir) {
		if folder.Has(dir + "/.git") {
			e.miss(path.Join(path.Base(string(folder)), dir, ".git"), "a repository keeps its own history")
		}
	}
	return nil
}

// rewrite returns what stays of one of the mind's files, or nil if it goes.
func (e *erasure) rewrite(name string, content []byte) []byte {
	if name == memory.Path(e.target.ID) {
		return nil
	}
	// A memory's front matter holds no quotation, only numbers that might look like one.
	head, body, closed := bytes.Cut(content, []byte("\n---"))
	if closed && files.Within(name, memory.Dir) && bytes.HasPrefix(head, []byte("---")) {
		return slices.Concat(head, []byte("\n---"), e.redactFile(body))
	}
	return e.redactFile(content)
}

func (e *erasure) redactFile(content []byte) []byte {
	if isText(content) {
		return append([]byte{}, e.quotes.redact(string(content))...) // never nil, which would remove it
	}
	decoded := text.Decode(content) // it may be UTF-16
	if isText([]byte(decoded)) && e.quotes.in(decoded) {
		return []byte(e.quotes.redact(decoded))
	}
	return content
}

func (e *erasure) quotesFile(content []byte) bool {
	return !bytes.Equal(e.redactFile(content), content)
}

// searchDesk names the agent's own files on the desk that hold a quotation. They are not mull's to change.
func (e *erasure) searchDesk() {
	w := walker{e: e, shownAs: "desk", skip: "inbox", bytesLeft: maxDeskBytes, entriesLeft: maxDeskFiles, quiet: true}
	w.visit = func(f file) {
		if e.quotesFile(f.content) {
			e.miss(f.shown, "it holds a quotation, but forget changes nothing on the desk outside inbox/")
		}
	}
	w.run(e.k.Desk, ".")
	if w.passedOver {
		e.miss("desk/", "not all of it was searched")
	}
}

// file is a regular file that was read. shown is its path in the home.
type file struct {
	name, shown string
	content     []byte
	mode        fs.FileMode
	modified    time.Time
}

// walk visits each regular file at or under start. shownAs names the folder in the plan.
func (e *erasure) walk(folder files.Folder, shownAs, start string, visit func(file)) {
	w := walker{e: e, shownAs: shownAs, visit: visit, bytesLeft: math.MaxInt64, entriesLeft: math.MaxInt}
	w.run(folder, start)
}

// walker reads a folder. What it cannot read is noted in the plan, unless it is quiet.
type walker struct {
	e             *erasure
	shownAs, skip string
	visit         func(file)
	quiet         bool

	bytesLeft   int64
	entriesLeft int
	passedOver  bool
}

func (w *walker) run(folder files.Folder, start string) {
	w.fail(start, folder.Do(func(root *os.Root) error {
		w.enter(root, start)
		return nil
	}))
}

func (w *walker) fail(name string, err error) {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return
	}
	w.passedOver = true
	why := "it cannot be read"
	if errors.Is(err, files.ErrTooLarge) {
		why = "it is over 20 MiB, so it was not searched"
	}
	if !w.quiet {
		w.e.miss(path.Join(w.shownAs, name), why)
	}
}

func (w *walker) enter(root *os.Root, name string) {
	// To change a repository's own files would damage it.
	if name == w.skip || path.Base(name) == ".git" {
		return
	}
	if w.entriesLeft--; w.entriesLeft < 0 {
		w.passedOver = true
		return
	}
	info, err := root.Lstat(name)
	switch {
	case err != nil:
		w.fail(name, err)
	case info.IsDir():
		entries, err := files.EntriesIn(root, name)
		w.fail(name, err)
		for _, entry := range entries {
			w.enter(root, path.Join(name, entry.Name()))
		}
	case info.Mode().IsRegular():
		content, err := files.ReadIn(root, name, min(maxFile, w.bytesLeft))
		if w.fail(name, err); err == nil {
			w.bytesLeft -= int64(len(content))
			w.visit(file{name, path.Join(w.shownAs, name), content, info.Mode().Perm(), info.ModTime()})
		}
	}
}
