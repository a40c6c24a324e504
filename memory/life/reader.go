package life

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/stream"
)

// Reader is a built-in thinker that has a model read the life: recap, or distill.
// It runs beside the mind and never holds it.
type Reader struct {
	Name string
	// Window is how many tokens it can send besides its instructions. on is false while it is switched off.
	Window func() (tokens int, on bool)
	// Ask makes one model call under its instructions, and returns the reply without its reasoning.
	Ask func(ctx context.Context, input string) (string, error)

	failing atomic.Pointer[string]
	// shrunk is how many times the input has been halved after an overflow.
	shrunk atomic.Int32
}

// Room is how many tokens of input one call takes, or 0 while the thinker is switched off.
func (r *Reader) Room() int {
	const wrapper, least, most = 200, 600, 30_000
	window, on := r.Window()
	if !on {
		return 0
	}
	return max(min(window-wrapper, most)>>r.shrunk.Load(), least)
}

// Warnings says so while the thinker is failing.
func (r *Reader) Warnings() []string {
	if warning := r.failing.Load(); warning != nil {
		return []string{*warning}
	}
	return nil
}

// OnEvents calls step for as long as it finds work, and again after events of these
// types, until ctx ends. It waits for the budget, and backs off after a failure,
// of which it records the first. loss says what a failure means.
func (r *Reader) OnEvents(ctx context.Context, s *stream.Stream, loss string, step func(context.Context) (worked bool, err error), types ...string) {
	failures := 0
	s.OnEvents(ctx, func(ctx context.Context) (never time.Time, _ error) {
		worked, err := step(ctx)
		if refusal, ok := errors.AsType[*budget.Refusal](err); ok {
			return refusal.Until, nil
		}
		if err != nil && ctx.Err() == nil {
			if failed(err, model.Overflow) && r.shrunk.Load() < 4 {
				r.shrunk.Add(1)
			}
			warning := fmt.Sprintf("%s %s and it will try again: %v", r.Name, loss, err)
			r.failing.Store(&warning)
			if failures == 0 {
				s.Report(s.Record(event.Event{Type: event.Error, Actor: r.Name, Text: warning}))
			}
			clock.Wait(ctx, s.Clock(), clock.Backoff(2*time.Second, 30*time.Minute, failures), nil)
			failures++
			return s.Clock().Now(), nil
		}
		failures = 0
		r.failing.Store(nil)
		if worked {
			return s.Clock().Now(), nil
		}
		return never, nil
	}, append(budget.Lifts(), types...)...)
}

func failed(err error, kind model.Failure) bool {
	failure, ok := errors.AsType[*model.Error](err)
	return ok && failure.Kind == kind
}

// Read returns what the model makes of a transcript, with some words before and after it. Lines that
// the provider refuses to read are found by halving and left out, so that one cannot hold up all later work.
func (r *Reader) Read(ctx context.Context, before, transcript, after string) (reply string, err error) {
	refuses := func(lines []string) bool {
		reply, err = r.Ask(ctx, before+"<events>\n"+strings.Join(lines, "")+"</events>"+after)
		return failed(err, model.Rejected)
	}
	const mostLeftOut = 3
	lines := slices.Collect(strings.Lines(transcript))
	for left := 0; refuses(lines); left++ {
		if refuses(nil) || err != nil {
			return "", err // the fault is not in the events
		}
		if left == mostLeftOut {
			return "The model's provider refuses to read these events.", nil
		}
		bad := sort.Search(len(lines)-1, func(i int) bool { return refuses(lines[:i+1]) })
		lines = slices.Delete(lines, bad, bad+1)
	}
	return reply, err
}
