package mcp

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/cli/wizard"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/login"
	"github.com/mull-agent/mull/internal/login/signin"
)

// ConnectCommand returns `mull connect mcp`.
func ConnectCommand(c *cli.Call) *cobra.Command {
	var server config.MCP
	var oauth signin.Options
	const use = "mcp NAME {URL | -- PROGRAM [ARGUMENT...]}"
	cmd := wizard.Command(c, use, "Give the agent an MCP server", cobra.MinimumNArgs(2),
		func(ctx context.Context, w wizard.Wizard, args []string) error {
			server.Name, server.Command, server.OAuth = args[0], args[1:], oauth.Given()
			if len(args) == 2 && strings.Contains(args[1], "://") {
				server.URL, server.Command = args[1], nil
			}
			return setUp(ctx, w, server, oauth)
		})
	flags := cmd.Flags()
	flags.StringVar(&server.KeyEnv, "key-env", "", "the variable that holds its key, if it has one")
	flags.StringVar(&server.Header, "header", "", "send the key as this header, not as a bearer token")
	flags.StringToStringVar(&server.Env, "env", nil, "a NAME=value that is no secret, for a program; may be repeated")
	flags.StringArrayVar(&server.Reads, "reads", nil, "a tool that changes nothing; may be repeated")
	flags.StringArrayVar(&server.Approvers, "approver", nil, "someone else who may approve its writes; may be repeated")
	flags.StringVar(&server.About, "about", "", "what it is for, for the agent to read")
	oauth.AddFlags(cmd)
	return cmd
}

// newLogin gives out the token of a login that is not saved yet.
type newLogin login.Login

func (l newLogin) Token(context.Context, login.Name, string) (string, error) { return l.Access, nil }

// setUp saves a server once it has listed its tools.
func setUp(ctx context.Context, w wizard.Wizard, server config.MCP, oauth signin.Options) error {
	server, err := config.Check(server)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(w.Config.MCP, func(old config.MCP) bool { return old.Name == server.Name }) {
		return fmt.Errorf("config.toml has an MCP server named %s; choose a new name, or edit that one", server.Name)
	}
	keys, err := keysOf(ctx, w, server)
	if err != nil {
		return err
	}
	var l login.Login
	if server.OAuth {
		oauth.ForServer(server.URL)
		if l, err = signin.Run(ctx, w, oauth); err != nil {
			return err
		}
	}
	hidden := config.Scrubber{}.With(slices.Collect(maps.Values(keys))...)
	tools, err := dialer{server, keys, newLogin(l), w.Getenv, hidden.Scrub}.toolNames(ctx)
	if err != nil {
		return fmt.Errorf("%w\nNothing was saved. If it wants a login, add --oauth, and if a key, --key-env", err)
	}
	if server.OAuth {
		if err := login.Open(home.Home(w.Home)).Save(ctx, login.OfMCP(server.Name), l); err != nil {
			return err
		}
	}
	if err := w.Save(keys, "[[mcp]]", server); err != nil {
		return err
	}
	w.Say("Saved %s, whose tools are: %s.\nA call waits for approval unless its tool is in reads, in config.toml.",
		server.Name, strings.Join(tools, ", "))
	return nil
}

func keysOf(ctx context.Context, w wizard.Wizard, server config.MCP) (map[string]string, error) {
	keys := map[string]string{}
	for _, variable := range server.Variables() {
		key, err := w.Saved(variable)
		if err == nil && key == "" {
			key, err = w.Secret(ctx, "The key, which is kept in secrets.env as "+variable)
		}
		if err != nil {
			return nil, err
		}
		if key == "" {
			return nil, fmt.Errorf("no key was given, so nothing was saved; paste it, or set %s", variable)
		}
		keys[variable] = key
	}
	return keys, nil
}

func (d dialer) toolNames(ctx context.Context) (names []string, err error) {
	ctx, stop := context.WithTimeout(ctx, 2*connectTimeout)
	defer stop()
	session, err := d.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil || len(names) == maxTools {
			return names, err
		}
		names = append(names, tool.Name)
	}
	return names, nil
}
