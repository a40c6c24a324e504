// Package unprompted limits what the agent says to people who did not ask.
//
// Each person has a daily allowance of unprompted messages, and gets none in
// quiet hours. What is held back is kept and shown to the mind, which decides
// whether it is still worth saying. Answers and promised work are never held.
package unprompted

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/loop/prompt"
)

// Held is the type of the event that keeps a say that was not sent.
const Held = "held"

const (
	// A say to someone who wrote this recently is part of a conversation.
	stillTalking = time.Hour
	keptEach     = 3
	keptFor      = 36 * time.Hour
)

// sayData is the Data of a say that counts against an allowance.
type sayData struct {
	Unprompted string `json:"unprompted,omitempty"` // the day
}

type person struct {
	Wrote time.Time
	Day   string
	Sent  int
	Held  []heldSay
}

type heldSay struct {
	Seq  int64
	Time time.Time
}

// Limits is the fold of what each person has been sent unasked.
type Limits struct {
	stream *stream.Stream
	config func() *config.Config
	owed   func(person string) bool
	people *stream.Fold[map[string]person]
}

// New adds the fold to s. owed reports whether a person waits for an answer or a task.
func New(s *stream.Stream, cfg func() *config.Config, owed func(person string) bool) *Limits {
	return &Limits{s, cfg, owed, stream.NewFold(s, "manners", apply)}
}

func apply(people *map[string]person, e event.Event) {
	if *people == nil {
		*people = map[string]person{}
	}
	name := e.To
	if e.Type == event.Message {
		name = e.From
	}
	p := (*people)[name]
	switch e.Type {
	case event.Message:
		p.Wrote = e.Time
	case Held:
		p.Held = append(p.Held[max(len(p.Held)-keptEach+1, 0):], heldSay{e.Seq, e.Time})
	case event.Say:
		if day := event.Unpack[sayData](e.Data).Unprompted; day == p.Day && day != "" {
			p.Sent++
		} else if day != "" {
			p.Day, p.Sent = day, 1
		}
		p.Held = nil
	default:
		return
	}
	(*people)[name] = p
}

func (m *Limits) person(name string) person {
	return stream.View(m.people, func(people *map[string]person) person { return (*people)[name] })
}

func (m *Limits) now() time.Time { return m.stream.Clock().Now().In(m.config().Location) }

// Review sorts a reply's events, inside stream.Update: those that may go out,
// records of the says that may not, and for each of those the reason.
func (m *Limits) Review(events []event.Event, cause event.Cause) (sent, held []event.Event, reasons []string) {
	more := map[string]int{} // unprompted says to each person in this reply
	for _, e := range events {
		if !m.unprompted(e, cause) {
			sent = append(sent, e)
		} else if why := m.objection(e.To, e.Conversation, more[e.To]); why != "" {
			held = append(held, event.Event{Type: Held, Branch: e.Branch, Cause: cause, To: e.To, Conversation: e.Conversation, Text: e.Text})
			reasons = append(reasons, fmt.Sprintf("What you said to %s was held back, since nobody asked for it and %s.", e.To, why))
		} else {
			more[e.To]++
			e.Data = event.Pack(sayData{m.now().Format(time.DateOnly)})
			sent = append(sent, e)
		}
	}
	return sent, held, reasons
}

func (m *Limits) unprompted(e event.Event, cause event.Cause) bool {
	return e.Type == event.Say && cause.Seq() == 0 && m.now().Sub(m.person(e.To).Wrote) >= stillTalking && !m.owed(e.To)
}

// objection is why a person may not be sent one more unprompted message now, or "".
func (m *Limits) objection(to, conversation string, more int) string {
	rules, p := m.config().Unprompted, m.person(to)
	if p.Day == m.now().Format(time.DateOnly) {
		more += p.Sent
	}
	switch {
	case more >= rules.PerDay:
		return fmt.Sprintf("they have had today's %d unprompted messages", rules.PerDay)
	case rules.QuietHours.Holds(m.now()) && conversation != bridges.TerminalConversation(to): // a terminal wakes nobody
		return fmt.Sprintf("these are quiet hours (%s)", rules.QuietHours)
	}
	return ""
}

// Section shows the mind what was held back, until it next speaks to that person.
func (m *Limits) Section(_ context.Context, s prompt.Situation) string {
	if s.Branch != event.Mind {
		return ""
	}
	var lines []string
	people := stream.View(m.people, func(people *map[string]person) map[string]person { return maps.Clone(*people) })
	for _, name := range slices.Sorted(maps.Keys(people)) {
		for _, held := range people[name].Held {
			if m.now().Sub(held.Time) > keptFor {
				continue
			}
			e, err := m.stream.Get(held.Seq)
			m.stream.Report(err)
			state := "say it now if it still matters"
			if why := m.objection(name, e.Conversation, 0); why != "" {
				state = "not yet: " + why
			}
			lines = append(lines, fmt.Sprintf("Held back from %s (event %d; %s): %s", name, held.Seq, state, quote.Line(e.Text, 100)))
		}
	}
	return strings.Join(lines, "\n")
}
