// Package decision is the one way in which work waits for a person's choice.
//
// A pending decision survives a restart, is settled once, only by the person
// it was put to or a deputy, and expires. What follows from it is stored with the choice.
package decision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/stream"
)

// The types of event in this fold.
const (
	Asked   = "decision"
	Decided = "decided"
)

// The options of an approval, and the choice that stands for no answer in time.
const (
	Approve = 0
	Deny    = 1
	Expired = -1
)

// The chat commands that settle a decision.
const (
	ApproveCommand = "approve"
	DenyCommand    = "deny"
	AnswerCommand  = "answer"
)

// maxPending bounds each kind, so that a flood of one leaves room for the rest.
const maxPending = 100

// ErrTooMany refuses a decision while too many of its kind are pending.
var ErrTooMany = errors.New("too many decisions are already waiting")

// Decision is a choice that is put to one person.
type Decision struct {
	ID int64 `json:"id"`
	// Kind picks the handler. Subject is an id that means something to it; one
	// subject has at most one pending decision.
	Kind    string `json:"kind"`
	Subject string `json:"subject,omitempty"`
	To      string `json:"to"`
	Text    string `json:"text,omitempty"`
	// Options are empty for an approval.
	Options []string    `json:"options,omitempty"`
	Cause   event.Cause `json:"cause"`
	Time    time.Time   `json:"time"`
	Expires time.Time   `json:"expires"`
}

// Labels names the choices, in the order of their numbers.
func (d Decision) Labels() []string {
	if len(d.Options) == 0 {
		return []string{"Approve", "Deny"}
	}
	return d.Options
}

// Outcome is a settled decision.
type Outcome struct {
	Decision
	Choice int
	Reason string
	// By is who settled it.
	By string
}

