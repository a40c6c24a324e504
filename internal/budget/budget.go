// Package budget pays for every model call.
//
// A call's worst case is in the stream before the call is made, so neither
// calls side by side nor a crash can take a day past its cap. A call that a
// crash left unsettled is charged that worst case.
package budget

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/logs"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/stream"
)

// Shares of the daily cap.
const (
	warnAt      = 0.8
	generalUse  = 0.9 // the rest serves only open messages
	memberShare = 0.25
)

// Teller gives a person a notice, once for each key.
type Teller interface {
	Tell(ctx context.Context, to, key, text string) error
}

// Budget is the ledger and its rules.
type Budget struct {
	stream    *stream.Stream
	index     *index.Index
	decisions *decision.Pending
	teller    Teller
	config    func() *config.Config
	ledger    *stream.Fold[ledger]
	log       *slog.Logger

	// main and account are those of the Payer.
	main    *Budget
	account Charge

	mu   sync.Mutex
	live map[int64]bool // reservations whose calls this process is making
	// If the clock is set back, rebased is when that was noticed, and stands in for the ledger's time rebasedFrom.
	rebased, rebasedFrom time.Time
}

// Options are what a Budget needs from outside.
type Options struct {
	Stream    *stream.Stream
	Index     *index.Index
	Decisions *decision.Pending
	Teller    Teller
	Config    func() *config.Config
	Log       *slog.Logger
	// Payer, unless it is the zero value, pays for every call.
	Payer Payer
}

// New adds the ledger to the stream, and the usage table to the index.
func New(o Options) *Budget {
	b := &Budget{
		stream: o.Stream, index: o.Index, decisions: o.Decisions, teller: o.Teller, config: o.Config, log: o.Log,
		main: o.Payer.Budget, account: o.Payer.As, live: map[int64]bool{},
		ledger: stream.NewFold(o.Stream, "ledger", (*ledger).apply),
	}
	o.Index.Add(usageTable())
	o.Decisions.Handle(decisionKind, b.requestDecided)
	return b
}

// Charge says whom a call is for.
type Charge struct {
	Thinker string
	Branch  string
	Cause   event.Cause
	// Answering is set when open messages are in the prompt.
	Answering bool
	// ByHand is set when the owner waits at a terminal, which a pause does not stop.
	ByHand bool
	// Limit, if set, holds the call to a further limit, such as its job's.
	Limit func(model.Meter) model.Meter
}

// Reason is why a call was refused.
type Reason string

// The reasons for a Refusal.
const (
	OverCap   Reason = "cap"
	BankEmpty Reason = "unprompted"
	OnHold    Reason = "hold"
	IsPaused  Reason = "paused"
)

// Refusal is a call that the budget will not pay for now.
type Refusal struct {
	Reason Reason
	// Until is when the call may be paid for. It is zero if only one of the events in Lifts can end the refusal.
	Until time.Time
	// CapTooLow is set if even a whole new day's cap would not pay for the call.
	CapTooLow bool
	// Text is fit to show to anyone who waits.
	Text string
}

func (r *Refusal) Error() string { return r.Text }

// Lifts are the types of event that can end a Refusal early.
func Lifts() []string { return []string{Raised, Paused, Resumed, decision.Decided} }

// For returns the meter for one purpose.
func (b *Budget) For(c Charge) model.Meter {
	var m model.Meter = meter{b, c}
	if b.main != nil {
		m = accountMeter{b, c}
	}
	if c.Limit != nil {
		m = c.Limit(m)
	}
	return m
}

type meter struct {
	*Budget
	charge Charge
}

// errCrowded means that the money is there, but set aside for calls under way.
var errCrowded = errors.New("the budget is held by calls under way")

