package forget

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory"
)

// kind is that of the decision in which the owner is asked to forget.
const kind = "forget"

// inChat starts the cause of a request that a person made by a chat command.
const inChat = kind + ":@"

// maxAsked is the most files that a request may change, since the owner is shown every one.
const maxAsked = 200

// AskedBy is the cause to give Ask when a person asks. The owner's answer then goes to them, and not to the mind.
func AskedBy(person string) event.Cause { return event.Cause(inChat + person) }

// Ask asks the owner to erase a memory or an event, and returns the id of the decision.
func (x *Eraser) Ask(ctx context.Context, id, reason, who string, cause event.Cause) (int64, error) {
	words, err := x.Words(id)
	if err != nil {
		return 0, err
	}
	plan, err := x.Preview(ctx, Request{ID: id})
	if err != nil {
		return 0, err
	}
	changes := fileChanges(plan)
	if len(changes) > maxAsked {
		return 0, fmt.Errorf("that would change %d files, which is too many to approve in a chat; "+
			"ask the owner, who can see them with `mull mem forget %s --dry-run`", len(changes), id)
	}
	files := "No file would change."
	if len(changes) > 0 {
		files = "From files it erases:\n- " + strings.Join(changes, "\n- ")
	}
	// An event's number means nothing in a chat.
	for i, place := range plan.Earlier {
		if seq := memory.EventOf(place); seq != 0 {
			e, err := x.k.Stream.Get(seq)
			if err != nil {
				return 0, err
			}
			who := x.whoAndWhen(e.From, e.Time, event.Owner)
			plan.Earlier[i] = strings.ToLower(who[:1]) + who[1:]
		}
	}
	const reasonWidth = 300
	what := "a memory"
	if memory.EventOf(id) != 0 {
		what = "something that was said or seen"
	}
	effect := "This erases it, its source and quotations of it for good"
	if len(x.Archives()) > 0 {
		effect += ", but not from earlier exports"
	}
	return x.k.Decisions.Ask(decision.Decision{
		Kind: kind, Subject: id, Cause: cause,
		Text: fmt.Sprintf("%s asks to forget %s: %s\n%s. It says: %s\n\n%s",
			who, what, cmp.Or(text.Line(reason, reasonWidth), "(no reason given)"), effect, words,
			strings.Join(append([]string{files}, whatStays(plan)...), "\n")),
	})
}

// decided starts the erasure if the owner agrees, and tells whoever asked.
func (x *Eraser) decided(o decision.Outcome) ([]event.Event, error) {
	tell := func(format string) event.Event {
		if asker, ok := strings.CutPrefix(string(o.Cause), inChat); ok {
			what := "what you asked about (" + x.k.When(o.Time, asker) + ")"
			return x.k.Inbox.Notice(asker, fmt.Sprintf(format, what))
		}
		words := fmt.Sprintf(format, o.Subject)
		return event.Event{Type: event.Observation, Origin: kind, Cause: o.Cause, Text: words}
	}
	if o.Choice != decision.Approve {
		return []event.Event{tell("The owner did not agree to forget %s.")}, nil
	}
	reason, _, _ := strings.Cut(o.Text, "\n")
	tombstone, err := x.tombstone(Request{ID: o.Subject, Reason: reason})
	if errors.Is(err, memory.ErrUnknown) {
		const gone = "The owner agreed to forget %s, but its file had gone, so nothing was erased."
		return []event.Event{tell(gone)}, nil
	}
	if err != nil {
		return nil, err
	}
	return []event.Event{tombstone, tell("The owner agreed to forget %s.")}, nil
}

// Words returns the start of what a memory or an event says, for whoever decides whether it goes.
func (x *Eraser) Words(id string) (string, error) {
	const most = 60
	t, err := x.targetOf(Request{ID: id})
	if err != nil {
		return "", err
	}
	// It cuts between words, since half a word would not be found and erased as a quotation.
	words := split(t.Passages[0])
	if len(words) > most {
		return text.Harmless(t.Passages[0][:words[most].start]) + "…", nil
	}
	return text.Harmless(t.Passages[0]), nil
}
