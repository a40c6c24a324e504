package memory

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// maxProposed is how many members' rules may wait for the owner at once. The rest are put to them in turn.
	maxProposed = 5
	proposedFor = 7 * 24 * time.Hour
)

// What has become of a member's rule. One from a direct message is first offered to its giver, who may release it.
const (
	offered  = "offered"
	released = "released"
	proposed = "proposed"
	approved = "approved"
	declined = "declined"
)

// verdicts is the fold of members' rules that were put to the owner.
type verdicts struct {
	// Of is keyed by the message that gave the rule.
	Of map[int64]string
	// Changed is the newest event that changed any memory.
	Changed int64
}

func (v *verdicts) apply(e event.Event) {
	switch e.Type {
	case Added, Linked, Forgotten:
		v.Changed = e.Seq
	case decision.Asked, decision.Decided:
		data := event.Unpack[decision.Data](e.Data)
		seq, err := strconv.ParseInt(data.Subject, 10, 64)
		asked, agreed := proposed, approved
		if data.Kind == consent {
			asked, agreed = offered, released
		}
		switch {
		case data.Kind != Directive && data.Kind != consent || err != nil:
		case data.Choice == nil:
			v.set(seq, asked)
		case *data.Choice == decision.Approve:
			v.set(seq, agreed)
		default:
			v.set(seq, declined)
		}
	}
}

func (v *verdicts) set(seq int64, verdict string) {
	if v.Of == nil {
		v.Of = map[int64]string{}
	}
	v.Of[seq] = verdict
	// Only the newest directives are read, so the oldest verdict is the one that can go.
	if len(v.Of) > 10*maxDirectives {
		delete(v.Of, slices.Min(slices.Collect(maps.Keys(v.Of))))
	}
}

func (r *Rules) verdict(d directive) string {
	return stream.View(r.verdicts, func(v *verdicts) string { return v.Of[d.event] })
}

func (r *Rules) count(state string) (count int) {
	r.verdicts.Read(func(v *verdicts) {
		for _, verdict := range v.Of {
			if verdict == state {
				count++
			}
		}
	})
	return count
}

// isOwn reports whether a directive is its giver's own to give: the owner's, or a member's about themselves.
func (r *Rules) isOwn(d directive) bool {
	return d.message.From == r.owner || d.Scope == "person:"+d.message.From
}

func (r *Rules) stands(d directive) bool { return r.isOwn(d) || r.verdict(d) == approved }

// isUnasked reports whether a rule has yet to be put to the next person who must agree to it.
func (r *Rules) isUnasked(d directive) bool {
	verdict := r.verdict(d)
	return verdict == "" || verdict == released
}

// whom says in words whom a rule is for.
func (d directive) whom() string {
	return strings.NewReplacer("person:", "", "project:", "the project ").Replace(text.Line(d.Scope, 50))
}

// propose puts to the owner each rule that a member has given for others, once, and tells the mind so.
func (r *Rules) propose(ctx context.Context) error {
	for _, d := range r.load(ctx) {
		if r.isOwn(d) || !r.isUnasked(d) {
			continue
		}
		if _, err := r.k.Stream.Update(func(next int64) ([]event.Event, error) { return r.put(next, d) }); err != nil {
			return err
		}
	}
	return nil
}

// proposeAdded is propose for a memory that has just been added, whose event is stored before its file.
func (r *Rules) proposeAdded(ctx context.Context) error {
	r.store.writing.Lock()
	err := r.reload(ctx)
	r.store.writing.Unlock()
	if err != nil {
		return err
	}
	return r.propose(ctx)
}

func (r *Rules) put(next int64, d directive) ([]event.Event, error) {
	const shownTokens = 2000
	if r.verdict(d) == "" && needsConsent(d.message) {
		return r.askGiver(next, d)
	}
	if !r.isUnasked(d) || r.count(proposed) >= maxProposed {
		return nil, nil
	}
	words := text.Harmless(d.message.Text)
	if text.Tokens(words) > shownTokens {
		words = fmt.Sprintf("%s\n[Only the start is shown, but all of it would stand. The dashboard has the whole, "+
			"and so does `mull log --range %d --full`.]", text.Head(words, shownTokens), d.event)
	}
	id, events, err := r.k.Decisions.Put(next, decision.Decision{
		Kind: Directive, Subject: strconv.FormatInt(d.event, 10), Expires: r.k.Clock.Now().Add(proposedFor),
		Text: fmt.Sprintf("%s wants this to be a standing rule for %s. Shall I follow it from now on?\n\n> %s",
			d.message.From, d.whom(), strings.ReplaceAll(words, "\n", "\n> ")),
	})
	if err != nil {
		return nil, err
	}
	return append(events, event.Event{
		Type: event.Observation, Origin: Directive,
		Text: fmt.Sprintf("The rule in %s's message %d is not only about them, so it has been put to the owner "+
			"(decision %d). It does not stand unless they approve, so promise no more than that.",
			d.message.From, d.event, id),
	}), nil
}

// decided tells the member and the mind what became of a rule.
func (r *Rules) decided(o decision.Outcome) ([]event.Event, error) {
	seq, err := strconv.ParseInt(o.Subject, 10, 64)
	if err != nil {
		return nil, err
	}
	message, err := r.k.Stream.Get(seq)
	if err != nil {
		return nil, err
	}
	outcome := "The owner did not approve %s, so it does not stand."
	switch o.Choice {
	case decision.Approve:
		outcome = "The owner approved %s, and it now stands."
	case decision.Expired:
		outcome = "The owner did not answer about %s within a week, so it does not stand."
	}
	theirs := fmt.Sprintf("the rule in %s's message %d", message.From, seq)
	yours := "the rule that you gave me (" + r.k.When(message.Time, message.From) + ")"
	return []event.Event{
		message.Answer(event.Notice, o.Cause, fmt.Sprintf(outcome, yours)),
		{Type: event.Observation, Origin: Directive, Text: fmt.Sprintf(outcome, theirs)},
	}, nil
}
