// Package calendar is the source that reads iCalendar. It reports the coming
// events that are added, changed or removed, and each one as it is about to start.
//
// An event is called removed only when the whole calendar was read. While a
// calendar cannot be fetched, the last copy still gives its reminders.
package calendar

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/internal/fetch"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/text"
)

type source struct {
	fetch.Document
	// good is the last copy that was a calendar.
	good string
}

// New returns the source for a table with a calendar.
func New(c config.Source, env sources.Env) sources.Source {
	return &source{Document: fetch.Document{Address: c.Calendar, Variable: c.CalendarEnv, Table: c, Env: env}}
}

func (s *source) Pull(ctx context.Context, r sources.Request) sources.Result {
	result, fetched := s.Fetch(ctx)
	var f file
	if fetched {
		document := decode(s.Body, s.Charset)
		if f = parse(document); f.began {
			s.good = document
		} else {
			result = sources.Failed(sources.Malformed,
				"it is not an iCalendar file; use the calendar's address that ends in .ics")
		}
	}
	if s.good == "" {
		return result
	}
	if !f.began {
		f = parse(s.good)
	}
	entries, problem := readEntries(f, s.Env.Config().Location)
	result.Marks = sources.Marks{}
	s.report(ctx, entries, r.Now, &result)
	if ctx.Err() != nil {
		problem = "it took too long"
	}
	if problem != "" && result.State == sources.Complete {
		result.State, result.Problem = sources.Partial, problem
	}
	reportRemoved(entries, r, &result)
	return result
}

// reportRemoved adds an item for each marked entry that has gone before it was over.
func reportRemoved(entries map[string]*entry, r sources.Request, result *sources.Result) {
	for _, id := range slices.Sorted(maps.Keys(r.Marks)) {
		over, title, _ := strings.Cut(r.Marks[id], " ")
		seconds, _ := strconv.ParseInt(over, 10, 64) // a damaged mark is dropped
		switch {
		case entries[id] != nil || seconds <= r.Now.Unix():
		case result.State != sources.Complete:
			result.Marks[id] = r.Marks[id] // it may be in the part that was not read
		default:
			result.Items = append(result.Items, sources.Item{ID: id, Title: "Removed: " + title, Done: true})
		}
	}
}

// report adds the items of the entries that are not over, and marks each with when it will be.
func (s *source) report(ctx context.Context, entries map[string]*entry, now time.Time, result *sources.Result) {
	me := s.Table.Me
	zone := s.Env.Config().Location
	lead := s.Table.Lead.Duration
	var reminders []sources.Item
	for _, id := range slices.Sorted(maps.Keys(entries)) {
		if ctx.Err() != nil {
			return
		}
		e := entries[id]
		coming := e.coming(now, now.Add(lead))
		if len(coming) == 0 {
			continue
		}
		change := e.change(me, zone)
		change.Expires = endOfTime()
		if len(e.series.rules) == 0 {
			change.Expires = e.end(coming[len(coming)-1])
		}
		result.Marks[id] = fmt.Sprintf("%d %s", change.Expires.Unix(), text.Line(change.Title, 200))
		result.Items = append(result.Items, change)
		for _, m := range coming {
			switch due := m.time().Add(-lead); {
			case change.Done:
			case due.After(now):
				result.Next = clock.Earliest(result.Next, due)
			case m.allDay || now.Sub(m.time()) < lead: // one that is well under way is no longer news
				reminders = append(reminders, e.reminder(m, me, zone))
			}
		}
	}
	result.Items = append(result.Items, reminders...)
}
