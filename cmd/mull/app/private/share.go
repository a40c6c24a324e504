package private

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/stream"
)

// confirmed is the type of the private event that holds a text to pass on.
const confirmed = "share"

const (
	question = "Pass exactly this on to the shared mind, where the whole team can see it?\n\n"
	// maxShared keeps a text short enough to be read before it is confirmed.
	maxShared = 8000
)

// Sharer is /share, in one private stream.
type Sharer struct {
	stream    *stream.Stream
	index     *index.Index
	decisions *decision.Pending
	shared    *bridges.Inbox
	waiting   *stream.Fold[[]int64]
}

// NewSharer adds its fold to a private stream.
func NewSharer(s *stream.Stream, ix *index.Index, decisions *decision.Pending, shared *bridges.Inbox) *Sharer {
	decisions.Handle(confirmed, decided)
	return &Sharer{stream: s, index: ix, decisions: decisions, shared: shared, waiting: stream.NewFold(s, "shares", applyShare)}
}

// applyShare keeps a confirmed text until its notice says that it was shared.
func applyShare(waiting *[]int64, e event.Event) {
	switch e.Type {
	case confirmed:
		*waiting = append(*waiting, e.Seq)
	case event.Notice:
		*waiting = slices.DeleteFunc(*waiting, func(seq int64) bool { return slices.Contains(e.Re, seq) })
	}
}

func decided(o decision.Outcome) ([]event.Event, error) {
	if o.Choice != decision.Approve {
		return nil, nil
	}
	conversation := o.Subject[:strings.LastIndexByte(o.Subject, ' ')]
	return []event.Event{{Type: confirmed, From: o.To, Conversation: conversation, Text: strings.TrimPrefix(o.Text, question)}}, nil
}

// Ask shows a text, or with none the agent's last reply, and asks for a confirmation.
func (sh *Sharer) Ask(ctx context.Context, from bridges.Incoming, words string) (string, error) {
	if words == "" {
		says, err := sh.index.Find(ctx, index.Query{Types: []string{event.Say}, Limit: 1})
		if err != nil || len(says) == 0 {
			return "", errors.Join(err, errors.New("add the text to pass on"))
		}
		words = says[0].Text
	}
	if len(words) > maxShared {
		return "", fmt.Errorf("that is over %d bytes; share a shorter text", maxShared)
	}
	// The subject says where to pass the text on, and the seq makes each one a decision of its own.
	subject := fmt.Sprintf("%s %d", from.Conversation, sh.stream.Last())
	_, err := sh.decisions.Ask(decision.Decision{Kind: confirmed, Subject: subject, To: from.From, Text: question + words})
	return "Nothing is shared until you confirm.", err
}

// Run passes confirmed texts on, each once, until ctx ends.
func (sh *Sharer) Run(ctx context.Context) {
	sh.stream.OnEvents(ctx, func(ctx context.Context) (never time.Time, _ error) {
		for _, seq := range stream.View(sh.waiting, func(waiting *[]int64) []int64 { return slices.Clone(*waiting) }) {
			if err := sh.pass(ctx, seq); err != nil {
				return never, err
			}
		}
		return never, nil
	}, confirmed)
}

func (sh *Sharer) pass(ctx context.Context, seq int64) error {
	e, err := sh.stream.Get(seq)
	if err != nil {
		return err
	}
	_, err = sh.shared.Receive(ctx, bridges.Incoming{
		From: e.From, Conversation: e.Conversation, Direct: true, Key: "share:" + e.Chain,
		Text: "[Shared from a private conversation]\n" + e.Text,
	})
	if err != nil {
		return err
	}
	return sh.stream.Record(event.Event{Type: event.Notice, To: e.From, Conversation: e.Conversation, Re: []int64{seq}, Text: "Shared."})
}
