package forget

import (
	"context"
	"errors"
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
	// maxMentions is the most events that may hold a word that goes unasked.
	maxMentions = 50
)

// loneWords returns the words that may give a short fact away by themselves: a
// name that stands alone, a mix of letters and digits, or the word that ends
// "my password is" or "her name is".
func loneWords(passages []string) (lone []string) {
	cues := []string{"password", "passphrase", "passcode", "codeword", "name", "named", "called"}
	for _, passage := range passages {
		words := split(passage)
		if len(words) > shortFact {
			continue
		}
		for i, w := range words {
			first, _ := utf8.DecodeRuneInString(passage[w.start:])
			name := unicode.IsUpper(first) && meaningful(words) == 1
			mixed := len(w.text) >= 5 && strings.ContainsFunc(w.text, unicode.IsLetter) && strings.ContainsFunc(w.text, unicode.IsDigit)
			before := slices.DeleteFunc(slices.Clone(words[:i]), func(w word) bool { return w.text == "is" || w.text == "was" })
			cued := i == len(words)-1 && len(before) > 0 && slices.Contains(cues, before[len(before)-1].text)
			if (name || mixed || cued) && len(w.text) >= 3 && language.Stem(w.text) != "" && !isCode(w.text) && !slices.Contains(lone, w.text) {
				lone = append(lone, w.text)
			}
		}
	}
	return lone
}

// weigh makes a quotation of each lone word that came with what is forgotten.
// One with a life of its own, as base64 or a colleague's name has, is kept: it
// is in an event before the source, in many events, or in the agent's tools or instructions.
func (e *erasure) weigh(ctx context.Context, w wanted) error {
	lone := slices.DeleteFunc(loneWords(w.Passages), e.quotes.in)
	if len(lone) == 0 {
		return nil
	}
	mentions := map[string]int{}
	count := func(s string, weight int) {
		s = strings.ToLower(s)
		for _, one := range lone {
			if mentions[one] <= maxMentions && strings.Contains(s, one) && (quotes{one: {{one}}}).in(s) {
				mentions[one] += weight
			}
		}
	}
	for ev, err := range e.Stream.Scan(1) {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		} else if ev.Seq < w.Source {
			count(ev.Text, maxMentions+1)
		} else {
			count(ev.Text, 1)
		}
	}
	err := e.walk(e.Mind, "mind", ".", func(name string, content []byte) []byte {
		if !files.Within(name, memory.Dir) && !files.Within(name, "projects") {
			count(string(content), maxMentions+1)
		}
		return append([]byte{}, content...)
	})
	for _, one := range lone {
		if mentions[one] > maxMentions {
			e.Kept = append(e.Kept, one)
		} else {
			e.quotes.add(split(one))
		}
	}
	return err
}
