package reply

import (
	"sort"
	"strings"

	"github.com/mull-agent/mull/internal/reasoning"
)

// A scanner makes one pass over a reply and finds its parts. What lies between
// the parts, less the cuts, is prose.
type scanner struct {
	text  string
	parts []part
	// from is where the reply proper starts: after the last unmatched closer.
	from int
	// cuts are the stretches of reasoning and chat-template tokens, in order.
	cuts []span
	// reasoned is set once some reasoning has closed, and thinking if some never does.
	reasoned, thinking bool
	// lastCloser and lastOpener are where the last closing and opening reasoning tags start, or 0.
	lastCloser, lastOpener int
	// settled is where the first thing starts that more text could turn into code or reasoning, or else the end.
	settled int
	// fuel is the bytes of looking ahead that are left. Below 0 the scan has failed.
	fuel int
}

type span struct{ start, end int }

// A part is a stretch of the reply that is not prose.
type part struct {
	span
	say     *Say
	pass    *Pass
	block   string
	problem string
	rest    bool
	work    int64
	// endsTurn is set on a block, and on a failed attempt at one.
	endsTurn bool
}

// marks holds the first character of everything that the scanner looks for.
const marks = "`~<[◁"

func scan(text string) *scanner {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	s := &scanner{text: text, settled: len(text), fuel: 1<<20 + 16*len(text)}
	s.lastCloser = reasoning.Last(text, reasoning.CloserAt)
	s.lastOpener = reasoning.Last(text, reasoning.OpenerAt)
	ended := false
	for i := s.nextMark(0); i < len(text); i = s.nextMark(i) {
		// Past a block, all that matters is whether it turns out to be a draft.
		if ended && i > s.lastCloser && i > s.lastOpener {
			break
		}
		before := len(s.parts)
		i = s.step(i)
		switch {
		case len(s.parts) == 0:
			ended = false // if there was a block, it was a draft
		case len(s.parts) > before && s.parts[before].endsTurn:
			ended = true
		}
	}
	return s
}

// nextMark is the next place from i where something may start, or the end.
func (s *scanner) nextMark(i int) int {
	if n := strings.IndexAny(s.text[i:], marks); n >= 0 && s.fuel >= 0 {
		return i + n
	}
	return len(s.text)
}

// step reads whatever starts at i, and returns its end.
func (s *scanner) step(i int) int {
	rest := s.text[i:]
	if rest[0] == '`' || rest[0] == '~' {
		return s.backticks(i)
	}
	if closer := reasoning.CloserAt(rest); closer != "" {
		// Everything so far was reasoning whose opener is missing.
		s.parts, s.cuts = nil, nil
		s.from = i + len(closer)
		s.reasoned = true
		return s.from
	}
	if reasoning.OpenerAt(rest) != "" {
		end, closed := s.reasoningEnd(i)
		s.reasoned = s.reasoned || closed
		s.thinking = !closed
		return s.cut(i, end)
	}
	for _, read := range []func(int) (int, bool){
		s.sayTag, s.passTag, s.restTag, s.workTag, s.bashTag, s.harmony, s.textCall, s.strangeCall,
	} {
		if end, ok := read(i); ok {
			return end
		}
	}
	return i + 1
}

func (s *scanner) keep(start, end int, p part) int {
	p.span = span{start, end}
	s.parts = append(s.parts, p)
	return end
}

// doubt notes that what starts at i might be read otherwise if the reply went on.
func (s *scanner) doubt(i int) { s.settled = min(s.settled, i) }

func (s *scanner) cut(start, end int) int {
	s.cuts = append(s.cuts, span{start, end})
	return end
}

// reasoningEnd finds the end of the reasoning that opens at i. A closer in code
// is passed over only if there is a later one, since drafts are often left unclosed.
func (s *scanner) reasoningEnd(i int) (end int, closed bool) {
	for i = s.nextMark(i + 1); i <= s.lastCloser && i < len(s.text); i = s.nextMark(i) {
		if closer := reasoning.CloserAt(s.text[i:]); closer != "" {
			return i + len(closer), true
		}
		if end := s.skipCode(i); end <= s.lastCloser {
			i = end
		} else {
			s.doubt(i)
			i += max(runLength(s.text[i:]), 1)
		}
	}
	return len(s.text), false
}

// visible is the text from start to end, less the cuts.
func (s *scanner) visible(start, end int) string {
	var b strings.Builder
	first := sort.Search(len(s.cuts), func(i int) bool { return s.cuts[i].start >= start })
	for _, cut := range s.cuts[first:] {
		if cut.end > end {
			break
		}
		b.WriteString(s.text[start:cut.start])
		start = cut.end
	}
	return b.String() + s.text[start:end]
}

// prose is the visible text, trimmed, except for the indent of a whole first line.
func (s *scanner) prose(start, end int) string {
	text := trimBlankLines(s.visible(start, end))
	before, _, _ := strings.Cut(s.text[start:end], text)
	if start > 0 && !strings.Contains(before, "\n") {
		return strings.TrimSpace(text)
	}
	return text
}

func trimBlankLines(text string) string {
	text = strings.TrimRight(text, " \t\r\n")
	lead := len(text) - len(strings.TrimLeft(text, " \t\r\n"))
	return text[strings.LastIndexByte(text[:lead], '\n')+1:]
}

// startsLine reports whether only blanks come before i on its line.
func (s *scanner) startsLine(i int) bool {
	before := strings.TrimRight(s.text[s.from:i], " \t")
	return before == "" || before[len(before)-1] == '\n'
}

// endsLine reports whether only blanks or another tag come after i on its line.
func (s *scanner) endsLine(i int) bool {
	after := strings.TrimLeft(s.text[i:], " \t")
	return after == "" || after[0] == '\n' || after[0] == '<'
}

// line returns the text from i to the end of its line, and charges fuel for it.
func (s *scanner) line(i int) string {
	line, _, _ := strings.Cut(s.text[i:], "\n")
	s.fuel -= len(line)/16 + 1 // finding a byte is far quicker than parsing one
	return line
}

// find returns where tag next starts from i, or -1, and charges fuel for the search.
func (s *scanner) find(i int, tag string) int {
	n := strings.Index(s.text[i:], tag)
	if n < 0 {
		s.fuel -= len(s.text) - i
		return -1
	}
	s.fuel -= n
	return i + n
}

// prefixOf returns the first of tags that text starts with, or "".
func prefixOf(text string, tags []string) string {
	for _, tag := range tags {
		if strings.HasPrefix(text, tag) {
			return tag
		}
	}
	return ""
}

func indexAny(text string, tags []string) int {
	first := -1
	for _, tag := range tags {
		if i := strings.Index(text, tag); i >= 0 && (first < 0 || i < first) {
			first = i
		}
	}
	return first
}
