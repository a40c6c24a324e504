package anthropic

import (
	"cmp"
	"encoding/base64"
	"encoding/json"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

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
	offered := transport.Offered(req, c.Model)
	addTools(&params, offered)
	params.StopSequences = offered.StopAt
	if offered.Format != nil {
		params.OutputConfig.Format.Schema = event.Unpack[map[string]any](offered.Format)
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

func addTools(params *sdk.MessageNewParams, offered model.Program) {
	for _, tool := range offered.Tools {
		params.Tools = append(params.Tools, sdk.ToolUnionParam{OfTool: &sdk.ToolParam{
			Name: tool.Name, Description: sdk.String(tool.Description),
			InputSchema: param.Override[sdk.ToolInputSchemaParam](tool.Schema),
		}})
	}
	oneCall := sdk.Bool(offered.OneCall)
	switch {
	case len(offered.Tools) == 0:
	case offered.Choice == model.NoCall:
		params.ToolChoice.OfNone = &sdk.ToolChoiceNoneParam{}
	case offered.Choice == "":
		params.ToolChoice.OfAuto = &sdk.ToolChoiceAutoParam{DisableParallelToolUse: oneCall}
	case offered.Chosen != "":
		params.ToolChoice.OfTool = &sdk.ToolChoiceToolParam{Name: offered.Chosen, DisableParallelToolUse: oneCall}
	default:
		params.ToolChoice.OfAny = &sdk.ToolChoiceAnyParam{DisableParallelToolUse: oneCall}
	}
	if offered.Choice == model.SomeCall { // Claude does not think before a call that is forced
		params.Thinking = sdk.ThinkingConfigParamUnion{}
	}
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
		blocks = append(blocks, sdk.NewToolUseBlock(turn.Call.ID, arguments, transport.Name(turn.Call)))
	}
	return blocks
}