func (m meter) Reserve(ctx context.Context, name string, worst float64) (func(model.Bill), error) {
	settled, stop := m.stream.Watch(Spent)
	defer stop()
	for {
		entry, err := m.entry(m.charge, name, model.Bill{USD: worst})
		if err != nil {
			return nil, err
		}
		seq, err := m.reserve(entry)
		if err == nil {
			return func(bill model.Bill) {
				entry.Bill = bill
				logs.Problem(m.log, m.settle(seq, reservation{entry, m.charge.Branch, m.charge.Cause}))
			}, nil
		}
		if !errors.Is(err, errCrowded) {
			return nil, err
		}
		clock.Wait(ctx, m.stream.Clock(), time.Minute, settled)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
}

// entry returns the ledger's record of a call that is made now.
func (b *Budget) entry(c Charge, name string, bill model.Bill) (Entry, error) {
	origin, err := b.Origin(c.Cause)
	if c.ByHand && origin.Person == "" {
		origin.Person = event.Owner
	}
	day, ends := b.day()
	return Entry{Day: day, Ends: ends.UTC(), Origin: origin, Model: name, Thinker: c.Thinker, Bill: bill}, err
}

// reserve returns the seq of the reservation, or 0 for a free call, which needs none.
func (m meter) reserve(entry Entry) (seq int64, err error) {
	var held error
	_, err = m.stream.Update(func(next int64) (events []event.Event, err error) {
		if err := m.allow(entry); err != nil || entry.USD == 0 {
			return nil, err
		}
		events, held, err = m.holdRequest(next, m.charge.Cause, entry.Origin)
		if held != nil || err != nil {
			return events, err
		}
		seq = next
		m.setLive(seq, true)
		return []event.Event{
			{Type: Reserved, Branch: m.charge.Branch, Cause: m.charge.Cause, Data: event.Pack(entry)},
		}, nil
	})
	if err != nil {
		m.setLive(seq, false)
		return 0, err
	}
	return seq, held
}

func (m meter) allow(entry Entry) error {
	if m.IsPaused() && !m.charge.ByHand {
		return &Refusal{
			Reason: IsPaused,
			Text:   "The owner has paused me. Your message is kept, and I will answer once I am resumed.",
		}
	}
	if entry.USD == 0 {
		return nil
	}
	today := m.Today()
	limit := m.limit(today)
	switch {
	case entry.USD > today.Cap:
		return &Refusal{
			Reason: OverCap, Until: m.midnight(), CapTooLow: entry.USD > m.config().Budget.DailyUSD,
			Text: fmt.Sprintf("Today's budget of $%.2f is too small for even one reply, which may cost $%.2f. "+
				"I will answer once the owner raises it with `/budget AMOUNT`.", today.Cap, entry.USD),
		}
	case today.Spent+entry.USD > limit:
		return &Refusal{Reason: OverCap, Until: m.midnight(), Text: fmt.Sprintf(
			"Today's budget of $%.2f is used up. "+
				"I will answer after midnight (%s), or sooner if the owner raises it with `/budget AMOUNT`.",
			today.Cap, m.config().Location)}
	case today.Spent+today.Reserved+entry.USD > limit:
		return errCrowded
	}
	if m.charge.Cause == event.Self && m.refill(0) > 0 {
		refusal := &Refusal{Reason: BankEmpty, Text: "What I may spend on my own ideas is used up for now."}
		if wait := m.refill(nearlyEmpty); wait != clock.Forever {
			refusal.Until = m.stream.Clock().Now().Add(wait)
		}
		return refusal
	}
	return nil
}

// limit is how much of the day's cap this charge may use.
func (m meter) limit(today Today) float64 {
	if m.charge.Answering || m.charge.ByHand {
		return today.Cap
	}
	return today.Cap * generalUse
}

// Available implements model.Bounded.
func (m meter) Available() float64 {
	today := m.Today()
	return m.limit(today) - today.Spent - today.Reserved
}

func (b *Budget) setLive(seq int64, live bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if live {
		b.live[seq] = true
	} else {
		delete(b.live, seq)
	}
}

func (b *Budget) isLive(seq int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.live[seq]
}

// settle records a call's cost. If that fails, its reservation stands as the charge.
func (b *Budget) settle(seq int64, r reservation) error {
	defer b.setLive(seq, false)
	if seq == 0 && r.Input+r.Output == 0 && r.USD == 0 {
		return nil
	}
	_, err := b.stream.Update(func(int64) ([]event.Event, error) {
		spent := event.Event{Type: Spent, Branch: r.Branch, Cause: r.Cause}
		if seq != 0 {
			if !stream.View(b.ledger, func(l *ledger) bool { return l.Open[seq].Day != "" }) {
				return nil, nil
			}
			spent.Re = []int64{seq}
		}
		if r.Cause == event.Self && r.USD > 0 {
			r.Debt = b.debt() + r.USD
		}
		spent.Data = event.Pack(r.Entry)
		return []event.Event{spent}, nil
	})
	return err
}

// Private is the kind of cause, and the thinker, under which the main ledger knows a private conversation's calls.
const Private = "private"

// Payer is another home's budget, which allows and pays for this home's calls. It
// learns only their cost, under one charge. It pays for no idle thought.
type Payer struct {
	Budget *Budget
	As     Charge
}

type accountMeter struct {
	*Budget
	charge Charge
}

// payer is the meter of the budget that pays.
func (m accountMeter) payer() model.Meter {
	outer := m.account
	outer.Answering = m.charge.Answering
	return m.main.For(outer)
}

// Available implements model.Bounded.
func (m accountMeter) Available() float64 { return model.Available(m.payer()) }

func (m accountMeter) Reserve(ctx context.Context, name string, worst float64) (func(model.Bill), error) {
	settle, err := m.payer().Reserve(ctx, name, worst)
	if err != nil {
		return nil, err
	}
	return func(bill model.Bill) {
		settle(bill)
		entry, err := m.entry(m.charge, name, bill)
		logs.Problem(m.log, err)
		logs.Problem(m.log, m.settle(0, reservation{entry, m.charge.Branch, m.charge.Cause}))
	}, nil
}

// root is the budget that holds the cap.
func (b *Budget) root() *Budget {
	if b.main != nil {
		return b.main
	}
	return b
}
