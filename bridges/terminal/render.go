// Package terminal shows the stream in a terminal, and lets a person talk there.
//
// No text from an event reaches the terminal as a control sequence, and none
// can pass for the first line of another event.
package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
)

// Style says how to show events.
type Style struct {
	// Color lays events out for a person. Without it there are no escapes and
	// no wrapping, and Markdown stays as it was written.
	Color bool
	// Width is in columns, and 80 if it is 0. Watch and Chat follow the terminal's.
	Width int
	// Name is the agent's.
	Name string
	// Location is the time zone, and the machine's if it is nil.
	Location *time.Location
	// Now, if set, tells the time, so that an event of another day can say which.
	Now func() time.Time
	// Full turns off the folding of long output.
	Full bool
	// Seq shows each event's id and date.
	Seq bool
}

const (
	defaultWidth = 80
	// In a terminal narrower than gutterNeeds, the time and the label go above the text.
	gutterNeeds = 50
	// leastRoom is the fewest columns that text is squeezed into.
	leastRoom = 8
	// A label is padded to labelWidth, and cut at longestLabel.
	labelWidth   = 8
	longestLabel = 40
	// Folded text keeps this many lines at each end, and this much of each line.
	foldHead    = 6
	foldTail    = 3
	foldColumns = 400
)

// A look is how one event is shown.
type look struct {
	// label says who or what in colour; who does so in plain text, after the type.
	label, who string
	// notes are details such as the branch or the exit code.
	notes []string
	body  string
	// accent paints the label and the bar, and ink the body.
	accent, ink paint
	kind        bodyKind
	// spoken marks talk between people and the agent, which stands out from the rest.
	spoken bool
}

type bodyKind int

const (
	prose    bodyKind = iota // wrapped between words
	markdown                 // rendered
	code                     // broken at the edge
	folded                   // its two ends
	oneLine                  // cut at the edge
)

// Render shows e as whole lines, each ending in a newline.
func Render(e event.Event, s Style) string {
	l := s.lookOf(e)
	if e.Branch != "" && e.Branch != event.Mind {
		l.notes = append(l.notes, "in "+e.Branch)
	}
	if e.Erased {
		l.notes = append(l.notes, "erased")
	}
	l.body = strings.TrimRight(text.Harmless(l.body), "\n")
	if l.kind == folded && !s.Full {
		l.body = fold(l.body)
	}
	if s.Color {
		return s.painted(e, l)
	}
	return s.plain(e, l)
}

func (s Style) lookOf(e event.Event) look {
	l := look{label: e.Type, body: e.Text, accent: dim}
	// The live view is the owner's own, and shows no ids to refer to.
	live := s.Color && !s.Seq
	if e.To != "" && (!live || e.To != event.Owner) {
		l.notes = append(l.notes, "to "+e.To)
	}
	if len(e.Re) > 0 && !live {
		l.notes = append(l.notes, "re "+ids(e.Re))
	}
	switch e.Type {
	case event.Message, inbox.ChatCommand:
		l.label = e.From
		l.who = e.From
		l.accent = cyan
		l.spoken = true
	case event.Say:
		name := cmp.Or(s.Name, "mull")
		l.label = name
		l.who = name
		l.accent = magenta
		l.kind = markdown
		l.spoken = true
	case event.Pass:
		l.body = cmp.Or(e.Text, "no answer")
		l.ink = dim
	case event.Notice:
		l.accent = yellow
		l.ink = yellow
		l.spoken = true
	case event.Thought:
		l.ink = dim + italic
	case event.Command:
		l.label = "$"
		l.accent = green
		l.ink = green
		l.kind = code
	case event.Output:
		l.ink = dim
		l.kind = folded
		if e.Exit != nil && *e.Exit != 0 {
			l.accent = red
		}
		if e.Exit != nil && s.Color {
			l.label = fmt.Sprintf("exit %d", *e.Exit)
		}
	case event.Observation:
		l.label = "observed"
		l.who = e.Origin
		l.accent = blue
		l.kind = folded
		if e.Origin != "" && s.Color {
			l.notes = append(l.notes, "from "+e.Origin)
		}
	case event.Error:
		l.accent = red
		l.ink = red
	default:
		l.body = strings.Join(strings.Fields(e.Text+" "+string(e.Data)), " ")
		l.ink = dim
		l.kind = oneLine
		if !s.Full {
			l.body = text.Line(l.body, foldColumns)
		}
	}
	if e.Exit != nil && (e.Type != event.Output || !s.Color) {
		l.notes = append(l.notes, fmt.Sprintf("exit %d", *e.Exit))
	}
	return l
}

