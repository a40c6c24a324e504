package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/mull-agent/mull/cmd/trial"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

func (b bench) rest(ctx context.Context) (_ []row, err error) {
	m, err := b.New(filepath.Join(b.Dir, "rest"), longRests)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, m.Close()) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if _, err := new(timings).warm(ctx, m); err != nil {
		return nil, err
	}
	before, err := m.Footprint()
	if err != nil {
		return nil, err
	}
	select {
	case <-time.After(b.resting):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	after, err := m.Footprint()
	return []row{{
		measure: "CPU while resting", format: "%.3f s a minute",
		value: (after.CPU - before.CPU).Seconds() / b.resting.Minutes(), must: 0.05,
		note: fmt.Sprintf("the daemon over %v, with its sandbox up, counted in ticks of 0.01 s", b.resting),
	}}, err
}

// warm starts the daemon, works it a little, and leaves it resting.
func (t *timings) warm(ctx context.Context, m *trial.Mull) (*puppet, error) {
	mind := newPuppet(ctx, m)
	if err := m.Start(ctx); err != nil {
		return nil, err
	}
	if _, err := mind.next(ctx); err != nil {
		return nil, err
	}
	if err := t.steps(ctx, m, mind, 0); err != nil {
		return nil, err
	}
	mind.reply(ctx, "Done.")
	time.Sleep(2 * time.Second) // for the index to catch up
	return mind, nil
}

func (b bench) prefix(ctx context.Context) (_ []row, err error) {
	m, err := b.New(filepath.Join(b.Dir, "prefix"), longRests)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, m.Close()) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	mind := newPuppet(ctx, m)
	if err := m.Start(ctx); err != nil {
		return nil, err
	}
	last, err := mind.next(ctx)
	if err != nil {
		return nil, err
	}
	var same, total, largest int
	for n := 100; n < 100+b.turns; n++ {
		r, err := mind.answer(ctx, modeltest.Block(fmt.Sprintf("seq %d000 %d080", n, n)))
		if err = errors.Join(err, ranBlock(r, fmt.Sprint(n))); err != nil {
			return nil, err
		}
		same, total, largest, last = same+shared(last.Text, r.Text), total+len(r.Text), max(largest, len(r.Text)), r
	}
	return []row{{
		measure: fmt.Sprintf("Prompt bytes shared with the previous request, over %d turns", b.turns), format: "%.1f%%",
		value: 100 * float64(same) / float64(total), must: 96, goal: 98, higherIsBetter: true,
		note: fmt.Sprintf("the largest prompt was %d kB", largest/1000),
	}}, nil
}

// shared is the length of the common prefix.
func shared(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// idleReport is how the simulation hands over its figures.
const idleReport = "an idle day: $%f in %d thoughts, from a prompt of %d tokens"

func (b bench) idle(ctx context.Context) ([]row, error) {
	var out strings.Builder
	if err := trial.Simulate(ctx, &out, "cmd/trial/bench", "IdleDay", "-v"); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, &out)
	}
	var usd float64
	var thoughts, tokens int
	report := out.String()[max(strings.Index(out.String(), "an idle day"), 0):]
	_, err := fmt.Sscanf(report, idleReport, &usd, &thoughts, &tokens)
	return []row{{
		measure: "A day in which nothing happens", format: "$%.2f", value: usd, must: 1, goal: 0.50,
		note: fmt.Sprintf("%d thoughts in the 24 hours after the last message, from a prompt of %d tokens",
			thoughts, tokens),
	}}, err
}
