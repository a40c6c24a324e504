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
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/memory/life"
)

// Name is the thinker's name.
const Name = "distill"

// distilled is the type of the event that keeps the thinker's place. Its Data is a life.Span.
const distilled = "distilled"

const (
	// maxBacklog is how many messages, outputs and observations it will not work through.
	maxBacklog = index.MaxLimit
	// maxKept is the most memories that one call adds.
	maxKept = 12
)

// Options are what the thinker needs from outside.
type Options struct {
	*life.Reader
	Memory *memory.Store
	Life   *life.Life
	World  memory.World
}

// Thinker distills.
type Thinker struct {
	Options
	stream *stream.Stream
	done   *stream.Fold[int64]
}

// New adds the thinker's fold to the store's stream.
func New(opts Options) *Thinker {
	s := opts.Memory.Stream
	return &Thinker{opts, s, stream.NewFold(s, "distilled", func(done *int64, e event.Event) {
		if e.Type == distilled {
			*done = max(*done, event.Unpack[life.Span](e.Data).Last)
		}
	})}
}

// Run distills each chapter as it leaves, until ctx ends.
func (t *Thinker) Run(ctx context.Context) {
	t.OnEvents(ctx, t.stream, "cannot keep memories, so its events wait", t.step, life.Leave)
}

func (t *Thinker) step(ctx context.Context) (worked bool, err error) {
	span := life.Span{First: stream.View(t.done, func(done *int64) int64 { return *done }) + 1, Last: t.Life.Place().Left}
	room := t.Room()
	if room == 0 || span.First > span.Last {
		return false, nil
	}
	evidence, err := t.evidence(ctx, span, maxBacklog)
	if err != nil {
		return false, err
	}
	if evidence == maxBacklog {
		return true, t.stream.Record(PassOver(span, "a backlog"))
	}
	if span.Last, err = t.distill(ctx, span, room); err != nil {
		return false, err
	}
	return true, t.stream.Record(event.Event{Type: distilled, Actor: Name, Data: event.Pack(span)})
}

// PassOver is the event that keeps the thinker from a span. what says what the span is.
func PassOver(span life.Span, what string) event.Event {
	return event.Event{Type: distilled, Actor: Name, Data: event.Pack(span), Text: "Passed over " + what + ", which recall still searches."}
}

// distill takes as much of a span as fits one call, and returns the last event that it covered.
func (t *Thinker) distill(ctx context.Context, span life.Span, room int) (last int64, err error) {
	transcript, span, err := t.Life.Transcript(span, room*5/6, t.Memory.Zone())
	if err != nil {
		return 0, err
	}
	// Thoughts alone can be the source of nothing, so they are not worth a call.
	if evidence, err := t.evidence(ctx, span, 1); err != nil || evidence == 0 {
		return span.Last, err
	}
	quoted, known, err := t.Memory.Bearing(ctx, transcript, room/6)
	if err != nil {
		return 0, err
	}
	reply, err := t.Read(ctx, "<index>\n"+quoted+"</index>\n\n", transcript, "")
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
		} else if err != nil {
			t.stream.Report(fmt.Errorf("distill proposed a memory that was refused: %w", err))
		}
	}
	return span.Last, nil
}

// evidence counts, up to most, the events of a span that a memory could rest on.
func (t *Thinker) evidence(ctx context.Context, span life.Span, most int) (int, error) {
	seqs, err := t.Memory.Index.Seqs(ctx, index.Query{
		Types: []string{event.Message, event.Output, event.Observation}, Branch: event.Mind, After: span.First - 1, Before: span.Last + 1, Limit: most,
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
		found, reply = append(found, p), reply[start+int(decoder.InputOffset()):]
	}
	return found
}

func (t *Thinker) source(p proposal, span life.Span) (event.Event, error) {
	seq := memory.EventOf("event:" + strings.TrimPrefix(strings.Trim(string(p.Source), `"#`), "event:"))
	if seq < span.First || seq > span.Last {
		return event.Event{}, errors.New("its source is not among the events that were shown")
	}
	e, err := t.stream.Get(seq)
	switch {
	case err != nil:
	case e.Branch != event.Mind || !slices.Contains([]string{event.Message, event.Output, event.Observation}, e.Type):
		err = fmt.Errorf("its source, event %d, is no message, output or observation", seq)
	case p.Kind == memory.Workflow && !memory.Succeeded(e):
		err = fmt.Errorf("event %d does not show that the work succeeded", seq)
	}
	return e, err
}

func (t *Thinker) keep(ctx context.Context, p proposal, span life.Span, known []memory.Memory) error {
	by := memory.Author{Actor: Name, Cause: event.Upkeep}
	source, err := t.source(p, span)
	if err != nil {
		return err
	}
	if p.Confirms != "" {
		return t.Memory.Confirm(ctx, p.Confirms, source.Seq, by)
	}
	d := memory.Draft{Text: p.Text, Kind: p.Kind, Scope: p.Scope, Source: memory.EventSource(source.Seq)}
	if d.Expires, err = memory.ParseTime(p.Expires, t.Memory.Zone()); err != nil {
		return err
	}
	id, _, err := t.Memory.Add(ctx, d, by, t.World)
	if err != nil {
		return err
	}
	if p.Kind == memory.Workflow {
		err = t.Memory.Confirm(ctx, id, source.Seq, by)
	}
	for _, old := range known {
		// A directive is withdrawn only by the word of the owner, or of whoever gave it.
		may := old.Kind != memory.Directive || (source.Type == event.Message && (source.From == event.Owner || source.From == old.From))
		if may && old.ID != id && slices.Contains(p.Supersedes, old.ID) {
			err = errors.Join(err, t.Memory.Link(ctx, id, memory.Supersedes, old.ID, by))
		}
	}
	return err
}
