// Package life is the fold that fits the agent's whole past into a fixed share of the prompt.
//
// Events leave the prompt a chapter at a time. Each chapter is summarised, and
// summaries are summarised in turn, the old ones most. Every event that has left
// is covered by exactly one span, even while that span has no summary. Package recap
// writes the summaries.
package life

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

// The types of event in this fold. Each has a Span as its Data.
const (
	// Chapter closes a run of events, so that it can be summarised while it is still in the prompt.
	Chapter = "chapter"
	// Leave takes the closed chapter out of the prompt.
	Leave = "leave"
	// Summary covers a span. Its Re lists the summaries that it was made from.
	Summary = "summary"
)

// Aside is the type of the event that takes the events in its Re out of the prompt,
// because the provider refuses every request that holds them.
const Aside = "aside"

// Redo is the type of the event that wakes recap to rewrite the summaries that forget has erased.
const Redo = "redo"

// ErasedSummary stands in for such a summary until it is written again.
const ErasedSummary = "This summary was erased by forget. " +
	"`mull recap ID` and `mull log --range` show what is left of its events."

// Span is a run of events.
type Span struct {
	// ID is the seq of its summary, or 0 while it has none.
	ID    int64     `json:"id,omitempty"`
	First int64     `json:"first"`
	Last  int64     `json:"last"`
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Join returns the span from the start of one to the end of another, which has no summary yet.
func Join(first, last Span) Span {
	return Span{First: first.First, Last: last.Last, Since: first.Since, Until: last.Until}
}

// Life is the fold of chapters and summaries.
type Life struct {
	stream *stream.Stream
	state  *stream.Fold[state]
	record func(...event.Event) error
}

type state struct {
	Place Place
	// Spans cover every closed chapter, oldest first.
	Spans []Span
	// Shown is Spans as they were when a chapter last left. It does not change in
	// between, so that the provider can cache the start of the prompt.
	Shown []Span
	// Refused are the newest events that were set aside, summaries among them.
	Refused []int64
}

// maxRefused bounds state.Refused.
const maxRefused = 50

// Place says which events are in the prompt.
type Place struct {
	// Left is the last event that has left, and Closed the last in a closed chapter.
	Left, Closed int64
	// LeftAt is the seq of the newest Leave.
	LeftAt int64
}

// New adds the fold to s.
func New(s *stream.Stream) *Life {
	return &Life{stream: s, state: stream.NewFold(s, "life", (*state).apply), record: s.Record}
}

// Fork returns a copy of l in which chapters close and leave without anything being stored.
func (l *Life) Fork() (*Life, error) {
	state, record, err := l.state.Fork(l.stream.Last())
	return &Life{stream: l.stream, state: state, record: record}, err
}

func (s *state) apply(e event.Event) {
	if e.Type == Aside {
		dropped := max(len(s.Refused)-maxRefused, 0)
		s.Refused = append(s.Refused[dropped:], e.Re...)
	}
	if e.Type != Chapter && e.Type != Leave && e.Type != Summary {
		return
	}
	span := event.Unpack[Span](e.Data)
	switch e.Type {
	case Chapter:
		s.Place.Closed = span.Last
		// Chapters that have no summary are joined, so that the list stays short while recap is failing.
		if n := len(s.Spans); n > 0 && s.Spans[n-1].ID == 0 {
			span = Join(s.Spans[n-1], span)
			s.Spans = s.Spans[:n-1]
		}
		s.Spans = append(s.Spans, span)
	case Leave:
		s.Place.Left = span.Last
		s.Place.LeftAt = e.Seq
		s.Shown = slices.Clone(s.Spans)
	case Summary:
		span.ID = e.Seq
		s.cover(span)
	}
}

// cover puts a summary in place of the spans within it, and of the start of one that it splits.
func (s *state) cover(summary Span) {
	s.Spans = slices.DeleteFunc(s.Spans, func(old Span) bool {
		return old.First >= summary.First && old.Last <= summary.Last
	})
	at := 0
	for i := range s.Spans {
		old := &s.Spans[i]
		if old.First < summary.First {
			at = i + 1
		} else if old.First <= summary.Last {
			old.First = summary.Last + 1
			old.Since = summary.Until
		}
	}
	s.Spans = slices.Insert(s.Spans, at, summary)
}

// Place returns which events are in the prompt.
func (l *Life) Place() Place { return stream.View(l.state, func(s *state) Place { return s.Place }) }

// Spans returns the life so far as it stands now, oldest first.
func (l *Life) Spans() []Span {
	return stream.View(l.state, func(s *state) []Span { return slices.Clone(s.Spans) })
}

// Close ends a chapter at an event.
func (l *Life) Close(last int64) error {
	first, err := l.stream.Get(l.Place().Closed + 1)
	if err != nil {
		return err
	}
	final, err := l.stream.Get(last)
	if err != nil {
		return err
	}
	chapter := Span{First: first.Seq, Last: last, Since: first.Time, Until: final.Time}
	return l.record(event.Event{Type: Chapter, Data: event.Pack(chapter)})
}

// Leave takes every closed chapter out of the prompt.
func (l *Life) Leave() error {
	place := l.Place()
	return l.record(event.Event{Type: Leave, Data: event.Pack(Span{First: place.Left + 1, Last: place.Closed})})
}

// Entry is a span with the text of its summary.
type Entry struct {
	Span
	Text string `json:"text"`
	// Parts are the finer summaries that it was made from. With none, it was made from events.
	Parts []int64 `json:"parts,omitempty"`
}

// Read returns a span's summary, or a placeholder that says how to see its events.
func (l *Life) Read(span Span) (Entry, error) {
	if span.ID == 0 {
		placeholder := fmt.Sprintf("No summary yet. `mull log --range %d-%d` shows the events.", span.First, span.Last)
		return Entry{Span: span, Text: placeholder}, nil
	}
	return l.Get(span.ID)
}

// Get returns a summary by its id.
func (l *Life) Get(id int64) (Entry, error) {
	e, err := l.stream.Get(id)
	if err != nil {
		return Entry{}, err
	}
	if e.Type != Summary && e.Type != stream.Lost {
		return Entry{}, fmt.Errorf("event %d is a %s, not a summary; `mull recap` lists the summaries", id, e.Type)
	}
	return EntryOf(e), nil
}

// EntryOf reads a Summary event.
func EntryOf(e event.Event) Entry {
	entry := Entry{Span: event.Unpack[Span](e.Data), Text: e.Text, Parts: e.Re}
	entry.ID = e.Seq
	return entry
}

// Shown returns the spans that the prompt shows. A span whose summary was set aside has the ID 0.
func (l *Life) Shown() (shown []Span) {
	l.state.Read(func(s *state) {
		for _, span := range s.Shown {
			if slices.Contains(s.Refused, span.ID) {
				span.ID = 0
			}
			shown = append(shown, span)
		}
	})
	return shown
}

// Prompt renders what has left the prompt, in about tokens. It stays the same until a chapter leaves.
func (l *Life) Prompt(tokens int, zone *time.Location) (string, error) {
	shown := l.Shown()
	if len(shown) == 0 {
		return "<life>Your life began with the events below.</life>", nil
	}
	// More spans than this means that merging is behind; the oldest then show as one.
	if extra := len(shown) - 2*SpansFor(tokens); extra > 0 {
		shown[extra] = Join(shown[0], shown[extra])
		shown = shown[extra:]
	}
	lines := []string{"<life>"}
	for i, span := range shown {
		entry, err := l.Read(span)
		if err != nil {
			return "", err
		}
		// What short summaries leave unused goes to the newer ones.
		element := entry.Element(tokens/(len(shown)-i), zone)
		lines = append(lines, element)
		tokens -= text.Tokens(element)
	}
	return strings.Join(append(lines, "</life>"), "\n"), nil
}

// Element is the entry as the model sees it, in about tokens.
func (e Entry) Element(tokens int, zone *time.Location) string {
	const wrapperTokens, leastTokens = 35, 30
	const layout = "2006-01-02 15:04"
	id := ""
	if e.ID != 0 {
		id = quote.IDs(e.ID)
	}
	summary := text.Clip(e.Text, max(tokens-wrapperTokens, leastTokens))
	return quote.Wrap("chapter", summary, "id", id, "events", fmt.Sprintf("%d-%d", e.First, e.Last),
		"from", e.Since.In(zone).Format(layout), "to", e.Until.In(zone).Format(layout))
}

// SpansFor is how many summaries share the life's tokens.
func SpansFor(tokens int) int {
	const tokensEach, fewest, most = 350, 4, 12
	spans := max(tokens/tokensEach, fewest)
	return min(spans, most)
}

// Open returns the finer summaries that one was made from, or the summary itself
// if it was made from events. With id 0 it returns the whole life.
func (l *Life) Open(id int64) (entries []Entry, err error) {
	spans := l.Spans()
	if id != 0 {
		whole, err := l.Get(id)
		if err != nil || len(whole.Parts) == 0 {
			return []Entry{whole}, err
		}
		spans = nil
		for _, part := range whole.Parts {
			spans = append(spans, Span{ID: part})
		}
	}
	for _, span := range spans {
		entry, err := l.Read(span)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
