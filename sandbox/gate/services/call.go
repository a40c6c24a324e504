package services

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
	"github.com/mull-agent/mull/sandbox/gate/keyed"
	"github.com/mull-agent/mull/sandbox/gate/rules"
)

// maxHead bounds a write's URL and headers, which the owner is shown whole.
const maxHead = 4 << 10

// call is a request to a service.
type call struct {
	service config.Service
	method  string
	// path and query are escaped as they will be sent. query includes its "?".
	path, query string
	header      http.Header
	body        []byte
}

func (c call) url() string { return c.service.URL + c.path + c.query }

// parse refuses a request that a server could read differently from the kernel.
func parse(service config.Service, r *http.Request) (call, error) {
	c := call{service: service, method: r.Method, header: http.Header{}}
	c.path = "/" + strings.TrimPrefix(r.URL.EscapedPath(), "/")
	if r.URL.RawQuery != "" {
		c.query = "?" + strings.ReplaceAll(r.URL.RawQuery, "#", "%23")
	}
	if hasDotSegment(c.path) {
		return c, drafts.Refusal("a path with . or .. in it could lead anywhere; write the path out")
	}
	if namesMethod().MatchString(unescape(c.query)) {
		return c, drafts.Refusal("_method could make a request into another; use the real method")
	}
	head := c.path + c.query
	dropped := []string{"authorization", "cookie", "content-length", "accept-encoding", "idempotency-key"}
	for name, values := range r.Header {
		plain := strings.ReplaceAll(strings.ToLower(name), "_", "-")
		switch {
		case overrides().MatchString(plain):
			return c, drafts.Refusal(fmt.Sprintf("the header %s could make a request into another; "+
				"use the real method and URL", name))
		case keyed.IsHop(name), strings.HasPrefix(plain, "x-mull-"), strings.EqualFold(name, service.Header):
		case slices.Contains(dropped, plain):
		default:
			c.header[name] = values
			head += name + strings.Join(values, " ")
		}
	}
	if !utf8.ValidString(head) || (len(head) > maxHead && !isSafeMethod(c.method)) {
		return c, drafts.Refusal(fmt.Sprintf("the URL and headers must be UTF-8, and for a write at most %d KiB",
			maxHead>>10))
	}
	return c, nil
}

var (
	overrides = text.Pattern(
		`method-override|^x-(http-)?method$|^x-(original|rewrite|forwarded|override)-|^x-host$|^forwarded$`)
	// PHP reads a dot or a space in a field's name as an underscore.
	namesMethod = text.Pattern(
		`(?i)(^|[?&;"'])([_.+ ]method|x-http-method(-override)?|\$httpmethod)["'=\[]|name=_method`)
	isID    = text.Pattern(`^([0-9]+|[0-9a-f]{32,64}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)
	escaped = text.Pattern(`(%|\\u00)[0-9a-fA-F]{2}`)
)

// unescape undoes the escapes of URLs, forms and JSON, as often as a chain of servers might.
func unescape(s string) string {
	const deepest = 4
	for range deepest {
		plain := escaped().ReplaceAllStringFunc(s, func(code string) string {
			char, _ := hex.DecodeString(code[len(code)-2:]) // the pattern admits only valid ones
			return string(char)
		})
		if plain == s {
			break
		}
		s = plain
	}
	return s
}

// hasDotSegment reports whether any server could find . or .. among a path's segments.
func hasDotSegment(escapedPath string) bool {
	segments := strings.FieldsFunc(unescape(escapedPath), func(r rune) bool {
		return strings.ContainsRune(`/\;?#`, r) || unicode.IsSpace(r) || unicode.IsControl(r)
	})
	return slices.Contains(segments, ".") || slices.Contains(segments, "..")
}

func isSafeMethod(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}

// unambiguous reports whether every server will find the same segments in the path,
// and nothing in the body that names another method. Only then do patterns apply.
func (c call) unambiguous() bool {
	return !strings.ContainsAny(c.path, `%;*\`) && !strings.Contains(c.path, "//") && !c.hidesMethod()
}

func (c call) hidesMethod() bool {
	if c.isPush() {
		return false
	}
	body, readable := drafts.Unzipped(c.header, c.body)
	return !readable || namesMethod().MatchString(unescape(string(body)))
}

// basePath is the path of the service's own address.
func (c call) basePath() string {
	_, rest, _ := strings.Cut(c.service.URL, "://")
	_, base, _ := strings.Cut(rest, "/")
	return base
}

func (c call) isGraphQL() bool {
	return strings.Contains(strings.ToLower(c.basePath()+c.path), "graphql")
}

func (c call) mutates() bool {
	if !c.isGraphQL() {
		return false
	}
	body, readable := drafts.Unzipped(c.header, c.body)
	// Some parsers drop a backslash that escapes nothing.
	words := strings.ReplaceAll(unescape(c.query+string(body)), `\`, "")
	return !readable || !c.isUTF8(body) || strings.Contains(words, "mutation")
}

// isUTF8 reports whether a server will read the body in the character set in which it is searched here.
func (c call) isUTF8(body []byte) bool {
	_, charset, declared := strings.Cut(strings.ToLower(c.header.Get("Content-Type")), "charset")
	if declared && strings.Trim(charset, `="; `) != "utf-8" {
		return false
	}
	return utf8.Valid(body) && !bytes.ContainsRune(body, 0)
}

func (c call) onlyReads() bool {
	if isSafeMethod(c.method) {
		return !c.mutates() && (len(c.body) == 0 || !c.hidesMethod())
	}
	declared := slices.ContainsFunc(c.service.Reads, func(pattern string) bool {
		ok, _ := path.Match(pattern, c.path) // the config has checked the pattern
		return ok
	})
	return c.method == http.MethodPost && declared && c.unambiguous() && !c.mutates()
}

// write returns the call as a draft.
func (c call) write() drafts.Write {
	request := drafts.Request{Service: c.service.Name, Method: c.method, URL: c.url(), Header: c.header}
	w := drafts.Write{Request: request, Body: c.body}
	usual := []string{
		"Accept", "Accept-Language", "Content-Type", "User-Agent", "Git-Protocol", "Pragma", "Cache-Control",
	}
	for _, name := range slices.Sorted(maps.Keys(c.header)) {
		if !slices.Contains(usual, name) && !strings.HasSuffix(name, "-Version") {
			w.Facts = append(w.Facts, name+": "+strings.Join(c.header[name], ", "))
		}
	}
	// One GraphQL address takes every kind of write, so a rule for it would cover all.
	if len(w.Facts) == 0 && !c.isGraphQL() && c.unambiguous() {
		segments := strings.Split(c.path, "/")
		for i, segment := range segments {
			if isID().MatchString(segment) {
				segments[i] = "*"
			}
		}
		address := c.service.URL + strings.Join(segments, "/") + c.query
		w.Pattern = rules.Pattern(c.service.Name, c.method, address)
	}
	if c.isPush() {
		describePush(&w)
	}
	return w
}
