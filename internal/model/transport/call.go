// Package transport is what the provider clients share: the bounds on a call, the
// shape of a prompt, and the meaning of a provider's errors.
//
// A Call always ends, holds a bounded amount of memory, accounts for what it
// used, and never lets its key into an error.
package transport

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
)

// The bounds on a call.
const (
	// MaxText bounds a reply's text and tool calls, in bytes.
	MaxText = 1 << 20

	// maxSilence is generous because some models send nothing while they reason.
	maxSilence = 5 * time.Minute
	// maxLocalSilence allows for reading a long prompt on slow hardware.
	maxLocalSilence = 15 * time.Minute
	maxTime         = 30 * time.Minute

	maxBody   = 128 << 20
	maxError  = 64 << 10
	usageWait = 10 * time.Second      // from the finish reason to the end of the stream
	drainWait = 50 * time.Millisecond // from the end of the stream to the end of the body
	stopEvery = 256
)

// Endpoint is one model at one server.
type Endpoint struct {
	Model config.Model
	Key   string
	HTTP  *http.Client
	// unwanted holds the optional fields that the server has refused.
	unwanted *sync.Map
}

// NewEndpoint resolves m. Endpoints share one pool of connections.
func NewEndpoint(m config.Model, key string) Endpoint {
	// A redirect could carry the key elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return Endpoint{Model: model.Resolve(m), Key: key, HTTP: &http.Client{CheckRedirect: stay}, unwanted: new(sync.Map)}
}

// Call is one request and its reply so far. A client feeds it, then calls End.
type Call struct {
	// Usage is what the provider has reported, and Counted whether that covers the whole reply.
	Usage   model.Usage
	Counted bool

	endpoint Endpoint
	request  model.Request
	parent   context.Context
	ctx      context.Context
	cancel   context.CancelCauseFunc
	idle     time.Duration
	silence  *time.Timer
	overtime *time.Timer
	offered  []string
	sent     atomic.Bool
	refused  bool
	body     io.ReadCloser

	text     strings.Builder
	calls    []model.ToolCall
	size     int // of text and calls
	unseen   int // tokens written outside text
	shown    int // bytes of text that Stop has seen
	stopped  bool
	finished string
	category string // of a refusal
	kept     json.RawMessage
}

// Start begins a call. The request must be made with the returned context.
func (e Endpoint) Start(ctx context.Context, req model.Request) (context.Context, *Call) {
	c := &Call{endpoint: e, request: req, parent: ctx, idle: maxSilence}
	if model.PresetOf(e.Model).Local {
		c.idle = maxLocalSilence
	}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	silent := fmt.Errorf("the provider was silent for %v", c.idle)
	c.silence = time.AfterFunc(c.idle, func() { c.cancel(silent) })
	c.overtime = time.AfterFunc(maxTime, func() { c.cancel(fmt.Errorf("the reply took over %v", maxTime)) })
	trace := &httptrace.ClientTrace{WroteRequest: func(info httptrace.WroteRequestInfo) {
		c.sent.Store(info.Err == nil)
	}}
	return httptrace.WithClientTrace(c.ctx, trace), c
}

// Offer reports whether to send a field that the request can do without. Once a
// refusal has named it, it is left out.
func (c *Call) Offer(field string) bool {
	if _, unwanted := c.endpoint.unwanted.Load(field); unwanted {
		return false
	}
	c.offered = append(c.offered, field)
	return true
}

// Streams reports whether to ask for a stream. OpenAI refuses one, for some models, to an
// organisation that is not verified. A reply is then silent until it is whole.
func (c *Call) Streams() bool {
	if c.Offer("verified to stream") {
		return true
	}
	c.idle = maxTime
	c.silence.Reset(c.idle)
	return false
}

// Do sends the request. Any status but 200 is an error.
func (c *Call) Do(req *http.Request) (*http.Response, error) {
	req.Header.Set("User-Agent", "mull")
	if c.request.Thinker != "" {
		req.Header.Set("X-Mull-Thinker", c.request.Thinker)
	}
	model.AddHeaders(req.Header, c.endpoint.Model, c.endpoint.Key)
	if err := addFields(req, c.endpoint.Model.Body); err != nil {
		return nil, err
	}
	resp, err := c.endpoint.HTTP.Do(req)
	if err != nil {
		return nil, err
	}
	c.sent.Store(true)
	c.body = resp.Body
	if resp.StatusCode != http.StatusOK {
		c.refused = true
		// The status is enough to report, so a body that cannot be read only loses detail.
		body, _ := io.ReadAll(io.LimitReader(resp.Body, maxError))
		failure := c.endpoint.Failure(resp.StatusCode, body)
		failure.RetryAfter = max(failure.RetryAfter, retryAfter(resp.Header))
		return nil, failure
	}
	resp.Body = io.NopCloser(io.LimitReader(watched{c}, maxBody))
	return resp, nil
}

