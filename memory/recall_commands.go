package memory

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
)

func (c commands) recallCommand() *cobra.Command {
	cmd := c.questionCommand("recall QUERY", "Search memories and the stream, and say how much is known", (*Recaller).Recall)
	cmd.Long = "The outcome is grounded (results cover what was asked), missing_evidence (all that did is\n" +
		"superseded, falsified, expired or unsourced) or abstain (nothing does). What is only related\n" +
		"follows as nearby, and is no answer. Words, names and dates all help. Put -- before a query\n" +
		"that starts with a dash."
	return cmd
}

func (c commands) askCommand() *cobra.Command {
	cmd := c.questionCommand("ask QUESTION", "Have a model find the passages that answer a question", (*Recaller).Ask)
	cmd.Long = "The model with the role check, or else the mind's, reads what recall offers and tries other\n" +
		"wordings, in up to three paid calls. A passage counts only if it is word for word in a source\n" +
		"that still stands. The outcomes are those of recall."
	return cmd
}

// answerer is Recall or Ask.
type answerer func(*Recaller, context.Context, Question, kernel.Caller, World) (Answer, error)

func (c commands) questionCommand(use, short string, find answerer) *cobra.Command {
	var q Question
	cmd := c.Command(use, short, cobra.ArbitraryArgs, func(ctx context.Context, args []string) (err error) {
		if q.Limit < 1 || q.Limit > MaxResults {
			return cli.Usagef("-k takes a number from 1 to %d", MaxResults)
		}
		if q.Text, err = c.Text(args, MaxText); err != nil {
			return err
		}
		answer, err := find(c.recaller, ctx, q, c.Caller, c.world())
		if err != nil {
			return err
		}
		if err := c.noteBrokenMemories(ctx); err != nil {
			return err
		}
		if c.JSON {
			return c.PrintJSON(answer)
		}
		return c.printAnswer(answer)
	})
	cmd.Flags().IntVarP(&q.Limit, "limit", "k", DefaultResults, "the most results and nearby items to give")
	cmd.Flags().StringVar(&q.Scope, "scope", "", "leave out the memories of other people and projects")
	return cli.ForAgent(c.WithJSON(cmd))
}

func (c commands) noteBrokenMemories(ctx context.Context) error {
	problems, err := c.recaller.Store.Problems(ctx, problemsShown+1)
	if len(problems) > problemsShown {
		problems[problemsShown] = "`mull mem review` lists the rest."
	}
	for _, problem := range problems {
		c.Note("%s", problem)
	}
	return err
}

func (c commands) printAnswer(answer Answer) error {
	for _, warning := range answer.Warnings {
		c.Note("%s", warning)
	}
	if err := c.Printf("%s", answer.headline()); err != nil {
		return err
	}
	if err := c.printMemories(answer.Results); err != nil {
		return err
	}
	unshown := slices.DeleteFunc(answer.ReplacedBy, func(m Memory) bool { return containsID(answer.Results, m.ID) })
	if err := c.printUnder("What was left out is replaced by:", unshown); err != nil {
		return err
	}
	nearby := slices.DeleteFunc(answer.Nearby, func(m Memory) bool { return containsID(unshown, m.ID) })
	return c.printUnder("Nearby, but no answer:", nearby)
}

func (a Answer) headline() string {
	head := a.Outcome
	if head == Abstain {
		head += ": nothing shows an answer"
	}
	if len(a.Unmatched) > 0 {
		head += "; nothing matched: " + strings.Join(a.Unmatched, ", ")
	}
	var counts []string
	for _, reason := range slices.Sorted(maps.Keys(a.Excluded)) {
		counts = append(counts, fmt.Sprintf("%d %s", a.Excluded[reason], reason))
	}
	if len(counts) > 0 {
		head += "; left out: " + strings.Join(counts, ", ")
	}
	return head
}

// printUnder prints memories under a heading, or nothing if there are none.
func (c commands) printUnder(heading string, memories []Memory) error {
	if len(memories) == 0 {
		return nil
	}
	if err := c.Printf("%s", heading); err != nil {
		return err
	}
	return c.printMemories(memories)
}

func (c commands) embedCommand() *cobra.Command {
	const short = "Embed now the memories and talk that have no vector yet"
	cmd := c.Command("embed", short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		charge, err := c.Kernel.Charge(c.Caller, model.Embed)
		if err != nil {
			return err
		}
		sent, err := c.recaller.Store.Embed(ctx, charge)
		if err != nil {
			return fmt.Errorf("stopped after %s: %w", text.Count(sent, "item"), err)
		}
		return c.Printf("Embedded %s.", text.Count(sent, "item"))
	})
	cmd.Long = "It needs a [[model]] with the role embed. The daemon does the same by itself, but works on\n" +
		"a backlog only while half of the day's budget is left."
	return cmd
}
