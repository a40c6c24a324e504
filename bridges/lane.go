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
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// A conversation gets a few posts at once, and then one a second.
	burst = 3
	pace  = time.Second
	// A reply is given up once it is this old and its conversation has failed this often in a row.
	patience, fewestTries = 24 * time.Hour, 8
	retryCap              = 30 * time.Second
	textTimeout           = 20 * time.Second
	fileTimeout           = 5 * time.Minute
	// grace lets a send finish when mull stops, so that it need not be repeated.
	grace = 2 * time.Second
	// labelWidth keeps a button's label within what Slack allows.
	labelWidth = 60
)

// lane serves one conversation until it has nothing left to send.
type lane struct {
	*Outbox
	conversation string
	// unsure is set while an earlier attempt at the next part may have arrived.
	unsure   bool
	failures int
}

// next returns the head of the queue, or retires the lane.
func (l *lane) next() (head unsent, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.Read(func(q *queues) {
		if queue := (*q)[l.conversation]; len(queue) > 0 {
			head, ok = queue[0], true
		}
	})
	if !ok {
		delete(l.busy, l.conversation)
	}
	return head, ok
}

func (l *lane) run(ctx context.Context) {
	for n := 1; ctx.Err() == nil; n++ {
		head, ok := l.next()
		if !ok {
			return
		}
		err := l.deliver(ctx, head)
		l.mu.Lock()
		l.busy[l.conversation] = err
		l.mu.Unlock()
		wait, limited := retryAfter(err)
		switch {
		case err != nil:
			wait = max(wait, clock.Backoff(time.Second, retryCap, l.failures))
			l.unsure = l.unsure || !limited
			l.failures++
		case n >= burst:
			wait = pace
		}
		if wait > 0 {
			clock.Wait(ctx, l.stream.Clock(), wait, nil)
		}
	}
}

// deliver sends the next part of an event, and records that or its final failure.
func (l *lane) deliver(ctx context.Context, head unsent) error {
	e, err := l.stream.Get(head.Seq)
	if err != nil {
		return err
	}
	more, err := l.send(ctx, e, head.Parts)
	events := []event.Event{{Type: Sent, Branch: Branch, Cause: e.Cause, Conversation: e.Conversation, Re: []int64{e.Seq}}}
	switch {
	case err == nil:
		events[0].Data = event.Pack(sentData{Parts: head.Parts + 1, More: more})
		l.failures = 0
	case ctx.Err() != nil:
		return err
	case IsFinal(err), l.failures >= fewestTries && l.stream.Clock().Now().Sub(e.Time) > patience:
		events[0].Data = event.Pack(sentData{Parts: head.Parts, Failed: true})
		events = append(events, undelivered(e, head.Parts, err))
	default:
		return err
	}
	if err := l.stream.Retry(ctx, func() error { return l.stream.Record(events...) }); err != nil {
		return err
	}
	l.unsure = false
	return nil
}

func undelivered(e event.Event, parts int, cause error) event.Event {
	how := "was not delivered"
	if parts > 0 {
		how = "was delivered only in part"
	}
	return event.Event{
		Type: event.Observation, Origin: "outbox", Cause: e.Cause, Re: []int64{e.Seq}, Wake: e.Type == event.Say,
		Text: fmt.Sprintf("The %s %d to %s %s, and will not be tried again: %s. It began: %s",
			e.Type, e.Seq, e.Conversation, how, text.Line(cause.Error(), 300), text.Line(e.Text, 120)),
	}
}

// send attempts part n of e, whose parts are its text and then each file.
func (l *lane) send(ctx context.Context, e event.Event, n int) (more bool, err error) {
	var texts []string
	if strings.TrimSpace(e.Text) != "" {
		texts = l.carrier.Split(e.Conversation, e.Text)
	}
	total := len(texts) + len(e.Files)
	if n >= total {
		return false, nil // it was erased while it waited
	}
	more = n+1 < total
	// The time tells this event from one with the same seq in another stream.
	out := Outgoing{ID: fmt.Sprintf("%d-%d-%x", e.Seq, n, e.Time.UnixMicro()), Unsure: l.unsure, Written: e.Time}
	if n == 0 {
		out.ReplyTo = l.replyTo(e)
	}
	if n >= len(texts) {
		return more, l.sendFile(ctx, out, e.Files[n-len(texts)])
	}
	out.Text = texts[n]
	if id := decision.In(e); id != 0 && n == len(texts)-1 {
		asked, err := l.stream.Get(id)
		if err != nil {
			return false, err
		}
		out.Buttons = Buttons(decision.From(asked), labelWidth)
	}
	return more, l.attempt(ctx, out, textTimeout)
}

// replyTo returns the service's id for the newest post that e answers, or "".
func (l *lane) replyTo(e event.Event) string {
	if len(e.Re) == 0 {
		return ""
	}
	asked, err := l.stream.Get(slices.Max(e.Re))
	if err != nil || asked.Conversation != e.Conversation {
		return "" // without its quote, a reply is still worth sending
	}
	return event.Unpack[messageData](asked.Data).ID
}

func (l *lane) sendFile(ctx context.Context, out Outgoing, file event.File) error {
	blob, err := l.stream.OpenBlob(file.Blob)
	if _, damaged := errors.AsType[*stream.Damage](err); damaged {
		return Final(err)
	} else if err != nil {
		return err
	}
	defer func() { l.stream.Report(blob.Close()) }()
	out.File = &Upload{Name: file.Name, Size: blob.Size(), Content: blob}
	return l.attempt(ctx, out, fileTimeout)
}

// attempt sends once, and outlasts ctx by grace.
func (l *lane) attempt(ctx context.Context, out Outgoing, timeout time.Duration) error {
	sending, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() {
		clock.Wait(sending, l.stream.Clock(), grace, nil)
		cancel()
	})
	defer stop()
	return l.carrier.Send(sending, l.conversation, out)
}
