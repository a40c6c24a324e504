// Package anthropic streams replies from Claude's own API, with prompt caching.
//
// It uses only the key that it is given, never one from the environment.
package anthropic

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/transport"
)

// Version is the version of the API that mull speaks.
const Version = "2026-10-21"

type client struct {
	transport.Endpoint
}

// New returns a client for m.
func New(m config.Model, key string) model.Client {
	return &client{transport.NewEndpoint(m, key)}
}

func (c *client) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	ctx, call := c.Start(ctx, req)
	response, err := c.send(ctx, call, c.body(call, req)) //nolint:bodyclose // call.End closes it
	if err != nil {
		return call.End(err)
	}
	return call.End(read(call, ssestream.NewDecoder(response)))
}

func (c *client) send(ctx context.Context, call *transport.Call, body request) (*http.Response, error) {
	address := strings.TrimSuffix(c.Model.BaseURL, "/v1") + "/v1/messages"
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, address, nil)
	if err != nil {
		return nil, err
	}
	post.Header.Set("Accept", "application/json")
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set("Anthropic-Version", Version)
	post.Header.Set("Authorization", "Bearer "+c.Key)
	if err := transport.SetBody(post, body); err != nil {
		return nil, err
	}
	return call.Do(post)
}

// read feeds a stream's events to the call, until the reply ends or is no longer wanted.
func read(call *transport.Call, events ssestream.Decoder) error {
	r := reply{call: call}
	for call.Wanted() && events.Next() {
		kind, data := events.Event().Type, bytes.TrimSpace(events.Event().Data)
		switch {
		case kind == "error":
			return call.Fault(data)
		case kind == "" || kind == "ping" || len(data) == 0:
			continue
		}
		var f frame
		if err := json.Unmarshal(data, &f); err != nil {
			return err
		}
		if f.Type == "message_stop" {
			return nil
		}
		r.add(f)
	}
	return events.Err()
}

// thinking is a block of Claude's reasoning. A redacted one has only Data.
type thinking struct {
	Text, Signature, Data string
}

// reply is what has to be remembered from one event of a stream to the next.
type reply struct {
	call     *transport.Call
	thoughts []thinking
	inCall   bool
}

func (r *reply) add(f frame) {
	call := r.call
	switch f.Type {
	case "message_start":
		call.Usage.Update(f.Message.Usage)
	case "content_block_start":
		call.Write(f.Block.Text)
		if r.inCall = f.Block.Type == "tool_use"; r.inCall {
			call.Tool(f.Block.Name, "")
		}
		if f.Block.Type == "thinking" || f.Block.Type == "redacted_thinking" {
			r.thoughts = append(r.thoughts, thinking{f.Block.Thinking, f.Block.Signature, f.Block.Data})
		}
	case "content_block_delta":
		call.Write(f.Delta.Text)
		call.Reason(f.Delta.Thinking)
		if r.inCall {
			call.Tool("", f.Delta.PartialJSON)
		}
		if last := len(r.thoughts) - 1; last >= 0 {
			r.thoughts[last].Text += f.Delta.Thinking
			r.thoughts[last].Signature += f.Delta.Signature
		}
	case "message_delta":
		call.Counted = call.Usage.Update(f.Usage)
		if f.Delta.StopReason == "refusal" {
			call.Decline(f.Delta.StopDetails.Category)
			call.Waive()
		}
		call.Finish(f.Delta.StopReason)
		if len(r.thoughts) > 0 {
			call.Keep(r.thoughts)
		}
	}
}
