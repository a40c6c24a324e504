package life

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
)

// RecapName is the name of the thinker that writes summaries.
const RecapName = "recap"

// Recap is that thinker.
type Recap struct {
	*Reader
	Life *Life
	// Share is the life's part of the mind's prompt, in tokens.
	Share func() int
	Zone  func() *time.Location
}

// Run writes summaries as they fall due, until ctx ends.
func (r *Recap) Run(ctx context.Context) {
	r.OnEvents(ctx, r.Life.stream, "cannot summarise, so placeholders stand in", r.step, Chapter, Leave, Redo)
}

// step writes one summary.
func (r *Recap) step(ctx context.Context) (worked bool, err error) {
	room, share := r.Room(), r.Share()
	if room == 0 {
		return false, nil
	}
	input, err := r.due(room, spansFor(share))
	if err != nil || input.Last == 0 {
		return false, err
	}
	summary, tokens := "Nothing that the mind saw.", share/spansFor(share)
	if input.Text != "" {
		summary, err = r.Read(ctx, "", input.Text, fmt.Sprintf("\n\nWrite the summary, in at most %d words.", tokens*6/10))
		if err != nil {
			return false, err
		}
	}
	summary = strings.TrimSpace(summary)
	if summary == "" {
		return false, errors.New("the model gave an empty summary")
	}
	return true, r.Life.stream.Record(event.Event{
		Type: Summary, Actor: RecapName, Re: input.Parts, Data: event.Pack(input.Span), Text: text.Clip(summary, 4*tokens),
	})
}

// due returns the input for the next summary, or the zero Entry. What forget has erased
// comes first. Merging comes before new chapters, so that a long catch-up stays within the share.
func (r *Recap) due(room, most int) (Entry, error) {
	spans := r.Life.Spans()
	for _, span := range spans {
		old, err := r.Life.Read(span)
		switch {
		case err != nil:
			return Entry{}, err
		case old.Text != ErasedSummary:
		case len(old.Parts) == 0:
			return r.events(span, room)
		default:
			return r.summaries(span, old.Parts, room)
		}
	}
	if run := toMerge(spans, most, r.Life.Place().Left); run != nil {
		return r.summaries(Join(run[0], run[2]), []int64{run[0].ID, run[1].ID, run[2].ID}, room)
	}
	if i := slices.IndexFunc(spans, func(span Span) bool { return span.ID == 0 }); i >= 0 {
		return r.events(spans[i], room)
	}
	return Entry{}, nil
}

// summaries returns the input for one summary of a span, made from those of its parts.
func (r *Recap) summaries(span Span, parts []int64, room int) (Entry, error) {
	left, err := r.remains(parts)
	if err != nil {
		return Entry{}, err
	}
	input := Entry{Span: Join(span, span), Parts: parts}
	for _, part := range left {
		piece := part.Element(room/len(left), r.Zone())
		if part.Text == ErasedSummary {
			if piece, _, err = r.Life.Transcript(part.Span, room, r.Zone()); err != nil {
				return Entry{}, err
			}
			piece = text.Clip(piece, max(room/len(left), 30))
		}
		input.Text += piece + "\n"
	}
	return input, nil
}

// remains returns what forget has left of some summaries, in order: the coarsest
// that were not erased, and the erased ones that were made from events.
func (r *Recap) remains(ids []int64) (left []Entry, err error) {
	for _, id := range ids {
		part, err := r.Life.Get(id)
		beneath := []Entry{part}
		if part.Text == ErasedSummary && len(part.Parts) > 0 {
			beneath, err = r.remains(part.Parts)
		}
		if err != nil {
			return nil, err
		}
		left = append(left, beneath...)
	}
	return left, nil
}

// toMerge picks three neighbours once there are too many spans: those that are
// shortest for their age. So spans grow geometrically into the past, and an
// event is summarised again only a logarithmic number of times.
func toMerge(spans []Span, most int, left int64) (best []Span) {
	const group = 3
	if len(spans) <= most {
		return nil
	}
	var least float64
	for i := 0; i+group <= len(spans); i++ {
		run := spans[i : i+group]
		if run[0].ID == 0 || run[1].ID == 0 || run[2].ID == 0 || run[2].Last > left {
			continue
		}
		age := spans[len(spans)-1].Last - run[2].Last + 1
		if score := float64(run[2].Last-run[0].First) / float64(age); best == nil || score < least {
			best, least = run, score
		}
	}
	return best
}

// events returns the input for as much of a span as fits. The rest waits for the next call.
func (r *Recap) events(span Span, room int) (Entry, error) {
	transcript, covered, err := r.Life.Transcript(span, room, r.Zone())
	return Entry{Span: covered, Text: transcript}, err
}
