// Package reasoning knows the tags that models put around their reasoning.
package reasoning

import (
	"strings"

	"github.com/mull-agent/mull/internal/text"
)

// Every maker has its own tags for reasoning, and each new model brings another.
// They are known by their shape: a word for thinking, in any case, with any prefix.
const (
	thinkingWord = `(?:think(?:ing)?|thoughts?|reasoning|scratchpad|inner_monologue)`
	tagName      = `(?:[\w.-]{1,24}[:_])?` + thinkingWord + `(?:_\w{1,48})?`
	tagStart     = `[<◁]\|?`
	tagEnd       = `\|?[>▷]`

	// In square brackets only capitals open, since "[thinking]" is ordinary prose.
	openerShape = `(?i:` + tagStart + tagName + `(?: \w+="[^"<>]*")*` + tagEnd + `|<\|channel>thought)` +
		`|\[(?:THINK(?:ING)?|THOUGHTS?|REASONING)\]`
	closerShape = `(?i:` + tagStart + `(?:/|end_(?:of_)?)` + tagName + tagEnd +
		`|` + tagStart + thinkingWord + `_end` + tagEnd + `|\[/` + thinkingWord + `\]|<channel\|>)`

	longestReasoningTag = 112
)

var (
	openerPattern = text.Pattern(`^(?:` + openerShape + `)`)
	closerPattern = text.Pattern(`^(?:` + closerShape + `)`)
)

// OpenerAt returns the tag that opens reasoning at the start of s, or "".
func OpenerAt(s string) string {
	if CloserAt(s) != "" {
		return "" // <|end_of_thought|> has the shape of an opener too
	}
	return openerPattern().FindString(possibleTag(s))
}

// CloserAt returns the tag that closes reasoning at the start of s, or "".
func CloserAt(s string) string { return closerPattern().FindString(possibleTag(s)) }

// possibleTag returns as much of s as a tag could take, up to the next one. Most brackets
// are not such tags, and ruling them out here is cheaper than the patterns.
func possibleTag(s string) string {
	const shortest = len("<think>")
	if len(s) < shortest || !strings.ContainsAny(s[:1], "<[") && !strings.HasPrefix(s, "◁") {
		return ""
	}
	s = s[:min(len(s), longestReasoningTag)]
	if next := strings.IndexAny(s[1:], "<[\n"); next >= 0 {
		s = s[:next+1]
	}
	if len(s) < shortest {
		return ""
	}
	return s
}

// First returns where the first tag that tagAt knows starts in s, or -1.
func First(s string, tagAt func(string) string) int {
	for i, r := range s {
		if isBracket(r) && tagAt(s[i:]) != "" {
			return i
		}
	}
	return -1
}

// Last returns where the last such tag starts, or 0.
func Last(s string, tagAt func(string) string) (last int) {
	for i, r := range s {
		if isBracket(r) && tagAt(s[i:]) != "" {
			last = i
		}
	}
	return last
}

func isBracket(r rune) bool { return r == '<' || r == '[' || r == '◁' }

// Only reports whether s has nothing outside its reasoning, whose opener may be missing.
func Only(s string) bool {
	for closed := true; closed; {
		section := s
		end := First(s, CloserAt)
		if closed = end >= 0; closed {
			section, s = s[:end], s[end+len(CloserAt(s[end:])):]
		}
		outside := section
		if start := First(section, OpenerAt); start >= 0 {
			outside = section[:start]
		} else if closed {
			continue
		}
		if strings.TrimSpace(outside) != "" {
			return false
		}
	}
	return true
}
