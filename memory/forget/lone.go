package forget

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mull-agent/mull/internal/language"
)

// shortFact is the most words in a passage whose point may be a single one of them.
const shortFact = 12

// loneWords returns the words that may give a short fact away by themselves: a
// name that stands alone, a mix of letters and digits, or the word that ends
// "my password is" or "her name is". Codes are left out, since newQuotes has them already.
func loneWords(passages []string) (lone []string) {
	const shortest = 3
	for _, passage := range passages {
		words := split(passage)
		if len(words) > shortFact {
			continue
		}
		for i, w := range words {
			isStopWord := language.Stem(w.text) == ""
			if len(w.text) < shortest || isStopWord || isCode(w.text) || slices.Contains(lone, w.text) {
				continue
			}
			first, _ := utf8.DecodeRuneInString(passage[w.start:])
			isName := unicode.IsUpper(first) && meaningful(words) == 1
			isCued := i == len(words)-1 && endsInCue(words[:i])
			if isName || isCued || mixesLettersAndDigits(w.text) {
				lone = append(lone, w.text)
			}
		}
	}
	return lone
}

func mixesLettersAndDigits(w string) bool {
	const shortest = 5
	return len(w) >= shortest && strings.ContainsFunc(w, unicode.IsLetter) && strings.ContainsFunc(w, unicode.IsDigit)
}

// endsInCue reports whether some words announce that a secret or a name comes next.
func endsInCue(words []word) bool {
	cues := []string{"password", "passphrase", "passcode", "codeword", "name", "named", "called"}
	for _, w := range slices.Backward(words) {
		if w.text != "is" && w.text != "was" {
			return slices.Contains(cues, w.text)
		}
	}
	return false
}
