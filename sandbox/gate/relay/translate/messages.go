package translate

import (
	"cmp"
	"encoding/json"

	"github.com/mull-agent/mull/internal/model"
)

type messagesRequest struct {
	System   textOr[block]
	Messages []struct {
		Role    string
		Content textOr[block]
	}
	Tools []struct {
		Type, Name, Description string
		Schema                  json.RawMessage `json:"input_schema"`
	}
	Choice struct {
		Type, Name string
		OneCall    bool `json:"disable_parallel_tool_use"`
	} `json:"tool_choice"`
	Output struct {
		Effort string
		Format format
	} `json:"output_config"`
	Stop   []string `json:"stop_sequences"`
	Limit  int      `json:"max_tokens"`
	Stream bool
}

const messagesFields = "system messages tools tool_choice output_config stop_sequences max_tokens stream"

// block is a block of content in a request.
type block struct {
	Type, Text, ID, Name string
	Input                json.RawMessage
	Answers              string `json:"tool_use_id"`
	IsError              bool   `json:"is_error"`
	Content, Source      json.RawMessage
}

func (b block) part() (model.Part, error) {
	var source struct {
		Type, Data string
		MediaType  string `json:"media_type"`
	}
	inline := json.Unmarshal(b.Source, &source) == nil && source.Data != ""
	switch {
	case b.Type == "text":
		return model.Part{Text: b.Text}, nil
	case b.Type == "thinking", b.Type == "redacted_thinking": // only the model that thought it can read it
		return model.Part{}, nil
	case b.Type == "image" && inline:
		return decodePicture(source.MediaType, source.Data)
	case b.Type == "image":
		return picture("")
	case b.Type == "document" && source.Type == "text":
		return model.Part{Text: source.Data}, nil
	}
	return model.Part{}, untranslatable("content of the type", b.Type)
}

// Messages reads a request of Anthropic's Messages.
func Messages(body []byte) (Request, error) {
	var in messagesRequest
	if err := decode(body, &in, messagesFields); err != nil {
		return Request{}, err
	}
	var p prompt
	if err := p.addBlocks(model.System, in.System); err != nil {
		return Request{}, err
	}
	for _, m := range in.Messages {
		if err := p.addBlocks(m.Role, m.Content); err != nil {
			return Request{}, err
		}
	}
	for _, tool := range in.Tools {
		if tool.Type != "" && tool.Type != "custom" {
			return Request{}, untranslatable("a tool of the type", tool.Type)
		}
		p.offer(tool.Name, tool.Description, tool.Schema)
	}
	choices := map[string]string{"none": model.NoCall, "any": model.SomeCall, "tool": model.SomeCall}
	p.program.Choice, p.program.Chosen = choices[in.Choice.Type], in.Choice.Name
	p.program.OneCall = in.Choice.OneCall
	p.program.StopAt = in.Stop
	if err := p.demand(in.Output.Format); err != nil {
		return Request{}, err
	}
	req, err := p.request(in.Limit, in.Output.Effort)
	return Request{req, in.Stream, func(o *output) writer { return messagesWriter{o} }}, err
}

func (p *prompt) addBlocks(role string, blocks textOr[block]) error {
	err := p.say(role, model.Part{Text: blocks.text})
	for _, b := range blocks.list {
		err = cmp.Or(err, p.addBlock(role, b))
	}
	return err
}

func (p *prompt) addBlock(role string, b block) error {
	switch b.Type {
	case "tool_use":
		p.call(b.ID, b.Name, string(b.Input))
		return nil
	case "tool_result":
		return p.addResult(b)
	}
	part, err := b.part()
	if err != nil {
		return err
	}
	return p.say(role, part)
}

func (p *prompt) addResult(b block) error {
	var returned textOr[block]
	if b.Content != nil {
		if err := json.Unmarshal(b.Content, &returned); err != nil {
			return err
		}
	}
	parts, err := partsOf(returned)
	if b.IsError {
		parts = append([]model.Part{{Text: "The call failed."}}, parts...)
	}
	p.result(b.Answers, parts)
	return err
}

