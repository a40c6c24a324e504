// Package distill is the thinker that keeps what will matter from the events
// that leave the prompt.
//
// The model only proposes. A memory is kept if its source is one of the events
// that the model was shown, and not the agent's own words. The thinker's place
// is in the stream, and it passes over a backlog rather than pay for it.
package distill

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/memory/life"
	"github.com/mull-agent/mull/memory/recap"
)

// Name is the thinker's name.
const Name = "distill"

// distilled is the type of the event that keeps the thinker's place. Its Data is a life.Span.
const distilled = "distilled"

const (
	// With maxBacklog messages, outputs and observations waiting, it passes over them all.
	maxBacklog = index.MaxLimit
	// maxKept is the most memories that one call adds.
	maxKept = 12
)

// Thinker distills.
type Thinker struct {
	k      *kernel.Kernel
	store  *memory.Store
	world  memory.World
	life   *life.Life
	reader *recap.Reader
	// done is the last event that has been distilled or passed over.
	done *stream.Fold[int64]
}

// New adds the thinker's fold to the stream.
func New(k *kernel.Kernel, recaller *memory.Recaller, l *life.Life, thinkers recap.Thinkers) *Thinker {
	return &Thinker{
		k: k, store: recaller.Store, world: recaller.KernelWorld(), life: l,
		reader: recap.NewReader(k, Name, thinkers),
		done:   stream.NewFold(k.Stream, "distilled", noteDone),
	}
}

func noteDone(done *int64, e event.Event) {
	if e.Type == distilled {
		*done = max(*done, event.Unpack[life.Span](e.Data).Last)
	}
}

// Part distills each chapter as it leaves the prompt.
func (t *Thinker) Part() kernel.Part {
	return kernel.Part{Name: Name, Run: []func(context.Context){t.run}, Warnings: t.reader.Warnings}
}

func (t *Thinker) run(ctx context.Context) {
	t.reader.OnEvents(ctx, "cannot keep memories, so its events wait", t.step, life.Leave)
}

func (t *Thinker) step(ctx context.Context) (worked bool, err error) {
	done := stream.View(t.done, func(done *int64) int64 { return *done })
	span := life.Span{First: done + 1, Last: t.life.Place().Left}
	room := t.reader.Room()
	if room == 0 || span.First > span.Last {
		return false, nil
	}
	evidence, err := t.countEvidence(ctx, span, maxBacklog)
	if err != nil {
		return false, err
	}
	if evidence == maxBacklog {
		return true, t.k.Stream.Record(PassOver(span, "a backlog"))
	}
	if span.Last, err = t.distill(ctx, span, room); err != nil {
		return false, err
	}
	return true, t.k.Stream.Record(event.Event{Type: distilled, Actor: Name, Data: event.Pack(span)})
}

// PassOver is the event that makes the thinker skip a span. what says what the span is.
func PassOver(span life.Span, what string) event.Event {
	return event.Event{
		Type: distilled, Actor: Name, Data: event.Pack(span),
		Text: "Passed over " + what + ", which recall still searches.",
	}
}

// distill takes as much of a span as fits one call, and returns the last event that it covered.
func (t *Thinker) distill(ctx context.Context, span life.Span, room int) (last int64, err error) {
	// Five sixths of the room are for the events, and the rest for the memories that bear on them.
	transcript, span, err := t.reader.Transcript(span, room*5/6)
	if err != nil {
		return 0, err
	}
	// Thoughts alone can be the source of nothing, so they are not worth a call.
	evidence, err := t.countEvidence(ctx, span, 1)
	if err != nil || evidence == 0 {
		return span.Last, err
	}
	quoted, known, err := t.store.Relevant(ctx, transcript, room/6)
	if err != nil {
		return 0, err
	}
	reply, err := t.reader.Read(ctx, "<index>\n"+quoted+"</index>\n\n", transcript, "")
	if failure, ok := errors.AsType[*model.Error](err); ok && failure.Kind == model.Empty {
		return span.Last, nil // it found nothing to keep, and asking again would only cost more
	}
	if err != nil {
		return 0, err
	}
	for _, p := range proposals(reply) {
		err := t.keep(ctx, p, span, known)
		if errors.Is(err, stream.ErrDisk) || ctx.Err() != nil {
			return 0, errors.Join(err, ctx.Err())
		}
		if err != nil {
			t.k.Report(fmt.Errorf("distill proposed a memory that was refused: %w", err))
		}
	}
	return span.Last, nil
}

