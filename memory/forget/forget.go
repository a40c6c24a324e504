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
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory"
)

// Finished is the type of the event that closes the tombstone in its Re.
const Finished = "forget-finished"

// History keeps the past versions of the mind's files.
type History interface {
	// Erase passes every past version of each file through rewrite, and drops those for which it gives nil.
	Erase(ctx context.Context, rewrite func(path string, content []byte) []byte) error
	// Versions visits each past version of each file, with the time since which the mind has held it.
	Versions(ctx context.Context, visit func(path string, content []byte, since time.Time)) error
}

// Options are the places beyond the kernel that may hold what is forgotten.
type Options struct {
	// History is nil in a home that keeps none.
	History History
	// Archives lists the exports and earlier homes that are known of, which forget does not change.
	Archives func() []string
	// Beyond, if set, describes the other places in the home that forget does not search.
	Beyond func() []string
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
	case Finished:
		*pending = slices.DeleteFunc(*pending, func(seq int64) bool { return slices.Contains(e.Re, seq) })
	}
}

// Part carries out the erasures that have begun, and adds /forget.
func (x *Eraser) Part() kernel.Part {
	return kernel.Part{
		Name: "forget",
		Run:  []func(context.Context){x.k.After(x.Finish, memory.Forgotten)},
		Chat: []inbox.Command{
			{Name: "forget", Help: "have me forget something, if the owner agrees", Run: x.chatForget},
		},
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
	// Since is when the text came. What the mind's files held before then stays.
	Since time.Time `json:"since,omitzero"`
}

func (x *Eraser) targetOf(r Request) (target, error) {
	t := target{ID: r.ID, Source: memory.EventOf(r.ID), Also: r.Also}
	if t.Source > x.k.Stream.Last() {
		return t, fmt.Errorf("there is no event %d; `mull log` shows the ids", t.Source)
	}
	if t.Source > 0 {
		e, err := x.k.Stream.Get(t.Source)
		t.Passages = []string{text.Head(e.Text, memory.MaxText/4)}
		t.Since = e.Time
		return t, err
	}
	d, err := x.recaller.Store.Read(r.ID)
	if err != nil {
		return t, err
	}
	t.Passages, t.Since = []string{d.Text}, d.Time
	if seq := memory.EventOf(d.Source); seq > 0 && seq <= x.k.Stream.Last() {
		e, err := x.k.Stream.Get(seq)
		if err != nil {
			return t, err
		}
		// An imported memory may cite an event of some other stream, so this one counts only if it matches.
		drawn := drawnOn(e.Text, d.Text)
		if len(drawn) > 0 || !d.FromImport() {
			t.Source, t.Since = seq, e.Time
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
	// History are the files whose past versions change.
	History []string `json:"history,omitempty"`
	// Kept are words that might give it away, but stay because they are common or came before the source.
	Kept []string `json:"kept,omitempty"`
	// Earlier are the first few events and files that held them before it.
	Earlier []string `json:"earlier,omitempty"`
	// Missed are the places in the home that were not reached, each with the reason.
	Missed []string `json:"missed,omitempty"`
	// Unsearched are the places in the home that forget never looks into.
	Unsearched []string `json:"unsearched,omitempty"`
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
	if err := e.prepare(ctx); err != nil {
		return Plan{}, err
	}
	if err := e.eraseFiles(); err != nil {
		return Plan{}, err
	}
	if err := e.eraseHistory(ctx); err != nil {
		return Plan{}, err
	}
	e.searchDesk()
	return e.plan, nil
}

// Forget erases a memory or an event. To repeat it, finished or not, is no error.
func (x *Eraser) Forget(ctx context.Context, r Request) (Plan, error) {
	if err := x.Finish(ctx); err != nil {
		return Plan{}, err
	}
	mended, err := x.mend()
	if err != nil {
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
	return x.erase(ctx, stored[0], mended)
}

// Finish carries out every erasure that has begun, and tells the owner what it did not reach.
func (x *Eraser) Finish(ctx context.Context) error {
	x.working.Lock()
	defer x.working.Unlock()
	for _, seq := range x.Pending() {
		mended, err := x.mend()
		if err != nil {
			return err
		}
		tombstone, err := x.k.Stream.Get(seq)
		if err != nil {
			return err
		}
		if tombstone.Type != memory.Forgotten {
			mended = append(mended, fmt.Sprintf("event %d, which said what to forget, is lost; forget it again", seq))
		}
		plan, err := x.erase(ctx, tombstone, mended)
		if err == nil && len(plan.Missed) > 0 {
			words := "I was asked to forget something, and could not erase it from:\n- " +
				strings.Join(plan.Missed, "\n- ")
			err = x.k.Inbox.Tell(ctx, event.Owner, "", words)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mend repairs any damage to the stream, and describes it. A damaged line may hold the text, and
// can be erased only once it has been set aside.
func (x *Eraser) mend() (notes []string, err error) {
	report, err := x.k.Stream.Mend()
	for _, damage := range report.Damage {
		notes = append(notes, damage.Place()+"; it was repaired, and what could not be read is lost")
	}
	return notes, err
}
