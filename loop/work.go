package loop

import (
	"errors"
	"fmt"
	"slices"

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

// note takes one more turn into the run.
func (r *run) note(turn Result, duties Duties) {
	const kept = 100
	for _, m := range turn.Prompt.Open {
		if !slices.Contains(r.listed, m.Seq) {
			r.listed = append(r.listed, m.Seq)
		}
	}
	r.listed = r.listed[max(len(r.listed)-kept, 0):]
	if turn.Command.Cause.Seq() != 0 {
		r.cause = turn.Command.Cause
	}
	if opened := duties.OpenedAfter(turn.Prompt.Seen); opened != "" && turn.Command.Seq != 0 && turn.Reply.Work == 0 {
		r.cause = opened
	}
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
func whoseHint(r Request) string {
	open := without(r.Open, r.Ignored)
	if r.Whose == nil || len(open) == 0 {
		return ""
	}
	cause := r.Cause
	if !r.Continues {
		if !slices.ContainsFunc(open, func(m inbox.Open) bool { return m.From != open[0].From }) {
			return ""
		}
		cause = event.Because(event.Message, open[0].Seq)
	}
	return fmt.Sprintf(`Your blocks count as work on %s %d. If the next is for another request, `+
		`open a task for that, or write <work for="ID"/>.`, cause.Kind(), cause.Seq())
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
	words := by + " stopped the work that you were doing. Do not take it up again unless asked."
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
