package openai

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/transport"
)

// chunk is a frame of Chat Completions, with the fields that go-openai drops.
type chunk struct {
	Choices []struct {
		Delta   delta
		Message *delta // from a server that did not stream
		Finish  string `json:"finish_reason"`
		Error   json.RawMessage
	}
	Usage  json.RawMessage
	Error  json.RawMessage
	Object string
}

type delta struct {
	Content          content
	Refusal          string
	Reasoning        string
	ReasoningContent string          `json:"reasoning_content"`
	Details          json.RawMessage `json:"reasoning_details"`
	Tools            []struct {
		ID       string
		Function function
		Extra    json.RawMessage `json:"extra_content"`
	} `json:"tool_calls"`
	Function *function `json:"function_call"`
}

// content is a string or, from Mistral, a list of text and thinking parts.
type content struct{ text, thinking string }

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	var parts []struct {
		Type, Text string
		Thinking   content
	}
	err := json.Unmarshal(data, &parts)
	for _, p := range parts {
		if p.Type == "text" || p.Type == "output_text" {
			c.text += p.Text
		} else {
			c.thinking += p.Text + p.Thinking.text
		}
	}
	return err
}

type function struct {
	Name      string
	Arguments json.RawMessage // a string of JSON, or from some servers the JSON itself
}

func (f function) feed(call *transport.Call) {
	var arguments string
	if json.Unmarshal(f.Arguments, &arguments) != nil {
		arguments = string(f.Arguments)
	}
	call.Tool(f.Name, arguments)
}

// thought is a reply's reasoning, in whichever field its provider sends it and wants it back.
type thought struct {
	Content   string          `json:"content,omitempty"`   // reasoning_content: DeepSeek, llama.cpp
	Reasoning string          `json:"reasoning,omitempty"` // Ollama, vLLM
	Details   []detail        `json:"details,omitempty"`   // OpenRouter
	Extra     json.RawMessage `json:"extra,omitempty"`     // Gemini's signature, on the call
	// CallID is the provider's own id for the call.
	CallID string `json:"call_id,omitempty"`
}

// detail is an entry of OpenRouter's reasoning_details.
type detail struct {
	Type      string `json:"type"`
	Text      string `json:"text,omitempty"`
	Summary   string `json:"summary,omitempty"`
	Data      string `json:"data,omitempty"`
	Signature string `json:"signature,omitempty"`
	ID        string `json:"id,omitempty"`
	Format    string `json:"format,omitempty"`
	Index     int    `json:"index"`
}

// completion reads one reply of Chat Completions into a call.
type completion struct {
	call *transport.Call
	// whole is set if the reply came as one message, and not as a stream.
	whole bool

	thought                     thought
	reasoningContent, reasoning strings.Builder
}

func present(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }

// feed adds one frame to the call.
func (r *completion) feed(frame []byte) error {
	call := r.call
	var c chunk
	if err := json.Unmarshal(frame, &c); err != nil {
		return err
	}
	if present(c.Usage) && call.Usage.Update(c.Usage) {
		call.Counted = len(c.Choices) == 0 || call.Finished() || c.Choices[0].Finish != ""
	}
	if present(c.Error) || c.Object == "error" {
		return call.Fault(frame)
	}
	if len(c.Choices) == 0 {
		return nil
	}
	choice := c.Choices[0]
	if present(choice.Error) {
		return call.Fault(choice.Error)
	}
	if choice.Message != nil {
		r.whole = c.Object != "chat.completion.chunk"
		r.add(*choice.Message)
	} else {
		r.add(choice.Delta)
	}
	call.Finish(choice.Finish)
	return nil
}

func (r *completion) add(d delta) {
	r.call.Write(d.Content.text)
	r.call.Reason(cmp.Or(d.ReasoningContent, d.Reasoning, d.Content.thinking))
	r.reasoningContent.WriteString(d.ReasoningContent)
	r.reasoning.WriteString(d.Reasoning)
	for _, piece := range event.Unpack[[]detail](d.Details) {
		r.thought.addDetail(piece)
	}
	// A name starts a call: Gemini sends no index to tell calls apart.
	for _, tool := range d.Tools {
		tool.Function.feed(r.call)
		r.thought.CallID = cmp.Or(r.thought.CallID, tool.ID)
		if r.thought.Extra == nil && present(tool.Extra) {
			r.thought.Extra = tool.Extra
		}
	}
	if d.Function != nil {
		d.Function.feed(r.call)
	}
	if d.Refusal != "" {
		r.call.Decline(d.Refusal)
	}
}

// addDetail joins the pieces that a detail is streamed in.
func (t *thought) addDetail(piece detail) {
	if n := len(t.Details); n > 0 && piece.Data == "" {
		if last := &t.Details[n-1]; last.Type == piece.Type && last.Index == piece.Index {
			last.Text += piece.Text
			last.Summary += piece.Summary
			last.Signature = cmp.Or(piece.Signature, last.Signature)
			return
		}
	}
	t.Details = append(t.Details, piece)
}

func (r *completion) keepReasoning() {
	t := r.thought
	t.Content = r.reasoningContent.String()
	if t.Content == "" && t.Details == nil { // otherwise it only repeats those
		t.Reasoning = r.reasoning.String()
	}
	if t.Content != "" || t.Reasoning != "" || t.Details != nil || t.Extra != nil {
		r.call.Keep(t)
	}
}
