// Package language reduces text to the terms that carry its meaning, so that
// two texts about the same thing have terms in common. It stems English, and
// splits the scripts that are written without spaces.
package language

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/unicode/norm"

	"github.com/mull-agent/mull/internal/index"
)

const stopWords = `a about after again all also am an and any are aren as at be because been before being both but by
can could couldn d did didn do does doesn doing don done during each for from had has hasn have haven having he her
here hers herself him himself his how i if in into is isn it its just kind kinds likely ll m many me might more most
much my myself no nor not of off on once only or other our ours out over own please re s same she should so some such
t than that the their theirs them themselves then there these they this those through to too type types up us ve very
was wasn we were weren what when where which while who whom whose why will with would wouldn you your yours
haha hahaha im ive lmao lol omg pls plz u ur whats whens wheres whos`

// irregular lists the forms that a stemmer cannot bring together, the plain one first. The last are from chat.
const irregular = `become became,begin began begun,break broke broken,bring brought,build built,buy bought,
catch caught,child children kid kids,choose chose chosen,come came,draw drew drawn,drink drank,
drive drove driven,eat ate eaten,fall fell fallen,father dad,feel felt,fight fought,find found,fly flew flown,
forget forgot forgotten,get got gotten,give gave given,go went gone,grow grew grown,hear heard,hold held,
keep kept,know knew known,lead led,leave left,lose lost,make made,man men,meet met,mother mom mum,pay paid,
person people,ride rode ridden,run ran,say said,see saw seen,sell sold,send sent,shoot shot,sing sang sung,
sit sat,sleep slept,speak spoke spoken,spend spent,stand stood,steal stole stolen,swim swam,take took taken,
teach taught,tell told,think thought,throw threw thrown,understand understood,wake woke,wear wore worn,win won,
woman women,write wrote written,
birthday bday,boyfriend bf,conversation convo,favorite favourite favourites fav fave favs,girlfriend gf,go gonna,
message msg,person ppl,picture pic pics,tomorrow tmrw tmr,tonight tonite,vacation vacay,want wanna,weekend wknd`

// plain maps a word to its plain form, or to "" if it carries no meaning alone.
var plain = sync.OnceValue(func() map[string]string {
	forms := map[string]string{}
	for word := range strings.FieldsSeq(stopWords) {
		forms[word] = ""
	}
	for group := range strings.SplitSeq(irregular, ",") {
		words := strings.Fields(group)
		for _, word := range words[1:] {
			forms[word] = words[0]
		}
	}
	return forms
})

// Words splits text at everything but letters and digits, and where a script without spaces begins or ends.
func Words(text string) (found []string) {
	start, unspaced := -1, false
	for i, r := range text + " " {
		inWord := unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r)
		if start >= 0 && (!inWord || index.Unspaced(r) != unspaced) {
			found = append(found, text[start:i])
			start = -1
		}
		if inWord && start < 0 {
			start, unspaced = i, index.Unspaced(r)
		}
	}
	return found
}

// IsUnspaced reports whether a word is of a script without spaces.
func IsUnspaced(word string) bool {
	r, _ := utf8.DecodeRuneInString(word)
	return index.Unspaced(r)
}

// Stem is the term for a word of a spaced script, or "" for a word such as "the".
func Stem(word string) string {
	const longest = 64
	word = strings.Map(func(r rune) rune {
		if r >= 0x300 && r <= 0x36F { // accents
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFD.String(word))
	if form, listed := plain()[word]; listed {
		word = form
	}
	if word == "" || len(word) > longest {
		return strings.ToValidUTF8(word[:min(len(word), longest)], "")
	}
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}

// Terms returns each term of a text once. Scripts without spaces give
// every character and every pair, so a word is found whatever is joined to it.
func Terms(text string) (terms []string) {
	seen := map[string]bool{"": true}
	add := func(term string) {
		if !seen[term] {
			seen[term] = true
			terms = append(terms, term)
		}
	}
	for _, word := range Words(norm.NFKC.String(text)) {
		if !IsUnspaced(word) {
			add(Stem(word))
			continue
		}
		for _, character := range characters(word) {
			add(character)
		}
		for _, pair := range Pairs(word) {
			add(pair)
		}
	}
	return terms
}

// Pairs returns the overlapping pairs of characters in a run, or its only character.
func Pairs(run string) (found []string) {
	all := characters(run)
	if len(all) == 1 {
		return all
	}
	for i := 1; i < len(all); i++ {
		found = append(found, all[i-1]+all[i])
	}
	return found
}

// characters splits a run into letters, each with its vowel and tone marks.
func characters(run string) (found []string) {
	for _, r := range run {
		if unicode.IsMark(r) && len(found) > 0 {
			found[len(found)-1] += string(r)
		} else {
			found = append(found, string(r))
		}
	}
	return found
}

// HasWords reports whether a text has a part letter for letter, starting and ending where words do.
func HasWords(text, part string) bool {
	if len(Words(part)) == 0 {
		return false
	}
	for from := 0; ; {
		i := strings.Index(text[from:], part)
		if i < 0 {
			return false
		}
		start := from + i
		if !splitsWord(text, start) && !splitsWord(text, start+len(part)) {
			return true
		}
		from = start + 1
	}
}

// splitsWord reports whether a cut at a byte of a text falls inside a word or a number, such as can't or 0.5.
func splitsWord(text string, at int) bool {
	before, beforeSize := utf8.DecodeLastRuneInString(text[:at])
	after, afterSize := utf8.DecodeRuneInString(text[at:])
	earlier, _ := utf8.DecodeLastRuneInString(text[:at-beforeSize])
	later, _ := utf8.DecodeRuneInString(text[at+afterSize:])
	return (isInWord(before) && isInWord(after)) || joins(earlier, before, after) || joins(before, after, later)
}

func isInWord(r rune) bool {
	return unicode.In(r, unicode.L, unicode.N, unicode.M) && !IsUnspaced(string(r))
}

// joins reports whether a mark makes one word of the characters on its two sides.
func joins(left, mark, right rune) bool {
	if mark == '.' || mark == ',' {
		return unicode.IsDigit(left) && unicode.IsDigit(right)
	}
	return (mark == '\'' || mark == '’') && isInWord(left) && isInWord(right)
}
