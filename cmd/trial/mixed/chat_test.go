package mixed

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/mull-agent/mull/bridges"
)

// chat is a service at its least forgiving. It offers posts strictly in order, so that one which is not taken
// holds up everyone's, and it takes replies only while it is connected.
type chat struct {
	more chan struct{}

	mu        sync.Mutex
	connected bool
	waiting   []bridges.Post
	sent      []bridges.Outgoing
}

func (c *chat) Run(ctx context.Context, host bridges.Host) error {
	c.setConnected(true)
	defer c.setConnected(false)
	host.Connected()
	for {
		for _, post := range c.untaken() {
			if _, err := host.Hear(ctx, post); err != nil {
				return err
			}
			c.mu.Lock()
			c.waiting = c.waiting[1:]
			c.mu.Unlock()
		}
		select {
		case <-c.more:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *chat) Send(_ context.Context, out bridges.Outgoing) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.connected {
		return errors.New("not connected")
	}
	c.sent = append(c.sent, out)
	return nil
}

func (c *chat) setConnected(connected bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.connected = connected
}

func (c *chat) write(post bridges.Post) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = append(c.waiting, post)
	select {
	case c.more <- struct{}{}:
	default: // Run is about to look
	}
}

func (c *chat) untaken() []bridges.Post {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.waiting)
}

func (c *chat) received() []bridges.Outgoing {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.sent)
}
