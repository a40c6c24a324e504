package preview

import (
	"bytes"
	_ "embed"
	"io"
	"mime"
	"net/http"
	"slices"

	"github.com/mull-agent/mull/internal/text"
)

// maxMended is how much of a page or a style sheet is mended. The rest is sent as it is.
const maxMended = 4 << 20

// shimName is where the shim is served, below a preview's root.
const shimName = ".mull.js"

//go:embed shim.js
var shim string

var (
	// rooted finds the start of an address that is written from the root, in an attribute or in CSS.
	rooted  = text.Pattern(`(\b(?:href|src|action|poster)=["']|\burl\(["']?)/([^/])`)
	doctype = text.Pattern(`(?i)^\x{feff}?(?:\s|<!--(?s:.*?)-->)*(?:<!doctype[^>]*>)?`)
)

// mend lets an app that was written for the root of a host work below prefix.
// It is a convenience: the browser refuses whatever it misses.
func mend(r *http.Response, prefix string) error {
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // one that cannot be read is of neither kind
	plain := r.Header.Get("Content-Encoding") == "" && r.Header.Get("Content-Range") == ""
	if !plain || r.StatusCode < http.StatusOK || (kind != "text/html" && kind != "text/css") {
		return nil
	}
	head, err := io.ReadAll(io.LimitReader(r.Body, maxMended))
	if err != nil || len(head) == 0 {
		return err
	}
	head = rooted().ReplaceAll(head, []byte("${1}"+prefix+"${2}"))
	if kind == "text/html" {
		script := `<script src="` + prefix + shimName + `"></script>`
		head = slices.Insert(head, len(doctype().Find(head)), []byte(script)...)
	}
	r.Body = body{io.MultiReader(bytes.NewReader(head), r.Body), r.Body}
	r.ContentLength = -1
	r.Header.Del("Content-Length")
	return nil
}
