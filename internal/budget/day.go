package budget

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

// Today is the state of the daily cap, in USD.
type Today struct {
	Spent float64 `json:"spent_today_usd"`
	Cap   float64 `json:"cap_today_usd"`
	// Reserved is the worst case of the calls under way.
	Reserved float64 `json:"reserved_usd"`
}

// day returns the name of the budget's day, and when it ends. A day that has
// begun runs to its end, so that a change of time zone does not reset its spend.
func (b *Budget) day() (name string, ends time.Time) {
	const wholeDay = 24 * time.Hour
	now := b.stream.Clock().Now().In(b.config().Location)
	b.root().ledger.Read(func(l *ledger) { name, ends = l.Current, l.Ends })
	if left := ends.Sub(now); left > 0 && left <= wholeDay {
		return name, ends
	}
	ends = time.Date(now.Year(), now.Month(), now.Day()+1, 0, 0, 0, 0, now.Location())
	if ends.Day() == now.Day() { // the clocks go forward at midnight here
		ends = ends.Add(time.Hour)
	}
	return now.Format(time.DateOnly), ends
}

func (b *Budget) today() string {
	name, _ := b.day()
	return name
}

func (b *Budget) midnight() time.Time {
	_, ends := b.day()
	return ends
}

// Today returns what has been spent since midnight, and the cap.
func (b *Budget) Today() Today {
	b = b.root()
	name := b.today()
	today := Today{Cap: b.config().Budget.DailyUSD}
	b.ledger.Read(func(l *ledger) {
		d := l.on(name)
		today.Spent = d.Spent
		if d.Cap != nil {
			today.Cap = *d.Cap
		}
		for seq, r := range l.Open {
			switch {
			case r.Day != name:
			case b.isLive(seq):
				today.Reserved += r.USD
			default:
				today.Spent += r.USD // a crash left it open
			}
		}
	})
	return today
}

// ErrNoAmount means that what was typed for a cap is not one.
var ErrNoAmount = errors.New("the limit is an amount in USD, such as 20 or 12.50")

// ParseCap reads an amount as a person typed it.
func ParseCap(amount string) (usd float64, err error) {
	const most = 1e9
	usd, err = strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(amount), "$"), 64)
	if err != nil || math.IsNaN(usd) || usd < 0 || usd >= most {
		return 0, fmt.Errorf("%w, not %q", ErrNoAmount, text.Line(amount, 40))
	}
	return usd, nil
}

// SetToday changes the cap until midnight, to an amount as a person typed it.
func (b *Budget) SetToday(amount string) error {
	usd, err := ParseCap(amount)
	if err != nil {
		return err
	}
	return b.root().stream.Record(event.Event{
		Type: Raised, Actor: event.Owner, Data: event.Pack(raise{b.today(), usd}),
	})
}

// IsPaused reports whether the owner has stopped all calls.
func (b *Budget) IsPaused() bool {
	return stream.View(b.root().ledger, func(l *ledger) bool { return l.Paused })
}

// SetPaused stops or starts all calls. It lasts across restarts.
func (b *Budget) SetPaused(paused bool) error {
	e := event.Event{Type: Resumed, Actor: event.Owner}
	if paused {
		e.Type = Paused
	}
	return b.root().stream.Record(e)
}

// Keep settles calls that a crash left open, and warns the owner as the cap nears, until ctx ends.
func (b *Budget) Keep(ctx context.Context) {
	if b.main != nil {
		return
	}
	var warned string
	told := map[string]bool{}
	b.stream.OnEvents(ctx, func(ctx context.Context) (never time.Time, _ error) {
		open := stream.View(b.ledger, func(l *ledger) map[int64]reservation { return maps.Clone(l.Open) })
		for seq, r := range open {
			r.Estimated = true
			if !b.isLive(seq) {
				if err := b.settle(seq, r); err != nil {
					return never, err
				}
			}
		}
		if err := b.tellOfDearRequests(ctx, told); err != nil {
			return never, err
		}
		today := b.Today()
		key := b.currentWarning()
		if today.Spent == 0 || today.Spent < warnAt*today.Cap || key == warned {
			return never, nil
		}
		err := b.teller.Tell(ctx, event.Owner, key, today.warning())
		if err == nil {
			warned = key
		}
		return never, err
	}, Spent)
}

// warningKey starts the key of each notice that the cap is near.
const warningKey = "budget-warning:"

// currentWarning is the key of the notice for this day and this cap.
func (b *Budget) currentWarning() string {
	return fmt.Sprintf("%s%s:%g", warningKey, b.today(), b.Today().Cap)
}

// IsOutdated reports whether a notice warns of a cap that no longer holds.
func (b *Budget) IsOutdated(notice event.Event) bool {
	return strings.HasPrefix(notice.Key, warningKey) && notice.Key != b.currentWarning()
}

// warning tells the owner that the cap is near, or reached.
func (t Today) warning() string {
	effect := fmt.Sprintf("Past $%.2f I only answer messages, and my other work waits.", generalUse*t.Cap)
	if t.Spent >= t.Cap {
		effect = "So I can spend no more today."
	}
	return fmt.Sprintf("I have spent $%.2f today, and my limit is $%.2f. %s `/budget AMOUNT` raises today's limit.",
		t.Spent, t.Cap, effect)
}
