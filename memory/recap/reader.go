package recap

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
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory/life"
)

// Thinkers holds the definitions of the built-in thinkers.
type Thinkers interface {
	// Builtin returns a thinker's instructions, the role of its model, and whether it may run.
	Builtin(name string) (prompt, role string, on bool)
}

// Reader has a model read past events for a built-in thinker: recap, or distill.
// It runs beside the mind, which never waits for it.
type Reader struct {
	k        *kernel.Kernel
	name     string
	thinkers Thinkers

	// warning is set while the thinker is failing.
	warning atomic.Pointer[string]
	// halvings is how many times the input has been halved after it overflowed the model's window.
	halvings atomic.Int32
	// narrowed, if not 0, is the most input for the next call, since the last reply was cut off, declined or empty.
	narrowed atomic.Int64
}

const (
	maxHalvings = 4

	firstBackoff   = 2 * time.Second
	longestBackoff = 30 * time.Minute
)

// NewReader returns the reader for the thinker of this name.
func NewReader(k *kernel.Kernel, name string, thinkers Thinkers) *Reader {
	return &Reader{k: k, name: name, thinkers: thinkers}
}

// Room is how many tokens of input one call takes, or 0 while the thinker is switched off.
func (r *Reader) Room() int {
	const wrapperTokens, least, most = 200, 600, 30_000
	prompt, role, on := r.thinkers.Builtin(r.name)
	if !on {
		return 0
	}
	room := min(r.k.Window(role)-text.Tokens(prompt)-wrapperTokens, most)
	room >>= r.halvings.Load()
	if narrowed := int(r.narrowed.Load()); narrowed != 0 {
		room = min(room, narrowed)
	}
	return max(room, least)
}

// Warnings returns the thinker's last error, while it is failing.
func (r *Reader) Warnings() []string {
	if warning := r.warning.Load(); warning != nil {
		return []string{*warning}
	}
	return nil
}

// A Step does one piece of a thinker's work, and reports whether there was any to do.
type Step func(context.Context) (worked bool, err error)

// OnEvents calls step for as long as it finds work, and again after events of these
// types, until ctx ends. It waits for the budget, and backs off after a failure.
// consequence tells the owner what a failure means.
func (r *Reader) OnEvents(ctx context.Context, consequence string, step Step, types ...string) {
	failures := 0
	r.k.Stream.OnEvents(ctx, func(ctx context.Context) (time.Time, error) {
		worked, err := step(ctx)
		if refusal, ok := errors.AsType[*budget.Refusal](err); ok {
			return refusal.Until, nil
		}
		if err != nil && ctx.Err() == nil {
			r.handleFailure(ctx, err, consequence, failures)
			failures++
			return r.k.Clock.Now(), nil
		}
		failures = 0
		r.warning.Store(nil)
		if worked {
			return r.k.Clock.Now(), nil
		}
		return time.Time{}, nil
	}, append(budget.Lifts(), types...)...)
}

// handleFailure warns of an error and backs off. Only the first of several in a row goes into the stream.
func (r *Reader) handleFailure(ctx context.Context, err error, consequence string, earlierFailures int) {
	if model.FailureOf(err) == model.Overflow && r.halvings.Load() < maxHalvings {
		r.halvings.Add(1)
	}
	warning := fmt.Sprintf("%s %s and it will try again: %v", r.name, consequence, err)
	r.warning.Store(&warning)
	if earlierFailures == 0 {
		r.k.Report(r.k.Stream.Record(event.Event{Type: event.Error, Actor: r.name, Text: warning}))
	}
	clock.Wait(ctx, r.k.Clock, clock.Backoff(firstBackoff, longestBackoff, earlierFailures), nil)
}

