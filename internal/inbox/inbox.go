// Package inbox holds what people have said that is still open, where each of
// them can be reached, and what the kernel tells them.
//
// A message is durable before it is acknowledged, and stays open until a say or
// a pass names it. A chat command acts at once, with no model.
package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/stream"
)

// Parts is what the features of a home add to its inbox.
type Parts interface {
	// Intake may change a message before it is stored.
	Intake(ctx context.Context, m *Incoming) error
	// Locate returns the conversation of a channel, or a direct one with a person, or "".
	Locate(name string) string
	// Chat returns the chat commands.
	Chat() []Command
}

// Inbox is the fold of open messages and of where people are.
type Inbox struct {
	stream *stream.Stream
	index  *index.Index
	parts  Parts
	only   *Only
	state  *stream.Fold[state]

	// receiving ensures one welcome, even if a person's first two messages arrive together.
	receiving sync.Mutex
	// coming holds a *Incoming for each message whose files are being fetched, with a channel that closes afterwards.
	coming sync.Map
}

// Open is a message that nothing has answered.
type Open struct {
	Seq          int64     `json:"seq"`
	From         string    `json:"from"`
	Conversation string    `json:"conversation"`
	Time         time.Time `json:"time"`
	// Until is when a message that the mind put off comes back.
	Until time.Time `json:"until,omitzero"`
	// Told lists the reasons for a delay that its sender has been given.
	Told []Reason `json:"told,omitempty"`
	// Written, Top, Overheard and Continues are those of its MessageData.
	Written   time.Time `json:"written,omitzero"`
	Top       string    `json:"top,omitempty"`
	Overheard bool      `json:"overheard,omitempty"`
	Continues int64     `json:"continues,omitempty"`
}

// PassData is the Data of a pass event.
type PassData struct {
	Until time.Time `json:"until,omitzero"`
}

type state struct {
	Open   []Open
	Newest int64
	People map[string]location
	// Zones holds each person's time zone, where it is known.
	Zones map[string]string
	// Removed holds the people who have had an account removed, and none admitted since.
	Removed map[string]bool
	// ForOwner holds the newest notices and errors that were meant for the owner.
	ForOwner []int64
}

// New adds the inbox's fold to s. only is nil for an inbox that reaches everyone.
func New(s *stream.Stream, ix *index.Index, parts Parts, only *Only) *Inbox {
	return &Inbox{stream: s, index: ix, parts: parts, only: only, state: stream.NewFold(s, "inbox/2", (*state).apply)}
}

func (in *state) apply(e event.Event) {
	switch e.Type {
	case event.Message:
		in.heard(e)
	case event.Say, event.Pass:
		in.Open = slices.DeleteFunc(in.Open, func(m Open) bool { return slices.Contains(e.Re, m.Seq) })
		if e.Type == event.Pass {
			in.putOff(e)
		}
	case event.Notice, event.Error:
		in.told(e)
	case ChatCommand:
		in.wroteDirectly(e)
	case Profile:
		in.setZone(e.To, event.Unpack[ProfileData](e.Data).Zone)
	case Account:
		in.accountChanged(event.Unpack[accountData](e.Data))
	}
}

func (in *state) heard(e event.Event) {
	data := event.Unpack[MessageData](e.Data)
	in.wroteDirectly(e)
	where := in.People[e.From]
	where.Last = e.Conversation
	where.Spoke = where.Spoke || !data.Overheard
	put(&in.People, e.From, where)
	in.setZone(e.From, data.Zone)
	if e.Branch == event.Mind {
		in.Open = append(in.Open, Open{
			Seq: e.Seq, From: e.From, Conversation: e.Conversation, Time: e.Time,
			Written: data.Written, Top: data.Top, Overheard: data.Overheard, Continues: data.Continues,
		})
		in.Newest = e.Seq
	}
}

// wroteDirectly notes a person's direct chat, if a message or a command was written in it.
func (in *state) wroteDirectly(e event.Event) {
	data := event.Unpack[MessageData](e.Data)
	// A command typed in a terminal, perhaps over ssh, does not move a person out of their chat.
	if !data.Direct || (e.Type == ChatCommand && BridgeOf(e.Conversation) == Terminal) {
		return
	}
	where := in.People[e.From]
	where.Direct = cmp.Or(data.Top, e.Conversation)
	put(&in.People, e.From, where)
}

