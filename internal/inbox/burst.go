package inbox

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
)

// A burst is one thought in several posts: messages that a person writes in one chat,
// each within BurstGap of the last, before any of them has an answer.
const (
	BurstGap = 5 * time.Second
	// maxBurst keeps someone who never stops writing from putting their answer off for ever.
	maxBurst = 10
	// longestHold is how long a finished answer waits for the files of a post that adds to its message.
	longestHold = 10 * time.Second
)

// IsQuick reports whether two posts were written close enough together to be one thought.
func IsQuick(first, second time.Time) bool {
	return first.Unix() > 0 && second.Sub(first).Abs() <= BurstGap
}

// precedes reports whether next is part of the same thought as m.
func (m Open) precedes(next Incoming) bool {
	return m.From == next.From && m.Conversation == next.Conversation && IsQuick(m.Written, next.Written)
}

func (m Open) burst() int64 { return cmp.Or(m.Continues, m.Seq) }

// burstOf returns the first message of the burst that m continues, or 0.
func (b *Inbox) burstOf(m Incoming) (first int64) {
	b.state.Read(func(in *state) {
		size := 0
		for _, open := range slices.Backward(in.Open) {
			if first == 0 && open.precedes(m) {
				first = open.burst()
			}
			if open.burst() == first {
				size++
			}
		}
		if size >= maxBurst {
			first = 0
		}
	})
	return first
}

// AwaitMore reports whether, before ctx ended, a message after the event heard added to one of those
// being answered. An answer that is being written without it would be to half of a thought.
func (b *Inbox) AwaitMore(ctx context.Context, answering []Open, heard int64) bool {
	arrived, stop := b.stream.Watch(event.Message)
	defer stop()
	for !b.continued(answering, heard) {
		select {
		case <-arrived:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (b *Inbox) continued(answering []Open, heard int64) bool {
	for _, m := range answering {
		heard = max(heard, m.Seq)
	}
	adds := func(next Open) bool {
		return next.Seq > heard && slices.ContainsFunc(answering, func(m Open) bool { return m.burst() == next.Continues })
	}
	return stream.View(b.state, func(in *state) bool { return slices.ContainsFunc(in.Open, adds) })
}

// Expect says that a message is on its way, and waits only for its files. Call done once it is stored or has failed.
func (b *Inbox) Expect(m Incoming) (done func()) {
	arrived := make(chan struct{})
	b.coming.Store(&m, arrived)
	return func() {
		b.coming.Delete(&m)
		close(arrived)
	}
}

// HasMore is AwaitMore for an answer that is already written. It waits only for a message that is expected.
func (b *Inbox) HasMore(ctx context.Context, answering []Open, heard int64) bool {
	b.coming.Range(func(key, arrived any) bool {
		next := key.(*Incoming)
		adds := slices.ContainsFunc(answering, func(m Open) bool { return m.precedes(*next) })
		if adds {
			clock.Wait(ctx, b.stream.Clock(), longestHold, arrived.(chan struct{}))
		}
		return !adds
	})
	return b.continued(answering, heard)
}
