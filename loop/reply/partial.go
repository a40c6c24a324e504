package reply

import (
	"strings"
	"unicode/utf8"

	"github.com/mull-agent/mull/internal/reasoning"
	"github.com/mull-agent/mull/internal/text"
)

// Partial is what can be shown of a reply that is still arriving.
type Partial struct {
	Says []Say
	// Unfinished is set if the last say has more text to come.
	Unfinished bool
	// Reasoned is set once some reasoning has closed. Until then, all of the reply may
	// yet turn out to be reasoning whose opening tag is missing.
	Reasoned bool
	// AfterProse counts the says, at the end of Says, that have prose somewhere before them.
	AfterProse int
	// AfterLongProse counts those of them that follow more than a short paragraph.
	AfterLongProse int
}

// shortProse is the most bytes that a short paragraph has.
const shortProse = 500

// unfinishedTag matches an ending that may become a tag.
var unfinishedTag = text.Pattern(`[<\[◁](?:[^\s<>\[\]◁▷][^\n<>\[\]◁▷]{0,111})?$`)

// ParsePartial reads the says of a reply that is still arriving. It stops at whatever may
// turn out to be reasoning, a block, an example, a mention of a tag or a say to someone else.
//
// Two things cannot be known yet: that a say will never be closed, and that a closing
// reasoning tag with no opener will make a draft of all that came before it.
func ParsePartial(textSoFar string) Partial {
	textSoFar = unfinishedTag().ReplaceAllString(strings.ToValidUTF8(textSoFar, ""), "")
	s := scan(textSoFar + sayCloser)
	if s.fuel < 0 {
		return Partial{}
	}
	r := Partial{Reasoned: s.reasoned}
	at, prose := s.from, ""
	for _, p := range s.parts {
		if p.endsTurn || p.start >= s.settled {
			break
		}
		if len(prose) <= shortProse {
			prose += s.prose(at, p.start)
		}
		at = p.end
		if p.say == nil {
			continue
		}
		if s.mayBeMention(p.start) {
			break
		}
		say := *p.say
		if r.Unfinished = p.end == len(s.text) || firstDoubt(say.Text) < len(say.Text); r.Unfinished {
			say.Text = strings.TrimSpace(beforeBlock(say.Text[:firstDoubt(say.Text)]))
		}
		r.Says = append(r.Says, say)
		if prose != "" {
			r.AfterProse++
		}
		if len(prose) > shortProse || strings.Contains(prose, "\n\n") {
			r.AfterLongProse++
		}
		if r.Unfinished {
			break
		}
	}
	return r
}

// mayBeMention reports whether the <say> at i stands in a sentence. If it is only
// a word there, what follows it is the model's own notes.
func (s *scanner) mayBeMention(i int) bool {
	t, _ := s.tagAt(i, "say")
	if continuesSentence(s.text[i+len(t.source):]) {
		return true
	}
	const endsOfSentencesAndTags = ".!?:。！？>]▷"
	last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(s.text[:i], " \t"))
	return !s.startsLine(i) && !strings.ContainsRune(endsOfSentencesAndTags, last)
}

// firstDoubt is where the text of a say may turn into reasoning or another say, or else its end.
func firstDoubt(body string) int {
	end := len(body)
	otherTag := indexAny(body, []string{"<say", "</say", "<|"})
	opener, closer := reasoning.First(body, reasoning.OpenerAt), reasoning.First(body, reasoning.CloserAt)
	for _, i := range []int{opener, closer, otherTag} {
		if i >= 0 {
			end = min(end, i)
		}
	}
	return end
}

// beforeBlock cuts off what would be a block if the model has forgotten to close its say.
// Once words follow it, it is only code in the say.
func beforeBlock(body string) string {
	const mostBlocks = 50
	from := 0
	for range mostBlocks {
		s := scan(body[from:])
		block, found := s.firstBlock()
		switch {
		case s.fuel < 0:
			return body[:from]
		case !found:
			return body
		case block.block == "" || !startsWithWords(s.text[block.end:]):
			return body[:from+block.start]
		}
		from += block.end
	}
	return body[:from]
}

// startsWithWords reports whether text goes on with something other than a tag or more code.
func startsWithWords(text string) bool {
	text = strings.TrimSpace(text)
	return text != "" && !strings.ContainsAny(text[:1], "<`~")
}

// firstBlock returns the first block, or the first failed attempt at one.
func (s *scanner) firstBlock() (part, bool) {
	for _, p := range s.parts {
		if p.endsTurn {
			return p, true
		}
	}
	return part{}, false
}

// LacksOpener reports whether a finished reply starts with reasoning that has only its closing tag.
func LacksOpener(text string) bool {
	return reasoning.First(text, reasoning.CloserAt) >= 0 && scan(text).from > 0
}
