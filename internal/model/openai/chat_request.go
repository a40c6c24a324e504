package openai

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/transport"
)

// body is the library's request for Chat Completions, with the fields that it lacks.
type body struct {
	goopenai.ChatCompletionRequest
	caching
	Messages  []message  `json:"messages"`
	Reasoning *reasoning `json:"reasoning,omitempty"`
	Thinking  *thinking  `json:"thinking,omitempty"`
}

type reasoning struct {
	Effort string `json:"effort"`
}

type thinking struct {
	Type string `json:"type"`
}

type message struct {
	Role    string     `json:"role"`
	Content any        `json:"content"` // a string, or []part
	Calls   []toolCall `json:"tool_calls,omitempty"`
	Answers string     `json:"tool_call_id,omitempty"`

	ReasoningContent *string  `json:"reasoning_content,omitempty"`
	Reasoning        string   `json:"reasoning,omitempty"`
	Details          []detail `json:"reasoning_details,omitempty"`
}

type toolCall struct {
	goopenai.ToolCall
	Extra json.RawMessage `json:"extra_content,omitempty"`
}

type part struct {
	goopenai.ChatMessagePart
	marks
}

// noSignature is what Gemini takes in place of a signature, for a call that it did not just make.
const noSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

func (c *client) body(call *transport.Call, req model.Request) *body {
	b := &body{caching: c.caching(call, req)}
	b.Model = c.Model.Name
	for _, turn := range b.turns(req, c.Model) {
		b.Messages = append(b.Messages, c.message(turn, b.mark))
	}
	if b.Stream = call.Streams(); b.Stream && call.Offer("stream_options") {
		b.StreamOptions = &goopenai.StreamOptions{IncludeUsage: true}
	}
	if c.wantsNewerLimit(call) {
		b.MaxCompletionTokens = req.OutputLimit(c.Model)
	} else {
		b.MaxTokens = req.OutputLimit(c.Model) //nolint:staticcheck // Ollama and others read only this one
	}
	if effort := cmp.Or(req.Effort, c.Model.Effort); effort != "" {
		c.setEffort(call, b, effort)
	}
	offered := transport.Offered(req, c.Model)
	b.addTools(call, offered)
	b.Stop = offered.StopAt
	if offered.Format != nil {
		b.ResponseFormat = &goopenai.ChatCompletionResponseFormat{
			Type: goopenai.ChatCompletionResponseFormatTypeJSONSchema,
			JSONSchema: &goopenai.ChatCompletionResponseFormatJSONSchema{
				Name: formatName, Schema: offered.Format, Strict: offered.Strict,
			},
		}
	}
	return b
}

// formatName names a reply's schema, as both APIs demand.
const formatName = "reply"

func (b *body) addTools(call *transport.Call, offered model.Program) {
	if len(offered.Tools) == 0 {
		return
	}
	for _, tool := range offered.Tools {
		b.Tools = append(b.Tools, goopenai.Tool{Type: goopenai.ToolTypeFunction, Function: new(definition(tool))})
	}
	if offered.OneCall && call.Offer("parallel_tool_calls") {
		b.ParallelToolCalls = false
	}
	if offered.Chosen != "" {
		chosen := goopenai.ToolFunction{Name: offered.Chosen}
		b.ToolChoice = goopenai.ToolChoice{Type: goopenai.ToolTypeFunction, Function: chosen}
	} else if offered.Choice != "" {
		b.ToolChoice = offered.Choice
	}
}

func definition(tool model.Tool) goopenai.FunctionDefinition {
	return goopenai.FunctionDefinition{Name: tool.Name, Description: tool.Description, Parameters: tool.Schema}
}

// wantsNewerLimit reports whether the output limit is called max_completion_tokens.
func (c *client) wantsNewerLimit(call *transport.Call) bool {
	switch c.provider {
	case "openai", "azure":
		return true
	case "ollama":
		return false
	}
	// A server that wants the newer name says so by that name.
	return model.IsOpenAIReasoner(c.Model.Name) || !call.Offer("max_completion_tokens")
}

func (c *client) setEffort(call *transport.Call, b *body, effort string) {
	// These two have a switch for thinking, beside its effort.
	if (c.provider == "deepseek" || c.provider == "glm") && call.Offer("thinking") {
		b.Thinking = &thinking{"enabled"}
		if effort == "none" {
			b.Thinking.Type = "disabled"
			return
		}
	}
	// Ollama's refusal does not name the field. It says that the model "does not support thinking".
	if !call.Offer("effort") || !call.Offer("support thinking") {
		return
	}
	if c.provider == "openrouter" {
		b.Reasoning = &reasoning{effort}
	} else {
		b.ReasoningEffort = effort
	}
}

func (c *client) message(turn transport.Turn, mark marks) message {
	m := message{Role: turn.Role, Content: join(turn.Parts)}
	if len(turn.Parts) > 0 && mark != (marks{}) || slices.ContainsFunc(turn.Parts, isImage) {
		m.Content = parts(turn.Parts, mark)
	}
	if turn.Role == transport.ToolResult {
		m.Answers = turn.Call.ID
	} else if turn.Call != nil {
		c.addCall(&m, turn.Call)
	}
	return m
}

// addCall ends m in a call, with the reasoning that led to it.
func (c *client) addCall(m *message, block *model.Block) {
	var t thought
	if block.Reasoning != nil {
		t = event.Unpack[thought](block.Reasoning.Data)
	}
	if t.Extra == nil && c.provider == "gemini" {
		t.Extra = json.RawMessage(noSignature)
	}
	if t.Content != "" || c.provider == "deepseek" { // DeepSeek refuses a call that lacks the field
		m.ReasoningContent = &t.Content
	}
	for i, d := range t.Details {
		if d.ID != "" && d.ID == t.CallID { // the call now goes by its block's ID
			t.Details[i].ID = block.ID
		}
	}
	m.Reasoning, m.Details = t.Reasoning, t.Details
	m.Calls = []toolCall{{Extra: t.Extra, ToolCall: goopenai.ToolCall{
		ID: block.ID, Type: goopenai.ToolTypeFunction,
		Function: goopenai.FunctionCall{Name: transport.Name(block), Arguments: transport.Arguments(block)},
	}}}
}

func isImage(p model.Part) bool { return p.Image != nil }

func dataURL(image *model.Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

func join(parts []model.Part) string {
	texts := make([]string, len(parts))
	for i, p := range parts {
		texts[i] = p.Text
	}
	return strings.Join(texts, "")
}

func parts(from []model.Part, mark marks) []part {
	var to []part
	for _, p := range from {
		var next part
		switch {
		case p.Image != nil:
			next.Type = goopenai.ChatMessagePartTypeImageURL
			next.ImageURL = &goopenai.ChatMessageImageURL{URL: dataURL(p.Image)}
		case p.Text != "":
			next.Type, next.Text = goopenai.ChatMessagePartTypeText, p.Text
		default:
			continue
		}
		if p.Cache {
			next.marks = mark
		}
		to = append(to, next)
	}
	return to
}
