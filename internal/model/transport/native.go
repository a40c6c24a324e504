package transport

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
)

// The one tool that a model with native tools is offered.
const (
	ToolName        = "bash"
	ToolDescription = "Runs one block of bash, and returns its output. Wherever your instructions speak of a " +
		"block, call this instead of writing one. Make at most one call in a reply. " +
		"Everything else, such as a <say>, goes in the reply's text, before the call."
	// ToolSchema describes its arguments, in JSON Schema.
	ToolSchema = `{"type":"object","properties":{"command":{"type":"string","description":"The bash to run."}},` +
		`"required":["command"]}`
)

// ToolResult is the role of a Turn that answers a call.
const ToolResult = "tool"

// Turn is a message, as a protocol with native tools has it.
type Turn struct {
	model.Message
	// Call is the call that an Assistant turn ends in, or that a ToolResult turn answers. It may be nil.
	Call *model.Block
}

// Offered returns the tools of a request, and what it demands of the reply. m may be offered none.
func Offered(req model.Request, m config.Model) model.Program {
	switch {
	case req.Program != nil:
		return *req.Program
	case req.Native(m):
		bash := model.Tool{Name: ToolName, Description: ToolDescription, Schema: json.RawMessage(ToolSchema)}
		return model.Program{Tools: []model.Tool{bash}, OneCall: true}
	}
	return model.Program{}
}

// Name is the tool that a block calls.
func Name(block *model.Block) string {
	if block.Call != nil {
		return block.Call.Name
	}
	return ToolName
}

// Arguments is a block as the JSON arguments of a call.
func Arguments(block *model.Block) string {
	if block.Call != nil {
		return block.Call.Arguments
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false) // the model imitates what it is shown
	// A string always encodes.
	_ = encoder.Encode(struct {
		Command string `json:"command"`
	}{block.Command})
	return strings.TrimSpace(encoded.String())
}

// WithCalls takes alternating messages. If native is set, it shows each block as a call,
// followed at once by its result, as every provider demands.
func WithCalls(messages []model.Message, native bool) []Turn {
	turns := make([]Turn, 0, len(messages))
	messages = slices.Clone(messages)
	for i := range messages {
		m := messages[i]
		if native && m.Role == model.Assistant {
			turns = append(turns, splitAtCalls(m, &messages[i+1])...) // a user always speaks last
		} else if slices.ContainsFunc(m.Parts, isShown) {
			turns = append(turns, Turn{Message: m})
		}
	}
	return turns
}

func isShown(p model.Part) bool { return !blank(p) }

// splitAtCalls ends a turn at each block of m, and moves the block's output out of the next message.
func splitAtCalls(m model.Message, next *model.Message) (turns []Turn) {
	turn := Turn{Message: model.Message{Role: model.Assistant}}
	for _, p := range m.Parts {
		if p.Block == nil {
			turn.Parts = append(turn.Parts, p)
			continue
		}
		if prose := (model.Part{Text: p.Block.Prose}); isShown(prose) {
			turn.Parts = append(turn.Parts, prose)
		}
		turn.Call = p.Block
		result := model.Part{Text: "Its output is not shown here.", Cache: p.Cache}
		if at := slices.IndexFunc(next.Parts, func(o model.Part) bool { return o.OutputOf == p.Block.ID }); at >= 0 {
			result = next.Parts[at]
			next.Parts = slices.Concat(next.Parts[:at], next.Parts[at+1:])
		}
		turns = append(turns, turn, Turn{model.Message{Role: ToolResult, Parts: []model.Part{result}}, p.Block})
		turn = Turn{Message: model.Message{Role: model.Assistant}}
	}
	if slices.ContainsFunc(turn.Parts, isShown) {
		turns = append(turns, turn)
	}
	return turns
}
