// Package recap is the thinker that summarises chapters as they close, and summaries as they age.
package recap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory/life"
)

// Name is the thinker's name.
const Name = "recap"

// Recap writes the summaries of a life.
type Recap struct {
	k      *kernel.Kernel
	life   *life.Life
	reader *Reader
	share  func() int
}

// New returns the thinker. share returns the life's part of the mind's prompt, in tokens.
func New(k *kernel.Kernel, l *life.Life, thinkers Thinkers, share func() int) *Recap {
	return &Recap{k: k, life: l, reader: NewReader(k, Name, thinkers), share: share}
}

// Part writes summaries as they fall due.
func (r *Recap) Part() kernel.Part {
	return kernel.Part{Name: Name, Run: []func(context.Context){r.run}, Warnings: r.reader.Warnings}
}

func (r *Recap) run(ctx context.Context) {
	r.reader.OnEvents(ctx, "cannot summarise, so placeholders stand in", r.step, life.Chapter, life.Leave, life.Redo)
}

// step writes one summary.
func (r *Recap) step(ctx context.Context) (worked bool, err error) {
	room := r.reader.Room()
	if room == 0 {
		return false, nil
	}
	share := r.share()
	maxSpans := life.SpansFor(share)
	input, err := r.nextInput(room, maxSpans)
	if err != nil || input.Last == 0 {
		return false, err
	}
	summary, err := r.summarise(ctx, input.Text, share/maxSpans)
	if err != nil {
		return false, err
	}
	return true, r.k.Stream.Record(event.Event{
		Type: life.Summary, Actor: Name, Re: input.Parts, Data: event.Pack(input.Span), Text: summary,
	})
}

// summarise asks for a summary of about tokens.
func (r *Recap) summarise(ctx context.Context, input string, tokens int) (string, error) {
	const wordsInTenTokens = 6
	const overrun = 4 // how many times longer than that a summary may be stored
	summary := "Nothing that the mind saw."
	if input != "" {
		request := fmt.Sprintf("\n\nWrite the summary, in at most %d words.", tokens*wordsInTenTokens/10)
		reply, err := r.reader.Read(ctx, "", input, request)
		if err != nil {
			return "", err
		}
		summary = strings.TrimSpace(reply)
	}
	if summary == "" {
		return "", errors.New("the model gave an empty summary")
	}
	return text.Clip(summary, overrun*tokens), nil
}

// nextInput returns the input for the next summary, or the zero Entry if none is due.
// Summaries that forget has erased come first. Merging comes before new chapters, so
// that the life stays within its share during a long catch-up.
func (r *Recap) nextInput(room, maxSpans int) (life.Entry, error) {
	spans := r.life.Spans()
	for _, span := range spans {
		old, err := r.life.Read(span)
		if err != nil {
			return life.Entry{}, err
		}
		if old.Text != life.ErasedSummary {
			continue
		}
		if len(old.Parts) == 0 {
			return r.fromEvents(span, room)
		}
		return r.fromSummaries(span, old.Parts, room)
	}
	if run := toMerge(spans, maxSpans, r.life.Place().Left); run != nil {
		return r.fromSummaries(life.Join(run[0], run[2]), []int64{run[0].ID, run[1].ID, run[2].ID}, room)
	}
	if i := slices.IndexFunc(spans, lacksSummary); i >= 0 {
		return r.fromEvents(spans[i], room)
	}
	return life.Entry{}, nil
}

func lacksSummary(span life.Span) bool { return span.ID == 0 }

// fromEvents returns the input for as much of a span as fits. The rest waits for the next call.
func (r *Recap) fromEvents(span life.Span, room int) (life.Entry, error) {
	transcript, covered, err := r.reader.Transcript(span, room)
	return life.Entry{Span: covered, Text: transcript}, err
}

// fromSummaries returns the input for one summary of a span, made from those of its parts.
func (r *Recap) fromSummaries(span life.Span, parts []int64, room int) (life.Entry, error) {
	const leastTokens = 30
	usable, err := r.usableParts(parts)
	if err != nil {
		return life.Entry{}, err
	}
	span.ID = 0
	input := life.Entry{Span: span, Parts: parts}
	for _, part := range usable {
		tokens := room / len(usable)
		if part.Text != life.ErasedSummary {
			input.Text += part.Element(tokens, r.k.Zone()) + "\n"
			continue
		}
		transcript, _, err := r.reader.Transcript(part.Span, room)
		if err != nil {
			return life.Entry{}, err
		}
		input.Text += text.Clip(transcript, max(tokens, leastTokens)) + "\n"
	}
	return input, nil
}

// usableParts returns some summaries in order, with its own parts in place of each that
// forget has erased. An erased one that has no parts stays, to be read from its events.
func (r *Recap) usableParts(ids []int64) (usable []life.Entry, err error) {
	for _, id := range ids {
		part, err := r.life.Get(id)
		if err != nil {
			return nil, err
		}
		if part.Text != life.ErasedSummary || len(part.Parts) == 0 {
			usable = append(usable, part)
			continue
		}
		finer, err := r.usableParts(part.Parts)
		if err != nil {
			return nil, err
		}
		usable = append(usable, finer...)
	}
	return usable, nil
}

// toMerge picks three neighbours once there are too many spans: those that are
// shortest for their age. So spans grow geometrically into the past, and an
// event is summarised again only a logarithmic number of times. left is the last
// event that has left the prompt.
func toMerge(spans []life.Span, maxSpans int, left int64) (best []life.Span) {
	const group = 3
	if len(spans) <= maxSpans {
		return nil
	}
	var bestScore float64
	for i := 0; i+group <= len(spans); i++ {
		run := spans[i : i+group]
		if slices.ContainsFunc(run, lacksSummary) || run[2].Last > left {
			continue
		}
		age := spans[len(spans)-1].Last - run[2].Last + 1
		score := float64(run[2].Last-run[0].First) / float64(age)
		if best == nil || score < bestScore {
			best = run
			bestScore = score
		}
	}
	return best
}
