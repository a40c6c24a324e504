package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/config"
)

type configurer struct{ *cli.Call }

// ConfigCommand returns `mull config`. It is local, so that it can mend a home that does not open.
func ConfigCommand(call *cli.Call) *cobra.Command {
	c := configurer{call}
	show := c.Command("show", "List every setting, defaults included", cobra.NoArgs, c.get)
	get := c.Command("get KEY", "Print one setting, or those of one table", cobra.ExactArgs(1), c.get)
	set := c.Command("set KEY VALUE...", "Change settings, and keep the file's comments", cobra.MinimumNArgs(2), c.set)
	set.Example = "  mull config set budget.daily_usd 5\n  mull config set worker.big.slots 8\n" +
		`  mull config set sandbox.network allow sandbox.allow '["github.com"]'`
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
	const mostChanges = 8
	if len(args)%2 != 0 || len(args) > 2*mostChanges {
		return cli.Usagef("give one value for each of up to %d keys; put quotes around a value with spaces", mostChanges)
	}
	var changes []config.Change
	for pair := range slices.Chunk(args, 2) {
		changes = append(changes, config.Change{Key: pair[0], Value: pair[1]})
	}
	if err := config.SetAll(string(dir), changes...); err != nil {
		return err
	}
	cfg, err := config.Load(string(dir))
	if err != nil {
		return err
	}
	// The value is read back, since a shell may have changed what was typed.
	for _, change := range changes {
		saved, err := cfg.Settings(change.Key)
		if err != nil { // the change has renamed the table that its key picks
			c.Note("Saved %s = %s. `mull status` says if it needs a restart.", change.Key, change.Value)
		}
		for _, s := range saved {
			effect := "It needs no restart."
			if app.NeedsRestart(cfg, s.Key) {
				effect = "If mull is running, apply it with `mull restart`."
			}
			c.Note("Saved %s = %s. %s", s.Key, s.TOML(), effect)
		}
	}
	return nil
}
