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
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
)

const (
	// maxReply bounds what is kept of the reply to a write.
	maxReply    = 8 << 20
	shownTokens = 250
	lookTimeout = 30 * time.Second
)

// Send makes the request of a draft, once, and reads back what it made.
func (s *Services) Send(ctx context.Context, r drafts.Request, body []byte, key string) drafts.Result {
	service, known := s.find(r.Service)
	target, ok := strings.CutPrefix(r.URL, service.URL+"/")
	if !known || !ok {
		return drafts.Result{Outcome: drafts.Failed, Text: "Nothing was sent: the service has been removed, or given another url."}
	}
	c := call{service: service, method: r.Method, path: "/" + target, header: http.Header{"Idempotency-Key": {key}}, body: body}
	maps.Copy(c.header, r.Header)
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	reply, err := s.do(httptrace.WithClientTrace(ctx, trace), s.writes, c)
	if err != nil && connected.Load() {
		return drafts.Result{Outcome: drafts.Unknown, Text: "No usable reply came: " + err.Error()}
	}
	if err != nil {
		return drafts.Result{Outcome: drafts.Failed, Text: "Nothing was sent: " + err.Error()}
	}
	defer reply.Body.Close()
	result := drafts.Result{Outcome: outcomeOf(reply.StatusCode), Status: reply.StatusCode, Header: reply.Header}
	result.Body, err = io.ReadAll(io.LimitReader(reply.Body, maxReply))
	account := shown(result.Body)
	if c.isPush() && result.Outcome == drafts.Done {
		result.Outcome, account = pushReport(result.Body)
	}
	result.Text = strings.TrimSpace(reply.Status + "\n" + account)
	if err != nil {
		result.Text += "\nThe reply broke off: " + err.Error()
	}
	if location := reply.Header.Get("Location"); location != "" {
		result.Text += "\nLocation: " + text.Line(location, 300)
		if target, ok := within(service, r.URL, location); ok && result.Outcome == drafts.Done && !climbs(target) {
			result.Text += "\n" + s.readBack(ctx, service, target)
		}
	}
	return result
}

func (s *Services) readBack(ctx context.Context, service config.Service, target string) string {
	status, content, err := s.look(ctx, service, target)
	if err != nil {
		return "Reading it back failed: " + err.Error()
	}
	return fmt.Sprintf("Read back: %d %s", status, content)
}

func outcomeOf(status int) drafts.Outcome {
	switch {
	case status < 300, status == http.StatusSeeOther:
		return drafts.Done
	case status == http.StatusFound, status == http.StatusBadGateway, status == http.StatusGatewayTimeout:
		return drafts.Unknown // each is given both for a write that happened and for one that did not
	}
	return drafts.Failed
}

func shown(body []byte) string { return text.Clip(text.Harmless(string(body)), shownTokens) }

func (s *Services) look(ctx context.Context, service config.Service, target string) (status int, content string, err error) {
	ctx, stop := context.WithTimeout(ctx, lookTimeout)
	defer stop()
	reply, err := s.do(ctx, s.writes, call{service: service, method: http.MethodGet, path: target})
	if err != nil {
		return 0, "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, 64<<10))
	return reply.StatusCode, shown(body), err
}

// Try reads one path of a service that need not be configured yet.
func Try(ctx context.Context, service config.Service, key, target string) (status int, content string, err error) {
	return New(Options{Secret: func(string) string { return key }}).look(ctx, service, "/"+strings.TrimPrefix(target, "/"))
}
