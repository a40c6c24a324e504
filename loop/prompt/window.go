package prompt

import (
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/picture"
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
	// news is set for an observation, whether or not it calls for a turn.
	news bool
	// time is when a reply was written, and block is its block. outputOf is the block that an output is of.
	time     time.Time
	block    *model.Block
	outputOf string
}

func (p Piece) measured() Piece {
	p.Tokens = text.Tokens(p.Text)
	for _, image := range p.Images {
		p.Tokens += picture.Tokens(image.Data)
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
			pieces[i] = Piece{Seq: seq, Text: note, outputOf: p.outputOf}.measured()
		}
	}
	w.keep(pieces)
}

// keptTurns is how many of the newest turns never leave, with all that follows them.
const keptTurns = 2

// older returns the pieces that come before the newest turns.
func (w *window) older() []Piece {
	end, turns := len(w.pieces), 0
	for i := len(w.pieces) - 1; i >= 0 && turns < keptTurns; i-- {
		if w.pieces[i].Assistant {
			end = i
			turns++
		}
	}
	return w.pieces[:end]
}

// lastTurn returns when the newest reply was written, or the zero time.
func (w *window) lastTurn() time.Time {
	for _, p := range slices.Backward(w.pieces) {
		if p.Assistant {
			return p.time
		}
	}
	return time.Time{}
}

// cut returns the event at which to end a chapter so that at most tokens stay, or as
// few as can. It takes at least one of the oldest pieces, and returns 0 if there are none.
func (w *window) cut(oldest []Piece, tokens int) (last int64) {
	left := w.tokens
	for _, p := range oldest {
		last = p.Seq
		left -= p.Tokens
		if left <= tokens {
			break
		}
	}
	return last
}

func tokensOf(pieces []Piece) (tokens int) {
	for _, p := range pieces {
		tokens += p.Tokens
	}
	return tokens
}
