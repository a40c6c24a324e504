package private

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
)

// reopenAfter is how long a home that has failed is not tried again, since opening one may read its whole stream.
const reopenAfter = time.Minute

// errFailed refuses a message for a home that has failed.
var errFailed = fmt.Errorf("%w: your private conversation cannot be opened or stored, and the owner has been told; "+
	"after `/private off` you can write to me where the team can see it", inbox.ErrRefused)

// Fault turns a failure in a person's private home into a refusal of their message, and tells the owner.
// A bridge would otherwise offer that message again and again, and nobody else's. It ignores nil.
func (r *Router[H]) Fault(ctx context.Context, person string, cause error) error {
	if cause == nil || errors.Is(cause, inbox.ErrRefused) || ctx.Err() != nil {
		return cause
	}
	now := r.k.Clock.Now()
	r.mu.Lock()
	r.failed[person] = now
	r.mu.Unlock()

	// The cause may quote the private stream, so it goes only where the agent cannot read it.
	r.k.Log.Info(fmt.Sprintf("private/%s: %v", person, cause))
	words := fmt.Sprintf("The private conversation of %s cannot be opened or stored, so their private messages "+
		"are refused. The output of `mull run` says why, and `mull verify --repair` mends damage.", person)
	onceADay := "private-fault:" + person + ":" + now.Format(time.DateOnly)
	if err := r.k.Inbox.Tell(ctx, event.Owner, onceADay, words); err != nil {
		return err // nothing can be stored anywhere, so the message is offered again
	}
	return errFailed
}

// failureOf returns a refusal if a person's home has only just failed.
func (r *Router[H]) failureOf(person string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if when, failed := r.failed[person]; failed && r.k.Clock.Now().Sub(when).Abs() < reopenAfter {
		return errFailed
	}
	return nil
}

// asProblem rewords for `mull status` the refusal that was written for a person.
func asProblem(person string, err error) error {
	if errors.Is(err, errFailed) {
		return fmt.Errorf("the private conversation of %s cannot be opened; the output of `mull run` says why", person)
	}
	return err
}
