package budget

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/logs"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

const decisionKind = "spend"

// Held reports whether work has had its share, and waits for the owner or was stopped by them.
func (b *Budget) Held(cause event.Cause) bool {
	if b.main != nil {
		return b.main.Held(b.account.Cause)
	}
	if cause.Seq() == 0 {
		return false
	}
	origin := Origin{Request: cause}
	if cause.Kind() != event.Message { // which is its own origin, and is asked about often
		var err error
		origin, err = b.Origin(cause)
		logs.Problem(b.log, err)
	}
	account, today := origin.account(), b.today()
	return stream.View(b.ledger, func(l *ledger) bool {
		return l.Asking[account] || l.on(today).Requests[account].Denied
	})
}

// holdRequest refuses a member's request, or anyone's standing orders, once they have
// had their share. It returns the events that put the matter to the owner.
func (b *Budget) holdRequest(next int64, cause event.Cause, origin Origin) (events []event.Event, refusal, err error) {
	isOrder := origin.Request.Kind() == event.Order
	words := "This request has used its share of today's budget, so it waits until the owner agrees to more."
	if isOrder {
		words = "Your standing orders have used their share of today's budget, so they wait until the owner agrees to more."
	}
	refusal = &Refusal{Reason: OnHold, Text: words}
	if b.Held(cause) {
		return nil, refusal, nil
	}
	today := b.today()
	r := stream.View(b.ledger, func(l *ledger) request { return l.on(today).Requests[origin.account()] })
	if r.Spent == 0 || r.Spent < b.Today().Cap*memberShare*float64(1+r.Granted) {
		return nil, nil, nil
	}
	if origin.Person == "" || (origin.Person == event.Owner && !isOrder) {
		return nil, nil, nil
	}
	asked, err := b.stream.Get(origin.Request.Seq())
	if err != nil {
		return nil, nil, err
	}
	what := fmt.Sprintf("A request from %s (%q)", asked.From, text.Line(asked.Text, 200))
	switch origin.Request.Kind() {
	case Private:
		what = asked.From + "'s private conversation"
	case event.Order:
		what = fmt.Sprintf("The work on %s's standing orders, such as %q,", asked.From, text.Line(asked.Text, 200))
	}
	_, events, err = b.decisions.Put(next, decision.Decision{
		Kind: decisionKind, Subject: string(origin.account()), Cause: origin.Request,
		Text: fmt.Sprintf("%s has cost $%.2f today. May it go on for another quarter of the budget?", what, r.Spent),
	})
	if origin.Person != event.Owner { // who has the question
		events = append(events, asked.Answer(event.Notice, cause, words))
	}
	return events, refusal, err
}

// tellOfDearRequests tells the owner of each request of their own that has cost a member's share today.
// Nothing holds such a request. told has the keys of the notices that are known to be stored.
func (b *Budget) tellOfDearRequests(ctx context.Context, told map[string]bool) error {
	today, share := b.today(), b.Today().Cap*memberShare
	requests := stream.View(b.ledger, func(l *ledger) map[event.Cause]request { return maps.Clone(l.on(today).Requests) })
	maps.DeleteFunc(told, func(key string, _ bool) bool { return !strings.HasSuffix(key, today) })
	for account, r := range requests {
		key := fmt.Sprintf("dear-request:%s:%s", account, today)
		if r.Person != event.Owner || r.Spent < share || told[key] || account.Kind() == ordersKind {
			continue
		}
		asked, err := b.stream.Get(account.Seq())
		if err != nil {
			return err
		}
		what := fmt.Sprintf("Your request %q", text.Line(asked.Text, 100))
		if account.Kind() == Private {
			what = "Your private conversation"
		}
		words := fmt.Sprintf("%s has cost $%.2f today, which is a quarter of the day's budget. "+
			"I am going on with it; /stop ends it.", what, r.Spent)
		if err := b.teller.Tell(ctx, event.Owner, key, words); err != nil {
			return err
		}
		told[key] = true
	}
	return nil
}

func (b *Budget) requestDecided(o decision.Outcome) ([]event.Event, error) {
	asked, err := b.stream.Get(o.Cause.Seq())
	if err != nil {
		return nil, err
	}
	if o.Choice == decision.Approve && o.Cause.Kind() == Private {
		return nil, nil
	}
	if o.Cause.Kind() == event.Order {
		return ordersDecided(o, asked), nil
	}
	if o.Choice == decision.Approve {
		return []event.Event{{
			Type: event.Observation, Origin: "budget", Cause: o.Cause, Wake: true,
			Text: fmt.Sprintf("The owner agreed to spend more on %s's request (event %d). Carry on with it.",
				asked.From, asked.Seq),
		}}, nil
	}
	return []event.Event{
		asked.Answer(event.Notice, o.Cause,
			"The owner did not agree to spend more on this request, so I have stopped work on it."),
		asked.Answer(event.Pass, o.Cause, ""),
	}, nil
}

func ordersDecided(o decision.Outcome, order event.Event) []event.Event {
	if o.Choice != decision.Approve {
		const words = "The owner did not agree to spend more on your standing orders today. They go on tomorrow."
		return []event.Event{order.Answer(event.Notice, o.Cause, words)}
	}
	return []event.Event{{
		Type: event.Observation, Origin: "budget", Cause: o.Cause, Wake: true,
		Text: fmt.Sprintf("The owner agreed to spend more on %s's standing orders. Do what has waited.", order.From),
	}}
}
