package memory

import (
	"fmt"
	"strconv"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
)

// consent is the kind of decision in which a member lets the owner be shown their message.
//
// The owner approves a rule in its giver's own words. "Keep this between us" is a rule
// too, so a direct message is not shown merely because the agent has kept it as one.
const consent = "directive-consent"

// needsConsent reports whether the owner has not seen a message. What comes from a terminal, they typed themselves.
func needsConsent(message event.Event) bool {
	isDirect := event.Unpack[inbox.MessageData](message.Data).Direct
	return isDirect && inbox.BridgeOf(message.Conversation) != inbox.Terminal
}

// askGiver asks a member whether their rule may be put to the owner, and tells the mind so.
func (r *Rules) askGiver(next int64, d directive) ([]event.Event, error) {
	if r.count(offered) >= maxProposed {
		return nil, nil
	}
	giver := d.message.From
	_, events, err := r.k.Decisions.Put(next, decision.Decision{
		Kind: consent, Subject: strconv.FormatInt(d.event, 10), To: giver, Expires: r.k.Clock.Now().Add(proposedFor),
		Text: fmt.Sprintf("I took your message (%s) as a rule for %s. That needs the owner's approval, "+
			"and they would see the whole message. May I show it to them?", r.k.When(d.message.Time, giver), d.whom()),
	})
	if err != nil {
		return nil, err
	}
	return append(events, event.Event{
		Type: event.Observation, Origin: Directive,
		Text: fmt.Sprintf("The rule in %[1]s's direct message %[2]d is not only about them, so it needs the owner's "+
			"approval, and %[1]s has been asked whether the owner may see it. It does not stand yet, so promise no "+
			"more than that. With `--scope person:%[1]s`, a rule that concerns only them stands at once.",
			giver, d.event),
	}), nil
}

// consented tells the mind if the giver said no. After a yes, propose puts the rule to the owner.
func consented(o decision.Outcome) ([]event.Event, error) {
	if o.Choice == decision.Approve {
		return nil, nil
	}
	words := fmt.Sprintf("%s did not agree to show message %s to the owner, so it is no rule for others.",
		o.To, o.Subject)
	return []event.Event{{Type: event.Observation, Origin: Directive, Text: words}}, nil
}
