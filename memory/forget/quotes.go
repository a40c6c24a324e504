package forget

import (
	"bytes"
	"encoding/json"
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

// quotes finds quotations, whatever their case, spacing and punctuation. It holds phrases by their first word.
type quotes map[string][][]string

func newQuotes(t target) quotes {
	q := quotes{}
	for _, phrase := range t.Also {
		q.add(split(phrase))
	}
	for _, passage := range t.Passages {
		words := split(passage)
		length := quotedWords
		if strings.ContainsFunc(passage, index.Unspaced) {
			length = quotedCharacters
		}
		for i := 0; i == 0 || i+length <= len(words); i++ {
			// A run such as "it is in the" quotes nothing.
			run := words[i:min(i+length, len(words))]
			if meaningful(run) >= 2 {
				q.add(run)
			}
		}
		for i, one := range words {
			if isCode(one.text) {
				q.add(words[i : i+1])
			}
		}
	}
	return q
}

func (q quotes) add(run []word) {
	phrase := make([]string, len(run))
	for i, w := range run {
		phrase[i] = w.text
	}
	same := func(other []string) bool { return slices.Equal(other, phrase) }
	if len(phrase) > 0 && !slices.ContainsFunc(q[phrase[0]], same) {
		q[phrase[0]] = append(q[phrase[0]], phrase)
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
func (q quotes) redact(s string) string {
	words := split(s)
	var out strings.Builder
	copied := 0   // the end of what has been written or erased
	through := -1 // the last word that is quoted
	for i, w := range words {
		for _, phrase := range q[w.text] {
			run := words[i:min(i+len(phrase), len(words))]
			quoted := slices.EqualFunc(phrase, run, func(text string, w word) bool { return text == w.text })
			if !quoted || strings.HasPrefix(s[max(w.start-1, 0):], memory.Erasure) {
				continue
			}
			if through < 0 || i > through+1 {
				out.WriteString(s[copied:w.start] + memory.Erasure)
			}
			through = max(through, i+len(phrase)-1)
			copied = words[through].end
		}
	}
	if through < 0 {
		return s
	}
	return out.String() + s[copied:]
}

func (q quotes) in(s string) bool { return q.redact(s) != s }

// inJSON looks only at strings, so that a number which happens to match is no quotation.
func (q quotes) inJSON(raw []byte) bool {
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
