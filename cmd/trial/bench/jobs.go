package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/mull-agent/mull/cmd/trial"
)

const runningJobs = 20

// jobs compares how soon two minds hear a message. They take turns, so both meet the jobs' load on the machine.
func (b bench) jobs(ctx context.Context) (_ []row, err error) {
	var homes [2]*trial.Mull
	for i := range homes {
		if homes[i], err = b.New(filepath.Join(b.Dir, fmt.Sprint("jobs-", i)), longRests); err != nil {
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
	for n := range runningJobs {
		goal := fmt.Sprint("Keep busy, number ", n)
		if _, err := homes[1].Run(ctx, "job", "start", "--turns", "100000", goal); err != nil {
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
	if n := strings.Count(string(listed), "\n"); err != nil || n != runningJobs {
		return nil, errors.Join(err, fmt.Errorf("%d jobs ran to the end, not %d", n, runningJobs))
	}
	none, busy := all[0].hear.ms(), all[1].hear.ms()
	return []row{{
		measure: fmt.Sprintf("`mull send` with %d jobs running against none", runningJobs), format: "%.2f×",
		value: busy / none, must: 2, goal: 1,
		note: fmt.Sprintf("%.1f ms against %.1f ms; "+
			"each job is a sub-mind that takes a turn and runs a block every second", busy, none),
	}}, nil
}
