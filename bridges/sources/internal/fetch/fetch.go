// Package fetch reads the file or URL of a feed or a calendar, within the bounds of a pull.
//
// A login goes only to its own host, and never from https to http. A URL, which
// may itself be a secret, is in no problem that is reported.
package fetch

import (
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/config"
)

const maxRedirects = 10

// Document is a file or a URL that a source reads whole.
type Document struct {
	// Address is a path or a URL. If Variable is set, that secret holds it instead.
	Address, Variable string
	Table             config.Source
	Env               sources.Env

	// Body is from the last fetch that gave one, and Charset is what its server claimed.
	Body    []byte
	Charset string

	// from is the URL of which Body is a whole copy, and the others name its version.
	from, etag, modified string
}

// Fetch brings Body up to date, and reports whether there is one to read. Even a
// body that is cut short counts, for the whole items at its start.
func (d *Document) Fetch(ctx context.Context) (result sources.Result, ok bool) {
	result = d.fetch(ctx)
	return result, result.State == sources.Complete || result.State == sources.Partial
}

func (d *Document) fetch(ctx context.Context) sources.Result {
	for _, variable := range []string{d.Variable, d.Table.PasswordEnv} {
		if variable != "" && d.Env.Secret(variable) == "" {
			return sources.Unset(variable)
		}
	}
	address := d.Address
	if d.Variable != "" {
		address = d.Env.Secret(d.Variable)
	}
	if filepath.IsAbs(address) {
		return d.open(address)
	}
	if scheme, rest, _ := strings.Cut(address, "://"); strings.HasPrefix(scheme, "webcal") {
		address = "https://" + rest
	}
	return d.get(ctx, address)
}

func (d *Document) open(path string) sources.Result {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe must not hold the pull
	if err != nil {
		return sources.Unreadable(err)
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return sources.Failed(sources.Unavailable, "it is not a regular file")
	}
	return d.read(file)
}

func (d *Document) get(ctx context.Context, address string) sources.Result {
	req, err := d.request(ctx, address)
	if err != nil {
		return sources.Failed(sources.Unavailable, "its address is not a URL")
	}
	client := http.Client{CheckRedirect: checkRedirect}
	resp, err := client.Do(req)
	if err != nil {
		cause := errors.Unwrap(err) // the wrapper names the URL
		return sources.Failed(sources.Unavailable, "it could not be fetched: %v", cause)
	}
	defer resp.Body.Close()
	switch code := resp.StatusCode; {
	case code == http.StatusNotModified && d.from == address:
		return sources.Result{State: sources.Complete}
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return sources.Failed(sources.Unauthorized, "the server answered %d; check its address and password", code)
	case code != http.StatusOK:
		return sources.Failed(sources.Unavailable, "the server answered %d %s", code, http.StatusText(code))
	}
	result := d.read(resp.Body)
	_, params, _ := mime.ParseMediaType(resp.Header.Get("Content-Type")) // a wrong header claims nothing
	d.Charset = params["charset"]
	if result.State == sources.Complete {
		d.from = address
		d.etag = resp.Header.Get("ETag")
		d.modified = resp.Header.Get("Last-Modified")
	}
	return result
}

func (d *Document) request(ctx context.Context, address string) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	req.Close = true // the next pull is minutes away
	req.Header.Set("User-Agent", "mull")
	if c := d.Table; c.User != "" {
		req.SetBasicAuth(c.User, d.Env.Secret(c.PasswordEnv))
	} else if c.PasswordEnv != "" {
		req.Header.Set("Authorization", "Bearer "+d.Env.Secret(c.PasswordEnv))
	}
	if d.from == address && d.etag != "" {
		req.Header.Set("If-None-Match", d.etag)
	} else if d.from == address && d.modified != "" {
		req.Header.Set("If-Modified-Since", d.modified)
	}
	return req, nil
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects || (via[0].URL.Scheme == "https" && next.URL.Scheme != "https") {
		return errors.New("it redirects too often, or away from https")
	}
	next.Header.Del("Referer") // it would give the address away
	if !strings.EqualFold(next.URL.Host, via[0].URL.Host) {
		next.Header.Del("Authorization") // Go keeps it for a subdomain or another port
	}
	return nil
}

func (d *Document) read(r io.Reader) sources.Result {
	var err error
	d.from = ""
	if d.Body, err = io.ReadAll(io.LimitReader(r, sources.MaxBytes+1)); err != nil {
		return sources.Failed(sources.Partial, "it broke off: %v", err)
	}
	if len(d.Body) > sources.MaxBytes {
		return sources.Failed(sources.Partial, "it is over 16 MiB, and the rest was not read")
	}
	return sources.Result{State: sources.Complete}
}
