package loop

import (
	"context"
	"errors"
	"fmt"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/prompt"
	"github.com/mull-agent/mull/memory/life"
	"github.com/mull-agent/mull/sandbox"
)

// MindOptions are what the mind's branch is made from.
type MindOptions struct {
	// Thinker names its calls, to the provider and in the ledger.
	Thinker string
	// Instructions returns the persona and the rules, as they are now.
	Instructions func() string
	Life         *life.Life
	Box          sandbox.Sandbox
	Speaker      *Speaker
}

// MindBranch returns the branch that the mind takes its turns on.
func MindBranch(k *kernel.Kernel, o MindOptions) *Branch {
	return NewBranch(k, Spec{
		Name: event.Mind, Thinker: o.Thinker, Role: event.Mind, Instructions: o.Instructions,
		Builder: prompt.NewBuilder(k, prompt.Options{Branch: event.Mind, Past: o.Life}),
		Speaker: o.Speaker, Place: Place{Box: o.Box}, Life: o.Life,
	})
}

// NewMind returns the mind that drives a MindBranch. With a nil adopter, it waits for every block to end.
func NewMind(k *kernel.Kernel, branch *Branch, adopter Adopter) *Mind {
	return &Mind{k: k, branch: branch, adopter: adopter, block: stream.NewFold(k.Stream, "mind-block", trackBlock)}
}

// Part makes the daemon think.
func (m *Mind) Part() kernel.Part {
	return kernel.Part{
		Name:        "mind",
		Run:         []func(context.Context){m.run},
		Erased:      m.branch.Spec.Builder.Reset,
		Bookkeeping: []string{life.Chapter, life.Leave},
	}
}

func trackBlock(waiting *int64, e event.Event) {
	switch {
	case e.Branch != event.Mind:
	case e.Type == event.Command:
		*waiting = e.Seq
	case e.Type == event.Output:
		*waiting = 0
	}
}

func (m *Mind) waitingBlock() int64 {
	return stream.View(m.block, func(waiting *int64) int64 { return *waiting })
}

// InBlock reports whether the mind is waiting for a block.
func (m *Mind) InBlock() bool { return m.waitingBlock() != 0 }

// closeInterruptedBlock deals with a block that the last process left running.
func (m *Mind) closeInterruptedBlock() error {
	if seq := m.waitingBlock(); seq != 0 {
		return CloseInterrupted(m.k, seq)
	}
	return nil
}

// Check reports why the mind could not think under these settings.
func (m *Mind) Check(cfg *config.Config, models *model.Router) error {
	if err := models.Check(); err != nil {
		return err
	}
	need := text.Tokens(m.branch.Spec.Instructions()) + prompt.MinRoom
	if have := cfg.Loop.PromptTokens; have < need {
		return config.UnusableError(fmt.Sprintf(
			"loop.prompt_tokens is %d, but the instructions and a little history need %d; raise it", have, need))
	}
	if limits := models.Limits(event.Mind); limits.Input() < need {
		window := need*10/9 + limits.MaxOutput + 1 // the router keeps a tenth of the input as a margin
		return config.UnusableError(fmt.Sprintf(
			"the mind's model has a window of %d tokens, "+
				"but needs %d for its instructions, a little history and %d of output; "+
				"use a larger model, or correct context_tokens", limits.Context, window, limits.MaxOutput))
	}
	return nil
}

// Stop ends the mind's turn if a person caused it, or for the owner whoever did.
// It makes no model call, and reports whether it stopped anything.
func (m *Mind) Stop(by string) (stopped bool, err error) {
	turn := m.branch.current.Load()
	if turn == nil {
		return false, nil
	}
	asked, unreadable := m.k.Request(turn.cause) // the owner can stop a turn even so
	if by != event.Owner && asked.From != by {
		return false, unreadable
	}
	defer turn.stop(ErrStopped)
	words := by + " stopped the work that you were doing. Do not take it up again unless asked."
	events := []event.Event{{Type: event.Observation, Cause: turn.cause, Text: words}}
	if asked.Type == event.Message {
		// If it stayed open, the work would start again.
		events = append(events, asked.Answer(event.Pass, turn.cause, ""))
	}
	return true, errors.Join(unreadable, m.k.Stream.Record(events...))
}

// Prompt returns what the mind's model would be sent now, and stores nothing.
func (m *Mind) Prompt(ctx context.Context) (prompt.Prompt, error) {
	spec := m.branch.Spec
	past, err := spec.Life.Fork()
	if err != nil {
		return prompt.Prompt{}, err
	}
	preview := prompt.NewBuilder(m.k, prompt.Options{
		Branch: event.Mind, Past: past, Preview: true, Parent: spec.Builder,
	})
	open, _ := OpenMessages(m.k)
	return preview.Build(ctx, m.branch.settings(), spec.Instructions(), open)
}

// PromptTokens is the most that the mind's prompt holds.
func (m *Mind) PromptTokens() int { return m.branch.PromptTokens() }
