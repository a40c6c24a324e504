package bridges

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/inbox"
)

const (
	unstoredWords = "I cannot save your message yet: my disk is full or failing. I will answer once that is mended."
	// excuseEvery is how often one conversation is told so.
	excuseEvery = time.Hour
)

// SendUnstored sends a short text past the outbox, for when nothing can be stored. The terminal has the log instead.
func (h *Hub) SendUnstored(ctx context.Context, conversation, text string) error {
	if inbox.BridgeOf(conversation) == inbox.Terminal {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, textTimeout)
	defer cancel()
	now := h.k.Clock.Now()
	id := fmt.Sprintf("unstored-%x", now.UnixMicro())
	_, err := h.Send(ctx, conversation, Outgoing{ID: id, Written: now, Text: h.Split(conversation, text)[0]})
	return err
}

// excuses remembers the conversations whose latest post could not be stored.
type excuses struct {
	mu sync.Mutex
	// told is when each was last told so. It is zero after the first failure, which may well pass.
	told map[string]time.Time
}

// due notes how the storing of a post went, and reports whether its sender should be told.
func (e *excuses) due(conversation string, failed bool, now time.Time) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	told, failedBefore := e.told[conversation]
	switch {
	case !failed:
		delete(e.told, conversation)
	case !failedBefore:
		e.told[conversation] = time.Time{}
	case now.Sub(told).Abs() >= excuseEvery:
		e.told[conversation] = now
		return true
	}
	return false
}

// excuse tells a sender that their post keeps failing to be stored. It does so while the bridge still
// runs, since that failure is about to end its connection.
func (c *connection) excuse(ctx context.Context, conversation string, failure error) {
	if ctx.Err() == nil && c.hub.excuses.due(conversation, failure != nil, c.k.Clock.Now()) {
		c.Report(c.hub.SendUnstored(ctx, conversation, unstoredWords))
	}
}
