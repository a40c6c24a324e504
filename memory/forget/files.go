package forget

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory"
)

// maxFile is the largest file that is searched for quotations.
const maxFile = 8 << 20

func isText(data []byte) bool { return !bytes.ContainsRune(data, 0) }

// eraseFiles erases from the mind and the desk's inbox.
func (e *erasure) eraseFiles() error {
	inbox := func(name string, content []byte) []byte {
		if slices.Contains(e.copies, name) {
			return nil
		}
		return e.redactFile(content)
	}
	// A failure in one folder does not keep the other from being erased.
	mindErr := e.walk(e.k.Mind, "mind", ".", e.rewrite)
	deskErr := e.walk(e.k.Desk, "desk", "inbox", inbox)
	return errors.Join(mindErr, deskErr)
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

// A rewriter returns what stays of a file, or nil to remove it.
type rewriter func(name string, content []byte) []byte

// walk passes each regular file at or under start through rewrite. shownAs names the folder in the plan.
func (e *erasure) walk(f files.Folder, shownAs, start string, rewrite rewriter) error {
	if !f.Has(start) {
		return nil
	}
	return f.Do(func(root *os.Root) error {
		info, err := root.Lstat(start)
		if err != nil || (!info.IsDir() && !info.Mode().IsRegular()) {
			return err
		}
		return fs.WalkDir(root.FS(), start, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			old, mode, err := readEntry(root, name, entry)
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			if err != nil {
				return err
			}
			kept := rewrite(name, old)
			switch {
			case kept == nil:
				e.plan.Removed = append(e.plan.Removed, path.Join(shownAs, name))
				if !e.dry {
					return root.Remove(name)
				}
			case !bytes.Equal(kept, old):
				e.plan.Redacted = append(e.plan.Redacted, path.Join(shownAs, name))
				if !e.dry {
					return f.Write(name, bytes.NewReader(kept), mode)
				}
			}
			return nil
		})
	})
}

// readEntry returns a file's content and permissions. A file that is too large to search reads as empty.
func readEntry(root *os.Root, name string, entry fs.DirEntry) ([]byte, fs.FileMode, error) {
	info, err := entry.Info()
	if err != nil {
		return nil, 0, err
	}
	if info.Size() > maxFile {
		return []byte{}, info.Mode().Perm(), nil
	}
	content, err := files.ReadIn(root, name, maxFile)
	return content, info.Mode().Perm(), err
}
