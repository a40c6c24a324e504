package openai

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/mull-agent/mull/internal/model/transport"
)

// maxFrame leaves room for a whole reply in one frame, escaped.
const maxFrame = 8 * transport.MaxText

// frames rewrites a response as nothing but data lines. Comments and
// keep-alives go, and a body that is plain JSON becomes one frame.
type frames struct {
	lines    *bufio.Scanner
	out      bytes.Buffer
	streamed bool // a data line has been seen
	failing  bool // the event is named "error"
	plain    []byte
}

func newFrames(body io.Reader) *frames {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxFrame)
	return &frames{lines: lines}
}

func (f *frames) Read(p []byte) (int, error) {
	for f.out.Len() == 0 {
		switch {
		case len(f.plain) > maxFrame:
			return 0, bufio.ErrTooLong
		case f.lines.Scan():
			f.line(bytes.TrimSpace(bytes.TrimPrefix(f.lines.Bytes(), []byte("\uFEFF"))))
		case f.lines.Err() == nil && len(f.plain) > 0:
			f.emit(f.plain)
			f.plain = nil
		case f.lines.Err() != nil:
			return 0, f.lines.Err()
		default:
			return 0, io.EOF
		}
	}
	return f.out.Read(p)
}

func (f *frames) line(line []byte) {
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimSpace(value)
	switch name := string(field); {
	case name == "event":
		f.failing = string(value) == "error"
	case name == "error", name == "data" && f.failing:
		f.emit(fmt.Appendf(nil, `{"error":%s}`, value))
	case name == "data":
		f.streamed = true
		if len(value) > 0 {
			f.emit(value)
		}
	case name == "", name == "id", name == "retry": // a comment, or nothing of use
	case !f.streamed, len(f.plain) > 0, line[0] == '{', line[0] == '[':
		f.plain = append(f.plain, line...)
	}
}

func (f *frames) emit(frame []byte) {
	f.out.WriteString("data: ")
	if rest, ok := bytes.CutPrefix(frame, []byte("{")); ok {
		// The space hides an error frame from go-openai, which would lose its details.
		f.out.WriteString("{ ")
		frame = rest
	}
	f.out.Write(frame)
	f.out.WriteByte('\n')
}

// chunk is a frame, with the fields that go-openai drops.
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
	Content          string
	Refusal          string
	Reasoning        string
	ReasoningContent string                        `json:"reasoning_content"`
	Tools            []struct{ Function function } `json:"tool_calls"`
	Function         *function                     `json:"function_call"`
}

type function struct {
	Name      string
	Arguments json.RawMessage // a string of JSON, or from some servers the JSON itself
}

func present(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }

// feed adds one frame to the call.
func feed(call *transport.Call, frame []byte) error {
	if bytes.HasPrefix(frame, []byte("[")) { // Gemini wraps its errors in a list
		return call.Fault(frame)
	}
	var c chunk
	if err := json.Unmarshal(frame, &c); err != nil {
		if _, garbled := errors.AsType[*json.SyntaxError](err); garbled {
			return errors.New("the server sent something other than a chat completion")
		}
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
		choice.Message.feed(call)
	} else {
		choice.Delta.feed(call)
	}
	call.Finish(choice.Finish)
	return nil
}

func (d *delta) feed(call *transport.Call) {
	call.Write(d.Content)
	call.Reason(cmp.Or(d.ReasoningContent, d.Reasoning))
	// A name starts a call: Gemini sends no index to tell calls apart.
	for _, tool := range d.Tools {
		tool.Function.feed(call)
	}
	if d.Function != nil {
		d.Function.feed(call)
	}
	if d.Refusal != "" {
		call.Finish("refusal")
	}
}

func (f function) feed(call *transport.Call) {
	var arguments string
	if json.Unmarshal(f.Arguments, &arguments) != nil {
		arguments = string(f.Arguments)
	}
	call.Tool(f.Name, arguments)
}