// Read returns the model's reply to a transcript, with some words before and after it.
// Lines that the provider refuses to read are found by bisection and left out, so that
// one of them cannot hold up all later work. Nor can events to which no reply can be had.
func (r *Reader) Read(ctx context.Context, before, transcript, after string) (string, error) {
	const mostLeftOut = 3
	ask := func(lines []string) (string, error) {
		return r.ask(ctx, before+"<events>\n"+strings.Join(lines, "")+"</events>"+after)
	}
	lines := slices.Collect(strings.Lines(transcript))
	for leftOut := 0; ; leftOut++ {
		reply, err := ask(lines)
		if r.keepsLosing(err, text.Tokens(transcript)) {
			if _, err := ask(nil); err != nil {
				return "", err
			}
			return "The model could not sum up these events, though it can others. `mull log` still has them.", nil
		}
		if model.FailureOf(err) != model.Rejected {
			return reply, err
		}
		if _, err := ask(nil); err != nil {
			return "", err // the fault is not in the events
		}
		if leftOut == mostLeftOut {
			return "The model's provider refuses to read these events.", nil
		}
		refused := sort.Search(len(lines)-1, func(i int) bool {
			_, err := ask(lines[:i+1])
			return model.FailureOf(err) == model.Rejected
		})
		lines = slices.Delete(lines, refused, refused+1)
	}
}

// keepsLosing takes note of a call with so many tokens of input. After a lost reply, the next call gets
// fewer events, so that the hard ones come to stand alone. It reports whether they now do.
func (r *Reader) keepsLosing(err error, tokens int) bool {
	const fewEnough = 2000
	if !model.IsUnusable(err) {
		r.narrowed.Store(0)
		return false
	}
	if triedBefore := r.narrowed.Swap(int64(tokens/3+1)) != 0; !triedBefore || tokens > fewEnough {
		return false
	}
	r.narrowed.Store(0)
	return true
}

func (r *Reader) ask(ctx context.Context, input string) (string, error) {
	prompt, role, _ := r.thinkers.Builtin(r.name)
	charge := budget.Charge{Thinker: r.name, Cause: event.Upkeep}
	return r.k.Ask(ctx, role, charge, prompt, model.Part{Text: input})
}

// Transcript writes out what the mind saw of a span, one escaped line an event,
// up to about tokens. It returns the part of the span that it covers.
func (r *Reader) Transcript(span life.Span, tokens int) (string, life.Span, error) {
	var out strings.Builder
	covered := life.Span{First: span.First, Since: span.Since}
	zone := r.k.Zone()
	left := tokens
	for e, err := range r.k.Stream.Scan(span.First) {
		if err != nil {
			return "", life.Span{}, err
		}
		line := transcribe(e, tokens/4, zone)
		left -= text.Tokens(line)
		if e.Seq > span.Last || (left < 0 && out.Len() > 0) {
			break
		}
		out.WriteString(line)
		covered.Last = e.Seq
		covered.Until = e.Time
	}
	return out.String(), covered, nil
}

// transcribe returns an event's line, with at most maxTokens of its text, or "" if the mind did not see it.
func transcribe(e event.Event, maxTokens int, zone *time.Location) string {
	label, tokens := describe(e)
	if label == "" || e.Branch != event.Mind || e.Text == "" {
		return ""
	}
	if e.Exit != nil {
		label += fmt.Sprintf(" (exit %d)", *e.Exit)
	}
	words := strings.Join(strings.Fields(text.Clip(e.Text, min(tokens, maxTokens))), " ")
	when := e.Time.In(zone).Format("Mon 2006-01-02 15:04")
	return quote.Escape(fmt.Sprintf("#%d %s %s: %s\n", e.Seq, when, label, words))
}

// describe labels an event, and says how many tokens of it are worth reading.
// What people and the mind said to each other gets the most.
func describe(e event.Event) (label string, tokens int) {
	switch e.Type {
	case event.Message:
		return e.From + " wrote", 1500
	case event.Say, event.Notice:
		return "I told " + e.To, 800
	case event.Thought:
		return "I thought", 300
	case event.Observation:
		return "observed from " + e.Origin, 300
	case event.Command:
		return "I ran", 100
	case event.Output, event.Error:
		return e.Type, 100
	}
	return "", 0
}
