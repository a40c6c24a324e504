package projects

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
)

// Command returns `mull project`.
func Command(c *cli.Call, ps *Projects) *cobra.Command {
	all := c.Command("list", "Show the projects, and what each has cost", cobra.NoArgs,
		func(context.Context, []string) error {
			found, err := ps.List()
			if err != nil {
				return err
			}
			const none = "There are no projects. The agent starts them itself; " +
				"`mull project suggest TEXT` offers it one."
			const header = "NAME\tSTATE\tUSD\tWORKED ON\tFOR\tAIM\tNEXT"
			return cli.List(c, found, none, header, func(p Project) []string {
				return []string{
					p.Name, cmp.Or(p.Ruling, p.State), fmt.Sprintf("%.2f", p.USD),
					c.When(p.Worked), p.For, cmp.Or(p.Problem, p.Aim), p.Next,
				}
			})
		})
	suggest := c.Command("suggest TEXT", "Offer the agent an idea for a project", cobra.MinimumNArgs(1),
		func(_ context.Context, args []string) error {
			return c.Did(ps.Suggest(strings.Join(args, " ")), "Suggested.")
		})
	rule := func(use, short, verdict string) *cobra.Command {
		return c.Command(use+" NAME [REASON]", short, cobra.MinimumNArgs(1),
			func(_ context.Context, args []string) error {
				return c.Did(ps.Rule(args[0], verdict, strings.Join(args[1:], " ")), "The project is "+verdict+".")
			})
	}
	return cli.Parent("project", "What the agent chose to do", c.WithJSON(cli.ForAgent(all)), suggest,
		rule("pause", "Stop work on a project for now", Paused),
		rule("drop", "Stop work on a project for good; its folder stays", Dropped),
		rule("resume", "Let work on a project go on", Resumed))
}
