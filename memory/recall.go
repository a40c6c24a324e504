package memory

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory/search"
)

// The outcomes of recall.
const (
	Grounded        = "grounded"
	MissingEvidence = "missing_evidence"
	Abstain         = "abstain"
)

// How many results one recall returns unless it is told, and at most.
const (
	DefaultResults = 5
	MaxResults     = 100
)

// Question is what recall is asked.
type Question struct {
	Text string
	// Limit is the most results and nearby items to give, together. 0 means DefaultResults.
	Limit int
	// Scope, if set, leaves out the memories of other people or projects.
	Scope string
	// Skip is an event that is no evidence, such as the message that is being answered.
	Skip int64

	meaning search.Meaning // its vector, if a model has the role embed
}

func (q Question) limit() int { return min(cmp.Or(q.Limit, DefaultResults), MaxResults) }

func (q Question) admits(m Memory) bool {
	if m.ID == EventSource(q.Skip) {
		return false
	}
	return q.Scope == "" || slices.Contains([]string{"", Everyone, q.Scope}, m.Scope)
}

// Answer is what recall knows. Only a grounded one has results.
type Answer struct {
	Outcome string `json:"outcome"`
	// Results cover what was asked.
	Results []Memory `json:"results"`
	// Nearby holds what is related, but shows no answer.
	Nearby []Memory `json:"nearby"`
	// Unmatched holds, for an abstention, the question's words that nothing offered has.
	Unmatched []string `json:"unmatched,omitempty"`
	// Excluded counts the good matches that were left out, by reason.
	Excluded map[string]int `json:"excluded"`
	// ReplacedBy holds the memories that stand in their place.
	ReplacedBy []Memory `json:"replaced_by,omitempty"`
	// Warnings say what went wrong on the way to the answer.
	Warnings []string `json:"warnings,omitempty"`

	leftOut []Memory // the best of what matched but no longer stands, for Ask
}

// Offered returns the results, and then what is nearby.
func (a Answer) Offered() []Memory { return slices.Concat(a.Results, a.Nearby) }

// questionTokens is how much of a question is read.
const questionTokens = 1000

// Recall searches the memories and the stream. It appends nothing, so another
// kernel may call it too.
func (s *Store) Recall(ctx context.Context, q Question, world World) (answer Answer, err error) {
	q.Text = text.Head(q.Text, questionTokens)
	err = s.read(ctx, func(r reader) error {
		hits, err := search.Find(ctx, r.db, search.Query{Text: q.Text, Now: r.now, Limit: q.limit(), Meaning: q.meaning})
		if err != nil {
			return err
		}
		g := gathering{read: r, question: q, hits: hits, excluded: map[string]string{}}
		if err := g.gather(ctx); err != nil {
			return err
		}
		answer, err = g.answer(ctx)
		return err
	})
	for _, offered := range [][]Memory{answer.Results, answer.Nearby} {
		for i := range offered {
			recheck(ctx, &offered[i], world)
		}
	}
	return answer, err
}

// gathering sorts hits into what is offered and what is left out.
type gathering struct {
	read     reader
	question Question
	hits     []search.Hit
	// offered holds the best hits in order. Those that only lie nearby have the flag NoAnswer.
	offered []Memory
	leftOut []Memory
	// excluded has a reason for each match that is left out. An event counts as the memory that it was left out with.
	excluded map[string]string
	// replaced holds the ids of the memories that replace those.
	replaced []string
}

// isEvidence reports whether an item can ground an answer.
func isEvidence(m Memory) bool { return !m.has(NoAnswer) && !m.has(OwnWords) }

func (g *gathering) grounded() bool { return slices.ContainsFunc(g.offered, isEvidence) }

func (g *gathering) gather(ctx context.Context) error {
	for _, hit := range g.hits {
		full := len(g.offered) >= g.question.limit()
		if full && g.grounded() {
			break
		}
		if full && !hit.Strong {
			continue
		}
		m, err := g.resolve(ctx, hit)
		if err != nil {
			return err
		}
		switch {
		case !g.question.admits(m):
		case m.Excluded != "":
			g.leaveOut(m, hit)
		default:
			g.offer(m, hit)
		}
	}
	return nil
}

