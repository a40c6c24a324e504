package pages

import (
	"fmt"
	"slices"
	"time"

	"github.com/mull-agent/mull/memory/life"
)

type timelinePage struct {
	// Whole is the span that is zoomed in on. Its ID is 0 for the whole life.
	Whole span
	Spans listing[span]
}

// span is a stretch of the life, and where it lies within the whole.
type span struct {
	life.Entry
	Dates, X, Width string
}

// Events counts what it covers.
func (s span) Events() int64 { return s.Last - s.First + 1 }

// Stream is the address of its events.
func (s span) Stream() string {
	if s.Until.IsZero() {
		return fmt.Sprint("/stream?first=", s.First)
	}
	return fmt.Sprintf("/stream?first=%d&last=%d", s.First, s.Last)
}

func (v *request) timeline() (_ any, err error) {
	whole := life.Entry{Span: life.Span{First: 1, Last: v.home.Stream.Last()}}
	if v.r.PathValue("id") != "" {
		id, err := v.id("id")
		if err != nil {
			return nil, err
		}
		if whole, err = v.home.Life.Get(id); err != nil {
			return nil, notFoundError{err}
		}
	}
	entries, err := v.home.Life.Open(whole.ID)
	if err != nil {
		return nil, err
	}
	if covered := v.home.Life.Place().Closed; whole.ID == 0 && covered < whole.Last {
		next, err := v.home.Stream.Get(covered + 1)
		if err != nil {
			return nil, err
		}
		entries = append(entries, life.Entry{Span: life.Span{First: next.Seq, Last: whole.Last, Since: next.Time}})
	}
	slices.Reverse(entries)
	const thinnest = 0.005 // of the whole, for a span to be seen
	all := float64(whole.Last - whole.First + 1)
	var spans []span
	for _, e := range entries {
		before, within := float64(e.First-whole.First), float64(e.Last-e.First+1)
		spans = append(spans, span{
			Entry: e, Dates: v.dates(e.Span), X: percent(before / all), Width: percent(max(within/all, thinnest)),
		})
	}
	return timelinePage{span{Entry: whole, Dates: v.dates(whole.Span)}, paged(v, "page", spans, maxListed)}, nil
}

func (s screen) dates(span life.Span) string {
	since, until := span.Since.In(s.Zone), span.Until.In(s.Zone)
	switch {
	case since.IsZero():
		return "An undated stretch"
	case until.IsZero():
		return "Since " + s.When(since)
	case s.When(since) == s.When(until):
		return s.Stamp(since)
	case since.Format(time.DateOnly) == until.Format(time.DateOnly):
		return s.Stamp(since) + " to " + until.Format("15:04")
	case until.Format(time.DateOnly) == s.now.In(s.Zone).Format(time.DateOnly):
		return s.Stamp(since) + " to " + s.When(until) + " today"
	}
	return s.Stamp(since) + " to " + s.When(until)
}
