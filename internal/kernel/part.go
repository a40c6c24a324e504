package kernel

import (
	"context"
	"errors"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
)

// Part is all that a feature adds to an open home. Every field is optional.
// Parts are called in the order of the home's list, except by Close.
type Part struct {
	Name string

	// Opened is called once the folds are current, in a brief command too.
	Opened func(context.Context) error
	// Starting is called as the daemon starts, before any part runs or any command
	// is served. Its context is the daemon's.
	Starting func(context.Context)
	// Run holds the part's workers. The daemon runs each until its context ends.
	Run []func(context.Context)
	// Close releases what the part holds. The stream is still open.
	Close func() error

	// Index follows the instructions in the prompt, and is written again only when a
	// chapter leaves. Now is written for every turn, at the prompt's end.
	Index, Now []Section
	// Rules are like Index, but each has a room of its own, which nothing else can crowd.
	// They are written again for every turn, so they must change only when the rules do.
	Rules []Section
	// BeforeTurn is called before each of the mind's prompts is built, and may append to the stream.
	BeforeTurn func(context.Context, []inbox.Open) error

	// Intake may change a message before it is stored.
	Intake func(context.Context, *inbox.Incoming) error
	// Locate returns the conversation that a name stands for, or "" if the part knows none.
	Locate func(name string) string
	// Chat holds the commands that people can type in any chat.
	Chat []inbox.Command

	// CauseOf returns the cause of work on the open task that an id names, or "" if the part knows none.
	CauseOf func(id int64) event.Cause
	// Charge may change or refuse the charge for a model call that a caller asks for.
	Charge func(Caller, *budget.Charge) error

	// Warnings returns what status should warn of.
	Warnings func() []string
	// Bookkeeping lists the part's types of event that `mull log` leaves out by default.
	Bookkeeping []string

	// Reloaded is called after the settings have changed.
	Reloaded func()
	// Erased is called after text was forgotten. The part drops every copy that it holds.
	Erased func()
}

// A Section is a piece of the prompt that a part writes. It escapes whatever outside
// text it holds, is empty when it has nothing to say, and does not append to the stream.
type Section func(ctx context.Context, s Situation) string

// Situation is what a Section is written for.
type Situation struct {
	// Branch is event.Mind, or the branch of other work that takes turns.
	Branch string
	// Open holds the messages that the turn is to answer. It is set only for Part.Now.
	Open []inbox.Open
	// Idle is set for a wake of the mind that nothing called for. LastTurn is when the branch
	// last took a turn, if the prompt still shows it. Both are set only for Part.Now.
	Idle     bool
	LastTurn time.Time
	// Tokens is the section's room. What is over it is cut.
	Tokens int
}

// Parts is the list that makes a home. Its methods call one hook of every part.
type Parts []Part

// Index returns the sections that follow the instructions.
func (ps *Parts) Index() (sections []Section) {
	for _, p := range *ps {
		sections = append(sections, p.Index...)
	}
	return sections
}

// Rules returns the sections that have room of their own.
func (ps *Parts) Rules() (sections []Section) {
	for _, p := range *ps {
		sections = append(sections, p.Rules...)
	}
	return sections
}

// Now returns the sections that end the prompt.
func (ps *Parts) Now() (sections []Section) {
	for _, p := range *ps {
		sections = append(sections, p.Now...)
	}
	return sections
}

// BeforeTurn lets every part prepare for the mind's turn. One that fails keeps no other from it.
func (ps *Parts) BeforeTurn(ctx context.Context, open []inbox.Open) error {
	var errs []error
	for _, p := range *ps {
		if p.BeforeTurn != nil {
			errs = append(errs, p.BeforeTurn(ctx, open))
		}
	}
	return errors.Join(errs...)
}

// Intake implements inbox.Parts.
func (ps *Parts) Intake(ctx context.Context, m *inbox.Incoming) error {
	for _, p := range *ps {
		if p.Intake == nil {
			continue
		}
		if err := p.Intake(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

// Locate implements inbox.Parts.
func (ps *Parts) Locate(name string) string {
	for _, p := range *ps {
		if p.Locate == nil {
			continue
		}
		if conversation := p.Locate(name); conversation != "" {
			return conversation
		}
	}
	return ""
}

// CauseOf returns the cause of work on an open task, or "" if there is no such task.
func (ps *Parts) CauseOf(id int64) event.Cause {
	for _, p := range *ps {
		if p.CauseOf != nil && p.CauseOf(id) != "" {
			return p.CauseOf(id)
		}
	}
	return ""
}

// Chat implements inbox.Parts.
func (ps *Parts) Chat() (commands []inbox.Command) {
	for _, p := range *ps {
		commands = append(commands, p.Chat...)
	}
	return commands
}

// Reloaded tells every part that the settings have changed.
func (ps *Parts) Reloaded() {
	for _, p := range *ps {
		if p.Reloaded != nil {
			p.Reloaded()
		}
	}
}

// Erased tells every part that text was forgotten.
func (ps *Parts) Erased() {
	for _, p := range *ps {
		if p.Erased != nil {
			p.Erased()
		}
	}
}

func (ps *Parts) opened(ctx context.Context) error {
	for _, p := range *ps {
		if p.Opened == nil {
			continue
		}
		if err := p.Opened(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (ps *Parts) charge(by Caller, c *budget.Charge) error {
	for _, p := range *ps {
		if p.Charge == nil {
			continue
		}
		if err := p.Charge(by, c); err != nil {
			return err
		}
	}
	return nil
}

func (ps *Parts) warnings() (warnings []string) {
	for _, p := range *ps {
		if p.Warnings != nil {
			warnings = append(warnings, p.Warnings()...)
		}
	}
	return warnings
}