func ids(seqs []int64) string {
	words := make([]string, len(seqs))
	for i, seq := range seqs {
		words[i] = strconv.FormatInt(seq, 10)
	}
	return strings.Join(words, ",")
}

func (s Style) stamp(e event.Event) string {
	when := e.Time.In(cmp.Or(s.Location, time.Local))
	if s.Seq {
		return fmt.Sprintf("#%d %s", e.Seq, when.Format(time.DateTime))
	}
	if s.Now == nil {
		return text.When(when, when, when.Location())
	}
	return text.When(when, s.Now(), when.Location())
}

func (l look) note() string { return text.Line(strings.Join(l.notes, ", "), foldColumns) }

// plain is "TIME TYPE WHO (NOTES): TEXT", with further lines indented.
func (s Style) plain(e event.Event, l look) string {
	head := s.stamp(e) + " " + text.Line(e.Type+" "+l.who, foldColumns)
	if len(l.notes) > 0 {
		head += " (" + l.note() + ")"
	}
	if l.body != "" {
		head += ": " + l.body
	}
	lines := append(strings.Split(head, "\n"), attachments(e)...)
	return strings.Join(lines, "\n    ") + "\n"
}

// painted puts the time and the label in a gutter, or above the text if they
// need the room.
func (s Style) painted(e event.Event, l look) string {
	width := cmp.Or(s.Width, defaultWidth)
	label := text.Line(l.label, longestLabel)
	bar := l.accent.on("│") + " "
	labelPaint := l.accent
	if l.spoken {
		bar = l.accent.on("┃") + " "
		labelPaint = l.accent + bold
	}
	stamp := s.stamp(e)
	pad := labelWidth - ansi.StringWidth(label)
	above := len(stamp) > len("15:04") || width < gutterNeeds
	margin := strings.Repeat(" ", len(stamp)+labelWidth+2)
	if above {
		margin = ""
		pad = 0
	}
	head := dim.on(stamp) + " " + strings.Repeat(" ", max(pad, 0)) + labelPaint.on(label) + " "
	room := max(width-len(margin)-2, leastRoom)

	var b strings.Builder
	if l.spoken {
		b.WriteString("\n")
	}
	switch {
	case l.kind == oneLine:
		line := strings.TrimSpace(l.body + " " + l.note())
		if !above && pad >= 0 {
			head += bar
		}
		if !s.Full {
			line = ansi.Truncate(line, max(width-ansi.StringWidth(head), leastRoom), "…")
		}
		return head + dim.on(strings.Join(append([]string{line}, attachments(e)...), " ")) + "\n"
	case above || pad < 0:
		b.WriteString(head + dim.on(l.note()) + "\n")
		head = margin
		l.notes = nil
	}
	lines := append(wrap(dim.on(l.note()), room), s.bodyLines(l, room)...)
	for _, file := range attachments(e) {
		lines = append(lines, wrap(blue.on(file), room)...)
	}
	if len(lines) == 0 && head != margin {
		lines = []string{""}
	}
	for _, line := range lines {
		b.WriteString(head + bar + line + "\n")
		head = margin
	}
	return b.String()
}

func (s Style) bodyLines(l look, width int) []string {
	body := expandTabs(l.body)
	switch l.kind {
	case markdown:
		return wrap(paintedMarkdown().Render(body), width)
	case code, folded:
		return breakLines(l.ink.on(body), width)
	default:
		return wrap(l.ink.on(body), width)
	}
}

// fold keeps the two ends of a long text, and says what it left out.
func fold(body string) string {
	lines := strings.Split(body, "\n")
	if hidden := len(lines) - foldHead - foldTail; hidden > 1 {
		lines = slices.Replace(lines, foldHead, foldHead+hidden, fmt.Sprintf("… %d more lines", hidden))
	}
	for i, line := range lines {
		if head := text.Head(line, foldColumns/4); len(head) < len(line) {
			lines[i] = fmt.Sprintf("%s… %s more", head, humanize.Bytes(uint64(len(line)-len(head))))
		}
	}
	return strings.Join(lines, "\n")
}

func attachments(e event.Event) []string {
	var lines []string
	for _, f := range e.Files {
		line := fmt.Sprintf("file: %s (%s)", f.Name, humanize.Bytes(uint64(f.Size)))
		if f.Path != "" {
			line += " at " + f.Path
		}
		lines = append(lines, text.Line(line, foldColumns))
	}
	return lines
}
