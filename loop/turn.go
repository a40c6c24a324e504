// Package loop is when to think, and one turn.
//
// A turn is one prompt, one reply, and at most one block. A reply is stored whole
// before any of it is acted on, and no block runs twice. Nothing holds the mind: a
// long block carries on as a job, and a message cuts idle thought short. A failed
// call is an error and a retry, never a rest.
//
// To follow a turn, read mind.go, which decides when one is due, and then turn.go.
// Its two halves are in speech.go and block.go, and retry.go deals with a failure.
package loop

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/loop/prompt"
	"github.com/mull-agent/mull/loop/reply"
	"github.com/mull-agent/mull/memory/life"
)

// Why a turn was cut short.
var (
	// ErrStopped is the cause with which work is cancelled when somebody asks for that.
	ErrStopped     = errors.New("stopped on request")
	errInterrupted = errors.New("a message arrived")
)

// Spec is what tells one branch from another.
type Spec struct {
	// Name is the branch of its events. Thinker names its calls, to the provider and in the ledger.
	Name, Thinker string
	// Role picks its model. Effort, if set, replaces the model's own.
	Role, Effort string
	// Instructions returns its rules, as they are now.
	Instructions func() string
	Builder      *prompt.Builder
	Speaker      *Speaker
	Place        Place
	// Life is set if the prompt holds the life so far, whose summaries a provider may refuse.
	Life *life.Life
	// ByHand and Limit go into the budget.Charge of each call.
	ByHand bool
	Limit  func(model.Meter) model.Meter
}

// Branch takes turns, for the mind or for a job. One goroutine drives it.
type Branch struct {
	Spec  Spec
	k     *kernel.Kernel
	stuck guard
	retry retry
	// overflows counts the times that the provider found the prompt too long.
	overflows atomic.Int32
	// activity and current are what other goroutines see of it.
	activity activityBoard
	current  atomic.Pointer[underWay]
}

// underWay is a turn that can be stopped.
type underWay struct {
	cause event.Cause
	stop  context.CancelCauseFunc
}

// NewBranch returns a branch that has taken no turn.
func NewBranch(k *kernel.Kernel, spec Spec) *Branch { return &Branch{Spec: spec, k: k} }

// Request is what a turn is for.
type Request struct {
	// Open holds the messages to answer. The first that the prompt lists is the turn's cause.
	Open []inbox.Open
	// Ignored holds those of them that the mind has stopped trying to answer. Such a
	// message must not be the cause, or its sender would be billed for all idle thought.
	Ignored []inbox.Open
	// Cause is why the turn is taken, if no message is.
	Cause event.Cause
	// Heard is the last event before Open was read. A later message is new to this turn.
	Heard int64
	// Interruptible lets a new message cancel a call that nobody asked for.
	Interruptible bool
	// Gap is how long it may be until the next turn, which the provider's cache should outlast.
	Gap time.Duration
	// Adopter, if set, takes over a block that runs for too long.
	Adopter Adopter
}

// Result is a turn, as far as it got.
type Result struct {
	Prompt prompt.Prompt
	Cause  event.Cause
	// Answering is set if the cause is an open message.
	Answering bool

	Reply reply.Reply
	// Answered is set if the reply closed an open message, and Malformed if it earned an error.
	Answered, Malformed bool

	// Command is the block's event, or the zero event. Output is the last event that the block led to.
	Command event.Event
	Output  int64
	// Stuck is set if the block has given the same result too many times.
	Stuck bool
}

