package main

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/cmd/trial"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/text"
)

// puppet is a mind whose requests the bench answers one at a time. Its jobs never end.
type puppet struct {
	requests chan modeltest.Request
	replies  chan string
	// left is when the last reply was handed to the server.
	left atomic.Pointer[time.Time]
}

// newPuppet is m's model until ctx ends.
func newPuppet(ctx context.Context, m *trial.Mull) *puppet {
	p := &puppet{requests: make(chan modeltest.Request), replies: make(chan string)}
	m.Model.SetScript(func(r modeltest.Request) modeltest.Reply {
		if r.Thinker == "job" {
			// Each block differs, or the job would be taken for stuck.
			return modeltest.Reply{Text: modeltest.Block(fmt.Sprint("sleep 1; echo ", r.Arrived.UnixNano()))}
		} else if r.Thinker != event.Mind {
			return modeltest.Reply{Text: summary()}
		}
		select {
		case p.requests <- r:
		case <-ctx.Done():
		}
		select {
		case text := <-p.replies:
			p.left.Store(new(time.Now()))
			return modeltest.Reply{Text: text}
		case <-ctx.Done():
			return modeltest.Echo(r)
		}
	})
	return p
}

func (p *puppet) next(ctx context.Context) (modeltest.Request, error) {
	return trial.Await(ctx, "the mind's next request", p.requests)
}

// answer replies to the request in hand, and returns the next.
func (p *puppet) answer(ctx context.Context, text string) (modeltest.Request, error) {
	p.reply(ctx, text)
	return p.next(ctx)
}

func (p *puppet) reply(ctx context.Context, text string) {
	select {
	case p.replies <- text:
	case <-ctx.Done():
	}
}

// ranBlock keeps a sandbox that refuses blocks from passing for a fast one.
func ranBlock(r modeltest.Request, output string) error {
	if !strings.Contains(r.Last(), `exit="0">`+output) {
		return fmt.Errorf("the block did not run: %s", text.Tail(r.Last(), 200))
	}
	return nil
}
