package forget

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/memory/life"
)

// erasure is one pass over the home.
type erasure struct {
	k      *kernel.Kernel
	eraser *Eraser
	target target
	quotes quotes
	// plan is what has been found so far.
	plan Plan
	// remaining is what stays of each event's text.
	remaining map[int64]string
	// copies are the files on the desk that hold erased events or their attachments.
	copies []string
	// dry leaves files alone.
	dry bool
}

func (x *Eraser) newPlan(t target) Plan {
	return Plan{
		ID: t.ID, Source: t.Source, Unreached: x.Archives(),
		Quotations: []int64{}, Summaries: []int64{}, Removed: []string{}, Redacted: []string{},
	}
}

func (x *Eraser) newErasure(t target) *erasure {
	return &erasure{
		k: x.k, eraser: x, target: t, quotes: newQuotes(t), plan: x.newPlan(t), remaining: map[int64]string{},
	}
}

// erase carries out the erasure that a tombstone began.
func (x *Eraser) erase(ctx context.Context, tombstone event.Event) (Plan, error) {
	e := x.newErasure(event.Unpack[target](tombstone.Detail))
	if !tombstone.Erased { // erasing the tombstone is the last step
		if err := e.run(ctx, tombstone); err != nil {
			return e.plan, fmt.Errorf("forgetting has not finished, and carries on when it is run again: %w", err)
		}
	}
	x.k.Parts.Erased()
	done := event.Event{Type: finished, Re: []int64{tombstone.Seq}}
	return e.plan, x.k.Stream.Record(done, event.Event{Type: life.Redo})
}

func (e *erasure) run(ctx context.Context, tombstone event.Event) error {
	began := e.k.Stream.Last()
	steps := []func() error{
		func() error { return e.addLoneWords(ctx) },
		func() error { return e.scan(ctx, 1) },
		e.eraseFiles, // before the events that name some of them
		e.eraseEvents,
		func() error { return e.eraseHistory(ctx) },
		func() error { return e.scan(ctx, began+1) }, // the mind may have quoted it again meanwhile
		e.eraseEvents,
		func() error {
			return e.k.Stream.EraseAside(func(data []byte) []byte { return []byte(e.quotes.redact(string(data))) })
		},
		func() error { return e.k.Index.Rebuild(ctx) },
		func() error { return e.eraser.recaller.Store.Sweep(ctx) },
		func() error { return e.k.Stream.Erase(map[int64]string{tombstone.Seq: tombstone.Text}) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (e *erasure) eraseHistory(ctx context.Context) error {
	if e.eraser.History == nil {
		return nil
	}
	return e.eraser.History.Erase(ctx, e.rewrite)
}

// scan finds the events to erase, from one on.
func (e *erasure) scan(ctx context.Context, from int64) error {
	// An erased event's text is stored in its line, which has a limit.
	const keptTokens = 50_000
	pending := e.eraser.Pending()
	touched := slices.Collect(maps.Keys(e.remaining))
	for ev, err := range e.k.Stream.Scan(from) {
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, seen := e.remaining[ev.Seq]; seen || slices.Contains(pending, ev.Seq) {
			continue
		}
		quoted, err := e.quotedIn(ev)
		switch {
		case err != nil:
			return err
		case ev.Seq == e.target.Source:
			e.remaining[ev.Seq] = memory.Erasure
			e.copies = append(e.copies, copiesOf(ev)...)
		case ev.Type == life.Summary && (quoted || covers(ev, touched)):
			e.remaining[ev.Seq] = life.ErasedSummary
			e.plan.Summaries = append(e.plan.Summaries, ev.Seq)
			continue
		case ev.Type == memory.Added && event.Unpack[memory.Ref](ev.Data).ID == e.target.ID:
			e.remaining[ev.Seq] = "" // it holds the source and a digest of the text
			continue
		case memory.Tells(ev, e.target.ID):
			e.remaining[ev.Seq] = memory.Erasure
			e.plan.Quotations = append(e.plan.Quotations, ev.Seq)
		case quoted && ev.Type != memory.Added:
			e.remaining[ev.Seq] = text.Clip(e.quotes.redact(ev.Text), keptTokens)
			e.plan.Quotations = append(e.plan.Quotations, ev.Seq)
		default:
			continue
		}
		touched = append(touched, ev.Seq)
	}
	return nil
}

// copiesOf names the files on the desk that may hold an event's text and its attachments.
func copiesOf(ev event.Event) []string {
	names := []string{fmt.Sprintf("inbox/message-%d.txt", ev.Seq)}
	for _, f := range ev.Files {
		if _, name, ok := strings.Cut(f.Path, "/inbox/"); ok {
			names = append(names, "inbox/"+name)
		}
	}
	return names
}

// covers reports whether a summary spans any of these events.
func covers(summary event.Event, seqs []int64) bool {
	span := life.EntryOf(summary)
	return slices.ContainsFunc(seqs, func(seq int64) bool { return seq >= span.First && seq <= span.Last })
}

func (e *erasure) quotedIn(ev event.Event) (bool, error) {
	if e.quotes.in(ev.Text) || e.quotes.inJSON(ev.Detail) {
		return true, nil
	}
	for _, f := range ev.Files {
		if f.Blob == "" || f.Size > maxFile {
			continue
		}
		data, err := e.readBlob(f.Blob)
		if err != nil {
			return false, err
		}
		if e.quotes.in(f.Name) || (isText(data) && e.quotes.in(string(data))) {
			return true, nil
		}
	}
	return false, nil
}

func (e *erasure) readBlob(name string) ([]byte, error) {
	blob, err := e.k.Stream.OpenBlob(name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(blob, maxFile))
	return data, errors.Join(err, blob.Close())
}

// eraseEvents erases what scan has found. Summaries go first, since they are found by the events that they cover.
func (e *erasure) eraseEvents() error {
	summaries := map[int64]string{}
	for _, seq := range e.plan.Summaries {
		summaries[seq] = life.ErasedSummary
	}
	defer e.k.Parts.Erased()
	if err := e.k.Stream.Erase(summaries); err != nil {
		return err
	}
	return e.k.Stream.Erase(e.remaining)
}
