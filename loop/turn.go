package loop

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/prompt"
	"github.com/mull-agent/mull/loop/reply"
)

// branch takes turns: for the mind, or for a job.
type branch struct {
	*Loop
	name, thinker, role string
	instructions        func() string
	builder             *prompt.Builder
	place               place
	spec                jobs.Spec // zero for the mind
	stuck               guard
	// overflows counts the times that the provider found the prompt too long.
	overflows atomic.Int32
}

// attempt is one turn, as far as it got.
type attempt struct {
	// began is the last event before the open messages were read.
	began  int64
	prompt prompt.Prompt
	cause  event.Cause
	reply  reply.Reply
	// dormant, if set, picks out open messages that are no cause, lest one make all idle thought its sender's.
	dormant func(bridges.Open) bool
	// answering is set if an open message is the cause.
	answering bool
	// answered is set if the reply closed an open message, and faulted if it earned an error.
	answered, faulted bool
	command           event.Event
	output            int64
	stuck             bool
}

// Why a turn was cut short.
var (
	errInterrupted = errors.New("a message arrived")
	errStopped     = errors.New("stopped on request")
)

func (b *branch) settings() prompt.Settings {
	cfg, limits := b.Config(), b.Models().Limits(b.role)
	tokens := min(cfg.Loop.PromptTokens, limits.Input())
	for range b.overflows.Load() {
		tokens = tokens * 3 / 4
	}
	return prompt.Settings{Tokens: tokens, Zone: cfg.Location, DeskPath: b.Sandbox.Info().Desk, Vision: limits.Vision}
}

func (b *branch) build(ctx context.Context, open []bridges.Open) (prompt.Prompt, error) {
	return b.builder.Build(ctx, b.settings(), b.instructions(), open)
}

// attempt takes one turn. a's cause stands unless the prompt lists an open message.
func (b *branch) attempt(ctx context.Context, a *attempt, open []bridges.Open) (err error) {
	if a.prompt, err = b.build(ctx, open); err != nil {
		return err
	}
	if i := slices.IndexFunc(a.prompt.Open, func(m bridges.Open) bool { return a.dormant == nil || !a.dormant(m) }); i >= 0 {
		a.cause, a.answering = event.Because(event.Message, a.prompt.Open[i].Seq), true
	}
	turnCtx := ctx // a job is stopped as a whole, but the mind only for a turn
	if b.name == event.Mind {
		var release func()
		turnCtx, release = b.work.begin(ctx, b.name, a.cause, b.place)
		defer release()
	}

	written, err := b.ask(turnCtx, *a)
	if err != nil {
		return err
	}
	a.reply = reply.Parse(written.Text, written.Calls)
	if err := b.Stream.Retry(turnCtx, func() error { return b.record(a) }); err != nil || a.command.Seq == 0 {
		return err
	}
	return b.runBlock(ctx, turnCtx, a)
}

// ask calls the model. A new message cancels a call that nobody asked for.
func (b *branch) ask(ctx context.Context, a attempt) (model.Reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if a.cause == event.Self && b.name == event.Mind {
		go func() {
			if b.awaitMessage(ctx, a.began) {
				cancel(errInterrupted)
			}
		}()
	}
	written, err := b.Models().Complete(ctx, b.role, b.request(a.prompt), b.meter(a))
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return written, err
}

func (b *branch) request(p prompt.Prompt) model.Request {
	req := model.Request{Thinker: b.thinker, Session: b.Session, Messages: p.Messages(), Stop: reply.Runaway, Effort: b.spec.Effort}
	if b.name == event.Mind {
		req.Gap = b.Config().Loop.BackoffCap.Duration
		if rest := b.Budget.Pace(); rest > req.Gap && rest < time.Hour {
			req.Gap = rest
		}
	}
	return req
}

func (b *branch) meter(a attempt) model.Meter {
	return b.Budget.For(budget.Charge{Thinker: b.thinker, Branch: b.name, Cause: a.cause, Answering: a.answering, ByHand: b.spec.ByHand})
}

// awaitMessage reports whether a message newer than heard came before ctx ended.
func (l *Loop) awaitMessage(ctx context.Context, heard int64) bool {
	arrived, stop := l.Stream.Watch(event.Message)
	defer stop()
	for l.Inbox.Newest() <= heard {
		select {
		case <-arrived:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
