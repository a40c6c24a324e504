package budget

import (
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/stream"
)

// The unprompted share is a bank that refills evenly and is full after this long.
const bankHolds = 6 * time.Hour

// nearlyEmpty is how full the bank must be before the work that emptied it may continue.
const nearlyEmpty = 0.01

// perHour is the rate at which the bank refills.
func (b *Budget) perHour() float64 {
	return b.Today().Cap * b.config().Budget.Unprompted / 24
}

// debt is how far the bank is from full.
func (b *Budget) debt() float64 {
	var debt float64
	var since time.Time
	b.ledger.Read(func(l *ledger) { debt, since = l.Debt, l.DebtAt })
	now := b.stream.Clock().Now()
	if since.After(now) {
		// The clock went back. Refill from when that was noticed, not from a time yet to come.
		b.mu.Lock()
		if !b.rebasedFrom.Equal(since) || b.rebased.After(now) {
			b.rebased, b.rebasedFrom = now, since
		}
		since = b.rebased
		b.mu.Unlock()
	}
	return max(debt-b.perHour()*now.Sub(since).Hours(), 0)
}

// refill is how long the bank takes to be this full.
func (b *Budget) refill(full float64) time.Duration {
	rate := b.perHour()
	if rate == 0 {
		if usual := b.config().Budget; usual.DailyUSD*usual.Unprompted > 0 {
			return b.midnight().Sub(b.stream.Clock().Now()) // only today's cap is 0
		}
		return clock.Forever
	}
	const yearHours = 24 * 365
	untilFull := b.debt() / rate
	hours := min(untilFull-bankHolds.Hours()*(1-full), yearHours)
	return max(time.Duration(hours*float64(time.Hour)).Round(time.Millisecond), 0)
}

// Rest is how long idle thought must wait for the bank to be half full. With no
// unprompted share it is clock.Forever.
func (b *Budget) Rest() time.Duration {
	if b.main != nil {
		return clock.Forever
	}
	if b.config().Budget.Unprompted > 0 && b.debt() == 0 {
		return 0
	}
	return b.refill(0.5)
}

// Pace is how long the bank takes to pay for the last unprompted call. It is 0 while
// the bank is well over half full, since the budget does not limit idle thought then.
func (b *Budget) Pace() time.Duration {
	last := stream.View(b.ledger, func(l *ledger) float64 { return l.LastSelf })
	rate := b.perHour()
	if rate == 0 || b.refill(0.55) == 0 {
		return 0
	}
	return time.Duration(min(last/rate, 24) * float64(time.Hour))
}
