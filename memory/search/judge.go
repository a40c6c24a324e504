package search

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/language"
)

// How much of a term is covered, where one in the item's own text is covered whole.
const (
	nearCover   = 0.7 // it is in a neighbouring line
	threadCover = 0.3 // it is elsewhere in the thread
)

const (
	// enough is the share of a question's weight that an answer covers.
	enough = 0.5
	// doubt is weight that nothing covers, where the rarest term weighs 1.
	// It makes a match on few or common words count for less.
	doubt = 0.4
)

// answers reports whether an item, with its neighbours, covers what was asked. The people
// whom a question names must be there, but add nothing. thread says how often its thread has each term.
func (s *searcher) answers(r *row, around []neighbour, thread []float64) bool {
	if r.asks == onlyAsks || !s.concernsWhomItNames(r, around) {
		return false
	}
	var have, all float64
	var asked, own, near int
	var hasSubject, coversSubject bool // a subject is a term that is no name
	for i, t := range s.terms {
		if t.person || t.framing {
			continue
		}
		asked++
		covered := s.cover(i, r, around)
		if r.has[i] > 0 {
			own++
		} else if covered > 0 {
			near++
		}
		hasSubject = hasSubject || !t.name
		coversSubject = coversSubject || (!t.name && covered > 0)
		if r.thread != "" && thread[i] >= 1 {
			covered = max(covered, threadCover)
		}
		weight := t.weight / s.rarity(0)
		have += weight * covered
		all += weight
	}
	if s.date != (date{}) {
		all++
		if s.date.nearness(r.time) > 0 || r.holds(s.date.word()) {
			have++
			near++
		}
	}
	if own == 0 || own+near < min(asked, 2) || hasSubject != coversSubject {
		return false
	}
	// An item that has every one of several terms answers, however common they are.
	return have >= enough*(all+doubt) || (own > 1 && own == asked && have == all)
}

// cover is how much of the query's i-th term an item and its neighbours cover, from 0 to 1.
func (s *searcher) cover(i int, r *row, around []neighbour) float64 {
	in := func(r *row) float64 {
		if slices.ContainsFunc(s.terms[i].respelt, r.holds) {
			return 1
		}
		return r.has[i]
	}
	covered := in(r)
	for _, near := range around {
		covered = max(covered, in(near.row)*nearCover)
	}
	return covered
}

// concernsWhomItNames reports whether an item is by or about one of the query's people.
// If the query names no speaker, any of its other names will do.
func (s *searcher) concernsWhomItNames(r *row, around []neighbour) bool {
	var people, names, hasName bool
	for i, t := range s.terms {
		mentioned := s.cover(i, r, around) > 0
		if !t.person {
			names = names || t.name
			hasName = hasName || (t.name && (mentioned || r.saidBy(t)))
			continue
		}
		people = true
		// Someone who takes part in the talk is mostly named because they are spoken to.
		takesPart := slices.ContainsFunc(around, func(near neighbour) bool { return near.saidBy(t) })
		if r.saidBy(t) || (mentioned && !takesPart) {
			return true
		}
	}
	return !people && (hasName || !names)
}

// word is the term of a text that mentions the date: its month, or else its year.
func (d date) word() string {
	if d.month < 1 || d.month > 12 {
		return strconv.Itoa(d.year)
	}
	return language.Stem(strings.Split(months, "|")[d.month-1])
}

// lacks returns the query's words that are neither in an item nor in its neighbours.
func (s *searcher) lacks(r *row, around []neighbour) []string {
	words := s.words()
	for i, t := range s.terms {
		if r.saidBy(t) || s.cover(i, r, around) > 0 {
			words = slices.DeleteFunc(words, func(word string) bool { return word == t.word })
		}
	}
	return words
}

// shared counts the query's terms that an item has as they are.
func (s *searcher) shared(r *row) (n int) {
	for i, t := range s.terms {
		if r.saidBy(t) || r.has[i] == 1 {
			n++
		}
	}
	return n
}
