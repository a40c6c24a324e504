package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox/internal/wire"
)

// ErrVersion means that a worker's guest speaks another version of the protocol.
var ErrVersion = errors.New("its guest is from " + wire.WrongVersion)

// Remote is one guest that shares no folder with the home. Unlike a Box it
// never starts another, since its files end with it.
type Remote struct {
	link    *link
	host    Host
	stalled atomic.Bool
}

// Connect greets the guest at the end of a pipe, until ctx ends, and closes the pipe if that fails.
// Each end gives up once the other has been silent for so long.
func Connect(ctx context.Context, pipe *Pipe, spec Spec, host Host, silence time.Duration) (*Remote, error) {
	setup := wire.Setup{Name: spec.Name, Run: "/tmp", Env: spec.environment(), Worker: true, Silence: silence}
	l, err := open(ctx, pipe, setup, host)
	if err != nil {
		if strings.Contains(err.Error(), wire.WrongVersion) {
			return nil, ErrVersion
		}
		return nil, err
	}
	r := &Remote{link: l, host: host}
	go wire.WatchSilence(l.session, silence, func() {
		r.stalled.Store(true)
		_ = l.close() // Close does so again, and reports any error
	})
	return r, nil
}

// Run is Box.Run, on this guest alone.
func (r *Remote) Run(ctx context.Context, c Command) (Result, error) {
	if r.host.Env != nil {
		c.Env = append(r.host.Env(), c.Env...)
	}
	result, err := r.link.run(ctx, c)
	if errors.Is(err, errUnsent) {
		err = fmt.Errorf("%w: %w", ErrLost, err)
	}
	return result, err
}

// Info implements Runner.
func (r *Remote) Info() Info {
	return Info{Kind: "worker", Running: r.link.ctx.Err() == nil, Isolated: true, Desk: r.link.desk}
}

// Ended is closed when the guest is gone, for whatever reason.
func (r *Remote) Ended() <-chan struct{} { return r.link.ctx.Done() }

// LastWords says what is known, from the pipe alone, of why the guest ended.
func (r *Remote) LastWords() string {
	if r.stalled.Load() {
		return "it stopped answering"
	}
	const tokens = 60
	if said := text.Line(text.Tail(r.link.pipe.Stderr.String(), tokens), longestQuote); said != "" {
		return "the connection ended: " + said
	}
	return "the connection ended"
}

// Close ends the guest and all that runs in it.
func (r *Remote) Close() error { return r.link.close() }
