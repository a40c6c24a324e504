package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/sandbox/gate/drafts"
	"github.com/mull-agent/mull/sandbox/gate/mcp"
)

func (a *app) mcpCommand() *cobra.Command {
	return parent("mcp", "Use the owner's MCP servers", a.mcpListCommand(), a.mcpCallCommand())
}

func (a *app) mcpListCommand() *cobra.Command {
	const short = "List the tools of the MCP servers; --json adds each one's arguments"
	cmd := a.command("list [SERVER]", short, cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		all, failed := a.k.MCPTools(ctx, args...)
		if failed != nil && len(all) == 0 {
			return failed
		}
		const none = "There are no tools. The owner can add an [[mcp]] to config.toml."
		return errors.Join(failed, list(a, all, none, "SERVER\tTOOL\tKIND\tDESCRIPTION", func(t mcp.Tool) []string {
			kind := "write"
			if t.Read {
				kind = "read"
			}
			return []string{t.Server, t.Name, kind, t.Description}
		}))
	})
	return a.withJSON(forAgent(cmd))
}

func (a *app) mcpCallCommand() *cobra.Command {
	var words drafts.Words
	const short = "Call a tool; a write becomes a draft for the owner, and exits 1"
	cmd := a.command("call SERVER TOOL [JSON|-]", short, cobra.RangeArgs(2, 3), func(ctx context.Context, args []string) (err error) {
		arguments := "{}"
		if len(args) == 3 {
			if arguments, err = a.words(args[2:], mcp.MaxArguments); err != nil {
				return err
			}
		}
		said, err := a.k.CallMCP(ctx, a.caller, args[0], args[1], arguments, words)
		if err != nil {
			return err
		}
		return a.printf("%s", strings.TrimSuffix(said, "\n"))
	})
	wordFlags(cmd, &words)
	cmd.Example = `  mull mcp call tickets search '{"query": "login"}'` + "\n" +
		`  mull mcp call tickets close '{"id": 7}' --why "sam confirmed the fix" --expect "ticket 7 is closed"`
	return forAgent(cmd)
}
