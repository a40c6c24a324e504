// Package markup fits the agent's Markdown to a chat service or a terminal.
//
// Splitting loses no text and keeps a code block whole if it can fit. Rendering
// gives balanced markup in which the agent's text can be nothing but text.
package markup

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Units counts a character as UTF-16 does.
func Units(r rune) int { return max(utf16.RuneLen(r), 1) }

// Split cuts Markdown into parts whose characters' weights add up to at most
// limit: between blocks where it can, then between lines, then between words.
func Split(markdown string, limit int, weight func(rune) int) []string {
	s := splitter{limit: limit, weight: weight}
	for _, b := range blocks(markdown) {
		text := strings.Join(b.lines, "")
		switch size := s.size(text); {
		case size <= limit:
			s.add(text, size)
		case b.fence != "" && s.size(b.lines[0]+b.fence) < limit/4:
			s.code(b)
		default:
			s.lines(b.lines)
		}
	}
	s.flush()
	return s.parts
}

// block is a paragraph or a code block. Its lines keep their endings.
type block struct {
	lines []string
	// fence is the line that closes a code block, if this is one.
	fence  string
	closed bool
}

func blocks(markdown string) []block {
	all := []block{{}}
	for line := range strings.Lines(markdown) {
		last := &all[len(all)-1]
		bare := strings.TrimSpace(line)
		switch mark := fenceOf(bare); {
		case last.fence != "":
			last.lines = append(last.lines, line)
			last.closed = mark == bare && strings.HasPrefix(mark, strings.TrimSpace(last.fence))
			if last.closed {
				all = append(all, block{})
			}
		case mark != "":
			all = append(all, block{lines: []string{line}, fence: line[:strings.Index(line, mark)] + mark})
		default:
			last.lines = append(last.lines, line)
			if bare == "" {
				all = append(all, block{})
			}
		}
	}
	return all
}

func fenceOf(line string) string {
	for _, c := range []string{"`", "~"} {
		rest := strings.TrimLeft(line, c)
		if n := len(line) - len(rest); n >= 3 && !strings.Contains(rest, "`") {
			return line[:n]
		}
	}
	return ""
}

type splitter struct {
	limit  int
	weight func(rune) int
	parts  []string
	part   strings.Builder
	used   int
}

func (s *splitter) size(text string) (n int) {
	for _, r := range text {
		n += s.weight(r)
	}
	return n
}

func (s *splitter) add(text string, size int) {
	if s.used+size > s.limit {
		s.flush()
	}
	s.part.WriteString(text)
	s.used += size
}

func (s *splitter) flush() {
	if part := s.part.String(); strings.TrimSpace(part) != "" {
		s.parts = append(s.parts, strings.Trim(part, "\n"))
	}
	s.part.Reset()
	s.used = 0
}

func (s *splitter) lines(lines []string) {
	for _, line := range lines {
		for line != "" {
			head := s.head(line)
			s.add(head, s.size(head))
			line = line[len(head):]
		}
	}
}

// head returns as much of a line as fits in a part, ending at a space if there is one late enough.
func (s *splitter) head(line string) string {
	used := 0
	for i, r := range line {
		used += s.weight(r)
		if used <= s.limit {
			continue
		}
		if space := strings.LastIndexByte(line[:i], ' '); space > i/2 {
			return line[:space+1]
		}
		_, first := utf8.DecodeRuneInString(line)
		return line[:max(i, first)]
	}
	return line
}

// code cuts a long code block into several, each with its own fences.
func (s *splitter) code(b block) {
	opening, body := b.lines[0], b.lines[1:]
	closing := "\n" + b.fence + "\n"
	if b.closed {
		body = body[:len(body)-1]
	}
	inner := splitter{limit: s.limit - s.size(opening+closing), weight: s.weight}
	inner.lines(body)
	inner.flush()
	for _, part := range inner.parts {
		whole := opening + part + closing
		s.add(whole, s.size(whole))
	}
}
