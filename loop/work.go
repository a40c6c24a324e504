package loop

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/loop/prompt"
)

// A run of blocks that a person caused stays theirs until the mind rests, whoever is answered
// in passing. It changes hands only when the mind opens a task, or says whose the work is.

// Duties are what is owed to people.
type Duties interface {
	// Requests returns the events that the open tasks rest on, the most pressing first.
	Requests() []int64
	// OpenedAfter returns the cause of the newest task that the mind has opened after an event, or "".
	OpenedAfter(seq int64) event.Cause
}

// NoDuties is for a home without tasks.
type NoDuties struct{}

// Requests implements Duties.
func (NoDuties) Requests() []int64 { return nil }

// OpenedAfter implements Duties.
func (NoDuties) OpenedAfter(int64) event.Cause { return "" }

// run is what the mind has been doing since it last rested.
type run struct {
	// cause is that of its blocks, if a person asked for them.
	cause event.Cause
	// listed holds the newest messages that its turns were to answer.
	listed []int64
}

// noteTurn takes one more turn into the run.
func (m *Mind) noteTurn(turn Result) error {
	const kept = 100
	r := &m.run
	for _, open := range turn.Prompt.Open {
		if !slices.Contains(r.listed, open.Seq) {
			r.listed = append(r.listed, open.Seq)
		}
	}
	r.listed = r.listed[max(len(r.listed)-kept, 0):]
	m.tookTurnFor(turn.Cause)
	m.tookTurnFor(turn.Command.Cause)
	if turn.Command.Cause.Seq() != 0 {
		r.cause = turn.Command.Cause
	}

	opened := m.duties.OpenedAfter(turn.Prompt.Seen)
	if opened == "" || turn.Command.Seq == 0 || turn.Reply.Work != 0 {
		return nil
	}
	origin, err := m.k.Budget.Origin(opened)
	if origin.Request.Kind() == event.Message && slices.Contains(r.listed, origin.Request.Seq()) {
		r.cause = opened
	}
	return err
}

// noteOrders keeps the standing orders that were set off, until each has had a turn of its own.
// One that comes in the middle of other work would otherwise be seen in passing, and forgotten.
func (m *Mind) noteOrders(setOff []event.Cause) {
	for _, order := range setOff {
		if !slices.Contains(m.orders, order) {
			m.orders = append(m.orders, order)
		}
	}
	m.orders = slices.DeleteFunc(m.orders, func(order event.Cause) bool {
		return m.k.Parts.CauseOf(order.Seq()) == "" || m.k.Budget.Held(order)
	})
}

func (m *Mind) tookTurnFor(cause event.Cause) {
	m.orders = slices.DeleteFunc(m.orders, func(order event.Cause) bool { return order == cause })
}

// whose returns the cause for work on a message or a task. An old message will not
// do, or the mind could bill its own projects to anyone who ever wrote.
func (m *Mind) whose(p prompt.Prompt, id int64) (event.Cause, error) {
	cause := m.k.Parts.CauseOf(id)
	if p.Lists(id) || slices.Contains(m.run.listed, id) {
		cause = event.Because(event.Message, id)
	}
	switch {
	case cause == "":
		return "", fmt.Errorf("%d is neither an open task nor a message that came since you last rested", id)
	case m.k.Budget.Held(cause):
		return "", fmt.Errorf("%d has used its share of the budget, and waits for the owner", id)
	}
	return cause, nil
}

// blockCause returns whose work a reply's block is.
func blockCause(r Request, turn Result, speech *Speech) event.Cause {
	if r.Whose == nil {
		return turn.Cause
	}
	if id := turn.Reply.Work; id != 0 {
		cause, err := r.Whose(turn.Prompt, id)
		if err == nil {
			return cause
		}
		speech.Problems = append(speech.Problems, fmt.Sprintf("Your block ran, but <work> had no effect: %v.", err))
	}
	for _, say := range slices.Backward(speech.Events) {
		if len(say.Re) > 0 && event.Unpack[prompt.SayDetail](say.Detail).Task != "" {
			if cause, err := r.Whose(turn.Prompt, say.Re[0]); err == nil {
				return cause
			}
		}
	}
	return turn.Cause
}

// whoseHint reminds the mind whose work it is doing, in a turn in which that could be mistaken.
func (m *Mind) whoseHint(r Request) string {
	cause := r.Cause
	open := without(r.Open, r.Ignored)
	if !r.Continues && len(open) > 0 {
		cause = event.Because(event.Message, open[0].Seq)
	}
	var hints []string
	severalPeople := slices.ContainsFunc(open, func(o inbox.Open) bool { return o.From != open[0].From })
	if severalPeople || (r.Continues && len(open) > 0) {
		hints = append(hints, fmt.Sprintf(`Your blocks count as work on %s %d. If the next is for another request, `+
			`open a task for that, or write <work for="ID"/>.`, cause.Kind(), cause.Seq()))
	}
	for _, order := range m.orders {
		if order == cause {
			hints = append(hints, fmt.Sprintf(
				"This turn is for standing order %d. If you have already done what it called for, rest.", order.Seq()))
		} else {
			hints = append(hints, fmt.Sprintf(
				`Standing order %d has been set off. Write <work for="%[1]d"/> when you turn to it.`, order.Seq()))
		}
	}
	return strings.Join(hints, "\n")
}

// pinned returns the requests that a turn's prompt must hold: first the one behind its own work.
func (m *Mind) pinned(cause event.Cause) []int64 {
	requests := m.duties.Requests()
	origin, err := m.k.Budget.Origin(cause)
	m.k.Report(err)
	first := origin.Request.Seq()
	if origin.Request.Kind() != event.Message {
		return requests
	}
	return slices.Insert(slices.DeleteFunc(requests, func(seq int64) bool { return seq == first }), 0, first)
}

// Stop ends the mind's turn if a person caused it. The owner can end anyone's work, but not the
// answering of someone else's question. It makes no model call, and reports whether it stopped anything.
func (m *Mind) Stop(by string) (stopped bool, err error) {
	turn := m.branch.current.Load()
	if turn == nil {
		return false, nil
	}
	asked, unreadable := m.k.Request(turn.cause) // the owner can stop a turn even so
	isQuestion := asked.Type == event.Message && !turn.working
	if asked.From != by && (by != event.Owner || isQuestion) {
		return false, unreadable
	}
	defer turn.stop(ErrStopped)
	words := by + " stopped the work that you were doing. Do not take that piece of work up again unless asked. " +
		"This ended no task or standing order: carry out an order as usual the next time that it is set off."
	events := []event.Event{{Type: event.Observation, Cause: turn.cause, Text: words}}
	if asked.Type == event.Message {
		// If it stayed open, the work would start again.
		events = append(events, asked.Answer(event.Pass, turn.cause, ""))
	}
	if asked.From != by && asked.Conversation != "" {
		events = append(events, asked.Answer(event.Notice, turn.cause, "The owner has stopped my work on this."))
	}
	return true, errors.Join(unreadable, m.k.Stream.Record(events...))
}
