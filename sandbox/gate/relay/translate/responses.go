package translate

import (
	"cmp"
	"encoding/json"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
)

type responsesRequest struct {
	Instructions string
	Input        textOr[inputItem]
	Tools        []responsesTool
	Choice       json.RawMessage `json:"tool_choice"`
	Parallel     *bool           `json:"parallel_tool_calls"`
	Reasoning    struct{ Effort string }
	Text         struct{ Format format }
	Limit        int `json:"max_output_tokens"`
	Stream       bool
}

const responsesFields = "instructions input tools tool_choice parallel_tool_calls reasoning text max_output_tokens stream"

type inputItem struct {
	Type, Role, Name, Namespace string
	CallID                      string `json:"call_id"`
	// Arguments and Output have other shapes in the items that are refused, so they are read late.
	Arguments, Output json.RawMessage
	Input             string
	Content           textOr[inputContent]
	Tools             []responsesTool
}

type inputContent struct {
	Type, Text, Refusal string
	Image               string `json:"image_url"`
}

func (c inputContent) part() (model.Part, error) {
	switch c.Type {
	case "input_text", "output_text", "refusal":
		return model.Part{Text: c.Text + c.Refusal}, nil
	case "input_image":
		return picture(c.Image)
	}
	return model.Part{}, untranslatable("content of the type", c.Type)
}

type responsesTool struct {
	Type, Name, Description string
	Parameters              json.RawMessage
	Format                  struct{ Syntax, Definition string }
	Tools                   []responsesTool
}

// ownTool is a tool as the program knows it. Other protocols have no namespaces, and no
// custom tools, which take free text: those become functions with one argument.
type ownTool struct {
	namespace, name string
	custom          bool
}

const customSchema = `{"type":"object","properties":{"input":{"type":"string"}},"required":["input"]}`

type customArguments struct {
	Input string `json:"input"`
}

// flatName is the name by which the model knows a tool.
func flatName(namespace, name string) string {
	if namespace == "" || namespace == "functions" { // the one that a tool is in by default
		return name
	}
	return namespace + "__" + name
}

// responsesPrompt is a prompt that remembers its tools by their flat names.
type responsesPrompt struct {
	prompt
	tools map[string]ownTool
}

// Responses reads a request of the Responses API.
func Responses(body []byte) (Request, error) {
	var in responsesRequest
	if err := decode(body, &in, responsesFields); err != nil {
		return Request{}, err
	}
	p := responsesPrompt{tools: map[string]ownTool{}}
	p.add(model.System, model.Part{Text: in.Instructions})
	p.add(model.User, model.Part{Text: in.Input.text})
	err := cmp.Or(p.offerAll("", in.Tools), p.choose(in.Choice, in.Parallel), p.demand(in.Text.Format))
	for _, item := range in.Input.list {
		err = cmp.Or(err, p.addItem(item))
	}
	if err != nil {
		return Request{}, err
	}
	req, err := p.request(in.Limit, in.Reasoning.Effort)
	return Request{req, in.Stream, func(o *output) writer { return &responsesWriter{output: o, tools: p.tools} }}, err
}

func (p *responsesPrompt) offerAll(namespace string, tools []responsesTool) error {
	for _, tool := range tools {
		name := flatName(namespace, tool.Name)
		if _, repeated := p.tools[name]; repeated && tool.Type != "namespace" {
			continue
		}
		switch tool.Type {
		case "namespace":
			if err := p.offerAll(tool.Name, tool.Tools); err != nil {
				return err
			}
			continue
		case "function":
			p.offer(name, tool.Description, tool.Parameters)
		case "custom":
			description := tool.Description + "\n\nGive the raw text as the argument `input`."
			if grammar := tool.Format; grammar.Definition != "" {
				description += " It must follow this " + grammar.Syntax + " grammar:\n" + grammar.Definition
			}
			p.offer(name, description, json.RawMessage(customSchema))
		default:
			return untranslatable("a tool of the type", tool.Type)
		}
		p.tools[name] = ownTool{namespace, tool.Name, tool.Type == "custom"}
	}
	return nil
}

func (p *responsesPrompt) addItem(item inputItem) error {
	name := flatName(item.Namespace, item.Name)
	switch item.Type {
	case "", "message":
		parts, err := partsOf(item.Content)
		return cmp.Or(err, p.say(item.Role, parts...))
	case "additional_tools":
		return p.offerAll("", item.Tools)
	case "reasoning": // only the model that thought it can read it
	case "function_call":
		p.call(item.CallID, name, event.Unpack[string](item.Arguments))
	case "custom_tool_call":
		p.call(item.CallID, name, string(event.Pack(customArguments{item.Input})))
	case "function_call_output", "custom_tool_call_output":
		var returned textOr[inputContent]
		if err := json.Unmarshal(item.Output, &returned); err != nil {
			return Untranslatable("a call's output that is neither text nor a list")
		}
		parts, err := partsOf(returned)
		p.result(item.CallID, parts)
		return err
	default:
		return untranslatable("an item of the type", item.Type)
	}
	return nil
}
