package budget

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
)

// The types of event in the ledger.
const (
	// Reserved sets a call's worst case aside before it is made.
	Reserved = "call"
	// Spent settles a call.
	Spent = "spend"
	// Raised changes one day's cap.
	Raised = "budget"
	// Paused and Resumed stop and start all calls.
	Paused  = "pause"
	Resumed = "resume"
)

// Entry is the Data of the ledger's events. USD is the worst case, the cost or the cap.
type Entry struct {
	Day string `json:"day"`
	// Ends is when that day ends, in the time zone that it began in.
	Ends time.Time `json:"ends,omitzero"`
	Origin
	Model   string `json:"model,omitempty"`
	Thinker string `json:"thinker,omitempty"`
	model.Bill
	// Debt is how far from full a call caused by self left the unprompted bank.
	Debt float64 `json:"debt,omitempty"`
}

type raise struct {
	Day string  `json:"day"`
	USD float64 `json:"usd"`
}

type reservation struct {
	Entry
	Branch string
	Cause  event.Cause
}

type day struct {
	Spent float64
	Cap   *float64
	// Requests is what each thing that a person asked for has cost, by its account.
	Requests map[event.Cause]request
}

type request struct {
	Person string
	Spent  float64
	// Granted counts the further quarters of the cap that the owner agreed to.
	Granted int
	Denied  bool
}

type ledger struct {
	// Days holds a few, so that a clock that jumps and returns cannot reset the cap.
	Days  map[string]*day
	Order []string
	// Current is the day of the newest call. It lasts until Ends, whatever becomes of the time zone.
	Current string
	Ends    time.Time
	Open    map[int64]reservation
	Asking  map[event.Cause]bool
	Debt    float64
	DebtAt  time.Time
	// LastSelf is what the newest call caused by self cost.
	LastSelf float64
	Paused   bool
	// Caches is how well each model's cache has served the mind's latest turns.
	Caches map[string]cacheRecord
}

const daysKept = 3

func (l *ledger) apply(e event.Event) {
	if l.Days == nil {
		l.Days = map[string]*day{}
		l.Open = map[int64]reservation{}
		l.Asking = map[event.Cause]bool{}
	}
	switch e.Type {
	case Reserved:
		entry := event.Unpack[Entry](e.Data)
		l.Open[e.Seq] = reservation{entry, e.Branch, e.Cause}
		l.Current, l.Ends = entry.Day, entry.Ends
	case Spent:
		l.spent(e, event.Unpack[Entry](e.Data))
	case Raised:
		raised := event.Unpack[raise](e.Data)
		l.day(raised.Day).Cap = &raised.USD
	case Paused, Resumed:
		l.Paused = e.Type == Paused
	case decision.Asked, decision.Decided:
		if data := event.Unpack[decision.Data](e.Data); data.Kind == decisionKind {
			l.decided(event.Cause(data.Subject), data.Choice)
		}
	}
}

func (l *ledger) day(name string) *day {
	if l.Days[name] == nil {
		l.Days[name] = &day{Requests: map[event.Cause]request{}}
		excess := max(len(l.Order)-daysKept+1, 0)
		l.Order = append(l.Order[excess:], name)
		maps.DeleteFunc(l.Days, func(name string, _ *day) bool { return !slices.Contains(l.Order, name) })
	}
	return l.Days[name]
}

// on returns a day's figures. Unlike day, it does not add the day to the ledger.
func (l *ledger) on(name string) day {
	if d := l.Days[name]; d != nil {
		return *d
	}
	return day{}
}

func (l *ledger) spent(e event.Event, entry Entry) {
	for _, seq := range e.Re {
		delete(l.Open, seq)
	}
	d := l.day(entry.Day)
	d.Spent += entry.USD
	if e.Cause.Seq() != 0 && entry.USD > 0 {
		account := cmp.Or(entry.account(), e.Cause) // an entry of format 1 may have no origin
		r := d.Requests[account]
		r.Person = entry.Person
		r.Spent += entry.USD
		d.Requests[account] = r
	}
	if e.Cause == event.Self && entry.USD > 0 {
		l.Debt, l.DebtAt = entry.Debt, e.Time
		l.LastSelf = entry.USD
	}
	l.noteCache(e.Time, entry)
}

func (l *ledger) decided(cause event.Cause, choice *int) {
	if choice == nil {
		l.Asking[cause] = true
		return
	}
	delete(l.Asking, cause)
	for _, d := range l.Days {
		if r, ok := d.Requests[cause]; ok {
			r.Granted++
			r.Denied = *choice != decision.Approve
			d.Requests[cause] = r
		}
	}
}
