// Package reply reads what the model wrote: a thought, says, passes and at most
// one block.
//
// A block is returned only if it is whole, is valid bash, and is the first
// thing in the reply that was meant to run. Reasoning is never returned. What
// cannot be read beyond doubt is left undone and explained in Problems. The
// functions are pure, and their work is bounded by a multiple of the text's length.
package reply

import (
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/reasoning"
)

// Reply is one turn of a model.
type Reply struct {
	// Thought is the prose, with its Markdown and any fences that are not blocks.
	Thought string
	Says    []Say
	Passes  []Pass
	// Block is bash with no final newline, or "" if nothing is to run.
	Block string
	// Rest asks for no further turn if the block succeeds.
	Rest bool
	// Work is the message or task that the block is for, if the reply says so.
	Work int64
	// Problems are sentences for the mind: what was not done, and the right form.
	Problems []string
}

// Say is a <say>. With neither Re nor To it is bare.
type Say struct {
	Re             []int64
	To, Task, Text string
	// Urgent is why it cannot wait for quiet hours to end. Key names news that is told only once.
	Urgent, Key string
}

// Pass is a <pass>. Until is 0 if the messages are not to come back.
type Pass struct {
	Re    []int64
	Until time.Duration
}

const (
	maxProblems = 6

	blockForm = "To run something, end your reply with one block: a line of ```bash, the commands, and a line of ```."
	sayForm   = `Write <say re="42">the text</say>, and put any tag that you only mention in backticks.`

	dropped = "Everything after your block was dropped: it did not run and was not sent. " +
		"A block ends the turn, so put says before it, and wait for its real output."
	openReasoning = "Your reasoning was never closed, so nothing after its opening tag ran or was sent. " +
		"Close it, and put any tag that you only mention in backticks."
	// UnreadableCall tells a model that tried a tool call what to write instead.
	UnreadableCall = "Nothing ran: what you wrote looks like a tool call, but cannot be read. " + blockForm

	tangled = "Your reply had too many unclosed fences, quotes or tags to read, so nothing ran and nothing was sent."
)

// Parse reads a finished reply, and any native tool calls that came with it.
func Parse(text string, calls []model.ToolCall) Reply {
	s := scan(text)
	if s.fuel < 0 {
		return Reply{Problems: []string{tangled}}
	}
	var r Reply
	var prose []string
	at := s.from
	ended := false
	for _, p := range s.parts {
		prose = append(prose, s.prose(at, p.start))
		at = p.end
		r.add(p)
		ended = p.endsTurn
		if ended {
			break
		}
	}
	if !ended {
		prose = append(prose, s.prose(at, len(s.text)))
	} else if r.Block != "" {
		r.readAfterBlock(s.visible(at, len(s.text)))
	}
	r.Thought = joinLines(prose)
	if s.thinking {
		if !ended {
			r.complain(openReasoning)
		}
		return r
	}
	for _, call := range calls {
		if p := nativeCall(call); !ended {
			r.add(p)
			ended = true
		} else if r.Block != "" && p.block != r.Block {
			r.complain(dropped)
		}
	}
	if !ended && bareCall().MatchString(r.Thought) {
		r.complain(UnreadableCall)
	}
	return r
}

// readAfterBlock deals with what follows the block, where only <rest/> counts.
func (r *Reply) readAfterBlock(tail string) {
	tail = strings.TrimSpace(tail)
	if rest := restPattern().FindString(tail); rest != "" {
		r.Rest = true
		tail = tail[len(rest):]
	}
	if !onlyMarkup(tail) {
		r.complain(dropped)
	}
}

func (r *Reply) add(p part) {
	if p.say != nil {
		r.Says = append(r.Says, *p.say)
	}
	if p.pass != nil {
		r.Passes = append(r.Passes, *p.pass)
	}
	if p.work != 0 {
		r.Work = p.work
	}
	r.Rest = r.Rest || p.rest
	r.Block = p.block
	r.complain(p.problem)
}

func (r *Reply) complain(problem string) {
	if problem != "" && len(r.Problems) < maxProblems && !slices.Contains(r.Problems, problem) {
		r.Problems = append(r.Problems, problem)
	}
}

func joinLines(pieces []string) string {
	return strings.Join(slices.DeleteFunc(pieces, func(piece string) bool { return piece == "" }), "\n")
}

// Strip returns text without its reasoning.
func Strip(text string) string {
	s := scan(text)
	if s.fuel < 0 {
		// Too tangled to tell code from prose, so every tag counts.
		rest := s.text[s.lastCloser+len(reasoning.CloserAt(s.text[s.lastCloser:])):]
		if i := reasoning.First(rest, reasoning.OpenerAt); i >= 0 {
			rest = rest[:i]
		}
		return strings.TrimSpace(rest)
	}
	return s.prose(s.from, len(s.text))
}
