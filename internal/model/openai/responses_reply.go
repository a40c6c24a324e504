package openai

import (
	"cmp"
	"encoding/json"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/transport"
)

// responseEvent is a frame of the Responses API. A reply that is not streamed is one frame, the result itself.
type responseEvent struct {
	Type     string
	Delta    json.RawMessage // a string, in the events that are read
	Item     *outputItem
	Response result
	result
}

// result is a whole response. go-openai's own type drops encrypted reasoning and the provider's charge.
type result struct {
	Object, Status string
	Output         json.RawMessage
	Usage, Error   json.RawMessage
	Incomplete     struct{ Reason string } `json:"incomplete_details"`
}

type outputItem struct {
	Type string
	function
	Content   json.RawMessage
	Summary   json.RawMessage
	Encrypted string `json:"encrypted_content"`
}

// reasoningItem is reasoning as it is sent back. It has no id, which would refer to something stored.
type reasoningItem struct {
	Type      string          `json:"type"`
	Summary   json.RawMessage `json:"summary"`
	Encrypted string          `json:"encrypted_content"`
}

// response reads one reply of the Responses API into a call.
type response struct {
	call *transport.Call
	// streamed is set once the current item's text has come in pieces. written is set once any text has come.
	streamed, written bool
	items             int
	reasoning         []reasoningItem
}

// feed adds one frame to the call.
func (r *response) feed(frame []byte) error {
	var e responseEvent
	if err := json.Unmarshal(frame, &e); err != nil {
		return err
	}
	switch e.Type {
	case "response.output_text.delta":
		r.write(event.Unpack[string](e.Delta))
		r.streamed = true
	case "response.reasoning_text.delta", "response.reasoning_summary_text.delta":
		r.call.Reason(event.Unpack[string](e.Delta))
	case "response.output_item.done":
		if e.Item != nil {
			r.add(*e.Item)
		}
	case "response.completed", "response.done":
		return r.end(e.Response, "stop")
	case "response.incomplete", "response.failed":
		return r.end(e.Response, e.Type)
	case "error":
		return r.call.Fault(frame)
	case "":
		if e.Object == "response" {
			return r.end(e.result, "stop")
		}
		if present(e.Error) {
			return r.call.Fault(frame)
		}
	}
	return nil
}

// write adds text, and keeps each message of the reply on lines of its own.
func (r *response) write(text string) {
	if r.written && !r.streamed {
		r.call.Write("\n")
	}
	r.call.Write(text)
	r.written = true
}

// add takes in an item that is complete.
func (r *response) add(item outputItem) {
	r.items++
	switch item.Type {
	case "message":
		for _, part := range event.Unpack[[]struct{ Type, Text, Refusal string }](item.Content) {
			if part.Type == "refusal" {
				r.call.Decline(part.Refusal)
			} else if !r.streamed {
				r.write(part.Text)
			}
		}
		r.streamed = false
	case "function_call":
		item.feed(r.call)
	case "reasoning":
		if !present(item.Summary) {
			item.Summary = json.RawMessage("[]")
		}
		if item.Encrypted != "" {
			r.reasoning = append(r.reasoning, reasoningItem{item.Type, item.Summary, item.Encrypted})
		}
	}
}

// end takes in the result. usual is the finish reason if the result names no trouble.
func (r *response) end(whole result, usual string) error {
	r.call.Counted = r.call.Usage.Update(whole.Usage)
	if present(whole.Error) {
		return r.call.Fault(whole.Error)
	}
	if r.items == 0 { // they did not come one by one
		for _, item := range event.Unpack[[]outputItem](whole.Output) {
			r.add(item)
		}
	}
	if len(r.reasoning) > 0 {
		r.call.Keep(r.reasoning)
	}
	if whole.Status == "completed" || whole.Status == "complete" {
		whole.Status = ""
	}
	r.call.Finish(cmp.Or(whole.Incomplete.Reason, whole.Status, usual))
	return nil
}
