package index

import (
	"strings"
	"unicode"
)

// Terms prepares text for a full-text table. Chinese and Japanese have no
// spaces, and Korean joins particles to words, so runs of those scripts become
// overlapping pairs of characters, then the last character alone.
func Terms(text string) string {
	if !strings.ContainsFunc(text, Unspaced) {
		return text
	}
	var out strings.Builder
	runes := []rune(text)
	for i, r := range runes {
		switch {
		case !Unspaced(r):
			out.WriteRune(r)
		case i+1 < len(runes) && Unspaced(runes[i+1]):
			out.WriteString(" " + string(runes[i:i+2]) + " ")
		default:
			out.WriteString(" " + string(r) + " ")
		}
	}
	return out.String()
}

// Unspaced reports whether Terms pairs r with its neighbours.
func Unspaced(r rune) bool {
	return r >= 0x1100 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul))
}

// Match turns what a person typed into a full-text query for all of its words.
// Quotes and operators in it are only text. It is empty if there are no words.
func Match(typed string) string {
	var phrases []string
	for word := range strings.FieldsSeq(typed) {
		terms := strings.FieldsFunc(Terms(word), func(r rune) bool {
			return !unicode.In(r, unicode.L, unicode.N, unicode.M)
		})
		if len(terms) == 0 {
			continue
		}
		phrase := `"` + strings.Join(terms, " ") + `"`
		if Unspaced([]rune(terms[len(terms)-1])[0]) {
			phrase += "*" // in the text, more characters may follow
		}
		phrases = append(phrases, phrase)
	}
	return strings.Join(phrases, " ")
}
