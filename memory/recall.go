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
	// Limit is the most results to give. 0 means DefaultResults.
	Limit int
	// Scope, if set, leaves out the memories of other people or projects.
	Scope string
	// Skip is an event that is no evidence, such as the message that is being answered.
	Skip int64
}

func (q Question) admits(m Memory) bool {
	if m.ID == EventSource(q.Skip) {
		return false
	}
	return q.Scope == "" || slices.Contains([]string{"", Everyone, q.Scope}, m.Scope)
}

// Answer is what recall knows. Only a grounded one has results.
type Answer struct {
	Outcome string   `json:"outcome"`
	Results []Memory `json:"results"`
	// Excluded counts the good matches that were left out, by reason.
	Excluded map[string]int `json:"excluded"`
	// ReplacedBy holds the memories that stand in their place.
	ReplacedBy []Memory `json:"replaced_by,omitempty"`
}

// Recall searches the memories and the stream. It appends nothing, so another
// kernel may call it too.
func (s *Store) Recall(ctx context.Context, q Question, world World) (answer Answer, err error) {
	const questionTokens = 1000
	q.Text = text.Head(q.Text, questionTokens)
	q.Limit = min(cmp.Or(q.Limit, DefaultResults), MaxResults)
	err = s.read(ctx, func(r reader) error {
		hits, err := search.Find(ctx, r.db, search.Query{Text: q.Text, Now: r.now, Limit: q.Limit})
		if err != nil {
			return err
		}
		g := gathering{read: r, question: q, excluded: map[string]string{}}
		if err := g.gather(ctx, hits); err != nil {
			return err
		}
		answer, err = g.answer(ctx)
		return err
	})
	for i := range answer.Results {
		recheck(ctx, &answer.Results[i], world)
	}
	return answer, err
}

// gathering sorts hits into results and exclusions.
type gathering struct {
	read     reader
	question Question
	results  []Memory
	grounded bool
	// excluded has a reason for each match that is left out. An event counts as the memory that it was left out with.
	excluded map[string]string
	// replaced holds the ids of the memories that replace those.
	replaced []string
}

func (g *gathering) gather(ctx context.Context, hits []search.Hit) error {
	if !slices.ContainsFunc(hits, func(h search.Hit) bool { return h.Strong }) {
		return nil
	}
	for _, hit := range hits {
		full := len(g.results) >= g.question.Limit
		if full && g.grounded {
			break
		}
		if full && !hit.Strong {
			continue
		}
		m, err := g.resolve(ctx, hit)
		if err != nil {
			return err
		}
		g.consider(m, hit.Strong)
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

func (g *gathering) consider(m Memory, strong bool) {
	evidence := strong && !m.has(OwnWords)
	switch {
	case !g.question.admits(m):
	case m.Excluded != "":
		if strong {
			g.excluded[m.ID] = m.Excluded
			g.replaced = append(g.replaced, m.ReplacedBy...)
		}
	case containsID(g.results, m.ID):
		g.grounded = g.grounded || evidence
	default:
		m.flag(!strong, Related)
		if len(g.results) < g.question.Limit {
			g.results = append(g.results, m)
		} else if evidence {
			g.results[g.question.Limit-1] = m // the results must hold what grounds them
		}
		g.grounded = g.grounded || evidence
	}
}

func (g *gathering) answer(ctx context.Context) (Answer, error) {
	answer := Answer{Outcome: Grounded, Results: g.results, Excluded: map[string]int{}}
	if !g.grounded {
		for _, m := range g.results {
			if !m.has(Related) {
				g.excluded[m.ID] = Unsourced // the agent's own words
			}
		}
		answer.Outcome = MissingEvidence
		answer.Results = []Memory{}
		if len(g.excluded) == 0 {
			answer.Outcome = Abstain
		}
	} else if len(g.replaced) > 0 {
		// What the agent thought or said on the matter may repeat what has since been replaced.
		answer.Results = slices.DeleteFunc(g.results, func(m Memory) bool { return isOwn(m.Kind) })
	}
	for _, reason := range g.excluded {
		answer.Excluded[reason]++
	}
	slices.Sort(g.replaced)
	for _, id := range slices.Compact(g.replaced) {
		m, err := g.read.memory(ctx, id)
		if err != nil && !errors.Is(err, ErrUnknown) {
			return answer, err
		}
		if err == nil && len(answer.ReplacedBy) < g.question.Limit {
			answer.ReplacedBy = append(answer.ReplacedBy, m)
		}
	}
	return answer, nil
}
