// Package anthropic streams replies from Claude's own API, with prompt caching.
//
// It uses only the key that it is given, never one from the environment, and
// never sends thinking blocks back, so a changed prefix cannot invalidate them.
package anthropic

import (
	"cmp"
	"context"
	"encoding/base64"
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

func (c *client) stream(ctx context.Context, call *transport.Call, params sdk.MessageNewParams) error {
	// call.End closes the response.
	stream := c.messages.NewStreaming(ctx, params, option.WithHTTPClient(call))
	for call.Wanted() && stream.Next() {
		switch event := stream.Current(); event.Type {
		case "message_start":
			call.Usage.Update([]byte(event.Message.Usage.RawJSON()))
		case "content_block_start":
			call.Write(event.ContentBlock.Text)
			if event.ContentBlock.Type == "tool_use" {
				call.Tool(event.ContentBlock.Name, "")
			}
		case "content_block_delta":
			call.Write(event.Delta.Text)
			call.Reason(event.Delta.Thinking)
			call.Tool("", event.Delta.PartialJSON)
		case "message_delta":
			call.Counted = call.Usage.Update([]byte(event.Usage.RawJSON()))
			call.Finish(string(event.Delta.StopReason))
		case "message_stop":
			return nil
		}
	}
	if fault, ok := errors.AsType[*sdk.Error](stream.Err()); ok {
		return call.Fault([]byte(fault.RawJSON()))
	}
	return stream.Err()
}

func (c *client) params(call *transport.Call, req model.Request) sdk.MessageNewParams {
	params := sdk.MessageNewParams{Model: c.Model.Name, MaxTokens: int64(req.OutputLimit(c.Model))}
	if effort := cmp.Or(req.Effort, c.Model.Effort); effort != "" && call.Offer("effort") {
		params.OutputConfig.Effort = sdk.OutputConfigEffort(effort)
	}
	mark := sdk.NewCacheControlEphemeralParam()
	if req.LongCache() {
		mark.TTL = sdk.CacheControlEphemeralTTLTTL1h
	}
	for _, m := range transport.Blocks(req.Messages) {
		blocks := make([]sdk.ContentBlockParamUnion, len(m.Parts))
		for i, p := range m.Parts {
			if p.Image != nil {
				blocks[i] = sdk.NewImageBlockBase64(p.Image.MediaType, base64.StdEncoding.EncodeToString(p.Image.Data))
			} else {
				blocks[i] = sdk.NewTextBlock(p.Text)
			}
			if p.Cache {
				*blocks[i].GetCacheControl() = mark
			}
			if m.Role == model.System && p.Image == nil {
				params.System = append(params.System, *blocks[i].OfText)
			}
		}
		switch m.Role {
		case model.User:
			params.Messages = append(params.Messages, sdk.NewUserMessage(blocks...))
		case model.Assistant:
			params.Messages = append(params.Messages, sdk.NewAssistantMessage(blocks...))
		}
	}
	return params
}
