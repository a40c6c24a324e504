package reply

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/reasoning"
	"github.com/mull-agent/mull/internal/text"
)

const (
	sayCloser  = "</say>"
	maxTagSize = 4096

	attributeSyntax = `([A-Za-z_-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|“([^”]*)”|([^\s"'<>/]+))`
)

var (
	tagPattern       = text.Pattern(`^<(?:say|pass|work)((?:[\s,]+` + attributeSyntax + `)*)\s*/?>`)
	restPattern      = text.Pattern(`^<rest\s*(?:/>|>\s*</rest>)`)
	attributePattern = text.Pattern(attributeSyntax)
)

// match matches pattern at i, within a tag's length, and charges fuel for it.
func (s *scanner) match(pattern func() *regexp.Regexp, i int) []string {
	s.fuel -= 128
	return pattern().FindStringSubmatch(s.text[i:min(i+maxTagSize, len(s.text))])
}

// A tag is an opening <say>, <pass> or <work>. Its attributes are nil if they cannot be read.
type tag struct {
	source     string
	attributes map[string]string
}

func (s *scanner) tagAt(i int, name string) (tag, bool) {
	rest, ok := strings.CutPrefix(s.text[i:], "<"+name)
	if !ok || rest == "" || !strings.Contains(" \t\n/>", rest[:1]) {
		return tag{}, false
	}
	m := s.match(tagPattern, i)
	if m == nil {
		source, _, _ := strings.Cut(text.Head(s.line(i), 50), ">")
		return tag{source: source}, strings.Contains(source, "=")
	}
	t := tag{m[0], map[string]string{}}
	unescape := strings.NewReplacer("&quot;", `"`, "&lt;", "<", "&gt;", ">", "&amp;", "&")
	for _, a := range attributePattern().FindAllStringSubmatch(m[1], -1) {
		key := strings.ToLower(a[1])
		if _, twice := t.attributes[key]; twice {
			return tag{source: m[0]}, true
		}
		value := strings.TrimSpace(strings.Join(a[2:], "")) // only one form of quoting has matched
		if strings.Contains(value, "&") {
			value = unescape.Replace(value)
		}
		t.attributes[key] = value
	}
	return t, true
}

func (t tag) bare() bool { return t.attributes != nil && len(t.attributes) == 0 }

func (t tag) wrong(what string) part {
	return part{problem: fmt.Sprintf("Your %s %s", text.Line(t.source, 80), what)}
}

// unknown names an attribute that is not among known, or is "".
func (t tag) unknown(known ...string) string {
	for _, key := range slices.Sorted(maps.Keys(t.attributes)) {
		if !slices.Contains(known, key) {
			return text.Line(key, 40)
		}
	}
	return ""
}

// sayTag reads a <say>, or a </say> that closes nothing.
func (s *scanner) sayTag(i int) (int, bool) {
	if strings.HasPrefix(s.text[i:], sayCloser) {
		return s.keep(i, i+len(sayCloser), part{
			problem: "A </say> closed nothing, so the text before it was not sent. " + sayForm,
		}), true
	}
	t, ok := s.tagAt(i, "say")
	if !ok {
		return 0, false
	}
	body := i + len(t.source)
	if strings.HasSuffix(t.source, "/>") {
		return s.keep(i, body, t.say("")), true
	}
	cuts := len(s.cuts)
	end, closed := s.sayEnd(body, t)
	for len(s.cuts) > cuts && s.cuts[len(s.cuts)-1].end > end {
		s.cuts = s.cuts[:len(s.cuts)-1] // found while looking past the say's end
	}
	switch {
	case closed:
		return s.keep(i, end+len(sayCloser), t.say(strings.TrimSpace(s.visible(body, end)))), true
	case t.bare() && !s.startsLine(i) && continuesSentence(s.text[body:]):
		s.cuts = s.cuts[:cuts]
		return 0, false // a mention, in the middle of a sentence
	}
	return s.keep(i, end, t.wrong("was not closed, so it was not sent and nothing in it ran. "+sayForm)), true
}

// continuesSentence reports whether what follows a tag reads as if the tag were a word.
func continuesSentence(text string) bool { return strings.IndexAny(text, " ,.;:)") == 0 }

