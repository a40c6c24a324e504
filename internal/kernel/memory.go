package kernel

import (
	"context"
	"errors"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/memory/distill"
	"github.com/mull-agent/mull/memory/evidence"
)

func (k *Kernel) wireMemory() {
	k.Memory = memory.New(memory.Options{
		Stream: k.Stream, Index: k.Index, Mind: k.Mind, Scrub: k.Scrub,
		Watched: func() bool { return k.Running() && !k.Unwatched && k.Shared == nil },
		Zone:    func() *time.Location { return k.Config().Location },
	})
	k.reminder = memory.NewReminder(k.Memory, k.Life)
	k.Distill = distill.New(distill.Options{Reader: k.reader(distill.Name), Memory: k.Memory, Life: k.Life, World: k.Evidence(Caller{}, "", nil)})
	k.wireForget()
}

// remind has the recall thinker bring up the memories that bear on the open messages.
func (k *Kernel) remind(ctx context.Context, open []bridges.Open) error {
	if len(open) == 0 {
		return nil
	}
	def, on := k.thinker(memory.RecallName)
	if !on {
		return nil
	}
	messages := make([]int64, len(open))
	for i, m := range open {
		messages[i] = m.Seq
	}
	limit, shared := 1, 2
	unread := errors.Join(def.Setting("limit", &limit), def.Setting("shared_words", &shared))
	return errors.Join(unread, k.reminder.Remind(ctx, messages, max(limit, 0), shared))
}

// Evidence returns the world as a caller can see it from its working folder.
// With a nil side, that is only the desk and the mind.
func (k *Kernel) Evidence(c Caller, dir string, side call.Side) memory.World {
	return evidence.World{Desk: k.Desk, Mind: k.root().Mind, Box: k.Box, Fetches: &k.fetches, Owner: c.Owner, Dir: dir, Side: side}
}

// Recall answers a caller's question. The message that the caller is working on is no evidence for it.
func (k *Kernel) Recall(ctx context.Context, q memory.Question, c Caller, world memory.World) (memory.Answer, error) {
	q.Skip = c.Cause.Seq()
	answer, err := k.Memory.Recall(ctx, q, world)
	if err != nil || k.Shared == nil {
		return answer, err
	}
	q.Skip = 0
	shared, err := k.Shared.Memory.Recall(ctx, q, k.Shared.Evidence(Caller{}, "", nil))
	return answer.With(shared, "shared:"), err
}
