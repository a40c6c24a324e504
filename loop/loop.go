// Package loop is the mind's clock and its turn.
//
// A turn is one prompt, one reply, and at most one block. A reply is stored
// whole before any of it is acted on, and no block runs twice. Nothing holds the
// mind: a long block carries on as a job, and a message cuts idle thought short.
// A failed call is an error and a retry, never a rest.
package loop

import (
	"context"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/loop/prompt"
	"github.com/mull-agent/mull/loop/tasks"
	"github.com/mull-agent/mull/loop/unprompted"
	"github.com/mull-agent/mull/memory/life"
	"github.com/mull-agent/mull/sandbox"
)

// Sandbox runs blocks.
type Sandbox interface {
	Run(ctx context.Context, c sandbox.Command) (sandbox.Result, error)
	Info() sandbox.Info
}

// Loop runs the mind and its jobs. Set its exported fields, then call Init.
type Loop struct {
	prompt.Source
	Inbox   *bridges.Inbox
	Life    *life.Life
	Jobs    *jobs.Jobs
	Budget  *budget.Budget
	Sandbox Sandbox
	Config  func() *config.Config
	Models  func() *model.Router
	Tasks   *tasks.Tasks
	Limits  *unprompted.Limits
	// Thinker and JobThinker name the calls of the mind and of its jobs, to the provider and in the ledger.
	Thinker, JobThinker string
	// Session tells this mind's cached prefix from every other's.
	Session string
	// Instructions returns the persona and the rules, as they are now.
	Instructions func() string
	// JobInstructions returns the rules for a sub-mind whose blocks start in dir, or with "" on the desk.
	JobInstructions func(dir string) string
	// Workspace returns a sandbox for one job, in which a host folder is at path.
	Workspace func(dir string) (box Sandbox, path string, done func())
	// Token returns what a block's calls to the kernel carry, given its command event.
	Token func(command event.Event) string
	// BeforeTurn hooks run before each prompt of the mind is built, and may append to the stream.
	BeforeTurn []func(ctx context.Context, open []bridges.Open) error

	mind    *branch
	work    work
	display display
	// leftover is the last event that an earlier process wrote.
	leftover int64
}

// Init finishes wiring the loop.
func (l *Loop) Init() {
	l.Now = append([]prompt.Section{l.jobLines}, l.Now...)
	l.Budget.Limit = l.Jobs.Limit
	l.Inbox.Route = func(m bridges.Incoming) string { return l.lineOf(m.From, m.Conversation) }
	l.mind = &branch{Loop: l, name: event.Mind, thinker: l.Thinker, role: event.Mind, instructions: l.Instructions, place: place{box: l.Sandbox}}
	l.mind.builder = &prompt.Builder{Source: &l.Source, Branch: event.Mind, Past: l.Life}
}

// Run thinks until ctx ends, and returns once every block and job has stopped.
func (l *Loop) Run(ctx context.Context) {
	defer l.Wait()
	l.Stream.Report(l.Stream.Retry(ctx, l.takeOver))
	l.work.group.Go(func() { l.Stream.OnEvents(ctx, l.handBack, jobs.Ended, event.Message) })
	wake, stop := l.Stream.Watch(append(budget.Lifts(), event.Message, event.Observation, event.Error)...)
	defer stop()

	m := mind{branch: l.mind}
	for ctx.Err() == nil {
		next, err := m.next()
		switch {
		case err != nil:
			m.failed(ctx, attempt{}, err)
			clock.Wait(ctx, l.clock(), m.retry.length, nil)
		case next.wait > 0:
			l.show(next.why, next.wait)
			clock.Wait(ctx, l.clock(), next.wait, wake)
			if m.refused {
				m.retry = pause{} // whatever woke it may have lifted the refusal, and asking again is free
			}
		default:
			m.take(ctx, next)
		}
	}
}

// Prompt returns what the mind's model would be sent now, and stores nothing.
func (l *Loop) Prompt(ctx context.Context) (prompt.Prompt, error) {
	past, err := l.Life.Fork()
	if err != nil {
		return prompt.Prompt{}, err
	}
	preview := &prompt.Builder{Source: &l.Source, Branch: event.Mind, Past: past, Preview: true}
	preview.Inherit(l.mind.builder)
	open, _ := l.open()
	return preview.Build(ctx, l.mind.settings(), l.Instructions(), open)
}

// Forget makes the loop read the stream afresh, after its text was rewritten.
func (l *Loop) Forget() { l.mind.builder.Reset() }

// PromptTokens is the most that the mind's prompt holds.
func (l *Loop) PromptTokens() int { return l.mind.settings().Tokens }

func (l *Loop) clock() clock.Clock { return l.Stream.Clock() }
