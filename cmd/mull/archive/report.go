package archive

import (
	"fmt"
	"strings"

	"github.com/mull-agent/mull/internal/text"
)

// longestName bounds a name from an archive, where a message shows it.
const longestName = 200

// Count is a number of things of one sort.
type Count struct {
	What  string `json:"what"`
	Count int    `json:"count"`
	// Reason says why they were left out, and First names the first of them.
	Reason string `json:"reason,omitempty"`
	First  string `json:"first,omitempty"`
}

// Report counts what was moved and what was not.
type Report struct {
	Moved   []Count `json:"moved"`
	LeftOut []Count `json:"left_out"`
	// Notes are whatever else the owner should know.
	Notes []string `json:"notes,omitempty"`
}

// NewReport returns an empty report.
func NewReport() *Report { return &Report{Moved: []Count{}, LeftOut: []Count{}} }

// Add counts things that were moved.
func (r *Report) Add(what string, n int) { r.Moved = tally(r.Moved, Count{What: what, Count: n}) }

// Leave counts one thing that was not. reason is one of a few fixed phrases.
func (r *Report) Leave(what, name, reason string) {
	r.LeftOut = tally(r.LeftOut, Count{what, 1, reason, name})
}

func tally(counts []Count, more Count) []Count {
	for i, c := range counts {
		if c.What == more.What && c.Reason == more.Reason {
			counts[i].Count += more.Count
			return counts
		}
	}
	return append(counts, more)
}

// Note adds to the notes.
func (r *Report) Note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// Describe is the report in words. done heads what was moved, as in "Exported".
func (r *Report) Describe(done string) string {
	var lines []string
	if len(r.Moved) > 0 {
		lines = append(lines, done+":")
	}
	for _, c := range r.Moved {
		lines = append(lines, fmt.Sprintf("%9d  %s", c.Count, c.What))
	}
	if len(r.LeftOut) > 0 {
		lines = append(lines, "Left out:")
	}
	for _, c := range r.LeftOut {
		first := text.Line(c.First, longestName)
		lines = append(lines, fmt.Sprintf("%9d  %s: %s (first: %s)", c.Count, c.What, c.Reason, first))
	}
	return strings.Join(append(lines, r.Notes...), "\n")
}

// Size is a number of bytes as a person reads it.
func Size(bytes int64) string {
	switch n := float64(bytes); {
	case n >= 1e9:
		return fmt.Sprintf("%.1f GB", n/1e9)
	case n >= 1e6:
		return fmt.Sprintf("%.1f MB", n/1e6)
	default:
		return fmt.Sprintf("%.0f kB", n/1e3)
	}
}
