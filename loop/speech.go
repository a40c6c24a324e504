package loop

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/prompt"
	"github.com/mull-agent/mull/loop/reply"
)

// maxSpeech bounds the says and passes of one reply.
const maxSpeech = 100

// record stores a reply's events together, with an error for whatever in it led nowhere.
func (b *branch) record(a *attempt) error {
	stored, err := b.Stream.Update(func(int64) ([]event.Event, error) { return b.eventsOf(a), nil })
	for _, e := range stored {
		switch e.Type {
		case event.Command:
			a.command = e
		case event.Say, event.Pass:
			if slices.ContainsFunc(a.prompt.Open, func(m bridges.Open) bool { return slices.Contains(e.Re, m.Seq) }) {
				a.answered = true
			}
		}
	}
	return err
}

// eventsOf returns what the model wrote, and then what the kernel adds to that. It sets a.faulted.
func (b *branch) eventsOf(a *attempt) []event.Event {
	speech, misaddressed := b.speech(a)
	problems := slices.Concat(a.reply.Problems, misaddressed)
	written, added, heldBack := b.Limits.Review(speech, a.cause)
	for _, e := range written {
		task, err := b.Tasks.Promise(e, event.Unpack[prompt.SayDetail](e.Detail).Task)
		if err != nil {
			problems = append(problems, fmt.Sprintf("Your <say> went out, but opened no task: %v.", err))
		}
		added = append(added, task...)
	}
	if a.reply.Thought != "" || (len(written) == 0 && a.reply.Block == "") {
		written = slices.Insert(written, 0, event.Event{Type: event.Thought, Text: a.reply.Thought})
	}
	if a.reply.Block != "" {
		written = append(written, event.Event{Type: event.Command, Text: a.reply.Block})
	}
	for i := range written {
		written[i].Actor = b.name
	}
	a.faulted = len(problems) > 0
	if told := append(problems, heldBack...); len(told) > 0 {
		added = append(added, b.correction(a.cause, strings.Join(told, "\n")))
	}
	events := append(written, added...)
	for i := range events {
		events[i].Branch, events[i].Cause = b.name, a.cause
	}
	return events
}

// correction is an error that the branch is shown, but that does not itself call for a turn.
func (b *branch) correction(cause event.Cause, words string) event.Event {
	return event.Event{Type: event.Error, Branch: b.name, To: b.name, Cause: cause, Text: words}
}

// speech addresses a reply's says and passes.
func (b *branch) speech(a *attempt) (events []event.Event, problems []string) {
	if len(a.reply.Says)+len(a.reply.Passes) > maxSpeech {
		return nil, []string{fmt.Sprintf("Nothing was sent: one reply may hold at most %d says and passes.", maxSpeech)}
	}
	for _, say := range a.reply.Says {
		e, err := b.address(say, a.prompt.Open)
		if err != nil {
			problems = append(problems, fmt.Sprintf("This <say> was not sent: %v. It was:\n%s", err, text.Clip(say.Text, 500)))
			continue
		}
		e.Type, e.Text = event.Say, say.Text
		if say.Task != "" {
			e.Detail = event.Pack(prompt.SayDetail{Task: say.Task})
		}
		events = append(events, e)
	}
	for _, pass := range a.reply.Passes {
		e, err := b.address(reply.Say{Re: pass.Re}, a.prompt.Open)
		if err != nil {
			problems = append(problems, fmt.Sprintf("A <pass> had no effect: %v.", err))
			continue
		}
		e.Type = event.Pass
		if pass.Until > 0 {
			e.Time = b.clock().Now().UTC()
			e.Data = event.Pack(bridges.PassData{Until: e.Time.Add(pass.Until)})
		}
		events = append(events, e)
	}
	return events, problems
}

// address works out the conversation, the person and the messages of a say.
func (l *Loop) address(say reply.Say, open []bridges.Open) (e event.Event, err error) {
	e.Re = say.Re
	if len(say.Re) == 0 && say.To != "" {
		e.To = strings.ToLower(strings.TrimPrefix(say.To, "@"))
		e.Conversation, err = l.Inbox.Address(e.To)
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
		m, err := l.Stream.Get(seq)
		switch {
		case err != nil:
			return e, err
		case m.Type != event.Message:
			return e, fmt.Errorf("event %d is not a message; re takes the id of a <message>", seq)
		case e.Conversation == "":
			e.Conversation, e.To = m.Conversation, m.From
		case e.Conversation != m.Conversation:
			return e, fmt.Errorf(`messages %d and %d are in different conversations; write one for each, with re="ID"`, e.Re[0], seq)
		}
	}
	return e, nil
}

// Say sends text and files from a block or a script, outside any reply. from
// gives the branch, the cause and the origin.
func (l *Loop) Say(from event.Event, say reply.Say, files []event.File) (event.Event, error) {
	if len(say.Re) == 0 && say.To == "" {
		return event.Event{}, errors.New("say whom it is for, with --re ID or --to NAME")
	}
	var heldBack []string
	stored, err := l.Stream.Update(func(int64) ([]event.Event, error) {
		e, err := l.address(say, nil)
		e.Type, e.Text, e.Files = event.Say, say.Text, files
		e.Actor = from.Branch
		e.Branch = from.Branch
		e.Cause = from.Cause
		e.Origin = from.Origin
		if err != nil || from.Actor == event.Owner {
			return []event.Event{e}, err
		}
		var sent, held []event.Event
		sent, held, heldBack = l.Limits.Review([]event.Event{e}, from.Cause)
		return append(sent, held...), nil
	})
	if err != nil {
		return event.Event{}, err
	}
	if len(heldBack) > 0 {
		return event.Event{}, errors.New(heldBack[0])
	}
	return stored[0], nil
}
