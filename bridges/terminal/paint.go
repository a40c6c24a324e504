package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/mull-agent/mull/bridges/markup"
	"github.com/mull-agent/mull/internal/text"
)

// A paint is a list of SGR codes. Only the terminal's own palette is used, so
// that any theme stays readable.
type paint string

const (
	bold      paint = ";1"
	dim       paint = ";2"
	italic    paint = ";3"
	underline paint = ";4"
	struck    paint = ";9"
	red       paint = ";31"
	green     paint = ";32"
	yellow    paint = ";33"
	blue      paint = ";34"
	magenta   paint = ";35"
	cyan      paint = ";36"

	reset = "\x1b[0m"
)

// on paints s. Each escape gives the whole state, which is what carry relies on.
func (p paint) on(s string) string {
	if p == "" || s == "" {
		return s
	}
	return "\x1b[0" + string(p) + "m" + s + reset
}

// paint is p.on, if there is to be colour.
func (s Style) paint(p paint, text string) string {
	if !s.Color {
		return text
	}
	return p.on(text)
}

// wrap breaks painted text between words.
func wrap(painted string, width int) []string {
	return breakLines(ansi.Wrap(painted, width, ""), width)
}

// breakLines breaks painted text at the edge.
func breakLines(painted string, width int) []string {
	if painted == "" {
		return nil
	}
	return carry(strings.Split(ansi.Hardwrap(painted, width, true), "\n"))
}

// carry ends the paint on each line and resumes it on the next, so that a
// gutter can go between them.
func carry(lines []string) []string {
	current := reset
	for i, line := range lines {
		if current != reset {
			line = current + line
		}
		if start := strings.LastIndex(line, "\x1b["); start >= 0 {
			current = line[start : start+strings.IndexByte(line[start:], 'm')+1]
		}
		if current != reset {
			line += reset
		}
		lines[i] = line
	}
	return lines
}

// expandTabs keeps columns lined up, which a gutter would otherwise shift.
func expandTabs(s string) string {
	const tabWidth = 4
	var b strings.Builder
	for line := range strings.Lines(s) {
		cells := strings.Split(line, "\t")
		for _, cell := range cells[:len(cells)-1] {
			b.WriteString(cell + strings.Repeat(" ", tabWidth-ansi.StringWidth(cell)%tabWidth))
		}
		b.WriteString(cells[len(cells)-1])
	}
	return b.String()
}

// fit is s at the present width of out, if that is a terminal.
func (s Style) fit(out io.Writer) Style {
	if file, ok := out.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			s.Width = width
		}
	}
	return s
}

// paintedMarkdown is Markdown as a terminal shows it.
func paintedMarkdown() markup.Dialect {
	return markup.Dialect{
		Bold: bold.on("%s"), Italic: italic.on("%s"), Strike: struck.on("%s"), Code: cyan.on("%s"),
		// An entity such as &#27; is a control character once it is resolved.
		Escape: func(s string) string { return text.Harmless(strings.ReplaceAll(s, "\t", " ")) },
		Block:  func(_, code string) string { return cyan.on(indent("  ", code)) },
		Quote:  func(quoted string) string { return indent("> ", quoted) },
		Link:   link,
		Table:  table,
	}
}

func indent(margin, lines string) string {
	return margin + strings.ReplaceAll(lines, "\n", "\n"+margin)
}

// link always shows the address, so that its words cannot hide where it leads.
func link(address, label string) string {
	if label == address {
		return underline.on(address)
	}
	return label + " (" + underline.on(address) + ")"
}

// table lines up the columns, and leaves out the rule under the heading.
func table(rows string) string {
	// Every row is padded to the widest cells, which must not multiply the text without bound.
	var widths []int
	padded := 0
	for row := range strings.SplitSeq(rows, "\n") {
		for i, cell := range strings.Split(row, "|") {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			padded += max(len(cell)+1-widths[i], 0)
			widths[i] = max(widths[i], len(cell)+1)
		}
	}
	if padded*strings.Count(rows, "\n") > markup.MaxOutput(len(rows)) {
		return rows
	}

	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 1, ' ', 0)
	for row := range strings.SplitSeq(rows, "\n") {
		if strings.Trim(row, "|-: ") != "" {
			cells := strings.ReplaceAll(strings.Trim(row, "| "), "|", "\t")
			fmt.Fprintln(columns, strings.ReplaceAll(cells, "**", ""))
		}
	}
	_ = columns.Flush() // a Builder takes every write
	heading, rest, _ := strings.Cut(out.String(), "\n")
	return strings.TrimSpace(bold.on(heading) + "\n" + rest)
}
