package brief

import (
	"cmp"
	"math"
	"slices"

	"github.com/mull-agent/mull/internal/language"
)

// An item starts with a score for novelty, from 0 to 1. These add to it or take from it.
const (
	perInterest = 2.0
	perTopic    = 0.5
	// matchesCounted bounds the words that count, of interests and of topics each.
	matchesCounted = 2
	perDislike     = 0.3
	asUpdate       = 0.3
	// perSibling is lost for each item already chosen from the same source, so that a loud one does not
	// take every place.
	perSibling = 0.25
	// Two titles with a likeness of oneStory tell the same story. With oneKind, they are of the same kind.
	oneStory = 0.7
	oneKind  = 0.4
)

// preferences are what a person wants more and less of.
type preferences struct {
	interests, topics []string
	less              []candidate
}

func termsOf(text string) []string {
	terms := language.Terms(text)
	slices.Sort(terms)
	return terms
}

func (b *Briefs) preferences(person string, r reader, topics string) (preferences, error) {
	interests, err := b.interests(person)
	if err != nil {
		return preferences{}, err
	}
	t := preferences{interests: termsOf(interests), topics: termsOf(topics)}
	for _, id := range r.Less {
		e, err := b.entry(id)
		if err != nil {
			return preferences{}, err
		}
		t.less = append(t.less, candidate{item: e, terms: termsOf(e.Title)})
	}
	return t, nil
}

// overlap counts the terms that are in sorted too.
func overlap(terms, sorted []string) (n float64) {
	for _, term := range terms {
		if _, found := slices.BinarySearch(sorted, term); found {
			n++
		}
	}
	return n
}

// likeness is the share of their words that two titles have in common, from 0 to 1.
func likeness(a, b candidate) float64 {
	return 2 * overlap(a.terms, b.terms) / float64(max(len(a.terms)+len(b.terms), 1))
}

// choose gives the places to the best of the background, and leaves out the rest.
func (d *draft) choose(t preferences) (chosen []candidate) {
	rest := d.score(t)
	for len(chosen) < backgroundShown && len(rest) > 0 {
		best := slices.MaxFunc(rest, func(a, b candidate) int {
			return cmp.Or(cmp.Compare(a.score, b.score), a.item.Observed.Compare(b.item.Observed))
		})
		chosen = append(chosen, best)
		rest = slices.DeleteFunc(rest, func(c candidate) bool {
			same := c.id != best.id && (likeness(c, best) >= oneStory || c.item.Title == best.item.Title)
			if same {
				d.leave(repeated, c)
			}
			return same || c.id == best.id
		})
		for i := range rest {
			if rest[i].item.Source == best.item.Source {
				rest[i].score -= perSibling
			}
		}
	}
	for _, c := range rest {
		d.leave(outranked, c)
	}
	return chosen
}

// score weighs each item. It is novel as far as its words are rare among today's items and those before.
func (d *draft) score(t preferences) (kept []candidate) {
	seen := map[string]float64{}
	for i, c := range d.background {
		d.background[i].terms = termsOf(c.item.Title)
		for _, term := range d.background[i].terms {
			seen[term]++
		}
	}
	for _, e := range d.earlier {
		for _, term := range termsOf(e.Title) {
			seen[term]++
		}
	}
	for _, c := range d.background {
		for _, term := range c.terms {
			c.score += 1 / math.Sqrt(seen[term]) / float64(len(c.terms))
		}
		interests := min(overlap(c.terms, t.interests), matchesCounted)
		topics := min(overlap(c.terms, t.topics), matchesCounted)
		c.score += perInterest*interests + perTopic*topics
		if c.item.Updates > 0 {
			c.score -= asUpdate
		}
		if slices.ContainsFunc(t.less, func(less candidate) bool { return likeness(c, less) >= oneKind }) {
			d.leave(unwanted, c)
			continue
		}
		for _, less := range t.less {
			c.score -= likeness(c, less)
			if less.item.Source == c.item.Source && less.item.From == c.item.From {
				c.score -= perDislike
			}
		}
		kept = append(kept, c)
	}
	return kept
}
