package memory

import (
	"context"
	"slices"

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

// sharedPrefix starts the id of an item from the shared store, since that id means nothing in a private one.
const sharedPrefix = "shared:"

// Recall answers a caller's question. The message that the caller is working on is no evidence for it.
func (r *Recaller) Recall(ctx context.Context, q Question, by kernel.Caller, world World) (Answer, error) {
	q.Skip = by.Cause.Seq()
	var unembedded error
	q.meaning, unembedded = r.Store.meaningOf(ctx, q.Text, by)
	answer, err := r.Store.Recall(ctx, q, world)
	if unembedded != nil {
		answer.Warnings = []string{"searched by words alone, since the embed model failed: " + r.Store.k.Scrub(unembedded.Error())}
	}
	if err != nil || r.shared == nil {
		return answer, err
	}
	q.Skip = 0 // the same number means another event in the other stream
	shared, err := r.shared.Store.Recall(ctx, q, r.shared.KernelWorld())
	return answer.withShared(shared, q), err
}

// withShared adds the shared store's answer to the same question.
func (a Answer) withShared(shared Answer, q Question) Answer {
	a.Results = interleave(a.Results, asShared(shared.Results), q.limit())
	a.Nearby = interleave(a.Nearby, asShared(shared.Nearby), q.limit()-len(a.Results))
	a.ReplacedBy = append(a.ReplacedBy, asShared(shared.ReplacedBy)...)
	a.leftOut = append(a.leftOut, asShared(shared.leftOut)...)
	for reason, n := range shared.Excluded {
		a.Excluded[reason] += n
	}
	a.conclude(q)
	return a
}

func asShared(memories []Memory) []Memory {
	memories = slices.Clone(memories)
	for i := range memories {
		memories[i].ID = sharedPrefix + memories[i].ID
	}
	return memories
}

// interleave takes up to limit from two rankings in turn, since their scores cannot be compared.
func interleave(first, second []Memory, limit int) []Memory {
	both := []Memory{}
	for i := range max(len(first), len(second)) {
		if i < len(first) {
			both = append(both, first[i])
		}
		if i < len(second) {
			both = append(both, second[i])
		}
	}
	return both[:min(len(both), limit)]
}
