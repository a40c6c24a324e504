package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

// MaxIdle is how many turns in a row may neither act nor answer before a branch gives up.
const MaxIdle = 3

// Mind decides when the next turn is, and why. Nothing that it keeps here needs to outlive a restart.
type Mind struct {
	k       *kernel.Kernel
	branch  *Branch
	adopter Adopter
	duties  Duties
	blocks  *stream.Fold[blocks]

	seen  int64     // the last event that a turn took into account
	heard int64     // the newest message that has made the rests short again
	asked time.Time // when the last turn began
	rest  resting
	run   run
	idle  int // turns in a row that neither acted nor answered
	// redo is the cause of a turn that is due because the last reply was malformed.
	redo event.Cause
	// ignored holds the open messages that the mind has stopped trying to answer, so that it can rest.
	ignored []inbox.Open
	// orders holds the standing orders that were set off, and have had no turn.
	orders []event.Cause
}

// plan is the next turn, or the wait before it.
type plan struct {
	cause event.Cause
	// idle is set if nothing but the end of a rest calls for the turn.
	idle bool
	wait time.Duration
	why  string
}

// think takes turns until ctx ends.
func (m *Mind) think(ctx context.Context) {
	m.k.Report(m.k.Stream.Retry(ctx, m.closeInterruptedBlock))
	wake, stop := m.k.Stream.Watch(append(budget.Lifts(), event.Message, event.Observation, event.Error)...)
	defer stop()
	for ctx.Err() == nil {
		next, err := m.plan()
		switch {
		case err != nil:
			m.failed(ctx, Result{}, err)
			m.branch.Wait(ctx, m.branch.RetryIn(), nil)
		case next.wait > 0:
			m.branch.show(next.why, next.wait)
			m.branch.Wait(ctx, next.wait, wake)
		default:
			m.takeTurn(ctx, next)
		}
	}
}

// plan looks at the stream, and says whether a turn is due.
func (m *Mind) plan() (plan, error) {
	if newest := m.k.Inbox.Newest(); newest > m.heard {
		m.heard = newest
		m.rest.taken = 0
		m.rest.stir(m.k.Config().Loop)
		m.branch.stuck = guard{}
		m.hearDuringOutage()
	}
	now := m.k.Clock.Now()
	open, comesBack := OpenMessages(m.k)
	longest := clock.Forever
	if !comesBack.IsZero() {
		longest = comesBack.Sub(now)
	}
	if wait := m.branch.RetryIn(); wait > 0 {
		return plan{wait: min(wait, longest), why: m.branch.retry.why}, nil
	}

	woken, err := m.branch.Spec.Builder.Waking(m.branch.settings(), m.seen, m.k.Budget.Held)
	if err != nil {
		return plan{}, err
	}
	if m.k.Budget.Held(m.redo) {
		m.redo = ""
	}
	m.noteOrders(woken.Orders)
	if woken.News {
		m.rest.stir(m.k.Config().Loop)
	}
	if m.run.cause == "" && woken.Continues && woken.Cause.Seq() != 0 {
		m.run.cause = woken.Cause // the run began before a restart
	}
	if m.k.Budget.Held(m.run.cause) {
		m.run.cause = ""
	}
	switch {
	case woken.Cause != "":
		return plan{cause: woken.Cause}, nil
	case m.redo != "":
		return plan{cause: m.redo}, nil
	case len(without(open, m.ignored)) > 0:
		return plan{cause: event.Self}, nil // the turn makes a message its cause
	}
	m.run = run{} // for a run that the budget has put on hold
	if len(m.orders) > 0 {
		return plan{cause: m.orders[0]}, nil
	}
	rest := max(m.rest.pause.left(now), m.k.Budget.Rest())
	return plan{cause: event.Self, idle: true, wait: min(rest, longest), why: Resting}, nil
}

// OpenMessages returns the open messages that the mind may spend on, and when the next that it put off comes back.
func OpenMessages(k *kernel.Kernel) (open []inbox.Open, comesBack time.Time) {
	open, comesBack = k.Inbox.Open()
	onHold := func(m inbox.Open) bool { return k.Budget.Held(event.Because(event.Message, m.Seq)) }
	return slices.DeleteFunc(open, onHold), comesBack
}

