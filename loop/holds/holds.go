// Package holds queues for named resources, first come first served.
//
// A hold lasts as long as the call that took it, so it cannot outlive its holder
// or the daemon. A wait that could never end is refused.
package holds

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/loop/jobs"
)

const maxClaims = 500

// Holds is every resource that is held.
type Holds struct {
	jobs *jobs.Table

	mu     sync.Mutex
	queues map[string][]*claim // the first of each holds it
	claims int
}

// New returns holds that know which jobs wait for which.
func New(table *jobs.Table) *Holds { return &Holds{jobs: table} }

// Part shows in the prompt who holds what.
func (h *Holds) Part() kernel.Part {
	return kernel.Part{Name: "holds", Now: []kernel.Section{h.section}}
}

type claim struct {
	// lineage is the claimant, and then whatever started it and may be waiting for it.
	lineage []string
	turn    chan struct{}
}

// Take waits for a resource. lineage names the caller, then its ancestors.
func (h *Holds) Take(ctx context.Context, name string, lineage []string) (release func(), err error) {
	c := &claim{lineage, make(chan struct{})}
	if err := h.join(name, c); err != nil {
		return nil, err
	}
	release = sync.OnceFunc(func() { h.leave(name, c) })
	select {
	case <-c.turn:
		return release, nil
	case <-ctx.Done():
		release()
		return nil, ctx.Err()
	}
}

func (h *Holds) join(name string, c *claim) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.claims >= maxClaims {
		return fmt.Errorf("%d holds are already taken or waiting; try again when some have ended", h.claims)
	}
	if own := h.waitsFor(name, c.lineage, map[string]bool{}); own != "" {
		holder := h.queues[name][0].lineage[0]
		if holder == own {
			return fmt.Errorf("%s is already held by %s, which this command is part of, so waiting would never end; "+
				"run the command directly", name, own)
		}
		return fmt.Errorf("%s is held by %s, which waits for something that %s holds, so neither would ever end; "+
			"take holds in the same order", name, holder, own)
	}
	if h.queues == nil {
		h.queues = map[string][]*claim{}
	}
	h.queues[name] = append(h.queues[name], c)
	h.claims++
	if len(h.queues[name]) == 1 {
		close(c.turn)
	}
	return nil
}

// waitsFor returns the member of lineage that must let go of something before name can be free, or "".
func (h *Holds) waitsFor(name string, lineage []string, seen map[string]bool) string {
	if seen[name] || len(h.queues[name]) == 0 {
		return ""
	}
	seen[name] = true
	holder := h.queues[name][0].lineage[0]
	if slices.Contains(lineage, holder) {
		return holder
	}
	for other, queue := range h.queues {
		if slices.ContainsFunc(queue[1:], func(c *claim) bool { return slices.Contains(c.lineage, holder) }) {
			if found := h.waitsFor(other, lineage, seen); found != "" {
				return found
			}
		}
	}
	return ""
}

func (h *Holds) leave(name string, c *claim) {
	h.mu.Lock()
	defer h.mu.Unlock()
	held := h.queues[name][0] == c
	h.queues[name] = slices.DeleteFunc(h.queues[name], func(other *claim) bool { return other == c })
	h.claims--
	if len(h.queues[name]) == 0 {
		delete(h.queues, name)
	} else if held {
		close(h.queues[name][0].turn)
	}
}

// section is the part of <now> that says who holds what, and who waits.
func (h *Holds) section(context.Context, kernel.Situation) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(h.queues)) {
		var names []string
		for _, c := range h.queues[name] {
			names = append(names, c.lineage[0])
		}
		line := fmt.Sprintf("Hold %s: %s has it", quote.Line(name, 64), names[0])
		if len(names) > 1 {
			line += "; waiting: " + quote.Line(strings.Join(names[1:], ", "), 120)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