// watched is a response body that resets the silence timer whenever bytes arrive.
type watched struct{ call *Call }

func (w watched) Read(p []byte) (int, error) {
	n, err := w.call.body.Read(p)
	if n > 0 && w.call.finished == "" {
		w.call.silence.Reset(w.call.idle)
	}
	return n, err
}

// Write adds to the reply's text.
func (c *Call) Write(s string) {
	c.text.WriteString(s)
	c.size += len(s)
	if p := c.request.Program; p != nil && p.Watch != nil && s != "" {
		p.Watch(s)
	}
	if c.request.Watch != nil && s != "" {
		c.request.Watch(c.endpoint.Model.Name, c.text.String())
	}
}

// Reason counts reasoning, which is paid for but not kept.
func (c *Call) Reason(s string) { c.unseen += text.Tokens(s) }

// Tool adds to a native tool call: a new one if name is not empty, or else the last.
func (c *Call) Tool(name, arguments string) {
	if name != "" {
		call := model.ToolCall{Name: name}
		if c.request.Program != nil {
			call.ID = "call_" + rand.Text() // some providers give none, and others repeat theirs
		}
		c.calls = append(c.calls, call)
	}
	if len(c.calls) > 0 {
		c.calls[len(c.calls)-1].Arguments += arguments
	}
	c.size += len(name) + len(arguments)
	c.unseen += text.Tokens(arguments)
}

// Finish records why the provider ended the reply, if reason is not empty.
func (c *Call) Finish(reason string) {
	if reason != "" && c.finished == "" {
		c.finished = strings.ToLower(reason)
		c.silence.Reset(usageWait)
	}
}

// Decline ends the reply as a refusal. why is its category, or the model's own words, and may be empty.
func (c *Call) Decline(why string) {
	c.category = text.Head(c.category+why, 100)
	c.Finish("refusal")
}

// Waive notes that the provider charges nothing for the call, if the model has written nothing.
func (c *Call) Waive() {
	if c.size == 0 && c.unseen == 0 {
		c.Usage.USD = new(0.0)
	}
}

// Keep has the reply carry reasoning that the provider wants back, if tools were offered.
func (c *Call) Keep(reasoning any) {
	if c.request.Native(c.endpoint.Model) {
		c.kept = event.Pack(reasoning)
	}
}

// Done ends a reply that the server has closed properly, though it may have given no reason.
func (c *Call) Done() {
	if c.Usage.Output > 0 && c.Usage.Output >= c.request.OutputLimit(c.endpoint.Model) {
		c.Finish("length")
	}
	c.Finish("stop")
}

// Finished reports whether the provider has ended the reply.
func (c *Call) Finished() bool { return c.finished != "" }

// Fault is the failure that a provider reported inside a 200.
func (c *Call) Fault(body []byte) error {
	c.refused = c.size == 0 && c.unseen == 0
	return c.endpoint.Failure(http.StatusOK, body)
}

// Wanted reports whether the client should read on.
func (c *Call) Wanted() bool {
	if c.request.Stop != nil && c.finished == "" && !c.stopped && c.text.Len()-c.shown >= stopEvery {
		c.shown = c.text.Len()
		c.stopped = c.request.Stop(c.text.String())
	}
	return !c.stopped && c.size <= MaxText
}

// End releases the call and judges it. err is what ended the stream, or nil at its proper end.
func (c *Call) End(err error) (model.Reply, error) {
	failure := c.judge(err)
	if c.body != nil {
		if err == nil && c.finished != "" {
			// Only a body read to its end leaves its connection for the next call.
			c.silence.Reset(drainWait)
			_, _ = io.CopyN(io.Discard, c.body, maxError)
		}
		_ = c.body.Close()
	}
	c.silence.Stop()
	c.overtime.Stop()
	c.cancel(nil)
	usage := c.usage()
	if failure == nil {
		reply := model.Reply{Text: c.text.String(), Calls: c.calls, Usage: usage}
		if c.kept != nil && len(c.kept) <= MaxText {
			reply.Reasoning = &model.Reasoning{Data: c.kept, Tokens: usage.Output}
		}
		return reply, nil
	}
	if c.parent.Err() != nil {
		return model.Reply{Usage: usage}, c.parent.Err()
	}
	for _, field := range c.offered {
		if failure.Kind == model.Rejected && strings.Contains(strings.ToLower(failure.Message), field) {
			c.endpoint.unwanted.Store(field, true)
			failure.Adapted = true
		}
	}
	return model.Reply{Usage: usage}, failure
}

func (c *Call) usage() model.Usage {
	if c.Counted || c.refused || !c.sent.Load() {
		return c.Usage
	}
	guess := model.Estimate(c.request, c.text.String())
	u := c.Usage
	u.Input = cmp.Or(u.Input, guess.Input)
	u.Output = max(u.Output, guess.Output+c.unseen)
	u.Estimated = true
	return u
}
