package thinkers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/sandbox"
)

const (
	// One run gets at most maxBatch events or about maxBatchBytes, and the rest wait for the next.
	maxBatch      = 100
	maxBatchBytes = 1 << 20
	// maxBacklog is how far a thinker may fall behind, in events.
	maxBacklog = 10_000
	// tries is how often a thinker is given the same events before they are dropped.
	tries        = 3
	firstBackoff = 10 * time.Second
)

// Options are what a Runner needs from outside.
type Options struct {
	Library *Library
	Stream  *stream.Stream
	Index   *index.Index
	Budget  *budget.Budget
	Owner   budget.Teller
	Zone    func() *time.Location
	// Exec runs a command in the sandbox, whose calls to the kernel come from branch.
	Exec func(ctx context.Context, branch string, cause event.Cause, c sandbox.Command) (sandbox.Result, error)
	// Ask makes one model call, and Window is how many tokens a role's model can be sent.
	Ask    func(ctx context.Context, role string, charge budget.Charge, instructions, input string) (string, error)
	Window func(role string) int
}

// Runner runs every thinker that is not built in. It is safe for concurrent use.
type Runner struct {
	Options
	states *stream.Fold[states]
	loaded chan struct{}

	mu       sync.Mutex
	defs     map[string]Definition
	trails   map[string][]string // of each thinker's latest run
	withheld map[string]string   // what each would have added by command, while it is tested
}

// NewRunner adds the runner's fold to the stream.
func NewRunner(opts Options) *Runner {
	return &Runner{
		Options: opts, states: stream.NewFold(opts.Stream, "thinkers", (*states).apply),
		loaded: make(chan struct{}, 1), trails: map[string][]string{}, withheld: map[string]string{},
	}
}

// Load puts the thinkers in force as their files now stand. A new one sees only later events.
func (r *Runner) Load() error {
	names, _ := r.Library.Names() // List reports these problems
	defs := map[string]Definition{}
	var records []event.Event
	for _, name := range names {
		d, _ := r.Library.Get(name)
		if d.Name == "" || d.Builtin {
			continue
		}
		defs[name] = d
		if r.state(name).Version == "" {
			records = append(records, record{Name: name, Was: added, Version: d.version}.event(event.Upkeep, ""))
		}
	}
	r.states.Read(func(all *states) {
		for name, s := range *all {
			if s.Version != "" && defs[name].Name == "" {
				records = append(records, record{Name: name, Was: removed}.event(event.Upkeep, ""))
			}
		}
	})
	if err := r.Stream.Record(records...); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.defs = defs
	maps.DeleteFunc(r.trails, func(name string, _ []string) bool { return defs[name].Name == "" })
	select {
	case r.loaded <- struct{}{}:
	default:
	}
	return nil
}

// Run keeps one goroutine for each loaded thinker, until ctx ends.
func (r *Runner) Run(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	running := map[string]context.CancelFunc{}
	for {
		select {
		case <-r.loaded:
		case <-ctx.Done():
			return
		}
		r.mu.Lock()
		defs := r.defs
		r.mu.Unlock()
		for name, stop := range running {
			if defs[name].Name == "" {
				stop()
				delete(running, name)
			}
		}
		for name := range defs {
			if running[name] == nil {
				life, stop := context.WithCancel(ctx)
				running[name] = stop
				t := &thinker{Runner: r, name: name}
				group.Go(func() { r.Stream.OnEvents(life, t.step, slices.Concat(wakingTypes(), budget.Lifts())...) })
			}
		}
		if len(running) > 0 {
			r.Stream.Nudge()
		}
	}
}

type thinker struct {
	*Runner
	name string
	// read is the last event known not to wake it.
	read int64
}

func (t *thinker) step(ctx context.Context) (next time.Time, err error) {
	t.mu.Lock()
	d := t.defs[t.name]
	t.mu.Unlock()
	s, now := t.state(t.name), t.now()
	switch {
	case d.Name == "" || s.Version == "" || s.Off:
		return next, nil
	case s.Version != d.version:
		return now, t.Stream.Record(record{Name: t.name, Was: edited, Version: d.version, Through: t.read}.event(event.Upkeep, ""))
	}
	if until, why := t.held(d, s); why != "" {
		return until, nil
	}
	b, err := t.collect(ctx, d, s)
	if err != nil {
		return next, err
	}
	if len(b.events) == 0 {
		t.read = b.through
		if d.Every == 0 {
			return next, nil
		}
		if due := s.Since.Add(d.Every); due.After(now) && !s.Since.After(now) {
			return due, nil
		}
	}
	t.mu.Lock()
	t.trails[t.name] = b.trail
	t.mu.Unlock()
	output, err := t.think(ctx, d, Origin(d.Name), b)
	if refusal, ok := errors.AsType[*budget.Refusal](err); ok {
		return refusal.Until, nil
	}
	if ctx.Err() != nil {
		return next, nil // its events are still there for the next start
	}
	events := t.outcome(d, s, b, output, err)
	return now, t.Stream.Retry(ctx, func() error { return t.Stream.Record(events...) })
}

