package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/cli/wizard"
	"github.com/mull-agent/mull/internal/config"
)

// table is a new [[worker]], with only what the owner gave.
type table struct {
	Name       string   `toml:"name"`
	Slots      int      `toml:"slots,omitempty"`
	Command    []string `toml:"command,omitempty"`
	SSH        string   `toml:"ssh,omitempty"`
	Kubernetes *cluster `toml:"kubernetes,omitempty,inline"`
	Image      string   `toml:"image,omitempty"`
}

type cluster struct {
	Context   string `toml:"context,omitempty"`
	Namespace string `toml:"namespace"`
}

type connector struct {
	*cli.Call
	table   table
	cluster cluster
}

// ConnectCommand returns `mull connect worker`.
func ConnectCommand(call *cli.Call) *cobra.Command {
	c := &connector{Call: call}
	cmd := wizard.Command(call, "worker [NAME] [-- COMMAND...]", "Add another machine, or a cluster, that runs jobs",
		cobra.ArbitraryArgs, c.walk)
	flags := cmd.Flags()
	flags.StringVar(&c.table.SSH, "ssh", "", "a machine with Docker, as ssh knows it")
	flags.StringVar(&c.cluster.Namespace, "namespace", "", "a Kubernetes namespace for the jobs' pods")
	flags.StringVar(&c.cluster.Context, "context", "", "kubectl's context (default the current one)")
	flags.StringVar(&c.table.Image, "image", "", "an image that `make image` built")
	flags.IntVar(&c.table.Slots, "slots", 0, "how many jobs it runs at a time (default 4)")
	cmd.Example = "  mull connect worker big --ssh big.example.org --image mull\n" +
		"  mull connect worker pods --namespace mull --image registry.example.org/mull | kubectl apply -f -\n" +
		"  mull connect worker slurm -- srun --unbuffered mull guest"
	return cmd
}

func (c *connector) walk(ctx context.Context, w wizard.Wizard, args []string) error {
	if len(args) > 0 {
		c.table.Name, c.table.Command = args[0], args[1:]
	}
	if err := fill(ctx, w, &c.table.Name, "A name for the worker", ""); err != nil {
		return err
	}
	named := func(other config.Worker) bool { return other.Name == c.table.Name }
	if i := slices.IndexFunc(w.Config.Workers, named); i >= 0 {
		known := w.Config.Workers[i]
		if known.Kubernetes == nil || c.table.Image != "" {
			return fmt.Errorf("there is a worker named %s already; change it with `mull config set`", known.Name)
		}
		return c.printSetup(w, known.Kubernetes.Namespace)
	}
	if err := c.complete(ctx, w); err != nil {
		return err
	}
	if err := w.Save(nil, "[[worker]]", c.table); err != nil {
		return err
	}
	w.Say("Added the worker %s. `mull doctor --free` tries it.", c.table.Name)
	if c.table.Kubernetes == nil {
		return nil
	}
	return c.printSetup(w, c.cluster.Namespace)
}

// complete asks for what the command line left out.
func (c *connector) complete(ctx context.Context, w wizard.Wizard) error {
	onCluster := c.cluster != cluster{}
	if !onCluster && c.table.SSH == "" && len(c.table.Command) == 0 {
		var err error
		if onCluster, err = w.Confirm(ctx, "Is it a Kubernetes cluster, rather than a machine with ssh?", false); err != nil {
			return err
		}
	}
	var err error
	switch {
	case onCluster:
		c.table.Kubernetes = &c.cluster
		err = fill(ctx, w, &c.cluster.Namespace, "The namespace for its pods", "mull")
	case len(c.table.Command) > 0:
		return nil
	default:
		err = fill(ctx, w, &c.table.SSH, "The machine, as ssh knows it", "")
	}
	if err != nil {
		return err
	}
	return fill(ctx, w, &c.table.Image, "The image that `make image` built, as it is named there", "")
}

// fill asks for a value unless it has been given.
func fill(ctx context.Context, w wizard.Wizard, value *string, question, fallback string) (err error) {
	if *value != "" {
		return nil
	}
	*value, err = w.Ask(ctx, question, fallback, func(answer string) error {
		if strings.TrimSpace(answer) == "" {
			return errors.New("this is needed")
		}
		return nil
	})
	return err
}

func (c *connector) printSetup(w wizard.Wizard, namespace string) error {
	w.Say("Apply this with `kubectl apply -f -`, and bind the Role to the user that kubectl logs in as.")
	w.Say("The pods' network is closed only if the cluster enforces NetworkPolicy. Some accept one and ignore it.")
	return c.Printf(clusterSetup, namespace, homeLabel)
}
