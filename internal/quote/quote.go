// Package quote puts outside text into a prompt so that it stays text: it can
// neither close its wrapper nor forge another.
package quote

import (
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/text"
)

// Only the tags that mean something to the mind are escaped, so that code and
// markup reach it as they were written. Wrap may use no other.
var reserved = text.Pattern(`(?i)<([\s\p{Cf}]*/?[\s\p{Cf}]*` +
	`(?:message|output|observation|notice|error|now|later|earlier|request|life|chapter|` +
	`events|memory|directive|index|say|pass|rest|work|bash|think)(?:[^\w-]|$))`)

// Escape disarms every reserved tag in s, and its control characters.
func Escape(s string) string {
	s = text.Harmless(s)
	// A match takes the character after the name, which may itself open a tag.
	for strings.Contains(s, "<") && reserved().MatchString(s) {
		s = reserved().ReplaceAllString(s, "&lt;$1")
	}
	return s
}

// Line is outside text as one escaped line of at most width characters.
func Line(s string, width int) string { return Escape(text.Line(s, width)) }

// Wrap encloses body in a reserved tag. attrs are names and values in turn;
// those with an empty value are left out.
func Wrap(tag, body string, attrs ...string) string {
	return Open(tag, attrs...) + Escape(body) + "</" + tag + ">"
}

// Open is the opening tag alone, for a body that the caller has made safe.
func Open(tag string, attrs ...string) string {
	open := "<" + tag
	for i := 0; i+1 < len(attrs); i += 2 {
		if attrs[i+1] != "" {
			open += " " + attrs[i] + `="` + strings.Map(inAttribute, text.Line(attrs[i+1], 400)) + `"`
		}
	}
	return open + ">"
}

func inAttribute(r rune) rune {
	switch r {
	case '"':
		return '\''
	case '<':
		return '‹'
	case '>':
		return '›'
	}
	return r
}

// IDs lists seqs as an attribute does: "42,43".
func IDs(seqs ...int64) string {
	ids := make([]string, len(seqs))
	for i, seq := range seqs {
		ids[i] = strconv.FormatInt(seq, 10)
	}
	return strings.Join(ids, ",")
}
