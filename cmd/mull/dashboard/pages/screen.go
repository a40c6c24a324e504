package pages

import (
	"fmt"
	"html"
	"html/template"
	"net/url"
	"strings"
	"time"

	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
)

// screen is what every template is given. V is the page's own data.
type screen struct {
	view.Viewer
	Title, Section string
	Tabs           []tab
	// Done confirms the action that led here.
	Done string
	V    any

	now time.Time
}

type tab struct {
	Name, Address string
	Current       bool
}

// sectionOf returns the item of the navigation that a tab is under, and all of its tabs.
func sectionOf(address string) (section string, tabs []tab) {
	add := func(name, to string) { tabs = append(tabs, tab{name, to, to == address}) }
	switch first, _, _ := strings.Cut(address[1:], "/"); first {
	case "stream":
		add("Events", "/stream")
		add("Timeline", "/stream/timeline")
		add("Jobs", "/stream/jobs")
		return "Stream", tabs
	case "mind":
		add("Memories", "/mind")
		add("Abilities", "/mind/abilities")
		add("Projects", "/mind/projects")
		add("Changes", "/mind/changes")
		return "Mind", tabs
	case "control":
		add("Spend", "/control")
		add("Work", "/control/work")
		add("Approvals", "/control/approvals")
		add("People", "/control/people")
		return "Control", tabs
	case "tasks":
		return "Tasks", nil
	}
	return "Today", nil
}

// With hands a part of the page's data to another template.
func (s screen) With(v any) screen {
	s.V = v
	return s
}

// Date is today's.
func (s screen) Date() string { return s.now.In(s.Zone).Format("Monday 2 January") }

// When writes a time as briefly as it can be told apart.
func (s screen) When(t time.Time) string {
	t, now := t.In(s.Zone), s.now.In(s.Zone)
	switch {
	case t.IsZero():
		return "never"
	case t.Format(time.DateOnly) == now.Format(time.DateOnly):
		return t.Format("15:04")
	case now.Sub(t).Abs() < 6*24*time.Hour && t.Before(now):
		return t.Format("Mon 15:04")
	case t.Year() == now.Year():
		return t.Format("Mon 2 Jan 15:04")
	}
	return t.Format("2 Jan 2006 15:04")
}

// Past reports whether a time is set, and has gone by.
func (s screen) Past(t time.Time) bool { return !t.IsZero() && t.Before(s.now) }

// Who names a person or an actor to the viewer.
func (s screen) Who(handle string) string {
	switch handle {
	case s.Handle:
		return "you"
	case event.Mind:
		return s.Name
	}
	return handle
}

// Path escapes a name with slashes in it for use in an address.
func (screen) Path(name string) string { return (&url.URL{Path: name}).EscapedPath() }

// Brief formats a line of Markdown, such as a warning that names a command.
func (screen) Brief(words string) template.HTML { return prose(text.Line(words, 400), 1500) }

// Prose formats a paragraph or two of Markdown.
func (screen) Prose(words string) template.HTML { return prose(words, rowBytes) }

// maxListed is the most items that a list shows. The commands list all.
const maxListed = 50

// listing is the start of a list, and the number left out.
type listing[T any] struct {
	Items []T
	More  int
}

func first[T any](all []T, n int) listing[T] {
	shown := min(len(all), n)
	return listing[T]{Items: all[:shown], More: len(all) - shown}
}

// clip cuts text so that it takes at most limit bytes once it is escaped.
func clip(s string, limit int) (head string, cut bool) {
	for i, r := range s {
		size := len(string(r))
		if strings.ContainsRune("<>&'\"+\x00", r) {
			size = len("&#34;")
		}
		limit -= size
		if limit < 0 {
			return s[:i] + "…", true
		}
	}
	return s, false
}

// textRoom is the part of a limit that text may take. The rest is left for its markup.
func textRoom(limit int) int { return limit - limit/4 }

// prose formats Markdown in at most limit bytes. What would swell beyond that is shown as it was written.
func prose(words string, limit int) template.HTML {
	words, _ = clip(words, textRoom(limit))
	if formatted := view.Markdown(words); len(formatted) <= limit {
		return formatted
	}
	return template.HTML("<pre>" + html.EscapeString(words) + "</pre>")
}

// percent writes a share as a CSS length, kept between 0 and 100%.
func percent(share float64) string {
	share = max(share, 0)
	share = min(share, 1)
	return fmt.Sprintf("%.2f%%", 100*share)
}

func eventAddress(seq int64) string { return fmt.Sprint("/stream/events/", seq) }
