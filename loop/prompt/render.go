package prompt

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/reply"
	"github.com/mull-agent/mull/memory/life"
)

// SayDetail is the Detail of a say event.
type SayDetail struct {
	Task string `json:"task,omitempty"`
}

// turn renders the events of one reply in exactly the form that the model should write.
func turn(events []event.Event) Piece {
	var r reply.Reply
	piece := Piece{Seq: events[len(events)-1].Seq, Assistant: true}
	for _, e := range events {
		switch e.Type {
		case event.Thought:
			r.Thought = e.Text
		case event.Command:
			r.Block = e.Text
		case event.Say:
			say := reply.Say{Re: e.Re, Text: e.Text, Task: event.Unpack[SayDetail](e.Detail).Task}
			if len(e.Re) == 0 {
				say.To = e.To
			}
			r.Says = append(r.Says, say)
			piece.conversations = append(piece.conversations, e.Conversation)
		case event.Pass:
			pass := reply.Pass{Re: e.Re}
			if until := event.Unpack[inbox.PassData](e.Data).Until; !until.IsZero() {
				pass.Until = until.Sub(e.Time)
			}
			r.Passes = append(r.Passes, pass)
		}
	}
	piece.Text = reply.Format(r)
	if strings.TrimSpace(piece.Text) == "" {
		piece.Text = "…" // providers refuse an empty turn
	}
	return piece
}

// renderEvent renders an event that the model did not write. Its Text is empty if the event is not shown.
func (b *Builder) renderEvent(e event.Event) (Piece, error) {
	piece := Piece{Seq: e.Seq}
	id := quote.IDs(e.Seq)
	if e.Wake {
		piece.wakes = e.Cause
	}
	switch e.Type {
	case event.Message, event.Tell:
		return b.message(e)
	case event.Goal:
		piece, err := b.message(e)
		piece.Text = b.opts.Preface + piece.Text
		return piece, err
	case event.Output:
		exit := ""
		if e.Exit != nil {
			exit = strconv.Itoa(*e.Exit)
		}
		piece.Text = quote.Wrap("output", b.clip(e), "id", id, "exit", exit)
		piece.wakes = e.Cause
		piece.output = true
	case event.Observation:
		produced := ""
		if e.Time.Sub(e.Produced).Abs().Minutes() > 5 {
			produced = e.Produced.In(b.settings.Zone).Format("2006-01-02 15:04")
		}
		piece.Text = quote.Wrap("observation", b.clip(e)+attachments(e),
			"id", id, "from", e.Origin, "time", b.when(e), "produced", produced)
	case event.Error:
		if e.Wake || e.To == e.Branch {
			piece.Text = quote.Wrap("error", b.clip(e))
		}
	case event.Notice, event.Say:
		piece.Text = quote.Wrap("notice", text.Clip(e.Text, b.settings.Tokens/40)+attachments(e),
			"by", e.Actor, "to", e.To, "re", quote.IDs(e.Re...))
	case life.Summary:
		// The life so far is not rendered again until the next chapter leaves, so a
		// summary that came too late for it is shown as an event.
		entry := life.EntryOf(e)
		if len(entry.Parts) == 0 && entry.Last <= b.place.Left && e.Seq > b.place.LeftAt {
			piece.Text = entry.Element(b.settings.Tokens/40, b.settings.Zone)
		}
	}
	if piece.Text != "" {
		piece.Text += "\n"
	}
	return piece, nil
}

func (b *Builder) when(e event.Event) string {
	return e.Time.In(b.settings.Zone).Format("Mon 2 Jan 15:04")
}

func (b *Builder) clip(e event.Event) string {
	clipped := text.Clip(e.Text, b.settings.Tokens/6)
	if clipped != e.Text {
		clipped += fmt.Sprintf("\n[`mull log --range %d --full` has all that was kept]", e.Seq)
	}
	return clipped
}
