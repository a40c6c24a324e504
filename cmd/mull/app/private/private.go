// Package private decides which direct messages belong to a person's private
// conversation, and keeps those conversations running, each as a home of its own.
// It also carries the one thing that may leave one: a text that the person has
// seen and confirmed.
//
// The shared stream holds only who is in private, never anything that they wrote there.
package private

import (
	"fmt"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/stream"
)

// Switched is the type of the shared event that turns a person's private mode on or off.
const Switched = "private"

// Welcome is what a person is told when they go private.
const Welcome = "This conversation is now private, until you write `/private off` (in Slack, `!private off`). " +
	"Replies are marked " + Mark + ". " +
	"Outside it I know only that it exists, and the team sees none of it, " +
	"unless you pass something on with `/share`. " +
	"Whoever runs this machine can still read the files, and the model's provider sees what is sent to it."

// Farewell is what they are told when they leave.
const Farewell = "We are no longer in private, so the team can see what you say. " +
	"Here I know nothing of what you said in private."

// Rules follow the mind's own rules in a private conversation. mind is where its blocks see the shared mind.
func Rules(person, mind string) string {
	return fmt.Sprintf("\n\n# This stream is private\n\n"+
		"Whatever the rules above say, here you talk with %[1]s alone, in confidence. This stream, this desk and the "+
		"memories that you add here are hidden from the team and from your shared mind, "+
		"though not from whoever runs this machine. "+
		"You can read %[2]s and recall shared memories, but change neither, and you can speak only to %[1]s. "+
		"They can pass a text on with `/share TEXT`. You have no projects here, and rest until they write.",
		person, mind)
}

type switchData struct {
	// On is nil in an event that only opens a private stream.
	On *bool `json:"on,omitempty"`
	// At is when the person wrote the command, by their service's clock.
	At time.Time `json:"at,omitzero"`
}

// Mode is how one person's direct messages are routed.
type Mode struct {
	switchData
	// First is the event that opened their private stream, or 0 if they have none.
	First int64 `json:"first"`
}

// IsOn reports whether they have switched private on, rather than having it by default.
func (m Mode) IsOn() bool { return m.On != nil && *m.On }

// Covers reports whether a message written at a time, which may be zero, is private.
func (m Mode) Covers(written time.Time, byDefault bool) bool {
	switch {
	case !written.IsZero() && written.Before(m.At):
		return true // one that was written before /private off may arrive after it
	case m.On == nil:
		return byDefault
	}
	return *m.On
}

// inherit keeps private all that was so under a person's old handle.
func (m Mode) inherit(old Mode) Mode {
	if old.IsOn() {
		m.On = old.On
	}
	if old.At.After(m.At) {
		m.At = old.At
	}
	return m
}

// Modes is the shared fold of who is in private.
type Modes struct {
	stream *stream.Stream
	people *stream.Fold[map[string]Mode]
}

// NewModes adds the fold to the shared stream.
func NewModes(s *stream.Stream) *Modes { return &Modes{s, stream.NewFold(s, "modes", apply)} }

func apply(people *map[string]Mode, e event.Event) {
	if *people == nil {
		*people = map[string]Mode{}
	}
	switch e.Type {
	case Switched:
		mode, data := (*people)[e.From], event.Unpack[switchData](e.Data)
		if data.On != nil {
			mode.switchData = data
		}
		if mode.First == 0 && (data.On == nil || *data.On) {
			mode.First = e.Seq
		}
		(*people)[e.From] = mode
	case stream.Lost:
		// The event that damage took may have been anyone's /private.
		for person, mode := range *people {
			if mode.First != 0 {
				mode.On = new(true)
				(*people)[person] = mode
			}
		}
	case inbox.Account:
		// Someone whom the owner renames or links has not asked to leave private.
		a := event.Unpack[bridges.AccountData](e.Data)
		if old, ok := (*people)[a.Retires]; ok && a.Role == bridges.Member {
			(*people)[a.Handle] = (*people)[a.Handle].inherit(old)
		}
	}
}

// Of returns a person's mode.
func (m *Modes) Of(person string) Mode {
	return stream.View(m.people, func(people *map[string]Mode) Mode { return (*people)[person] })
}

// People lists those who have a private stream.
func (m *Modes) People() (handles []string) {
	m.people.Read(func(people *map[string]Mode) {
		for handle, mode := range *people {
			if mode.First != 0 {
				handles = append(handles, handle)
			}
		}
	})
	return handles
}

// Switch turns the sender's private mode on or off. With on nil it only notes that they have a private stream.
func (m *Modes) Switch(from inbox.Incoming, on *bool) error {
	data := event.Pack(switchData{On: on, At: from.Written.UTC()})
	events := []event.Event{{Type: Switched, From: from.From, Conversation: from.Conversation, Data: data}}
	if m.Of(from.From).First == 0 && (on == nil || *on) {
		words := from.From +
			" has a private conversation with you, which you cannot see from here. Mention it to nobody else."
		events = append(events, event.Event{Type: event.Observation, Origin: Switched, Text: words})
	}
	return m.stream.Record(events...)
}
