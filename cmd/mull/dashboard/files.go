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
	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
)

// file serves an attachment of the caller's chat, or for the owner of any shared event.
func (s *server) file(w http.ResponseWriter, r *http.Request) {
	device := deviceOf(r)
	h, hasHome := s.home, true
	if r.URL.Query().Has("private") {
		h, hasHome = s.home.Private.Of(device.Person)
	}
	seq, badSeq := strconv.ParseInt(r.PathValue("seq"), 10, 64)
	n, badIndex := strconv.Atoi(r.PathValue("n"))
	if !hasHome || badSeq != nil || badIndex != nil || n < 0 || seq < 1 || seq > h.Stream.Last() {
		s.notFound(w, r)
		return
	}
	e, err := h.Stream.Get(seq)
	if err != nil {
		s.fail(w, r, err)
		return
	}
	theirs := e.Conversation == web.Conversation(device.Account) && slices.Contains(chatTypes(), e.Type)
	if n >= len(e.Files) || (!theirs && device.Person != event.Owner) {
		s.notFound(w, r)
		return
	}
	serve := serveFile
	if r.URL.Query().Has("thumbnail") {
		serve = s.serveThumbnail
	}
	if err := serve(w, r, h.Kernel, e.Files[n]); err != nil {
		s.fail(w, r, err)
	}
}

// serveFile sends a plain image or a recording if the bytes are one, and otherwise a download.
func serveFile(w http.ResponseWriter, r *http.Request, k *kernel.Kernel, file event.File) error {
	blob, err := k.Stream.OpenBlob(file.Blob)
	if err != nil {
		return err
	}
	defer func() { k.Report(blob.Close()) }()
	head := make([]byte, 512)
	size, err := blob.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	kind, disposition := http.DetectContentType(head[:size]), "inline"
	if audio, _ := audioFormat(head[:size]); audio != "" && isAudioName(file.Name) {
		kind = audio
	} else if !view.IsPlainImage(kind) {
		kind, disposition = "application/octet-stream", "attachment"
	}
	w.Header().Set("Content-Type", kind)
	params := map[string]string{"filename": text.Line(file.Name, longestLabel)}
	w.Header().Set("Content-Disposition", mime.FormatMediaType(disposition, params))
	w.Header().Set("Content-Security-Policy", view.FilePolicy)
	extendDeadline(w, transferTime)
	http.ServeContent(w, r, "", time.Time{}, blob)
	return nil
}
