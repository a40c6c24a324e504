package drafts

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
)

const (
	sendTimeout   = 10 * time.Minute
	receiptTokens = 600
)

// Result is how a request went.
type Result struct {
	Outcome Outcome
	// Text is the receipt's account of it.
	Text string
	// Status, Header and Body are the reply, if there was one.
	Status int
	Header http.Header
	Body   []byte
}

// Deliver sends approved drafts, in order, until ctx ends.
func (s *Store) Deliver(ctx context.Context) {
	s.opts.Stream.OnEvents(ctx, func(ctx context.Context) (never time.Time, _ error) {
		for _, open := range s.open() {
			if _, live := s.live.Load(open.ID); live || open.State == waiting || ctx.Err() != nil {
				continue
			}
			if err := s.deliver(ctx, open.ID); err != nil {
				return never, err
			}
		}
		return never, nil
	}, decision.Decided)
}

func (s *Store) deliver(ctx context.Context, id int64) error {
	d, err := s.Get(id)
	switch {
	case err != nil:
		return err
	case d.State == sending:
		return s.finish(ctx, d, Result{Outcome: Unknown, Text: "mull stopped while it was being sent."})
	case d.State != approved:
		return nil
	}
	if err := s.opts.Stream.Record(d.mark(intended)); err != nil {
		return err
	}
	_, err = s.send(ctx, d)
	return err
}

// send makes the request of a draft whose intent is stored, and writes its receipt.
func (s *Store) send(ctx context.Context, d Draft) (result Result, err error) {
	defer s.live.Delete(d.ID)
	if body, err := s.Body(d); err != nil {
		result = Result{Outcome: Failed, Text: "Nothing was sent: " + err.Error()}
	} else {
		limited, stop := context.WithTimeout(ctx, sendTimeout)
		result = s.opts.Send(limited, d.Request, body, fmt.Sprintf("mull-%d-%.24s", d.ID, d.data.Digest))
		stop()
	}
	return result, s.finish(ctx, d, result)
}

// finish closes a draft that was sent, or may have been.
func (s *Store) finish(ctx context.Context, d Draft, r Result) error {
	return s.opts.Stream.Retry(ctx, func() error {
		_, err := s.opts.Stream.Update(func(next int64) ([]event.Event, error) { return s.ending(next, d, r), nil })
		return err
	})
}

// ending is a draft's receipt, which gets seq next, and all that follows from it.
func (s *Store) ending(next int64, d Draft, r Result) []event.Event {
	account := text.Clip(r.Text, receiptTokens)
	events := []event.Event{d.receipt(r.Outcome, r.Status, account)}
	if r.Outcome == Done {
		events = append(events, d.tell("service:"+d.Service, "was sent. "+account)...)
		if d.data.Rule == 0 {
			events = append(events, s.opts.Rules.Succeeded(next+int64(len(events)), d.Pattern)...)
		}
		return events
	}
	how := "failed."
	if r.Outcome == Unknown {
		how = "has an unknown outcome, and will not be sent again. Check whether it took effect."
	}
	events = append(events, d.tell(origin, how+" "+account)...)
	events = append(events, s.opts.Inbox.Notice(event.Owner, fmt.Sprintf("Draft %d %s\n%s", d.ID, how, fenced(d.line()+"\n"+text.Clip(account, 100)))))
	return append(events, s.opts.Rules.Broken(d.Pattern)...)
}

// tell reports a draft's end to the mind, and to the job that made it.
func (d Draft) tell(from, how string) (events []event.Event) {
	for _, branch := range slices.Compact([]string{event.Mind, d.Branch}) {
		e := d.observation(branch, from, fmt.Sprintf("Draft %d (%s) %s", d.ID, d.line(), strings.TrimSpace(how)))
		e.Wake = d.data.Rule == 0 // under a rule, the caller has the reply already
		events = append(events, e)
	}
	return events
}

func (s *Store) decided(o decision.Outcome) ([]event.Event, error) {
	d, err := s.Get(o.ID)
	switch {
	case err != nil || o.Choice == decision.Approve:
		return nil, err
	case o.Choice == decision.Expired:
		return append(d.tell(origin, "expired unanswered, and was not sent."), d.receipt(Expired, 0, "")), nil
	}
	how := "was denied by the owner, and will not be put again. Reason: " + cmp.Or(o.Reason, "none given.")
	return slices.Concat([]event.Event{d.receipt(Denied, 0, o.Reason)}, d.tell(origin, how), s.opts.Rules.Broken(d.Pattern)), nil
}

// Abandon closes every open draft of a restored home unsent, since the home that it came from may have sent it.
func (s *Store) Abandon(ctx context.Context) error {
	for _, open := range s.open() {
		d, err := s.Get(open.ID)
		if err != nil {
			return err
		}
		if d.State == waiting {
			_, err = s.opts.Decisions.Decide(d.ID, event.Kernel, decision.Expired, "")
		} else {
			err = s.finish(ctx, d, Result{Outcome: Unknown, Text: "It was approved when the home was exported, and may have been sent from there."})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
