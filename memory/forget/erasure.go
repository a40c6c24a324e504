package forget

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"time"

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
	quotes *quotes
	// passages are the texts whose quotations are looked for. passageBytes counts those that readSource added.
	passages     []string
	passageBytes int
	// readers are the commands that name an attachment of the source, and readings their outputs.
	// A reader is marked as erased, so that the output of one that still runs is not stored.
	readers, readings map[int64]bool
	// plan is what has been found so far.
	plan Plan
	// remaining is what stays of each event's text.
	remaining map[int64]string
	// copies are the files on the desk that hold erased events or their attachments.
	copies []string
	// changes counts the files that were removed or redacted.
	changes int
	// dry leaves files alone.
	dry bool
}

func (x *Eraser) newPlan(t target) Plan {
	plan := Plan{
		ID: t.ID, Source: t.Source, Unreached: x.Archives(),
		Quotations: []int64{}, Summaries: []int64{}, Removed: []string{}, Redacted: []string{},
	}
	if x.Beyond != nil {
		plan.Unsearched = x.Beyond()
	}
	return plan
}

func (x *Eraser) newErasure(t target) *erasure {
	return &erasure{
		k: x.k, eraser: x, target: t, quotes: newQuotes(t), plan: x.newPlan(t), remaining: map[int64]string{},
		passages: slices.Clone(t.Passages), readers: map[int64]bool{}, readings: map[int64]bool{},
	}
}

// erase carries out the erasure that a tombstone began. mended is what Eraser.mend returned.
func (x *Eraser) erase(ctx context.Context, tombstone event.Event, mended []string) (Plan, error) {
	e := x.newErasure(event.Unpack[target](tombstone.Detail))
	e.plan.Missed = mended
	if !tombstone.Erased && len(e.passages) > 0 { // erasing the tombstone is the last step
		if err := e.run(ctx, tombstone); err != nil {
			return e.plan, fmt.Errorf("forgetting has not finished, and carries on when it is run again: %w", err)
		}
	}
	x.k.Parts.Erased()
	done := event.Event{Type: Finished, Re: []int64{tombstone.Seq}}
	return e.plan, x.k.Stream.Record(done, event.Event{Type: life.Redo})
}

// prepare works out what goes, as far as that can be done without changing anything.
func (e *erasure) prepare(ctx context.Context) error {
	if err := e.readSource(ctx); err != nil {
		return err
	}
	if err := e.decideWhatStays(ctx); err != nil {
		return err
	}
	return e.scan(ctx, 1)
}

