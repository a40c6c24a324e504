// Bench measures the real binary, with an instant priced model on loopback, and
// prints a Markdown table. It fails if a row misses what it must reach.
//
// Times are medians. A bare `bash -c` and a synced write are timed between the
// samples, so that all of them meet the same load.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/cmd/trial"
)

// row is one line of the table.
type row struct {
	measure string
	// format prints the value, the limit that it must meet, and the goal.
	format            string
	value, must, goal float64
	higherIsBetter    bool
	note              string
}

func (r row) holds() bool { return r.value == r.must || (r.value > r.must) == r.higherIsBetter }

// A measurement makes some rows. To add one, list it in measurements.
type measurement struct {
	name string
	take func(bench, context.Context) ([]row, error)
}

func measurements() []measurement {
	return []measurement{
		{"speed", bench.speed}, {"work", bench.work}, {"age", bench.age}, {"jobs", bench.jobs}, {"recall", bench.recall},
		{"workers", bench.workers}, {"pages", bench.pages},
		{"rest", bench.rest}, {"prefix", bench.prefix}, {"idle", bench.idle},
	}
}

type bench struct {
	trial.Setup
	events, items, rounds, turns int
	resting                      time.Duration
	cache                        string
}

func main() {
	var b bench
	var names []string
	for _, m := range measurements() {
		names = append(names, m.name)
	}
	picked := flag.String("rows", strings.Join(names, ","), "what to measure")
	flag.IntVar(&b.events, "events", 1_000_000, "the size of the old home")
	flag.IntVar(&b.items, "items", 100_000, "how many items recall searches; one in twenty is a memory file")
	flag.StringVar(&b.cache, "cache", "", "a folder in which to keep the old home between runs")
	flag.IntVar(&b.rounds, "rounds", 9, "rounds of one start, 30 steps and 5 messages")
	flag.IntVar(&b.turns, "turns", 800, "turns over which to compare prompts")
	flag.DurationVar(&b.resting, "rest", time.Minute, "how long to watch a rest")
	trial.Main(func(ctx context.Context, s trial.Setup) error {
		if b.Setup = s; min(b.events, b.items/20, b.rounds, b.turns-1, int(b.resting)) < 1 {
			return errors.New("sizes must be positive, -turns at least 2 and -items at least 20")
		}
		chosen := strings.Split(*picked, ",")
		if slices.ContainsFunc(chosen, func(name string) bool { return !slices.Contains(names, name) }) {
			return fmt.Errorf("-rows takes any of %s", strings.Join(names, ","))
		}
		return b.table(ctx, chosen)
	})
}

func (b bench) table(ctx context.Context, chosen []string) (missed error) {
	fmt.Println("| Measure | Measured | Must | Goal | Detail |\n|---|---|---|---|---|")
	for _, m := range measurements() {
		if !slices.Contains(chosen, m.name) {
			continue
		}
		rows, err := m.take(b, ctx)
		if err != nil {
			return fmt.Errorf("measuring %s: %w", m.name, err)
		}
		for _, r := range rows {
			fmt.Printf("| %s | "+strings.Repeat(r.format+" | ", 3)+"%s |\n", r.measure, r.value, r.must, r.goal, r.note)
			if !r.holds() {
				missed = errors.Join(missed, fmt.Errorf("missed: %s", r.measure))
			}
		}
	}
	return missed
}
