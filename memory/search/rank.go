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
	prefixWeight   = 0.5  // a word that starts like the term
	askedWeight    = 0.8  // the term is in the question that the item answers
	beforeWeight   = 0.3  // in the turn before
	afterWeight    = 0.45 // in the turn after
	nearWeight     = 0.35 // two turns away
	threadWeight   = 0.25 // anywhere in the thread
	speakerBoost   = 0.8  // said by someone whom the query names
	dateBoost      = 2.0  // said on the date that the query names
	whenBoost      = 0.5  // tells a time, when the query asks for one
	lengthPower    = 0.2  // says more
	askingPenalty  = 0.1  // asks as well as tells
	rarityPower    = 1.3  // how much more a rare term counts
	baseScore      = 0.5  // being by a named speaker, with no other term
	enough         = 0.5  // the share of a query's weight that a strong match has
	enoughIfNamed  = 0.12 // the same, if it is by or about someone whom the query names
	enoughIfOther  = 0.8  // the same, if it has none of the names in the query
	leastOfTheBest = 0.15 // hits that score under this share of the best are dropped
)

// A query of one term is enough if at most rareItems have that term, or one item in rareOneIn.
const rareItems, rareOneIn = 20, 50

// weigh gives each term a weight that grows with its rarity.
func (s *searcher) weigh() {
	for _, t := range s.terms {
		const padding = 20 // keeps weights sensible while there are only a few items
		t.weight = math.Pow(math.Log(1+(s.total+padding)/(t.items+1)), rarityPower)
		if t.items == 0 && language.IsUnspaced(t.text) {
			t.weight /= 2 // the pair may only straddle two words
		}
	}
}

