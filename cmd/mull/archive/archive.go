// Package archive is mull export, and the ground of mull import: it packs a home
// into one file, unpacks one, and swaps it in.
//
// Neither an archive nor a folder that is packed is trusted: no path or link
// leads out of either, only regular files are read, and unpacking has limits.
// An import is prepared beside the home's own files, which stay as they were
// until it is whole.
package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
)

const (
	// Suffix ends the name of an archive.
	Suffix = ".mull.tgz"

	format       = 1
	manifestName = "mull.json"
)

// Manifest is an archive's first file.
type Manifest struct {
	Format   int       `json:"format"`
	Name     string    `json:"name"`
	Exported time.Time `json:"exported"`
	// Mind is set if the archive holds the mind and no history.
	Mind bool `json:"mind,omitempty"`
}

// ReadManifest reads the manifest of an unpacked archive. Its error is fs.ErrNotExist if the archive is not mull's.
func ReadManifest(dir files.Folder) (m Manifest, err error) {
	data, err := dir.Read(manifestName, 1<<20)
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(data, &m); err != nil {
		return m, fmt.Errorf("its %s cannot be read (%w); export it again", manifestName, err)
	}
	if m.Format > format {
		return m, fmt.Errorf("it was written by a newer mull (its format is %d, and this build reads %d); upgrade mull",
			m.Format, format)
	}
	return m, nil
}

// Writer writes an archive: a tar file, compressed with gzip.
type Writer struct {
	Copier
	tar  *tar.Writer
	gzip *gzip.Writer
	time time.Time
}

// NewWriter starts an archive.
func NewWriter(to io.Writer, m Manifest, c Copier) (*Writer, error) {
	packed := gzip.NewWriter(to)
	w := &Writer{Copier: c, tar: tar.NewWriter(packed), gzip: packed, time: m.Exported}
	m.Format = format
	return w, w.file(manifestName, event.Pack(m))
}

// file adds one file as it is.
func (w *Writer) file(name string, content []byte) error {
	h := &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(content)), Mode: 0o600, ModTime: w.time}
	return w.put(h, bytes.NewReader(content))
}

// Folder adds a folder under a name, if it exists. Its files are counted as what.
func (w *Writer) Folder(ctx context.Context, what string, from files.Folder, name string) error {
	if err := from.Do(func(*os.Root) error { return nil }); err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			w.Report.Leave(what, name, unreadable)
		}
		return nil
	}
	return w.walk(ctx, what, from, name, w)
}

func (w *Writer) put(h *tar.Header, content io.Reader) error {
	if err := w.tar.WriteHeader(h); err != nil || h.Typeflag != tar.TypeReg {
		return err
	}
	_, err := io.Copy(w.tar, content)
	return err
}

// Close ends the archive. One that is not closed reads as cut off.
func (w *Writer) Close() error {
	if err := w.tar.Close(); err != nil {
		return err
	}
	return w.gzip.Close()
}

// partial ends the name of a file that Create has not finished.
const partial = ".partial"

// Create makes a file that only its owner can read, and that appears only once it is whole.
func Create(path string, write func(io.Writer) error) error {
	return files.Folder(filepath.Dir(path)).Do(func(root *os.Root) error {
		name := filepath.Base(path)
		if err := root.Remove(name + partial); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return files.Replace(files.RootDisk{Root: root, Mode: 0o600}, name+partial, name, write)
	})
}
