package gate

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
	"github.com/mull-agent/mull/sandbox/gate/mcp"
	"github.com/mull-agent/mull/sandbox/gate/rules"
)

type commands struct {
	*cli.Call
	gate *Gate
}

// Commands returns drafts, rules, receipts and mcp. To them a read-only gate has no drafts and no rules.
func Commands(call *cli.Call, g *Gate) []*cobra.Command {
	c := commands{call, g}
	return []*cobra.Command{
		c.draftsCommand(), c.rulesCommand(), c.receiptsCommand(),
		cli.Parent("mcp", "Use the owner's MCP servers", c.mcpListCommand(), c.mcpCallCommand()),
	}
}

func (c commands) draftsCommand() *cobra.Command {
	cmd := c.Command("drafts", "List the writes that have not been sent yet", cobra.NoArgs, c.listDrafts)
	cmd.AddCommand(c.draftShowCommand(), c.draftExplainCommand())
	return c.WithJSON(cli.ForAgent(cmd))
}

func (c commands) listDrafts(context.Context, []string) (err error) {
	var open []drafts.Draft
	if !c.gate.readOnly() {
		if open, err = c.gate.Drafts.List(); err != nil {
			return err
		}
	}
	const header = "ID\tSTATE\tMADE\tREQUEST\tWHY"
	return cli.List(c.Call, open, "There are no open drafts.", header, func(d drafts.Draft) []string {
		return []string{cli.Number(d.ID), d.State, c.When(d.Time), d.Method + " " + d.URL, text.Line(d.Why, 60)}
	})
}

func (c commands) draftShowCommand() *cobra.Command {
	var onlyBody, diff bool
	cmd := c.Command("show ID", "Show a draft as the owner sees it", cobra.ExactArgs(1),
		func(ctx context.Context, args []string) error { return c.showDraft(ctx, args[0], onlyBody, diff) })
	cmd.Flags().BoolVar(&onlyBody, "body", false, "print the body's exact bytes, and nothing else")
	cmd.Flags().BoolVar(&diff, "diff", false, "print what a push changes, line by line")
	cmd.MarkFlagsMutuallyExclusive("body", "diff")
	return c.WithJSON(cli.ForAgent(cmd))
}

func (c commands) showDraft(ctx context.Context, word string, onlyBody, diff bool) error {
	id, err := cli.ParseID(word)
	if err != nil {
		return err
	}
	if c.gate.readOnly() {
		return drafts.NotFound(id)
	}
	d, err := c.gate.Drafts.Get(id)
	if err != nil {
		return err
	}
	body, err := c.gate.Drafts.Body(d)
	switch {
	case err != nil:
		return err
	case diff:
		changes, err := c.gate.services.Diff(ctx, d.Request, body)
		if err != nil {
			return err
		}
		return c.Printf("%s", drafts.Visible(changes))
	case !onlyBody:
		return c.One(d, "%s\nState: %s.", d.Describe(body), d.State)
	case c.StdoutTerminal:
		return c.Printf("%s", body)
	}
	_, err = c.Stdout.Write(body)
	return err
}

func wordFlags(cmd *cobra.Command, words *drafts.Words) {
	cmd.Flags().StringVar(&words.Why, "why", "", "why this write is needed, for the owner to read")
	cmd.Flags().StringVar(&words.Expect, "expect", "", "the effect that you expect of it")
}

func (c commands) draftExplainCommand() *cobra.Command {
	var words drafts.Words
	const short = "Tell the owner why, and what effect you expect; the draft gets a new id"
	cmd := c.Command("explain ID", short, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		id, err := cli.ParseID(args[0])
		if err != nil {
			return err
		}
		answer, err := c.gate.ExplainDraft(ctx, c.Caller, id, words)
		if err != nil {
			return err
		}
		return c.Printf("Draft %d is now draft %d, and waits for the owner with your reasons.", id, answer.ID)
	})
	wordFlags(cmd, &words)
	cmd.Example = `  mull drafts explain 42 --why "sam asked for a ticket" --expect "one new issue in team/app"`
	return cli.ForAgent(cmd)
}

func (c commands) rulesCommand() *cobra.Command {
	cmd := c.Command("rules", "List the kinds of write that need no approval", cobra.NoArgs, c.listRules)
	cmd.AddCommand(c.addRuleCommand(), c.Command("revoke ID", "End a rule", cobra.ExactArgs(1), c.revokeRule))
	return c.WithJSON(cmd)
}

