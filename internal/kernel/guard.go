package kernel

import (
	"context"
	"slices"

	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/supervise"
)

// guard returns a part whose hooks cannot panic. One that returns an error returns
// the panic as that, and any other reports it.
func (k *Kernel) guard(p Part) Part {
	safe := p
	safe.Index = k.guardSections(p.Index)
	safe.Now = k.guardSections(p.Now)
	safe.Chat = guardChat(p.Chat)
	if p.BeforeTurn != nil {
		safe.BeforeTurn = func(ctx context.Context, open []inbox.Open) error {
			return supervise.Catch(func() error { return p.BeforeTurn(ctx, open) })
		}
	}
	if p.Intake != nil {
		// The message is still stored. A bridge would otherwise offer it for ever, and nothing after it.
		safe.Intake = func(ctx context.Context, m *inbox.Incoming) (err error) {
			k.Safely(func() { err = p.Intake(ctx, m) })
			return err
		}
	}
	if p.Warnings != nil {
		safe.Warnings = func() (warnings []string) {
			k.Safely(func() { warnings = p.Warnings() })
			return warnings
		}
	}
	if p.Starting != nil {
		safe.Starting = func(ctx context.Context) { k.Safely(func() { p.Starting(ctx) }) }
	}
	if p.Reloaded != nil {
		safe.Reloaded = func() { k.Safely(p.Reloaded) }
	}
	if p.Erased != nil {
		safe.Erased = func() { k.Safely(p.Erased) }
	}
	if p.Close != nil {
		safe.Close = func() error { return supervise.Catch(p.Close) }
	}
	return safe
}

func (k *Kernel) guardSections(sections []Section) (safe []Section) {
	for _, section := range sections {
		safe = append(safe, func(ctx context.Context, s Situation) (text string) {
			k.Safely(func() { text = section(ctx, s) })
			return text
		})
	}
	return safe
}

func guardChat(commands []inbox.Command) []inbox.Command {
	safe := slices.Clone(commands)
	for i, command := range commands {
		safe[i].Run = func(ctx context.Context, from inbox.Incoming, args string) (reply string, err error) {
			err = supervise.Catch(func() (err error) {
				reply, err = command.Run(ctx, from, args)
				return err
			})
			return reply, err
		}
	}
	return safe
}

// Safely calls do, and reports a panic as a problem. A goroutine that a part starts by itself begins with it.
func (k *Kernel) Safely(do func()) {
	k.Report(supervise.Catch(func() error {
		do()
		return nil
	}))
}
