package dashboard

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

// file serves an attachment of the caller's chat, or for the owner of any shared event.
func (s *server) file(w http.ResponseWriter, r *http.Request) {
	device, k := deviceOf(r), s.k
	if r.URL.Query().Has("private") {
		k = s.k.PrivateOf(device.Person)
	}
	seq, badSeq := strconv.ParseInt(r.PathValue("seq"), 10, 64)
	n, badIndex := strconv.Atoi(r.PathValue("n"))
	if k == nil || badSeq != nil || badIndex != nil || n < 0 || seq < 1 || seq > k.Stream.Last() {
		s.notFound(w, r)
		return
	}
	e, err := k.Stream.Get(seq)
	if err != nil {
		s.fail(w, r, err)
		return
	}
	theirs := e.Conversation == web.Conversation(device.Account) && slices.Contains(chatTypes(), e.Type)
	if n >= len(e.Files) || (!theirs && device.Person != event.Owner) {
		s.notFound(w, r)
		return
	}
	if err := serveFile(w, r, k.Stream, e.Files[n]); err != nil {
		s.fail(w, r, err)
	}
}

// serveFile sends a plain image if the bytes are one, and otherwise a download.
func serveFile(w http.ResponseWriter, r *http.Request, from *stream.Stream, file event.File) error {
	blob, err := from.OpenBlob(file.Blob)
	if err != nil {
		return err
	}
	defer func() { from.Report(blob.Close()) }()
	head := make([]byte, 512)
	size, err := blob.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	kind, disposition := http.DetectContentType(head[:size]), "inline"
	if !isPlainImage(kind) {
		kind, disposition = "application/octet-stream", "attachment"
	}
	w.Header().Set("Content-Type", kind)
	w.Header().Set("Content-Disposition", mime.FormatMediaType(disposition, map[string]string{"filename": text.Line(file.Name, 200)}))
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; sandbox") // a browser styles an image that it shows alone
	allow(w, transferTime)
	http.ServeContent(w, r, "", time.Time{}, blob)
	return nil
}

// isPlainImage leaves out SVG, which can hold a script.
func isPlainImage(kind string) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind)
}
