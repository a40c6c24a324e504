package signin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/cli/wizard"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/login"
)

// Command returns `mull connect login`.
func Command(c *cli.Call) *cobra.Command {
	var o Options
	cmd := wizard.Command(c, "login NAME", "Log in again where an OAuth login has ended", cobra.ExactArgs(1),
		func(ctx context.Context, w wizard.Wizard, args []string) error {
			return again(ctx, w, login.Name(args[0]), o)
		})
	o.AddFlags(cmd)
	return cmd
}

// ForServer has the options find out from an MCP server where to log in.
func (o *Options) ForServer(address string) { o.Resource, _, _ = strings.Cut(address, "?") }

// configured returns the logins that a config needs, each with o filled in for it.
func configured(cfg *config.Config, o Options) map[login.Name]Options {
	all := map[login.Name]Options{}
	for _, s := range cfg.Services {
		if s.OAuth {
			all[login.OfService(s.Name)] = o
		}
	}
	for _, m := range cfg.MCP {
		if filled := o; m.OAuth {
			filled.ForServer(m.URL)
			all[login.OfMCP(m.Name)] = filled
		}
	}
	for _, s := range cfg.Sources {
		if u, err := url.Parse(s.Mail); s.OAuth && err == nil {
			filled := o
			filled.ForMailbox(u.Hostname())
			all[login.OfMail(s.Name)] = filled
		}
	}
	return all
}

// again logs in as the same client as before, unless the flags name another.
func again(ctx context.Context, w wizard.Wizard, name login.Name, given Options) error {
	all := configured(w.Config, given)
	o, known := all[name]
	if !known {
		return fmt.Errorf("config.toml needs no login named %q; it needs these: %v", name, slices.Sorted(maps.Keys(all)))
	}
	logins := login.Open(home.Home(w.Home))
	if old, err := logins.Read(name); err == nil && !o.Given() {
		o.Client = old.Client
		o.Redirect = cmp.Or(given.Redirect, old.Client.Redirect)
	}
	l, err := Run(ctx, w, o)
	if err != nil {
		return err
	}
	if err := logins.Save(ctx, name, l); err != nil {
		return err
	}
	w.Say("Logged in. It applies at once.")
	return nil
}
