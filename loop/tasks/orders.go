package tasks

import (
	"errors"
	"fmt"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
)

// ErrReworded refuses a correction to words that are no longer the order's.
var ErrReworded = errors.New("the order was reworded while you were editing it")

// Order adds a standing order of the owner's.
func (ts *Tasks) Order(words string) (Task, error) {
	return ts.Add(kernel.TheOwner(), Task{DoneWhen: words, Facts: Facts{Standing: true}})
}

// Reword corrects a standing order for the owner, if isCurrent accepts the words that it has now.
func (ts *Tasks) Reword(id int64, words string, isCurrent func(words string) bool) (Task, error) {
	return ts.Update(event.Owner, id, func(t *Task) error {
		switch {
		case !t.Standing:
			return fmt.Errorf("task %d is not a standing order", id)
		case !isCurrent(t.DoneWhen):
			return ErrReworded
		}
		t.DoneWhen = words
		return nil
	})
}

// orderNews wakes the mind to arrange for an order that the owner gave or reworded directly.
// The order is not its cause, since that would count as one of the order's runs.
func orderNews(format string, id int64) event.Event {
	return event.Event{
		Type: event.Observation, Origin: "task", Cause: event.Self, Wake: true,
		Text: fmt.Sprintf(format, id) + " See that a schedule or a thinker sets it off when it should.",
	}
}
