package private

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
)

// confirmed is the type of the private event that holds a text to pass on.
const confirmed = "share"

const (
	question = "Shall I share exactly this, so that the whole team can see it?\n\n"
	// maxShared keeps a text short enough to be read before it is confirmed.
	maxShared = 8000
)

// Sharer is /share, in one private home.
type Sharer struct {
	k      *kernel.Kernel
	shared *inbox.Inbox
	// waiting holds the texts that are confirmed, and not yet passed on.
	waiting *stream.Fold[[]int64]
}

// NewSharer adds its fold to a private home.
func NewSharer(k *kernel.Kernel, shared *inbox.Inbox) *Sharer {
	k.Decisions.Handle(confirmed, decided)
	return &Sharer{k: k, shared: shared, waiting: stream.NewFold(k.Stream, "shares", applyShare)}
}

// Part adds /share, and the answer to /private for someone who is in private already.
func (sh *Sharer) Part() kernel.Part {
	already := func(context.Context, inbox.Incoming, string) (string, error) {
		return "This conversation is private. `/private off` ends that.", nil
	}
	return kernel.Part{
		Name: "share",
		Run:  []func(context.Context){sh.k.After(sh.passAll, confirmed)},
		Chat: []inbox.Command{
			command(already),
			{Name: "share", Help: "share a text, or my last reply, with the team", Run: sh.ask},
		},
	}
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
	return []event.Event{
		{Type: confirmed, From: o.To, Conversation: conversation, Text: strings.TrimPrefix(o.Text, question)},
	}, nil
}

// ask shows a text, or with none the agent's last reply, and asks for a confirmation.
func (sh *Sharer) ask(ctx context.Context, from inbox.Incoming, words string) (string, error) {
	if words == "" {
		says, err := sh.k.Index.Find(ctx, index.Query{Types: []string{event.Say}, Limit: 1})
		if err != nil {
			return "", err
		}
		if len(says) == 0 {
			return "", errors.New("add the text to pass on")
		}
		words = says[0].Text
	}
	if len(words) > maxShared {
		return "", fmt.Errorf("that is over %d bytes; share a shorter text", maxShared)
	}
	// The subject says where to pass the text on, and the seq makes each one a decision of its own.
	subject := fmt.Sprintf("%s %d", from.Conversation, sh.k.Stream.Last())
	_, err := sh.k.Decisions.Ask(decision.Decision{
		Kind: confirmed, Subject: subject, To: from.From, Text: question + words,
	})
	return "Nothing is shared until you confirm.", err
}

// passAll passes each confirmed text on, once.
func (sh *Sharer) passAll(ctx context.Context) error {
	for _, seq := range stream.View(sh.waiting, func(waiting *[]int64) []int64 { return slices.Clone(*waiting) }) {
		if err := sh.pass(ctx, seq); err != nil {
			return err
		}
	}
	return nil
}

func (sh *Sharer) pass(ctx context.Context, seq int64) error {
	e, err := sh.k.Stream.Get(seq)
	if err != nil {
		return err
	}
	_, err = sh.shared.Receive(ctx, inbox.Incoming{
		From: e.From, Conversation: e.Conversation, Direct: true, Key: "share:" + e.Chain,
		Text: "[Shared from a private conversation]\n" + e.Text,
	})
	if err != nil {
		return err
	}
	return sh.k.Stream.Record(e.Answer(event.Notice, event.Upkeep, "Shared."))
}