type message struct {
	ID      string       `json:"id"`
	Type    string       `json:"type"`
	Role    string       `json:"role"`
	Model   string       `json:"model"`
	Content []replyBlock `json:"content"`
	stop
	Usage messageUsage `json:"usage"`
}

type stop struct {
	Reason   *string `json:"stop_reason"`
	Sequence *string `json:"stop_sequence"`
}

// replyBlock is a block of content in a reply, or a piece of one.
type replyBlock struct {
	Type  string          `json:"type"`
	Text  *string         `json:"text,omitempty"`
	ID    string          `json:"id,omitempty"`
	Name  string          `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`
	Piece string          `json:"partial_json,omitempty"`
}

type messageUsage struct {
	Input   int `json:"input_tokens"`
	Cached  int `json:"cache_read_input_tokens"`
	Written int `json:"cache_creation_input_tokens"`
	Output  int `json:"output_tokens"`
}

type messageEvent struct {
	Type    string        `json:"type"`
	Message *message      `json:"message,omitempty"`
	Index   *int          `json:"index,omitempty"`
	Block   *replyBlock   `json:"content_block,omitempty"`
	Delta   any           `json:"delta,omitempty"` // a replyBlock or a stop
	Usage   *messageUsage `json:"usage,omitempty"`
}

type messagesWriter struct{ *output }

func (w messagesWriter) event(e messageEvent) { w.send(e.Type, e) }

func (w messagesWriter) empty() message {
	return message{ID: "msg_" + w.id, Type: "message", Role: model.Assistant, Model: w.model, Content: []replyBlock{}}
}

func (w messagesWriter) begin() {
	w.event(messageEvent{Type: "message_start", Message: new(w.empty())})
}

func (w messagesWriter) text(piece string, first bool) {
	if first {
		w.event(messageEvent{Type: "content_block_start", Index: new(0), Block: &replyBlock{Type: "text", Text: new("")}})
	}
	w.event(messageEvent{Type: "content_block_delta", Index: new(0), Delta: replyBlock{Type: "text_delta", Text: &piece}})
}

func (w messagesWriter) fail(message string) { w.send("error", NewFailure("api_error", "", message)) }

func (w messagesWriter) end(r whole) {
	m := w.message(r)
	for i, b := range m.Content {
		if b.Type == "tool_use" {
			arguments := replyBlock{Type: "input_json_delta", Piece: string(b.Input)}
			b.Input = json.RawMessage("{}")
			w.event(messageEvent{Type: "content_block_start", Index: &i, Block: &b})
			w.event(messageEvent{Type: "content_block_delta", Index: &i, Delta: arguments})
		}
		w.event(messageEvent{Type: "content_block_stop", Index: &i})
	}
	w.event(messageEvent{Type: "message_delta", Delta: m.stop, Usage: &m.Usage})
	w.event(messageEvent{Type: "message_stop"})
}

func (w messagesWriter) body(r whole) any { return w.message(r) }

func (w messagesWriter) message(r whole) message {
	m := w.empty()
	if r.text != "" {
		m.Content = append(m.Content, replyBlock{Type: "text", Text: &r.text})
	}
	reason := map[End]string{Finished: "end_turn", Cut: "max_tokens", Declined: "refusal"}[r.end]
	for _, call := range r.calls {
		input := json.RawMessage(asObject(call.Arguments))
		m.Content = append(m.Content, replyBlock{Type: "tool_use", ID: call.ID, Name: call.Name, Input: input})
		reason = "tool_use"
	}
	u := r.usage
	m.Reason = &reason
	m.Usage = messageUsage{u.Input - u.Cached - u.CacheWrite, u.Cached, u.CacheWrite, u.Output}
	return m
}
