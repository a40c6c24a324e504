// Package delegate reads the JSON lines of Codex, Claude Code and a listening job,
// so that the tool that joins them needs no JSON reader of its own.
package delegate

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// maxLine is the longest line that is read. A longer one is a tool's output, and is skipped.
	maxLine       = 1 << 20
	longestID     = 200
	strayTokens   = 150
	summaryTokens = 1000
)

// Turn sums up a program's output for one prompt.
type Turn struct {
	// Thread is the id to resume, if the program gave one.
	Thread string
	// Ended is set if the program said that the turn was over, and Failed if it went wrong.
	Ended, Failed bool
	Steps         int
	// Words are its last message, or its error.
	Words string
}

// line has the fields of both programs.
type line struct {
	Type    string `json:"type"`
	Thread  string `json:"thread_id"`
	Session string `json:"session_id"`
	Item    struct{ Type, Text string }
	Subtype string
	Result  string
	IsError bool `json:"is_error"`
}

// Read reads one turn to its end.
func Read(output io.Reader) (Turn, error) {
	var t Turn
	var stray string  // the end of whatever else it printed
	skipping := false // the rest of a line that is too long
	r := bufio.NewReaderSize(output, maxLine)
	for {
		raw, more, err := r.ReadLine()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return t, err
		}
		if !more && !skipping {
			isEvent := t.apply(raw)
			if !isEvent {
				stray = text.Tail(stray+"\n"+string(raw), strayTokens)
			}
		}
		skipping = more
	}
	if !t.Ended {
		t.Failed = true
		t.Words = strings.TrimSpace("The program stopped before the end of its turn.\n" + t.Words + stray)
	}
	return t, nil
}

// apply updates the turn with one line. It reports whether that was an event, rather than the program's stderr.
func (t *Turn) apply(raw []byte) bool {
	l := event.Unpack[line](raw)
	// The id becomes an argument of a command, so it must be one plain line, and not look like a flag.
	id := cmp.Or(l.Thread, l.Session)
	if id != "" && id == text.Line(id, longestID) && id[0] != '-' {
		t.Thread = id
	}
	switch l.Type {
	case "item.completed":
		if l.Item.Type == "agent_message" {
			t.Words = l.Item.Text
		} else if l.Item.Type != "reasoning" {
			t.Steps++
		}
	case "user": // Claude Code's result of a tool
		t.Steps++
	case "error":
		t.Words = event.Unpack[struct{ Message string }](raw).Message
	case "turn.completed":
		t.Ended = true
	case "turn.failed":
		t.Ended = true
		t.Failed = true
		t.Words = cmp.Or(event.Unpack[struct{ Error struct{ Message string } }](raw).Error.Message, t.Words)
	case "result":
		t.Ended = true
		t.Failed = l.IsError
		t.Words = cmp.Or(l.Result, l.Subtype)
	}
	return l.Type != ""
}

// Summary is the turn in a few lines.
func (t Turn) Summary() string {
	how := "finished"
	if t.Failed {
		how = "failed"
	}
	words := text.Clip(cmp.Or(t.Words, "(no words)"), summaryTokens)
	return fmt.Sprintf("%s after %s: %s", how, text.Count(t.Steps, "step"), words)
}

// ErrNoEvent is Heard's error for any other input.
var ErrNoEvent = errors.New("stdin is not an event; give one line that `mull job start --listen` wrote")

// Heard reads one line that a listening job was given. message is 0 unless a person awaits an answer.
func Heard(input io.Reader) (message int64, words string, err error) {
	raw, err := io.ReadAll(io.LimitReader(input, 2*stream.MaxText))
	if err != nil {
		return 0, "", err
	}
	e := event.Unpack[event.Event](raw)
	if e.Type == "" {
		return 0, "", ErrNoEvent
	}
	if e.Type == event.Message {
		message = e.Seq
	}
	words = e.Text
	for _, file := range e.Files {
		words += "\nAttached: " + file.Path
	}
	return message, words, nil
}

// Command returns the hidden `mull delegate`, which serves the delegate tool.
func Command(call *cli.Call) *cobra.Command {
	c := commands{call}
	turn := c.Command("turn", "Read a turn of Codex or Claude Code; print its thread, then a summary",
		cobra.NoArgs, c.turn)
	heard := c.Command("heard", "Read a listening job's line; print its message's id or 0, then its text",
		cobra.NoArgs, c.heard)
	model := c.Command("model codex|claude [NAME]", "Print the model that model.mull gives the program",
		cobra.RangeArgs(1, 2), c.model)
	cmd := cli.Parent("delegate", "Filters for the delegate tool",
		cli.ForAgent(turn), cli.ForAgent(heard), cli.ForAgent(model))
	cmd.Hidden = true
	return cmd
}

type commands struct{ *cli.Call }

func (c commands) turn(context.Context, []string) error {
	t, err := Read(c.Stdin)
	if err != nil {
		return err
	}
	if err := c.Printf("%s\n%s", t.Thread, t.Summary()); err != nil {
		return err
	}
	if t.Failed {
		return cli.Status(1)
	}
	return nil
}

func (c commands) heard(context.Context, []string) error {
	message, words, err := Heard(c.Stdin)
	if errors.Is(err, ErrNoEvent) {
		return cli.Usage(err)
	}
	if err != nil {
		return err
	}
	return c.Printf("%d\n%s", message, words)
}

func (c commands) model(_ context.Context, args []string) error {
	wanted := strings.Join(args[1:], "")
	to, err := c.Kernel.Models().Upstream(args[0] == "claude", wanted)
	if err != nil {
		return err
	}
	if wanted != "" && to.Model.Name != wanted {
		return fmt.Errorf("no [[model]] is named %q; leave --model out to use %s", wanted, to.Model.Name)
	}
	return c.Printf("%s", to.Model.Name)
}
