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
	"github.com/mull-agent/mull/internal/kernel"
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
		s.gate.Refuse(r, "model.mull: "+err.Error())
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
	return prepare(s.k.Models(), endpoint, body)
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
	model.AddHeaders(out.Header, c.to.Model, c.to.Key)
	key := keyed.Key{Origin: c.to.Model.BaseURL, Value: c.to.Key, Via: s.transport}
	if c.to.Model.Provider == "anthropic" {
		version := cmp.Or(r.Header.Get("Anthropic-Version"), firstAnthropic)
		out.Header.Set("Anthropic-Version", version)
		if version == firstAnthropic {
			key.Header = "X-Api-Key"
		}
	}
	charge, err := s.k.Charge(s.gate.Caller(r), model.Delegate)
	if err != nil {
		return err
	}
	settle, err := c.to.Reserve(ctx, s.k.Budget.For(charge), c.worst, c.longCache)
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
		streamed := strings.Contains(reply.Header.Get("Content-Type"), "event-stream")
		counter := &counter{ReadCloser: reply.Body, streamed: streamed}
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
	body.Type = "error"
	body.Error.Type = "invalid_request_error"
	body.Error.Message = "mull: " + err.Error()
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// If this fails, the client has gone.
	_, _ = w.Write(event.Pack(body))
}

// maxPiece bounds the plain reply, or the line of a stream, that is read for its usage.
const maxPiece = 16 << 20

// counter reads the usage out of a reply as it passes.
type counter struct {
	io.ReadCloser
	streamed bool

	piece []byte
	size  int
	used  model.Usage
	final bool // used covers the whole reply
	ended bool // the reply did not break off
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.size += n
	for part := range bytes.Lines(p[:n]) {
		if len(c.piece) < maxPiece {
			c.piece = append(c.piece, part...)
		}
		if c.streamed && part[len(part)-1] == '\n' {
			c.parsePiece()
		}
	}
	if errors.Is(err, io.EOF) {
		c.ended = true
		c.parsePiece()
	}
	return n, err
}

func (c *counter) parsePiece() {
	data := bytes.TrimSpace(bytes.TrimPrefix(c.piece, []byte("data:")))
	c.piece = c.piece[:0]
	if string(data) == "[DONE]" {
		c.ended = true
	}
	if !bytes.Contains(data, []byte(`"usage"`)) {
		return
	}
	whole := event.Unpack[object](data)
	for _, holder := range []object{whole, field[object](whole, "message"), field[object](whole, "response")} {
		found := c.used.Update(holder["usage"])
		if found && field[string](whole, "type") != "message_start" {
			c.final = true
		}
	}
}

// usage is what to charge. A reply that broke off is charged its worst case,
// since the model may have spent tokens on reasoning that the reply does not show.
func (c *counter) usage(asked call) model.Usage {
	u := c.used
	if c.final {
		return u
	}
	const bytesPerToken = 4
	u.Estimated = true
	u.Output = asked.worst.Output
	u.USD = nil
	if c.ended {
		u.Output = min(u.Output, c.size/bytesPerToken)
	}
	if u.Input == 0 {
		u.Input = len(asked.body) / bytesPerToken
	}
	return u
}
