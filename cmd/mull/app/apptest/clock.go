package apptest

import (
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/internal/clock"
)

// JumpyClock is a wall clock that can move while timers do not, as when it is
// set or when the machine sleeps. Give it as Options.Clock.
type JumpyClock struct {
	clock.System
	offset atomic.Int64
}

// Now implements clock.Clock.
func (c *JumpyClock) Now() time.Time { return c.System.Now().Add(time.Duration(c.offset.Load())) }

// Jump moves the wall clock, either way.
func (c *JumpyClock) Jump(d time.Duration) { c.offset.Add(int64(d)) }
