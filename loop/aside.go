package loop

import (
	"context"
	"errors"
	"slices"
	"sort"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/loop/prompt"
	"github.com/mull-agent/mull/memory/life"
)

// setAside looks for one event that makes the provider refuse the prompt, and
// takes it out. If a prompt with no events is refused too, the fault lies
// elsewhere and nothing is touched.
func (b *Branch) setAside(ctx context.Context, turn Result) bool {
	suspects, err := b.suspects(turn.Prompt)
	if err != nil {
		b.k.Report(err)
		return false
	}
	sure := true // until a probe fails in a way that says nothing of its text
	refused := func(n int) (refused bool) {
		if sure {
			refused, sure = b.probe(ctx, turn, suspects[:n])
		}
		return refused
	}
	if refused(0) || !refused(len(suspects)) {
		return false
	}
	// The culprit is the last piece of the shortest prompt that is refused.
	first := sort.Search(len(suspects)-1, func(i int) bool { return refused(i + 1) })
	if !sure || len(suspects) == 0 {
		return false
	}
	culprit, err := b.k.Stream.Get(suspects[first].Seq)
	if err == nil {
		err = b.k.Stream.Record(b.asideEvents(culprit)...)
	}
	b.k.Report(err)
	return err == nil
}

// probe asks whether the provider refuses a prompt that has only these pieces, and nothing to do.
func (b *Branch) probe(ctx context.Context, turn Result, pieces []prompt.Piece) (refused, sure bool) {
	req := b.request(prompt.Prompt{
		System: turn.Prompt.System, Life: "<life></life>", Events: pieces,
		Now: `<now open="">This is a test of the connection. Reply OK.</now>`,
	})
	req.Thinker, req.MaxOutput = "probe", 64
	_, err := b.k.Models().Complete(ctx, b.Spec.Role, req, b.meter(turn))
	failure, ok := errors.AsType[*model.Error](err)
	if !ok {
		return false, err == nil
	}
	refused = failure.Kind == model.Rejected
	return refused, refused || failure.Kind == model.Cut || failure.Kind == model.Empty
}

// suspects are the summaries and events of a prompt, each a piece.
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
	return slices.Concat(pieces, p.Events, p.Carried), nil
}

func (b *Branch) asideEvents(culprit event.Event) []event.Event {
	events := []event.Event{{Type: life.Aside, Re: []int64{culprit.Seq}, Key: prompt.AsideKey(culprit.Seq)}}
	if culprit.Type == event.Message {
		const words = "My model's provider refuses to read that message, so I have set it aside. " +
			"Please put it another way."
		events = append(events, culprit.Answer(event.Pass, event.Upkeep, ""),
			culprit.Answer(event.Notice, event.Upkeep, words))
	}
	for i := range events {
		events[i].Branch = b.Spec.Name
	}
	return events
}
