package pages

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/internal/files"
)

// open lets use read a regular file, with the home's keys blanked out. It never waits on a pipe.
func (v *request) open(at place, use func(*io.SectionReader) error) error {
	return at.folder.Do(func(root *os.Root) error {
		file, info, err := files.OpenIn(root, at.name)
		if errors.Is(err, fs.ErrPermission) {
			return errors.New("mull has no permission to read that file")
		}
		if err != nil {
			return errNoFile
		}
		defer func() { v.home.Report(file.Close()) }()
		blanked, err := withoutKeys(file, v.home.Hidden())
		if err != nil {
			return err
		}
		return use(io.NewSectionReader(blanked, 0, info.Size()))
	})
}

// download sends a file for the browser to save, or to draw if it is a picture. It is never run as a page.
func (v *request) download(top place) error {
	at, err := v.inPath(top)
	if err != nil {
		return err
	}
	return v.open(at, func(file *io.SectionReader) error {
		start, err := io.ReadAll(io.NewSectionReader(file, 0, sniffBytes))
		if err != nil {
			return err
		}
		kind, disposition := pictureType(start), "inline"
		if kind == "" {
			kind, disposition = "application/octet-stream", "attachment"
		}
		// An SVG can hold a script. In an <img> none runs, so only an <img> is told what the file is.
		if strings.EqualFold(path.Ext(at.name), ".svg") && strings.HasPrefix(v.r.Header.Get("Accept"), "image/") {
			kind = "image/svg+xml"
		}
		header := v.w.Header()
		header.Set("Content-Type", kind)
		name := map[string]string{"filename": v.label(path.Base(at.name))}
		header.Set("Content-Disposition", mime.FormatMediaType(disposition, name))
		header.Set("Content-Security-Policy", view.FilePolicy)
		v.takeTime()
		http.ServeContent(v.w, v.r, "", time.Time{}, untilDone{v.ctx, file})
		return nil
	})
}

// takeTime gives a request that may be slow ten minutes for its answer.
func (v *request) takeTime() {
	// This fails only on a connection that is closed, or a writer that has none.
	_ = http.NewResponseController(v.w).SetWriteDeadline(time.Now().Add(10 * time.Minute))
}

// untilDone ends a download with its request, as when the device is revoked.
type untilDone struct {
	ctx context.Context
	io.ReadSeeker
}

func (u untilDone) Read(p []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.ReadSeeker.Read(p)
}

// blanker reads a file with each key replaced by a mark of the same length. So
// the file keeps its size, and no range of it, however small, holds part of a key.
type blanker struct {
	file        io.ReaderAt
	keys, marks [][]byte
	longest     int64
}

func withoutKeys(file io.ReaderAt, keys []string) (io.ReaderAt, error) {
	b := blanker{file: file}
	for _, saved := range []encoding.Encoding{
		encoding.Nop,
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		for _, key := range keys {
			written, keyErr := saved.NewEncoder().Bytes([]byte(key))
			mark, err := saved.NewEncoder().Bytes([]byte("[secret]" + strings.Repeat("*", len(key))))
			if err = errors.Join(keyErr, err); err != nil {
				return nil, err
			}
			b.keys, b.marks = append(b.keys, written), append(b.marks, mark[:len(written)])
			b.longest = max(b.longest, int64(len(written)))
		}
	}
	return b, nil
}

// ReadAt reads a little beyond both ends, to find a key that lies across either.
func (b blanker) ReadAt(p []byte, offset int64) (int, error) {
	before := min(offset, b.longest)
	around := make([]byte, before+int64(len(p))+b.longest)
	n, err := b.file.ReadAt(around, offset-before)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	around = around[:n]
	blanked := bytes.Clone(around)
	for i, key := range b.keys {
		for from := 0; ; from++ {
			at := bytes.Index(around[from:], key)
			if at < 0 {
				break
			}
			from += at
			copy(blanked[from:], b.marks[i])
		}
	}
	if n = copy(p, blanked[min(before, int64(n)):]); n < len(p) {
		return n, io.EOF
	}
	return n, nil
}
