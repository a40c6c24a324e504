package brief

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/event"
)

type commands struct {
	*cli.Call
	briefs *Briefs
}

// Commands returns why and brief.
func Commands(call *cli.Call, briefs *Briefs) []*cobra.Command {
	c := commands{call, briefs}
	return []*cobra.Command{c.whyCommand(), c.briefCommand()}
}

func (c commands) whyCommand() *cobra.Command {
	run := func(ctx context.Context, args []string) error {
		id, err := ParseID(args[0])
		if err != nil {
			return cli.Usagef("%v", err)
		}
		account, err := c.briefs.Explain(ctx, c.Caller, id)
		if err != nil {
			return err
		}
		if c.JSON {
			return c.PrintJSON(account)
		}
		return c.Table(c.whyLines(account))
	}
	return c.WithJSON(cli.ForAgent(c.Command("why ID", "Say where a source's item went, and why",
		cobra.ExactArgs(1), run)))
}

func (c commands) whyLines(w Account) []string {
	lines := []string{
		"item\t" + w.Title, "source\t" + strings.TrimSpace(w.Source+" "+w.URL),
		"produced\t" + c.When(w.Produced), "seen\t" + c.When(w.Observed),
	}
	if w.Updates > 0 {
		lines = append(lines, "updates\t"+cli.Number(w.Updates))
	}
	effect := "it woke nobody, and is no evidence for a task"
	if w.Lane == sources.Action {
		effect = "it woke the mind, and can be the evidence for a task"
	}
	lines = append(lines, "lane\t"+w.Lane+": "+effect, "because\t"+w.Why)
	for _, line := range w.Briefs {
		lines = append(lines, "brief\t"+line)
	}
	return lines
}

func (c commands) briefCommand() *cobra.Command {
	const use = "brief [at TIME | off | interests WORDS | done ID | less ID | show ID]"
	run := func(ctx context.Context, args []string) error {
		briefs, err := c.briefs.Of(event.Owner)
		if err != nil {
			return err
		}
		reply, err := briefs.Command(ctx, event.Owner, strings.Join(args, " "))
		if err != nil {
			return err
		}
		return c.Printf("%s", reply)
	}
	return c.Command(use, "Print your brief now, or change what it holds and when it comes", cobra.ArbitraryArgs, run)
}
