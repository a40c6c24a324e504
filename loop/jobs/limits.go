package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/loop"
)

// The bounds on jobs.
const (
	maxDepth     = 4
	maxRunning   = 32
	maxOnWorkers = 1000 // running or waiting, besides maxRunning
	maxChildren  = 8    // of one job, at a time
	maxInTree    = 1000
)

// ErrRefused marks a job that a bound keeps from starting.
var ErrRefused = errors.New("no job was started")

// Admit checks that a branch may start one more job.
func (t *Table) Admit(spec Spec) error {
	parent := spec.Parent
	above := t.Lineage(parent)
	most := maxRunning
	if spec.On != "" {
		most = maxOnWorkers
	}
	children, alike := 0, 0
	for _, job := range t.Running() {
		if (job.On == "") == (spec.On == "") {
			alike++
		}
		if job.Parent == parent {
			children++
		}
	}
	var why string
	switch {
	case alike >= most:
		why = fmt.Sprintf("%d are running, which is the most; wait for one with `mull job wait`, or stop some",
			alike)
	case parent == event.Mind:
	case len(above) == 0:
		why = fmt.Sprintf("job %s, which asked for it, has ended", parent)
	case len(above) >= maxDepth:
		why = fmt.Sprintf("jobs may be nested only %d deep; do this part of the work yourself", maxDepth)
	case children >= maxChildren:
		why = fmt.Sprintf("a job may run %d others at a time; run them in smaller groups, as with xargs -P %[1]d",
			maxChildren)
	case above[len(above)-1].Descendants >= maxInTree:
		why = fmt.Sprintf("this tree has started %d jobs, which is the most; use larger pieces", maxInTree)
	default:
		if err := overspent(above); err != nil {
			why = err.Error()
		}
	}
	if why == "" {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrRefused, why)
}

// underWay is the model calls that jobs are making, and that their USD does not yet include.
type underWay struct {
	mu      sync.Mutex
	calls   map[*call]bool
	settled chan struct{} // closed, and replaced, as each one ends
}

type call struct {
	lineage []Job
	worst   float64
}

// limit returns the budget.Charge.Limit that keeps a job's calls within its money and that
// of each job above it. The rule is the daily cap's: a call that could pass a limit is
// refused, and one that only other calls crowd out waits for them.
func (t *Table) limit(id string) func(model.Meter) model.Meter {
	return func(next model.Meter) model.Meter { return meter{t, id, next} }
}

// charge holds a model call that a job's block makes to that job's terms.
func (t *Table) charge(by kernel.Caller, c *budget.Charge) error {
	if job, isJob := t.Get(by.Branch); isJob {
		c.ByHand = c.ByHand || job.ByHand
		c.Limit = t.limit(job.ID)
	}
	return nil
}

type meter struct {
	jobs *Table
	job  string
	next model.Meter
}

func (m meter) Reserve(ctx context.Context, name string, worst float64) (func(model.Bill), error) {
	c := &call{worst: worst}
	for {
		crowded, err := m.jobs.begin(m.job, c)
		if err != nil {
			return nil, err
		}
		if crowded == nil {
			break
		}
		select {
		case <-crowded:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	settle, err := m.next.Reserve(ctx, name, worst)
	if err != nil {
		m.jobs.end(c)
		return nil, err
	}
	return func(bill model.Bill) {
		settle(bill) // first, so that the money is never counted nowhere
		m.jobs.end(c)
	}, nil
}

// Available implements model.Bounded.
func (m meter) Available() float64 {
	usd := model.Available(m.next)
	m.jobs.underWay.mu.Lock()
	defer m.jobs.underWay.mu.Unlock()
	for _, job := range m.jobs.Lineage(m.job) {
		if job.MaxUSD > 0 {
			usd = min(usd, job.MaxUSD-job.USD-m.jobs.underWay.within(job.ID))
		}
	}
	return usd
}

// begin counts c as under way, or returns a channel that says when to try again.
func (t *Table) begin(id string, c *call) (crowded <-chan struct{}, err error) {
	t.underWay.mu.Lock()
	defer t.underWay.mu.Unlock()
	c.lineage = t.Lineage(id)
	for _, job := range c.lineage {
		switch left := job.MaxUSD - job.USD; {
		case job.MaxUSD == 0:
		case c.worst > left:
			return nil, loop.OverLimit(fmt.Sprintf(
				"job %s has spent $%.2f of its limit of $%.2f, and one more model call may cost $%.2f; "+
					"give it more with --usd",
				job.ID, job.USD, job.MaxUSD, c.worst))
		case c.worst+t.underWay.within(job.ID) > left:
			crowded = t.underWay.settled
		}
	}
	if crowded == nil {
		t.underWay.calls[c] = true
	}
	return crowded, nil
}

func (t *Table) end(c *call) {
	t.underWay.mu.Lock()
	defer t.underWay.mu.Unlock()
	delete(t.underWay.calls, c)
	close(t.underWay.settled)
	t.underWay.settled = make(chan struct{})
}

// within is the worst case of the calls of a job and its descendants.
func (u *underWay) within(id string) (usd float64) {
	for c := range u.calls {
		if slices.ContainsFunc(c.lineage, func(job Job) bool { return job.ID == id }) {
			usd += c.worst
		}
	}
	return usd
}

// overspent returns an error if a job of a lineage has used its money, as
// when a provider charged more than the worst case.
func overspent(lineage []Job) error {
	for _, job := range lineage {
		if job.MaxUSD > 0 && job.USD >= job.MaxUSD {
			return loop.OverLimit(fmt.Sprintf("job %s reached its limit of $%.2f", job.ID, job.MaxUSD))
		}
	}
	return nil
}