func (c commands) listRules(context.Context, []string) (err error) {
	var all []rules.Rule
	if !c.gate.readOnly() {
		if all, err = c.gate.Rules.List(); err != nil {
			return err
		}
	}
	const none = "There are no rules. `mull rules add` writes one, and three approved writes of a kind earn an offer."
	return cli.List(c.Call, all, none, "ID\tSTATE\tTODAY\tCOVERS", func(r rules.Rule) []string {
		state := "active"
		if r.Suspended {
			state = "suspended"
		}
		return []string{cli.Number(r.ID), state, fmt.Sprintf("%d of %d", r.UsedToday, r.Limit), r.Pattern}
	})
}

func (c commands) revokeRule(_ context.Context, args []string) error {
	id, err := cli.ParseID(args[0])
	if err != nil {
		return err
	}
	if c.gate.readOnly() {
		return rules.NotFound(id)
	}
	return c.Did(c.gate.Rules.Revoke(id), "Revoked. Writes of that kind need your approval again.")
}

func (c commands) receiptsCommand() *cobra.Command {
	var n int
	cmd := c.Command("receipts", "Show what became of each write", cobra.NoArgs,
		func(ctx context.Context, _ []string) error { return c.listReceipts(ctx, n) })
	cmd.Flags().IntVarP(&n, "number", "n", 50, "how many of the newest to show; 0 for all")
	return c.WithJSON(cli.ForAgent(cmd))
}

func (c commands) listReceipts(ctx context.Context, n int) (err error) {
	if n < 0 {
		return cli.Usagef("-n takes a count, or 0 for all")
	}
	var receipts []drafts.Receipt
	if !c.gate.readOnly() {
		if receipts, err = c.gate.Drafts.Receipts(ctx, n); err != nil {
			return err
		}
	}
	const header = "DRAFT\tTIME\tOUTCOME\tRULE\tREQUEST\tRESULT"
	return cli.List(c.Call, receipts, "There have been no writes.", header, func(r drafts.Receipt) []string {
		rule := "-"
		if r.Rule != 0 {
			rule = cli.Number(r.Rule)
		}
		request := r.Method + " " + r.URL
		return []string{cli.Number(r.Draft), c.When(r.Time), string(r.Outcome), rule, request, text.Line(r.Text, 80)}
	})
}

func (c commands) mcpListCommand() *cobra.Command {
	const short = "List the tools of the MCP servers; --json adds each one's arguments"
	return c.WithJSON(cli.ForAgent(c.Command("list [SERVER]", short, cobra.MaximumNArgs(1), c.listMCPTools)))
}

func (c commands) listMCPTools(ctx context.Context, servers []string) error {
	all, failed := c.gate.MCPTools(ctx, servers...)
	if failed != nil && len(all) == 0 {
		return failed
	}
	const none = "There are no tools. The owner can add an [[mcp]] to config.toml."
	err := cli.List(c.Call, all, none, "SERVER\tTOOL\tKIND\tDESCRIPTION", func(t mcp.Tool) []string {
		kind := "write"
		if t.Read {
			kind = "read"
		}
		return []string{t.Server, t.Name, kind, t.Description}
	})
	for _, t := range all {
		if t.Instructions != "" && !c.JSON && err == nil {
			err = c.Printf("\n%s says of its tools:\n%s", t.Server, t.Instructions)
		}
	}
	return errors.Join(failed, err)
}

func (c commands) mcpCallCommand() *cobra.Command {
	var words drafts.Words
	const short = "Call a tool; a write becomes a draft for the owner, and exits 1"
	cmd := c.Command("call SERVER TOOL [JSON|-]", short, cobra.RangeArgs(2, 3),
		func(ctx context.Context, args []string) error { return c.callMCP(ctx, args, words) })
	wordFlags(cmd, &words)
	cmd.Example = `  mull mcp call tickets search '{"query": "login"}'` + "\n" +
		`  mull mcp call tickets close '{"id": 7}' --why "sam confirmed the fix" --expect "ticket 7 is closed"`
	return cli.ForAgent(cmd)
}

func (c commands) callMCP(ctx context.Context, args []string, words drafts.Words) (err error) {
	arguments := "{}"
	if len(args) == 3 {
		if arguments, err = c.Text(args[2:], mcp.MaxArguments); err != nil {
			return err
		}
	}
	said, err := c.gate.CallMCP(ctx, c.Caller, args[0], args[1], arguments, words)
	if err != nil {
		return err
	}
	return c.Printf("%s", strings.TrimSuffix(said, "\n"))
}
