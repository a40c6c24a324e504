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
const maxTerms = 24

// term is one thing that a query asks for.
type term struct {
	text string
	// name is set for a word with a capital inside a sentence.
	name bool
	// speaker is set if someone of that name said any of the items.
	speaker bool
	// items is about how many have the term, and ids the newest of them.
	items  float64
	ids    []int64
	weight float64
}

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
	add := func(text string, name bool) {
		known := slices.ContainsFunc(q.terms, func(t *term) bool { return t.text == text })
		if text != "" && len(q.terms) < maxTerms && !known {
			q.terms = append(q.terms, &term{text: text, name: name})
		}
	}
	for _, sentence := range strings.FieldsFunc(query, func(r rune) bool { return strings.ContainsRune(".?!\n", r) }) {
		for i, word := range language.Words(sentence) {
			if !language.IsUnspaced(word) {
				add(language.Stem(word), i > 0 && isCapitalised(word))
				continue
			}
			for _, part := range content(word) {
				for _, pair := range language.Pairs(part) {
					add(pair, false)
				}
			}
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
)

// dateIn finds the first date in a query, and returns the query without it.
func dateIn(query string, now time.Time) (date, string) {
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // a part that was left out is 0
		return n
	}
	for _, m := range datePattern().FindAllStringSubmatch(query, 4) {
		d := date{
			year:  number(m[isoYear] + m[yearAfterMonth] + m[yearAlone]),
			month: number(m[isoMonth]),
			day:   max(number(m[isoDay]), number(m[dayBeforeMonth]), number(m[dayAfterMonth])),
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

// speakerTerm is the term under which items are filed by who said them.
func speakerTerm(stem string) string { return "§" + stem }

const (
	koreanEndings = "인가요 입니까 입니다 합니까 합니다 하나요 에서는 에서 에게 으로 부터 까지 마다 한다 하는 해요 나요 이야 은 는 이 가 을 를 에 의 도 로 와 과 해"
	// koreanAlsoEnds are endings that are also the second half of many words.
	koreanAlsoEnds = "가의도로와과해"
	koreanAsking   = " 언제 어디 무엇 뭐 뭐야 뭐예요 누구 누가 어떻게 왜 몇 무슨 어느 "
	chineseAsking  = "为什么 什么时候 什么 多少 怎么 哪里 哪个 我们 何時 的 是 了 吗 呢 在 谁 哪 几 何"
)

// content cuts the particles and question words out of a run in a query.
func content(run string) []string {
	if first, _ := utf8.DecodeRuneInString(run); unicode.Is(unicode.Hangul, first) {
		for ending := range strings.FieldsSeq(koreanEndings) {
			rest, cut := strings.CutSuffix(run, ending)
			if cut && (utf8.RuneCountInString(rest) > 1 || !strings.Contains(koreanAlsoEnds, ending)) {
				run = rest
				break
			}
		}
		if strings.Contains(koreanAsking, " "+run+" ") {
			return nil
		}
		return strings.Fields(run)
	}
	for word := range strings.FieldsSeq(chineseAsking) {
		run = strings.ReplaceAll(run, word, " ")
	}
	// Japanese writes its grammar in hiragana, but sometimes everything else too.
	parts := strings.FieldsFunc(run, func(r rune) bool { return r == ' ' || unicode.Is(unicode.Hiragana, r) })
	if len(parts) > 0 {
		return parts
	}
	return strings.Fields(run)
}
