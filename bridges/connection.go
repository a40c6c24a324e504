package bridges

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/retry"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// steady is how long a run must last for the next retry to be quick again.
	steady = time.Minute
	// A bridge that has failed for good is still tried again, but more slowly.
	failedRetryBase = 15 * time.Second
	failedRetryCap  = 5 * time.Minute
	// causeWidth bounds the cause of a failure in status.
	causeWidth = 400
)

// connection is a running bridge, and its Host.
type connection struct {
	k    *kernel.Kernel
	hub  *Hub
	link Link
	// state and cause are guarded by hub.mu.
	state, cause string
}

// keepRunning runs the bridge again whenever it ends, until ctx does.
func (c *connection) keepRunning(ctx context.Context) {
	for failures := 0; ; failures++ {
		began := c.k.Clock.Now()
		err := c.link.Bridge.Run(ctx, c)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			err = errors.New("the connection ended")
		}
		if c.k.Clock.Now().Sub(began) > steady {
			failures = 0
		}
		wait := c.handleFailure(ctx, err, failures)
		if !clock.Wait(ctx, c.k.Clock, wait, nil) {
			return
		}
	}
}

// handleFailure records why a run ended, and returns how long to wait before the next.
// The owner is told of a final failure once a day.
func (c *connection) handleFailure(ctx context.Context, err error, failures int) time.Duration {
	cause := text.Line(err.Error(), causeWidth)
	if !retry.IsFinal(err) {
		c.set(Retrying, cause)
		asked, _ := retry.After(err)
		return max(asked, clock.Backoff(time.Second, retryCap, failures))
	}
	key := fmt.Sprintf("bridge-failed:%s:%s", c.link.Name, c.k.Clock.Now().Format(time.DateOnly))
	words := fmt.Sprintf("My connection to %s has failed: %s", c.link.Name, cause)
	c.Report(c.k.Inbox.Tell(ctx, event.Owner, key, words))
	c.set(Failed, cause)
	return clock.Backoff(failedRetryBase, failedRetryCap, failures)
}

// set records the state, and logs any change other than a first connection.
func (c *connection) set(state, cause string) {
	c.hub.mu.Lock()
	worthLogging := c.state != state && (c.state != Connecting || state != Connected)
	c.state, c.cause = state, cause
	c.hub.mu.Unlock()
	if worthLogging {
		c.Log(strings.TrimSuffix(state+": "+cause, ": "))
	}
}

func (c *connection) Connected() { c.set(Connected, "") }

func (c *connection) Log(line string) { c.k.Log.Info(c.link.Name + ": " + line) }

func (c *connection) Report(err error) {
	if err != nil {
		c.k.Report(fmt.Errorf("%s: %w", c.link.Name, err))
	}
}

func (c *connection) Urgent(p Post) bool {
	command, _, _ := c.k.Inbox.CommandIn(p.Text)
	return command.Urgent && p.Edit == ""
}

func (c *connection) Commands() []inbox.Command { return c.k.Inbox.Commands() }

func (c *connection) Joined(channel Channel) error { return c.hub.people.join(c.link, channel) }

func (c *connection) Progress() (p Progress, err error) {
	c.hub.people.roster.Read(func(r *roster) {
		p = r.Progress[c.link.Name]
		for _, conversation := range r.Chats {
			if chat, ok := strings.CutPrefix(conversation, c.link.Name+":"); ok {
				p.Chats = append(p.Chats, chat)
			}
		}
	})
	if p.Since.IsZero() {
		p.Since = c.k.Clock.Now().UTC()
		p.Through = p.Since
		err = c.record(p)
	}
	return p, err
}

func (c *connection) Advance(t time.Time) error {
	p := stream.View(c.hub.people.roster, func(r *roster) Progress { return r.Progress[c.link.Name] })
	if p.Since.IsZero() || !t.After(p.Through) {
		return nil
	}
	p.Through = t.UTC()
	return c.record(p)
}

func (c *connection) record(p Progress) error {
	return c.k.Stream.Record(event.Event{Type: Read, Branch: inbox.Branch, Origin: c.link.Name, Data: event.Pack(p)})
}