// resolve returns what a hit stands for. In place of an event it returns a memory made
// from that event, if the two say the same or are left out for the same reason.
func (g *gathering) resolve(ctx context.Context, hit search.Hit) (Memory, error) {
	if hit.Corpus == search.Files {
		return g.read.memory(ctx, hit.Key)
	}
	m, made, err := g.read.event(ctx, hit)
	for _, other := range made {
		if other.Excluded == m.Excluded && (m.Excluded != "" || digest(other.Text.words) == digest(m.Text.words)) {
			return other, err
		}
	}
	return m, err
}

func (g *gathering) offer(m Memory, hit search.Hit) {
	if !hit.Strong {
		m.Flags = append(m.Flags, NoAnswer)
		m.Unmatched = hit.Lacks
	}
	at := slices.IndexFunc(g.offered, func(other Memory) bool { return other.ID == m.ID })
	switch {
	case at >= 0:
		if hit.Strong {
			g.offered[at] = m
		}
	case len(g.offered) < g.question.limit():
		g.offered = append(g.offered, m)
	case isEvidence(m):
		g.offered[len(g.offered)-1] = m // the results must hold what grounds them
	}
}

func (g *gathering) leaveOut(m Memory, hit search.Hit) {
	if len(g.leftOut) < g.question.limit() && !containsID(g.leftOut, m.ID) {
		g.leftOut = append(g.leftOut, m)
	}
	if !hit.Strong {
		return
	}
	g.excluded[m.ID] = m.Excluded
	// A message may say two things, and be left out for the one that was not asked about.
	for _, id := range m.ReplacedBy {
		if g.covers(m.ID) || g.covers(id) {
			g.replaced = append(g.replaced, id)
		}
	}
}

// covers reports whether a memory covers the question in its own words.
func (g *gathering) covers(id string) bool {
	return slices.ContainsFunc(g.hits, func(h search.Hit) bool { return h.Key == id && h.Strong })
}

func (g *gathering) answer(ctx context.Context) (Answer, error) {
	answer := Answer{Results: []Memory{}, Nearby: []Memory{}, Excluded: map[string]int{}, leftOut: g.leftOut}
	grounded := g.grounded()
	// What the agent thought or said on the matter may repeat what has since been replaced.
	corrected := slices.ContainsFunc(g.leftOut, func(m Memory) bool { return len(m.ReplacedBy) > 0 })
	for _, m := range g.offered {
		switch {
		case !grounded && !m.has(NoAnswer):
			g.excluded[m.ID] = Unsourced // the agent's own words
		case corrected && isOwn(m.Kind):
		case m.has(NoAnswer):
			answer.Nearby = append(answer.Nearby, m)
		default:
			answer.Results = append(answer.Results, m)
		}
	}
	for _, reason := range g.excluded {
		answer.Excluded[reason]++
	}
	answer.conclude(g.question)
	var err error
	answer.ReplacedBy, err = g.read.replacements(ctx, g.replaced, g.question.limit())
	return answer, err
}

// conclude sets the outcome and the unmatched words from the rest of an answer.
func (a *Answer) conclude(q Question) {
	a.Unmatched = nil
	switch {
	case len(a.Results) > 0:
		a.Outcome = Grounded
	case len(a.Excluded) > 0:
		a.Outcome = MissingEvidence
	default:
		a.Outcome = Abstain
		a.Unmatched = slices.DeleteFunc(search.Words(q.Text), func(word string) bool {
			return slices.ContainsFunc(a.Nearby, func(m Memory) bool { return !slices.Contains(m.Unmatched, word) })
		})
	}
}

// replacements returns up to limit of these memories, each once. One that has been forgotten is passed over.
func (r reader) replacements(ctx context.Context, ids []string, limit int) (found []Memory, err error) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		m, err := r.memory(ctx, id)
		if err != nil && !errors.Is(err, ErrUnknown) {
			return nil, err
		}
		if err == nil && len(found) < limit {
			found = append(found, m)
		}
	}
	return found, nil
}
