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

// files erases from the mind and the desk's inbox.
func (e *erasure) files() error {
	inbox := func(name string, content []byte) []byte {
		if slices.Contains(e.copies, name) {
			return nil
		}
		return e.redactFile(content)
	}
	return errors.Join(e.walk(e.Mind, "mind", ".", e.rewrite), e.walk(e.Desk, "desk", "inbox", inbox))
}

// rewrite returns what stays of one of the mind's files, or nil if it goes.
func (e *erasure) rewrite(name string, content []byte) []byte {
	if name == memory.Path(e.ID) {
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
		return append([]byte{}, e.quotes.redact(string(content))...)
	}
	if decoded := text.Decode(content); isText([]byte(decoded)) && e.quotes.in(decoded) { // UTF-16
		return []byte(e.quotes.redact(decoded))
	}
	return content
}

// walk passes each regular file at or under start through rewrite, which gives nil for one to remove.
func (e *erasure) walk(f files.Folder, shownAs, start string, rewrite func(name string, content []byte) []byte) error {
	if !f.Has(start) {
		return nil
	}
	return f.Do(func(root *os.Root) error {
		if info, err := root.Lstat(start); err != nil || (!info.IsDir() && !info.Mode().IsRegular()) {
			return err
		}
		return fs.WalkDir(root.FS(), start, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			info, err := entry.Info()
			old := []byte{}
			if err == nil && info.Size() <= maxFile {
				old, err = files.ReadIn(root, name, maxFile)
			}
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			} else if err != nil {
				return err
			}
			switch kept := rewrite(name, old); {
			case kept == nil:
				e.Removed = append(e.Removed, path.Join(shownAs, name))
				if !e.dry {
					return root.Remove(name)
				}
			case !bytes.Equal(kept, old):
				e.Redacted = append(e.Redacted, path.Join(shownAs, name))
				if !e.dry {
					return f.Write(name, bytes.NewReader(kept), info.Mode().Perm())
				}
			}
			return nil
		})
	})
}
