package openai

import (
	"bufio"
	"bytes"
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
	done     bool // the server has sent [DONE]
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
		f.done = f.done || string(value) == "[DONE]"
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
