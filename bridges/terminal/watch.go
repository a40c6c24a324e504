package terminal

import (
	"cmp"
	"context"
	"io"

	"github.com/charmbracelet/x/ansi"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
)

// Watch prints events as they come, until the channel closes or ctx ends; only
// a failed write is an error. On a terminal the latest footer stays at the
// bottom. Elsewhere it is a line like any other, printed when it changes.
func Watch(
	ctx context.Context, out io.Writer, tty bool, s Style, events <-chan event.Event, footer <-chan string,
) error {
	current := ""
	show := func(lines string) error {
		if tty {
			// The cursor waits at the start of the footer, so this erases it
			// even if the window has narrowed and wrapped it.
			lines = "\r" + ansi.EraseScreenBelow + lines + s.fit(out).footer(current) + "\r"
		}
		if lines == "" {
			return nil
		}
		_, err := io.WriteString(out, lines)
		return err
	}
	for {
		var lines string
		select {
		case <-ctx.Done():
			current = ""
			return show("")
		case e, ok := <-events:
			if !ok {
				current = ""
				return show("")
			}
			lines = Render(e, s.fit(out))
		case next, ok := <-footer:
			if !ok {
				footer = nil
			}
			next = text.Line(next, foldColumns)
			if !ok || next == current {
				continue
			}
			current = next
			if !tty && current != "" {
				lines = "-- " + current + "\n"
			}
		}
		if err := show(lines); err != nil {
			return err
		}
	}
}

// footer is one line that never reaches the last column, where terminals wrap.
func (s Style) footer(status string) string {
	if status == "" {
		return ""
	}
	room := cmp.Or(s.Width, defaultWidth) - 1
	return s.paint(dim, ansi.Truncate("  "+text.Line(status, foldColumns), room, "…"))
}
