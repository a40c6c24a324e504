package admin

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/config"
)

type configurer struct{ *cli.Call }

// ConfigCommand returns `mull config`. It is local, so that it can mend a home that does not open.
func ConfigCommand(call *cli.Call) *cobra.Command {
	c := configurer{call}
	show := c.Command("show", "List every setting, defaults included", cobra.NoArgs, c.get)
	get := c.Command("get KEY", "Print one setting, or those of one table", cobra.ExactArgs(1), c.get)
	set := c.Command("set KEY VALUE", "Change one setting, and keep the file's comments", cobra.ExactArgs(2), c.set)
	set.Example = "  mull config set budget.daily_usd 5\n  mull config set worker.big.slots 8\n" +
		`  mull config set slack.mute '["random"]'`
	return cli.Parent("config", "Read or change config.toml",
		c.WithJSON(cli.Local(show)), c.WithJSON(cli.Local(get)), cli.Local(set))
}

func (c configurer) get(_ context.Context, args []string) error {
	dir, err := c.ExistingHome()
	if err != nil {
		return err
	}
	cfg, err := config.Load(string(dir))
	if err != nil {
		return err
	}
	settings, err := cfg.Settings(strings.Join(args, ""))
	if err != nil {
		return err
	}
	if len(settings) == 1 {
		if plain, isText := settings[0].Value.(string); isText {
			return c.One(settings[0], "%s", plain) // without quotes, for scripts
		}
		return c.One(settings[0], "%s", settings[0].TOML())
	}
	for _, s := range settings {
		if err := c.One(s, "%s = %s", s.Key, s.TOML()); err != nil {
			return err
		}
	}
	return nil
}

func (c configurer) set(_ context.Context, args []string) error {
	dir, err := c.ExistingHome()
	if err != nil {
		return err
	}
	return c.Did(config.Set(string(dir), args[0], args[1]),
		"Saved. A running mull applies it at once, or says in `mull status` that it needs `mull restart`.")
}
