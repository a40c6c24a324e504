package tasks

import (
	"errors"
	"fmt"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
)

// ErrReworded refuses a correction to words that are no longer the order's.
var ErrReworded = errors.New("the order was reworded while you were editing it")

// Order adds a standing order of the owner's, and wakes the mind to arrange for it.
func (ts *Tasks) Order(words string) (Task, error) {
	t, err := ts.Add(kernel.TheOwner(), Task{DoneWhen: words, Facts: Facts{Standing: true}})
	if err != nil {
		return t, err
	}
	return t, ts.k.Stream.Record(orderNews("The owner has given you a standing order, task %d.", t.ID))
}

// Reword corrects a standing order for the owner, if isCurrent accepts the words that it has now.
func (ts *Tasks) Reword(id int64, words string, isCurrent func(words string) bool) (Task, error) {
	return ts.update(event.Owner, id, func(t *Task) ([]event.Event, error) {
		if !isCurrent(t.DoneWhen) {
			return nil, ErrReworded
		}
		t.DoneWhen = words
		return []event.Event{orderNews("The owner has reworded a standing order, task %d.", id)}, nil
	})
}

// orderNews wakes the mind. The order is not its cause, since that would count as one of the order's runs.
func orderNews(format string, id int64) event.Event {
	return event.Event{
		Type: event.Observation, Origin: "task", Cause: event.Self, Wake: true,
		Text: fmt.Sprintf(format, id) + " See that a schedule or a thinker sets it off when it should.",
	}
}
