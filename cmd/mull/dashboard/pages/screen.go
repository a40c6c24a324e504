package pages

import (
	"fmt"
	"html"
	"html/template"
	"net/url"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/jobs"
)

// screen is what every template is given. V is the page's own data.
type screen struct {
	view.Viewer
	Title, Section string
	Tabs           []tab
	// Done confirms the action that led here, and Problem says why one was refused.
	Done, Problem string
	// Form holds what the page's form shows.
	Form url.Values
	V    any

	now time.Time
}

type tab struct {
	Name, Address string
	Current       bool
}

// under puts the page under a tab, and so under the item of the navigation that has that tab.
func (s *screen) under(address string) {
	s.Section, s.Tabs = "Today", nil
	if address == "/tasks" {
		s.Section = "Tasks"
	}
	for section, tabs := range map[string][]option{
		"Desk":   {{deskTab, "Files"}, {projectsTab, "Projects"}, {previewsTab, "Previews"}},
		"Stream": {{eventsTab, "Events"}, {timelineTab, "Timeline"}, {jobsTab, "Jobs"}},
		"Mind": {
			{memoriesTab, "Memories"}, {personaTab, "Persona"}, {abilitiesTab, "Abilities"},
			{filesTab, "Files"}, {changesTab, "Changes"},
		},
		"Control": {
			{spendTab, "Spend"}, {workTab, "Work"}, {approvalsTab, "Approvals"},
			{peopleTab, "People"}, {settingsTab, "Settings"},
		},
	} {
		if !slices.ContainsFunc(tabs, func(t option) bool { return t.Value == address }) {
			continue
		}
		s.Section = section
		for _, t := range tabs {
			s.Tabs = append(s.Tabs, tab{t.Name, t.Value, t.Value == address})
		}
	}
}

// With hands a part of the page's data to another template.
func (s screen) With(v any) screen {
	s.V = v
	return s
}

// Date is today's.
func (s screen) Date() string { return s.now.In(s.Zone).Format("Monday 2 January") }

// When writes a time as the chat does.
func (s screen) When(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return text.When(t, s.now, s.Zone)
}

// Stamp is When for a time that starts a line, or stands alone.
func (s screen) Stamp(t time.Time) string { return capitalised(s.When(t)) }

// Past reports whether a time is set, and has gone by.
func (s screen) Past(t time.Time) bool { return !t.IsZero() && t.Before(s.now) }

// Who names a person or an actor to the viewer.
func (s screen) Who(handle string) string {
	switch handle {
	case s.Handle:
		return "you"
	case event.Mind:
		return s.Name
	case event.Kernel:
		return "mull"
	case "outside": // the history's word for a change that no turn made
		return "an editor or a script"
	}
	if _, err := jobs.SeqOf(handle); err == nil {
		return "a job"
	}
	return handle
}

// Path escapes a name with slashes in it for use in an address.
func (screen) Path(name string) string { return (&url.URL{Path: name}).EscapedPath() }

// Brief formats a warning, which is a line of Markdown.
func (screen) Brief(words string) template.HTML {
	return prose(text.Line(withoutCommands(words), 400), 1500)
}

// Prose formats a paragraph or two of Markdown.
func (screen) Prose(words string) template.HTML { return prose(words, rowBytes) }

// clip cuts text so that it takes at most limit bytes once it is escaped.
func clip(s string, limit int) (head string, cut bool) {
	for i, r := range s {
		if limit -= escapedSize(r); limit < 0 {
			return s[:i] + "…", true
		}
	}
	return s, false
}

// weigh returns how many bytes a text takes once it is escaped.
func weigh(s string) (size int) {
	for _, r := range s {
		size += escapedSize(r)
	}
	return size
}

func escapedSize(r rune) int {
	switch r {
	case '<', '>', '&', '\'', '"', '+', 0:
		return len("&#34;")
	}
	return utf8.RuneLen(r)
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
