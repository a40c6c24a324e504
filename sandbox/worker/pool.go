// Package worker runs jobs on other machines.
//
// A worker is a command of the owner's that starts `mull guest` somewhere else. Each job gets a guest
// of its own, and everything crosses that one pipe, so a worker needs no network and is given no key.
// A worker is not trusted: what comes back is bounded, and can land only in its job's folder.
package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox"
)

// longestProblem is how many characters are kept of why a worker failed.
const longestProblem = 700

// Pool hands out the slots of the workers that the config names. It is safe for concurrent use.
type Pool struct {
	k      *kernel.Kernel
	host   sandbox.Host
	labels func() (labels, error)

	mu sync.Mutex
	// tickets holds the jobs that have a slot or wait for one, oldest first.
	tickets []*ticket
	// problems says, by worker, why its last guest did not start or was lost.
	problems map[string]string
}

// A ticket is one job's claim to a slot. Pool.mu guards it.
type ticket struct {
	job, wants string
	// tried holds the workers that could not start it.
	tried []string
	// worker is set once it has a slot, and delay says what holds up its start there.
	worker, delay string
	// answer gets its worker, or one with no name if none is left to try.
	answer chan config.Worker
}

// New returns a pool whose guests reach the kernel through host.
func New(k *kernel.Kernel, host sandbox.Host) *Pool {
	return &Pool{k: k, host: host, labels: labelsOf(k.Home), problems: map[string]string{}}
}

// Part lists the workers in the mind's prompt, and sweeps what an earlier daemon left on them.
func (p *Pool) Part() kernel.Part {
	return kernel.Part{
		Name:     "workers",
		Run:      []func(context.Context){p.sweep},
		Now:      []kernel.Section{p.section},
		Reloaded: func() { p.change(func() {}) },
	}
}

// Request asks for a guest.
type Request struct {
	Job string
	// On is a worker's name, or config.AnyWorker.
	On string
	// With holds the paths on the desk that are copied to the job's.
	With []string
}

// candidates returns the workers that a name stands for.
func (p *Pool) candidates(on string) []config.Worker {
	other := func(w config.Worker) bool { return on != config.AnyWorker && w.Name != on }
	return slices.DeleteFunc(slices.Clone(p.k.Config().Workers), other)
}

// Check refuses a name that stands for no worker.
func (p *Pool) Check(on string) error {
	if len(p.candidates(on)) > 0 {
		return nil
	}
	names := []string{config.AnyWorker}
	for _, w := range p.k.Config().Workers {
		names = append(names, w.Name)
	}
	if len(names) == 1 {
		return errors.New("there are no workers; the owner can add one with `mull connect worker`")
	}
	return fmt.Errorf("there is no worker named %q; use one of %s", text.Line(on, 40), strings.Join(names, ", "))
}

// Lease waits for a slot, starts a guest there and copies the job's files to it. A job that takes
// any worker passes over those that do not start. The caller must Close the lease.
func (p *Pool) Lease(ctx context.Context, r Request) (*Lease, error) {
	t := &ticket{job: r.Job, wants: r.On, answer: make(chan config.Worker, 1)}
	p.change(func() { p.tickets = append(p.tickets, t) })
	release := func() {
		p.change(func() { p.tickets = slices.DeleteFunc(p.tickets, func(other *ticket) bool { return other == t }) })
	}
	lease, err := p.await(ctx, t, release)
	if err != nil {
		release()
		return nil, err
	}
	if err := lease.furnish(ctx, r.With); err != nil {
		return nil, errors.Join(err, lease.Close())
	}
	return lease, nil
}

// await starts a guest on each worker that a ticket is given, until one works.
func (p *Pool) await(ctx context.Context, t *ticket, release func()) (*Lease, error) {
	var failures []error
	for {
		var w config.Worker
		select {
		case w = <-t.answer:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if w.Name == "" && len(failures) == 0 {
			return nil, errors.New("its worker is no longer in config.toml")
		} else if w.Name == "" {
			return nil, errors.Join(failures...)
		}
		lease, err := p.start(ctx, w, func(delay string) { p.change(func() { t.delay = delay }) }, release)
		if err == nil {
			return lease, nil
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		failures = append(failures, fmt.Errorf("worker %s: %w", w.Name, err))
		p.change(func() {
			t.tried = append(t.tried, w.Name)
			t.worker = ""
		})
	}
}

// change applies a change to the pool, and then gives free slots to those who wait, oldest first.
func (p *Pool) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
	busy := map[string]int{}
	for _, t := range p.tickets {
		busy[t.worker]++
	}
	for _, t := range p.tickets {
		if t.worker != "" {
			continue
		}
		untried := slices.DeleteFunc(p.candidates(t.wants), func(w config.Worker) bool {
			return slices.Contains(t.tried, w.Name)
		})
		best := freest(untried, busy)
		if best.Name == "" && len(untried) > 0 {
			continue
		}
		select {
		case t.answer <- best:
			t.worker = best.Name
			busy[best.Name]++
		default: // it has already been told that none is left
		}
	}
}

// freest returns the worker with the most free slots, or one with no name if all are full.
func freest(workers []config.Worker, busy map[string]int) (best config.Worker) {
	most := 0
	for _, w := range workers {
		if free := w.Slots - busy[w.Name]; free > most {
			best, most = w, free
		}
	}
	return best
}

// setProblem records what is wrong with a worker, or with "" that nothing is.
func (p *Pool) setProblem(worker, problem string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.problems[worker] = text.Line(p.k.Scrub(problem), longestProblem)
}
