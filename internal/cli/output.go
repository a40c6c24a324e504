package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/mull-agent/mull/internal/text"
)

// cellWidth is the most characters in one cell of a table.
const cellWidth = 120

// Printf writes a line of data, with any terminal escapes in it disarmed.
func (c *Call) Printf(format string, args ...any) error {
	_, err := fmt.Fprintln(c.Stdout, text.Harmless(fmt.Sprintf(format, args...)))
	return err
}

// Note writes a line to stderr. If that fails, there is nowhere left to say so.
func (c *Call) Note(format string, args ...any) {
	_, _ = fmt.Fprintln(c.Stderr, text.Harmless(fmt.Sprintf(format, args...)))
}

// Did confirms something on stderr, unless it failed. It returns err.
func (c *Call) Did(err error, words string) error {
	if err == nil {
		c.Note("%s", words)
	}
	return err
}

// PrintJSON writes a value as one line of JSON.
func (c *Call) PrintJSON(value any) error {
	encoder := json.NewEncoder(c.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// One prints a value with --json, and otherwise the words.
func (c *Call) One(value any, format string, args ...any) error {
	if c.JSON {
		return c.PrintJSON(value)
	}
	return c.Printf(format, args...)
}

// List prints items as JSON Lines with --json, and otherwise as a table whose header
// has tabs between its columns. With no items it says none, on stderr.
func List[T any](c *Call, items []T, none, header string, row func(T) []string) error {
	if c.JSON {
		for _, item := range items {
			if err := c.PrintJSON(item); err != nil {
				return err
			}
		}
		return nil
	}
	if len(items) == 0 {
		c.Note("%s", none)
		return nil
	}
	lines := []string{header}
	for _, item := range items {
		cells := row(item)
		for i, cell := range cells {
			cells[i] = text.Line(cell, cellWidth)
		}
		lines = append(lines, strings.Join(cells, "\t"))
	}
	return c.Table(lines)
}

// Table aligns lines that have tabs between their cells.
func (c *Call) Table(lines []string) error {
	w := tabwriter.NewWriter(c.Stdout, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(w, text.Harmless(strings.Join(lines, "\n"))+"\n"); err != nil {
		return err
	}
	return w.Flush()
}

// When is a time as a person reads it, in the agent's zone.
func (c *Call) When(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.In(c.Kernel.Zone()).Format("2006-01-02 15:04")
}

// Number is an id or a count, for a table.
func Number(n int64) string { return strconv.FormatInt(n, 10) }