// put sets a key of a map that may be nil, as one in a fold is at first.
func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

func (in *state) putOff(e event.Event) {
	if until := event.Unpack[PassData](e.Data).Until; !until.IsZero() {
		for _, seq := range e.Re {
			in.Open = append(in.Open, Open{
				Seq: seq, From: e.To, Conversation: e.Conversation, Time: e.Time, Until: until,
			})
		}
		slices.SortFunc(in.Open, func(a, b Open) int { return cmp.Compare(a.Seq, b.Seq) })
	}
}

// Receive stores a message, once, and returns its seq when it is durable.
func (b *Inbox) Receive(ctx context.Context, m Incoming) (int64, error) {
	if err := b.parts.Intake(ctx, &m); err != nil {
		return 0, err
	}
	if command, args, ok := b.CommandIn(cmp.Or(m.Means, m.Text)); ok {
		return b.runCommand(ctx, m, command, args)
	}
	if hint, ok := b.slipIn(m); ok {
		return b.runCommand(ctx, m, hint, "")
	}
	if err := b.check(m); err != nil {
		return 0, fmt.Errorf("%w: %w", ErrRefused, err)
	}
	data := m.data()
	data.Continues = b.burstOf(m)
	data.Zone = cmp.Or(m.Zone, b.ZoneName(m.From))
	events := []event.Event{{
		Type: event.Message, Branch: m.Branch, Actor: m.From, From: m.From, Conversation: m.Conversation,
		Key: m.Key, Text: m.Text, Files: m.Files, Data: event.Pack(data),
	}}
	if m.Detail != (MessageDetail{}) {
		events[0].Detail = event.Pack(m.Detail)
	}

	b.receiving.Lock()
	defer b.receiving.Unlock()
	if m.Welcome != "" && m.From != event.Owner && !m.Overheard && !b.whereIs(m.From).Spoke {
		events = append(events, event.Event{
			Type: event.Notice, Branch: Branch, To: m.From, Conversation: m.Conversation, Text: m.Welcome,
		})
	}
	seq, _, err := b.index.Once(ctx, events...)
	return seq, err
}

func (b *Inbox) check(m Incoming) error {
	var waiting int
	b.state.Read(func(in *state) {
		for _, open := range in.Open {
			if open.From == m.From {
				waiting++
			}
		}
	})
	switch {
	case strings.TrimSpace(m.Text) == "" && len(m.Files) == 0:
		return errors.New("it is empty")
	case len(m.Text) > MaxMessage:
		return errors.New("it is over the limit of 1 MiB; put the text in a file on the desk and name that")
	case waiting >= maxOpenEach:
		return fmt.Errorf("%d of yours already wait for an answer; send it again once they have one", waiting)
	}
	return nil
}

// Stored returns the seq of what was stored under a key, or 0.
func (b *Inbox) Stored(ctx context.Context, key string) (int64, error) {
	if key == "" {
		return 0, nil
	}
	seqs, err := b.index.Seqs(ctx, index.Query{Key: key, Limit: 1})
	if len(seqs) == 0 {
		return 0, err
	}
	return seqs[0], err
}

func (m Incoming) data() MessageData {
	return MessageData{
		Direct: m.Direct, ID: m.ID, Edit: m.Edit, Written: m.Written.UTC(),
		Top: m.Top, Overheard: m.Overheard, Zone: m.Zone,
	}
}

// Open returns the open messages, oldest first, and when the next of those that
// were put off comes back.
func (b *Inbox) Open() (open []Open, next time.Time) {
	now := b.stream.Clock().Now()
	b.state.Read(func(in *state) {
		for _, m := range in.Open {
			if m.Until.After(now) {
				next = clock.Earliest(next, m.Until)
			} else {
				open = append(open, m)
			}
		}
	})
	return open, next
}

// Newest is the seq of the newest message to the mind.
func (b *Inbox) Newest() int64 {
	return stream.View(b.state, func(in *state) int64 { return in.Newest })
}
