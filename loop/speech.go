package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/prompt"
	"github.com/mull-agent/mull/loop/reply"
)

// maxSpeech bounds the says and passes of one reply.
const maxSpeech = 100

// Speech is the says and passes of one reply, on their way into the stream.
type Speech struct {
	Cause event.Cause
	// Events are the says and passes that will go out.
	Events []event.Event
	// Added are stored after the reply, as the kernel's.
	Added []event.Event
	// Problems tell the model what it got wrong, and earn it another turn.
	Problems []string
	// HeldBack tells the model why a say was kept from going out.
	HeldBack []string
}

// A Reviewer may hold speech back, or add to it.
//
// Review must change nothing but the Speech, and must be safe for concurrent use. It is called inside
// stream.Update for speech that is about to be stored, and at any time for previews, which never are.
type Reviewer interface {
	Review(*Speech)
}

// Speaker works out where the agent's words go, and has them reviewed.
type Speaker struct {
	// Previews shows the says that are still being written.
	Previews *Previews

	k         *kernel.Kernel
	reviewers []Reviewer
}

// NewSpeaker returns a speaker whose reviewers see all speech, in this order.
func NewSpeaker(k *kernel.Kernel, reviewers ...Reviewer) *Speaker {
	s := &Speaker{k: k, reviewers: reviewers}
	s.Previews = newPreviews(s)
	return s
}

func (s *Speaker) review(speech *Speech) {
	for _, r := range s.reviewers {
		r.Review(speech)
	}
}

// storeReply stores a reply's events together, with an error for whatever in it led nowhere.
func (b *Branch) storeReply(ctx context.Context, r Request, turn Result) (Result, error) {
	var stored []event.Event
	err := b.k.Stream.Retry(ctx, func() (err error) {
		stored, err = b.k.Stream.Update(func(int64) ([]event.Event, error) {
			speech := b.Spec.Speaker.speechOf(turn)
			if b.Spec.Name == event.Mind && turn.Answering && isOnlyProse(turn.Reply) {
				speech.Problems = append(speech.Problems, proseProblem(turn.Prompt.Open[0].Seq))
			}
			command, err := b.commandOf(r, turn, &speech)
			turn.Malformed = len(speech.Problems) > 0
			return b.eventsOf(turn, speech, command), err
		})
		return err
	})
	for _, e := range stored {
		switch e.Type {
		case event.Command:
			turn.Command = e
		case event.Say, event.Pass:
			turn.Spoke = turn.Spoke || e.Type == event.Say
			turn.Answered = turn.Answered || slices.ContainsFunc(e.Re, turn.Prompt.Lists)
		}
	}
	return turn, err
}

func isOnlyProse(r reply.Reply) bool {
	return len(r.Says) == 0 && len(r.Passes) == 0 && r.Block == "" && len(r.Problems) == 0
}

func proseProblem(seq int64) string {
	return fmt.Sprintf(`Nobody received that, since prose goes only to your log. To answer, write `+
		`<say re="%d">your answer</say>. If it needs no answer, write <pass re="%[1]d"/>.`, seq)
}

// eventsOf returns what the model wrote, and then what the kernel adds to that.
func (b *Branch) eventsOf(turn Result, speech Speech, command event.Event) (events []event.Event) {
	r := turn.Reply
	didNothing := len(speech.Events) == 0 && r.Block == ""
	if r.Thought != "" || didNothing { // every turn leaves an event
		events = append(events, event.Event{Type: event.Thought, Text: r.Thought})
	}
	events = append(events, speech.Events...)
	if r.Block != "" {
		events = append(events, command)
	}
	for i := range events {
		events[i].Actor = b.Spec.Name
	}

	events = append(events, speech.Added...)
	if told := slices.Concat(speech.Problems, speech.HeldBack); len(told) > 0 {
		events = append(events, b.correction(turn.Cause, strings.Join(told, "\n")))
	}
	for i := range events {
		events[i].Branch = b.Spec.Name
		events[i].Cause = cmp.Or(events[i].Cause, turn.Cause)
	}
	return events
}

// correction is an error that the branch is shown, but that does not itself call for a turn.
func (b *Branch) correction(cause event.Cause, words string) event.Event {
	return event.Event{Type: event.Error, Branch: b.Spec.Name, To: b.Spec.Name, Cause: cause, Text: words}
}

