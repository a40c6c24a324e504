package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/transport"
)

// respond asks by the Responses API. Each request holds the whole prompt, and the provider stores nothing.
func (c *client) respond(ctx context.Context, call *transport.Call, req model.Request) error {
	via := c.exchange(call, req, c.responsesBody(call, req))
	stream, err := c.library(via).CreateResponseStream(ctx, goopenai.CreateResponseRequest{})
	if err != nil {
		return err
	}
	reply := response{call: call}
	return read(call, stream.RecvRaw, reply.feed)
}

func (c *client) responsesBody(call *transport.Call, req model.Request) goopenai.CreateResponseRequest {
	const leastLimit = 16 // the API refuses a lower one
	cache := c.caching(call, req)
	var input []any
	for _, turn := range cache.turns(req, c.Model) {
		input = append(input, items(turn, cache.mark.Breakpoint)...)
	}
	b := goopenai.CreateResponseRequest{
		Model: c.Model.Name, Input: input, Store: new(false), Stream: call.Streams(),
		MaxOutputTokens: max(req.OutputLimit(c.Model), leastLimit),
		PromptCacheKey:  cache.Key, PromptCacheOptions: cache.Options, PromptCacheRetention: cache.Retention,
	}
	var reasoning goopenai.ResponseReasoning
	if effort := cmp.Or(req.Effort, c.Model.Effort); effort != "" && call.Offer("effort") {
		reasoning.Effort = effort
	}
	offered := transport.Offered(req, c.Model)
	if offered.Format != nil {
		b.Text = &goopenai.ResponseTextConfig{Format: &goopenai.ResponseTextFormat{
			Type: "json_schema", Name: formatName, Schema: offered.Format, Strict: offered.Strict,
		}}
	}
	if len(offered.Tools) > 0 {
		addResponseTools(call, &b, offered)
		if call.Offer("encrypted") { // a model that does not reason refuses this
			b.Include = []goopenai.ResponseInclude{goopenai.ResponseIncludeReasoningEncryptedContent}
		}
		// A prompt ends in a user's message, and by default reasoning from before one is ignored.
		if model.ReadsPastReasoning(c.Model.Name) && call.Offer("reasoning.context") && call.Offer("all_turns") {
			reasoning.Context = "all_turns"
		}
	}
	if reasoning != (goopenai.ResponseReasoning{}) {
		b.Reasoning = &reasoning
	}
	return b
}

func addResponseTools(call *transport.Call, b *goopenai.CreateResponseRequest, offered model.Program) {
	for _, tool := range offered.Tools {
		b.Tools = append(b.Tools, goopenai.NewResponseFunctionTool(definition(tool)))
	}
	if offered.OneCall && call.Offer("parallel_tool_calls") {
		b.ParallelToolCalls = new(false)
	}
	if offered.Chosen != "" {
		b.ToolChoice = map[string]string{"type": "function", "name": offered.Chosen}
	} else if offered.Choice != "" {
		b.ToolChoice = offered.Choice
	}
}

// items is one turn as the API's input.
func items(turn transport.Turn, mark *goopenai.ResponsePromptCacheBreakpoint) (all []any) {
	switch turn.Role {
	case transport.ToolResult:
		return []any{goopenai.ResponseFunctionCallOutput{
			Type: "function_call_output", CallID: turn.Call.ID, Output: inputContent(turn.Parts, mark),
		}}
	case model.System, model.User:
		return []any{goopenai.ResponseInputMessage{Role: turn.Role, Content: inputContent(turn.Parts, mark)}}
	}
	if turn.Call != nil && turn.Call.Reasoning != nil {
		for _, item := range event.Unpack[[]json.RawMessage](turn.Call.Reasoning.Data) {
			all = append(all, item)
		}
	}
	if words := join(turn.Parts); words != "" {
		all = append(all, goopenai.ResponseInputMessage{Role: model.Assistant, Content: words})
	}
	if turn.Call != nil {
		all = append(all, goopenai.ResponseOutputItem{
			Type: "function_call", CallID: turn.Call.ID,
			Name: transport.Name(turn.Call), Arguments: transport.Arguments(turn.Call),
		})
	}
	return all
}

// inputContent is a string if that will do, and otherwise a list of parts.
func inputContent(parts []model.Part, mark *goopenai.ResponsePromptCacheBreakpoint) any {
	if mark == nil && !slices.ContainsFunc(parts, isImage) {
		return join(parts)
	}
	var list []any
	for _, p := range parts {
		var breakpoint *goopenai.ResponsePromptCacheBreakpoint
		if p.Cache {
			breakpoint = mark
		}
		if p.Image != nil {
			list = append(list, goopenai.ResponseInputImage{
				Type: "input_image", Detail: "auto", ImageURL: dataURL(p.Image), PromptCacheBreakpoint: breakpoint,
			})
		} else if p.Text != "" {
			list = append(list, goopenai.ResponseInputText{
				Type: "input_text", Text: p.Text, PromptCacheBreakpoint: breakpoint,
			})
		}
	}
	return list
}