// Turn builds a prompt, asks the model, stores its reply, runs its block and stores
// the output. A block that is adopted outlives the turn, and ends with ctx.
func (b *Branch) Turn(ctx context.Context, r Request) (turn Result, err error) {
	turn.Cause = r.Cause
	if turn.Prompt, err = b.Prompt(ctx, r.Open); err != nil {
		return turn, err
	}
	if asked := without(turn.Prompt.Open, r.Ignored); len(asked) > 0 {
		turn.Cause = event.Because(event.Message, asked[0].Seq)
		turn.Answering = true
	}

	turnCtx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	b.current.Store(&underWay{turn.Cause, stop})
	defer b.current.Store(nil)

	written, err := b.ask(turnCtx, r, turn)
	if err != nil {
		return turn, err
	}
	turn.Reply = reply.Parse(written.Text, written.Calls)

	stored, err := b.storeReply(turnCtx, turn)
	if err != nil {
		return turn, err
	}
	turn.Answered, turn.Malformed, turn.Command = stored.answered, stored.malformed, stored.command

	if turn.Command.Seq != 0 {
		if turn.Output, turn.Stuck, err = b.runBlock(ctx, turnCtx, r, turn.Command); err != nil {
			return turn, err
		}
	}
	b.retry = retry{}
	return turn, nil
}

// Prompt builds the prompt for a turn now. It may close a chapter, or let one leave.
func (b *Branch) Prompt(ctx context.Context, open []inbox.Open) (prompt.Prompt, error) {
	return b.Spec.Builder.Build(ctx, b.settings(), b.Spec.Instructions(), open)
}

// PromptTokens is the most that the branch's prompt holds.
func (b *Branch) PromptTokens() int { return b.settings().Tokens }

// LifeTokens is the part of that which the life so far gets.
func (b *Branch) LifeTokens() int { return prompt.LifeShare(b.PromptTokens()) }

func (b *Branch) settings() prompt.Settings {
	cfg, limits := b.k.Config(), b.k.Models().Limits(b.Spec.Role)
	tokens := min(cfg.Loop.PromptTokens, limits.Input())
	for range b.overflows.Load() {
		tokens = shrunk(tokens)
	}
	return prompt.Settings{
		Tokens: tokens, Zone: cfg.Location, DeskPath: b.Spec.Place.Box.Info().Desk, Vision: limits.Vision,
	}
}

// ask calls the model. If the call is cancelled, the error says why.
func (b *Branch) ask(ctx context.Context, r Request, turn Result) (model.Reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if r.Interruptible && turn.Cause == event.Self {
		go func() {
			if awaitMessage(ctx, b.k, r.Heard) {
				cancel(errInterrupted)
			}
		}()
	}
	req := b.request(turn.Prompt)
	req.Gap = r.Gap
	written, err := b.k.Models().Complete(ctx, b.Spec.Role, req, b.meter(turn))
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return written, err
}

func (b *Branch) request(p prompt.Prompt) model.Request {
	return model.Request{
		Thinker: b.Spec.Thinker, Session: b.k.CacheKey(),
		Messages: p.Messages(), Stop: reply.Runaway, Effort: b.Spec.Effort,
	}
}

func (b *Branch) meter(turn Result) model.Meter {
	return b.k.Budget.For(budget.Charge{
		Thinker: b.Spec.Thinker, Branch: b.Spec.Name, Cause: turn.Cause, Answering: turn.Answering,
		ByHand: b.Spec.ByHand, Limit: b.Spec.Limit,
	})
}

// awaitMessage reports whether a message newer than heard came before ctx ended.
func awaitMessage(ctx context.Context, k *kernel.Kernel, heard int64) bool {
	arrived, stop := k.Stream.Watch(event.Message)
	defer stop()
	for k.Inbox.Newest() <= heard {
		select {
		case <-arrived:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// among reports whether a message is in a list. One that was put off and has come back counts as another.
func among(list []inbox.Open, m inbox.Open) bool {
	return slices.ContainsFunc(list, func(other inbox.Open) bool {
		return other.Seq == m.Seq && other.Until.Equal(m.Until)
	})
}

// without returns the messages that are not among others.
func without(messages, others []inbox.Open) []inbox.Open {
	return slices.DeleteFunc(slices.Clone(messages), func(m inbox.Open) bool { return among(others, m) })
}

// within returns the messages that are among others.
func within(messages, others []inbox.Open) []inbox.Open {
	return slices.DeleteFunc(slices.Clone(messages), func(m inbox.Open) bool { return !among(others, m) })
}