// sayEnd finds the </say> of t, and cuts any reasoning on the way. An unclosed
// say ends where the next one starts, so that one person never gets another's text.
func (s *scanner) sayEnd(body int, t tag) (end int, closed bool) {
	depth := 1
	var next, firstCloser int // where to end it if the tags do not balance
	i := s.nextMark(body)
	for ; i < len(s.text) && reasoning.CloserAt(s.text[i:]) == ""; i = s.nextMark(i) {
		rest := s.text[i:]
		after := s.skipCode(i)
		if inner, ok := s.tagAt(i, "say"); ok {
			depth++
			if next == 0 && firstCloser == 0 && (!inner.bare() || t.bare() || s.startsLine(i)) {
				next = i
			}
		} else if strings.HasPrefix(rest, sayCloser) {
			depth--
			if depth == 0 {
				return i, true
			}
			if firstCloser == 0 {
				firstCloser = i
			}
		} else if reasoning.OpenerAt(rest) != "" {
			if end, closed := s.reasoningEnd(i); closed {
				after = s.cut(i, end)
			} else {
				s.doubt(i)
			}
		} else if bridgesSays(s.text[i:after]) {
			after = i + runLength(rest)
		}
		s.fuel -= after - i + 8
		i = after
	}
	switch {
	case next > 0:
		return next, false
	case firstCloser > 0:
		return firstCloser, true
	case i == len(s.text) && s.lastCloser < body:
		// A stray backtick may have hidden the closer.
		last := strings.TrimRight(s.text, " \n")
		if strings.HasSuffix(last, sayCloser) && len(last)-len(sayCloser) >= body {
			return len(last) - len(sayCloser), true
		}
	}
	return i, false
}

// bridgesSays reports whether what looks like code is a stray backtick in each of two says.
func bridgesSays(code string) bool {
	before, after, ok := strings.Cut(code, sayCloser)
	return ok && !strings.Contains(before, "<say") && strings.Contains(after, "<say")
}

func (t tag) say(body string) part {
	re, ok := parseIDs(t.attributes["re"])
	say := &Say{
		Re: re, To: t.attributes["to"], Task: t.attributes["task"], Text: body,
		Urgent: t.attributes["urgent"], Key: t.attributes["key"],
	}
	unknown := t.unknown("re", "to", "task", "urgent", "key")
	switch {
	case t.attributes == nil:
		return t.wrong(
			`was not sent: its attributes cannot be read. Give each once, as name="value", with no " inside.`)
	case !ok:
		return t.wrong(`was not sent: re takes the ids of messages, as in re="42" or re="42,43".`)
	case body == "":
		return t.wrong(`was empty, so nothing was sent. To leave a message unanswered, write <pass re="42"/>.`)
	case unknown != "" && re == nil && say.To == "":
		return t.wrong("was not sent: a say has re, to, task, urgent and key, but no " + unknown + ".")
	case unknown != "":
		p := t.wrong("has " + unknown + ", which was ignored: a say has re, to, task, urgent and key.")
		p.say = say
		return p
	}
	return part{say: say}
}

// passTag reads a <pass/>, with or without its slash.
func (s *scanner) passTag(i int) (int, bool) {
	if strings.HasPrefix(s.text[i:], "</pass>") {
		return s.cut(i, i+len("</pass>")), true
	}
	t, ok := s.tagAt(i, "pass")
	if !ok || t.source == "<pass>" {
		return 0, false // as in user:<pass>@host
	}
	return s.keep(i, i+len(t.source), t.pass()), true
}

func (t tag) pass() part {
	re, ok := parseIDs(t.attributes["re"])
	if !ok || t.attributes == nil || t.unknown("re", "until", "reason") != "" {
		return t.wrong(`was ignored. Write <pass re="42"/> or <pass re="42,43" until="2h"/>, with the ids of messages.`)
	}
	pass := &Pass{Re: re}
	if until := t.attributes["until"]; until != "" {
		var err error
		pass.Until, err = config.ParseDuration(until)
		if err != nil || pass.Until == 0 {
			return t.wrong(`was ignored: until takes a time from now, such as "30m", "2h" or "1d".`)
		}
	}
	return part{pass: pass}
}

// restTag reads a <rest/>.
func (s *scanner) restTag(i int) (int, bool) {
	if !strings.HasPrefix(s.text[i:], "<rest") {
		return 0, false
	}
	m := s.match(restPattern, i)
	if m == nil {
		return 0, false
	}
	return s.keep(i, i+len(m[0]), part{rest: true}), true
}

// workTag reads a <work for="ID"/>.
func (s *scanner) workTag(i int) (int, bool) {
	t, ok := s.tagAt(i, "work")
	if !ok || t.attributes["for"] == "" {
		return 0, false
	}
	p := t.wrong(`was ignored. Write <work for="42"/>, with the id of one message or task.`)
	if ids, _ := parseIDs(t.attributes["for"]); len(ids) == 1 {
		p = part{work: ids[0]}
	}
	return s.keep(i, i+len(t.source), p), true
}

func parseIDs(list string) ([]int64, bool) {
	var ids []int64
	for _, word := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		id, err := strconv.ParseInt(strings.TrimPrefix(word, "#"), 10, 64)
		if err != nil || id <= 0 {
			return nil, false
		}
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids, true
}
