package thinkers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
)

type commands struct {
	*cli.Call
	runner  *Runner
	catchUp func(context.Context)
}

// Command returns `mull thinker`. catchUp puts the latest edits to the mind in force, before thinkers are listed.
func Command(call *cli.Call, runner *Runner, catchUp func(context.Context)) *cobra.Command {
	c := commands{call, runner, catchUp}
	return cli.Parent("thinker", "The thought processes beside the mind",
		c.listCommand(),
		c.testCommand(),
		c.switchCommand("off", "Switch a thinker off, which the agent cannot undo"),
		c.switchCommand("on", "Switch a thinker on again"),
	)
}

func (c commands) switchCommand(word, short string) *cobra.Command {
	return c.Command(word+" NAME", short, cobra.ExactArgs(1), func(_ context.Context, args []string) error {
		err := c.runner.Switch(args[0], word == "on")
		return c.Did(err, fmt.Sprintf("%s is %s.", args[0], word))
	})
}

func (c commands) listCommand() *cobra.Command {
	const short = "Show each thinker's last run, last error and spend"
	cmd := c.Command("list", short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		c.catchUp(ctx)
		all, listErr := c.runner.List() // what could be read is shown even after an error
		const header = "NAME\tSTATE\tLAST RUN\tTODAY\tWAKES\tLAST ERROR"
		printErr := cli.List(c.Call, all, "There are no thinkers.", header, c.row)
		for _, s := range all {
			if s.Problem != "" && !c.JSON {
				c.Note("%s", s.Problem)
			}
		}
		return errors.Join(listErr, printErr)
	})
	return c.WithJSON(cli.ForAgent(cmd))
}

func (c commands) row(s Status) []string {
	state := "off"
	if s.On {
		state = cmp.Or(s.Waiting, "on")
	} else if s.Wakes == "" {
		state = "not loaded"
	}
	lastError := "-"
	if s.LastError != "" {
		lastError = c.When(s.LastErrorTime) + " " + s.LastError
	}
	spent := fmt.Sprintf("$%.4f", s.SpentTodayUSD)
	return []string{s.Name, state, c.When(s.LastRun), spent, cmp.Or(s.Wakes, "-"), lastError}
}

func (c commands) testCommand() *cobra.Command {
	var sample string
	const short = "Feed a thinker recent events, and show what it would add"
	cmd := c.Command("test NAME", short, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		if _, testing := Calling(c.Caller.Branch); testing {
			return errors.New("a thinker under test cannot test another")
		}
		trial, err := c.runner.Test(ctx, args[0], sample, c.Caller.Cause)
		switch {
		case err != nil:
			return err
		case c.JSON:
			return c.PrintJSON(trial)
		case !trial.Fires:
			return fmt.Errorf("%s loads, and wakes %s, but no event here would wake it; "+
				"give it one that would with --text", trial.Name, trial.Wakes)
		case len(trial.Events) == 0:
			c.Note("%s wakes %s. It was run as by its timer.", trial.Name, trial.Wakes)
		case sample != "":
			c.Note("%s wakes %s. It was fed the made-up event.", trial.Name, trial.Wakes)
		default:
			c.Note("%s wakes %s. It was fed events %s.", trial.Name, trial.Wakes, quote.IDs(trial.Events...))
		}
		if trial.Output == "" {
			c.Note("It would add nothing.")
			return nil
		}
		c.Note("It would add:")
		_, err = io.WriteString(c.Stdout, text.Harmless(trial.Output)+"\n")
		return err
	})
	cmd.Long = short + ".\n\n" +
		"It really runs, so it can spend and change files, but what it prints, says or observes is only shown."
	cmd.Flags().StringVar(&sample, "text", "", "feed it one made-up event with this text instead")
	return c.WithJSON(cli.ForAgent(cmd))
}
