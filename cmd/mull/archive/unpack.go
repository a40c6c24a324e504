package archive

import (
	"archive/tar"
	"compress/flate"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/text"
)

// entryBytes is what each entry counts for besides its content, so that the limit bounds their number too.
const entryBytes = 4096

// Unpack unpacks a gzip tar file into an empty folder. It refuses one that is
// cut off, has a path or a link that leads outside, or unpacks to over limit bytes.
func Unpack(ctx context.Context, archive io.Reader, to files.Folder, limit int64, report *Report) error {
	plain, err := gzip.NewReader(archive)
	if errors.Is(err, gzip.ErrHeader) || errors.Is(err, io.EOF) {
		return errors.New("it is not an archive; name a file that `mull export` or Headlong wrote, " +
			"or a Headlong identity's folder")
	}
	if err == nil {
		err = to.Do(func(root *os.Root) error { return unpack(ctx, plain, &folderSink{root: root}, limit, report) })
	}
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it is cut off; copy or export it again")
	case corrupt, errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader), errors.Is(err, tar.ErrHeader):
		return fmt.Errorf("it is damaged (%w); copy or export it again", err)
	}
	return err
}

func unpack(ctx context.Context, plain io.Reader, out *folderSink, limit int64, report *Report) error {
	entries := tar.NewReader(plain)
	for left := limit; ctx.Err() == nil; {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// gzip checks its sum only at the very end.
			if _, err := io.Copy(io.Discard, io.LimitReader(plain, left+1)); err != nil {
				return err
			}
			return out.link()
		} else if err != nil {
			return err
		}
		if h.Size < 0 || h.Size > left-entryBytes {
			return fmt.Errorf("it unpacks to more than the limit of %s; if you trust it, raise --max-gb", Size(limit))
		}
		left -= h.Size + entryBytes
		if err := checkEntry(h); err != nil {
			return err
		}
		switch {
		case !slices.Contains([]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink}, h.Typeflag):
			report.Leave("archive entries", h.Name, "not a regular file")
		case h.Typeflag == tar.TypeSymlink && !strings.Contains(h.Name, "/"): // as Headlong's "default"
			report.Leave("archive entries", h.Name, "a link in place of a folder")
		default:
			if err := out.put(h, entries); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// checkEntry cleans an entry's name, and refuses one that leads outside.
func checkEntry(h *tar.Header) error {
	if !filepath.IsLocal(h.Name) || slices.Contains(strings.Split(h.Name, "/"), "..") {
		return fmt.Errorf("its path %q leads outside it; export it again", text.Line(h.Name, longestName))
	}
	h.Name = path.Clean(h.Name)
	target := h.Linkname
	if h.Typeflag == tar.TypeLink { // whose target is named from the top
		target, _ = filepath.Rel(path.Dir(h.Name), h.Linkname) // if it has no such path, "" is refused
	}
	if (h.Typeflag == tar.TypeLink || h.Typeflag == tar.TypeSymlink) && !mayLink(h.Name, target) {
		return fmt.Errorf("its link %q leads outside, to %q; pack it again without that link",
			text.Line(h.Name, longestName), text.Line(h.Linkname, longestName))
	}
	return nil
}

// mayLink keeps a link within its own part of the home.
// The kernel trusts the stream and the history, so they may have none.
func mayLink(name, target string) bool {
	part, rest, nested := strings.Cut(name, "/")
	if !nested {
		return staysInside(name, target)
	}
	if part == "private" {
		_, rest, _ = strings.Cut(rest, "/")
		part, rest, _ = strings.Cut(rest, "/")
	}
	return rest != "" && part != "stream" && part != "history" && staysInside(rest, target)
}

// folderSink writes files. Links are made last, so that nothing is written through one.
type folderSink struct {
	root  *os.Root
	links []*tar.Header
}

func (s *folderSink) put(h *tar.Header, content io.Reader) error {
	if h.Typeflag == tar.TypeDir {
		return s.root.MkdirAll(path.Clean(h.Name), 0o755)
	}
	if err := s.root.MkdirAll(path.Dir(h.Name), 0o755); err != nil {
		return err
	}
	switch h.Typeflag {
	case tar.TypeSymlink:
		s.links = append(s.links, h)
		return nil
	case tar.TypeLink:
		return s.root.Link(h.Linkname, h.Name)
	}
	f, err := s.root.OpenFile(h.Name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fs.FileMode(h.Mode)&0o755|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close(), s.root.Chtimes(h.Name, h.ModTime, h.ModTime))
}

// link makes the links. Their folders exist already, so none can stand in another's path.
func (s *folderSink) link() error {
	for _, h := range s.links {
		if err := s.root.Symlink(h.Linkname, h.Name); err != nil {
			return err
		}
	}
	return nil
}
