package forget

import (
	"bytes"
	"encoding/json"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/language"
	"github.com/mull-agent/mull/memory"
)

// A quotation is this many words in a row, or characters in a script without spaces.
const (
	quotedWords      = 4
	quotedCharacters = 6
	// Thai, Lao, Khmer and Myanmar take several letters to a word.
	quotedLetters = 16
)

// word is a word in lower case, and where it lies in its text.
type word struct {
	text       string
	start, end int
}

func split(s string) (words []word) {
	start := -1
	flush := func(end int) {
		if start >= 0 {
			words = append(words, word{strings.ToLower(unescape(s[start:end])), start, end})
			start = -1
		}
	}
	for i := 0; i < len(s); {
		r, size := character(s[i:])
		switch {
		case index.Unspaced(r):
			flush(i)
			start = i
			flush(i + size)
		case !unicode.In(r, unicode.L, unicode.N, unicode.M):
			flush(i)
		case start < 0:
			start = i
		}
		i += size
	}
	flush(len(s))
	return words
}

// character returns the first one of s. An escape, as in JSON or a URL, is the character that it stands for.
func character(s string) (r rune, size int) {
	if len(s) > 1 && s[0] == '\\' && strings.Contains("nrtu", s[1:2]) {
		if r, _, rest, err := strconv.UnquoteChar(s, 0); err == nil {
			return r, len(s) - len(rest)
		}
	}
	const escaped = len("%20") // for each byte
	for size := escaped; s[0] == '%' && size <= min(len(s), escaped*utf8.UTFMax); size += escaped {
		plain, err := url.PathUnescape(s[:size])
		r, n := utf8.DecodeRuneInString(plain)
		if err == nil && r != utf8.RuneError && escaped*n == size {
			return r, size
		}
	}
	return utf8.DecodeRuneInString(s)
}

func unescape(s string) string {
	if !strings.ContainsAny(s, `\%`) {
		return s
	}
	var plain []rune
	for s != "" {
		r, size := character(s)
		plain = append(plain, r)
		s = s[size:]
	}
	return string(plain)
}

// phrases is a set of runs of words. Its zero value is empty.
type phrases struct {
	has map[string]bool
	// lengths holds the lengths of the phrases that start with each word.
	lengths map[string][]int
}

// phraseOf returns the form in which a run of words is looked up.
func phraseOf(run []word) string {
	texts := make([]string, len(run))
	for i, w := range run {
		texts[i] = w.text
	}
	return strings.Join(texts, " ")
}

func (p *phrases) add(phrase string) {
	if phrase == "" {
		return
	}
	if p.has == nil {
		p.has, p.lengths = map[string]bool{}, map[string][]int{}
	}
	p.has[phrase] = true
	first, _, _ := strings.Cut(phrase, " ")
	if length := strings.Count(phrase, " ") + 1; !slices.Contains(p.lengths[first], length) {
		p.lengths[first] = append(p.lengths[first], length)
	}
}

// in yields each phrase that occurs among words, with the place of its first word.
func (p *phrases) in(words []word) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i, w := range words {
			for _, length := range p.lengths[w.text] {
				if i+length > len(words) {
					continue
				}
				if phrase := phraseOf(words[i : i+length]); p.has[phrase] && !yield(i, phrase) {
					return
				}
			}
		}
	}
}

// cover sets marks to value for each word that is part of a phrase.
func (p *phrases) cover(words []word, marks []bool, value bool) {
	for first, phrase := range p.in(words) {
		for i := range strings.Count(phrase, " ") + 1 {
			marks[first+i] = value
		}
	}
}

// quotes finds quotations, whatever their case, spacing and punctuation.
type quotes struct {
	// find is erased, except for the words that are part of something in keep. always is erased regardless.
	find, keep, always phrases
}

func newQuotes(t target) *quotes {
	q := &quotes{}
	for _, phrase := range t.Also {
		q.always.add(phraseOf(split(phrase)))
	}
	for _, passage := range t.Passages {
		q.addPassage(passage)
	}
	return q
}

