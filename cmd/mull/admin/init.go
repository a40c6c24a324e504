package admin

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/cmd/mull/admin/setup"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/cli/wizard"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/home"
)

// InitCommand returns `mull init`.
func InitCommand(call *cli.Call, opts app.Options) *cobra.Command {
	c := commands{call, opts}
	var o setup.Options
	const short = "Set up an agent: its name, its model and its budget"
	cmd := c.Command("init", short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return c.setUp(ctx, o)
	})
	modelFlags(cmd, &o)
	flags := cmd.Flags()
	flags.StringVar(&o.Name, "name", "", "the agent's name")
	flags.StringVar(&o.Timezone, "timezone", "", "a time zone, such as Europe/Berlin")
	flags.StringVar(&o.CareAbout, "care-about", "", "what the agent should keep an eye on without being asked")
	flags.StringVar(&o.DailyUSD, "daily-usd", "", "the most to spend in a day")
	flags.BoolVar(&o.Force, "force", false, "replace an existing config.toml")
	return cli.Local(cmd)
}

// AddModelCommand returns `mull model add`.
func AddModelCommand(call *cli.Call, opts app.Options) *cobra.Command {
	c := commands{call, opts}
	var o setup.Options
	var use bool
	cmd := c.Command("add", "Add a model, as init does", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return c.addModel(ctx, o, use)
	})
	modelFlags(cmd, &o)
	cmd.Flags().StringSliceVar(&o.Roles, "roles", []string{"mind"}, "what the model is for, such as recap or idle")
	cmd.Flags().BoolVar(&use, "use", false, "have the mind think with it, and not keep it as a fallback")
	return cli.Local(cmd)
}

func modelFlags(cmd *cobra.Command, o *setup.Options) {
	flags := cmd.Flags()
	flags.StringVar(&o.Provider, "provider", "", "one of "+strings.Join(config.Providers(), ", "))
	flags.StringVar(&o.BaseURL, "base-url", "", "the address of an OpenAI-compatible server")
	flags.StringVar(&o.Model, "model", "", "the model's name")
	flags.StringVar(&o.KeyEnv, "key-env", "", "the variable that holds the key")
	flags.StringVar(&o.InputPrice, "input-price", "", "USD per million input tokens")
	flags.StringVar(&o.CachedPrice, "cached-price", "", "USD per million cached tokens")
	flags.StringVar(&o.OutputPrice, "output-price", "", "USD per million output tokens")
	flags.StringVar(&o.ContextTokens, "context-tokens", "", "the model's context window")
	flags.StringVar(&o.API, "api", "", "chat or responses")
	flags.StringVar(&o.Tools, "tools", "", "text or native: how a block is asked for")
	flags.BoolVar(&o.SkipTest, "skip-test", false, "make no test call")
}

func (c commands) setUp(ctx context.Context, o setup.Options) error {
	dir, err := c.Home()
	if err != nil {
		return err
	}
	ctx, stop := cli.UntilSignal(ctx)
	defer stop()
	return setup.Init(ctx, c.surround(o, dir))
}

func (c commands) addModel(ctx context.Context, o setup.Options, use bool) error {
	dir, err := c.ExistingHome()
	if err != nil {
		return err
	}
	ctx, stop := cli.UntilSignal(ctx)
	defer stop()
	number, err := setup.AddModel(ctx, c.surround(o, dir))
	if err != nil {
		return err
	}
	if !use && c.StdinTerminal && slices.Contains(o.Roles, "mind") {
		const question = "Think with it from now on? Otherwise it is a fallback."
		use, err = wizard.Prompt{In: c.Stdin, Out: c.Stderr}.Confirm(ctx, question, true)
	}
	if err != nil || !use {
		return err
	}
	return c.Invoke(ctx, "", c.Stdout, "model", "use", strconv.Itoa(number))
}

// surround gives flags the surroundings of this call.
func (c commands) surround(o setup.Options, dir home.Home) setup.Options {
	o.Home = string(dir)
	o.In, o.Out = c.Stdin, c.Stderr
	o.Interactive = c.StdinTerminal
	o.Getenv = c.Getenv
	o.Dial = c.opts.Dial
	return o
}