// speechOf addresses a reply's says and passes, and has them reviewed.
func (s *Speaker) speechOf(turn Result) Speech {
	speech := Speech{Cause: turn.Cause, Problems: slices.Clone(turn.Reply.Problems)}
	problem := func(format string, args ...any) {
		speech.Problems = append(speech.Problems, fmt.Sprintf(format, args...))
	}
	if len(turn.Reply.Says)+len(turn.Reply.Passes) > maxSpeech {
		problem("Nothing was sent: one reply may hold at most %d says and passes.", maxSpeech)
		return speech
	}
	for _, say := range turn.Reply.Says {
		e, err := s.eventOf(say, turn.Prompt.Open)
		if err != nil {
			problem("This <say> was not sent: %v. It was:\n%s", err, text.Clip(say.Text, 500))
			continue
		}
		speech.Events = append(speech.Events, e)
	}
	for _, pass := range turn.Reply.Passes {
		e, err := s.address(reply.Say{Re: pass.Re}, turn.Prompt.Open)
		if err != nil {
			problem("A <pass> had no effect: %v.", err)
			continue
		}
		e.Type = event.Pass
		if pass.Until > 0 {
			e.Time = s.k.Clock.Now().UTC()
			e.Data = event.Pack(inbox.PassData{Until: e.Time.Add(s.putOffFor(pass, turn.Prompt.Open))})
		}
		speech.Events = append(speech.Events, e)
	}
	s.review(&speech)
	return speech
}

// eventOf returns a say as an event with its address.
func (s *Speaker) eventOf(say reply.Say, open []inbox.Open) (event.Event, error) {
	e, err := s.address(say, open)
	e.Type, e.Text, e.Detail = event.Say, say.Text, detailOf(say)
	return e, err
}

func detailOf(say reply.Say) json.RawMessage {
	detail := prompt.SayDetail{Task: say.Task, Urgent: say.Urgent, Key: say.Key}
	if detail == (prompt.SayDetail{}) {
		return nil
	}
	return event.Pack(detail)
}

// putOffFor is how long a pass puts its messages off. A message that was put off for a moment
// waits at least twice as long the next time, so that the mind cannot spin on it.
func (s *Speaker) putOffFor(pass reply.Pass, open []inbox.Open) time.Duration {
	longest := s.k.Config().Loop.BackoffCap.Duration
	wait := pass.Until
	for _, m := range open {
		named := len(pass.Re) == 0 || slices.Contains(pass.Re, m.Seq)
		if before := m.Until.Sub(m.Time); named && !m.Until.IsZero() && before <= longest {
			doubled := max(2*before, time.Second)
			wait = max(wait, min(doubled, longest))
		}
	}
	return wait
}

// address works out the conversation, the person and the messages of a say.
// One that names neither messages nor a person answers all that are open, and
// one that goes to a person's direct chat answers those that are open there.
func (s *Speaker) address(say reply.Say, open []inbox.Open) (e event.Event, err error) {
	e.Re = say.Re
	if len(say.Re) == 0 && say.To != "" {
		e.To = strings.ToLower(strings.TrimPrefix(say.To, "@"))
		e.Conversation, err = s.k.Inbox.Address(e.To)
		for _, m := range open {
			if m.Conversation == e.Conversation && m.Conversation == s.k.Inbox.Direct(e.To) {
				e.Re = append(e.Re, m.Seq)
			}
		}
		return e, err
	}
	if len(say.Re) == 0 {
		if len(open) == 0 {
			return e, errors.New(`no message is open, so it needs re="ID" to follow one up, or to="NAME"`)
		}
		for _, m := range open {
			e.Re = append(e.Re, m.Seq)
		}
	}
	for _, seq := range e.Re {
		m, err := s.k.Stream.Get(seq)
		switch {
		case err != nil:
			return e, err
		case m.Type != event.Message:
			return e, fmt.Errorf("event %d is not a message; re takes the id of a <message>", seq)
		case e.Conversation == "":
			e.Conversation, e.To = m.Conversation, m.From
		case e.Conversation != m.Conversation:
			return e, fmt.Errorf(`messages %d and %d are in different conversations; write one for each, with re="ID"`,
				e.Re[0], seq)
		}
	}
	return e, nil
}

// Say sends text and files from a block or a script, outside any reply. origin labels who did.
func (s *Speaker) Say(by kernel.Caller, origin string, say reply.Say, attached []event.File) (event.Event, error) {
	speech := Speech{Cause: by.Cause}
	stored, err := s.k.Stream.Update(func(int64) ([]event.Event, error) {
		e, err := s.eventOf(say, nil)
		if err != nil {
			return nil, err
		}
		e.Actor, e.Branch, e.Cause, e.Origin, e.Files = by.Branch, by.Branch, by.Cause, origin, attached
		speech.Events = []event.Event{e}
		s.review(&speech)
		return append(speech.Events, speech.Added...), nil
	})
	if err != nil {
		return event.Event{}, err
	}
	if len(speech.HeldBack) > 0 {
		return event.Event{}, errors.New(speech.HeldBack[0])
	}
	return stored[0], nil
}
