// Package sending refuses a say that would reach more people than it was meant for, or flood a chat.
package sending

import (
	"fmt"
	"slices"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop"
)

// Checks is a loop.Reviewer.
type Checks struct {
	Inbox *inbox.Inbox
	// Waiting counts the posts of a piece of work that are yet to be sent.
	Waiting func(event.Cause) int
}

// Review implements loop.Reviewer.
func (c Checks) Review(speech *loop.Speech) {
	speech.Events = slices.DeleteFunc(speech.Events, func(e event.Event) bool {
		err := c.objection(e, speech.Cause)
		switch {
		case err == nil:
			return false
		case e.Origin == "": // it is in a reply, whose writer gets another turn in which to put that right
			speech.Problems = append(speech.Problems,
				fmt.Sprintf("This <say> was not sent: %v. It was:\n%s", err, text.Clip(e.Text, 500)))
		default:
			speech.HeldBack = append(speech.HeldBack, "It was not sent: "+err.Error())
		}
		return true
	})
}

func (c Checks) objection(e event.Event, cause event.Cause) error {
	switch {
	case e.Type != event.Say:
		return nil
	case c.Inbox.IsRemoved(e.To):
		return fmt.Errorf("the owner has removed %s", e.To)
	case e.Origin != "" && c.Waiting(cause) >= bridges.MaxWaiting:
		return bridges.ErrTooManyWaiting
	case len(e.Re) == 0:
		return c.Inbox.Alone(e.To)
	}
	return nil
}
