package thinkers

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/supervise"
	"github.com/mull-agent/mull/sandbox"
)

// runnerOrigin is the origin of what the runner itself tells the mind.
const runnerOrigin = "thinkers"

// Runner runs every thinker that is not built in, and keeps the state of all. It is safe for concurrent use.
type Runner struct {
	Library *Library

	k       *kernel.Kernel
	box     sandbox.Sandbox
	states  *stream.Fold[states]
	workers *supervise.Set

	mu       sync.Mutex
	defs     map[string]Definition
	trails   map[string][]string // of each thinker's latest run
	withheld map[string]string   // what each would have added by command, while it is tested
}

// NewRunner adds the runner's fold to the stream. Scripts run in box.
func NewRunner(k *kernel.Kernel, library *Library, box sandbox.Sandbox) *Runner {
	r := &Runner{
		Library: library, k: k, box: box,
		states: stream.NewFold(k.Stream, "thinkers", (*states).apply),
		trails: map[string][]string{}, withheld: map[string]string{},
	}
	r.workers = supervise.New(r.wantedWorkers)
	return r
}

// Part runs the loaded thinkers, and charges them for the model calls that their scripts make.
func (r *Runner) Part() kernel.Part {
	return kernel.Part{
		Name:        "thinkers",
		Run:         []func(context.Context){r.workers.Run},
		Charge:      r.Charge,
		Bookkeeping: []string{Record},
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
	if err := r.k.Stream.Record(records...); err != nil {
		return err
	}

	r.mu.Lock()
	r.defs = defs
	maps.DeleteFunc(r.trails, func(name string, _ []string) bool { return defs[name].Name == "" })
	r.mu.Unlock()

	r.workers.Refresh()
	if len(defs) > 0 {
		r.k.Stream.Nudge() // so that a running worker notices an edit
	}
	return nil
}

// wantedWorkers returns one worker for each loaded thinker. None has a version,
// since a worker reads its definition at every step and an edit must not cut a run short.
func (r *Runner) wantedWorkers() (workers []supervise.Worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name := range r.defs {
		workers = append(workers, supervise.Worker{Name: name, Run: func(ctx context.Context) {
			w := &worker{runner: r, k: r.k, name: name}
			r.k.Stream.OnEvents(ctx, w.step, slices.Concat(wakingTypes(), budget.Lifts())...)
		}})
	}
	return workers
}

// Builtin returns the last good instructions of a built-in thinker, the role of its model, and whether it may run.
func (r *Runner) Builtin(name string) (prompt, role string, on bool) {
	d, _ := r.Library.Get(name)
	return d.Prompt, d.Role, d.Name != "" && !r.IsOff(name)
}

// Setting decodes a key of a built-in thinker's front matter into the variable that
// to points at, which keeps its value if the key is absent.
func (r *Runner) Setting(name, key string, to any) error {
	d, _ := r.Library.Get(name)
	return d.matter.Get(key, to)
}

// Charge lists a model call that a thinker's script makes under that thinker, and
// refuses the call once the thinker has spent its daily_usd.
func (r *Runner) Charge(by kernel.Caller, charge *budget.Charge) error {
	name, _ := Calling(by.Branch)
	if name == "" {
		return nil
	}
	d, _ := r.Library.Get(name)
	if r.atDailyLimit(d, r.state(name)) {
		return fmt.Errorf("the thinker %s has spent its daily_usd of $%.2f", name, d.DailyUSD)
	}
	charge.Thinker = name
	return nil
}

// whyWaiting says why a thinker may not run now, or "", and until when if that is known.
func (r *Runner) whyWaiting(d Definition, s state) (why string, until time.Time) {
	const firstBackoff, longestBackoff = 10 * time.Second, time.Hour
	now := r.now()
	retryAt := s.Since.Add(clock.Backoff(firstBackoff, longestBackoff, s.Failures-1))
	nextHour := s.Hour.Add(time.Hour)
	task := r.k.Parts.CauseOf(d.Task)
	switch {
	case r.k.Budget.IsPaused():
		return "paused", time.Time{}
	case d.Task != 0 && task == "":
		return "idle, since its task is not open", time.Time{}
	case r.k.Budget.Held(task):
		return "waiting for its task's budget", now.Add(longestBackoff)
	case s.Since.After(now.Add(time.Hour)):
		return "", time.Time{} // the clock was set back
	case s.Failures > 0 && retryAt.After(now):
		return "backing off", retryAt
	case s.HourRuns >= d.PerHour && nextHour.After(now):
		return "at its per_hour", nextHour
	case r.atDailyLimit(d, s):
		return "at its daily_usd", time.Date(now.Year(), now.Month(), now.Day()+1, 0, 0, 0, 0, now.Location())
	}
	return "", time.Time{}
}

func (r *Runner) atDailyLimit(d Definition, s state) bool {
	return d.DailyUSD > 0 && r.spentToday(s) >= d.DailyUSD
}

func (r *Runner) spentToday(s state) float64 {
	if s.Day != r.now().Format(time.DateOnly) {
		return 0
	}
	return s.USD
}

func (r *Runner) now() time.Time { return r.k.Clock.Now().In(r.k.Zone()) }
