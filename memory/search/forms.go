package search

import (
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/language"
)

// The fewest letters of a nickname, of a shared start, and of a word that may be misspelt.
const shortestNickname, shortestStart, shortestMisspelt = 3, 4, 5

// isSpelt reports whether a term is a word that can have other forms, and not a code or a pair of characters.
func isSpelt(term string) bool {
	return utf8.RuneCountInString(term) >= shortestStart && !language.IsUnspaced(term) &&
		!strings.ContainsFunc(term, unicode.IsNumber)
}

func addToVocabulary(tx *index.Tx, terms []string) error {
	spelt := slices.DeleteFunc(slices.Clone(terms), func(term string) bool { return !isSpelt(term) })
	if len(spelt) == 0 {
		return nil
	}
	return tx.Do("INSERT OR IGNORE INTO vocabulary SELECT value FROM json_each(?)", string(event.Pack(spelt)))
}

// start returns the first letters of a term.
func start(term string, letters int) string {
	runes := []rune(term)
	return string(runes[:min(len(runes), letters)])
}

// findSpeakers marks the terms that are a speaker's name, and keeps the names that start alike.
func (s *searcher) findSpeakers(ctx context.Context) error {
	if len(s.terms) == 0 {
		return nil
	}
	starts := make([]string, len(s.terms))
	for i, t := range s.terms {
		starts[i] = start(t.text, shortestNickname)
	}
	var err error
	s.speakers, err = index.Column[string](ctx, s.db, `SELECT DISTINCT term FROM json_each(?) j
		JOIN speakers ON term >= j.value AND term < j.value || char(0x10FFFF) LIMIT 1000`, string(event.Pack(starts)))
	for _, t := range s.terms {
		if slices.Contains(s.speakers, t.text) {
			t.speaker, t.person = t.text, true
		}
	}
	return err
}

// findNickname takes a term for a speaker whose name is a longer, shorter or misspelt form of it.
// The word must be written as a name, or be one that no item has.
func (s *searcher) findNickname(t *term) {
	const longestEnding = 6
	if t.speaker != "" || (!t.name && t.items > 0) || language.IsUnspaced(t.text) {
		return
	}
	for _, name := range s.speakers {
		short, long := min(name, t.text), max(name, t.text) // a word sorts before those that it starts
		starts := strings.HasPrefix(long, short) && len(long)-len(short) <= longestEnding
		shortened := starts && short == t.text
		lengthened := starts && t.name
		misspelt := t.items == 0 && len(name) >= shortestMisspelt && language.OneSlipApart(name, t.text)
		taken := slices.ContainsFunc(s.terms, func(other *term) bool { return other.speaker == name })
		if len(short) < shortestNickname || taken || (!shortened && !lengthened && !misspelt) {
			continue
		}
		t.speaker = name
		// A longer word may be something else, as Melbourne is not Mel.
		t.person = shortened || misspelt
		return
	}
}

// lookForOtherForms finds what else each term may have been written as, and lists the items that have that.
func (s *searcher) lookForOtherForms(ctx context.Context) error {
	var varied []*term
	var matches []string
	for _, t := range s.terms {
		exact := t.speaker != ""
		s.findNickname(t)
		if err := s.findForms(ctx, t); err != nil {
			return err
		}
		forms := t.forms
		if !exact && t.speaker != "" {
			forms = append(slices.Clone(forms), speakerTerm(t.speaker))
		}
		if len(forms) > 0 && t.items < float64(s.listed) { // a common term has candidates enough
			varied = append(varied, t)
			matches = append(matches, anyOf(forms...))
		}
	}
	for _, corpus := range s.filled {
		lists, err := s.lists(ctx, corpus, matches, newestFirst, s.listed)
		if err != nil {
			return err
		}
		for i, ids := range lists {
			varied[i].formIDs = append(varied[i].formIDs, ids...)
		}
	}
	return nil
}

// findForms sets a term's forms: everyday words for the same, words that start
// like it, and if no item has it, words that are one slip away.
func (s *searcher) findForms(ctx context.Context, t *term) error {
	const longestEnding, mostAlike, mostCompared = 3, 12, 20_000
	if t.person {
		return nil
	}
	t.forms = language.Alike(t.text)
	if t.items == 0 && language.IsKorean(t.text) && start(t.word, 2) == t.text {
		t.forms = []string{start(t.text, 1)} // a verb's second syllable changes with its ending
	}
	if !isSpelt(t.text) {
		return nil
	}
	letters := utf8.RuneCountInString(t.text)
	const starting = "SELECT term FROM vocabulary WHERE term >= ?1 AND term < ?1 || char(0x10FFFF) AND term != ?2"
	shared := start(t.text, max(shortestStart, letters-longestEnding))
	alike, err := index.Column[string](ctx, s.db, starting+" LIMIT ?3", shared, t.text, mostAlike)
	t.forms = append(t.forms, alike...)
	if err != nil || t.items > 0 || letters < shortestMisspelt {
		return err
	}
	// Few slips are in the first letter.
	others, err := index.Column[string](ctx, s.db, starting+" AND abs(length(term) - ?3) <= 1 LIMIT ?4",
		start(t.text, 1), t.text, letters, mostCompared)
	for _, other := range others {
		if language.OneSlipApart(t.text, other) {
			t.forms = append(t.forms, other)
			t.respelt = append(t.respelt, other)
		}
	}
	return err
}
