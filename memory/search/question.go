package search

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/mull-agent/mull/internal/language"
)

// maxTerms is how many of a query's terms are looked for.
const maxTerms = 32

// term is one thing that a query asks for.
type term struct {
	text string
	// word is what the query wrote.
	word string
	// name is set for a word with a capital inside a sentence.
	name bool
	// framing is set for a word that shapes a question, and that its answer need not have.
	framing bool
	// person is set if the word is only a speaker's name. speaker is the term of whoever it may stand for.
	person  bool
	speaker string
	// forms are other terms that may mean the same: other spellings, and other words.
	forms []string
	// respelt holds those of the forms that are one slip away from a term that no item has.
	respelt []string
	// items is about how many have the term, and ids the newest of them. formIDs are those with one of its forms.
	items        float64
	ids, formIDs []int64
	weight       float64
}

// framingWords shape a question, and say little of its subject.
const framingWords = `according activity anyone anything currently describe discuss ever feel happen know lately mention
	often one recently remember remind say share someone something specific tell thing think use way`

var framingTerms = sync.OnceValue(func() []string { return language.Terms(framingWords) })

// question is a query, understood.
type question struct {
	terms []*term
	date  date
	// when is set if it asks for a time.
	when bool
}

func parse(query string, now time.Time) question {
	var q question
	query = norm.NFKC.String(query)
	q.date, query = dateIn(query, now)
	lower := strings.ToLower(query)
	q.when = strings.HasPrefix(lower, "when ") || strings.Contains(lower, "how long")
	add := func(text, word string, name bool) {
		known := slices.ContainsFunc(q.terms, func(t *term) bool { return t.text == text })
		if text != "" && len(q.terms) < maxTerms && !known {
			framing := !name && slices.Contains(framingTerms(), text)
			q.terms = append(q.terms, &term{text: text, word: word, name: name, framing: framing})
		}
	}
	for _, sentence := range strings.FieldsFunc(query, func(r rune) bool { return strings.ContainsRune(".?!\n", r) }) {
		for i, word := range language.Words(sentence) {
			if !language.IsUnspaced(word) {
				add(language.Stem(word), word, i > 0 && isCapitalised(word))
				continue
			}
			for _, part := range language.Content(word) {
				for _, pair := range language.Pairs(part) {
					add(pair, part, false)
				}
			}
		}
	}
	if !slices.ContainsFunc(q.terms, func(t *term) bool { return !t.framing }) {
		for _, t := range q.terms {
			t.framing = false // they are all that was asked for
		}
	}
	return q
}

func isCapitalised(word string) bool {
	first, size := utf8.DecodeRuneInString(word)
	return unicode.IsUpper(first) && strings.ContainsFunc(word[size:], unicode.IsLower)
}

// date is a year, a month or a day. A part that is 0 was not given.
type date struct{ year, month, day int }

const months = "january|february|march|april|may|june|july|august|september|october|november|december"

var datePattern = sync.OnceValue(func() *regexp.Regexp {
	const day = `(\d{1,2})(?:st|nd|rd|th)?\b`
	forms := []string{
		`(\d{4})-(\d\d)-(\d\d)`,
		`(?:` + day + ` (?:of )?)?(` + months + `)\b(?: ` + day + `)?(?:,? ?(\d{4}))?`,
		`in ((?:19|20)\d\d)`,
		`(yesterday)`,
		`(\d\d?)\.(\d\d?)\.((?:19|20)\d\d)`,
	}
	return regexp.MustCompile(`(?i)\b(?:` + strings.Join(forms, "|") + `)\b`)
})

// The groups of datePattern. Those of the forms that did not match are empty.
const (
	isoYear = iota + 1
	isoMonth
	isoDay
	dayBeforeMonth
	monthName
	dayAfterMonth
	yearAfterMonth
	yearAlone
	yesterday
	dottedDay
	dottedMonth
	dottedYear
)

// dateIn finds the first date in a query, and returns the query without it.
func dateIn(query string, now time.Time) (date, string) {
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // a part that was left out is 0
		return n
	}
	for _, m := range datePattern().FindAllStringSubmatch(query, 4) {
		d := date{
			year:  number(m[isoYear] + m[yearAfterMonth] + m[yearAlone] + m[dottedYear]),
			month: number(m[isoMonth] + m[dottedMonth]),
			day:   max(number(m[isoDay]+m[dottedDay]), number(m[dayBeforeMonth]), number(m[dayAfterMonth])),
		}
		if m[monthName] != "" {
			d.month = slices.Index(strings.Split(months, "|"), strings.ToLower(m[monthName])) + 1
		}
		if m[yesterday] != "" {
			then := now.AddDate(0, 0, -1)
			d = date{then.Year(), int(then.Month()), then.Day()}
		}
		// "may" alone is mostly the verb.
		if !strings.EqualFold(m[0], "may") || strings.Contains(query, "in May") {
			return d, strings.Replace(query, m[0], " ", 1)
		}
	}
	return date{}, query
}

// nearness is 1 for something said on the date, and less for something said
// soon after, since people tell of what they did in the last days.
func (d date) nearness(t time.Time) float64 {
	if d == (date{}) {
		return 0
	}
	year := d.year
	if year == 0 {
		year = t.Year()
	}
	start := time.Date(year, time.Month(max(d.month, 1)), max(d.day, 1), 0, 0, 0, 0, t.Location())
	end := start.AddDate(1, 0, 0)
	if d.day != 0 {
		end = start.AddDate(0, 0, 1)
	} else if d.month != 0 {
		end = start.AddDate(0, 1, 0)
	}
	const daysBefore, daysAfter = 7, 10
	const shortlyBefore, shortlyAfter = 0.3, 0.6
	switch {
	case t.Before(start.AddDate(0, 0, -daysBefore)) || t.After(end.AddDate(0, 0, daysAfter)):
		return 0
	case t.Before(start):
		return shortlyBefore
	case t.After(end):
		return shortlyAfter
	}
	return 1
}

// monthTerm is the term under which items are filed by when they were said.
func monthTerm(month int) string { return "¤" + strconv.Itoa(month) }

// dayTerm is monthTerm for one day of the month.
func dayTerm(month, day int) string { return monthTerm(month) + "¤" + strconv.Itoa(day) }

// speakerTerm is the term under which items are filed by who said them.
func speakerTerm(stem string) string { return "§" + stem }

// words returns what the query wrote for the terms that an answer should have.
func (q question) words() (words []string) {
	for _, t := range q.terms {
		if !t.framing && !slices.Contains(words, t.word) {
			words = append(words, t.word)
		}
	}
	return words
}

// Words returns the words of a query that an answer should have.
func Words(query string) []string { return parse(query, time.Time{}).words() }
