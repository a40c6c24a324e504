package reply

import (
	"iter"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/reasoning"
)

// A fence is the opening line of a Markdown code block.
type fence struct {
	marker string // the backticks or tildes
	// language is in lower case, and extra is whatever follows it on the line.
	language, extra string
	body            int  // where the next line starts
	midLine         bool // prose comes before it
}

func isShell(language string) bool { return language == "bash" || language == "sh" }

// runLength counts the backticks or tildes that text starts with.
func runLength(text string) int {
	if text == "" || text[0] != '`' && text[0] != '~' {
		return 0
	}
	return len(text) - len(strings.TrimLeft(text, text[:1]))
}

// isLanguage reports whether what follows a fence makes it an opening one.
func isLanguage(word string) bool {
	return word != "" && len(word) < 24 &&
		strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789+#_-") == ""
}

// fenceAt reads the opening fence at i, if that is one. After prose it must end its line.
func (s *scanner) fenceAt(i int) (fence, bool) {
	n := runLength(s.text[i:])
	if n < 3 {
		return fence{}, false
	}
	line := s.line(i)
	f := fence{marker: line[:n], body: min(i+len(line)+1, len(s.text)), midLine: !s.startsLine(i)}
	language, extra, _ := strings.Cut(strings.TrimSpace(line[n:]), " ")
	if len(language) > 64 || strings.Contains(line[n:], "`") {
		return fence{}, false
	}
	f.language, f.extra = strings.ToLower(language), extra
	if !f.midLine {
		return f, f.language == "" || f.language[0] != '<'
	}
	before := strings.TrimRight(s.text[s.from:i], " \t")
	if strings.HasSuffix(before, ">") && s.startsLine(s.from+len(strings.TrimRight(before, "> "))) {
		return fence{}, false // a quotation
	}
	introduced := strings.HasSuffix(before, ":") || strings.HasSuffix(before, ">")
	return f, line[0] == '`' && extra == "" && (isLanguage(language) || language == "" && introduced)
}

// A fenceLine is a later line that starts or ends with a fence's marker.
type fenceLine struct {
	span       // of the marker
	opens bool // a language follows
	glued bool // text comes before
}

func (s *scanner) fenceLines(from int, marker string) iter.Seq[fenceLine] {
	return func(yield func(fenceLine) bool) {
		for i := from; i < len(s.text) && s.fuel >= 0; {
			line := s.line(i)
			s.fuel -= len(line)
			trimmed := strings.TrimSpace(line)
			if strings.HasPrefix(trimmed, marker) {
				start, n := i+strings.Index(line, marker), runLength(trimmed)
				if !yield(fenceLine{span: span{start, start + n}, opens: isLanguage(trimmed[n:])}) {
					return
				}
			} else if n := strings.Index(line, marker); n >= 0 && marker[0] == '`' {
				end := i + n + runLength(line[n:])
				if s.endsLine(end) && !yield(fenceLine{span: span{i + n, end}, glued: true}) {
					return
				}
			}
			i += len(line) + 1
		}
	}
}

// fenceEnd finds the end of a fence that is only text. Models nest fences of
// one length, so those are counted. If they do not balance, end is where
// Markdown would close the fence, or 0.
func (s *scanner) fenceEnd(f fence) (end int, balanced bool) {
	depth := 1
	for line := range s.fenceLines(f.body, f.marker) {
		if line.opens {
			depth++
			continue
		}
		depth--
		if depth == 0 {
			return line.end, true
		}
		if end == 0 {
			end = line.end
		}
	}
	return end, false
}

// spanEnd is the end of the code span at i, or of its backticks if the line
// does not close them.
func (s *scanner) spanEnd(i int) int {
	n := runLength(s.text[i:])
	if s.text[i] != '`' || i > 0 && s.text[i-1] == '\\' && n == 1 {
		return i + max(n, 1)
	}
	for j := i + n; j < len(s.text) && s.text[j] != '\n'; j++ {
		s.fuel--
		if s.text[j] == '`' {
			m := runLength(s.text[j:])
			if m == n {
				return j + m
			}
			j += m - 1
		}
	}
	return i + n
}

// skipCode is the end of the code at i, in a place where nothing runs.
func (s *scanner) skipCode(i int) int {
	if f, ok := s.fenceAt(i); ok {
		if isShell(f.language) {
			if p := s.fencedBlock(i, f); p.block != "" {
				return p.end
			}
		}
		if end, balanced := s.fenceEnd(f); balanced {
			return end
		}
	}
	return s.spanEnd(i)
}

// backticks reads the block, fence or code span at i.
func (s *scanner) backticks(i int) int {
	f, ok := s.fenceAt(i)
	switch {
	case !ok:
		return s.inlineCode(i)
	case !isShell(f.language):
		return s.otherFence(i, f)
	}
	if f.midLine {
		// Prose that ends a line with "```bash" is followed by another opening fence, or by none.
		for line := range s.fenceLines(f.body, "```") {
			if line.opens && !strings.Contains(s.text[f.body:line.start], "<<") {
				return f.body
			}
			break
		}
	}
	p := s.fencedBlock(i, f)
	return s.keep(i, p.end, p)
}

// inlineCode reads a code span, which is a block if it is ```bash COMMAND```
// on a line of its own.
func (s *scanner) inlineCode(i int) int {
	n, end := runLength(s.text[i:]), s.spanEnd(i)
	if s.text[i] == '`' && end == i+n && i+len(s.line(i)) == len(s.text) {
		s.doubt(i) // the rest of its line may close it
	}
	if n >= 3 && end > i+n && s.startsLine(i) && s.endsLine(end) {
		language, code, _ := strings.Cut(s.text[i+n:end-n], " ")
		code = strings.TrimSpace(code)
		if isShell(language) && code != "" {
			return s.keep(i, end, blockPart(code))
		}
	}
	return end
}

// otherFence passes over a fence in another language, which stays in the prose.
func (s *scanner) otherFence(i int, f fence) int {
	end, balanced := s.fenceEnd(f)
	if !balanced {
		s.doubt(i)
	}
	switch {
	case end == 0, !balanced && reasoning.First(s.text[i:end], reasoning.CloserAt) >= 0:
		return i + len(f.marker)
	case !balanced:
		s.keep(end, end, part{
			problem: "A fence in your reply was not closed, so what followed it was read as text. " + blockForm,
		})
	case slices.Contains([]string{"shell", "zsh", "console"}, f.language) &&
		strings.TrimLeft(s.text[end:], " \n") == "":
		s.keep(end, end, part{problem: "A ```" + f.language + " fence does not run. " + blockForm})
	}
	return end
}
