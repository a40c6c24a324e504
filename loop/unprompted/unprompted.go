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

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/loop/tasks"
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
	k      *kernel.Kernel
	tasks  *tasks.Tasks
	people *stream.Fold[map[string]person]
}

// New adds the fold to the stream.
func New(k *kernel.Kernel, ts *tasks.Tasks) *Limits {
	return &Limits{k, ts, stream.NewFold(k.Stream, "unprompted", apply)}
}

// Part shows the mind what was held back.
func (l *Limits) Part() kernel.Part {
	return kernel.Part{Name: "unprompted", Now: []kernel.Section{l.section}}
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
		excess := max(len(p.Held)-keptEach+1, 0)
		p.Held = append(p.Held[excess:], heldSay{e.Seq, e.Time})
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

func (l *Limits) person(name string) person {
	return stream.View(l.people, func(people *map[string]person) person { return (*people)[name] })
}

func (l *Limits) now() time.Time { return l.k.Clock.Now().In(l.k.Config().Location) }

// Review implements loop.Reviewer. It holds back the says that are over a limit, and keeps a record of each.
func (l *Limits) Review(speech *loop.Speech) {
	var sent []event.Event
	more := map[string]int{} // unprompted says to each person in this reply
	for _, e := range speech.Events {
		if !l.isUnprompted(e, speech.Cause) {
			sent = append(sent, e)
			continue
		}
		if why := l.objection(e.To, e.Conversation, more[e.To]); why != "" {
			record := event.Event{
				Type: Held, Branch: e.Branch, Cause: speech.Cause, To: e.To, Conversation: e.Conversation, Text: e.Text,
			}
			speech.Added = append(speech.Added, record)
			speech.HeldBack = append(speech.HeldBack,
				fmt.Sprintf("What you said to %s was held back, since nobody asked for it and %s.", e.To, why))
			continue
		}
		more[e.To]++
		e.Data = event.Pack(sayData{l.now().Format(time.DateOnly)})
		sent = append(sent, e)
	}
	speech.Events = sent
}

func (l *Limits) isUnprompted(e event.Event, cause event.Cause) bool {
	if e.Type != event.Say || cause.Seq() != 0 {
		return false
	}
	if l.now().Sub(l.person(e.To).Wrote) < stillTalking {
		return false
	}
	open, _ := l.k.Inbox.Open()
	waits := slices.ContainsFunc(open, func(message inbox.Open) bool { return message.From == e.To })
	return !waits && !l.tasks.Owed(e.To)
}

// objection is why a person may not be sent one more unprompted message now, or "".
func (l *Limits) objection(to, conversation string, more int) string {
	rules := l.k.Config().Unprompted
	p := l.person(to)
	if p.Day == l.now().Format(time.DateOnly) {
		more += p.Sent
	}
	switch {
	case more >= rules.PerDay:
		return fmt.Sprintf("they have had today's %d unprompted messages", rules.PerDay)
	case rules.QuietHours.Holds(l.now()) && conversation != inbox.TerminalConversation(to):
		// The terminal is exempt, since a message there wakes nobody.
		return fmt.Sprintf("these are quiet hours (%s)", rules.QuietHours)
	}
	return ""
}

// section shows the mind what was held back, until it next speaks to that person.
func (l *Limits) section(_ context.Context, s kernel.Situation) string {
	if s.Branch != event.Mind {
		return ""
	}
	var lines []string
	people := stream.View(l.people, func(people *map[string]person) map[string]person { return maps.Clone(*people) })
	for _, name := range slices.Sorted(maps.Keys(people)) {
		for _, held := range people[name].Held {
			if l.now().Sub(held.Time) > keptFor {
				continue
			}
			e, err := l.k.Stream.Get(held.Seq)
			l.k.Report(err)
			state := "say it now if it still matters"
			if why := l.objection(name, e.Conversation, 0); why != "" {
				state = "not yet: " + why
			}
			lines = append(lines,
				fmt.Sprintf("Held back from %s (event %d; %s): %s", name, held.Seq, state, quote.Line(e.Text, 100)))
		}
	}
	return strings.Join(lines, "\n")
}
