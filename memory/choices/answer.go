package choices

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/index"
)

// Waiting is a question that has no answer yet.
type Waiting struct {
	ID      int64     `json:"id"`
	To      string    `json:"to"`
	Topic   string    `json:"topic"`
	Text    string    `json:"text"`
	Options []string  `json:"options"`
	Expires time.Time `json:"expires"`

	question             Question
	branch, conversation string
	doubt                float64
}

// repeats reports whether p would put the same question again.
func (w Waiting) repeats(p Put) bool {
	return w.To == p.To && w.Topic == p.Topic && w.Text == p.question.title() &&
		slices.Equal(w.question.Options, p.question.Options) && (!p.Automatic || w.Options[0] == p.Options[0])
}

// questionOf returns the question that a decision puts.
func (c *Choices) questionOf(d decision.Decision) (Waiting, error) {
	seq, err := strconv.ParseInt(d.Subject, 10, 64)
	if err != nil {
		return Waiting{}, fmt.Errorf("decision %d names no question: %w", d.ID, err)
	}
	e, err := c.k.Stream.Get(seq)
	q := event.Unpack[Question](e.Detail)
	at := event.Unpack[askedData](e.Data)
	return Waiting{
		ID: d.ID, To: d.To, Topic: q.Topic, Text: q.title(), Options: d.Labels(), Expires: d.Expires,
		question: q, branch: at.Branch, conversation: e.Conversation, doubt: at.Doubt,
	}, err
}

func (c *Choices) waiting(kind string) (list []Waiting, err error) {
	pending, err := c.k.Decisions.List()
	if err != nil {
		return nil, err
	}
	for _, d := range pending {
		if d.Kind != kind {
			continue
		}
		w, err := c.questionOf(d)
		if err != nil {
			return nil, err
		}
		list = append(list, w)
	}
	return list, nil
}

// Waiting returns the questions that a person, or with "" anyone, has yet to answer, the most uncertain first.
func (c *Choices) Waiting(person string) ([]Waiting, error) {
	list, err := c.waiting(kindQuestion)
	list = slices.DeleteFunc(list, func(w Waiting) bool { return person != "" && w.To != person })
	slices.SortStableFunc(list, func(a, b Waiting) int { return cmp.Compare(b.doubt, a.doubt) })
	return list, err
}

// readBareAnswer makes a number alone mean /answer, where it can mean nothing else.
func (c *Choices) readBareAnswer(ctx context.Context, m *inbox.Incoming) error {
	option, err := strconv.Atoi(strings.TrimSpace(m.Text))
	if err != nil || len(m.Files) > 0 {
		return nil
	}
	question, err := c.JustAsked(ctx, m.From, m.Conversation, m.Written)
	c.k.Report(err) // the message is still stored, as an ordinary one
	if option >= 1 && option <= len(question.Options) {
		m.Means = fmt.Sprintf("/answer %d %d", question.ID, option)
	}
	return nil
}

// JustAsked returns the only question that waits for a person, if it is the last thing
// said in the conversation, and came before they wrote. Otherwise it returns one with no options.
func (c *Choices) JustAsked(ctx context.Context, person, conversation string, wrote time.Time) (Waiting, error) {
	waiting, err := c.Waiting(person)
	if err != nil || len(waiting) != 1 {
		return Waiting{}, err
	}
	last, err := c.k.Index.Find(ctx, index.Query{
		Conversation: conversation, Types: []string{event.Message, event.Say, event.Notice}, Limit: 1,
	})
	if err != nil || len(last) == 0 {
		return Waiting{}, err
	}
	wroteEarlier := !wrote.IsZero() && wrote.Before(last[0].Time)
	if wroteEarlier || !slices.Contains(last[0].Re, waiting[0].ID) {
		return Waiting{}, nil
	}
	return waiting[0], nil
}

// answered records a vote, and tells the asker whatever is news.
func (c *Choices) answered(o decision.Outcome) ([]event.Event, error) {
	w, err := c.questionOf(o.Decision)
	automatic := o.Kind == kindAutomatic
	tell := func(format string, args ...any) event.Event {
		e := c.observation(w.branch, o.Cause, strings.TrimSpace(fmt.Sprintf(format, args...)+" "+o.Reason))
		e.Re = []int64{o.ID}
		return e
	}
	switch {
	case err != nil || (automatic && o.Choice == decision.Expired):
		return nil, err
	case o.Choice == decision.Expired:
		const unanswered = "%s did not answer question %d on %s in time, and nothing was chosen."
		return []event.Event{tell(unanswered, o.To, o.ID, w.Topic)}, nil
	case len(o.Options) == 0:
		const erased = "Question %d was erased, and so its answer means nothing. Ask again if it still matters."
		return []event.Event{tell(erased, o.ID)}, nil
	}
	option := o.Options[o.Choice]
	events := []event.Event{{
		Type: Voted, Actor: o.To, From: o.To, Branch: branch, Cause: o.Cause, Conversation: w.conversation,
		Re: []int64{o.ID}, Detail: event.Pack(ballot{w.Topic, w.question.Project, option, o.Options}),
	}}
	if !automatic {
		events = append(events, tell("%s answered question %d on %s: %q.", o.To, o.ID, w.Topic, option))
	} else if o.Choice != 0 {
		const overruled = "%s overruled the automatic choice on %s: %q, not %q. Put right what followed from it."
		events = append(events, tell(overruled, o.To, w.Topic, option, o.Options[0]))
	}
	return events, nil
}

// Numbered lists options on one line, with the numbers that pick them.
func Numbered(options []string) string {
	numbered := make([]string, len(options))
	for i, option := range options {
		numbered[i] = fmt.Sprintf("%d. %s", i+1, option)
	}
	return strings.Join(numbered, ", ")
}
