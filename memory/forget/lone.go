package forget

import (
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/language"
	"github.com/mull-agent/mull/memory"
)

const (
	// shortFact is the most words in a passage whose point may be a single one of them.
	shortFact = 12
	// maxMentions is the most events that may hold a word that is erased without --also.
	maxMentions = 50
)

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

// addLoneWords marks each lone word for erasure, unless it has other uses, as base64 or a
// colleague's name has. A word has other uses if it is in an event before the source, in
// many events, or in the agent's tools or instructions.
func (e *erasure) addLoneWords(ctx context.Context) error {
	lone := slices.DeleteFunc(loneWords(e.target.Passages), e.quotes.in)
	if len(lone) == 0 {
		return nil
	}
	const decisive = maxMentions + 1 // the weight of a mention that keeps a word by itself
	mentions := map[string]int{}
	count := func(s string, weight int) {
		s = strings.ToLower(s)
		for _, one := range lone {
			if mentions[one] <= maxMentions && strings.Contains(s, one) && (quotes{one: {{one}}}).in(s) {
				mentions[one] += weight
			}
		}
	}
	for ev, err := range e.k.Stream.Scan(1) {
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if ev.Seq < e.target.Source {
			count(ev.Text, decisive)
		} else {
			count(ev.Text, 1)
		}
	}
	err := e.walk(e.k.Mind, "mind", ".", func(name string, content []byte) []byte {
		if !files.Within(name, memory.Dir) && !files.Within(name, "projects") {
			count(string(content), decisive)
		}
		return append([]byte{}, content...)
	})
	for _, one := range lone {
		if mentions[one] > maxMentions {
			e.plan.Kept = append(e.plan.Kept, one)
		} else {
			e.quotes.add(split(one))
		}
	}
	return err
}
