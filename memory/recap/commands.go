package recap

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/memory/life"
)

type commands struct {
	*cli.Call
	life *life.Life
}

// Command returns `mull recap`.
func Command(call *cli.Call, l *life.Life) *cobra.Command {
	c := commands{call, l}
	const short = "Show the life so far, or open one summary into its parts"
	return c.WithJSON(cli.ForAgent(c.Command("recap [ID]", short, cobra.MaximumNArgs(1), c.recap)))
}

func (c commands) recap(_ context.Context, args []string) (err error) {
	var id int64
	if len(args) > 0 {
		if id, err = cli.ParseID(args[0]); err != nil {
			return err
		}
	}
	entries, err := c.life.Open(id)
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		c.Note("Nothing has been summarised yet: the whole life is still in the prompt. `mull log` shows it.")
	}
	for _, entry := range entries {
		if err := c.printEntry(entry); err != nil {
			return err
		}
	}
	return nil
}

func (c commands) printEntry(e life.Entry) error {
	closer := fmt.Sprintf("mull log --range %d-%d", e.First, e.Last)
	if len(e.Parts) > 0 {
		closer = fmt.Sprintf("mull recap %d", e.ID)
	}
	return c.One(e, "Events %d-%d, %s to %s (closer: %s)\n%s\n",
		e.First, e.Last, c.When(e.Since), c.When(e.Until), closer, e.Text)
}
