package unprompted

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/loop/prompt"
)

// origin labels a held say that is sent after all, and the mind's news of held says.
const origin = "held"

// Waiting is a say that is held back.
type Waiting struct {
	ID    int64     `json:"id"`
	Time  time.Time `json:"time"`
	To    string    `json:"to"`
	Text  string    `json:"text"`
	Files []string  `json:"files,omitempty"`
	// Why is what keeps it from going now. It is empty once the say only waits for the mind.
	Why string `json:"why,omitempty"`

	event    event.Event
	reminded time.Time
}

// List returns the held says, by person and then oldest first.
func (l *Limits) List() (list []Waiting, err error) {
	for _, name := range l.awaited() {
		to, expected := l.person(name), l.expects(name)
		for _, held := range to.Held {
			e, err := l.k.Stream.Get(held.Seq)
			if err != nil {
				return nil, err
			}
			w := Waiting{ID: e.Seq, Time: e.Time, To: name, Text: e.Text, event: e, reminded: held.Reminded}
			for _, file := range e.Files {
				w.Files = append(w.Files, file.Name)
			}
			if !expected {
				w.Why = l.objection(e, to, l.now())
			}
			list = append(list, w)
		}
	}
	return list, nil
}

// summary is the say's words and the names of its files.
func (w Waiting) summary() string {
	if len(w.Files) == 0 {
		return w.Text
	}
	return fmt.Sprintf("[%s] %s", strings.Join(w.Files, ", "), w.Text)
}

func (l *Limits) find(id int64) (Waiting, error) {
	list, err := l.List()
	if err != nil {
		return Waiting{}, err
	}
	i := slices.IndexFunc(list, func(w Waiting) bool { return w.ID == id })
	if i < 0 {
		return Waiting{}, fmt.Errorf("message %d is not held: it was sent, was dropped or never was; "+
			"`mull held` lists those that are", id)
	}
	return list[i], nil
}

// Send sends a held say as it was written. No limit binds the owner.
func (l *Limits) Send(by kernel.Caller, id int64) error {
	_, err := l.k.Stream.Update(func(int64) ([]event.Event, error) {
		w, err := l.find(id)
		if err != nil {
			return nil, err
		}
		say, err := l.release(w.event, by)
		if err != nil {
			return nil, err
		}
		if by.Owner {
			return []event.Event{say}, nil
		}
		if w.Why != "" && by.Cause.Seq() == 0 {
			return nil, fmt.Errorf("message %d cannot go yet, since %s", id, w.Why)
		}
		speech := loop.Speech{Cause: by.Cause, Events: []event.Event{say}}
		l.Review(&speech)
		if len(speech.HeldBack) > 0 {
			return nil, errors.New(speech.HeldBack[0])
		}
		return speech.Events, nil
	})
	return err
}

// release turns a Held event back into a say.
func (l *Limits) release(held event.Event, by kernel.Caller) (say event.Event, err error) {
	if held.Erased {
		return say, fmt.Errorf("some of message %d has been forgotten, so it can only be dropped", held.Seq)
	}
	say = event.Event{
		Type: event.Say, Actor: by.Actor(), Branch: by.Branch, Cause: by.Cause, Origin: origin,
		To: held.To, Conversation: held.Conversation, Re: held.Re, Text: held.Text, Files: held.Files,
		Data: event.Pack(sayData{Settles: []int64{held.Seq}}),
	}
	if key := keyOf(held); key != "" {
		say.Detail = event.Pack(prompt.SayDetail{Key: key})
	}
	if len(held.Re) == 0 {
		// The person may have moved to another chat, or left, while it waited.
		say.Conversation, err = l.k.Inbox.Address(held.To)
	}
	return say, err
}

// Drop gives up a held say. If the owner does, the mind is told.
func (l *Limits) Drop(by kernel.Caller, id int64) error {
	_, err := l.k.Stream.Update(func(int64) ([]event.Event, error) {
		w, err := l.find(id)
		if err != nil {
			return nil, err
		}
		events := []event.Event{{Type: Dropped, Actor: by.Actor(), Cause: by.Cause, To: w.To, Re: []int64{id}}}
		if by.Owner {
			words := fmt.Sprintf("The owner dropped your held say %d to %s. Do not send it again.", id, w.To)
			events = append(events, event.Event{Type: event.Observation, Origin: origin, Text: words})
		}
		return events, nil
	})
	return err
}

// remind wakes the mind when held says may go, and again each day while it neither sends nor drops them.
func (l *Limits) remind(context.Context) (next time.Time, err error) {
	list, err := l.List()
	if err != nil {
		return next, err
	}
	now := l.now()
	var events []event.Event
	var due []string
	for _, w := range list {
		at := now
		if again := w.reminded.Add(24 * time.Hour); again.After(now) {
			at = again
		}
		if at = l.mayGo(w.event, at); at.After(now) {
			next = clock.Earliest(next, at)
			continue
		}
		events = append(events, event.Event{Type: Reminded, To: w.To, Re: []int64{w.ID}})
		due = append(due, fmt.Sprintf("%d (to %s)", w.ID, w.To))
		next = clock.Earliest(next, now.Add(24*time.Hour))
	}
	if len(due) == 0 {
		return next, nil
	}
	return next, l.k.Stream.Record(append(events, event.Event{
		Type: event.Observation, Origin: origin, Cause: event.Self, Wake: true,
		Text: "These held says may now go: " + strings.Join(due, ", ") + ". " +
			"Send those that still matter, and drop the rest.",
	})...)
}

// mayGo returns the first time, from one on, at which the limits allow a say. It tries each
// minute, which is right in any zone and across a change of the clocks. If there is none
// within the hour, it returns the hour's end, as a time to look again.
func (l *Limits) mayGo(say event.Event, from time.Time) time.Time {
	to := l.person(say.To)
	at := from
	for at.Sub(from) < time.Hour && l.objection(say, to, at) != "" {
		at = at.Add(time.Minute).Truncate(time.Minute)
	}
	return at
}

// heldSection shows the mind what is held back, with those that may go first.
func (l *Limits) heldSection(_ context.Context, s kernel.Situation) string {
	const mostShown, width = 6, 100
	if s.Branch != event.Mind {
		return ""
	}
	list, err := l.List()
	l.k.Report(err)
	if len(list) == 0 {
		return ""
	}
	slices.SortStableFunc(list, func(a, b Waiting) int { return strings.Compare(a.Why, b.Why) })
	lines := []string{text.Count(len(list), "held say") + " (`mull held`). Each stays until `mull held send ID` or " +
		"`mull held drop ID`; drop one that is stale, or that you have told in other words."}
	for _, w := range list[:min(len(list), mostShown)] {
		state := "may go now"
		if w.Why != "" {
			state = "not yet: " + w.Why
		}
		lines = append(lines, fmt.Sprintf("Held back from %s (%d, written %s; %s): %s",
			w.To, w.ID, l.when(w.Time), state, quote.Line(w.summary(), width)))
	}
	return strings.Join(lines, "\n")
}

func (l *Limits) when(t time.Time) string { return t.In(l.k.Zone()).Format("Mon 2 Jan 15:04") }
