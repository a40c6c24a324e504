// Package text measures, shortens and disarms text that mull did not write, and words counts and times for people.
package text

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode turns a file as editors save it (a BOM, UTF-16, CRLF) into UTF-8 with
// plain newlines.
func Decode(data []byte) string {
	if decoded, _, err := transform.Bytes(xunicode.BOMOverride(xunicode.UTF8.NewDecoder()), data); err == nil {
		data = decoded
	}
	return strings.ReplaceAll(strings.ToValidUTF8(string(data), "\uFFFD"), "\r\n", "\n")
}

// Harmless makes s safe to print: control characters and direction overrides
// become visible, and invalid UTF-8 becomes U+FFFD.
func Harmless(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return r
		case r < 0x20:
			return 0x2400 + r // Unicode's pictures of the control characters
		case unicode.IsControl(r), r >= 0x202A && r <= 0x202E, r >= 0x2066 && r <= 0x2069:
			return utf8.RuneError
		}
		return r
	}, strings.ReplaceAll(s, "\r\n", "\n"))
}

// Tokens estimates what s costs in a prompt: a token for four ASCII bytes, and
// one for each other character.
func Tokens(s string) int {
	quarters := 0
	for _, r := range s {
		quarters += weight(r)
	}
	return (quarters + 3) / 4
}

func weight(r rune) int {
	if r < utf8.RuneSelf {
		return 1
	}
	return 4
}

// Head returns the longest start of s that fits in tokens.
func Head(s string, tokens int) string {
	left := tokens * 4
	for i, r := range s {
		left -= weight(r)
		if left < 0 {
			return s[:i]
		}
	}
	return s
}

// Tail returns the longest end of s that fits in tokens.
func Tail(s string, tokens int) string {
	for left, i := tokens*4, len(s); i > 0; {
		r, size := utf8.DecodeLastRuneInString(s[:i])
		left -= weight(r)
		if left < 0 {
			return s[i:]
		}
		i -= size
	}
	return s
}

// Clip keeps the two ends of s within about tokens, and says how much it left out.
func Clip(s string, tokens int) string {
	if len(Head(s, tokens)) == len(s) {
		return s
	}
	head, tail := Head(s, tokens/2), Tail(s, tokens/2)
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", head, len(s)-len(head)-len(tail), tail)
}

// Line flattens s to one harmless line of at most width characters.
func Line(s string, width int) string {
	runes := []rune(Harmless(strings.Join(strings.Fields(Head(s, 4*width)), " ")))
	if len(runes) <= width {
		return string(runes)
	}
	return string(runes[:max(width-1, 0)]) + "…"
}

// Count is "1 message" or "2 messages".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Pattern compiles a regular expression on first use, so that starting mull does not pay for it.
func Pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// ShellQuote makes s one word of a shell command, with nothing in it expanded.
func ShellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// And joins words as a sentence would: "a", "a and b", "a, b and c".
func And(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " and " + words[last]
}
