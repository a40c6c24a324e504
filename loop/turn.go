// Package loop is when to think, and one turn.
//
// A turn is one prompt, one reply, and at most one block. A reply is stored whole
// before any of it is acted on, and no block runs twice. Nothing holds the mind: a
// long block carries on as a job, and a message cuts idle thought short. A failed
// call is an error and a retry, never a rest.
//
// To follow a turn, read mind.go, which decides when one is due, and then turn.go.
// Its two halves are in speech.go and block.go, and retry.go deals with a failure.
// rest.go says how long the mind rests, and work.go whose work a turn is.
package loop

import (
	"cmp"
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
	size  sizing
	// activity and current are what other goroutines see of it.
	activity activityBoard
	current  atomic.Pointer[underWay]
}

// underWay is a turn that can be stopped.
type underWay struct {
	cause event.Cause
	// working is set once a block has begun for that cause.
	working bool
	stop    context.CancelCauseFunc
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
	// Continues is set if a person's run of blocks goes on. Cause then stands, whoever is answered in passing.
	Continues bool
	// Whose, if set, returns the cause that a block takes when its reply names a message or a task.
	Whose func(p prompt.Prompt, id int64) (event.Cause, error)

	// Hint, if set, is shown at the end of the prompt.
	Hint string

	// Pinned are the requests that must stay in view, the most important first.
	Pinned []int64
	// Room is how large the prompt may be, and Reshape, if set, changes it once it is built.
	Room    Room
	Reshape func(prompt.Prompt) prompt.Prompt
	// Idle is set for a wake that nothing called for.
	Idle bool
	// Role, if set, picks the model in place of the branch's own.
	Role string

	// Heard is the last event before Open was read. A later message is new to this turn.
	Heard int64
	// Interruptible lets a new message cancel a call that nobody asked for.
	Interruptible bool
	// Gap is how long it may be until the next turn, which the provider's cache should outlast.
	Gap time.Duration
	// Adopter, if set, takes over a block that runs for too long.
	Adopter Adopter
}

// Room is how large a prompt may be.
type Room int

// The sizes of a prompt.
const (
	// WorkRoom is for work under way.
	WorkRoom Room = iota
	// ShrinkingRoom is as large, but the oldest events are made ready to leave.
	ShrinkingRoom
	UsualRoom
)

// Result is a turn, as far as it got.
type Result struct {
	Prompt prompt.Prompt
	Cause  event.Cause
	// Answering is set if the prompt lists a message that the branch is trying to answer.
	Answering bool

	// Borrowed is set if the model was not the branch's own.
	Borrowed bool

	Reply reply.Reply
	// Spoke is set if a say went out.
	Spoke bool
	// Answered is set if the reply closed an open message, and Malformed if it earned an error.
	Answered, Malformed bool

	// Command is the block's event, or the zero event. Output is the last event that the block led to.
	Command event.Event
	Output  int64
	// Repeated is set if the block has lately given the same result, and Stuck if it has too many times.
	Repeated, Stuck bool
	// Rests is set if the block succeeded, and its reply asked for no further turn.
	Rests bool
}

// Turn builds a prompt, asks the model, stores its reply, runs its block and stores
// the output. A block that is adopted outlives the turn, and ends with ctx.
func (b *Branch) Turn(ctx context.Context, r Request) (turn Result, err error) {
	turn.Cause, turn.Borrowed = r.Cause, r.Role != ""
	// The preview begins before the prompt is built, so that it hears of anything in that being forgotten.
	preview := b.Spec.Speaker.Previews.begin()
	defer preview.end()
	if turn.Prompt, err = b.Prompt(ctx, r); err != nil {
		return turn, err
	}
	asked := without(turn.Prompt.Open, r.Ignored)
	turn.Answering = len(asked) > 0
	if turn.Answering && !r.Continues {
		turn.Cause = event.Because(event.Message, asked[0].Seq)
	}

	turnCtx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	b.current.Store(&underWay{turn.Cause, r.Continues, stop})
	defer b.current.Store(nil)

	written, err := b.ask(turnCtx, r, turn, preview)
	if err != nil {
		return turn, err
	}
	preview.learn(written.Text)
	turn.Reply = reply.Parse(written.Text, written.Calls)
	if turn, err = b.storeReply(turnCtx, r, turn); err != nil {
		return turn, err
	}
	preview.end()

	if turn.Command.Seq != 0 {
		b.current.Store(&underWay{turn.Command.Cause, true, stop})
		if turn, err = b.runBlock(ctx, turnCtx, r, turn); err != nil {
			return turn, err
		}
	}
	b.retry = retry{}
	return turn, nil
}

// Prompt builds the prompt for a turn now. It may close a chapter, or let one leave.
func (b *Branch) Prompt(ctx context.Context, r Request) (prompt.Prompt, error) {
	return b.build(ctx, b.Spec.Builder, r)
}

func (b *Branch) build(ctx context.Context, builder *prompt.Builder, r Request) (prompt.Prompt, error) {
	set := b.settings()
	purpose := prompt.Purpose{
		Instructions: b.Spec.Instructions(), Open: r.Open, Requests: r.Pinned,
		Limit: set.WorkTokens, Target: set.WorkTokens, Idle: r.Idle, Hint: r.Hint,
	}
	switch r.Room {
	case WorkRoom:
	case ShrinkingRoom:
		purpose.Target = set.Tokens
	case UsualRoom:
		purpose.Limit, purpose.Target = set.Tokens, set.Tokens
	}
	p, err := builder.Build(ctx, set, purpose)
	if err == nil && r.Reshape != nil {
		p = r.Reshape(p)
	}
	return p, err
}

// ask calls the model. If the call is cancelled, the error says why.
func (b *Branch) ask(ctx context.Context, r Request, turn Result, preview *arriving) (model.Reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if r.Interruptible && turn.Cause == event.Self {
		go func() {
			if awaitMessage(ctx, b.k, r.Heard) {
				cancel(errInterrupted)
			}
		}()
	}
	wantsWhole := r.Interruptible && turn.Answering // one thought in several posts gets one answer
	if wantsWhole {
		go func() {
			if b.k.Inbox.AwaitMore(ctx, turn.Prompt.Open, r.Heard) {
				cancel(errInterrupted)
			}
		}()
	}
	req := b.request(turn.Prompt)
	req.Gap = r.Gap
	req.Watch = preview.watch(turn)
	req.MayBeEmpty = b.Spec.Name == event.Mind && !turn.Answering // with nothing to answer, that is a rest
	written, err := b.k.Models().Complete(ctx, cmp.Or(r.Role, b.Spec.Role), req, b.meter(turn))
	switch {
	case err != nil && ctx.Err() != nil:
		return written, context.Cause(ctx)
	case err == nil && wantsWhole && b.k.Inbox.HasMore(ctx, turn.Prompt.Open, r.Heard):
		return written, errInterrupted
	case err == nil && r.Role == "" && !written.Reminded:
		b.learnTokenSize(turn.Prompt, written.Usage)
	}
	return written, err
}

func (b *Branch) request(p prompt.Prompt) model.Request {
	return model.Request{
		Thinker: b.Spec.Thinker, Session: b.k.CacheKey(),
		Messages: p.Messages(), Bash: true, Stop: reply.Runaway, Effort: b.Spec.Effort,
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
