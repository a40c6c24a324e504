// Package keyed makes HTTP requests that carry one of the owner's keys.
//
// The key goes only to its own origin. No redirect is followed, and the key is
// removed from the headers and the body of every reply.
package keyed

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
)

const (
	mask = "[secret]"
	// shortestKey keeps a placeholder key such as "none" from being cut out of every reply.
	shortestKey = 8
)

// NewTransport returns a transport for Key.Via. Go sends a request again when a
// connection that it reused breaks, so one for writes must not keep any alive.
func NewTransport(keepAlive bool) *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.DisableKeepAlives = !keepAlive
	t.ResponseHeaderTimeout = 10 * time.Minute
	t.MaxResponseHeaderBytes = 256 << 10
	return t
}

// Lookup returns the key in a variable, or says where to put it. No variable means no key.
func Lookup(secret func(name string) string, variable string) (string, error) {
	if variable == "" {
		return "", nil
	}
	if key := secret(variable); key != "" {
		return key, nil
	}
	return "", fmt.Errorf("%s is not set; the owner can add it to secrets.env", variable)
}

// Key is an http.RoundTripper for one origin.
type Key struct {
	// Origin is any URL on the key's own server.
	Origin string
	// Value is a bearer token, unless it is the whole of Header, or the password of User.
	Value, Header, User string
	Via                 http.RoundTripper
}

// RoundTrip implements http.RoundTripper.
func (k Key) RoundTrip(r *http.Request) (*http.Response, error) {
	own, err := url.Parse(k.Origin)
	if err != nil || own.Scheme != r.URL.Scheme || !strings.EqualFold(own.Host, r.URL.Host) {
		return nil, fmt.Errorf("the key for %s is not sent to %s", k.Origin, r.URL.Host)
	}
	r = r.Clone(r.Context())
	// With these headers a reply could hold the key compressed, or in pieces, and it would not be found.
	r.Header.Del("Accept-Encoding")
	r.Header.Del("Range")
	switch {
	case k.Value == "":
	case k.Header != "":
		r.Header.Set(k.Header, k.Value)
	case k.User != "":
		r.SetBasicAuth(k.User, k.Value)
	default:
		r.Header.Set("Authorization", "Bearer "+k.Value)
	}
	reply, err := k.Via.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	encoding := reply.Header.Get("Content-Encoding")
	if encoding != "" && encoding != "identity" && r.Method != http.MethodHead {
		_ = reply.Body.Close() // unread, and refused either way
		return nil, fmt.Errorf("the reply is encoded as %q, which was not asked for and could hide a key", encoding)
	}
	k.hideIn(reply)
	return reply, nil
}

func (k Key) hideIn(reply *http.Response) {
	reply.Header.Del("Set-Cookie") // a session is as good as a key
	if len(k.Value) < shortestKey {
		return
	}
	forms := k.forms()
	for name, values := range reply.Header {
		if strings.Contains(strings.ToLower(name), strings.ToLower(k.Value)) {
			delete(reply.Header, name)
		}
		for i, value := range values {
			values[i] = string(hide([]byte(value), forms))
		}
	}
	reply.Status = string(hide([]byte(reply.Status), forms))
	reply.Body = &hider{ReadCloser: reply.Body, forms: forms}
	reply.ContentLength = -1 // unknown, since hiding changes it
	if reply.Request.Method != http.MethodHead {
		reply.Header.Del("Content-Length")
	}
}

// forms are the ways in which a server is likely to repeat the key.
func (k Key) forms() (forms [][]byte) {
	inJSON := strings.Trim(string(event.Pack(k.Value)), `"`)
	all := []string{
		base64.RawStdEncoding.EncodeToString([]byte(k.User + ":" + k.Value)),
		base64.RawStdEncoding.EncodeToString([]byte(k.Value)),
		url.QueryEscape(k.Value), strings.ReplaceAll(inJSON, "/", `\/`), inJSON, k.Value,
	}
	for _, form := range slices.Compact(all) {
		forms = append(forms, []byte(form))
	}
	return forms
}

func hide(data []byte, forms [][]byte) []byte {
	for _, form := range forms {
		if bytes.Contains(data, form) {
			data = bytes.ReplaceAll(data, form, []byte(mask))
		}
	}
	return data
}

// hider removes a key from a stream. It holds back only bytes that could be the key's start.
type hider struct {
	io.ReadCloser
	forms       [][]byte
	ready, held []byte
	err         error
}

func (h *hider) Read(p []byte) (int, error) {
	for len(h.ready) == 0 && h.err == nil && len(p) > 0 {
		var n int
		n, h.err = h.ReadCloser.Read(p)
		data := hide(slices.Concat(h.held, p[:n]), h.forms)
		safe := len(data)
		if h.err != io.EOF { //nolint:errorlint // a Reader's end is never wrapped
			safe -= h.partialKey(data)
		}
		h.ready, h.held = data[:safe], data[safe:]
	}
	n := copy(p, h.ready)
	h.ready = h.ready[n:]
	if len(h.ready) > 0 {
		return n, nil
	}
	return n, h.err
}

// partialKey returns how many bytes at the end of data could be the start of the key, in any of its forms.
func (h *hider) partialKey(data []byte) (longest int) {
	for _, form := range h.forms {
		for n := min(len(form)-1, len(data)); n > longest; n-- {
			if bytes.HasSuffix(data, form[:n]) {
				longest = n
			}
		}
	}
	return longest
}

// Pass copies a reply to a client as it arrives. If the reply breaks off, so
// does the client's connection, or the client would think that it had the whole reply.
func Pass(w http.ResponseWriter, reply *http.Response) {
	for name, values := range reply.Header {
		if !IsHop(name) {
			w.Header()[name] = values
		}
	}
	w.WriteHeader(reply.StatusCode)
	if _, err := io.Copy(flusher{w}, reply.Body); err != nil {
		panic(http.ErrAbortHandler)
	}
}

type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.w).Flush()
}

// IsHop reports whether a header, in its canonical form, is about one connection only.
func IsHop(name string) bool {
	hops := []string{"Connection", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade", "Expect"}
	return strings.HasPrefix(name, "Proxy-") || slices.Contains(hops, name)
}
