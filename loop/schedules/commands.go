package schedules

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
)

type commands struct {
	*cli.Call
	schedules *Schedules
}

// Commands returns `mull schedule`.
func Commands(call *cli.Call, ss *Schedules) *cobra.Command {
	c := commands{call, ss}
	all := c.Command("list", "List the schedules, the next to fire first", cobra.NoArgs,
		func(context.Context, []string) error {
			found, err := c.schedules.List()
			if err != nil {
				return err
			}
			return cli.List(c.Call, found, "There are no schedules.", "ID\tNEXT\tWHEN\tKIND\tFOR\tTEXT",
				func(s Schedule) []string {
					return []string{
						cli.Number(s.ID), c.When(s.Next), s.String(), s.Kind, cmp.Or(s.To, s.For, "-"), s.Text,
					}
				})
		})
	remove := c.Command("remove ID", "End a schedule", cobra.ExactArgs(1),
		func(_ context.Context, args []string) error {
			id, err := cli.ParseID(args[0])
			if err != nil {
				return err
			}
			return c.Did(c.schedules.Remove(c.Caller.Actor(), id), "Removed.")
		})
	return cli.Parent("schedule", "Things that happen at set times",
		c.scheduleAddCommand(), c.WithJSON(cli.ForAgent(all)), cli.ForAgent(remove))
}

func (c commands) scheduleAddCommand() *cobra.Command {
	var s Schedule
	var at, in, every string
	var command bool
	const short = "Schedule a note for the mind, a reminder for a person, or a command"
	cmd := c.Command("add TEXT", short, cobra.MinimumNArgs(1), func(_ context.Context, args []string) error {
		s.To = strings.ToLower(s.To)
		asked, err := c.Kernel.Request(c.Caller.Cause)
		if err != nil {
			return err
		}
		s.Zone = cmp.Or(s.Zone, c.schedules.UsualZone(s.To, asked.From))
		zone, err := LoadZone(s.Zone)
		if err != nil {
			return cli.Usagef("%w", err)
		}
		if s.At, err = c.FutureTime(cmp.Or(at, in), zone); err != nil {
			return err
		}
		interval, err := cli.Length("every", every)
		if err != nil {
			return err
		}
		if s.Text, err = c.Text(args, cli.MaxText); err != nil {
			return err
		}
		s.EverySeconds = int64(interval.Seconds())
		s.Kind = Note
		if command {
			s.Kind = Command
		} else if s.To != "" {
			s.Kind = Remind
		}
		if s, err = c.schedules.Add(c.Caller, s); err != nil {
			return err
		}
		return c.One(s, "Schedule %d, %s, first due %s.",
			s.ID, s.When, s.Next.In(zone).Format("Mon 2006-01-02 15:04 MST"))
	})
	flags := cmd.Flags()
	flags.StringVar(&at, "at", "", `a time: 17:00, "tomorrow 09:00" or "2026-03-01 09:00"`)
	flags.StringVar(&in, "in", "", "a length of time from now, such as 20m")
	flags.StringVar(&every, "every", "", "an interval of at least 1m; --at or --in gives the first time")
	flags.StringVar(&s.Cron, "cron", "", `a cron line, such as "0 9 * * 1-5"`)
	flags.StringVar(&s.Zone, "zone", "", "the time zone (default: that of whoever is reminded, or asked, or else the agent's)")
	flags.StringVar(&s.To, "remind", "", "send TEXT to this person, even if the model is down")
	flags.Int64Var(&s.Task, "task", 0, "what follows is work on the task with this `ID`, and ends with it")
	flags.BoolVarP(&command, "command", "c", false, "TEXT is bash, run as a job")
	cmd.MarkFlagsMutuallyExclusive("at", "in")
	cmd.MarkFlagsMutuallyExclusive("remind", "command")
	cmd.Example = `  mull schedule add --at 17:00 --remind sam "Call the supplier"` + "\n" +
		`  mull schedule add --cron "0 9 * * 1" "Write the weekly summary"`
	return c.WithJSON(cli.ForAgent(cmd))
}
