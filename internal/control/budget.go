package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
)

func (c commands) pauseCommand() *cobra.Command {
	return c.Command("pause", "Stop all model calls; messages are kept until you resume", cobra.NoArgs,
		func(context.Context, []string) error {
			return c.Did(c.Kernel.Budget.SetPaused(true), "Paused. Messages are kept; `mull resume` carries on.")
		})
}

func (c commands) resumeCommand() *cobra.Command {
	return c.Command("resume", "Carry on after a pause", cobra.NoArgs, func(context.Context, []string) error {
		return c.Did(c.Kernel.Budget.SetPaused(false), "Resumed.")
	})
}

func (c commands) budgetCommand() *cobra.Command {
	var amount string
	cmd := c.Command("budget", "Show today's cap, or change it until midnight", cobra.NoArgs,
		func(context.Context, []string) error {
			if amount != "" {
				err := c.Kernel.Budget.SetToday(amount)
				if errors.Is(err, budget.ErrNoAmount) {
					return cli.Usage(err)
				}
				if err != nil {
					return err
				}
			}
			today := c.Kernel.Budget.Today()
			return c.One(today, "$%.2f of $%.2f spent today.", today.Spent, today.Cap)
		})
	cmd.Flags().StringVar(&amount, "today", "", "set today's cap to this many `USD`")
	return c.WithJSON(cmd)
}

func (c commands) usageCommand() *cobra.Command {
	var by []string
	var days int
	const short = "Show spend and the cache hit rate, by day, model, thinker, cause, person and task"
	cmd := c.Command("usage", short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		unknown := func(name string) bool { return !slices.Contains(budget.Groupings(), name) }
		if days < 1 || slices.ContainsFunc(by, unknown) {
			return cli.Usagef("--days takes a number from 1, and --by any of %s",
				strings.Join(budget.Groupings(), ", "))
		}
		if len(by) > 0 {
			return c.printUsage(ctx, days, by...)
		}
		if c.JSON {
			return c.printUsage(ctx, days, budget.Groupings()...)
		}
		total, err := c.Kernel.Budget.Usage(ctx, days)
		if err != nil {
			return err
		}
		if len(total) == 0 {
			return c.printUsage(ctx, days) // which says that there were no calls
		}
		for _, name := range budget.Groupings() {
			if err := c.printUsage(ctx, days, name); err != nil {
				return err
			}
			if err := c.Printf(""); err != nil {
				return err
			}
		}
		return c.Printf("$%.2f in %s.", total[0].USD, text.Count(days, "day"))
	})
	cmd.Flags().StringSliceVar(&by, "by", nil, "one table, grouped by any of day, model, thinker, cause, person and task")
	cmd.Flags().IntVar(&days, "days", 7, "how many days to cover, today included")
	return c.WithJSON(cli.ForAgent(cmd))
}

func (c commands) printUsage(ctx context.Context, days int, by ...string) error {
	groups, err := c.Kernel.Budget.Usage(ctx, days, by...)
	if err != nil {
		return err
	}
	by = slices.DeleteFunc(budget.Groupings(), func(name string) bool { return !slices.Contains(by, name) })
	header := strings.ToUpper(strings.Join(by, " ")) + "\tCALLS\tINPUT\tCACHED\tOUTPUT\tUSD"
	return cli.List(c.Call, groups, "No model calls in that time.", header, func(u budget.Usage) []string {
		return []string{
			groupName(u, by), cli.Number(u.Calls), cli.Number(u.Input),
			fmt.Sprintf("%.0f%%", 100*u.HitRate), cli.Number(u.Output), fmt.Sprintf("%.4f", u.USD),
		}
	})
}

// groupName joins the fields by which a row of usage was grouped.
func groupName(u budget.Usage, by []string) string {
	if slices.Contains(by, "person") {
		u.Person = cmp.Or(u.Person, "(the agent itself)")
	}
	fields := []string{u.Day, u.Model, u.Thinker, u.Cause, u.Person}
	if u.Task != 0 {
		fields = append(fields, fmt.Sprintf("task %d", u.Task))
	} else if slices.Contains(by, "task") {
		fields = append(fields, "(no task)")
	}
	fields = slices.DeleteFunc(fields, func(field string) bool { return field == "" })
	return cmp.Or(strings.Join(fields, " "), "(none)")
}

func (c chat) pause(context.Context, inbox.Incoming, string) (string, error) {
	return "Paused. Messages are kept until you resume.", c.k.Budget.SetPaused(true)
}

func (c chat) resume(context.Context, inbox.Incoming, string) (string, error) {
	return "Resumed.", c.k.Budget.SetPaused(false)
}

func (c chat) budget(_ context.Context, m inbox.Incoming, amount string) (string, error) {
	if amount != "" {
		if m.From != event.Owner {
			return "", errors.New("only the owner can change the limit")
		}
		if err := c.k.Budget.SetToday(amount); err != nil {
			return "", err
		}
	}
	today := c.k.Budget.Today()
	return fmt.Sprintf("$%.2f of $%.2f spent today.", today.Spent, today.Cap), nil
}
