// Package prompt builds what the model is sent for a turn.
//
// A prompt runs from most to least stable. Until a chapter leaves, or the
// instructions change, everything before its <now> is a prefix of the next one.
// It fits its limit, never cuts the instructions or a past command, and holds
// every message that it lists as open.
package prompt

import (
	"context"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
)

// Prompt is one request, in its parts.
type Prompt struct {
	System string
	Life   string
	Events []Piece
	Now    string
	// Open are the messages that Now lists, oldest first. Carried are those of
	// them that Now also holds, since they have left Events.
	Open    []inbox.Open
	Carried []Piece
	// Seen is the last event that the prompt took into account.
	Seen int64
}

// Lists reports whether a message is among those that the prompt lists as open.
func (p Prompt) Lists(seq int64) bool {
	return slices.ContainsFunc(p.Open, func(m inbox.Open) bool { return m.Seq == seq })
}

// Messages is the prompt as the model takes it.
func (p Prompt) Messages() []model.Message {
	messages := []model.Message{
		{Role: model.System, Parts: []model.Part{{Text: p.System, Cache: true}}},
		{Role: model.User, Parts: []model.Part{{Text: p.Life + "\n", Cache: len(p.Events) == 0}}},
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
		add(role, piece.Images, model.Part{Text: piece.Text, Cache: i == len(p.Events)-1 || i == previous-1})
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
	return []Size{size("instructions", p.System), size("life", p.Life), events, size("now", p.Now)}
}

func sections(ctx context.Context, all []kernel.Section, s kernel.Situation) (texts []string) {
	for _, section := range all {
		whole := strings.TrimSpace(section(ctx, s))
		if head := text.Head(whole, s.Tokens); head != whole {
			whole = head[:strings.LastIndexByte(head, '\n')+1] + "[more left out]"
		}
		if whole != "" {
			texts = append(texts, whole)
		}
	}
	return texts
}
