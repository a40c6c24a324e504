package worker

import (
	"context"
	"fmt"
	"strings"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
)

// Status is how a worker stands.
type Status struct {
	Name  string `json:"name"`
	Slots int    `json:"slots"`
	Busy  int    `json:"busy"`
	// Waiting counts the jobs that would take its next free slot.
	Waiting int `json:"waiting"`
	// Delay says what holds up the start of one of its jobs, such as a pod that is pending.
	Delay string `json:"delay,omitempty"`
	// Problem says why its last guest did not start, or was lost.
	Problem string `json:"problem,omitempty"`

	about string
}

// String describes the worker in one line, without its name.
func (s Status) String() string {
	line := fmt.Sprintf("%d of %d slots in use", s.Busy, s.Slots)
	if s.Waiting > 0 {
		line += fmt.Sprintf(", %d waiting", s.Waiting)
	}
	if s.Delay != "" {
		line += "; " + s.Delay
	}
	if s.Problem != "" {
		line += "; last problem: " + s.Problem
	}
	return line
}

// Statuses describes each worker, and asks none of them anything.
func (p *Pool) Statuses() (all []Status) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.k.Config().Workers {
		s := Status{Name: w.Name, Slots: w.Slots, Problem: p.problems[w.Name], about: w.About}
		for _, t := range p.tickets {
			if t.worker == w.Name {
				s.Busy++
			} else if t.worker == "" && (t.wants == w.Name || t.wants == config.AnyWorker) {
				s.Waiting++
			}
			if t.worker == w.Name && t.delay != "" {
				s.Delay = t.job + ": " + t.delay
			}
		}
		all = append(all, s)
	}
	return all
}

func (p *Pool) section(_ context.Context, situation kernel.Situation) string {
	statuses := p.Statuses()
	if len(statuses) == 0 || situation.Branch != event.Mind {
		return ""
	}
	lines := []string{"Workers are other machines: `mull job start --on NAME|any --with PATH`. The job gets your " +
		"tools and only the desk paths that you name; what it leaves in out/ comes back to jobs/ID/."}
	for _, s := range statuses {
		lines = append(lines, strings.TrimSpace(s.Name+": "+quote.Line(s.String(), 200)+" "+quote.Line(s.about, 200)))
	}
	return strings.Join(lines, "\n")
}