// candidates picks the items worth ranking from the lists alone, with their neighbours.
func (s *searcher) candidates() []int64 {
	scores := map[int64]float64{}
	add := func(t *term, weight float64) {
		for _, id := range t.ids {
			scores[id] += weight
		}
	}
	for _, t := range s.terms {
		add(t, t.weight)
	}
	add(&s.inMonth, dateBoost)
	type scored struct {
		id    int64
		score float64
	}
	all := make([]scored, 0, len(scores))
	for id, score := range scores {
		all = append(all, scored{id, score})
	}
	// Among equals, memories come first and then the newest.
	slices.SortFunc(all, func(a, b scored) int {
		return cmp.Or(
			cmp.Compare(b.score, a.score), cmp.Compare(a.id>>placeBits, b.id>>placeBits), cmp.Compare(b.id, a.id),
		)
	})
	ids := s.together.ids
	for _, seed := range all[:min(len(all), s.seeds)] {
		for id := seed.id - int64(s.reach); id <= seed.id+int64(s.reach); id++ {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (r *row) holds(term string) bool { return strings.Contains(r.terms, " "+term+" ") }

// holdsOtherForm reports whether the item has a word that starts like a term.
func (r *row) holdsOtherForm(term string) bool {
	const shortestPrefix, longestEnding = 4, 3
	if len(term) < shortestPrefix || language.IsUnspaced(term) {
		return false
	}
	prefix := term[:max(shortestPrefix, len(term)-longestEnding)]
	return strings.Contains(r.terms, " "+prefix)
}

// rank scores the candidates, and returns those worth showing, best first.
func (s *searcher) rank(rows map[int64]*row) (hits []Hit) {
	threads := map[string][]float64{}
	for _, r := range rows {
		r.has = make([]float64, len(s.terms))
		if threads[r.thread] == nil {
			threads[r.thread] = make([]float64, len(s.terms))
		}
		for i, t := range s.terms {
			if r.holds(t.text) {
				r.has[i] = 1
			} else if r.holdsOtherForm(t.text) {
				r.has[i] = prefixWeight
			}
			if r.thread != "" {
				threads[r.thread][i] += r.has[i]
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		r := rows[id]
		hit := Hit{ID: id, Corpus: Corpus(id >> placeBits), Key: r.key}
		s.judge(&hit, r, askedBefore(rows, id))
		hit.Score = s.score(rows, id, threads[r.thread])
		if hit.Score > 0 {
			hits = append(hits, hit)
		}
	}
	slices.SortFunc(hits, func(a, b Hit) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Corpus, b.Corpus), cmp.Compare(b.ID, a.ID))
	})
	if len(hits) == 0 {
		return nil
	}
	least := hits[0].Score * leastOfTheBest
	return slices.DeleteFunc(hits, func(h Hit) bool { return !h.Strong && h.Score < least })
}

// neighbour returns the item some turns away in the same thread, or nil.
func neighbour(rows map[int64]*row, id, turns int64) *row {
	if other := rows[id+turns]; other != nil && other.thread != "" && other.thread == rows[id].thread {
		return other
	}
	return nil
}

// askedBefore returns the question that an item answers, or nil.
func askedBefore(rows map[int64]*row, id int64) *row {
	if before := neighbour(rows, id, -1); before != nil && before.asks != tells {
		return before
	}
	return nil
}

// score weighs the terms in an item and around it. thread says how often its thread has each.
func (s *searcher) score(rows map[int64]*row, id int64, thread []float64) float64 {
	r := rows[id]
	around := [...]struct {
		row    *row
		weight float64
	}{
		{askedBefore(rows, id), askedWeight},
		{neighbour(rows, id, -1), beforeWeight}, {neighbour(rows, id, 1), afterWeight},
		{neighbour(rows, id, -2), nearWeight}, {neighbour(rows, id, 2), nearWeight},
	}
	score := 0.0
	boost := 1 + dateBoost*s.date.nearness(r.time)
	for i, t := range s.terms {
		if t.speaker && r.holds(speakerTerm(t.text)) {
			score += baseScore
			boost *= 1 + speakerBoost
			continue
		}
		if t.speaker && r.thread != "" {
			score += r.has[i] * baseScore // in talk, a name mostly says who is spoken to
			continue
		}
		has := r.has[i]
		for _, near := range around {
			if near.row != nil {
				has = max(has, near.row.has[i]*near.weight)
			}
		}
		if r.thread == "" {
			thread = r.has // an item on its own is its whole thread
		}
		score += t.weight * (has + threadWeight*2*thread[i]/(thread[i]+1))
	}
	if s.when && slices.ContainsFunc(strings.Fields(timeTerms), r.holds) {
		boost *= 1 + whenBoost
	}
	if r.asks != tells {
		boost *= 1 - askingPenalty*float64(r.asks)
	}
	// Items shorter than ample say little, and those longer than a page match anything, so both score less.
	const ample, page = 30, 100
	length := float64(strings.Count(r.terms, " "))
	if r.thread == "" {
		length = max(length, ample)
	}
	lengthFactor := min(length/ample, page/length, 1)
	return score * boost * math.Pow(lengthFactor, lengthPower)
}

// timeTerms are the stems that tell a time.
const timeTerms = "yesterday today tomorrow tonight ago last next week weekend month year recent sinc " +
	"monday tuesday wednesday thursday friday saturday sunday"

// judge decides whether an item matches well enough by its own words and those of the question that it answers.
func (s *searcher) judge(hit *Hit, r, asked *row) {
	var have, all float64
	var names, named, answered int
	var spoken bool
	for i, t := range s.terms {
		said := t.speaker && r.holds(speakerTerm(t.text))
		all += t.weight
		switch {
		case said || r.has[i] == 1:
			have += t.weight
			hit.Shared++
			spoken = spoken || t.speaker
			if t.name {
				named++
			}
		case asked != nil && asked.has[i] == 1:
			have += t.weight
			answered++
		}
		if t.name {
			names++
		}
	}
	ownTerms := strings.Count(r.terms, " ") - 2 // less the closing space and the month's term
	hit.Share = float64(hit.Shared) / float64(max(ownTerms, 1))
	switch {
	case r.asks == onlyAsks && hit.Corpus != Files, hit.Shared == 0:
	case len(s.terms) == 1:
		isRare := s.terms[0].items <= max(rareItems, s.total/rareOneIn)
		hit.Strong = isRare || s.date.nearness(r.time) == 1
	case hit.Shared+answered < 2:
	case spoken:
		hit.Strong = have >= enoughIfNamed*all
	case named == 0 && names > 0:
		hit.Strong = have >= enoughIfOther*all // it is about someone or something else
	default:
		hit.Strong = have >= enough*all
	}
}
