// Package prompt builds what the model is sent for a turn.
//
// A prompt runs from most to least stable. Until a chapter leaves, or the
// instructions change, everything before its <now> is a prefix of the next one.
// It fits its limit, never cuts the instructions or a past command, and holds
// every message that it lists as open.
package prompt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
)

// Prompt is one request, in its parts.
type Prompt struct {
	Instructions string
	// Indexes are the sections that follow the instructions.
	Indexes []string
	Life    string
	Events  []Piece
	Now     string
	// Open are the messages that Now lists, oldest first. Carried are those of
	// them that Now also holds, since they have left Events.
	Open    []inbox.Open
	Carried []Piece
	// Notes are the rest of what Now holds: earlier exchanges, requests, and the sections of the parts.
	Notes []string
	// Uncached is set if the next request is too far off for a cache to be worth writing.
	Uncached bool
	// Seen is the last event that the prompt took into account.
	Seen int64

	// bareNow is Now without its notes.
	bareNow string
}

// System is the instructions with their indexes.
func (p Prompt) System() string {
	return strings.Join(append([]string{p.Instructions}, p.Indexes...), "\n\n")
}

// Brief returns the prompt with only its newest events, for a wake that expects to find nothing.
func (p Prompt) Brief() Prompt {
	const keptTokens = 1500
	left := tokensOf(p.Events)
	first := 0
	// It starts where a turn does, so that no output is parted from its block.
	for first < len(p.Events) && (left > keptTokens || first > 0 && !p.Events[first].Assistant) {
		left -= p.Events[first].Tokens
		first++
	}
	if first > 0 {
		p.Life += fmt.Sprintf("\n<life>All has been quiet, so events %d-%d are left out of this wake. "+
			"They are back after any block.</life>", p.Events[0].Seq, p.Events[first-1].Seq)
		p.Events = p.Events[first:]
	}
	return p
}

// Hiding returns the prompt without these messages.
func (p Prompt) Hiding(messages []inbox.Open) Prompt {
	p.Events = slices.Clone(p.Events)
	for i, piece := range p.Events {
		if slices.ContainsFunc(messages, func(m inbox.Open) bool { return m.Seq == piece.Seq }) {
			p.Events[i] = Piece{Seq: piece.Seq, Text: "<later/>\n"}.measured()
		}
	}
	return p
}

// Bare returns the prompt with its open messages, and nothing else that has happened or is owed.
func (p Prompt) Bare() Prompt {
	p.Life = "<life>Your replies keep failing, so the past is left out of this turn.</life>"
	p.Events = slices.DeleteFunc(slices.Clone(p.Events), func(piece Piece) bool { return !p.Lists(piece.Seq) })
	p.Now, p.Notes = p.bareNow, nil
	p.Uncached = true
	return p
}

// HasImages reports whether the prompt holds a picture.
func (p Prompt) HasImages() bool {
	return slices.ContainsFunc(slices.Concat(p.Events, p.Carried), func(piece Piece) bool { return len(piece.Images) > 0 })
}

// LastOutput returns the seq of the newest block's output, if no turn has followed it, or 0.
func (p Prompt) LastOutput() int64 {
	for _, piece := range slices.Backward(p.Events) {
		if piece.Assistant {
			break
		}
		if piece.output {
			return piece.Seq
		}
	}
	return 0
}

// Tokens estimates the size of the whole prompt.
func (p Prompt) Tokens() (tokens int) {
	for _, size := range p.Sizes() {
		tokens += size.Tokens
	}
	return tokens
}

// Lists reports whether a message is among those that the prompt lists as open.
func (p Prompt) Lists(seq int64) bool {
	return slices.ContainsFunc(p.Open, func(m inbox.Open) bool { return m.Seq == seq })
}

// Messages is the prompt as the model takes it.
func (p Prompt) Messages() []model.Message {
	cached := !p.Uncached
	messages := []model.Message{
		{Role: model.System, Parts: []model.Part{{Text: p.System(), Cache: cached}}},
		{Role: model.User, Parts: []model.Part{{Text: p.Life + "\n", Cache: cached && len(p.Events) == 0}}},
	}
	add := func(role string, images []*model.Image, part model.Part) {
		if messages[len(messages)-1].Role != role {
			messages = append(messages, model.Message{Role: role})
		}
		last := &messages[len(messages)-1]
		for _, image := range images {
			last.Parts = append(last.Parts, model.Part{Image: image})
		}
		last.Parts = append(last.Parts, part)
	}
	// A provider searches only a short way back from a cache breakpoint, so another
	// one goes where the last request ended.
	previous := len(p.Events) - 1
	for previous >= 0 && !p.Events[previous].Assistant {
		previous--
	}
	for i, piece := range p.Events {
		role := model.User
		if piece.Assistant {
			role = model.Assistant
		}
		breakpoint := i == len(p.Events)-1 || i == previous-1
		add(role, piece.Images, model.Part{
			Text: piece.Text, Cache: cached && breakpoint, Block: piece.block, OutputOf: piece.outputOf,
		})
	}
	var images []*model.Image
	for _, piece := range p.Carried {
		images = append(images, piece.Images...)
	}
	add(model.User, images, model.Part{Text: p.Now})
	return messages
}

// Size is one part of a prompt, measured.
type Size struct {
	Part   string `json:"part"`
	Bytes  int    `json:"bytes"`
	Tokens int    `json:"tokens"`
}

// Sizes measures each part. Tokens are estimates.
func (p Prompt) Sizes() []Size {
	events := Size{Part: "events", Tokens: tokensOf(p.Events)}
	for _, piece := range p.Events {
		events.Bytes += len(piece.Text)
	}
	size := func(part, s string) Size { return Size{part, len(s), text.Tokens(s)} }
	return []Size{size("instructions", p.System()), size("life", p.Life), events, size("now", p.Now)}
}
