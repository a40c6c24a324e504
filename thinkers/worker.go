package thinkers

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
)

const (
	// One run gets at most maxBatch events or about maxBatchBytes, and the rest wait for the next.
	maxBatch      = 100
	maxBatchBytes = 1 << 20
	// maxBacklog is how far a thinker may fall behind, in events.
	maxBacklog = 10_000
	// tries is how often a thinker is given the same events before they are dropped.
	tries = 3
)

// worker runs one thinker, one run at a time.
type worker struct {
	runner *Runner
	k      *kernel.Kernel
	name   string
	// scanned is the last event that is known not to wake the thinker.
	scanned int64
}

// step runs the thinker if it is due, and returns when to look again if no event comes first.
func (w *worker) step(ctx context.Context) (next time.Time, err error) {
	d := w.definition()
	s := w.runner.state(w.name)
	now := w.runner.now()
	if d.Name == "" || s.Version == "" || s.Off {
		return time.Time{}, nil
	}
	if s.Version != d.version {
		edit := record{Name: w.name, Was: edited, Version: d.version, Through: w.scanned}
		return now, w.k.Stream.Record(edit.event(event.Upkeep, ""))
	}
	if why, until := w.runner.whyWaiting(d, s); why != "" {
		return until, nil
	}

	b, err := w.collect(ctx, d, s)
	if err != nil {
		return time.Time{}, err
	}
	if len(b.events) == 0 {
		w.scanned = b.through
		if d.Every == 0 {
			return time.Time{}, nil
		}
		due := s.Since.Add(d.Every)
		clockSetBack := s.Since.After(now)
		if due.After(now) && !clockSetBack {
			return due, nil
		}
	}

	w.setTrail(b.trail)
	output, err := w.runner.think(ctx, d, Origin(d.Name), b)
	if refusal, ok := errors.AsType[*budget.Refusal](err); ok {
		return refusal.Until, nil
	}
	if ctx.Err() != nil {
		return time.Time{}, nil // its events are still there for the next start
	}
	events := w.outcome(d, s, b, output, err)
	return now, w.k.Stream.Retry(ctx, func() error { return w.k.Stream.Record(events...) })
}

func (w *worker) definition() Definition {
	w.runner.mu.Lock()
	defer w.runner.mu.Unlock()
	return w.runner.defs[w.name]
}

func (w *worker) setTrail(trail []string) {
	w.runner.mu.Lock()
	defer w.runner.mu.Unlock()
	w.runner.trails[w.name] = trail
}

// batch is the input of one run.
type batch struct {
	events []event.Event
	// through is the last event that was looked at.
	through int64
	cause   event.Cause
	// trail names the thinkers whose output led to this run, and this one.
	trail []string
}

// provenance is the Data of what a thinker adds.
type provenance struct {
	Trail []string `json:"trail"`
}

// collect gathers the events that wake the thinker, from where it left off.
func (w *worker) collect(ctx context.Context, d Definition, s state) (batch, error) {
	last := w.k.Stream.Last()
	b := batch{through: max(s.Through, w.scanned, last-maxBacklog), cause: event.Self}
	if len(d.On) == 0 {
		b.through = last
	}
	size := 0
	for e, err := range w.k.Stream.Scan(b.through + 1) {
		if err != nil {
			return b, err
		}
		b.through = e.Seq
		if !d.wakesOn(e) {
			continue
		}
		trail := w.runner.trailOf(e)
		if at := slices.Index(trail, w.name); at >= 0 {
			w.k.Report(w.runner.reportRing(ctx, trail[at:]))
			continue
		}
		for _, name := range trail {
			if !slices.Contains(b.trail, name) {
				b.trail = append(b.trail, name)
			}
		}
		if e.Type == event.Message && b.cause == event.Self && !w.k.Budget.Held(e.Cause) {
			b.cause = e.Cause
		}
		b.events = append(b.events, e)
		size += len(e.Text)
		if len(b.events) >= maxBatch || size >= maxBatchBytes {
			break
		}
	}
	if task := w.k.Parts.CauseOf(d.Task); task != "" {
		b.cause = task
	}
	b.trail = append(b.trail, w.name)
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

// reportRing tells the mind and the owner of a ring of thinkers, once a day.
func (r *Runner) reportRing(ctx context.Context, ring []string) error {
	key := "ring:" + r.now().Format(time.DateOnly) + ":" + strings.Join(slices.Sorted(slices.Values(ring)), ",")
	words := fmt.Sprintf("These thinkers wake each other in a ring, which is stopped each time that it closes: "+
		"%s → %s. Narrow the `on` or `match` of one.", strings.Join(ring, " → "), ring[0])
	report := event.Event{Type: event.Error, To: event.Mind, Origin: runnerOrigin, Key: key, Text: words}
	_, _, mindErr := r.k.Index.Once(ctx, report)
	toOwner := fmt.Sprintf("Some of my background routines keep setting each other off in a ring: %s → %s. "+
		"It is stopped each time, but one of them needs mending. You can ask me to.",
		strings.Join(ring, " → "), ring[0])
	ownerErr := r.k.Inbox.Tell(ctx, event.Owner, "told-"+key, toOwner)
	return errors.Join(mindErr, ownerErr)
}

// outcome is the events that end a run.
func (w *worker) outcome(d Definition, s state, b batch, output string, failure error) []event.Event {
	now := w.runner.now().UTC()
	done := record{Name: d.Name, Was: ran, Through: b.through}
	shown := event.Event{
		Type: event.Observation, Actor: Origin(d.Name), Origin: Origin(d.Name), Cause: b.cause,
		Wake: d.Wake, Text: output, Produced: now, Observed: now, Data: event.Pack(provenance{b.trail}),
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
		shown.Type = event.Error
		shown.To = event.Mind
		shown.Cause = event.Self
		shown.Wake = failures == 1
		shown.Text = fmt.Sprintf("The thinker %s failed (%d in a row), and backs off until it works or is edited: %v",
			d.Name, failures, failure)
		events = append(events, shown)
	}
	return events
}
