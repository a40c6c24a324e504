package translate

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
)

// End is why a reply ended.
type End int

// The ends of a reply.
const (
	Finished End = iota
	// Cut is at the output limit, and Declined is a refusal by the model.
	Cut
	Declined
)

// whole is a reply that has ended.
type whole struct {
	text  string
	calls []model.ToolCall
	usage model.Usage
	end   End
}

// writer writes a reply in one protocol. All but body write events of a stream.
type writer interface {
	begin()
	// text adds a piece of text. first is set for the first one.
	text(piece string, first bool)
	end(whole)
	fail(message string)
	// body is the reply to a request that asked for no stream.
	body(whole) any
}

// output is the connection to the program, and what every protocol says of a reply.
type output struct {
	w         http.ResponseWriter
	id, model string
	created   int64
}

// send writes one event. name may be empty.
func (o *output) send(name string, data any) {
	if name != "" {
		name = "event: " + name + "\n"
	}
	o.write(fmt.Sprintf("%sdata: %s\n\n", name, event.Pack(data)))
}

func (o *output) write(s string) {
	// These fail only if the program has gone, and that ends the call through its context.
	_, _ = o.w.Write([]byte(s))
	_ = http.NewResponseController(o.w).Flush()
}

// Reply is the answer to a Request, as it is written. A stream begins with its first
// event, so that a failure before then can still have a status. It is safe for concurrent use.
type Reply struct {
	streamed bool
	out      *output
	writer   writer

	mu    sync.Mutex
	begun bool
	text  strings.Builder
}

// Reply starts the answer of the model with this name.
func (r Request) Reply(w http.ResponseWriter, name string, now time.Time) *Reply {
	out := &output{w: w, id: rand.Text(), model: name, created: now.Unix()}
	return &Reply{streamed: r.Streamed, out: out, writer: r.writer(out)}
}

func (r *Reply) begin() {
	if !r.begun {
		r.begun = true
		r.out.w.Header().Set("Content-Type", "text/event-stream")
		r.writer.begin()
	}
}

// Write adds a piece of text.
func (r *Reply) Write(piece string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.streamed {
		r.begin()
		r.writer.text(piece, r.text.Len() == 0)
	}
	r.text.WriteString(piece)
}

// KeepAlive tells a program that waits for a stream that the model is still at work.
func (r *Reply) KeepAlive() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.streamed {
		r.begin()
		r.out.write(": working\n")
	}
}

// Close ends the reply with its calls, each of which is sent whole.
func (r *Reply) Close(calls []model.ToolCall, usage model.Usage, end End) {
	r.mu.Lock()
	defer r.mu.Unlock()
	reply := whole{r.text.String(), calls, usage, end}
	if r.streamed {
		r.begin()
		r.writer.end(reply)
		return
	}
	r.out.w.Header().Set("Content-Type", "application/json")
	r.out.write(string(event.Pack(r.writer.body(reply))))
}

// Fail ends a stream with an error. It reports false if none has begun, and the caller can still send a status.
func (r *Reply) Fail(message string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.begun {
		r.writer.fail(message)
	}
	return r.begun
}

// Failure is an error in a shape that the clients of all three protocols can read.
type Failure struct {
	Type  string `json:"type"`
	Error fault  `json:"error"`
}

type fault struct {
	Type    string `json:"type,omitempty"`
	Code    string `json:"code,omitempty"`
	Message string `json:"message"`
}

// NewFailure returns a Failure. kind is Anthropic's name for it, and code, which may be empty, OpenAI's.
func NewFailure(kind, code, message string) Failure {
	return Failure{"error", fault{kind, code, message}}
}
