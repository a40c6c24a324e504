package search

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/language"
)

// What each kind of evidence is worth, where a term in the item's own text is worth 1.
const (
	formWeight    = 0.5  // another form of the term
	askedWeight   = 0.8  // the term is in the question that the item answers
	nearWeight    = 0.4  // in a neighbouring line
	threadWeight  = 0.25 // anywhere in the thread
	speakerBoost  = 0.8  // said by someone whom the query names
	dateBoost     = 2.0  // said on the date that the query names
	whenBoost     = 0.5  // tells a time, when the query asks for one
	askingPenalty = 0.1  // asks as well as tells
)

const (
	// baseScore is what a person's name or a date is worth. It is little, since so many items share one.
	baseScore = 0.5
	// Hits that score under leastOfTheBest of the best are dropped.
	leastOfTheBest = 0.1
)

// rarity is the weight of a term that so many items have.
func (s *searcher) rarity(items float64) float64 {
	const padding = 20 // keeps weights sensible while there are only a few items
	return math.Log(1 + (s.total+padding)/(items+1))
}

// weigh gives each term a weight that grows with its rarity.
func (s *searcher) weigh() {
	for _, t := range s.terms {
		t.weight = s.rarity(t.items)
		if t.person {
			t.weight = baseScore
		}
		if t.items == 0 && language.IsUnspaced(t.text) && t.text != t.word {
			t.weight /= 2 // the pair may only straddle two words
		}
	}
}

func (r *row) holds(term string) bool { return strings.Contains(r.terms, " "+term+" ") }

// saidBy reports whether the item was said by whoever a term may stand for.
func (r *row) saidBy(t *term) bool { return t.speaker != "" && r.holds(speakerTerm(t.speaker)) }

// length is about how many terms the item's text has.
func (r *row) length() int {
	const notText = 3 // the closing space, and the terms of its month and day
	return max(strings.Count(r.terms, " ")-notText, 1)
}

// mark notes which terms each row has, and returns how often each thread has them.
func (s *searcher) mark(rows map[int64]*row) map[string][]float64 {
	threads := map[string][]float64{}
	for _, r := range rows {
		r.has = make([]float64, len(s.terms))
		if threads[r.thread] == nil {
			threads[r.thread] = make([]float64, len(s.terms))
		}
		for i, t := range s.terms {
			if r.holds(t.text) || (t.person && r.holds(t.speaker)) {
				r.has[i] = 1
			} else if slices.ContainsFunc(t.forms, r.holds) {
				r.has[i] = formWeight
			}
			threads[r.thread][i] += r.has[i]
		}
	}
	return threads
}

// rank scores the candidates, and returns those worth showing, best first.
// similar lists the items that are nearest in meaning, nearest first.
func (s *searcher) rank(rows map[int64]*row, similar []int64) (hits []Hit) {
	threads := s.mark(rows)
	best := 0.0
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		r := rows[id]
		around := surroundings(rows, id)
		hit := Hit{ID: id, Corpus: Corpus(id >> placeBits), Key: r.key, Score: s.score(r, around, threads[r.thread])}
		hit.Strong = s.answers(r, around, threads[r.thread])
		hit.Lacks = s.lacks(r, around)
		hit.Shared = s.shared(r)
		hit.Share = float64(hit.Shared) / float64(r.length())
		best = max(best, hit.Score)
		hits = append(hits, hit)
	}
	hits = slices.DeleteFunc(hits, func(h Hit) bool {
		return !h.Strong && h.Score <= best*leastOfTheBest && !slices.Contains(similar, h.ID)
	})
	sortHits(hits)
	if len(similar) > 0 {
		fuse(hits, similar)
	}
	return hits
}

func sortHits(hits []Hit) {
	slices.SortFunc(hits, func(a, b Hit) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Corpus, b.Corpus), cmp.Compare(b.ID, a.ID))
	})
}

// linesAround is how many lines on either side of an item are its neighbours.
const linesAround = 3

// neighbour is a line near an item, and what a term in it is worth to the item.
type neighbour struct {
	*row
	weight float64
}

// surroundings returns the lines around an item in its thread. People type a turn as a burst
// of lines, so a question counts as the one that the item answers until its speaker has replied.
func surroundings(rows map[int64]*row, id int64) (around []neighbour) {
	r := rows[id]
	if r.thread == "" {
		return nil
	}
	for _, step := range []int64{-1, 1} {
		turns, speaker := 0, r.speaker
		for lines := int64(1); lines <= linesAround; lines++ {
			other := rows[id+step*lines]
			if other == nil || other.thread != r.thread {
				break
			}
			if other.speaker != speaker || speaker == "" {
				turns++
				speaker = other.speaker
			}
			if step < 0 && turns == 1 && other.asks != tells {
				around = append(around, neighbour{other, askedWeight})
			} else if turns <= 2 {
				around = append(around, neighbour{other, nearWeight})
			}
		}
	}
	return around
}

// score weighs the terms in an item and around it. thread says how often its thread has each.
func (s *searcher) score(r *row, around []neighbour, thread []float64) float64 {
	if r.thread == "" {
		thread = r.has // an item on its own is its whole thread
	}
	onDate := s.date.nearness(r.time)
	score := baseScore * onDate
	named := false
	for i, t := range s.terms {
		said := r.saidBy(t)
		// In talk, a name mostly says who is spoken to. In a note, it says whom the note is about.
		named = named || said || (t.person && r.thread == "" && r.has[i] == 1)
		if t.person {
			if said {
				score += t.weight
			} else {
				score += t.weight * r.has[i]
			}
			continue
		}
		has := r.has[i]
		for _, near := range around {
			has = max(has, near.has[i]*near.weight)
		}
		score += t.weight * (has + threadWeight*2*thread[i]/(thread[i]+1))
	}
	score *= 1 + dateBoost*onDate
	if named {
		score *= 1 + speakerBoost
	}
	if s.when && slices.ContainsFunc(strings.Fields(timeTerms), r.holds) {
		score *= 1 + whenBoost
	}
	return score * (1 - askingPenalty*float64(r.asks))
}

// timeTerms are the stems that tell a time.
const timeTerms = "yesterday today tomorrow tonight ago last next week weekend month year recent sinc " +
	"monday tuesday wednesday thursday friday saturday sunday"