func (e *erasure) run(ctx context.Context, tombstone event.Event) error {
	began := e.k.Stream.Last()
	// The source goes after the files, since its attachments say what to look for if this is cut short.
	steps := []func() error{
		func() error { return e.prepare(ctx) },
		e.eraseFiles,
		func() error { return e.eraseHistory(ctx) },
		e.eraseAside,
		e.eraseEvents,
		func() error { return e.scan(ctx, began+1) }, // the mind may have quoted it again meanwhile
		e.eraseEvents,
		func() error { return e.eraseAgain(ctx) },
		func() error { return e.k.Stream.EraseStrays(e.quotedInBlob) },
		func() error { return e.k.Index.Rebuild(ctx) },
		func() error { return e.eraser.recaller.Store.Sweep(ctx) },
		func() error { return e.k.Stream.Erase(map[int64]string{tombstone.Seq: tombstone.Text}) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	e.searchDesk()
	return nil
}

// eraseAgain reaches what a block has written since the files were erased, while the prompt still held the text.
func (e *erasure) eraseAgain(ctx context.Context) error {
	before := e.changes
	if err := e.eraseFiles(); err != nil || e.changes == before {
		return err
	}
	return e.eraseHistory(ctx)
}

func (e *erasure) eraseAside() error {
	unread, err := e.k.Stream.EraseAside(func(data []byte) []byte { return []byte(e.quotes.redact(string(data))) })
	for _, name := range unread {
		e.miss("stream/"+name, "it cannot be read")
	}
	return err
}

func (e *erasure) eraseHistory(ctx context.Context) error {
	if e.eraser.History == nil {
		return nil
	}
	rewrite := func(name string, content []byte) []byte {
		kept := e.rewrite(name, content)
		if kept == nil || !bytes.Equal(kept, content) {
			addOnce(&e.plan.History, "mind/"+name)
		}
		return kept
	}
	defer func() { slices.Sort(e.plan.History) }()
	if e.dry {
		return e.eraser.History.Versions(ctx, func(name string, content []byte, _ time.Time) { rewrite(name, content) })
	}
	return e.eraser.History.Erase(ctx, rewrite)
}

func addOnce(names *[]string, name string) {
	if !slices.Contains(*names, name) {
		*names = append(*names, name)
	}
}

// scan finds the events to erase, from one on.
func (e *erasure) scan(ctx context.Context, from int64) error {
	// An erased event's text is stored in its line, which has a limit.
	const keptTokens = 50_000
	pending := e.eraser.Pending()
	touched := slices.Collect(maps.Keys(e.remaining))
	for ev := range e.events(ctx, from) {
		if _, seen := e.remaining[ev.Seq]; seen || slices.Contains(pending, ev.Seq) {
			continue
		}
		quoted := ev.Seq != e.target.Source && (e.readers[ev.Seq] || e.quotedIn(ev))
		switch {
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
		case memory.Tells(ev, e.target.ID), e.readings[ev.Seq]:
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
	return ctx.Err()
}

// events yields the events from one on, until ctx ends. Those that cannot be read are noted in the plan.
func (e *erasure) events(ctx context.Context, from int64) iter.Seq[event.Event] {
	return func(yield func(event.Event) bool) {
		for next := from; next <= e.k.Stream.Last(); {
			for ev, err := range e.k.Stream.Scan(next) {
				if err != nil {
					e.miss(fmt.Sprint("event ", next), "it cannot be read")
				} else if ctx.Err() != nil || !yield(ev) {
					return
				}
				next++
			}
		}
	}
}

// miss notes in the plan a place that was not reached.
func (e *erasure) miss(place, why string) {
	const most = 1000
	note := place + ": " + why
	switch {
	case len(e.plan.Missed) > most, slices.Contains(e.plan.Missed, note):
	case len(e.plan.Missed) == most:
		e.plan.Missed = append(e.plan.Missed, "and more")
	default:
		e.plan.Missed = append(e.plan.Missed, note)
	}
}

// covers reports whether a summary spans any of these events.
func covers(summary event.Event, seqs []int64) bool {
	span := life.EntryOf(summary)
	return slices.ContainsFunc(seqs, func(seq int64) bool { return seq >= span.First && seq <= span.Last })
}

func (e *erasure) quotedIn(ev event.Event) bool {
	if e.quotes.in(ev.Text) || e.quotes.inJSON(ev.Detail) {
		return true
	}
	for _, f := range ev.Files {
		if e.quotes.in(f.Name) {
			return true
		}
		if content, _ := e.readAttachment(ev, f); e.quotesFile([]byte(content)) {
			return true
		}
	}
	return false
}

func (e *erasure) quotedInBlob(blob io.Reader) bool {
	content, err := io.ReadAll(io.LimitReader(blob, maxFile))
	return err == nil && e.quotes.in(string(content))
}

// readAttachment notes in the plan one that cannot be read, unless it goes whole with the source.
func (e *erasure) readAttachment(ev event.Event, f event.File) (content string, readable bool) {
	if f.Blob == "" {
		return "", false
	}
	data, err := e.readBlob(f.Blob)
	if err != nil && ev.Seq != e.target.Source {
		e.miss(fmt.Sprint("an attachment of event ", ev.Seq), "it cannot be read")
	}
	return string(data), err == nil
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
