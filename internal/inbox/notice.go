package inbox

import (
	"context"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
)

// Reason names why a message waits, so that its sender is told of each reason only once.
type Reason string

// The reasons that the mind gives, besides those of the budget.
const (
	// ModelFailing means that the mind cannot think.
	ModelFailing Reason = "model"
	// Unanswered means that the mind took several turns without answering.
	Unanswered Reason = "unanswered"
)

// NoticeData is the Data of a notice event.
type NoticeData struct {
	// Delay is why the messages that the notice names are waiting.
	Delay Reason `json:"delay,omitempty"`
}

const (
	keptForOwner  = 5
	shownToOwner  = 24 * time.Hour
	reasonsToKeep = 8
)

func (in *state) told(e event.Event) {
	delay := event.Unpack[NoticeData](e.Data).Delay
	if e.To == event.Owner && len(e.Re) == 0 {
		in.ForOwner = last(append(in.ForOwner, e.Seq), keptForOwner)
	}
	for i, m := range in.Open {
		if delay != "" && slices.Contains(e.Re, m.Seq) {
			// Concat makes a copy, since readers may still hold the old list.
			in.Open[i].Told = last(slices.Concat(m.Told, []Reason{delay}), reasonsToKeep)
		}
	}
}

// Notice returns a notice from the kernel to a person, for the caller to append.
func (b *Inbox) Notice(to, text string) event.Event {
	if b.only != nil {
		to = b.only.Person
	}
	conversation, err := b.Address(to)
	if err != nil {
		conversation = TerminalConversation(to)
	}
	return event.Event{Type: event.Notice, To: to, Conversation: conversation, Text: text}
}

// Tell gives a person a notice. One with a key is given only once.
func (b *Inbox) Tell(ctx context.Context, to, key, text string) error {
	notice := b.Notice(to, text)
	notice.Key = key
	_, _, err := b.index.Once(ctx, notice)
	return err
}

// Delay tells the senders of these messages why they wait: once for each reason
// in each conversation, however many messages wait there. One that was only overheard draws no notice.
func (b *Inbox) Delay(waiting []Open, reason Reason, text string) error {
	_, err := b.stream.Update(func(int64) (notices []event.Event, _ error) {
		open, _ := b.Open()
		seen := map[string]bool{}
		for _, m := range waiting {
			if seen[m.Conversation] || m.Overheard {
				continue
			}
			seen[m.Conversation] = true
			if re := untold(open, m.Conversation, reason); len(re) > 0 {
				notices = append(notices, event.Event{
					Type: event.Notice, To: m.From, Conversation: m.Conversation, Re: re, Text: text,
					Cause: event.Because(event.Message, m.Seq), Data: event.Pack(NoticeData{Delay: reason}),
				})
			}
		}
		return notices, nil
	})
	return err
}

// untold returns a conversation's open messages, or none if one of them has been given this reason.
func untold(open []Open, conversation string, reason Reason) (seqs []int64) {
	for _, m := range open {
		if m.Conversation != conversation {
			continue
		}
		if slices.Contains(m.Told, reason) {
			return nil
		}
		seqs = append(seqs, m.Seq)
	}
	return seqs
}

// ForOwner returns the few newest notices of the last day that were meant for the owner.
func (b *Inbox) ForOwner() (notices []event.Event, err error) {
	for _, seq := range stream.View(b.state, func(in *state) []int64 { return slices.Clone(in.ForOwner) }) {
		e, err := b.stream.Get(seq)
		if err != nil {
			return nil, err
		}
		if b.stream.Clock().Now().Sub(e.Time) < shownToOwner {
			notices = append(notices, e)
		}
	}
	return notices, nil
}

// last returns up to n items from the end of a list.
func last[T any](list []T, n int) []T { return list[max(len(list)-n, 0):] }
