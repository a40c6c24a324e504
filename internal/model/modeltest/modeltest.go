// Package modeltest stands in for a model in tests and benchmarks.
//
// One Script drives either an in-process Client, which suits fake time, or a
// Server on loopback, which suits the real binary. Both see the same Request.
package modeltest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/transport"
)

// Func is a model.Client made from a function.
type Func func(ctx context.Context, req model.Request) (model.Reply, error)

// Complete implements model.Client.
func (f Func) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	return f(ctx, req)
}

// Dial is a model.Dial that gives every model this client.
func (f Func) Dial(config.Model, string) model.Client { return f }

// Request is a prompt as a script reads it.
type Request struct {
	Thinker string
	Turns   []Turn
	// Text is every turn, each after a line such as "[user]".
	Text string
	// Open is the ids in the last <now open="…">.
	Open []int64
	// Inbox is the text of each <message>, by id.
	Inbox map[int64]string
	// Arrived is when the request came in. Finished, which only Server.Requests
	// fills in, is when its reply was about to leave.
	Arrived, Finished time.Time
}

// Turn is one message of a prompt, with its parts joined.
type Turn struct{ Role, Text string }

// Parse reads req as a Server would.
func Parse(req model.Request) Request {
	turns := make([]Turn, len(req.Messages))
	for i, m := range req.Messages {
		var text strings.Builder
		for _, p := range m.Parts {
			text.WriteString(p.Text)
		}
		turns[i] = Turn{m.Role, text.String()}
	}
	return parse(req.Thinker, turns, time.Now())
}

func parse(thinker string, turns []Turn, arrived time.Time) Request {
	r := Request{Thinker: thinker, Turns: turns, Inbox: map[int64]string{}, Arrived: arrived}
	pieces := make([]string, 0, 4*len(turns))
	for _, turn := range turns {
		pieces = append(pieces, "\n[", turn.Role, "]\n", turn.Text)
		if turn.Role != model.User {
			continue
		}
		for _, message := range strings.Split(turn.Text, `<message id="`)[1:] {
			number, rest, _ := strings.Cut(message, `"`)
			_, rest, _ = strings.Cut(rest, ">")
			text, _, closed := strings.Cut(rest, "</message>")
			if id, err := strconv.ParseInt(number, 10, 64); err == nil && closed {
				r.Inbox[id] = text
			}
		}
	}
	r.Text = strings.Join(pieces, "")
	if at := strings.LastIndex(r.Last(), "<now "); at >= 0 {
		tag, _, _ := strings.Cut(r.Last()[at:], ">")
		_, list, _ := strings.Cut(tag, ` open="`)
		list, _, _ = strings.Cut(list, `"`)
		for number := range strings.SplitSeq(list, ",") {
			if id, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64); err == nil {
				r.Open = append(r.Open, id)
			}
		}
	}
	return r
}

// Last is the text of the last turn.
func (r Request) Last() string {
	if len(r.Turns) == 0 {
		return ""
	}
	return r.Turns[len(r.Turns)-1].Text
}

// Reply is what a script answers.
type Reply struct {
	Text string
	// Status fails the request with this HTTP status, and Text as the error's message.
	Status int
	// Finish is the finish reason, "stop" by default.
	Finish string
	// Broken ends the stream with no finish reason.
	Broken bool
	// Delay comes before the reply, unless the caller gives up first.
	Delay time.Duration
	// Cached is how many prompt tokens to report as cache hits.
	Cached int
}

// Script answers requests. It may be called concurrently.
type Script func(Request) Reply

// Echo answers each open message with "echo" and its text. With none open it only thinks.
func Echo(r Request) Reply {
	var says []string
	for _, id := range r.Open {
		text, ok := r.Inbox[id]
		if !ok {
			text = "MISSING"
		}
		says = append(says, fmt.Sprintf(`<say re="%d">echo %s</say>`, id, strings.TrimSpace(text)))
	}
	return Reply{Text: cmp.Or(strings.Join(says, "\n"), fmt.Sprintf("Resting, %d.", len(r.Text)))}
}

// Block is command as a reply's block.
func Block(command string) string { return "```bash\n" + command + "\n```" }

// Client runs script in process. Its replies are judged as a real client's are.
func Client(script Script) Func {
	endpoint := transport.Endpoint{Model: config.Model{Name: "fake"}}
	return func(ctx context.Context, req model.Request) (model.Reply, error) {
		r := Parse(req)
		reply := script(r)
		if !pause(ctx, reply.Delay) {
			return model.Reply{Usage: model.Estimate(req, "")}, ctx.Err()
		}
		if reply.failed() {
			return model.Reply{}, endpoint.Failure(reply.Status, []byte(reply.Text))
		}
		_, call := endpoint.Start(ctx, req)
		call.Usage, call.Counted = reply.usage(r), true
		for rest := reply.Text; rest != "" && call.Wanted(); {
			n := min(len(rest), 256)
			call.Write(rest[:n])
			rest = rest[n:]
		}
		if !reply.Broken {
			call.Finish(cmp.Or(reply.Finish, "stop"))
		}
		return call.End(nil)
	}
}

func (r Reply) failed() bool { return r.Status != 0 && r.Status != http.StatusOK }

func (r Reply) usage(to Request) model.Usage {
	return model.Usage{Input: max(len(to.Text)/4, 1), Cached: r.Cached, Output: len(r.Text)/4 + 1}
}

func pause(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
