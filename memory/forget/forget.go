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

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory"
)

// finished is the type of the event that closes the tombstone in its Re.
const finished = "forget-finished"

// History keeps the past versions of the mind's files.
type History interface {
	// Erase passes every past version of each file through rewrite, and drops those for which it gives nil.
	Erase(ctx context.Context, rewrite func(path string, content []byte) []byte) error
}

// Options are the places beyond the kernel that may hold what is forgotten.
type Options struct {
	// History is nil in a home that keeps none.
	History History
	// Archives lists the exports and earlier homes that are known of, which forget does not change.
	Archives func() []string
}

// Eraser forgets. It is safe for concurrent use.
type Eraser struct {
	Options
	k        *kernel.Kernel
	recaller *memory.Recaller
	working  sync.Mutex // held for the whole of an erasure
	pending  *stream.Fold[[]int64]
}

// New adds the fold of unfinished erasures to the stream.
func New(k *kernel.Kernel, recaller *memory.Recaller, opts Options) *Eraser {
	x := &Eraser{Options: opts, k: k, recaller: recaller, pending: stream.NewFold(k.Stream, "forgetting", notePending)}
	k.Decisions.Handle(kind, x.decided)
	return x
}

func notePending(pending *[]int64, e event.Event) {
	switch e.Type {
	case memory.Forgotten:
		*pending = append(*pending, e.Seq)
	case finished:
		*pending = slices.DeleteFunc(*pending, func(seq int64) bool { return slices.Contains(e.Re, seq) })
	}
}

// Part carries out the erasures that have begun, and adds /forget.
func (x *Eraser) Part() kernel.Part {
	return kernel.Part{
		Name:     "forget",
		Run:      []func(context.Context){x.k.After(x.Finish, memory.Forgotten)},
		Chat:     []inbox.Command{{Name: "forget", Help: "ask the owner to erase a memory", Run: x.chatForget}},
		Warnings: x.warnings,
	}
}

func (x *Eraser) warnings() []string {
	if len(x.Pending()) == 0 {
		return nil
	}
	return []string{"forgetting has not finished; it carries on with `mull run` or the next `mull mem forget`"}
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

// target is what to look for, and the Detail of an unfinished tombstone.
type target struct {
	ID       string   `json:"id"`
	Source   int64    `json:"source,omitempty"`
	Passages []string `json:"passages"`
	Also     []string `json:"also,omitempty"`
}

func (x *Eraser) targetOf(r Request) (target, error) {
	t := target{ID: r.ID, Source: memory.EventOf(r.ID), Also: r.Also}
	if t.Source > x.k.Stream.Last() {
		return t, fmt.Errorf("there is no event %d; `mull log` shows the ids", t.Source)
	}
	if t.Source > 0 {
		e, err := x.k.Stream.Get(t.Source)
		t.Passages = []string{text.Head(e.Text, memory.MaxText/4)}
		return t, err
	}
	d, err := x.recaller.Store.Read(r.ID)
	if err != nil {
		return t, err
	}
	t.Passages = []string{d.Text}
	if seq := memory.EventOf(d.Source); seq > 0 && seq <= x.k.Stream.Last() {
		e, err := x.k.Stream.Get(seq)
		if err != nil {
			return t, err
		}
		// An imported memory may cite an event of some other stream, so this one counts only if it matches.
		drawn := drawnOn(e.Text, d.Text)
		if len(drawn) > 0 || !d.FromImport() {
			t.Source = seq
			t.Passages = append(t.Passages, drawn...)
		}
	}
	return t, nil
}

// tombstone returns the event that starts an erasure. Finish does the rest.
func (x *Eraser) tombstone(r Request) (event.Event, error) {
	t, err := x.targetOf(r)
	all := target{Passages: t.Passages, Also: append(loneWords(t.Passages), t.Also...)}
	return event.Event{
		Type: memory.Forgotten, Actor: event.Owner, Data: event.Pack(memory.Ref{ID: r.ID}),
		Text: newQuotes(all).redact(r.Reason), Detail: event.Pack(t),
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
	t, err := x.targetOf(r)
	if err != nil {
		return Plan{}, err
	}
	e := x.newErasure(t)
	e.dry = true
	if err := e.addLoneWords(ctx); err != nil {
		return Plan{}, err
	}
	if err := e.scan(ctx, 1); err != nil {
		return Plan{}, err
	}
	if err := e.eraseFiles(); err != nil {
		return Plan{}, err
	}
	return e.plan, nil
}

// Forget erases a memory or an event. To repeat it, finished or not, is no error.
func (x *Eraser) Forget(ctx context.Context, r Request) (Plan, error) {
	if err := x.Finish(ctx); err != nil {
		return Plan{}, err
	}
	tombstone, err := x.tombstone(r)
	if errors.Is(err, memory.ErrUnknown) {
		why, err := x.recaller.Store.Excluded(ctx, r.ID)
		if err == nil && why == memory.Forgotten {
			return x.newPlan(target{ID: r.ID}), nil
		}
	}
	if err != nil {
		return Plan{}, err
	}
	x.working.Lock()
	defer x.working.Unlock()
	stored, err := x.k.Stream.Append(tombstone)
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
		tombstone, err := x.k.Stream.Get(seq)
		if err != nil {
			return err
		}
		if _, err := x.erase(ctx, tombstone); err != nil {
			return err
		}
	}
	return nil
}
