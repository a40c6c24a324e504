package choices

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
)

// The kinds of decision: a question, and the chance to overrule an automatic choice.
const (
	kindQuestion  = "question"
	kindAutomatic = "automatic"
)

const (
	// maxQuestions is the most that are put at once.
	maxQuestions = 10

	maxOptions, maxName, maxText = 10, 200, 2000
	// A person with this many answers is no longer shown the reasons for a recommendation.
	experienced = 10
	// A question can be answered for answerWithin, and an automatic choice overruled for as long.
	answerWithin = 3 * day
)

// Question is what the asker wants to know.
type Question struct {
	To      string `json:"to"`
	Topic   string `json:"topic"`
	Project string `json:"project,omitempty"`
	Text    string `json:"text,omitempty"`
	// Options begin with the asker's own recommendation, for which Why gives the reasons.
	Options []string `json:"options"`
	Why     string   `json:"why,omitempty"`
	// Always puts the question even if the choice has settled.
	Always bool `json:"always,omitempty"`
}

// Tidy returns q in the form that is stored, or says what is wrong with it.
func (q Question) Tidy() (Question, error) {
	q.Topic = name(q.Topic)
	q.Project = name(q.Project)
	q.Text = strings.TrimSpace(q.Text)
	q.Why = oneLine(q.Why)
	given := q.Options
	q.Options = nil
	for _, option := range given[:min(len(given), maxOptions)] {
		option = oneLine(option)
		if option == "" || len(option) > maxName || among(q.Options, option) {
			return q, fmt.Errorf("each option must be a different text of 1 to %d bytes", maxName)
		}
		q.Options = append(q.Options, option)
	}
	switch {
	case q.Topic == "":
		return q, errors.New("a question needs a topic: " +
			"a short name that is the same each time, such as report.format")
	case len(given) < 2 || len(given) > maxOptions:
		return q, fmt.Errorf("a question takes 2 to %d options, not %d", maxOptions, len(given))
	case max(len(q.Topic), len(q.Project)) > maxName || max(len(q.Text), len(q.Why)) > maxText:
		return q, fmt.Errorf("a topic or a project has at most %d bytes, and a question or its reasons %d; shorten it",
			maxName, maxText)
	}
	return q, nil
}

func (q Question) title() string {
	title := cmp.Or(q.Text, "Which do you want for "+q.Topic+"?")
	if q.Project != "" {
		title += " (project " + q.Project + ")"
	}
	return title
}

// Asker is whoever gets the answer.
type Asker struct {
	Actor, Branch string
	Cause         event.Cause
	// Person and Conversation are those of the request that is being worked on, if there is one.
	Person, Conversation string
}

// askedData is the Data of an Asked event.
type askedData struct {
	Branch string  `json:"branch"`
	Doubt  float64 `json:"doubt"`
}

// Put is a question as it was put.
type Put struct {
	// ID is the decision that answers or overrules it.
	ID    int64  `json:"id"`
	To    string `json:"to"`
	Topic string `json:"topic"`
	// Options are in the order shown. Grounds are those of the first.
	Options []string `json:"options"`
	Grounds string   `json:"grounds"`
	Stage   Stage    `json:"stage"`
	// Automatic is set if the first option was chosen without asking.
	Automatic bool `json:"automatic"`

	question     Question
	conversation string
	basis        string // why the first option is first, for the person to read
	doubt        float64
	newcomer     bool
}

// PutQuestions asks for a caller. A question that names nobody goes to whoever the caller acts for, or else the owner.
func (c *Choices) PutQuestions(ctx context.Context, by kernel.Caller, questions ...Question) ([]Put, error) {
	request, err := c.k.Request(by.Cause)
	if err != nil {
		return nil, err
	}
	person := c.actsFor(by, request)
	for i, q := range questions {
		to, err := inbox.Handle(cmp.Or(q.To, person, event.Owner))
		if err != nil {
			return nil, err
		}
		if _, err := c.k.Inbox.Address(to); err != nil {
			return nil, err
		}
		questions[i].To = to
	}
	asker := Asker{
		Actor: by.Actor(), Branch: by.Branch, Cause: by.Cause, Person: request.From, Conversation: request.Conversation,
	}
	return c.Ask(ctx, asker, questions...)
}

// actsFor returns the person that a caller acts for, or "" if nobody asked for its work.
func (c *Choices) actsFor(by kernel.Caller, request event.Event) string {
	if person, running := c.jobs.Requester(by.Branch); running {
		return person
	}
	if by.Owner {
		return event.Owner
	}
	return request.From
}

