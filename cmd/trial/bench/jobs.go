package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/mull-agent/mull/cmd/trial"
)

// A load is jobs that keep one home busy.
type load struct {
	name, detail string
	// tables go in the home's config, and start is the arguments of each job's `mull job start`.
	tables string
	start  []string
	jobs   int
}

func (b bench) jobs(ctx context.Context) ([]row, error) {
	return b.under(ctx, load{
		name: "jobs running", jobs: 20, start: []string{"--turns", "100000", "Keep busy"},
		detail: "each job is a sub-mind that takes a turn and runs a block every second",
	})
}

func (b bench) workers(ctx context.Context) ([]row, error) {
	var tables string
	for n := range 4 {
		tables += fmt.Sprintf("\n[[worker]]\nname = 'w%d'\nslots = 8\ncommand = [%q, 'guest']\n", n, b.Binary)
	}
	return b.under(ctx, load{
		name: "jobs on workers", jobs: 100, tables: tables,
		start:  []string{"--on", "any", "-c", "while sleep 1; do echo busy; done"},
		detail: "four workers of 8 slots on this machine, so 32 jobs print a line every second and 68 wait",
	})
}

// under compares how soon two minds hear a message. They take turns, so both meet the jobs' load on the machine.
func (b bench) under(ctx context.Context, l load) (_ []row, err error) {
	var homes [2]*trial.Mull
	for i := range homes {
		if homes[i], err = b.New(filepath.Join(b.Dir, fmt.Sprint("jobs-", l.jobs, "-", i)), longRests+l.tables); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, homes[i].Close()) }()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var minds [2]*puppet
	for i, m := range homes {
		if minds[i], err = new(timings).warm(ctx, m); err != nil {
			return nil, err
		}
	}
	for range l.jobs {
		if _, err := homes[1].Run(ctx, append([]string{"job", "start"}, l.start...)...); err != nil {
			return nil, err
		}
	}
	var all [2]timings
	for range b.rounds * messages {
		for i, m := range homes {
			if err := all[i].message(ctx, m, minds[i]); err != nil {
				return nil, err
			}
		}
	}
	listed, err := homes[1].Run(ctx, "job", "list", "--json")
	if n := strings.Count(string(listed), "\n"); err != nil || n != l.jobs {
		return nil, errors.Join(err, fmt.Errorf("%d jobs ran to the end, not %d", n, l.jobs))
	}
	none, busy := all[0].hear.ms(), all[1].hear.ms()
	return []row{{
		measure: fmt.Sprintf("`mull send` with %d %s against none", l.jobs, l.name), format: "%.2f×",
		value: busy / none, must: 2, goal: 1,
		note: fmt.Sprintf("%.1f ms against %.1f ms; %s", busy, none, l.detail),
	}}, nil
}
