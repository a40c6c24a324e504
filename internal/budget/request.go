package budget

import (
	"fmt"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

const decisionKind = "spend"

// Held reports whether a member's request waits for the owner, or was stopped by them.
func (b *Budget) Held(cause event.Cause) bool {
	if b.main != nil {
		return b.main.Held(b.account.Cause)
	}
	if cause.Seq() == 0 {
		return false
	}
	today := b.today()
	return stream.View(b.ledger, func(l *ledger) bool { return l.Asking[cause] || l.on(today).Requests[cause].Denied })
}

// holdRequest refuses a member's request that has had its share, and returns
// the events that put it to the owner.
func (b *Budget) holdRequest(next int64, cause event.Cause) (events []event.Event, refusal, err error) {
	refusal = &Refusal{
		Reason: OnHold,
		Text:   "This request has used its share of today's budget, so it waits until the owner agrees to more.",
	}
	if b.Held(cause) {
		return nil, refusal, nil
	}
	today := b.today()
	r := stream.View(b.ledger, func(l *ledger) request { return l.on(today).Requests[cause] })
	if r.Spent == 0 || r.Spent < b.Today().Cap*memberShare*float64(1+r.Granted) {
		return nil, nil, nil
	}
	asked, err := b.stream.Get(cause.Seq())
	if err != nil || asked.From == "" || asked.From == event.Owner {
		return nil, nil, err
	}
	what := fmt.Sprintf("A request from %s (event %d, %q)", asked.From, asked.Seq, text.Line(asked.Text, 200))
	if cause.Kind() == Private {
		what = asked.From + "'s private conversation"
	}
	_, events, err = b.decisions.Put(next, decision.Decision{
		Kind: decisionKind, Subject: string(cause), Cause: cause,
		Text: fmt.Sprintf("%s has cost $%.2f today. May it go on for another quarter of the budget?", what, r.Spent),
	})
	return append(events, asked.Answer(event.Notice, cause, refusal.Error())), refusal, err
}

func (b *Budget) requestDecided(o decision.Outcome) ([]event.Event, error) {
	asked, err := b.stream.Get(o.Cause.Seq())
	if err != nil {
		return nil, err
	}
	if o.Choice == decision.Approve && o.Cause.Kind() == Private {
		return nil, nil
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
