// Package unprompted limits what the agent says to people who did not ask.
//
// Each person has a daily allowance of unprompted messages, and gets none in
// quiet hours, except for a few that are urgent. What is held back stays until
// the mind or the owner sends or drops it. Answers and promised work are never
// held. A say that has a key reaches a person only once.
package unprompted

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/loop/prompt"
	"github.com/mull-agent/mull/loop/tasks"
	"github.com/mull-agent/mull/memory/life"
)

// A say to someone who wrote this recently is part of a conversation.
const stillTalking = time.Hour

// Limits is the fold of what each person has been sent unasked.
type Limits struct {
	k      *kernel.Kernel
	tasks  *tasks.Tasks
	life   *life.Life
	people *stream.Fold[people]
}

// New adds the fold to the stream.
func New(k *kernel.Kernel, ts *tasks.Tasks, l *life.Life) *Limits {
	return &Limits{k, ts, l, stream.NewFold(k.Stream, "unprompted and held", (*people).apply)}
}

// Part shows the mind what to care about, what it has told people and what was held back.
// It wakes the mind when that may go.
func (l *Limits) Part() kernel.Part {
	remind := func(ctx context.Context) { l.k.Stream.OnEvents(ctx, l.remind, Held) }
	return kernel.Part{
		Name:        "unprompted",
		Run:         []func(context.Context){remind},
		Rules:       []kernel.Section{l.careSection},
		Index:       []kernel.Section{l.toldEarlier},
		Now:         []kernel.Section{l.toldRecently, l.heldSection},
		Chat:        []inbox.Command{l.chatCommand()},
		Bookkeeping: []string{Reminded},
	}
}

func (l *Limits) careSection(_ context.Context, s kernel.Situation) string {
	care := strings.TrimSpace(l.k.Config().Unprompted.CareAbout)
	if care == "" || s.Branch != event.Mind {
		return ""
	}
	return "What your owner wants you to care about, without being asked:\n" + quote.Escape(care)
}

func (l *Limits) now() time.Time { return l.k.Clock.Now() }

// dayOf names the day whose allowances a time falls in.
func (l *Limits) dayOf(t time.Time) string { return t.In(l.k.Zone()).Format(time.DateOnly) }

// Review implements loop.Reviewer. It leaves out the says whose key is used,
// and holds back those that are over a limit.
func (l *Limits) Review(speech *loop.Speech) {
	r := review{Limits: l, speech: speech, after: people{}}
	events := speech.Events
	speech.Events = nil
	for _, e := range events {
		if e.Type == event.Say {
			r.consider(e)
		} else {
			speech.Events = append(speech.Events, e)
		}
	}
}

// review decides on the says of one reply.
type review struct {
	*Limits
	speech *loop.Speech
	// after holds each recipient as they will be once the says so far are stored.
	after people
}

func (r *review) consider(say event.Event) {
	if _, known := r.after[say.To]; !known {
		r.after[say.To] = r.person(say.To)
	}
	to := r.after[say.To]
	detail := event.Unpack[prompt.SayDetail](say.Detail)
	if to.hasHad(detail.Key) && !r.answersOpenMessage(say) {
		r.explain("What you said to %s was not sent: they have already had the news with the key %q.",
			say.To, detail.Key)
		return
	}

	data := sayData{Settles: r.heldAlike(to, say)}
	if r.speech.Cause.Seq() == 0 && !r.expects(say.To) {
		today := r.dayOf(r.now())
		why := r.objection(say, to, r.now())
		urgent := r.k.Config().Unprompted.UrgentPerDay
		switch {
		case why == "":
			data.Unprompted = today
		case detail.Urgent == "":
			r.hold(say, data.Settles, why)
			return
		case to.Urgent.on(today) < urgent:
			data.Urgent = today
		default:
			r.hold(say, data.Settles, fmt.Sprintf("%s, and none of today's %d urgent messages is left", why, urgent))
			return
		}
	}
	if !data.isEmpty() {
		say.Data = event.Pack(data)
	}
	r.after.apply(say)
	r.speech.Events = append(r.speech.Events, say)
}

// hold keeps a say for later, in place of the held ones that it repeats.
func (r *review) hold(say event.Event, replaces []int64, why string) {
	if len(r.after[say.To].Held)-len(replaces) >= maxHeld {
		r.explain("What you said to %s was neither sent nor kept: %s, and %d says already wait for them. "+
			"Drop some with `mull held drop ID`, or put them together in one.", say.To, why, maxHeld)
		return
	}
	held := event.Event{
		Type: Held, Branch: say.Branch, Cause: r.speech.Cause, To: say.To, Conversation: say.Conversation, Re: say.Re,
		Text: say.Text, Detail: say.Detail, Files: say.Files, Data: event.Pack(heldData{Stays: true, Settles: replaces}),
	}
	r.after.apply(held)
	r.speech.Added = append(r.speech.Added, held)
	r.explain("What you said to %s was held back, since nobody asked for it and %s. "+
		"It is kept, and you will be reminded when it may go.", say.To, why)
	if event.Unpack[prompt.SayDetail](say.Detail).Task != "" {
		r.explain("It opened no task.")
	}
}

func (r *review) explain(format string, args ...any) {
	r.speech.HeldBack = append(r.speech.HeldBack, fmt.Sprintf(format, args...))
}

// heldAlike returns the says that are held for a person and have the same key or the same content as this one.
func (l *Limits) heldAlike(to person, say event.Event) (alike []int64) {
	key := keyOf(say)
	for _, held := range to.Held {
		if held.Seq == 0 {
			continue // it is from this reply, and not stored yet
		}
		e, err := l.k.Stream.Get(held.Seq)
		if err != nil {
			l.k.Report(err)
			continue
		}
		sameContent := e.Text == say.Text && slices.Equal(e.Files, say.Files)
		if sameContent || (key != "" && key == keyOf(e)) {
			alike = append(alike, held.Seq)
		}
	}
	return alike
}

// answersOpenMessage reports whether a say is an answer. Someone who asks again is told again.
func (l *Limits) answersOpenMessage(say event.Event) bool {
	open, _ := l.k.Inbox.Open()
	return slices.ContainsFunc(open, func(message inbox.Open) bool { return slices.Contains(say.Re, message.Seq) })
}

// expects reports whether a person is expecting to hear from the agent, so that no limit applies.
func (l *Limits) expects(name string) bool {
	if l.now().Sub(l.person(name).Wrote) < stillTalking {
		return true
	}
	open, _ := l.k.Inbox.Open()
	waits := slices.ContainsFunc(open, func(message inbox.Open) bool { return message.From == name })
	return waits || l.tasks.Owed(name)
}

// objection is why a person may not be sent one more unprompted say at a time, or "".
func (l *Limits) objection(say event.Event, to person, at time.Time) string {
	rules := l.k.Config().Unprompted
	switch {
	case to.Unprompted.on(l.dayOf(at)) >= rules.PerDay:
		return "they have had today's " + text.Count(rules.PerDay, "unprompted message")
	case say.Conversation == inbox.TerminalConversation(say.To):
		return "" // a message in the terminal wakes nobody
	case rules.QuietHours.Holds(at.In(l.k.Inbox.ZoneOf(say.To, l.k.Zone()))):
		return fmt.Sprintf("these are their quiet hours (%s)", rules.QuietHours)
	}
	return ""
}