// evidenceTypes are the types of event that a memory can rest on.
func evidenceTypes() []string { return []string{event.Message, event.Output, event.Observation} }

// countEvidence counts, up to most, the events of a span that a memory could rest on.
func (t *Thinker) countEvidence(ctx context.Context, span life.Span, most int) (int, error) {
	seqs, err := t.k.Index.Seqs(ctx, index.Query{
		Types: evidenceTypes(), Branch: event.Mind,
		After: span.First - 1, Before: span.Last + 1, Limit: most,
	})
	return len(seqs), err
}

// proposal is one object of the model's reply.
type proposal struct {
	Text, Kind, Scope, Expires string
	Source                     json.RawMessage
	Supersedes                 []string
	Confirms                   string
}

// proposals finds the JSON objects in a reply, whatever prose, fences or brackets surround them.
func proposals(reply string) (found []proposal) {
	for len(found) < maxKept {
		start := strings.IndexByte(reply, '{')
		if start < 0 {
			break
		}
		var p proposal
		decoder := json.NewDecoder(strings.NewReader(reply[start:]))
		if decoder.Decode(&p) != nil || p.Text+p.Confirms == "" {
			reply = reply[start+1:]
			continue
		}
		found = append(found, p)
		reply = reply[start+int(decoder.InputOffset()):]
	}
	return found
}

// source returns the event that a proposal cites, if that can be its evidence.
func (t *Thinker) source(p proposal, span life.Span) (event.Event, error) {
	// Models write a source as 42, "#42" or "event:42".
	number := strings.TrimPrefix(strings.Trim(string(p.Source), `"#`), "event:")
	seq := memory.EventOf("event:" + number)
	if seq < span.First || seq > span.Last {
		return event.Event{}, errors.New("its source is not among the events that were shown")
	}
	e, err := t.k.Stream.Get(seq)
	switch {
	case err != nil:
	case e.Branch != event.Mind || !slices.Contains(evidenceTypes(), e.Type):
		err = fmt.Errorf("its source, event %d, is no message, output or observation", seq)
	case p.Kind == memory.Workflow && !memory.Succeeded(e):
		err = fmt.Errorf("event %d does not show that the work succeeded", seq)
	}
	return e, err
}

// keep stores a proposal. known holds the memories that the model was shown, which are all that it may supersede.
func (t *Thinker) keep(ctx context.Context, p proposal, span life.Span, known []memory.Memory) error {
	by := memory.Author{Actor: Name, Cause: event.Upkeep}
	source, err := t.source(p, span)
	if err != nil {
		return err
	}
	if p.Confirms != "" {
		return t.store.Confirm(ctx, p.Confirms, source.Seq, by)
	}
	d := memory.Draft{Text: p.Text, Kind: p.Kind, Scope: p.Scope, Source: memory.EventSource(source.Seq)}
	if d.Expires, err = memory.ParseTime(p.Expires, t.k.Zone()); err != nil {
		return err
	}
	id, _, err := t.store.Add(ctx, d, by, t.world)
	if err != nil {
		return err
	}
	var errs []error // one link that is refused does not keep the others from being made
	if p.Kind == memory.Workflow {
		errs = append(errs, t.store.Confirm(ctx, id, source.Seq, by))
	}
	for _, old := range known {
		if old.ID != id && slices.Contains(p.Supersedes, old.ID) && maySupersede(source, old) {
			errs = append(errs, t.store.Link(ctx, id, memory.Supersedes, old.ID, by))
		}
	}
	return errors.Join(errs...)
}

// maySupersede lets a directive be withdrawn only by a message from the owner, or from whoever gave it.
func maySupersede(source event.Event, old memory.Memory) bool {
	if old.Kind != memory.Directive {
		return true
	}
	return source.Type == event.Message && (source.From == event.Owner || source.From == old.From)
}
