// Package logs is the log/slog handler of an open home.
//
// A record at the level Error is a problem. It is printed, and status shows it
// for a while, so the agent can read it. Any other record is only printed, so it
// may quote what only the owner should see. Secrets are removed from both.
package logs

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/clock"
)

const (
	keptProblems = 5
	// repeatAfter is how long a problem that keeps happening goes without being printed again.
	repeatAfter = time.Minute
	// shownFor is how long status shows a problem after it was last printed.
	shownFor = 10 * time.Minute
)

// Problem logs an error that background work has nobody to return to. It
// ignores nil, and work that was only cancelled.
func Problem(log *slog.Logger, err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		log.Error(err.Error())
	}
}

// Output prints records as plain lines, and remembers the latest problems.
type Output struct {
	print func(line string)
	note  func(line string)
	scrub func(string) string
	clock clock.Clock

	mu       sync.Mutex
	problems []problem
}

type problem struct {
	text    string
	printed time.Time
}

// New returns an Output that passes each line through scrub, and then to printLine.
// If note is not nil, the lines that are not problems go there instead.
func New(printLine, note func(string), scrub func(string) string, c clock.Clock) *Output {
	if note == nil {
		note = printLine
	}
	return &Output{print: printLine, note: note, scrub: scrub, clock: c}
}

// Logger returns a logger that writes to o.
func (o *Output) Logger() *slog.Logger { return slog.New(handler{output: o}) }

// Problems returns the problems of the last few minutes, oldest first.
func (o *Output) Problems() (texts []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range o.problems {
		if o.clock.Now().Sub(p.printed) < shownFor {
			texts = append(texts, p.text)
		}
	}
	return texts
}

// Clear drops the problems, which may quote text that has since been forgotten.
func (o *Output) Clear() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.problems = nil
}

// remember keeps a problem, and reports whether it is due to be printed.
func (o *Output) remember(text string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := o.clock.Now()
	if i := slices.IndexFunc(o.problems, func(old problem) bool { return old.text == text }); i >= 0 {
		if now.Sub(o.problems[i].printed).Abs() < repeatAfter {
			return false
		}
		o.problems = slices.Delete(o.problems, i, i+1)
	}
	o.problems = append(o.problems, problem{text, now})
	if len(o.problems) > keptProblems {
		o.problems = o.problems[1:]
	}
	return true
}

// handler writes a record as its message, followed by any attributes as key=value.
type handler struct {
	output *Output
	attrs  []slog.Attr
}

func (handler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h handler) Handle(_ context.Context, r slog.Record) error {
	line := r.Message
	for _, attr := range slices.Concat(h.attrs, slices.Collect(r.Attrs)) {
		line += " " + attr.String()
	}
	line = h.output.scrub(line)
	if r.Level < slog.LevelError {
		h.output.note(line)
	} else if h.output.remember(line) {
		h.output.print(line)
	}
	return nil
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.output, slices.Concat(h.attrs, attrs)}
}

// WithGroup ignores the group, since the lines are flat.
func (h handler) WithGroup(string) slog.Handler { return h }
