package index

import (
	"strings"
	"unicode"
)

// Terms prepares text for a full-text table. Chinese, Japanese, Thai, Lao, Khmer and
// Myanmar have no spaces, and Korean joins particles to words, so runs of those scripts
// become overlapping pairs of characters, then the last character alone.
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
	if r < firstThai {
		return false
	}
	return r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul) ||
		UnspacedAlphabet(r)
}

const firstThai = 0x0E00

func alphabets() []*unicode.RangeTable {
	return []*unicode.RangeTable{unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar}
}

// UnspacedAlphabet reports whether r is part of a word in Thai, Lao, Khmer or Myanmar.
// A character of these says far less than one of Chinese does.
func UnspacedAlphabet(r rune) bool {
	return unicode.In(r, alphabets()...) && unicode.In(r, unicode.L, unicode.M, unicode.N)
}

// alphabetMarks returns the vowel and tone marks of those scripts, which SQLite would take for spaces.
func alphabetMarks() string {
	var marks []rune
	for _, script := range alphabets() {
		for _, span := range script.R16 {
			for r := rune(span.Lo); r <= rune(span.Hi); r += rune(span.Stride) {
				if unicode.IsMark(r) {
					marks = append(marks, r)
				}
			}
		}
	}
	return string(marks)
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