func (q *quotes) addPassage(passage string) {
	words := split(passage)
	length := quotedWords
	if strings.ContainsFunc(passage, index.Unspaced) {
		length = quotedCharacters
	}
	for i := 0; i == 0 || i+length <= len(words); i++ {
		run := words[i:min(i+length, len(words))]
		if slices.ContainsFunc(run, isLetter) {
			from := max(min(i, len(words)-quotedLetters), 0)
			run = words[from:min(from+quotedLetters, len(words))]
		}
		// A run such as "it is in the" quotes nothing.
		if meaningful(run) >= 2 {
			q.find.add(phraseOf(run))
		}
	}
	for _, one := range words {
		if isCode(one.text) {
			q.find.add(one.text)
		}
	}
}

// meaningful counts the words that are not stop words.
func meaningful(run []word) (n int) {
	for _, w := range run {
		if language.Stem(w.text) != "" {
			n++
		}
	}
	return n
}

// isCode reports whether a word gives something away even alone, as a PIN or a key does and a year does not.
func isCode(w string) bool {
	digits := 0
	for _, r := range w {
		if r >= '0' && r <= '9' {
			digits++
		}
	}
	isYear := len(w) == 4 && (strings.HasPrefix(w, "19") || strings.HasPrefix(w, "20"))
	return (digits >= 4 && !isYear) || (digits >= 2 && len(w) >= 8)
}

// redact returns s with memory.Erasure in place of each quotation.
func (q *quotes) redact(s string) string {
	words := split(s)
	quoted := make([]bool, len(words))
	q.find.cover(words, quoted, true)
	q.keep.cover(words, quoted, false)
	// A word that is looked for by itself goes even from within a phrase that stays.
	for i, w := range words {
		quoted[i] = quoted[i] || (q.find.has[w.text] && !q.keep.has[w.text])
	}
	q.always.cover(words, quoted, true)
	if !slices.Contains(quoted, true) {
		return s
	}
	var out strings.Builder
	copied := 0 // the end of what has been written or erased
	for i, w := range words {
		if strings.HasPrefix(s[max(w.start-1, 0):], memory.Erasure) {
			quoted[i] = false
		}
		if !quoted[i] {
			continue
		}
		if i == 0 || !quoted[i-1] {
			out.WriteString(s[copied:w.start] + memory.Erasure)
		}
		copied = w.end
	}
	return out.String() + s[copied:]
}

func (q *quotes) in(s string) bool { return q.redact(s) != s }

// inJSON looks only at strings, so that a number which happens to match is no quotation.
func (q *quotes) inJSON(raw []byte) bool {
	for decoder := json.NewDecoder(bytes.NewReader(raw)); len(raw) > 0; {
		token, err := decoder.Token()
		if err != nil {
			break
		}
		if s, ok := token.(string); ok && q.in(s) {
			return true
		}
	}
	return false
}

// drawnOn returns the sentences of a source that a memory was made from. The rest may be the source of others.
func drawnOn(source, remembered string) (sentences []string) {
	const most = 50
	terms := language.Terms(remembered)
	sentenceEnds := strings.NewReplacer(". ", ".\n", "! ", "!\n", "? ", "?\n", "。", "。\n")
	for line := range strings.Lines(sentenceEnds.Replace(source)) {
		own := language.Terms(line)
		all := len(own)
		shared := len(slices.DeleteFunc(own, func(term string) bool { return !slices.Contains(terms, term) }))
		// At least two of its terms, and a third of them, must be in the memory.
		if shared >= 2 && 3*shared >= all && len(sentences) < most {
			sentences = append(sentences, line)
		}
	}
	return sentences
}

// isLetter reports whether a word is only one letter of an alphabet that is written without spaces.
func isLetter(w word) bool { return strings.ContainsFunc(w.text, index.UnspacedAlphabet) }
