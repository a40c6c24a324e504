// Package forget erases a memory from everywhere in a home that it has reached.
//
// The tombstone is written first, and holds what to look for until the last
// step erases that too. Every step can be repeated, so an erasure that is cut
// short is finished by the next. The stream's chain still verifies afterwards.
package forget

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory"
)

// finished is the type of the event that closes the tombstone in its Re.
const finished = "forget-finished"

// Options are the places that forget reaches.
type Options struct {
	Stream     *stream.Stream
	Index      *index.Index
	Memory     *memory.Store
	Mind, Desk files.Folder
	// History passes every past version of each of the mind's files through rewrite, and drops those for which it gives nil.
	History func(ctx context.Context, rewrite func(path string, content []byte) []byte) error
	// Reread drops what the process has cached of the stream's text.
	Reread func()
	// Archives lists the exports and earlier homes that are known of, which forget does not change.
	Archives  func() []string
	Decisions *decision.Pending
	Notifier  decision.Notifier
}

// Eraser forgets. It is safe for concurrent use.
type Eraser struct {
	Options
	working sync.Mutex
	pending *stream.Fold[[]int64]
}

// New adds the fold of unfinished erasures to the stream.
func New(opts Options) *Eraser {
	x := &Eraser{Options: opts}
	x.pending = stream.NewFold(opts.Stream, "forgetting", func(pending *[]int64, e event.Event) {
		switch e.Type {
		case memory.Forgotten:
			*pending = append(*pending, e.Seq)
		case finished:
			*pending = slices.DeleteFunc(*pending, func(seq int64) bool { return slices.Contains(e.Re, seq) })
		}
	})
	opts.Decisions.Handle(kind, x.decided)
	return x
}

// Pending returns the tombstones whose erasure has not finished.
func (x *Eraser) Pending() []int64 {
	return stream.View(x.pending, func(pending *[]int64) []int64 { return slices.Clone(*pending) })
}

// Request says what to forget.
type Request struct {
	// ID is a memory's id, or "event:SEQ".
	ID     string
	Reason string
	// Also lists further words or phrases to erase wherever they occur.
	Also []string
}

// wanted is what to look for, and the Detail of an unfinished tombstone.
type wanted struct {
	ID       string   `json:"id"`
	Source   int64    `json:"source,omitempty"`
	Passages []string `json:"passages"`
	Also     []string `json:"also,omitempty"`
}

func (x *Eraser) wanted(r Request) (wanted, error) {
	w := wanted{ID: r.ID, Source: memory.EventOf(r.ID), Also: r.Also}
	if w.Source > x.Stream.Last() {
		return w, fmt.Errorf("there is no event %d; `mull log` shows the ids", w.Source)
	} else if w.Source > 0 {
		e, err := x.Stream.Get(w.Source)
		w.Passages = []string{text.Head(e.Text, memory.MaxText/4)}
		return w, err
	}
	d, err := x.Memory.Read(r.ID)
	if err != nil {
		return w, err
	}
	w.Passages = []string{d.Text}
	if seq := memory.EventOf(d.Source); seq > 0 && seq <= x.Stream.Last() {
		e, err := x.Stream.Get(seq)
		if err != nil {
			return w, err
		}
		// An imported source is an event of some other stream.
		if drawn := drawnOn(e.Text, d.Text); len(drawn) > 0 || !d.FromImport() {
			w.Source, w.Passages = seq, append(w.Passages, drawn...)
		}
	}
	return w, nil
}

// tombstone returns the event that starts an erasure. Finish does the rest.
func (x *Eraser) tombstone(r Request) (event.Event, error) {
	w, err := x.wanted(r)
	all := wanted{Passages: w.Passages, Also: append(loneWords(w.Passages), w.Also...)}
	return event.Event{
		Type: memory.Forgotten, Actor: event.Owner, Data: event.Pack(memory.Ref{ID: r.ID}),
		Text: newQuotes(all).redact(r.Reason), Detail: event.Pack(w),
	}, err
}

// Plan is what an erasure takes.
type Plan struct {
	ID string `json:"id"`
	// Source is the event that goes whole. Quotations are the events that lose some words.
	Source     int64   `json:"source,omitempty"`
	Quotations []int64 `json:"quotations"`
	Summaries  []int64 `json:"summaries"`
	// Removed and Redacted are files, by their paths in the home.
	Removed  []string `json:"removed"`
	Redacted []string `json:"redacted"`
	// Kept are words that might give it away, but stay because they have other uses.
	Kept []string `json:"kept,omitempty"`
	// Unreached are the archives that may still hold it.
	Unreached []string `json:"unreached,omitempty"`
}

// Preview returns what Forget would take, and changes nothing.
func (x *Eraser) Preview(ctx context.Context, r Request) (Plan, error) {
	w, err := x.wanted(r)
	if err != nil {
		return Plan{}, err
	}
	e := x.begin(w, true)
	if err = e.weigh(ctx, w); err == nil {
		err = errors.Join(e.scan(ctx, 1), e.files())
	}
	return e.Plan, err
}

// Forget erases a memory or an event. To repeat it, finished or not, is no error.
func (x *Eraser) Forget(ctx context.Context, r Request) (Plan, error) {
	if err := x.Finish(ctx); err != nil {
		return Plan{}, err
	}
	tombstone, err := x.tombstone(r)
	if errors.Is(err, memory.ErrUnknown) {
		if why, unknown := x.Memory.Excluded(ctx, r.ID); unknown == nil && why == memory.Forgotten {
			return x.begin(wanted{ID: r.ID}, true).Plan, nil
		}
	}
	if err != nil {
		return Plan{}, err
	}
	x.working.Lock()
	defer x.working.Unlock()
	stored, err := x.Stream.Append(tombstone)
	if err != nil {
		return Plan{}, err
	}
	return x.erase(ctx, stored[0])
}

// Finish carries out every erasure that has begun.
func (x *Eraser) Finish(ctx context.Context) error {
	x.working.Lock()
	defer x.working.Unlock()
	for _, seq := range x.Pending() {
		tombstone, err := x.Stream.Get(seq)
		if err == nil {
			_, err = x.erase(ctx, tombstone)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
