package memory

import (
	"context"
	"maps"

	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/kernel"
)

// Worlds gives each caller its view of the sources that lie outside the stream.
type Worlds interface {
	// For returns the world as a caller can see it from its working folder.
	// With a nil side, that is only the desk and the mind.
	For(by kernel.Caller, dir string, side call.Side) World
}

// Recaller answers callers from a home's own memories, and from any that it may only read.
type Recaller struct {
	Store  *Store
	Worlds Worlds
	shared *Recaller
}

// NewRecaller returns a recaller for a store. shared, unless it is nil, is searched too.
func NewRecaller(store *Store, worlds Worlds, shared *Recaller) *Recaller {
	return &Recaller{Store: store, Worlds: worlds, shared: shared}
}

// KernelWorld is the world for work that has no caller: only the desk and the mind.
func (r *Recaller) KernelWorld() World { return r.Worlds.For(kernel.Caller{}, "", nil) }

// Recall answers a caller's question. The message that the caller is working on is no evidence for it.
func (r *Recaller) Recall(ctx context.Context, q Question, by kernel.Caller, world World) (Answer, error) {
	q.Skip = by.Cause.Seq()
	answer, err := r.Store.Recall(ctx, q, world)
	if err != nil || r.shared == nil {
		return answer, err
	}
	q.Skip = 0 // the same number means another event in the other stream
	shared, err := r.shared.Store.Recall(ctx, q, r.shared.KernelWorld())
	return answer.With(shared, "shared:"), err
}

// With adds another store's answer. Its ids get a prefix, since they mean nothing in this one.
func (a Answer) With(other Answer, prefix string) Answer {
	for _, m := range other.Results {
		m.ID = prefix + m.ID
		a.Results = append(a.Results, m)
	}
	a.Excluded = maps.Collect(maps.All(a.Excluded))
	for reason, n := range other.Excluded {
		a.Excluded[reason] += n
	}
	for _, m := range other.ReplacedBy {
		m.ID = prefix + m.ID
		a.ReplacedBy = append(a.ReplacedBy, m)
	}
	if a.Outcome == Abstain || other.Outcome == Grounded {
		a.Outcome = other.Outcome
	}
	return a
}