// Data is the Data of both types of event. Only Decided has a Choice.
type Data struct {
	Kind    string    `json:"kind"`
	Subject string    `json:"subject,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	Choice  *int      `json:"choice,omitempty"`
}

// Buttons is the Data of a notice that puts a decision.
type Buttons struct {
	Decision int64 `json:"decision,omitempty"`
}

// In returns the id of the decision that a notice puts, or 0 for any other event.
func In(e event.Event) int64 {
	if e.Type != event.Notice {
		return 0
	}
	return event.Unpack[Buttons](e.Data).Decision
}

// Handler returns the events that follow from an outcome. They are stored with
// it, so the handler must not append.
type Handler func(Outcome) ([]event.Event, error)

// Notifier addresses a notice to a person.
type Notifier interface {
	Notice(to, text string) event.Event
}

// Pending is the fold of decisions that nobody has made yet.
type Pending struct {
	stream   *stream.Stream
	notifier Notifier
	state    *stream.Fold[[]Decision]
	handlers map[string]Handler
	deputies map[string]func(Decision) []string
	only     *inbox.Only
}

// New adds the fold to s. Unless only is nil, every decision is put to that one person.
func New(s *stream.Stream, notifier Notifier, only *inbox.Only) *Pending {
	return &Pending{
		stream: s, notifier: notifier, only: only,
		state: stream.NewFold(s, "decisions", apply), handlers: map[string]Handler{},
		deputies: map[string]func(Decision) []string{},
	}
}

// command is how a decision is settled in chat, without the / or ! before it.
func (p *Pending) command(name string, id int64) string {
	if p.only != nil {
		name = p.only.Prefix + name
	}
	return fmt.Sprintf("%s %d", name, id)
}

func apply(pending *[]Decision, e event.Event) {
	switch e.Type {
	case Asked:
		d := From(e)
		d.Text, d.Options = "", nil // free text stays out of snapshots
		*pending = append(*pending, d)
	case Decided:
		*pending = slices.DeleteFunc(*pending, func(d Decision) bool { return slices.Contains(e.Re, d.ID) })
	}
}

// From reads the decision in an Asked event.
func From(e event.Event) Decision {
	data := event.Unpack[Data](e.Data)
	return Decision{
		ID: e.Seq, Kind: data.Kind, Subject: data.Subject, To: e.To, Text: e.Text,
		Options: event.Unpack[[]string](e.Detail), Cause: e.Cause, Time: e.Time, Expires: data.Expires,
	}
}

// Handle says what follows from decisions of a kind. Call it in a part's constructor.
func (p *Pending) Handle(kind string, handler Handler) { p.handlers[kind] = handler }

// Deputize says who else may settle decisions of a kind. It is asked at the moment
// of the choice, and must not append. Call it in a part's constructor.
func (p *Pending) Deputize(kind string, deputies func(Decision) []string) {
	p.deputies[kind] = deputies
}

func (p *Pending) maySettle(d Decision, by string) bool {
	deputies := p.deputies[d.Kind]
	return by == d.To || deputies != nil && slices.Contains(deputies(d), by)
}

// Ask puts a decision, with a notice. It goes to the owner and lasts a day
// unless it says otherwise. If its subject is already pending, that id is returned.
func (p *Pending) Ask(d Decision) (id int64, err error) {
	_, err = p.stream.Update(func(next int64) (events []event.Event, err error) {
		id, events, err = p.Put(next, d)
		return events, err
	})
	return id, err
}

// Put is Ask for a caller inside stream.Update. It returns the decision, which
// must get seq next, and then its notice; or no events if it is already pending.
func (p *Pending) Put(next int64, d Decision) (id int64, events []event.Event, err error) {
	alike := slices.DeleteFunc(p.pending(), func(other Decision) bool { return other.Kind != d.Kind })
	for _, other := range alike {
		if d.Subject != "" && other.Subject == d.Subject {
			return other.ID, nil, nil
		}
	}
	if len(alike) >= maxPending {
		return 0, nil, fmt.Errorf("%w (%d); try again once some are answered", ErrTooMany, len(alike))
	}
	d.To = cmp.Or(d.To, event.Owner)
	if p.only != nil {
		d.To = p.only.Person
	}
	d.Expires = cmp.Or(d.Expires, p.stream.Clock().Now().Add(24*time.Hour))
	asked := event.Event{Type: Asked, To: d.To, Cause: d.Cause, Text: d.Text}
	asked.Data = event.Pack(Data{Kind: d.Kind, Subject: d.Subject, Expires: d.Expires.UTC()})
	if len(d.Options) > 0 {
		asked.Detail = event.Pack(d.Options)
	}
	notice := p.notifier.Notice(d.To, d.Text)
	notice.Text += "\n\n" + p.Hint(next, d.Options, notice.Conversation)
	notice.Re = []int64{next}
	notice.Cause = d.Cause
	notice.Data = event.Pack(Buttons{next})
	return next, []event.Event{asked, notice}, nil
}

// Hint says how to answer. Slack keeps the slash for itself, and ! works in every chat.
func (p *Pending) Hint(id int64, options []string, conversation string) string {
	lead, mark := "Press a button, or write", "!"
	if inbox.BridgeOf(conversation) == inbox.Terminal {
		lead, mark = "Answer with", "/"
	}
	if len(options) == 0 {
		return fmt.Sprintf("%s `%s` or `%s`.", lead, mark+p.command(ApproveCommand, id), mark+p.command(DenyCommand, id))
	}
	var list strings.Builder
	for i, option := range options {
		fmt.Fprintf(&list, "%d. %s\n", i+1, option)
	}
	return fmt.Sprintf("%s\n%s `%s NUMBER`.", &list, lead, mark+p.command(AnswerCommand, id))
}

func (p *Pending) pending() []Decision {
	return stream.View(p.state, func(pending *[]Decision) []Decision { return slices.Clone(*pending) })
}

// Count is the number of pending decisions.
func (p *Pending) Count() int { return len(p.pending()) }

// List returns the pending decisions, oldest first.
func (p *Pending) List() ([]Decision, error) {
	list := p.pending()
	for i := range list {
		e, err := p.stream.Get(list[i].ID)
		if err != nil {
			return nil, err
		}
		list[i] = From(e)
	}
	return list, nil
}

// Approvals returns the pending decisions that the owner is to approve or deny.
func (p *Pending) Approvals() ([]Decision, error) {
	list, err := p.List()
	return slices.DeleteFunc(list, func(d Decision) bool { return d.To != event.Owner || len(d.Options) > 0 }), err
}

// Decide settles a decision. by is the handle that the kernel knows the caller by.
func (p *Pending) Decide(id int64, by string, choice int, reason string) (outcome Outcome, err error) {
	_, err = p.stream.Update(func(int64) ([]event.Event, error) {
		if !slices.ContainsFunc(p.pending(), func(d Decision) bool { return d.ID == id }) {
			return nil, fmt.Errorf("nothing with the number %d is waiting for an answer; "+
				"it may have been answered already, or have expired", id)
		}
		asked, err := p.stream.Get(id)
		if err != nil {
			return nil, err
		}
		outcome = Outcome{From(asked), choice, reason, by}
		switch {
		case by == event.Kernel && choice == Expired:
		case !p.maySettle(outcome.Decision, by):
			return nil, fmt.Errorf("only %s can answer that", event.Person(outcome.To))
		case choice < 0 || choice >= len(outcome.Labels()):
			return nil, fmt.Errorf("pick one of the options 1 to %d", len(outcome.Labels()))
		case !p.stream.Clock().Now().Before(outcome.Expires):
			return nil, errors.New("that question has expired")
		}
		return p.settle(outcome, by)
	})
	return outcome, err
}

// DecideApproval is Decide for Approve and Deny. It refuses a question with options,
// where they would be mistaken for the first two.
func (p *Pending) DecideApproval(id int64, by string, choice int, reason string) (Outcome, error) {
	// Decide explains an id that names no decision.
	if asked, err := p.stream.Get(id); err == nil && asked.Type == Asked && len(From(asked).Options) > 0 {
		return Outcome{}, fmt.Errorf("that is a question with options; write `!%s NUMBER` in a chat",
			p.command(AnswerCommand, id))
	}
	return p.Decide(id, by, choice, reason)
}

func (p *Pending) settle(o Outcome, by string) (events []event.Event, err error) {
	if handler := p.handlers[o.Kind]; handler != nil {
		if events, err = handler(o); err != nil {
			return nil, err
		}
	}
	decided := event.Event{Type: Decided, Actor: by, Cause: o.Cause, Re: []int64{o.ID}, Text: o.Reason}
	decided.Data = event.Pack(Data{Kind: o.Kind, Subject: o.Subject, Choice: &o.Choice})
	return append([]event.Event{decided}, events...), nil
}

// Expire settles decisions as their time runs out, until ctx ends.
func (p *Pending) Expire(ctx context.Context) {
	p.stream.OnEvents(ctx, func(context.Context) (next time.Time, err error) {
		for _, d := range p.pending() {
			if d.Expires.After(p.stream.Clock().Now()) {
				next = clock.Earliest(next, d.Expires)
			} else if _, err := p.Decide(d.ID, event.Kernel, Expired, ""); err != nil {
				return next, err
			}
		}
		return next, nil
	}, Asked)
}
