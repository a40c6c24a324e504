package brief

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/text"
)

// linesShown bounds each list that is not of items.
const linesShown = 10

// render is the brief in Markdown, or "" if it has nothing to say.
func (d *draft) render() string {
	var sections []string
	section := func(heading string, lines []string) {
		if len(lines) > 0 {
			sections = append(sections, "**"+heading+"**\n- "+strings.Join(lines, "\n- "))
		}
	}
	var unwell []string
	for _, h := range d.unwell {
		unwell = append(unwell, h.InWords(d.now, d.zone))
	}
	section("Needs you", append(literal(d.Decisions, linesShown), links(d.pressing)...))
	section("Done for you", literal(d.ForThem, linesShown))
	section("On my own", literal(d.OnItsOwn, linesShown))
	section("In the background", links(d.background))
	section("Where I may be missing things", literal(unwell, len(unwell)))
	if len(sections) == 0 {
		return ""
	}
	if left := d.leftOut(); left != "" {
		sections = append(sections, left)
	}
	if len(d.Shown) > 0 {
		sections = append(sections,
			"`/brief done ID` dismisses an item, `/brief less ID` those like it too, and `/brief show ID` shows one.")
	}
	return "**Your brief for " + d.now.In(d.zone).Format("Monday 2 January") + "**\n\n" + strings.Join(sections, "\n\n")
}

func literal(lines []string, most int) (safe []string) {
	for _, line := range lines[:min(len(lines), most)] {
		safe = append(safe, sources.Literal(line, 240))
	}
	if more := len(lines) - most; more > 0 {
		safe = append(safe, fmt.Sprintf("and %d more", more))
	}
	return safe
}

func links(items []candidate) (lines []string) {
	for _, c := range items {
		lines = append(lines, link(c.item, c.id))
	}
	return lines
}

// link starts with the id, so that no line starts with words from outside. Only a web address can be clicked.
func link(e sources.Entry, id ID) string {
	title := sources.Literal(e.Title, 140)
	where := sources.Literal(e.Source, 40)
	if u, err := url.Parse(e.URL); err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") {
		escape := strings.NewReplacer(
			"(", "%28", ")", "%29", " ", "%20", "<", "%3C", ">", "%3E", `\`, "%5C", "`", "%60",
		)
		title = "[" + title + "](" + escape.Replace(u.String()) + ")"
	} else if e.URL != "" {
		where += ", `" + text.Line(strings.ReplaceAll(e.URL, "`", ""), 160) + "`"
	}
	return fmt.Sprintf("`%s` %s (%s)", id, title, where)
}

func (d *draft) leftOut() string {
	var reasons []string
	total := d.Unread
	for _, reason := range slices.Sorted(maps.Keys(d.Left)) {
		total += len(d.Left[reason])
		reasons = append(reasons, fmt.Sprintf("%s: %d", reason, len(d.Left[reason])))
	}
	if d.Unread > 0 {
		reasons = append(reasons, fmt.Sprintf("too many to read: %d", d.Unread))
	}
	if total == 0 {
		return ""
	}
	return fmt.Sprintf("Left out: %s (%s).", text.Count(total, "item"), strings.Join(reasons, "; "))
}
