// Package relay serves http://model.mull/, which passes a program's model calls
// on to a configured provider: as they are if it speaks their protocol, and otherwise translated.
//
// Each call's worst case is reserved before it leaves, and settled on the usage
// in its reply. Only the endpoints that can be priced are served.
package relay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/sandbox/gate/keyed"
	"github.com/mull-agent/mull/sandbox/gate/relay/translate"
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
	// firstAnthropic is the version of Anthropic's API that takes the key in a header
	// of its own, rather than as a bearer token.
	firstAnthropic = "2023-06-01"
)

// Gate is what a Relay needs of the gate. Its methods are called concurrently.
type Gate interface {
	// Caller returns who made a request.
	Caller(r *http.Request) kernel.Caller
	// Refuse hears of each request that is not served because of what it asks.
	Refuse(r *http.Request, why string)
}

// Relay is an http.Handler.
type Relay struct {
	k         *kernel.Kernel
	gate      Gate
	transport *http.Transport
	calls     chan struct{}
}

// New returns a Relay.
func New(k *kernel.Kernel, gate Gate) *Relay {
	return &Relay{k: k, gate: gate, transport: keyed.NewTransport(true), calls: make(chan struct{}, maxCalls)}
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
		s.refuse(w, r, err)
		return
	}
	if err := s.serve(w, r, c); err != nil {
		fail(w, statusOf(err), err)
	}
}

// refuse answers a request that is not served because of what it asks.
func (s *Relay) refuse(w http.ResponseWriter, r *http.Request, why error) {
	s.gate.Refuse(r, "model.mull: "+why.Error())
	fail(w, http.StatusBadRequest, why)
}

// errNoEndpoint means that an OpenAI-compatible server has turned out to lack the Responses API.
var errNoEndpoint = errors.New("the provider has no such endpoint")

func (s *Relay) serve(w http.ResponseWriter, r *http.Request, c call) error {
	charge, err := s.k.Charge(s.gate.Caller(r), model.Delegate)
	if err != nil {
		return unpaid{err}
	}
	meter := payer{s.k.Budget.For(charge)}
	if c.passes() {
		if err := s.pass(w, r, c, meter); !errors.Is(err, errNoEndpoint) {
			return err
		}
	}
	return s.translate(w, r, c, meter)
}

// unpaid is a refusal to pay for a call, whether by the day's budget or by a job's own.
type unpaid struct{ error }

// payer is a meter whose refusals can be told from a provider's failures.
type payer struct{ meter model.Meter }

func (p payer) Available() float64 { return model.Available(p.meter) }

func (p payer) Reserve(ctx context.Context, name string, worst float64) (func(model.Bill), error) {
	settle, err := p.meter.Reserve(ctx, name, worst)
	if err != nil {
		return nil, unpaid{err}
	}
	return settle, nil
}

// statusOf tells a program whether a failure is worth another try.
func statusOf(err error) int {
	if _, refused := errors.AsType[unpaid](err); refused {
		return http.StatusPaymentRequired
	}
	failure, ok := errors.AsType[*model.Error](err)
	if !ok {
		return http.StatusBadGateway
	}
	switch failure.Kind {
	case model.Overflow, model.Rejected:
		return http.StatusBadRequest
	case model.Money:
		return http.StatusPaymentRequired
	case model.Key:
		return http.StatusForbidden
	default:
		return http.StatusBadGateway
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
	return prepare(s.k.Models(), endpoint, body)
}

func (s *Relay) pass(w http.ResponseWriter, r *http.Request, c call, meter model.Meter) error {
	body, worst := c.bound(meter)
	var sent atomic.Bool
	ctx := httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }})
	out, err := http.NewRequestWithContext(ctx, http.MethodPost, c.to.URL(c.endpoint), bytes.NewReader(body))
	if err != nil {
		return err
	}
	out.Header = http.Header{"Content-Type": {"application/json"}, "X-Mull-Thinker": {model.Delegate}}
	for _, name := range []string{"Accept", "User-Agent", "Anthropic-Version", "Anthropic-Beta", "Openai-Beta"} {
		if values := r.Header[name]; values != nil {
			out.Header[name] = values
		}
	}
	model.AddHeaders(out.Header, c.to.Model, c.to.Key)
	key := keyed.Key{Origin: c.to.Model.BaseURL, Value: c.to.Key, Via: s.transport}
	if c.to.Model.Provider == "anthropic" {
		version := cmp.Or(r.Header.Get("Anthropic-Version"), firstAnthropic)
		out.Header.Set("Anthropic-Version", version)
		if version == firstAnthropic {
			key.Header = "X-Api-Key"
		}
	}
	settle, err := c.to.Reserve(ctx, meter, worst, c.longCache)
	if err != nil {
		return err
	}
	var used model.Usage
	defer func() { settle(used) }()
	reply, err := key.RoundTrip(out)
	if err != nil {
		if sent.Load() {
			used = worst // the provider may be working on it still
		}
		return err
	}
	defer reply.Body.Close()
	missing := []int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}
	mayLack := c.endpoint == responses && c.to.Model.API != config.ResponsesAPI && !isSet(c.fields["previous_response_id"])
	if mayLack && slices.Contains(missing, reply.StatusCode) {
		return errNoEndpoint
	}
	if reply.StatusCode < 300 && c.endpoint != counting {
		streamed := strings.Contains(reply.Header.Get("Content-Type"), "event-stream")
		counter := &counter{ReadCloser: reply.Body, streamed: streamed}
		reply.Body = counter
		defer func() { used = counter.usage(len(body), worst.Output) }()
	}
	keyed.Pass(w, reply)
	return nil
}

func fail(w http.ResponseWriter, status int, err error) {
	body := translate.NewFailure("invalid_request_error", "", "mull: "+err.Error())
	if failure, ok := errors.AsType[*model.Error](err); ok {
		if failure.Kind == model.Overflow { // Claude Code knows it by these words, and Codex by the code
			body.Error.Message = "prompt is too long: " + body.Error.Message
			body.Error.Code = "context_length_exceeded"
		}
		if failure.RetryAfter > 0 {
			w.Header().Set("Retry-After", fmt.Sprintf("%.0f", failure.RetryAfter.Seconds()))
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// If this fails, the client has gone.
	_, _ = w.Write(event.Pack(body))
}
