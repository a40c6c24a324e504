package archive

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/files"
)

// maxPath is the longest path that is copied.
const maxPath = 3000

// sink is where files go: an archive, or a folder. Only a regular file has content.
type sink interface {
	put(h *tar.Header, content io.Reader) error
}

// Copier copies folders that the agent controls, and reports what it leaves out.
type Copier struct {
	// Secrets are overwritten wherever they occur. The longest come first.
	Secrets []string
	Report  *Report
	// Skip, if set, says why a file is to be left out, or "".
	Skip func(name string) (reason string)
}

// Copy copies a folder to a new name within another. Its files are counted as what.
func (c Copier) Copy(ctx context.Context, what string, from, to files.Folder, name string) error {
	return to.Do(func(root *os.Root) error {
		out := &folderSink{root: root}
		if err := c.walk(ctx, what, from, name, out); err != nil {
			return err
		}
		return out.link()
	})
}

func (c Copier) walk(ctx context.Context, what string, from files.Folder, name string, to sink) error {
	return from.Do(func(root *os.Root) error { return walker{c, what, root, name, to}.visit(ctx, ".") })
}

// walker copies one folder.
type walker struct {
	copier Copier
	what   string
	root   *os.Root
	prefix string
	to     sink
}

func (w walker) leave(name, reason string) error {
	w.copier.Report.Leave(w.what, path.Join(w.prefix, name), reason)
	return nil
}

const unreadable = "cannot be read"

func (w walker) visit(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	h := &tar.Header{Name: string(w.copier.Mask([]byte(path.Join(w.prefix, name))))}
	if w.copier.Skip != nil {
		if reason := w.copier.Skip(h.Name); reason != "" {
			return w.leave(name, reason)
		}
	}
	info, err := w.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil // removed since its folder was listed
	case err != nil:
		return w.leave(name, unreadable)
	case len(name) > maxPath:
		return w.leave(name, fmt.Sprintf("a path of over %d bytes", maxPath))
	}
	h.Mode = int64(info.Mode().Perm())
	h.ModTime = info.ModTime()
	switch {
	case info.IsDir():
		return w.folder(ctx, name, h)
	case info.Mode().IsRegular():
		return w.file(name, h)
	case info.Mode()&fs.ModeSymlink == 0:
		return w.leave(name, "not a regular file")
	}
	target, err := w.root.Readlink(name)
	if err != nil || !staysInside(name, target) {
		return w.leave(name, "a link that leads outside")
	}
	h.Typeflag = tar.TypeSymlink
	h.Linkname = string(w.copier.Mask([]byte(target)))
	w.copier.Report.Add(w.what, 1)
	return w.to.put(h, nil)
}

func (w walker) folder(ctx context.Context, name string, h *tar.Header) error {
	entries, err := files.EntriesIn(w.root, name)
	if err != nil {
		return w.leave(name, unreadable)
	}
	if len(entries) >= files.MaxEntries {
		w.copier.Report.Leave(w.what, h.Name, fmt.Sprintf("all after a folder's first %d entries", files.MaxEntries))
	}
	h.Typeflag = tar.TypeDir
	h.Name += "/"
	if err := w.to.put(h, nil); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := w.visit(ctx, path.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (w walker) file(name string, h *tar.Header) (err error) {
	f, info, err := files.OpenIn(w.root, name)
	if err != nil {
		return w.leave(name, unreadable)
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	h.Typeflag = tar.TypeReg
	h.Size = info.Size()
	content := &maskingReader{copier: w.copier, from: f, left: h.Size}
	err = w.to.put(h, content)
	if content.failed {
		return errors.Join(err, w.leave(name, "could not be read to its end, so its copy has zeros"))
	}
	if content.shrank {
		return errors.Join(err, w.leave(name, "shrank while it was read, so its copy ends in zeros"))
	}
	w.copier.Report.Add(w.what, 1)
	return err
}

// staysInside reports whether a link stays within the folder that name is relative to.
// A ".." after a name is refused, since that name may itself be a link.
func staysInside(name, target string) bool {
	parts := strings.Split(target, "/")
	named := slices.IndexFunc(parts, func(part string) bool { return part != ".." && part != "." })
	if target == "" || path.IsAbs(target) || (named >= 0 && slices.Contains(parts[named:], "..")) {
		return false
	}
	return !files.Within(path.Join(path.Dir(name), target), "..")
}

// Mask overwrites the secrets in data. The length stays, so that a binary file keeps its layout.
func (c Copier) Mask(data []byte) []byte {
	for _, secret := range c.Secrets {
		if old := []byte(secret); bytes.Contains(data, old) {
			mask := bytes.Repeat([]byte("*"), len(old))
			copy(mask, "[secret]")
			data = bytes.ReplaceAll(data, old, mask)
		}
	}
	return data
}

// maskingReader reads exactly left bytes of a file, without its secrets.
type maskingReader struct {
	copier Copier
	from   io.Reader
	left   int64
	// Once the file has shrunk or a read has failed, zeros stand in for the rest.
	shrank, failed bool
	// held is masked, but its end may be the start of a secret until more is read.
	held []byte
}

func (m *maskingReader) Read(p []byte) (int, error) {
	const chunk = 128 << 10
	// As many bytes as the longest secret has are held back, until the file ends.
	heldBack := 0
	if len(m.copier.Secrets) > 0 {
		heldBack = len(m.copier.Secrets[0])
	}
	for m.left > 0 && len(m.held) <= heldBack {
		more := make([]byte, min(m.left, chunk))
		_, err := io.ReadFull(m.from, more)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			m.shrank = true
		} else if err != nil {
			m.failed = true
		}
		m.held = m.copier.Mask(append(m.held, more...))
		m.left -= int64(len(more))
	}
	if len(m.held) == 0 {
		return 0, io.EOF
	}
	if m.left == 0 {
		heldBack = 0
	}
	n := copy(p, m.held[:len(m.held)-heldBack])
	m.held = m.held[n:]
	return n, nil
}