// held says why a thinker may not run now, and until when if that is known.
func (r *Runner) held(d Definition, s state) (until time.Time, why string) {
	now := r.now()
	retry, hour := s.Since.Add(clock.Backoff(firstBackoff, time.Hour, s.Failures-1)), s.Hour.Add(time.Hour)
	switch {
	case r.Budget.IsPaused():
		return until, "paused"
	case s.Since.After(now.Add(time.Hour)):
		return until, "" // the clock was set back
	case s.Failures > 0 && retry.After(now):
		return retry, "backing off"
	case s.HourRuns >= d.PerHour && hour.After(now):
		return hour, "at its per_hour"
	case d.DailyUSD > 0 && r.spentToday(s) >= d.DailyUSD:
		return time.Date(now.Year(), now.Month(), now.Day()+1, 0, 0, 0, 0, now.Location()), "at its daily_usd"
	}
	return until, ""
}

// batch is what one run is for.
type batch struct {
	events  []event.Event
	through int64
	cause   event.Cause
	// trail names the thinkers whose output led to this run, and this one.
	trail []string
}

type provenance struct {
	Trail []string `json:"trail"`
}

func (t *thinker) collect(ctx context.Context, d Definition, s state) (batch, error) {
	last := t.Stream.Last()
	b := batch{through: max(s.Through, t.read, last-maxBacklog), cause: event.Self}
	if len(d.On) == 0 {
		b.through = last
	}
	size := 0
	for e, err := range t.Stream.Scan(b.through + 1) {
		if err != nil {
			return b, err
		}
		b.through = e.Seq
		if !d.wakesOn(e) {
			continue
		}
		trail := t.trailOf(e)
		if at := slices.Index(trail, t.name); at >= 0 {
			t.Stream.Report(t.reportRing(ctx, trail[at:]))
			continue
		}
		for _, name := range trail {
			if !slices.Contains(b.trail, name) {
				b.trail = append(b.trail, name)
			}
		}
		if e.Type == event.Message && b.cause == event.Self && !t.Budget.Held(e.Cause) {
			b.cause = e.Cause
		}
		b.events = append(b.events, e)
		size += len(e.Text)
		if len(b.events) >= maxBatch || size >= maxBatchBytes {
			break
		}
	}
	b.trail = append(b.trail, t.name)
	return b, nil
}

// trailOf names the thinkers that an event has come through.
func (r *Runner) trailOf(e event.Event) []string {
	name, ok := strings.CutPrefix(e.Origin, Origin(""))
	if !ok {
		return nil
	}
	if trail := event.Unpack[provenance](e.Data).Trail; trail != nil {
		return trail
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.trails[name] // for what its script said or observed by command
}

func (r *Runner) reportRing(ctx context.Context, ring []string) error {
	key := "ring:" + r.now().Format(time.DateOnly) + ":" + strings.Join(slices.Sorted(slices.Values(ring)), ",")
	words := fmt.Sprintf("These thinkers wake each other in a ring, which is stopped each time that it closes: %s → %s. Narrow the `on` or `match` of one.",
		strings.Join(ring, " → "), ring[0])
	_, _, err := r.Index.Once(ctx, event.Event{Type: event.Error, To: event.Mind, Origin: "thinkers", Key: key, Text: words})
	return errors.Join(err, r.Owner.Tell(ctx, event.Owner, "told-"+key, words))
}

// outcome is the events that end a run.
func (t *thinker) outcome(d Definition, s state, b batch, output string, failure error) []event.Event {
	done := record{Name: d.Name, Was: ran, Through: b.through}
	shown := event.Event{
		Type: event.Observation, Actor: Origin(d.Name), Origin: Origin(d.Name), Cause: b.cause, Wake: d.Wake, Text: output,
		Produced: t.now().UTC(), Observed: t.now().UTC(), Data: event.Pack(provenance{b.trail}),
	}
	switch {
	case failure == nil && output == "":
		return []event.Event{done.event(b.cause, "")}
	case failure == nil:
		return []event.Event{shown, done.event(b.cause, "")}
	}
	failures := s.Failures + 1
	done.Was = failed
	if failures%tries != 0 {
		done.Through = 0 // so that it gets the same events again
	}
	events := []event.Event{done.event(b.cause, failure.Error())}
	// The mind is told of the 1st, the 4th, the 8th and so on.
	if bits.OnesCount(uint(failures)) == 1 && failures != 2 {
		shown.Type, shown.To, shown.Cause, shown.Wake = event.Error, event.Mind, event.Self, failures == 1
		shown.Text = fmt.Sprintf("The thinker %s failed (%d in a row), and backs off until it works or is edited: %v", d.Name, failures, failure)
		events = append(events, shown)
	}
	return events
}
