package dashboard

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"

	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/picture"
)

const (
	// thumbnailSide fills a bubble on a screen with two pixels to the point.
	thumbnailSide = 640
	// smallPicture is the size up to which a picture is its own thumbnail.
	smallPicture = 100 << 10
)

// serveThumbnail sends a small copy of a picture, and any other file as it is.
func (s *server) serveThumbnail(w http.ResponseWriter, r *http.Request, k *kernel.Kernel, file event.File) error {
	if !view.IsPlainImage(file.Type) || file.Size <= smallPicture {
		return serveFile(w, r, k, file)
	}
	extendDeadline(w, transferTime)
	tag := fmt.Sprintf(`"%.8x"`, sha256.Sum256([]byte(file.Blob)))
	if r.Header.Get("If-None-Match") == tag {
		w.Header().Del("Cache-Control") // so that the browser keeps to the one that came with its copy
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	small, err := s.shrink(r.Context(), k, file)
	if err != nil {
		return serveFile(w, r, k, file) // a browser may show what cannot be decoded here
	}
	if !r.URL.Query().Has("private") {
		// The browser may keep it, but must ask before each use, so it is not shown once it is forgotten.
		w.Header().Set("Cache-Control", "private, no-cache")
		w.Header().Set("ETag", tag)
	}
	w.Header().Set("Content-Type", small.MediaType)
	w.Header().Set("Content-Security-Policy", view.FilePolicy)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(small.Data))
	return nil
}

// shrink works on one picture at a time, so that a chat full of them leaves room for the mind.
func (s *server) shrink(ctx context.Context, k *kernel.Kernel, file event.File) (picture.Picture, error) {
	select {
	case s.shrinking <- struct{}{}:
		defer func() { <-s.shrinking }()
	case <-ctx.Done():
		return picture.Picture{}, ctx.Err()
	}
	blob, err := k.Stream.OpenBlob(file.Blob)
	if err != nil {
		return picture.Picture{}, err
	}
	defer func() { k.Report(blob.Close()) }()
	return picture.Fit(blob, thumbnailSide)
}
