package simtime

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/mull-agent/mull/sandbox"
)

// Each run of a script takes real time, so a week of looking every few seconds would take hours.
// Whatever has come round freePolls times in quick succession is slowed to once every pollEvery.
const (
	freePolls = 30
	pollEvery = 5 * time.Minute
)

// polls counts how often each script, or each block's sleep, comes round.
type polls struct {
	mu       sync.Mutex
	limiters map[string]*rate.Limiter
}

// delay counts one more round of something at a time, and returns how long that round must wait.
func (p *polls) delay(what string, at time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.limiters == nil {
		p.limiters = map[string]*rate.Limiter{}
	}
	if p.limiters[what] == nil {
		p.limiters[what] = rate.NewLimiter(rate.Every(pollEvery), freePolls)
	}
	return p.limiters[what].ReserveN(at, 1).DelayFrom(at)
}

// MakeForAgent is Make for a sandbox in which a script that is run again and again is slowed down.
func (s *Sandboxes) MakeForAgent(spec sandbox.Spec, host sandbox.Host) sandbox.Sandbox {
	return slowedBox{s.Make(spec, host), s}
}

type slowedBox struct {
	sandbox.Sandbox
	all *Sandboxes
}

func (b slowedBox) Run(ctx context.Context, c sandbox.Command) (sandbox.Result, error) {
	clock := b.all.clock
	if !clock.Wait(ctx, b.all.polls.delay(c.Script, clock.Now()), nil) {
		return sandbox.Result{}, ctx.Err()
	}
	return b.Sandbox.Run(ctx, c)
}
