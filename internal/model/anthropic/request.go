package anthropic

import (
	"cmp"
	"encoding/json"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/transport"
)

func (c *client) body(call *transport.Call, req model.Request) request {
	body := request{Model: c.Model.Name, MaxTokens: req.OutputLimit(c.Model), Stream: true}
	if effort := cmp.Or(req.Effort, c.Model.Effort); effort != "" && effort != "none" {
		if call.Offer("effort") {
			body.Output.Effort = effort
		}
		body.Thinking = thinkingFor(call, effort, body.MaxTokens)
	}
	offered := transport.Offered(req, c.Model)
	addTools(&body, offered)
	body.StopSequences = offered.StopAt
	if offered.Format != nil {
		body.Output.Format = outputFormat{Type: "json_schema", Schema: offered.Format}
	}
	mark := cacheControl{Type: "ephemeral"}
	if req.LongCache() {
		mark.TTL = "1h"
	}
	turns := transport.WithCalls(transport.Blocks(req.Messages), req.Native(c.Model))
	var blocks []block
	for i, turn := range turns {
		blocks = append(blocks, content(turn, mark)...)
		switch {
		case turn.Role == model.System:
			for _, b := range blocks {
				if b.Type == "text" {
					body.System = append(body.System, b)
				}
			}
		case turn.Role == model.Assistant:
			body.Messages = append(body.Messages, message{Role: "assistant", Content: blocks})
		case i+1 < len(turns) && turns[i+1].Role == model.User:
			continue // a call's result opens the user's message
		default:
			body.Messages = append(body.Messages, message{Role: "user", Content: blocks})
		}
		blocks = nil
	}
	return body
}

func addTools(body *request, offered model.Program) {
	for _, t := range offered.Tools {
		body.Tools = append(body.Tools, tool{Name: t.Name, Description: t.Description, Schema: t.Schema})
	}
	switch {
	case len(offered.Tools) == 0:
	case offered.Choice == model.NoCall:
		body.ToolChoice = toolChoice{Type: "none"}
	case offered.Choice == "":
		body.ToolChoice = toolChoice{Type: "auto", OneCall: offered.OneCall}
	case offered.Chosen != "":
		body.ToolChoice = toolChoice{Type: "tool", Name: offered.Chosen, OneCall: offered.OneCall}
	default:
		body.ToolChoice = toolChoice{Type: "any", OneCall: offered.OneCall}
	}
	if offered.Choice == model.SomeCall { // Claude does not think before a call that is forced
		body.Thinking = thinkingMode{}
	}
}

// thinkingFor switches thinking on, which before Claude 5 an effort alone does not. The
// models from before 4.6 refuse the adaptive kind, and take a budget instead.
func thinkingFor(call *transport.Call, effort string, limit int) thinkingMode {
	const leastBudget, usualBudget = 1024, 16000
	budget := min(usualBudget, limit/2)
	if effort == "low" {
		budget = min(budget, 2*leastBudget)
	}
	switch {
	case call.Offer("adaptive"):
		return thinkingMode{Type: "adaptive"}
	case budget >= leastBudget && call.Offer("support thinking") && call.Offer("thinking.type"):
		return thinkingMode{Type: "enabled", Budget: budget}
	}
	return thinkingMode{}
}

// content is the blocks of one turn: its reasoning, its parts, and then its call.
func content(turn transport.Turn, mark cacheControl) (blocks []block) {
	calls := turn.Role == model.Assistant && turn.Call != nil
	if calls && turn.Call.Reasoning != nil {
		for _, t := range event.Unpack[[]thinking](turn.Call.Reasoning.Data) {
			if t.Data != "" {
				blocks = append(blocks, block{Type: "redacted_thinking", Data: t.Data})
			} else {
				blocks = append(blocks, block{Type: "thinking", Signature: t.Signature, Thinking: &t.Text})
			}
		}
	}
	for _, p := range turn.Parts {
		b := block{Type: "text", Text: p.Text}
		switch {
		case turn.Role == transport.ToolResult:
			b = block{Type: "tool_result", ToolUseID: turn.Call.ID, Content: []block{b}}
		case p.Image != nil:
			source := imageSource{Type: "base64", MediaType: p.Image.MediaType, Data: p.Image.Data}
			b = block{Type: "image", Source: source}
		}
		if p.Cache {
			b.Cache = mark
		}
		blocks = append(blocks, b)
	}
	if calls {
		arguments := json.RawMessage(transport.Arguments(turn.Call))
		name := transport.Name(turn.Call)
		blocks = append(blocks, block{Type: "tool_use", ID: turn.Call.ID, Name: name, Input: arguments})
	}
	return blocks
}
