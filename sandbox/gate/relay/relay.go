// Package relay serves http://model.mull/, which passes a program's model calls
// on to a configured provider in that provider's own protocol.
//
// Each call's worst case is reserved before it leaves, and settled on the usage
// in its reply. Only the endpoints that can be priced are served.
package relay

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/sandbox/gate/keyed"
)

// The endpoints, without their /v1.
const (
	chat      = "/chat/completions"
	responses = "/responses"
	messages  = "/messages"
	counting  = "/messages/count_tokens"
)

const (
	maxRequest = 32 << 20
	maxCalls   = 8
	// firstAnthropic is the version of that API whose clients send the key in a header of its own, not as a bearer token.
	firstAnthropic = "2023-06-01"
)

// Options are what a Relay works with. The functions are called concurrently.
type Options struct {
	Models func() *model.Router
	// Meter returns what pays for a request, or why nothing will.
	Meter func(r *http.Request) (model.Meter, error)
	// Refused hears of each request that is not served for what it asks.
	Refused func(r *http.Request, why string)
}

// Relay is an http.Handler.
type Relay struct {
	opts      Options
	transport *http.Transport
	calls     chan struct{}
}

// New returns a Relay.
func New(opts Options) *Relay {
	return &Relay{opts: opts, transport: keyed.NewTransport(true), calls: make(chan struct{}, maxCalls)}
}

// Close drops idle connections.
func (s *Relay) Close() error {
	s.transport.CloseIdleConnections()
	return nil
}

func (s *Relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case s.calls <- struct{}{}:
		defer func() { <-s.calls }()
	case <-r.Context().Done():
		return
	}
	c, err := s.parse(r)
	if err != nil {
		s.opts.Refused(r, "model.mull: "+err.Error())
		fail(w, http.StatusBadRequest, err)
		return
	}
	err = s.pass(w, r, c)
	if _, refused := errors.AsType[*budget.Refusal](err); refused {
		fail(w, http.StatusPaymentRequired, err)
	} else if err != nil {
		fail(w, http.StatusBadGateway, err)
	}
}

func (s *Relay) parse(r *http.Request) (call, error) {
	endpoint := strings.TrimPrefix(r.URL.Path, "/v1")
	if r.Method != http.MethodPost || !slices.Contains([]string{chat, responses, messages, counting}, endpoint) {
		return call{}, errors.New("only POST to /v1/chat/completions, /v1/responses and /v1/messages is passed on")
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxRequest+1))
	if err != nil {
		return call{}, err
	}
	if len(body) > maxRequest {
		return call{}, fmt.Errorf("the request is over the limit of %d MiB", maxRequest>>20)
	}
	return prepare(s.opts.Models(), endpoint, body)
}

func (s *Relay) pass(w http.ResponseWriter, r *http.Request, c call) error {
	var sent atomic.Bool
	ctx := httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }})
	out, err := http.NewRequestWithContext(ctx, http.MethodPost, c.to.URL(c.endpoint), bytes.NewReader(c.body))
	if err != nil {
		return err
	}
	out.Header = http.Header{"Content-Type": {"application/json"}, "X-Mull-Thinker": {model.Delegate}}
	for _, name := range []string{"Accept", "User-Agent", "Anthropic-Version", "Anthropic-Beta", "Openai-Beta"} {
		if values := r.Header[name]; values != nil {
			out.Header[name] = values
		}
	}
	key := keyed.Key{Origin: c.to.Model.BaseURL, Value: c.to.Key, Via: s.transport}
	if c.to.Model.Provider == "anthropic" {
		version := cmp.Or(r.Header.Get("Anthropic-Version"), firstAnthropic)
		out.Header.Set("Anthropic-Version", version)
		if version == firstAnthropic {
			key.Header = "X-Api-Key"
		}
	}
	meter, err := s.opts.Meter(r)
	if err != nil {
		return err
	}
	settle, err := c.to.Reserve(ctx, meter, c.worst, c.longCache)
	if err != nil {
		return err
	}
	var used model.Usage
	defer func() { settle(used) }()
	reply, err := key.RoundTrip(out)
	if err != nil {
		if sent.Load() {
			used = c.worst // the provider may be working on it still
		}
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode < 300 && c.endpoint != counting {
		counter := &counter{ReadCloser: reply.Body, streamed: strings.Contains(reply.Header.Get("Content-Type"), "event-stream")}
		reply.Body = counter
		defer func() { used = counter.usage(c) }()
	}
	keyed.Pass(w, reply)
	return nil
}

// fail answers in a shape that the clients of both protocols can read.
func fail(w http.ResponseWriter, status int, err error) {
	var body struct {
		Type  string `json:"type"`
		Error struct {
			Type    string `json:"type"`
			Message string `json:"message"`
		} `json:"error"`
	}
	body.Type, body.Error.Type, body.Error.Message = "error", "invalid_request_error", "mull: "+err.Error()
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// If this fails, the client has gone.
	_, _ = w.Write(event.Pack(body))
}
