package calendar

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/text"
)

// entry is one VEVENT: a single event, a series, or an exception that replaces
// one time of a series, or all from that one on.
type entry struct {
	*component
	uid, id string
	start   moment
	length  time.Duration
	rules   []iter.Seq[time.Time]
	// extra and skipped are RDATE and EXDATE. replaces is RECURRENCE-ID.
	extra, skipped, replaces []moment

	// series is the entry whose times this one follows. That is itself, unless it is an exception that goes onward.
	series *entry
	// replaced are the times of a series that its exceptions take the place of.
	replaced []moment
	// until, if set, is the first time of the series that a later exception takes over.
	until time.Time
}

func readEntry(c *component, z *zones) (*entry, error) {
	e := &entry{component: c, uid: cmp.Or(c.value("UID"), sources.Digest(c.value("SUMMARY"), c.value("DTSTART")))}
	starts, err := z.moments(c.first("DTSTART"), z.floating)
	if err != nil {
		return nil, err
	}
	e.id = e.uid
	e.series = e
	e.start = starts[0]
	e.length = e.readLength(z)
	lists := map[string]*[]moment{"RDATE": &e.extra, "EXDATE": &e.skipped, "RECURRENCE-ID": &e.replaces}
	for name, list := range lists {
		for _, p := range c.all(name) {
			more, err := z.moments(p, e.start.zone)
			if err != nil && p.Value != "" {
				return nil, err
			}
			*list = append(*list, more...)
		}
	}
	if len(e.replaces) > 0 {
		e.id += "/" + e.replaces[0].time().UTC().Format(time.RFC3339)
		return e, nil
	}
	for _, written := range c.values("RRULE") {
		rule, err := readRule(written, e.start)
		if err != nil {
			return nil, err
		}
		e.rules = append(e.rules, rule)
	}
	return e, nil
}

func (e *entry) sequence() int {
	n, _ := strconv.Atoi(e.value("SEQUENCE")) // none is 0
	return n
}

func (e *entry) readLength(z *zones) time.Duration {
	length := readDuration(e.value("DURATION"))
	ends, err := z.moments(e.first("DTEND"), e.start.zone)
	switch {
	case err != nil: // it has no DTEND
	case e.start.allDay:
		length = ends[0].wall.Sub(e.start.wall)
	default:
		length = ends[0].time().Sub(e.start.time())
	}
	if e.start.allDay {
		return max(length, 24*time.Hour)
	}
	return max(length, 0)
}

// onward reports whether the entry is an exception for one time and all after it.
func (e *entry) onward() bool {
	return len(e.replaces) > 0 && strings.EqualFold(parameter(e.first("RECURRENCE-ID"), "RANGE"), "THISANDFUTURE")
}

// linkExceptions tells each series which of its times are replaced, and divides
// it among itself and the exceptions that go onward.
func linkExceptions(entries map[string]*entry) {
	onward := map[*entry][]*entry{}
	for id, e := range entries {
		series := entries[e.uid]
		if series == nil || len(e.replaces) == 0 {
			continue
		}
		// A time that was moved and then deleted may leave its exception behind.
		if slices.ContainsFunc(series.skipped, e.replaces[0].names) && !e.onward() && e.sequence() <= series.sequence() {
			delete(entries, id)
			continue
		}
		series.replaced = append(series.replaced, e.replaces...)
		if e.onward() {
			onward[series] = append(onward[series], e)
		}
	}
	for series, exceptions := range onward {
		slices.SortFunc(exceptions, func(a, b *entry) int { return a.replaces[0].compare(b.replaces[0]) })
		before := series
		for _, e := range exceptions {
			e.series = series
			before.until = e.replaces[0].time()
			before = e
		}
	}
}

func (e *entry) end(m moment) time.Time {
	if m.allDay {
		return m.zone(m.wall.Add(e.length))
	}
	return m.time().Add(e.length)
}

// coming returns the times that are not over at now, in order, as far as the first that starts after horizon.
func (e *entry) coming(now, horizon time.Time) (all []moment) {
	series := e.series
	leftOut := slices.Concat(series.skipped, series.replaced)
	// An exception that goes onward moves the later times as far as it moved its own.
	var from time.Time
	var shift time.Duration
	if series != e {
		from = e.replaces[0].time()
		shift = series.start.zone.wallAt(e.start.time()).Sub(series.start.zone.wallAt(from))
		if e.end(e.start).After(now) {
			all = append(all, e.start)
		}
	}
	take := func(original moment) (enough bool) {
		if !e.until.IsZero() && !original.time().Before(e.until) {
			return true
		}
		m := moment{original.wall.Add(shift), original.zone, original.allDay}
		tooEarly := series != e && original.time().Before(from)
		if !e.end(m).After(now) || tooEarly || slices.ContainsFunc(leftOut, original.names) {
			return false
		}
		all = append(all, m)
		return m.time().After(horizon)
	}
	for _, m := range append([]moment{series.start}, series.extra...) {
		take(m)
	}
	for _, rule := range series.rules {
		for wall := range rule {
			if take(moment{wall, series.start.zone, series.start.allDay}) {
				break
			}
		}
	}
	slices.SortFunc(all, moment.compare)
	return slices.CompactFunc(all, func(a, b moment) bool { return a.compare(b) == 0 })
}

// readEntries returns the entries by id, and what kept any from being read.
func readEntries(f file, local *time.Location) (entries map[string]*entry, problem string) {
	entries = map[string]*entry{}
	z := newZones(f, local)
	unread := f.broken
	why := "one has no end"
	for _, c := range f.events {
		e, err := readEntry(c, z)
		if err != nil {
			unread++
			why = fmt.Sprintf("in %q, %v", text.Line(c.value("SUMMARY"), 60), err)
			continue
		}
		if other := entries[e.id]; other != nil && other.sequence() == e.sequence() && len(e.replaces) == 0 {
			e.id += "/" + e.value("DTSTART") // some programs give every event one UID
		}
		if other := entries[e.id]; other == nil || other.sequence() <= e.sequence() {
			entries[e.id] = e
		}
	}
	linkExceptions(entries)
	if !f.ended {
		return entries, "it breaks off before its end"
	}
	if unread > 0 {
		return entries, fmt.Sprintf("%s could not be read: %s", text.Count(unread, "event"), why)
	}
	return entries, ""
}
