package translate

import (
	"cmp"
	"encoding/json"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
)

type chatRequest struct {
	Messages []struct {
		Role    string
		Content textOr[chatContent]
		Calls   []chatCall `json:"tool_calls"`
		Answers string     `json:"tool_call_id"`
	}
	Tools []struct {
		Type     string
		Function struct {
			Name, Description string
			Parameters        json.RawMessage
		}
	}
	Choice   json.RawMessage `json:"tool_choice"`
	Parallel *bool           `json:"parallel_tool_calls"`
	Format   struct {
		Type   string
		Schema format `json:"json_schema"`
	} `json:"response_format"`
	Stop       textOr[string]
	Limit      int    `json:"max_tokens"`
	NewerLimit int    `json:"max_completion_tokens"`
	Effort     string `json:"reasoning_effort"`
	N          int
	Stream     bool
}

const chatFields = `messages tools tool_choice parallel_tool_calls response_format stop
	max_tokens max_completion_tokens reasoning_effort n stream`

type chatContent struct {
	Type, Text, Refusal string
	Image               struct{ URL string } `json:"image_url"`
}

func (c chatContent) part() (model.Part, error) {
	switch c.Type {
	case "text", "refusal":
		return model.Part{Text: c.Text + c.Refusal}, nil
	case "image_url":
		return picture(c.Image.URL)
	}
	return model.Part{}, untranslatable("content of the type", c.Type)
}

type chatCall struct {
	Index    int          `json:"index"`
	ID       string       `json:"id"`
	Type     string       `json:"type"`
	Function chatFunction `json:"function"`
}

type chatFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Chat reads a request of Chat Completions.
func Chat(body []byte) (Request, error) {
	var in chatRequest
	if err := decode(body, &in, chatFields); err != nil {
		return Request{}, err
	}
	if in.N > 1 {
		return Request{}, untranslatable("the field", "n")
	}
	var p prompt
	if err := in.readMessages(&p); err != nil {
		return Request{}, err
	}
	for _, tool := range in.Tools {
		if tool.Type != "function" {
			return Request{}, untranslatable("a tool of the type", tool.Type)
		}
		p.offer(tool.Function.Name, tool.Function.Description, tool.Function.Parameters)
	}
	p.program.StopAt = in.Stop.list
	if in.Stop.text != "" {
		p.program.StopAt = []string{in.Stop.text}
	}
	in.Format.Schema.Type = in.Format.Type
	if err := cmp.Or(p.choose(in.Choice, in.Parallel), p.demand(in.Format.Schema)); err != nil {
		return Request{}, err
	}
	req, err := p.request(max(in.Limit, in.NewerLimit), in.Effort)
	return Request{req, in.Stream, func(o *output) writer { return chatWriter{o} }}, err
}

func (in chatRequest) readMessages(p *prompt) error {
	for _, m := range in.Messages {
		parts, err := partsOf(m.Content)
		if err != nil {
			return err
		}
		if m.Role == "tool" {
			p.result(m.Answers, parts)
		} else if err := p.say(m.Role, parts...); err != nil {
			return err
		}
		for _, call := range m.Calls {
			if call.Function.Name == "" {
				return untranslatable("a call of the type", call.Type)
			}
			p.call(call.ID, call.Function.Name, call.Function.Arguments)
		}
	}
	return nil
}

// choose reads the tool_choice and parallel_tool_calls of either of OpenAI's protocols.
func (p *prompt) choose(choice json.RawMessage, parallel *bool) error {
	p.program.OneCall = parallel != nil && !*parallel
	named := event.Unpack[struct {
		Type, Name string
		Function   struct{ Name string }
	}](choice)
	switch mode := cmp.Or(event.Unpack[string](choice), named.Type); mode {
	case "", "auto":
	case model.NoCall, model.SomeCall:
		p.program.Choice = mode
	case "function", "custom":
		p.program.Choice, p.program.Chosen = model.SomeCall, cmp.Or(named.Name, named.Function.Name)
	default:
		return untranslatable("the tool_choice", mode)
	}
	return nil
}

// format is the form that a reply's text must have.
type format struct {
	Type   string
	Schema json.RawMessage
	Strict bool
}

func (p *prompt) demand(f format) error {
	switch f.Type {
	case "", "text":
	case "json_schema":
		p.program.Format, p.program.Strict = f.Schema, f.Strict
	default:
		return untranslatable("the format", f.Type)
	}
	return nil
}

type chatReply struct {
	ID      string       `json:"id"`
	Object  string       `json:"object"`
	Created int64        `json:"created"`
	Model   string       `json:"model"`
	Choices []chatChoice `json:"choices"`
	Usage   *chatUsage   `json:"usage,omitempty"`
}

type chatChoice struct {
	Index   int          `json:"index"`
	Delta   *chatMessage `json:"delta,omitempty"`
	Message *chatMessage `json:"message,omitempty"`
	Finish  *string      `json:"finish_reason"`
}

type chatMessage struct {
	Role    string     `json:"role,omitempty"`
	Content string     `json:"content"`
	Calls   []chatCall `json:"tool_calls,omitempty"`
}

type chatUsage struct {
	Input   int          `json:"prompt_tokens"`
	Output  int          `json:"completion_tokens"`
	Total   int          `json:"total_tokens"`
	Details cachedTokens `json:"prompt_tokens_details"`
}

type cachedTokens struct {
	Cached int `json:"cached_tokens"`
}

type chatWriter struct{ *output }

func (w chatWriter) reply(object string, choice chatChoice) chatReply {
	return chatReply{
		ID: "chatcmpl-" + w.id, Object: object, Created: w.created, Model: w.model, Choices: []chatChoice{choice},
	}
}

func (w chatWriter) chunk(delta chatMessage) chatReply {
	return w.reply("chat.completion.chunk", chatChoice{Delta: &delta})
}

func (w chatWriter) begin()                    { w.send("", w.chunk(chatMessage{Role: model.Assistant})) }
func (w chatWriter) text(piece string, _ bool) { w.send("", w.chunk(chatMessage{Content: piece})) }
func (w chatWriter) fail(message string) {
	w.send("", NewFailure("api_error", "server_error", message))
}

func (w chatWriter) end(r whole) {
	for _, call := range chatCalls(r) {
		w.send("", w.chunk(chatMessage{Calls: []chatCall{call}}))
	}
	w.send("", finished(w.chunk(chatMessage{}), r))
	w.write("data: [DONE]\n\n")
}

func (w chatWriter) body(r whole) any {
	message := chatMessage{Role: model.Assistant, Content: r.text, Calls: chatCalls(r)}
	return finished(w.reply("chat.completion", chatChoice{Message: &message}), r)
}

func chatCalls(r whole) (calls []chatCall) {
	for i, call := range r.calls {
		calls = append(calls, chatCall{i, call.ID, "function", chatFunction{call.Name, cmp.Or(call.Arguments, "{}")}})
	}
	return calls
}

// finished adds why a reply ended, and what it used.
func finished(reply chatReply, r whole) chatReply {
	reason := map[End]string{Finished: "stop", Cut: "length", Declined: "content_filter"}[r.end]
	if len(r.calls) > 0 {
		reason = "tool_calls"
	}
	u := r.usage
	reply.Choices[0].Finish = &reason
	reply.Usage = &chatUsage{u.Input, u.Output, u.Input + u.Output, cachedTokens{u.Cached}}
	return reply
}
