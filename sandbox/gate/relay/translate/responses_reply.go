package translate

import (
	"cmp"
	"encoding/json"

	"github.com/mull-agent/mull/internal/model"
)

type response struct {
	ID         string         `json:"id"`
	Object     string         `json:"object"`
	Created    int64          `json:"created_at"`
	Model      string         `json:"model"`
	Status     string         `json:"status"`
	Output     []outputItem   `json:"output"`
	Incomplete *incomplete    `json:"incomplete_details"`
	Error      *fault         `json:"error"`
	Usage      *responseUsage `json:"usage"`
}

type incomplete struct {
	Reason string `json:"reason"`
}

type responseUsage struct {
	Input   int          `json:"input_tokens"`
	Output  int          `json:"output_tokens"`
	Total   int          `json:"total_tokens"`
	Details cachedTokens `json:"input_tokens_details"`
}

type outputItem struct {
	ID        string       `json:"id"`
	Type      string       `json:"type"`
	Status    string       `json:"status"`
	Role      string       `json:"role,omitempty"`
	Content   []outputText `json:"content,omitzero"`
	CallID    string       `json:"call_id,omitempty"`
	Namespace string       `json:"namespace,omitempty"`
	Name      string       `json:"name,omitempty"`
	Arguments *string      `json:"arguments,omitempty"`
	Input     *string      `json:"input,omitempty"`
}

type outputText struct {
	Type        string      `json:"type"`
	Text        string      `json:"text"`
	Annotations [0]struct{} `json:"annotations"`
}

type responseEvent struct {
	Type      string      `json:"type"`
	Sequence  int         `json:"sequence_number"`
	Response  *response   `json:"response,omitempty"`
	Index     *int        `json:"output_index,omitempty"`
	Item      *outputItem `json:"item,omitempty"`
	ItemID    string      `json:"item_id,omitempty"`
	PartIndex *int        `json:"content_index,omitempty"`
	Part      *outputText `json:"part,omitempty"`
	Delta     string      `json:"delta,omitempty"`
	Text      string      `json:"text,omitempty"`
	Arguments string      `json:"arguments,omitempty"`
}

const inProgress = "in_progress"

type responsesWriter struct {
	*output
	tools map[string]ownTool
	sent  int
}

func (w *responsesWriter) event(name string, e responseEvent) {
	e.Type, e.Sequence = "response."+name, w.sent
	w.sent++
	w.send(e.Type, e)
}

// textEvent sends an event about the reply's text, which is always the first part of the first item.
func (w *responsesWriter) textEvent(name string, e responseEvent) {
	e.Index, e.PartIndex, e.ItemID = new(0), new(0), "msg_"+w.id
	w.event(name, e)
}

func (w *responsesWriter) empty(status string) *response {
	return &response{
		ID: "resp_" + w.id, Object: "response", Created: w.created, Model: w.model, Status: status, Output: []outputItem{},
	}
}

func (w *responsesWriter) message(status string) outputItem {
	return outputItem{ID: "msg_" + w.id, Type: "message", Status: status, Role: model.Assistant, Content: []outputText{}}
}

func (w *responsesWriter) begin() { w.event("created", responseEvent{Response: w.empty(inProgress)}) }

func (w *responsesWriter) text(piece string, first bool) {
	if first {
		w.event("output_item.added", responseEvent{Index: new(0), Item: new(w.message(inProgress))})
		w.textEvent("content_part.added", responseEvent{Part: &outputText{Type: "output_text"}})
	}
	w.textEvent("output_text.delta", responseEvent{Delta: piece})
}

func (w *responsesWriter) fail(message string) {
	failed := w.empty("failed")
	failed.Error = &fault{Code: "server_error", Message: message}
	w.event("failed", responseEvent{Response: failed})
}

func (w *responsesWriter) end(r whole) {
	reply := w.response(r)
	for i, item := range reply.Output {
		switch item.Type {
		case "message":
			w.textEvent("output_text.done", responseEvent{Text: r.text})
			w.textEvent("content_part.done", responseEvent{Part: &item.Content[0]})
		case "function_call":
			begun := item
			begun.Status, begun.Arguments = inProgress, new("")
			w.event("output_item.added", responseEvent{Index: &i, Item: &begun})
			w.event("function_call_arguments.delta", responseEvent{Index: &i, ItemID: item.ID, Delta: *item.Arguments})
			w.event("function_call_arguments.done", responseEvent{Index: &i, ItemID: item.ID, Arguments: *item.Arguments})
		default:
			w.event("output_item.added", responseEvent{Index: &i, Item: &item})
		}
		w.event("output_item.done", responseEvent{Index: &i, Item: &item})
	}
	w.event(reply.Status, responseEvent{Response: reply})
}

func (w *responsesWriter) body(r whole) any { return w.response(r) }

func (w *responsesWriter) response(r whole) *response {
	reply := w.empty("completed")
	if r.end != Finished {
		reply.Status = "incomplete"
		reply.Incomplete = &incomplete{map[End]string{Cut: "max_output_tokens", Declined: "content_filter"}[r.end]}
	}
	if r.text != "" {
		item := w.message(reply.Status)
		item.Content = []outputText{{Type: "output_text", Text: r.text}}
		reply.Output = append(reply.Output, item)
	}
	for _, call := range r.calls {
		reply.Output = append(reply.Output, w.call(call))
	}
	u := r.usage
	reply.Usage = &responseUsage{u.Input, u.Output, u.Input + u.Output, cachedTokens{u.Cached}}
	return reply
}

// call returns a call as one of the program's own tool.
func (w *responsesWriter) call(call model.ToolCall) outputItem {
	tool := w.tools[call.Name]
	item := outputItem{
		Status: "completed", CallID: call.ID, Namespace: tool.namespace, Name: cmp.Or(tool.name, call.Name),
	}
	if !tool.custom {
		item.ID, item.Type, item.Arguments = "fc_"+call.ID, "function_call", new(cmp.Or(call.Arguments, "{}"))
		return item
	}
	var arguments customArguments
	if json.Unmarshal([]byte(call.Arguments), &arguments) != nil {
		arguments.Input = call.Arguments // the model wrote the raw text, as the tool's own description asks
	}
	item.ID, item.Type, item.Input = "ctc_"+call.ID, "custom_tool_call", &arguments.Input
	return item
}
