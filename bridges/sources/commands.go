package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/index"
)

const noSources = "There are no sources; `mull connect` adds one."

type commands struct {
	*cli.Call
	directory *Directory
}

// Command returns `mull source`.
func Command(call *cli.Call, directory *Directory) *cobra.Command {
	c := commands{call, directory}
	return cli.Parent("source", "One-way feeds of observations",
		c.listCommand(), c.itemsCommand(), c.testCommand(), c.pullCommand())
}

func (c commands) listCommand() *cobra.Command {
	run := func(context.Context, []string) error {
		const header = "NAME\tKIND\tAUDIENCE\tPULL\tFRESH\tLAST COMPLETE\tPROBLEM"
		return cli.List(c.Call, c.directory.List(c.Caller), noSources, header, func(h Health) []string {
			fresh := "stale"
			if h.Fresh {
				fresh = "fresh"
			}
			return []string{
				h.Name, h.Kind, cmp.Or(h.Private, "shared"), string(h.Pull), fresh, c.When(h.Good), h.Problem,
			}
		})
	}
	return c.WithJSON(cli.ForAgent(c.Command("list", "List the sources, and how each stands", cobra.NoArgs, run)))
}

func (c commands) itemsCommand() *cobra.Command {
	var q Query
	run := func(ctx context.Context, args []string) error {
		q.Source = strings.Join(args, "")
		if q.Limit < 1 || q.Limit > index.MaxLimit {
			return cli.Usagef("-n takes a number from 1 to %d", index.MaxLimit)
		}
		found, err := c.directory.own.Items(ctx, q)
		if err != nil {
			return err
		}
		slices.Reverse(found)
		return cli.List(c.Call, found, "No item matches.", "ID\tSEEN\tSOURCE\tLANE\tTITLE", func(e Entry) []string {
			return []string{cli.Number(e.Seq), c.When(e.Observed), e.Source, e.Lane, e.Title}
		})
	}
	cmd := c.Command("items [NAME]", "List or search what the sources saw, in both lanes", cobra.MaximumNArgs(1), run)
	cmd.Long = cmd.Short + ". `mull log --range ID --full` prints one whole."
	cmd.Flags().StringVar(&q.Search, "search", "", "words that must all occur")
	cmd.Flags().IntVarP(&q.Limit, "number", "n", 20, "how many of the newest to list")
	return c.WithJSON(cli.ForAgent(cmd))
}

func (c commands) testCommand() *cobra.Command {
	run := func(ctx context.Context, args []string) error {
		trial, err := c.directory.Test(ctx, args[0])
		if err != nil {
			return err
		}
		if err := c.One(trial, "%s", trial); err != nil {
			return err
		}
		return incomplete(trial.Name, trial.Pull, trial.Problem)
	}
	return c.WithJSON(c.Command("test NAME", "Show what a source holds and the lanes it would take, and store nothing",
		cobra.ExactArgs(1), run))
}

func (c commands) pullCommand() *cobra.Command {
	run := func(ctx context.Context, names []string) error {
		if len(names) == 0 {
			for _, h := range c.directory.List(c.Caller) {
				names = append(names, h.Name)
			}
		}
		if len(names) == 0 {
			c.Note(noSources)
		}
		var errs []error
		for _, name := range names {
			errs = append(errs, c.pull(ctx, name))
		}
		return errors.Join(errs...)
	}
	return c.WithJSON(c.Command("pull [NAME...]", "Pull sources now: those named, or all", cobra.ArbitraryArgs, run))
}

func (c commands) pull(ctx context.Context, name string) error {
	o, err := c.directory.Pull(ctx, name)
	if err != nil {
		return err
	}
	err = c.One(o, "%s: %s; %d new, %d updated, %d in the action lane", name, o.Pull, o.New, o.Updated, o.Action)
	if err != nil {
		return err
	}
	return incomplete(name, o.Pull, o.Problem)
}

func incomplete(name string, state State, problem string) error {
	if state == Complete {
		return nil
	}
	return fmt.Errorf("%s is %s: %s", name, state, problem)
}
