package bridges

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/retry"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/supervise"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// A conversation gets a few posts at once, and then one a second.
	burst = 3
	pace  = time.Second
	// A reply is given up once it is this old and its conversation has failed this often in a row.
	giveUpAfter = 24 * time.Hour
	fewestTries = 8

	retryCap    = 30 * time.Second
	textTimeout = 20 * time.Second
	fileTimeout = 5 * time.Minute
	// grace lets a send finish when mull stops, so that it need not be repeated.
	grace = 2 * time.Second
	// labelWidth keeps a button's label within what Slack allows.
	labelWidth = 60
)

// delivery serves one conversation until it has nothing left to send.
type delivery struct {
	k            *kernel.Kernel
	outbox       *Outbox
	conversation string
	// unsure is set while an earlier attempt at the next part may have arrived.
	unsure   bool
	failures int
}

// next returns the head of the queue, or marks the conversation as no longer served.
func (d *delivery) next() (head unsent, ok bool) {
	d.outbox.mu.Lock()
	defer d.outbox.mu.Unlock()
	d.outbox.state.Read(func(s *outboxState) {
		if queue := s.Queues[d.conversation]; len(queue) > 0 {
			head, ok = queue[0], true
		}
	})
	if !ok {
		delete(d.outbox.busy, d.conversation)
	}
	return head, ok
}

func (d *delivery) run(ctx context.Context) {
	for n := 1; ctx.Err() == nil; n++ {
		head, ok := d.next()
		if !ok {
			return
		}
		err := d.deliver(ctx, head)
		d.outbox.mu.Lock()
		d.outbox.busy[d.conversation] = err
		d.outbox.mu.Unlock()
		wait, limited := retry.After(err)
		switch {
		case err != nil:
			wait = max(wait, clock.Backoff(time.Second, retryCap, d.failures))
			d.unsure = d.unsure || !limited
			d.failures++
		case n >= burst:
			wait = pace
		}
		if wait > 0 {
			clock.Wait(ctx, d.k.Clock, wait, nil)
		}
	}
}

// deliver sends the next part of an event, and records that or its final failure.
func (d *delivery) deliver(ctx context.Context, head unsent) error {
	e, err := d.k.Stream.Get(head.Seq)
	if err != nil {
		return err
	}
	var sent result
	err = supervise.Catch(func() (err error) {
		switch e.Type {
		case Revised:
			sent, err = d.revise(ctx, e, head.Parts)
		case decision.Decided:
			err = d.showAnswer(ctx, e, head.Settles)
		default:
			sent, err = d.send(ctx, e, head.Parts)
		}
		return err
	})
	if _, panicked := errors.AsType[*supervise.Panic](err); panicked {
		err = retry.Final(err) // it would happen again, and hold up the replies behind it
	}
	events := []event.Event{{
		Type: Sent, Branch: inbox.Branch, Cause: e.Cause, Conversation: d.conversation, Re: []int64{e.Seq},
	}}
	switch {
	case err == nil:
		events[0].Data = event.Pack(sentData{Parts: head.Parts + 1, result: sent})
		d.failures = 0
	case ctx.Err() != nil:
		return err
	case e.Type == decision.Decided && (retry.IsFinal(err) || d.failures > 0): // stale buttons do no harm, so they get two tries
		events[0].Data = event.Pack(sentData{Failed: true})
		d.k.Report(fmt.Errorf("the buttons of a settled question could not be taken away: %w", err))
	case retry.IsFinal(err), d.failures >= fewestTries && d.k.Clock.Now().Sub(e.Time) > giveUpAfter:
		events[0].Data = event.Pack(sentData{Parts: head.Parts, Failed: true})
		events = append(events, undelivered(e, head.Parts, err))
	default:
		return err
	}
	if err := d.k.Stream.Retry(ctx, func() error { return d.k.Stream.Record(events...) }); err != nil {
		return err
	}
	d.unsure = false
	return nil
}

func undelivered(e event.Event, parts int, cause error) event.Event {
	how := "was not delivered"
	if parts > 0 {
		how = "was delivered only in part"
	}
	return event.Event{
		Type: event.Observation, Origin: "outbox", Cause: e.Cause, Re: []int64{e.Seq}, Wake: e.Type != event.Notice,
		Text: fmt.Sprintf("The %s %d to %s %s, and will not be tried again: %s. It began: %s",
			e.Type, e.Seq, e.Conversation, how, text.Line(cause.Error(), 300), text.Line(e.Text, 120)),
	}
}

// texts returns the posts that an event's text takes.
func (d *delivery) texts(e event.Event) []string {
	if strings.TrimSpace(e.Text) == "" {
		return nil
	}
	if e.Type == event.Notice {
		e.Text = d.outbox.carrier.Reword(e)
	}
	return d.outbox.carrier.Split(d.conversation, e.Text)
}

// outgoing starts part n of e.
func (d *delivery) outgoing(e event.Event, n int) Outgoing {
	// The time tells this event from one with the same seq in another stream.
	id := fmt.Sprintf("%d-%d-%x", e.Seq, n, e.Time.UnixMicro())
	return Outgoing{ID: id, To: e.To, Unsure: d.unsure, Written: e.Time}
}

// send attempts part n of e, whose parts are its text and then each file.
func (d *delivery) send(ctx context.Context, e event.Event, n int) (sent result, err error) {
	texts := d.texts(e)
	total := len(texts) + len(e.Files)
	if n >= total {
		return sent, nil // it was erased while it waited
	}
	sent.More = n+1 < total
	out := d.outgoing(e, n)
	if n == 0 {
		out.ReplyTo = d.replyTo(e)
	}
	if n >= len(texts) {
		sent.File = true
		sent.Post, err = d.sendFile(ctx, out, e.Files[n-len(texts)])
		return sent, err
	}
	out.Text = texts[n]
	if id := decision.In(e); id != 0 && n == len(texts)-1 {
		pending, err := d.k.Decisions.List()
		if err != nil {
			return sent, err
		}
		if i := slices.IndexFunc(pending, func(asked decision.Decision) bool { return asked.ID == id }); i >= 0 {
			out.Buttons, sent.Decision = Buttons(pending[i], labelWidth), id
		}
	}
	sent.Post, err = d.attempt(ctx, out, textTimeout)
	return sent, err
}

// replyTo returns the service's id for the newest post that e answers, or "".
func (d *delivery) replyTo(e event.Event) string {
	if len(e.Re) == 0 {
		return ""
	}
	asked, err := d.k.Stream.Get(slices.Max(e.Re))
	if err != nil || asked.Conversation != e.Conversation {
		return "" // without its quote, a reply is still worth sending
	}
	return event.Unpack[inbox.MessageData](asked.Data).ID
}

func (d *delivery) sendFile(ctx context.Context, out Outgoing, file event.File) (post string, err error) {
	blob, err := d.k.Stream.OpenBlob(file.Blob)
	if _, damaged := errors.AsType[*stream.Damage](err); damaged {
		return "", retry.Final(err)
	}
	if err != nil {
		return "", err
	}
	defer func() { d.k.Report(blob.Close()) }()
	out.File = &Upload{Name: file.Name, Size: blob.Size(), Content: blob}
	return d.attempt(ctx, out, fileTimeout)
}

// attempt sends once. When ctx ends, the send still has grace in which to finish.
func (d *delivery) attempt(ctx context.Context, out Outgoing, timeout time.Duration) (post string, err error) {
	sending, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() {
		clock.Wait(sending, d.k.Clock, grace, nil)
		cancel()
	})
	defer stop()
	return d.outbox.carrier.Send(sending, d.conversation, out)
}
