package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/mull-agent/mull/cmd/trial"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

const (
	youngEvents = 1000
	// The first steps of a round start the sandbox, and are not counted.
	warmSteps, steps, messages = 5, 30, 5
)

type samples []time.Duration

// ms is the median, in milliseconds.
func (s samples) ms() float64 { return slices.Sorted(slices.Values(s))[len(s)/2].Seconds() * 1000 }

// timings are the samples of one home.
type timings struct {
	start, step, call, hear, bash, sync samples
	residentMB                          float64
}

func (b bench) speed(ctx context.Context) ([]row, error) {
	all, err := b.time(ctx, youngEvents)
	if err != nil {
		return nil, err
	}
	t := all[0]
	against := func(measure string, s samples, must, goal float64) row {
		return row{measure: measure, format: "%.1f× bare bash", value: s.ms() / t.bash.ms(), must: must, goal: goal,
			note: fmt.Sprintf("%.1f ms; bare bash %.2f ms; one sync %.2f ms", s.ms(), t.bash.ms(), t.sync.ms())}
	}
	return []row{
		against("A reply with a block → the next request, durable", t.step, 6, 2),
		against("The same, with a `mull` call in the block", t.call, 7, 4),
		against("Starting `mull send` → the request that holds it", t.hear, 10, 5),
	}, nil
}

func (b bench) age(ctx context.Context) ([]row, error) {
	all, err := b.time(ctx, youngEvents, b.events)
	if err != nil {
		return nil, err
	}
	young, old := all[0], all[1]
	against := func(what string, young, old samples) row {
		return row{measure: fmt.Sprintf("%s at %d events against %d", what, b.events, youngEvents), format: "%.2f×",
			value: old.ms() / young.ms(), must: 1.2, goal: 1,
			note: fmt.Sprintf("%.1f ms against %.1f ms", old.ms(), young.ms())}
	}
	return []row{
		against("A step", young.step, old.step),
		against("`mull send`", young.hear, old.hear),
		against("Start-up to the first request", young.start, old.start),
		{measure: fmt.Sprintf("The daemon's resident memory at %d events", b.events), format: "%.0f MB",
			value: old.residentMB, must: 50, goal: 30,
			note: fmt.Sprintf("the most after any round; %.0f MB at %d", young.residentMB, youngEvents)},
	}, nil
}

// time measures a home of each size. They take turns, a round at a time.
func (b bench) time(ctx context.Context, sizes ...int) (all []timings, err error) {
	var homes []*trial.Mull
	defer func() {
		for _, m := range homes {
			err = errors.Join(err, m.Close())
		}
	}()
	for _, size := range sizes {
		m, err := b.aged(ctx, size, "")
		if err != nil {
			return nil, err
		}
		homes = append(homes, m)
	}
	all = make([]timings, len(homes))
	for round := range b.rounds {
		for i, m := range homes {
			if err := all[i].round(ctx, m, round); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

func (t *timings) round(ctx context.Context, m *trial.Mull, round int) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	mind, began := newPuppet(ctx, m), time.Now()
	if err := m.Start(ctx); err != nil {
		return err
	}
	r, err := mind.next(ctx)
	if err != nil {
		return err
	}
	t.start = append(t.start, r.Arrived.Sub(began))
	if err := t.steps(ctx, m, mind, round); err != nil {
		return err
	}
	if err := t.calls(ctx, mind, round); err != nil {
		return err
	}
	mind.reply(ctx, "Done.")
	for range messages {
		if err := t.message(ctx, m, mind); err != nil {
			return err
		}
	}
	time.Sleep(200 * time.Millisecond) // for the last answer to be stored
	used, err := m.Footprint()
	t.residentMB = max(t.residentMB, used.ResidentMB)
	return errors.Join(err, m.Stop(syscall.SIGTERM))
}

// message times one message to a resting mind, and answers it.
func (t *timings) message(ctx context.Context, m *trial.Mull, mind *puppet) error {
	time.Sleep(200 * time.Millisecond)
	began := time.Now()
	if _, err := m.Send(ctx, event.Owner, "hello"); err != nil {
		return err
	}
	r, err := mind.next(ctx)
	if err != nil || len(r.Open) != 1 {
		return errors.Join(err, errors.New("the request after a message does not hold it"))
	}
	t.hear = append(t.hear, r.Arrived.Sub(began))
	mind.reply(ctx, modeltest.Echo(r).Text)
	return nil
}

func (t *timings) steps(ctx context.Context, m *trial.Mull, mind *puppet, round int) error {
	for n := range warmSteps + steps {
		r, err := mind.answer(ctx, modeltest.Block(fmt.Sprintf("echo step %d.%d", round, n)))
		if err = errors.Join(err, ranBlock(r, fmt.Sprintf("step %d.%d", round, n)), t.floors(ctx, m.Home)); err != nil {
			return err
		}
		if n >= warmSteps {
			t.step = append(t.step, r.Arrived.Sub(*mind.left.Load()))
		}
	}
	return nil
}

// calls times steps whose block asks the kernel something.
func (t *timings) calls(ctx context.Context, mind *puppet, round int) error {
	for n := range steps {
		words := fmt.Sprintf("call %d.%d", round, n)
		r, err := mind.answer(ctx, modeltest.Block("mull job list 2>/dev/null && echo "+words))
		if err = errors.Join(err, ranBlock(r, words)); err != nil {
			return err
		}
		t.call = append(t.call, r.Arrived.Sub(*mind.left.Load()))
	}
	return nil
}

// floors times what no harness can do without: starting bash, and syncing an appended line.
func (t *timings) floors(ctx context.Context, dir string) error {
	began := time.Now()
	if _, err := exec.CommandContext(ctx, "bash", "-c", "echo step").Output(); err != nil {
		return err
	}
	t.bash = append(t.bash, time.Since(began))
	f, err := os.OpenFile(filepath.Join(dir, "sync-probe"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	began = time.Now()
	_, err = f.Write(make([]byte, 400))
	err = errors.Join(err, f.Sync())
	t.sync = append(t.sync, time.Since(began))
	return errors.Join(err, f.Close())
}
