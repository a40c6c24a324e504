package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
	"github.com/mull-agent/mull/sandbox/gate/rules"
)

func (a *app) draftsCommand() *cobra.Command {
	cmd := a.command("drafts", "List the writes that have not been sent yet", cobra.NoArgs, func(context.Context, []string) error {
		open, err := a.k.Drafts.List()
		if err != nil {
			return err
		}
		return list(a, open, "There are no open drafts.", "ID\tSTATE\tMADE\tREQUEST\tWHY", func(d drafts.Draft) []string {
			return []string{number(d.ID), d.State, a.when(d.Time), d.Method + " " + d.URL, text.Line(d.Why, 60)}
		})
	})
	cmd.AddCommand(a.draftShowCommand(), a.draftExplainCommand())
	return a.withJSON(forAgent(cmd))
}

func (a *app) draftShowCommand() *cobra.Command {
	var onlyBody bool
	cmd := a.command("show ID", "Show a draft as the owner sees it", cobra.ExactArgs(1), func(_ context.Context, args []string) error {
		id, err := parseID(args[0])
		if err != nil {
			return err
		}
		d, err := a.k.Drafts.Get(id)
		if err != nil {
			return err
		}
		body, err := a.k.Drafts.Body(d)
		switch {
		case err != nil:
			return err
		case !onlyBody:
			return one(a, d, "%s\nState: %s.", d.Describe(body), d.State)
		case a.StdoutTerminal:
			return a.printf("%s", body)
		}
		_, err = a.Stdout.Write(body)
		return err
	})
	cmd.Flags().BoolVar(&onlyBody, "body", false, "print the whole body, and nothing else")
	return a.withJSON(forAgent(cmd))
}

func wordFlags(cmd *cobra.Command, words *drafts.Words) {
	cmd.Flags().StringVar(&words.Why, "why", "", "why this write is needed, for the owner to read")
	cmd.Flags().StringVar(&words.Expect, "expect", "", "the effect that you expect of it")
}

func (a *app) draftExplainCommand() *cobra.Command {
	var words drafts.Words
	const short = "Tell the owner why, and what effect you expect; the draft gets a new id"
	cmd := a.command("explain ID", short, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		id, err := parseID(args[0])
		if err != nil {
			return err
		}
		answer, err := a.k.ExplainDraft(ctx, a.caller, id, words)
		if err != nil {
			return err
		}
		return a.printf("Draft %d is now draft %d, and waits for the owner with your reasons.", id, answer.ID)
	})
	wordFlags(cmd, &words)
	cmd.Example = `  mull drafts explain 42 --why "sam asked for a ticket" --expect "one new issue in team/app"`
	return forAgent(cmd)
}

func (a *app) rulesCommand() *cobra.Command {
	cmd := a.command("rules", "List the kinds of write that need no approval", cobra.NoArgs, func(context.Context, []string) error {
		all, err := a.k.Rules.List()
		if err != nil {
			return err
		}
		const none = "There are no rules. One is offered after three approved writes of a kind have gone well."
		return list(a, all, none, "ID\tSTATE\tTODAY\tCOVERS", func(r rules.Rule) []string {
			state := "active"
			if r.Suspended {
				state = "suspended"
			}
			return []string{number(r.ID), state, fmt.Sprintf("%d of %d", r.UsedToday, r.Limit), r.Pattern}
		})
	})
	cmd.AddCommand(a.command("revoke ID", "End a rule", cobra.ExactArgs(1), func(_ context.Context, args []string) error {
		id, err := parseID(args[0])
		if err != nil {
			return err
		}
		return a.did(a.k.Rules.Revoke(id), "Revoked. Writes of that kind need your approval again.")
	}))
	return a.withJSON(cmd)
}

func (a *app) receiptsCommand() *cobra.Command {
	var n int
	cmd := a.command("receipts", "Show what became of each write", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if n < 0 {
			return usagef("-n takes a count, or 0 for all")
		}
		receipts, err := a.k.Drafts.Receipts(ctx, n)
		if err != nil {
			return err
		}
		return list(a, receipts, "There have been no writes.", "DRAFT\tTIME\tOUTCOME\tRULE\tREQUEST\tRESULT", func(r drafts.Receipt) []string {
			rule := "-"
			if r.Rule != 0 {
				rule = number(r.Rule)
			}
			return []string{number(r.Draft), a.when(r.Time), string(r.Outcome), rule, r.Method + " " + r.URL, text.Line(r.Text, 80)}
		})
	})
	cmd.Flags().IntVarP(&n, "number", "n", 50, "how many of the newest to show; 0 for all")
	return a.withJSON(forAgent(cmd))
}
