package loop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/prompt"
	"github.com/mull-agent/mull/memory/life"
)

// search looks for the one thing in a prompt that makes the provider refuse it.
type search struct {
	branch *Branch
	turn   Result
	// kind is how the prompt was refused.
	kind model.Failure
	// unsure is set once a probe has failed in a way that says nothing of its text.
	unsure bool
}

// removeRefused takes out of later prompts whatever the provider refuses on its own, and reports whether
// it changed anything. If a prompt of the instructions alone is refused too, the fault lies elsewhere.
func (b *Branch) removeRefused(ctx context.Context, turn Result, kind model.Failure) bool {
	suspects, err := b.suspects(turn.Prompt)
	if err != nil {
		b.k.Report(err)
		return false
	}
	s := search{branch: b, turn: turn, kind: kind}
	if s.refuses(ctx, nil) {
		return false
	}
	culprit, found := s.find(ctx, suspects)
	switch {
	case s.unsure:
		return false
	case !found:
		// Either the refusal has passed, or it is of the prompt's length, in words that are not known for that.
		tokens := turn.Prompt.Tokens() + b.k.Models().Limits(b.Spec.Role).MaxOutput
		return kind == model.Rejected && s.refusesSize(ctx, tokens) && b.shrink(turn.Prompt)
	case s.refusesSize(ctx, text.Tokens(culprit.Text)):
		return kind == model.Rejected && b.shrink(turn.Prompt)
	case culprit.Seq == 0:
		err = b.withhold(ctx, culprit.Text)
	default:
		const words = "My model's provider refuses to read that message, so I have set it aside. " +
			"Please put it another way."
		err = b.setAside(culprit.Seq, words)
	}
	b.k.Report(err)
	return err == nil
}

// find halves the suspects until one is left that is refused alone.
func (s *search) find(ctx context.Context, suspects []prompt.Piece) (culprit prompt.Piece, found bool) {
	if len(suspects) == 0 || !s.refuses(ctx, suspects) {
		return culprit, false
	}
	for len(suspects) > 1 {
		older, newer := suspects[:len(suspects)/2], suspects[len(suspects)/2:]
		switch {
		case s.refuses(ctx, newer):
			suspects = newer
		case s.refuses(ctx, older):
			suspects = older
		default:
			return culprit, false
		}
	}
	return suspects[0], true
}

// refusesSize reports whether so many tokens of harmless text are refused too.
func (s *search) refusesSize(ctx context.Context, tokens int) bool {
	const line, lineTokens = "This line stands in for some ordinary text of the same length.\n", 14
	return s.refuses(ctx, []prompt.Piece{{Text: strings.Repeat(line, tokens/lineTokens+1)}})
}

// refuses asks whether the provider refuses a prompt that has only these pieces, and nothing to do.
func (s *search) refuses(ctx context.Context, pieces []prompt.Piece) bool {
	if s.unsure {
		return false
	}
	err := s.branch.probe(ctx, s.turn, pieces)
	kind := model.FailureOf(err)
	s.unsure = err != nil && kind != s.kind && !model.IsUnusable(err)
	return kind == s.kind
}

// probe sends the instructions and some pieces, and asks for a word in reply.
func (b *Branch) probe(ctx context.Context, turn Result, pieces []prompt.Piece) error {
	const replyTokens = 64
	req := b.request(prompt.Prompt{
		Instructions: turn.Prompt.Instructions, Life: "<life></life>", Events: pieces, Uncached: true,
		Now: `<now open="">This is a test of the connection. Reply OK.</now>`,
	})
	req.Thinker, req.MaxOutput = "probe", replyTokens
	_, err := b.k.Models().Complete(ctx, b.Spec.Role, req, b.meter(turn))
	return err
}

// suspects divides a prompt into plain pieces: each summary, each event, and each line of a section.
func (b *Branch) suspects(p prompt.Prompt) (pieces []prompt.Piece, err error) {
	if past := b.Spec.Life; past != nil {
		for _, span := range past.Shown() {
			if span.ID == 0 {
				continue // it has no summary
			}
			entry, err := past.Read(span)
			if err != nil {
				return nil, err
			}
			pieces = append(pieces, prompt.Piece{Seq: span.ID, Text: entry.Element(b.PromptTokens(), time.UTC)})
		}
	}
	for _, piece := range slices.Concat(p.Events, p.Carried) {
		pieces = append(pieces, prompt.Piece{Seq: piece.Seq, Text: piece.Text, Images: piece.Images})
	}
	for _, section := range slices.Concat(p.Indexes, p.Notes) {
		for line := range strings.SplitSeq(section, "\n") {
			pieces = append(pieces, prompt.Piece{Text: line + "\n"})
		}
	}
	return pieces, nil
}

// setAside takes an event out of later prompts. If it is a message, it is closed, and its sender is given a reason.
func (b *Branch) setAside(seq int64, reason string) error {
	culprit, err := b.k.Stream.Get(seq)
	if err != nil {
		return err
	}
	events := []event.Event{{Type: life.Aside, Re: []int64{seq}, Key: prompt.AsideKey(seq)}}
	if culprit.Type == event.Message {
		events = append(events, culprit.Answer(event.Pass, event.Upkeep, ""),
			culprit.Answer(event.Notice, event.Upkeep, reason))
	}
	for i := range events {
		events[i].Branch = b.Spec.Name
	}
	return b.k.Stream.Record(events...)
}

// withhold takes a line of a section out of later prompts, and tells the person whose task or job it is about,
// or else the owner. The notice does not quote the line, since notices are in the prompt too.
func (b *Branch) withhold(ctx context.Context, line string) error {
	line = strings.TrimSuffix(line, "\n")
	b.Spec.Builder.Withhold(line)
	subject, seq := prompt.Subject(line)
	if seq == 0 {
		const words = "My model's provider refuses to read one of my notes, such as a memory or a rule, " +
			"so I am working without it. `mull prompt` marks the place as withheld."
		return b.k.Inbox.Tell(ctx, event.Owner, "withheld:"+b.k.Clock.Now().Format(time.DateOnly), words)
	}
	began, err := b.k.Stream.Get(seq)
	if err != nil {
		return err
	}
	words := subject + " is set aside, since my model's provider refuses to read its words. Please put it another way."
	return b.k.Inbox.Tell(ctx, cmp.Or(began.From, event.Owner), fmt.Sprintf("withheld:%d", seq), words)
}
