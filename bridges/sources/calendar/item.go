package calendar

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/internal/plain"
)

func address(p ics.BaseProperty) string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(p.Value)), "mailto:")
}

// answer is how the person replied to the invitation, or "" if they have none.
func (e *entry) answer(me []string) string {
	for _, p := range e.all("ATTENDEE") {
		if sources.IsMe(me, address(p), parameter(p, "EMAIL")) {
			return strings.ToUpper(cmp.Or(parameter(p, "PARTSTAT"), "NEEDS-ACTION"))
		}
	}
	return ""
}

func (e *entry) title() string { return cmp.Or(e.value("SUMMARY"), "An event with no title") }

func (e *entry) when(m moment, zone *time.Location) string {
	const day = "Mon 2 Jan 2006"
	if !m.allDay {
		return m.time().In(zone).Format(day + " 15:04 MST")
	}
	if e.length > 24*time.Hour {
		return m.wall.Format(day) + " to " + m.wall.Add(e.length-time.Second).Format(day)
	}
	return m.wall.Format(day) + ", all day"
}

// item is what holds for every report of the entry.
func (e *entry) item(me []string) sources.Item {
	var lines []string
	if !e.start.allDay && e.length > 0 {
		lines = append(lines, fmt.Sprintf("Lasts: %.0f minutes", e.length.Minutes()))
	}
	if place := e.value("LOCATION"); place != "" {
		lines = append(lines, "Where: "+place)
	}
	return sources.Item{
		Text: strings.TrimSpace(strings.Join(append(lines, plain.Text(e.value("DESCRIPTION"))), "\n")),
		From: address(e.first("ORGANIZER")), URL: e.value("URL"),
		Done: strings.EqualFold(e.value("STATUS"), "CANCELLED") || e.answer(me) == "DECLINED",
	}
}

// change reports the entry itself, in words that stay the same as time passes.
func (e *entry) change(me []string, zone *time.Location) sources.Item {
	item := e.item(me)
	item.ID = e.id
	item.Title = e.title() + ", " + e.when(e.start, zone)
	if strings.EqualFold(e.value("STATUS"), "CANCELLED") {
		item.Title = "Cancelled: " + item.Title
	}
	list := func(label string, moments []moment) {
		var times []string
		for _, m := range moments {
			times = append(times, e.when(m, zone))
		}
		if slices.Sort(times); len(times) > 0 {
			item.Text = label + strings.Join(times, "; ") + "\n" + item.Text
		}
	}
	if e.onward() {
		list("In place of every time from: ", e.replaces)
	} else {
		list("In place of: ", e.replaces)
	}
	list("Not on: ", e.skipped)
	list("Also on: ", e.extra)
	if len(e.rules) > 0 {
		item.Text = "Repeats: " + strings.Join(e.values("RRULE"), " and ") + "\n" + item.Text
	}
	item.FromMe = sources.IsMe(me, item.From)
	item.ToMe = e.answer(me) == "NEEDS-ACTION"
	item.Time, _ = wallTime(cmp.Or(e.value("LAST-MODIFIED"), e.value("CREATED"))) // without one, it is when it was seen
	return item
}

// reminder reports that one time of the entry is about to start. It is the
// person's business unless it lasts all day or is a meeting of other people.
func (e *entry) reminder(m moment, me []string, zone *time.Location) sources.Item {
	item := e.item(me)
	item.ID = fmt.Sprintf("%s starts %d", e.uid, m.time().Unix())
	item.Version = "once"
	item.Expires = e.end(m)
	item.Title = fmt.Sprintf("About to start: %s, %s", e.title(), e.when(m, zone))
	theirs := len(me) == 0 || len(e.all("ATTENDEE")) == 0 || e.answer(me) != "" || sources.IsMe(me, item.From)
	item.ToMe = theirs && !m.allDay
	return item
}

// Describe says what the events of a calendar are and when, as for an invitation that came by mail.
func Describe(body []byte, charset string, zone *time.Location) string {
	entries, problem := readEntries(parse(decode(body, charset)), zone)
	var lines []string
	for _, id := range slices.Sorted(maps.Keys(entries)) {
		item := entries[id].change(nil, zone)
		lines = append(lines, strings.TrimSpace("Event: "+item.Title+"\n"+item.Text))
	}
	if problem != "" {
		lines = append(lines, "Its calendar was not read whole: "+problem)
	}
	return strings.Join(lines, "\n")
}
