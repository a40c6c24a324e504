package anthropic

import (
	"cmp"
	"encoding/base64"
	"encoding/json"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/transport"
)

func (c *client) params(call *transport.Call, req model.Request) sdk.MessageNewParams {
	params := sdk.MessageNewParams{Model: c.Model.Name, MaxTokens: int64(req.OutputLimit(c.Model))}
	if effort := cmp.Or(req.Effort, c.Model.Effort); effort != "" && effort != "none" {
		if call.Offer("effort") {
			params.OutputConfig.Effort = sdk.OutputConfigEffort(effort)
		}
		params.Thinking = thinkingFor(call, effort, params.MaxTokens)
	}
	native := req.Native(c.Model)
	if native {
		params.Tools = []sdk.ToolUnionParam{{OfTool: &sdk.ToolParam{
			Name: transport.ToolName, Description: sdk.String(transport.ToolDescription),
			InputSchema: sdk.ToolInputSchemaParam{
				Properties: json.RawMessage(transport.ToolProperties), Required: []string{"command"},
			},
		}}}
		params.ToolChoice.OfAuto = &sdk.ToolChoiceAutoParam{DisableParallelToolUse: sdk.Bool(true)}
	}
	mark := sdk.NewCacheControlEphemeralParam()
	if req.LongCache() {
		mark.TTL = sdk.CacheControlEphemeralTTLTTL1h
	}
	turns := transport.WithCalls(transport.Blocks(req.Messages), native)
	var blocks []sdk.ContentBlockParamUnion
	for i, turn := range turns {
		blocks = append(blocks, content(turn, mark)...)
		switch {
		case turn.Role == model.System:
			for _, block := range blocks {
				if block.OfText != nil {
					params.System = append(params.System, *block.OfText)
				}
			}
		case turn.Role == model.Assistant:
			params.Messages = append(params.Messages, sdk.NewAssistantMessage(blocks...))
		case i+1 < len(turns) && turns[i+1].Role == model.User:
			continue // a call's result opens the user's message
		default:
			params.Messages = append(params.Messages, sdk.NewUserMessage(blocks...))
		}
		blocks = nil
	}
	return params
}

// thinkingFor switches thinking on, which before Claude 5 an effort alone does not. The
// models from before 4.6 refuse the adaptive kind, and take a budget instead.
func thinkingFor(call *transport.Call, effort string, limit int64) (on sdk.ThinkingConfigParamUnion) {
	const leastBudget, usualBudget = 1024, 16000
	budget := min(usualBudget, limit/2)
	if effort == "low" {
		budget = min(budget, 2*leastBudget)
	}
	switch {
	case call.Offer("adaptive"):
		on.OfAdaptive = &sdk.ThinkingConfigAdaptiveParam{}
	case budget >= leastBudget && call.Offer("support thinking") && call.Offer("thinking.type"):
		on.OfEnabled = &sdk.ThinkingConfigEnabledParam{BudgetTokens: budget}
	}
	return on
}

// content is the blocks of one turn: its reasoning, its parts, and then its call.
func content(turn transport.Turn, mark sdk.CacheControlEphemeralParam) (blocks []sdk.ContentBlockParamUnion) {
	calls := turn.Role == model.Assistant && turn.Call != nil
	if calls && turn.Call.Reasoning != nil {
		for _, t := range event.Unpack[[]thinking](turn.Call.Reasoning.Data) {
			if t.Data != "" {
				blocks = append(blocks, sdk.NewRedactedThinkingBlock(t.Data))
			} else {
				blocks = append(blocks, sdk.NewThinkingBlock(t.Signature, t.Text))
			}
		}
	}
	for _, p := range turn.Parts {
		var block sdk.ContentBlockParamUnion
		switch {
		case turn.Role == transport.ToolResult:
			block = sdk.NewToolResultBlock(turn.Call.ID, p.Text, false)
		case p.Image != nil:
			block = sdk.NewImageBlockBase64(p.Image.MediaType, base64.StdEncoding.EncodeToString(p.Image.Data))
		default:
			block = sdk.NewTextBlock(p.Text)
		}
		if p.Cache {
			*block.GetCacheControl() = mark
		}
		blocks = append(blocks, block)
	}
	if calls {
		arguments := json.RawMessage(transport.Arguments(turn.Call))
		blocks = append(blocks, sdk.NewToolUseBlock(turn.Call.ID, arguments, transport.ToolName))
	}
	return blocks
}
