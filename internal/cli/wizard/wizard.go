// Package wizard is the kit for commands that set something up by asking the owner questions.
//
// A wizard saves nothing until every step has worked, and never prints a secret.
package wizard

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/config"
)

// Wizard is the surroundings of one walk-through.
type Wizard struct {
	Prompt
	Home   string
	Config *config.Config
	Getenv func(string) string
	// Running is set while the daemon runs.
	Running bool
}

// Command makes a local command that walks the owner through a set-up.
func Command(
	c *cli.Call, use, short string, args cobra.PositionalArgs,
	walk func(ctx context.Context, w Wizard, args []string) error,
) *cobra.Command {
	var cmd *cobra.Command
	var askNothing bool
	cmd = cli.Local(c.Command(use, short, args, func(ctx context.Context, args []string) error {
		ctx, stop := cli.UntilSignal(ctx)
		defer stop()
		w, err := start(ctx, c)
		if err != nil {
			return err
		}
		// At a terminal, the end of the input is someone who gives up.
		_, atTerminal := w.terminal()
		w.Defaults = askNothing || !atTerminal && (len(args) > 0 || cmd.Flags().NFlag() > 0)
		if askNothing {
			w.In = strings.NewReader("")
		}
		return walk(ctx, w, args)
	}))
	cmd.Flags().BoolVar(&askNothing, "yes", false, "ask nothing: take the default wherever no flag is given")
	return cmd
}

func start(ctx context.Context, c *cli.Call) (Wizard, error) {
	h, err := c.ExistingHome()
	if err != nil {
		return Wizard{}, err
	}
	cfg, err := config.Load(string(h))
	if err != nil {
		return Wizard{}, err
	}
	var out bytes.Buffer
	if err := c.Invoke(ctx, "", &out, "status", "--json"); err != nil {
		return Wizard{}, err
	}
	var status struct {
		Running bool `json:"running"`
	}
	if err := json.Unmarshal(out.Bytes(), &status); err != nil {
		return Wizard{}, err
	}
	prompt := Prompt{In: c.Stdin, Out: c.Stderr}
	return Wizard{Prompt: prompt, Home: string(h), Config: cfg, Getenv: c.Getenv, Running: status.Running}, nil
}

// Saved returns the key that a variable holds now, in secrets.env or the environment, or "".
func (w Wizard) Saved(variable string) (string, error) {
	secrets, err := config.LoadSecrets(w.Home, w.Getenv)
	if err != nil {
		return "", err
	}
	return secrets.Get(variable), nil
}

// Save writes secrets, by the names of their variables, and then the tables that
// need them. header is a table's first line in config.toml, such as "[[source]]".
func (w Wizard) Save(secrets map[string]string, header string, tables ...any) error {
	for _, variable := range slices.Sorted(maps.Keys(secrets)) {
		if err := config.SetSecret(w.Home, variable, secrets[variable]); err != nil {
			return err
		}
		if other := w.Getenv(variable); other != "" && other != secrets[variable] {
			w.Say("Your environment holds another %s, which wins over secrets.env; unset it.", variable)
		}
	}
	for _, table := range tables {
		if err := config.SetValue(w.Home, header, table); err != nil {
			return err
		}
	}
	return nil
}
