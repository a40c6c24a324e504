package thinkers

import (
	"errors"
	"fmt"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
)

// Record is the type of the events that keep track of thinkers. The mind is not shown them.
const Record = "thinker"

// What happened to a thinker, in a record.
const (
	added       = "added"
	edited      = "edited"
	removed     = "removed"
	ran         = "ran"
	failed      = "failed"
	switchedOff = "off"
	switchedOn  = "on"
)

// record is the Data of a Record event.
type record struct {
	Name string `json:"name"`
	Was  string `json:"was"`
	// Through is the last event that the thinker has dealt with.
	Through int64  `json:"through,omitempty"`
	Version string `json:"version,omitempty"`
}

func (r record) event(cause event.Cause, text string) event.Event {
	return event.Event{Type: Record, Branch: Origin(r.Name), Cause: cause, Data: event.Pack(r), Text: text}
}

// state is what the stream says of one thinker.
type state struct {
	Off bool
	// Version is of the file that was last loaded. It is empty for a built-in or removed thinker.
	Version string
	Through int64
	// Since is when the wait for its interval or its backoff began.
	Since, LastRun time.Time
	Failures       int
	LastError      int64
	// HourRuns counts its runs since Hour, and USD is its spend on Day.
	Hour     time.Time
	HourRuns int
	Day      string
	USD      float64
}

type states map[string]state

// maxStates bounds the fold, whatever names the stream holds.
const maxStates = 1000

func (all *states) apply(e event.Event) {
	switch e.Type {
	case Record:
		r := event.Unpack[record](e.Data)
		all.change(r.Name, e, func(s *state) { s.note(r, e) })
		if s := (*all)[r.Name]; r.Was == removed && !s.Off {
			delete(*all, r.Name)
		}
	case budget.Spent:
		entry := event.Unpack[budget.Entry](e.Data)
		all.change(entry.Thinker, e, func(s *state) {
			if s.Day != entry.Day {
				s.Day = entry.Day
				s.USD = 0
			}
			s.USD += entry.USD
			if s.Version == "" {
				s.LastRun = e.Time
			}
		})
	case event.Error:
		if e.Branch != event.Mind || e.Origin != "" || e.To != "" {
			return
		}
		// A built-in thinker is the actor of its own errors. Those of the mind's turns have the kernel as theirs.
		name := e.Actor
		if name == event.Kernel {
			name = event.Mind
		}
		all.change(name, e, func(s *state) { s.LastError = e.Seq })
	}
}

func (all *states) change(name string, e event.Event, change func(*state)) {
	if *all == nil {
		*all = states{}
	}
	s, known := (*all)[name]
	if known || len(*all) < maxStates || e.Type == Record {
		change(&s)
		(*all)[name] = s
	}
}

func (s *state) note(r record, e event.Event) {
	s.Through = max(s.Through, r.Through)
	switch r.Was {
	case added:
		s.Version = r.Version
		s.startFrom(e)
	case edited:
		s.Version = r.Version
		s.Failures = 0
	case removed:
		s.Version = ""
	case switchedOff:
		s.Off = true
	case switchedOn:
		s.Off = false
		s.startFrom(e)
	case ran, failed:
		if e.Time.Sub(s.Hour).Abs() >= time.Hour {
			s.Hour = e.Time
			s.HourRuns = 0
		}
		s.Since = e.Time
		s.LastRun = e.Time
		s.HourRuns++
		if r.Was == ran {
			s.Failures = 0
		} else {
			s.Failures++
			s.LastError = e.Seq
		}
	}
}

// startFrom makes the thinker ignore all that came before an event.
func (s *state) startFrom(e event.Event) {
	s.Through = e.Seq
	s.Since = e.Time
	s.Failures = 0
}

func (r *Runner) state(name string) state {
	return stream.View(r.states, func(all *states) state { return (*all)[name] })
}

// IsOff reports whether the owner has switched a thinker off.
func (r *Runner) IsOff(name string) bool { return r.state(name).Off }

// Switch turns a thinker on or off for the owner. That is stored as an event, so no edit to the mind undoes it.
func (r *Runner) Switch(name string, on bool) error {
	if name == event.Mind && !on {
		return errors.New("the mind cannot be switched off; `mull pause` stops it for a while")
	}
	d, problem := r.Library.Get(name)
	exists := d.Name != "" || r.IsOff(name) || r.Library.k.Mind.Has("thinkers/"+name+"/.")
	if !exists {
		return fmt.Errorf("%w; `mull thinker list` shows the thinkers", problem)
	}
	if r.IsOff(name) != on {
		return nil // it is that way already
	}
	was := switchedOff
	if on {
		was = switchedOn
	}
	e := record{Name: name, Was: was}.event(event.Upkeep, "")
	e.Actor = event.Owner
	news := fmt.Sprintf("The owner switched the thinker %s %s.", name, was)
	err := r.k.Stream.Record(e, event.Event{Type: event.Observation, Origin: runnerOrigin, Text: news})
	r.k.Stream.Nudge() // for the built-in ones, which wait for other events
	return err
}

// Status is how a thinker stands.
type Status struct {
	Name        string    `json:"name"`
	Description string    `json:"description,omitempty"`
	Wakes       string    `json:"wakes"`
	On          bool      `json:"on"`
	LastRun     time.Time `json:"last_run,omitzero"`
	// LastError is from its last failed run, and Problem is what is wrong with its file now.
	LastError     string    `json:"last_error,omitempty"`
	LastErrorTime time.Time `json:"last_error_time,omitzero"`
	Problem       string    `json:"problem,omitempty"`
	// Waiting is why it will not run yet.
	Waiting       string  `json:"waiting,omitempty"`
	SpentTodayUSD float64 `json:"spent_today_usd"`
}

// List returns every thinker, including those that do not load.
func (r *Runner) List() (list []Status, err error) {
	names, err := r.Library.Names()
	for _, name := range names {
		d, problem := r.Library.Get(name)
		s := r.state(name)
		status := Status{
			Name: name, Description: d.Description, Wakes: d.Trigger(), On: d.Name != "" && !s.Off,
			LastRun: s.LastRun, SpentTodayUSD: r.spentToday(s),
		}
		if problem != nil {
			status.Problem = problem.Error()
		}
		if status.On && !d.Builtin {
			status.Waiting, _ = r.whyWaiting(d, s)
		}
		if s.LastError != 0 {
			e, readErr := r.k.Stream.Get(s.LastError)
			status.LastError = e.Text
			status.LastErrorTime = e.Time
			err = errors.Join(err, readErr)
		}
		list = append(list, status)
	}
	return list, err
}
