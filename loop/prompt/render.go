package prompt

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/reply"
	"github.com/mull-agent/mull/memory/life"
)

// SayDetail is the Detail of a say event.
type SayDetail struct {
	Task   string `json:"task,omitempty"`
	Urgent string `json:"urgent,omitempty"`
	Key    string `json:"key,omitempty"`
}

// BlockData is the Data of a command event, and of its output.
type BlockData struct {
	// Rest is set if the reply asked to rest after the block. On an output, it means that no turn follows.
	Rest bool `json:"rest,omitempty"`
	// Work is the message or task that the reply said the block is for.
	Work int64 `json:"work,omitempty"`
	// Shared is set if the reply also had messages of another conversation before it than that of its cause.
	Shared bool `json:"shared,omitempty"`
}

// blockID names a command for a model that is shown blocks as calls. Some providers take only nine letters or digits.
func blockID(seq int64) string { return fmt.Sprintf("b%08d", seq%100_000_000) }

// turn renders the events of one reply in exactly the form that the model should write.
func turn(events []event.Event) Piece {
	var r reply.Reply
	piece := Piece{Seq: events[len(events)-1].Seq, Assistant: true, time: events[0].Time}
	for _, e := range events {
		switch e.Type {
		case event.Thought:
			r.Thought = e.Text
		case event.Command:
			data := event.Unpack[BlockData](e.Data)
			r.Block, r.Rest, r.Work = e.Text, data.Rest, data.Work
			piece.block = &model.Block{ID: blockID(e.Seq), Command: e.Text}
		case event.Say:
			detail := event.Unpack[SayDetail](e.Detail)
			say := reply.Say{Re: e.Re, Text: e.Text, Task: detail.Task, Urgent: detail.Urgent, Key: detail.Key}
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
	if r.Block == "" {
		piece.block = nil // forget has erased it
	} else {
		r.Block = ""
		piece.block.Prose = reply.Format(r)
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
		return output(e, b.settings.WorkTokens/6), nil
	case event.Observation:
		produced := ""
		if e.Time.Sub(e.Produced).Abs().Minutes() > 5 {
			produced = e.Produced.In(b.settings.Zone).Format("2006-01-02 15:04")
		}
		body := clip(e, b.settings.Tokens/6)
		if strings.HasPrefix(e.Key, inbox.TalkKey) {
			body = talk(e)
		}
		var files string
		piece.Images, files = b.pictures(e.Files)
		piece.Text = quote.Wrap("observation", body+files,
			"id", id, "from", e.Origin, "time", b.when(e), "produced", produced) + "\n"
		piece.news = true
		return piece, nil
	case event.Error:
		if e.Wake || e.To == e.Branch {
			piece.Text = quote.Wrap("error", clip(e, b.settings.Tokens/6))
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

// output renders a block's output, in about tokens.
func output(e event.Event, tokens int) Piece {
	exit := ""
	if e.Exit != nil {
		exit = strconv.Itoa(*e.Exit)
	}
	piece := Piece{Seq: e.Seq, output: true}
	piece.Text = quote.Wrap("output", clip(e, tokens), "id", quote.IDs(e.Seq), "exit", exit) + "\n"
	if len(e.Re) > 0 {
		piece.outputOf = blockID(e.Re[0])
	}
	if !event.Unpack[BlockData](e.Data).Rest {
		piece.wakes = e.Cause
	}
	return piece
}

// clip returns the two ends of a long event's text, and says where the rest is.
func clip(e event.Event, tokens int) string {
	clipped := text.Clip(e.Text, tokens)
	if clipped != e.Text {
		clipped += fmt.Sprintf("\n[`mull log --range %d --full` has all that was kept; pipe it to grep or sed]", e.Seq)
	}
	return clipped
}
