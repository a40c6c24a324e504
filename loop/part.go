package loop

import (
	"context"
	"fmt"
	"time"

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
func NewMind(k *kernel.Kernel, branch *Branch, adopter Adopter, duties Duties) *Mind {
	return &Mind{
		k: k, branch: branch, adopter: adopter, duties: duties,
		blocks: stream.NewFold(k.Stream, "mind-blocks", (*blocks).apply),
	}
}

// Part makes the daemon think.
func (m *Mind) Part() kernel.Part {
	return kernel.Part{
		Name:        "mind",
		Run:         []func(context.Context){m.think},
		Warnings:    m.warnings,
		Erased:      m.erased,
		Bookkeeping: []string{life.Chapter, life.Leave},
	}
}

// erased drops every copy of text that may have been forgotten.
func (m *Mind) erased() {
	m.branch.Spec.Builder.Reset()
	m.branch.Spec.Speaker.Previews.withdraw()
}

// blocks is the fold of the mind's blocks.
type blocks struct {
	// Waiting is the command that has no output yet, or 0.
	Waiting int64
	// Worked is when the last block for a person began. IdleTurns counts the mind's own turns since.
	Worked    time.Time
	IdleTurns int
}

func (b *blocks) apply(e event.Event) {
	switch {
	case e.Branch != event.Mind:
	case e.Type == event.Command:
		b.Waiting = e.Seq
		if e.Cause.Seq() != 0 {
			b.Worked, b.IdleTurns = e.Time, 0
		}
	case e.Type == event.Output:
		b.Waiting = 0
	case e.Type == event.Thought && e.Cause == event.Self:
		b.IdleTurns++
	}
}

func (m *Mind) waitingBlock() int64 {
	return stream.View(m.blocks, func(b *blocks) int64 { return b.Waiting })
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
	return m.branch.build(ctx, preview, Request{
		Open: open, Pinned: m.duties.Requests(), Room: m.room(), Idle: len(open) == 0,
	})
}

// PromptTokens is the most that the mind's next prompt holds.
func (m *Mind) PromptTokens() int {
	if m.room() == UsualRoom {
		return m.branch.PromptTokens()
	}
	return m.branch.WorkTokens()
}

// warnings says when there is little room for work.
func (m *Mind) warnings() (warnings []string) {
	if warning := m.branch.ceilingWarning(); warning != "" {
		warnings = append(warnings, warning)
	}
	instructions, room := text.Tokens(m.branch.Spec.Instructions()), m.branch.PromptTokens()
	if instructions <= room/2 || instructions < 2*prompt.MinRoom {
		return warnings
	}
	return append(warnings, fmt.Sprintf(
		"the persona and the rules take %d of the prompt's %d tokens, so outputs are cut short and leave early; "+
			"shorten mind/persona.md, or raise loop.prompt_tokens", instructions, room))
}
