// Package anthropic streams replies from Claude's own API, with prompt caching.
//
// It uses only the key that it is given, never one from the environment.
package anthropic

import (
	"context"
	"errors"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/transport"
)

type client struct {
	transport.Endpoint
	messages sdk.MessageService
}

// New returns a client for m.
func New(m config.Model, key string) model.Client {
	c := &client{Endpoint: transport.NewEndpoint(m, key)}
	// Unlike sdk.NewClient, a service on its own reads nothing from the environment.
	c.messages = sdk.NewMessageService(
		option.WithBaseURL(strings.TrimSuffix(c.Model.BaseURL, "/v1")+"/"),
		option.WithAPIKey(key),
		option.WithMaxRetries(0),
		option.WithoutOpenTelemetry(),
	)
	return c
}

func (c *client) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	ctx, call := c.Start(ctx, req)
	return call.End(c.stream(ctx, call, c.params(call, req)))
}

// thinking is a block of Claude's reasoning. A redacted one has only Data.
type thinking struct {
	Text, Signature, Data string
}

func (c *client) stream(ctx context.Context, call *transport.Call, params sdk.MessageNewParams) error {
	// call.End closes the response.
	stream := c.messages.NewStreaming(ctx, params, option.WithHTTPClient(call))
	var thoughts []thinking
	inCall := false
	for call.Wanted() && stream.Next() {
		switch event := stream.Current(); event.Type {
		case "message_start":
			call.Usage.Update([]byte(event.Message.Usage.RawJSON()))
		case "content_block_start":
			block := event.ContentBlock
			call.Write(block.Text)
			if inCall = block.Type == "tool_use"; inCall {
				call.Tool(block.Name, "")
			}
			if block.Type == "thinking" || block.Type == "redacted_thinking" {
				thoughts = append(thoughts, thinking{block.Thinking, block.Signature, block.Data})
			}
		case "content_block_delta":
			call.Write(event.Delta.Text)
			call.Reason(event.Delta.Thinking)
			if inCall {
				call.Tool("", event.Delta.PartialJSON)
			}
			if last := len(thoughts) - 1; last >= 0 {
				thoughts[last].Text += event.Delta.Thinking
				thoughts[last].Signature += event.Delta.Signature
			}
		case "message_delta":
			call.Counted = call.Usage.Update([]byte(event.Usage.RawJSON()))
			if event.Delta.StopReason == "refusal" {
				call.Decline(string(event.Delta.StopDetails.Category))
				call.Waive()
			}
			call.Finish(string(event.Delta.StopReason))
			if len(thoughts) > 0 {
				call.Keep(thoughts)
			}
		case "message_stop":
			return nil
		}
	}
	if fault, ok := errors.AsType[*sdk.Error](stream.Err()); ok {
		return call.Fault([]byte(fault.RawJSON()))
	}
	return stream.Err()
}
