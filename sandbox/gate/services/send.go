package services

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/login"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
	"github.com/mull-agent/mull/sandbox/gate/keyed"
)

const (
	// maxReply bounds what is kept of the reply to a write.
	maxReply = 8 << 20
	// maxExcerptSource bounds what is read of a reply from which only an excerpt is wanted.
	maxExcerptSource = 64 << 10
	shownTokens      = 250
	getTimeout       = 30 * time.Second
)

// callOf returns a draft's call without its headers, and reports whether its service is still as it was.
func (s *Services) callOf(r drafts.Request, body []byte) (c call, known bool) {
	service, known := s.find(r.Service)
	target, within := strings.CutPrefix(r.URL, service.URL+"/")
	return call{service: service, method: r.Method, path: "/" + target, body: body}, known && within
}

// Send makes the request of a draft, once, and reads back what it made.
func (s *Services) Send(ctx context.Context, r drafts.Request, body []byte, key string) drafts.Result {
	c, known := s.callOf(r, body)
	service := c.service
	if !known {
		return drafts.Result{
			Outcome: drafts.Failed, Text: "Nothing was sent: the service has been removed, or given another url.",
		}
	}
	c.header = http.Header{"Idempotency-Key": {key}}
	maps.Copy(c.header, r.Header)
	if service.OAuth { // first, since the trace would take the connection that refreshes it for the write's own
		if _, err := s.writes.logins.Token(ctx, login.OfService(service.Name), ""); err != nil {
			return drafts.Result{Outcome: drafts.Failed, Text: "Nothing was sent: " + err.Error()}
		}
	}
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	reply, err := s.writes.do(httptrace.WithClientTrace(ctx, trace), c)
	if err != nil && connected.Load() {
		return drafts.Result{Outcome: drafts.Unknown, Text: "No usable reply came: " + err.Error()}
	}
	if err != nil {
		return drafts.Result{Outcome: drafts.Failed, Text: "Nothing was sent: " + err.Error()}
	}
	defer reply.Body.Close()
	result := drafts.Result{Outcome: outcomeOf(reply.StatusCode), Status: reply.StatusCode, Header: reply.Header}
	result.Body, err = io.ReadAll(io.LimitReader(reply.Body, maxReply))
	summary := excerpt(result.Body)
	if c.isPush() && result.Outcome == drafts.Done {
		result.Outcome, summary = pushReport(result.Body)
	}
	result.Text = strings.TrimSpace(reply.Status + "\n" + summary)
	if err != nil {
		result.Text += "\nThe reply broke off: " + err.Error()
	}
	if location := reply.Header.Get("Location"); location != "" {
		result.Text += "\nLocation: " + text.Line(location, 300)
		target, ok := within(service, r.URL, location)
		if ok && result.Outcome == drafts.Done && !hasDotSegment(target) {
			result.Text += "\n" + s.readBack(ctx, service, target)
		}
	}
	return result
}

func (s *Services) readBack(ctx context.Context, service config.Service, target string) string {
	status, content, err := s.writes.get(ctx, service, target)
	if err != nil {
		return "Reading it back failed: " + err.Error()
	}
	return fmt.Sprintf("Read back: %d %s", status, content)
}

func outcomeOf(status int) drafts.Outcome {
	switch {
	case status < http.StatusMultipleChoices, status == http.StatusSeeOther:
		return drafts.Done
	case status == http.StatusFound, status == http.StatusBadGateway, status == http.StatusGatewayTimeout:
		return drafts.Unknown // each is given both for a write that happened and for one that did not
	}
	return drafts.Failed
}

func excerpt(body []byte) string { return text.Clip(text.Harmless(string(body)), shownTokens) }

// get reads one path, and returns the reply's status and an excerpt of it.
func (cl client) get(ctx context.Context, service config.Service, target string) (int, string, error) {
	ctx, stop := context.WithTimeout(ctx, getTimeout)
	defer stop()
	reply, err := cl.do(ctx, call{service: service, method: http.MethodGet, path: target})
	if err != nil {
		return 0, "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxExcerptSource))
	return reply.StatusCode, excerpt(body), err
}

// Try reads one path of a service that need not be configured yet.
func Try(ctx context.Context, service config.Service, key, target string) (status int, content string, err error) {
	if service.OAuth { // key is its token
		service.OAuth, service.KeyEnv = false, "the token"
	}
	return withKey(key).get(ctx, service, "/"+strings.TrimPrefix(target, "/"))
}

// withKey returns a client that has one key, whichever variable is asked for.
func withKey(key string) client {
	return client{transport: keyed.NewTransport(false), secret: func(string) string { return key }}
}
