package memory

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// An idle wake shows an old memory if it is the mind's first turn in a period of this length.
	oldMemoryEvery = 6 * time.Hour
	oldAfter       = 7 * 24 * time.Hour
)

// oldMemory shows an idle mind something that it learned long ago, so that it may check it or connect it.
// It is no observation, since nothing has happened, and the mind's rests should go on growing.
func (r *Reminder) oldMemory(ctx context.Context, s kernel.Situation) string {
	const maxTokens = 150
	period := r.k.Clock.Now().Truncate(oldMemoryEvery)
	if s.Branch != event.Mind || !s.Idle || s.LastTurn.IsZero() || !s.LastTurn.Before(period) {
		return ""
	}
	if _, _, on := r.thinkers.Builtin(RecallName); !on {
		return ""
	}
	var candidates []Memory
	err := r.k.Index.Peek(ctx, r.store.with(func(read reader) (err error) {
		candidates, err = read.someOld(ctx, uint64(period.Unix()))
		return err
	}))
	r.k.Report(err)
	inPrompt := r.inPrompt(r.life.Place().Left)
	for _, m := range candidates {
		if m.Excluded == "" && !m.has(OwnWords) && !m.has(SourceGone) && !slices.Contains(inPrompt, m.ID) {
			return "An old memory, by chance. Does it still hold, and does it bear on anything now?\n" +
				quote.Wrap("memory", text.Clip(m.Text.words, maxTokens), "id", m.ID, "age", m.Age, "source", m.Source)
		}
	}
	return ""
}

// someOld returns a few old memories, from a place among them that seed picks.
func (r reader) someOld(ctx context.Context, seed uint64) ([]Memory, error) {
	const old, few = " FROM files WHERE time < ? AND +kind != ?", 5
	before := r.now.Add(-oldAfter).Unix()
	var count int
	if err := r.db.QueryRowContext(ctx, "SELECT count(*)"+old, before, Directive).Scan(&count); err != nil || count == 0 {
		return nil, err
	}
	offset := rand.New(rand.NewPCG(seed, 0)).IntN(count)
	return r.memories(ctx, "SELECT id"+old+" ORDER BY time LIMIT ? OFFSET ?", before, Directive, few, offset)
}
