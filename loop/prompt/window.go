package prompt

import (
	"slices"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
)

// Piece is one event, or one whole reply, as the model sees it.
type Piece struct {
	// Seq is its last event.
	Seq       int64
	Assistant bool
	Text      string
	Images    []*model.Image
	Tokens    int

	conversations []string
	// wakes is why the piece calls for a turn, if it does.
	wakes  event.Cause
	output bool
}

func (p Piece) measured() Piece {
	p.Tokens = text.Tokens(p.Text)
	for _, image := range p.Images {
		// Counting large files as more also bounds the bytes that a prompt holds.
		p.Tokens += max(1500, len(image.Data)/1000)
	}
	return p
}

// window is the events that are in the prompt verbatim. A Prompt shares its
// pieces, so they are replaced and never changed in place.
type window struct {
	pieces []Piece
	tokens int
}

func (w *window) add(p Piece) {
	p = p.measured()
	w.pieces = append(w.pieces, p)
	w.tokens += p.Tokens
}

// after returns the pieces that follow an event.
func (w *window) after(seq int64) []Piece {
	i, _ := slices.BinarySearchFunc(w.pieces, seq+1, func(p Piece, seq int64) int { return int(p.Seq - seq) })
	return w.pieces[i:]
}

// needingTurn returns the messages after an event, and whatever else calls for a turn.
func (w *window) needingTurn(after int64) (seqs []int64) {
	for _, p := range w.after(after) {
		if !p.Assistant && (p.wakes != "" || len(p.conversations) > 0) {
			seqs = append(seqs, p.Seq)
		}
	}
	return seqs
}

func (w *window) keep(pieces []Piece) { w.pieces, w.tokens = pieces, tokensOf(pieces) }

func (w *window) holds(seq int64) bool {
	rest := w.after(seq - 1)
	return len(rest) > 0 && rest[0].Seq == seq
}

// speaksIn reports whether the window shows anything of a conversation before an event.
func (w *window) speaksIn(conversation string, before int64) bool {
	return slices.ContainsFunc(w.pieces, func(p Piece) bool {
		return p.Seq < before && slices.Contains(p.conversations, conversation)
	})
}

func (w *window) setAside(seq int64) {
	pieces := slices.Clone(w.pieces)
	for i, p := range pieces {
		if p.Seq == seq {
			const note = "<error>An event here was set aside, since the model's provider refuses it.</error>\n"
			pieces[i] = Piece{Seq: seq, Text: note}.measured()
		}
	}
	w.keep(pieces)
}

// cut returns the event at which to end a chapter so that at most tokens stay.
// It takes at least one piece.
func (w *window) cut(tokens int) int64 {
	left := w.tokens
	for _, p := range w.pieces {
		left -= p.Tokens
		if left <= tokens {
			return p.Seq
		}
	}
	return 0
}

func tokensOf(pieces []Piece) (tokens int) {
	for _, p := range pieces {
		tokens += p.Tokens
	}
	return tokens
}