func (m *Mind) takeTurn(ctx context.Context, next plan) {
	m.branch.show(Thinking, 0)
	m.asked = m.k.Clock.Now()
	heard := m.k.Stream.Last()
	open, _ := OpenMessages(m.k)
	m.k.Report(m.k.Parts.BeforeTurn(ctx, open))

	r := m.request(next, open)
	r.Heard = heard
	narrowed := m.narrow(&r)
	turn, err := m.branch.Turn(ctx, r)
	switch {
	case ctx.Err() != nil, errors.Is(err, errInterrupted):
	case errors.Is(err, ErrStopped):
		m.seen = max(turn.Prompt.Seen, turn.Output)
		m.redo = ""
		m.tookTurnFor(turn.Cause)
		m.startRest()
	case err != nil:
		m.failed(ctx, turn, err)
	default:
		if !narrowed { // or else whatever called for a turn still does
			m.seen = turn.Prompt.Seen
		}
		m.redo = ""
		m.k.Report(m.afterTurn(ctx, turn))
	}
}

// request says what the next turn is for.
func (m *Mind) request(next plan, open []inbox.Open) Request {
	ignored := within(open, m.ignored)
	listed := without(open, ignored)
	switch {
	case len(listed) == 0:
		listed = ignored // only now, so that they cannot keep the model from the others
	case m.idle >= MaxIdle-1:
		listed = listed[:1] // so that a message is given up only if it goes unanswered on its own
	}
	r := Request{
		Open: listed, Ignored: ignored,
		Cause: next.cause, Whose: m.whose, Room: m.room(), Idle: next.idle && len(open) == len(ignored),
		Interruptible: true, Gap: m.gap(), Adopter: m.adopter,
	}
	if m.run.cause != "" {
		r.Cause, r.Continues = m.run.cause, true
	}
	r.Pinned, r.Hint = m.pinned(r.Cause), m.whoseHint(r)
	if r.Idle && m.rest.isQuiet() {
		m.economize(&r)
	}
	return r
}

// afterTurn decides from what a turn did whether the mind goes straight on or rests.
func (m *Mind) afterTurn(ctx context.Context, turn Result) error {
	m.k.Report(m.noteTurn(turn))
	if turn.Spoke || turn.Cause != event.Self || (turn.Command.Seq != 0 && !turn.Repeated) {
		m.rest.stirred = true
	}

	open, _ := OpenMessages(m.k)
	unanswered := slices.DeleteFunc(without(open, m.ignored), func(o inbox.Open) bool {
		return !turn.Prompt.Lists(o.Seq)
	})
	if turn.Stuck {
		m.seen = turn.Output
		m.startRest()
		return errors.Join(m.ignore(unanswered, open), m.tellStuck(ctx, turn))
	}
	if turn.Command.Seq != 0 {
		m.idle = 0
		if turn.Rests {
			m.startRest()
		}
		return nil // otherwise its output calls for the next turn
	}
	m.idle++
	if turn.Answered {
		m.idle = 0
	}
	if m.idle < MaxIdle && turn.Malformed {
		m.redo = turn.Cause
		return nil
	}
	if m.idle < MaxIdle && len(unanswered) > 0 {
		return nil
	}
	m.idle = 0
	if len(without(open, m.ignored)) > len(unanswered) && len(unanswered) > 0 {
		m.idle = MaxIdle - 1 // each of the others gets one try on its own
	}
	m.startRest()
	return m.ignore(unanswered, open)
}

// startRest ends the run of work.
func (m *Mind) startRest() {
	m.run = run{}
	m.rest.start(m.k.Config().Loop, m.asked, m.k.Clock.Now())
}

// ignore lets the mind rest though some of the open messages are unanswered, and tells their senders.
func (m *Mind) ignore(unanswered, open []inbox.Open) error {
	if len(unanswered) == 0 {
		return nil
	}
	m.ignored = within(append(m.ignored, unanswered...), open)
	const words = "I have your message, but have not managed to answer it yet. " +
		"I will come back to it."
	return m.k.Inbox.Delay(unanswered, inbox.Unanswered, words)
}

func (m *Mind) tellStuck(ctx context.Context, turn Result) error {
	key := "stuck:" + m.k.Clock.Now().Format(time.DateOnly) + ":" + string(turn.Cause)
	words := fmt.Sprintf("I kept running the same command with the same result, so I have stopped for now: `%s`",
		text.Line(turn.Command.Text, 120))
	return m.k.Inbox.Tell(ctx, event.Owner, key, words)
}