// Ask puts questions, the most uncertain first, and does not wait. Each answer
// comes as an observation on the asker's branch. A question that is already
// waiting is not put again. After an error, those returned have been put.
func (c *Choices) Ask(ctx context.Context, by Asker, questions ...Question) ([]Put, error) {
	if len(questions) == 0 || len(questions) > maxQuestions {
		return nil, fmt.Errorf("ask 1 to %d questions at once, not %d", maxQuestions, len(questions))
	}
	puts := make([]Put, len(questions))
	for i, q := range questions {
		var err error
		if puts[i], err = c.prepare(ctx, by, q); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(puts, func(a, b Put) int { return cmp.Compare(b.doubt, a.doubt) })
	for i := range puts {
		_, err := c.k.Stream.Update(func(next int64) ([]event.Event, error) { return c.put(next, by, &puts[i]) })
		if err != nil {
			return puts[:i], err
		}
	}
	return puts, nil
}

// prepare orders a question's options, and decides whether it need be asked.
func (c *Choices) prepare(ctx context.Context, by Asker, q Question) (Put, error) {
	q, err := q.Tidy()
	if err != nil {
		return Put{}, err
	}
	r, err := c.read(ctx, q.To, q.Topic, q.Project)
	if err != nil {
		return Put{}, err
	}
	now := c.now()
	p := Put{To: q.To, Topic: q.Topic, question: q, conversation: by.Conversation, newcomer: r.answers < experienced}
	if by.Person != q.To || by.Conversation == "" {
		p.conversation = c.k.Inbox.Notice(q.To, "").Conversation
	}
	if r.off(now) {
		p.Options = q.Options
		p.Stage = Cold
		p.Grounds = "a default; learning is off"
		p.basis = "learning from your answers is switched off"
		p.doubt = habit{}.doubt(q.Options, now, "")
		return p, nil
	}
	h := r.habit.within(q.Options)
	p.Options = h.rank(q.Options, now, p.conversation)
	p.Stage = h.stage()
	p.Grounds = h.grounds(p.Options[0], q.Project)
	p.basis = h.tally(p.Options[0]).inWords("you", q.Project)
	p.doubt = h.doubt(p.Options, now, p.conversation)
	// Having preferred one thing to the rest says nothing of an option that is new.
	unseen := slices.ContainsFunc(q.Options, func(option string) bool { return !h.offered(option) })
	p.Automatic = same(p.Options[0], h.settled) && !unseen && !q.Always
	return p, nil
}

func (p Put) words() string {
	q := p.question
	if p.Automatic {
		return fmt.Sprintf("%s\n\nI chose %q without asking, because %s. "+
			"You need not answer, unless you would like something else.", q.title(), p.Options[0], p.basis)
	}
	words := fmt.Sprintf("%s\n\nI put %q first, because %s.", q.title(), p.Options[0], p.basis)
	if p.Stage == Cold {
		words = fmt.Sprintf("%s\n\n%q is only my suggestion, since %s.", q.title(), p.Options[0], p.basis)
	}
	if p.newcomer && q.Why != "" {
		words += fmt.Sprintf("\nI recommend %q: %s", q.Options[0], q.Why)
	}
	return words
}

// put returns the events that put a question, and sets its ID.
func (c *Choices) put(next int64, by Asker, p *Put) ([]event.Event, error) {
	d := decision.Decision{
		Kind: kindQuestion, Subject: strconv.FormatInt(next, 10), To: p.To, Text: p.words(),
		Options: p.Options, Cause: by.Cause, Expires: c.now().Add(answerWithin),
	}
	var told []event.Event
	if p.Automatic {
		d.Kind = kindAutomatic
		told = append(told, c.observation(by.Branch, by.Cause, fmt.Sprintf(
			"On %s, %q is chosen for %s, who has settled on it and can overrule it. This is not an approval.",
			p.Topic, p.Options[0], p.To)))
	}
	waiting, err := c.waiting(d.Kind)
	if err != nil {
		return nil, err
	}
	for _, w := range waiting {
		if w.branch != by.Branch || !w.repeats(*p) {
			continue
		}
		p.ID = w.ID
		p.Options = w.Options
		if !p.Automatic {
			return nil, nil
		}
		again := c.k.Inbox.Notice(p.To, fmt.Sprintf("%s\n\nI chose %q again. Question %d still overrules it.",
			p.question.title(), p.Options[0], w.ID))
		again.Re = []int64{w.ID}
		again.Cause = by.Cause
		again.Data = event.Pack(decision.Buttons{Decision: w.ID})
		return append(told, again), nil
	}
	asked := event.Event{
		Type: Asked, Actor: by.Actor, Branch: branch, Cause: by.Cause, To: p.To, Conversation: p.conversation,
		Data: event.Pack(askedData{Branch: by.Branch, Doubt: p.doubt}), Detail: event.Pack(p.question),
	}
	id, events, err := c.k.Decisions.Put(next+1, d)
	p.ID = id
	if p.Automatic && errors.Is(err, decision.ErrTooMany) {
		p.Automatic = false // a choice that could not be overruled is not made
		return c.put(next, by, p)
	}
	return slices.Concat([]event.Event{asked}, events, told), err
}

// observation is news for a branch. It goes to the mind unless that branch is a job that is still running.
func (c *Choices) observation(to string, cause event.Cause, words string) event.Event {
	if _, running := c.jobs.Requester(to); !running {
		to = event.Mind
	}
	now := c.now().UTC()
	return event.Event{
		Type: event.Observation, Branch: to, Cause: cause, Origin: branch,
		Produced: now, Observed: now, Wake: true, Text: words,
	}
}
