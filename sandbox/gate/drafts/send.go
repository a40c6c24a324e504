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
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox/gate/rules"
)

const (
	sendTimeout   = 10 * time.Minute
	receiptTokens = 600
	noticeTokens  = 100
)

// Result is how a request went.
type Result struct {
	Outcome Outcome
	// Text is the receipt's summary of it.
	Text string
	// Status, Header and Body are the reply, if there was one.
	Status int
	Header http.Header
	Body   []byte
}

// Deliver sends approved drafts, in order, until ctx ends.
func (s *Store) Deliver(ctx context.Context) {
	s.k.Stream.OnEvents(ctx, func(ctx context.Context) (never time.Time, _ error) {
		for _, open := range s.open() {
			_, inFlight := s.inFlight.Load(open.ID)
			if inFlight || open.State == waiting || ctx.Err() != nil {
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
	if err := s.k.Stream.Record(d.newEvent(intended)); err != nil {
		return err
	}
	_, err = s.send(ctx, d)
	return err
}

// send makes the request of a draft whose intent is stored, and writes its receipt.
func (s *Store) send(ctx context.Context, d Draft) (result Result, err error) {
	defer s.inFlight.Delete(d.ID)
	body, err := s.Body(d)
	if err != nil {
		result = Result{Outcome: Failed, Text: "Nothing was sent: " + err.Error()}
	} else {
		limited, stop := context.WithTimeout(ctx, sendTimeout)
		idempotencyKey := fmt.Sprintf("mull-%d-%.24s", d.ID, d.data.Digest)
		result = s.sender.Send(limited, d.Request, body, idempotencyKey)
		stop()
	}
	return result, s.finish(ctx, d, result)
}

// finish closes a draft that was sent, or may have been.
func (s *Store) finish(ctx context.Context, d Draft, r Result) error {
	return s.k.Stream.Retry(ctx, func() error {
		_, err := s.k.Stream.Update(func(next int64) ([]event.Event, error) {
			return s.closingEvents(next, d, r), nil
		})
		return err
	})
}

// closingEvents returns a draft's receipt, which will get the seq next, and the events that follow from it.
func (s *Store) closingEvents(next int64, d Draft, r Result) []event.Event {
	summary := text.Clip(r.Text, receiptTokens)
	events := []event.Event{d.receipt(r.Outcome, r.Status, summary)}
	if r.Outcome == Done {
		events = append(events, d.tell("service:"+d.Service, "was sent. "+summary)...)
		if d.data.Rule == 0 {
			events = append(events, s.rules.Succeeded(next+int64(len(events)), d.forRules())...)
		}
		return events
	}
	how, toOwner := "failed.", "A request that I sent to %s failed:"
	if r.Outcome == Unknown {
		how = "has an unknown outcome, and will not be sent again. Check whether it took effect."
		toOwner = "I cannot tell whether a request to %s went through, and will not send it again. " +
			"Please check whether it took effect:"
	}
	events = append(events, d.tell(rules.Origin, how+" "+summary)...)
	details := Fenced(d.line() + "\n" + text.Clip(summary, noticeTokens))
	events = append(events, s.k.Inbox.Notice(event.Owner, fmt.Sprintf(toOwner, d.Service)+"\n"+details))
	return append(events, s.rules.Broken(d.forRules())...)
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
		return append(d.tell(rules.Origin, "expired unanswered, and was not sent."), d.receipt(Expired, 0, "")), nil
	}
	by := o.By
	if by == event.Owner {
		by = "the owner"
	}
	how := "was denied by " + by + ", and will not be put again. Reason: " + cmp.Or(o.Reason, "none given.")
	receipt := d.receipt(Denied, 0, o.Reason)
	return slices.Concat([]event.Event{receipt}, d.tell(rules.Origin, how), s.rules.Broken(d.forRules())), nil
}

// Abandon closes every open draft of a restored home unsent, since the home that it came from may have sent it.
func (s *Store) Abandon(ctx context.Context) error {
	for _, open := range s.open() {
		d, err := s.Get(open.ID)
		if err != nil {
			return err
		}
		if d.State == waiting {
			_, err = s.k.Decisions.Decide(d.ID, event.Kernel, decision.Expired, "")
		} else {
			const why = "It was approved when the home was exported, and may have been sent from there."
			err = s.finish(ctx, d, Result{Outcome: Unknown, Text: why})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Outcome is how a draft ended.
type Outcome string

// The outcomes. A Result has one of the first three.
const (
	Done     Outcome = "done"
	Failed   Outcome = "failed"
	Unknown  Outcome = "unknown"
	Denied   Outcome = "denied"
	Expired  Outcome = "expired"
	Replaced Outcome = "replaced"
)

type receiptData struct {
	Draft   int64   `json:"draft"`
	Outcome Outcome `json:"outcome"`
	Status  int     `json:"status,omitempty"`
	// Rule is the rule that let the write through, in place of an approval.
	Rule int64 `json:"rule,omitempty"`
}

func (d Draft) receipt(outcome Outcome, status int, summary string) event.Event {
	e := d.newEvent(Receipted)
	e.Text = summary
	e.Data = event.Pack(receiptData{d.ID, outcome, status, d.data.Rule})
	return e
}

// Receipt is the record of how a draft ended.
type Receipt struct {
	receiptData
	Time    time.Time `json:"time"`
	Service string    `json:"service"`
	Method  string    `json:"method"`
	URL     string    `json:"url"`
	Words
	Text string `json:"text,omitempty"`
}

// Receipts returns the newest n receipts, oldest first, or with n 0 all of them.
func (s *Store) Receipts(ctx context.Context, n int) (receipts []Receipt, err error) {
	for e, err := range s.k.Index.Each(ctx, index.Query{Types: []string{Receipted}}, n, false) {
		if err != nil {
			return nil, err
		}
		data := event.Unpack[receiptData](e.Data)
		d, err := s.Get(data.Draft)
		if err != nil {
			return nil, err
		}
		receipts = append(receipts, Receipt{
			receiptData: data, Time: e.Time, Text: e.Text,
			Service: d.Service, Method: d.Method, URL: d.URL, Words: d.Words,
		})
	}
	return receipts, nil
}
