package bridges

import (
	"context"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
)

// A typing indicator lasts five seconds, and is kept up for a message this long.
const typeEvery, typeFor = 4 * time.Second, 2 * time.Minute

// ShowTyping shows, until ctx ends, that an inbox's open messages are being answered. Run does so for the hub's own.
func (h *Hub) ShowTyping(ctx context.Context, inbox *Inbox) {
	inbox.stream.OnEvents(ctx, func(ctx context.Context) (time.Time, error) { return h.typeOnce(ctx, inbox), nil }, event.Message)
}

func (h *Hub) typeOnce(ctx context.Context, inbox *Inbox) (next time.Time) {
	open, _ := inbox.Open()
	now := inbox.stream.Clock().Now()
	shown := map[string]bool{}
	for _, m := range open {
		if shown[m.Conversation] || bridgeOf(m.Conversation) == terminal || now.Sub(m.Time).Abs() > typeFor {
			continue
		}
		shown[m.Conversation] = true
		bridge, chat := h.bridge(m.Conversation)
		if typist, ok := bridge.(Typist); ok {
			attempt, cancel := context.WithTimeout(ctx, typeEvery)
			_ = typist.Typing(attempt, chat) // a nicety: the reply reports a chat that cannot be reached
			cancel()
			next = now.Add(typeEvery)
		}
	}
	if !next.IsZero() {
		clock.Wait(ctx, inbox.stream.Clock(), time.Second, nil) // a flood of messages is not one of indicators
	}
	return next
}
