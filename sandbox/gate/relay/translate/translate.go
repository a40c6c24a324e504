// Package translate reads a request of Chat Completions, Responses or Messages into the
// form that mull's own model clients take, and writes their reply in the same protocol.
//
// Whatever would change the meaning of a request if it were left out is refused by name.
// Hints, such as sampling settings, cache marks and past reasoning, are left out.
package translate

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
)

// Request is a program's request, and what its reply needs to know of it.
type Request struct {
	model.Request
	Streamed bool

	// writer returns what writes a reply in the request's protocol.
	writer func(*output) writer
}

// Untranslatable names a part of a request that another protocol has no words for.
type Untranslatable string

func (u Untranslatable) Error() string {
	return string(u) + " cannot be translated for this model; leave it out, " +
		"or have the owner add a [[model]] that speaks this protocol"
}

func untranslatable(what, kind string) error {
	return Untranslatable(fmt.Sprintf("%s %.60q", what, kind))
}

// hints are the fields, in any of the protocols, that a request means the same without.
const hints = `model stream_options temperature top_p top_k seed frequency_penalty presence_penalty
	user metadata client_metadata safety_identifier store include truncation verbosity prediction
	prompt_cache_key prompt_cache_retention prompt_cache_options cache_control context_management thinking`

// decode fills request from body. It refuses a field that is set, and is neither among known nor a hint.
func decode(body []byte, request any, known string) error {
	names := strings.Fields(known + " " + hints)
	fields := event.Unpack[map[string]json.RawMessage](body)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		unset := slices.Contains([]string{"null", "false", "0", `""`, "[]", "{}"}, string(fields[name]))
		if !unset && !slices.Contains(names, name) {
			return untranslatable("the field", name)
		}
	}
	if err := json.Unmarshal(body, request); err != nil {
		return fmt.Errorf("the request is not of this protocol: %w", err)
	}
	return nil
}

// textOr is a list that may also be written as one string, which is then the text of its only element.
type textOr[T any] struct {
	text string
	list []T
}

func (t *textOr[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, &t.list)
	}
	return json.Unmarshal(data, &t.text)
}

// prompt gathers a request's messages in order.
type prompt struct {
	messages []model.Message
	program  model.Program
}

// add appends parts to the last message, or starts one if another role speaks.
func (p *prompt) add(role string, parts ...model.Part) {
	for _, part := range parts {
		if part.Image == nil && strings.TrimSpace(part.Text) == "" {
			continue
		}
		if len(p.messages) == 0 || p.messages[len(p.messages)-1].Role != role {
			p.messages = append(p.messages, model.Message{Role: role})
		}
		m := &p.messages[len(p.messages)-1]
		if isProse(part) && slices.ContainsFunc(m.Parts, isProse) {
			part.Text = "\n\n" + part.Text // parts are joined with nothing between them
		}
		m.Parts = append(m.Parts, part)
	}
}

func isProse(p model.Part) bool { return p.Image == nil && p.Block == nil && p.OutputOf == "" }

// say adds a message. Instructions in mid-conversation become the user's, since few models take them there.
func (p *prompt) say(role string, parts ...model.Part) error {
	switch role {
	case model.User, model.Assistant:
	case model.System, "developer":
		role = model.System
		if slices.ContainsFunc(p.messages, func(m model.Message) bool { return m.Role != model.System }) {
			role = model.User
		}
	default:
		return untranslatable("the role", role)
	}
	p.add(role, parts...)
	return nil
}

// call adds a past call of a tool.
func (p *prompt) call(id, name, arguments string) {
	call := &model.ToolCall{Name: name, Arguments: asObject(arguments)}
	p.add(model.Assistant, model.Part{Text: name + call.Arguments, Block: &model.Block{ID: id, Call: call}})
}

// asObject returns a call's arguments as the JSON object that Messages demands. A model may have
// written anything, which is kept under a name that no tool knows, so that the tool refuses it.
func asObject(arguments string) string {
	arguments = cmp.Or(strings.TrimSpace(arguments), "{}")
	if arguments[0] == '{' && json.Valid([]byte(arguments)) {
		return arguments
	}
	return string(event.Pack(map[string]string{"invalid_json": arguments}))
}

// result adds what a call returned. Its pictures follow it as the user's, since only text can answer a call.
func (p *prompt) result(id string, parts []model.Part) {
	var texts []string
	var pictures []model.Part
	for _, part := range parts {
		if part.Image != nil {
			pictures = append(pictures, part)
		} else if strings.TrimSpace(part.Text) != "" {
			texts = append(texts, part.Text)
		}
	}
	p.add(model.User, model.Part{Text: cmp.Or(strings.Join(texts, "\n"), "(no text)"), OutputOf: id})
	p.add(model.User, pictures...)
}

func (p *prompt) offer(name, description string, schema json.RawMessage) {
	if len(schema) == 0 || string(schema) == "null" {
		schema = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	p.program.Tools = append(p.program.Tools, model.Tool{Name: name, Description: description, Schema: schema})
}

// request completes the prompt. effort is kept only if every provider knows it.
func (p *prompt) request(maxOutput int, effort string) (model.Request, error) {
	if len(p.messages) == 0 {
		return model.Request{}, Untranslatable("a request with no messages")
	}
	if p.messages[len(p.messages)-1].Role == model.Assistant {
		return model.Request{}, Untranslatable("a last message that is the assistant's (a prefill)")
	}
	if !slices.Contains([]string{"low", "medium", "high"}, effort) {
		effort = ""
	}
	// A program's next request repeats this one, and its next conversation repeats the instructions.
	for _, m := range []model.Message{p.messages[0], p.messages[len(p.messages)-1]} {
		m.Parts[len(m.Parts)-1].Cache = true
	}
	return model.Request{
		Thinker: model.Delegate, Messages: p.messages, Program: &p.program, MaxOutput: maxOutput, Effort: effort,
	}, nil
}

// picture reads a data: URL.
func picture(address string) (model.Part, error) {
	rest, inline := strings.CutPrefix(address, "data:")
	mediaType, encoded, found := strings.Cut(rest, ";base64,")
	if !inline || !found {
		return model.Part{}, Untranslatable("a picture that is given by its address or id")
	}
	return decodePicture(mediaType, encoded)
}

func decodePicture(mediaType, encoded string) (model.Part, error) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return model.Part{}, fmt.Errorf("a picture is not base64: %w", err)
	}
	return model.Part{Image: &model.Image{MediaType: mediaType, Data: data}}, nil
}

// content is one part of a message, in any of the protocols.
type content interface{ part() (model.Part, error) }

func partsOf[T content](from textOr[T]) ([]model.Part, error) {
	parts := []model.Part{{Text: from.text}}
	for _, c := range from.list {
		part, err := c.part()
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}
