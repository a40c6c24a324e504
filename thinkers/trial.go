package thinkers

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/text"
)

// testPrefix starts the branch of a script that is only being tested.
const testPrefix = "test:"

// Calling returns the thinker whose script a caller's branch belongs to, or "", and whether it is only being tested.
func Calling(branch string) (name string, testing bool) {
	branch, testing = strings.CutPrefix(branch, testPrefix)
	if name, ok := strings.CutPrefix(branch, Origin("")); ok {
		return name, testing
	}
	return "", false
}

// Trial is a run that added nothing to the stream.
type Trial struct {
	Name   string  `json:"name"`
	Wakes  string  `json:"wakes"`
	Events []int64 `json:"events"`
	// Fires is false if nothing would have woken it, in which case it did not run.
	Fires  bool   `json:"fires"`
	Output string `json:"output"`
}

// Test runs a thinker's file as it stands on the latest few events that would wake
// it, or on a made-up one with the sample as its text.
func (r *Runner) Test(ctx context.Context, name, sample string, cause event.Cause) (Trial, error) {
	d, err := r.Library.Get(name)
	if err != nil {
		return Trial{}, err
	}
	if d.Builtin {
		return Trial{}, fmt.Errorf("%s loads, but the kernel gives it its input, so it cannot be fed events; "+
			"`mull prompt` shows what the mind is sent", name)
	}
	trial := Trial{Name: name, Wakes: d.Trigger(), Events: []int64{}}
	events, err := r.trialEvents(ctx, d, sample, cause)
	if err != nil {
		return trial, err
	}
	for _, e := range events {
		trial.Events = append(trial.Events, e.Seq)
	}
	trial.Fires = len(events) > 0 || d.Every > 0
	if trial.Fires {
		trial.Output, err = r.think(ctx, d, testPrefix+Origin(name), batch{events: events, cause: cause})
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	trial.Output = strings.TrimSpace(r.withheld[name] + trial.Output)
	delete(r.withheld, name)
	return trial, err
}

// trialEvents returns the events that a thinker is tested on.
func (r *Runner) trialEvents(
	ctx context.Context, d Definition, sample string, cause event.Cause,
) (events []event.Event, err error) {
	const most = 5
	switch {
	case len(d.On) == 0:
		return nil, nil
	case sample != "":
		madeUp := event.Event{
			Seq: r.k.Stream.Last() + 1, Time: r.now().UTC(), Type: d.On[0],
			Actor: event.Owner, Branch: event.Mind, Cause: cause, Text: sample,
		}
		if madeUp.Type == event.Message {
			madeUp.From = event.Owner
		}
		events = []event.Event{madeUp}
	default:
		events, err = r.k.Index.Find(ctx, index.Query{Types: d.On, Branch: event.Mind})
		if err != nil {
			return nil, err
		}
	}
	events = slices.DeleteFunc(events, func(e event.Event) bool { return !d.wakesOn(e) })
	return events[max(len(events)-most, 0):], nil
}

// Withhold notes, for its Trial, something that a script under test would have added by command.
func (r *Runner) Withhold(name, what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.withheld[name] = text.Head(r.withheld[name]+what+"\n", maxOutputTokens)
}
