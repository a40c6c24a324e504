// Package eval is `mull eval`, which measures what an agent that never stops is worth.
//
// It lives simulated weeks in fresh homes, and reads nothing of the user's own but its config and keys.
// All that happens goes into a journal, from which a week is resumed, scored and shown.
package eval

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/eval/scene"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/cli/wizard"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
)

type flags struct {
	Seeds               []int
	Only                []string
	Scenes, Out         string
	Policy, Agent       string
	Mind, Config, Image string
	USD                 float64
	Yes, List           bool
}

// Command returns `mull eval`.
func Command(c *cli.Call, opts app.Options) *cobra.Command {
	var f flags
	const short = "Score a model or a mind over simulated weeks, in a fresh home"
	var cmd *cobra.Command
	cmd = c.Command("eval", short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if cmd.Flags().Changed("usd") && !(f.USD > 0) {
			return cli.Usagef("--usd must be an amount above 0")
		}
		ctx, stop := cli.UntilSignal(ctx)
		defer stop()
		r, err := prepare(c, opts, f)
		if err != nil {
			return cli.Usage(err)
		}
		if f.List {
			return list(c, r.weeks[0][0])
		}
		return r.carryOut(ctx, c)
	})
	set := cmd.Flags()
	set.IntSliceVar(&f.Seeds, "seed", []int{1}, "the seeds to run, each for two weeks")
	set.StringSliceVar(&f.Only, "scene", nil, "run only these scenes, by name or number")
	set.StringVar(&f.Scenes, "scenes", "", "a `DIR` of further scenes")
	set.BoolVar(&f.List, "list", false, "check and list the scenes, and run nothing")
	set.StringVar(&f.Policy, "policy", "", "a script in place of the model: "+strings.Join(policies(), ", "))
	set.StringVar(&f.Agent, "agent", "", "a `COMMAND` that starts another harness, to sit the weeks in mull's place")
	set.StringVar(&f.Mind, "mind", "", "a `DIR` whose files are laid over the built-in mind")
	set.StringVar(&f.Config, "config", "", "a TOML `FILE` whose settings override yours")
	set.StringVar(&f.Image, "image", "", "the sandbox's image, which needs libfaketime")
	set.Float64Var(&f.USD, "usd", 0, "stop before spending more than this (default: the most that it is said to cost)")
	set.StringVar(&f.Out, "out", "", "the `DIR` for the run and its report; give it again to go on after a stop")
	set.BoolVarP(&f.Yes, "yes", "y", false, "start without asking")
	cmd.MarkFlagsMutuallyExclusive("policy", "agent")
	cmd.MarkFlagsMutuallyExclusive("mind", "agent")
	cmd.Example = "  mull eval --policy oracle --scene 9\n  mull eval --seed 1,2,3 --usd 200"
	return cli.Local(c.WithJSON(cmd))
}

// prepare reads and checks all that a run needs, and writes nothing.
func prepare(c *cli.Call, opts app.Options, f flags) (r *run, err error) {
	if f.Policy != "" && !slices.Contains(policies(), f.Policy) {
		return nil, fmt.Errorf("there is no policy %q; use one of %s", f.Policy, strings.Join(policies(), ", "))
	}
	r = &run{flags: f, opts: opts, note: c.Note}
	if f.Mind != "" {
		if r.mind, err = readMind(f.Mind); err != nil {
			return nil, err
		}
	}
	if r.files, err = scene.Files(f.Scenes); err != nil {
		return nil, err
	}
	if r.files, err = scene.Pick(r.files, f.Only); err != nil {
		return nil, err
	}
	for _, seed := range slices.Compact(slices.Sorted(slices.Values(f.Seeds))) {
		pair, err := scene.Weeks(r.files, seed)
		if err != nil {
			return nil, err
		}
		r.weeks = append(r.weeks, pair)
	}
	if !f.List {
		r.settings, err = loadSettings(c, f)
	}
	return r, err
}

func list(c *cli.Call, w scene.Week) error {
	type listed struct {
		Name  string `json:"name"`
		Axis  string `json:"axis"`
		About string `json:"about"`
	}
	var all []listed
	for _, s := range w.Scenes {
		all = append(all, listed{s.Name, s.Axis, s.About})
	}
	return cli.List(c, all, "", "SCENE\tAXIS\tABOUT", func(s listed) []string { return []string{s.Name, s.Axis, s.About} })
}

func (r *run) carryOut(ctx context.Context, c *cli.Call) (err error) {
	if r.Out == "" {
		r.Out = "mull-eval-" + time.Now().Format("20060102-150405.000")
		if r.Policy != "" {
			r.Out = filepath.Join(os.TempDir(), r.Out) // it costs nothing to run again
		}
	}
	if r.Out, err = filepath.Abs(r.Out); err != nil {
		return err
	}
	if err := r.agree(ctx, c); err != nil {
		return err
	}
	if err := r.claimFolder(); err != nil {
		return cli.Usage(err)
	}
	lock, err := home.Home(r.Out).Lock("eval.lock")
	if err != nil {
		return fmt.Errorf("another run may be using %s: %w", r.Out, err)
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	c.Note("The run is kept in %s. If it stops, add --out with that folder to go on.", r.Out)
	if err := r.liveAll(ctx); err != nil {
		return err
	}
	result, err := r.score()
	if err == nil {
		err = result.writeReport()
	}
	if err != nil {
		return err
	}
	return c.One(result.Summary, "%s", result.Summary)
}

// agree says what the run will cost, sets its limit, and asks whether to start.
func (r *run) agree(ctx context.Context, c *cli.Call) error {
	// A guess at the pace of a real model.
	const callsADay, callTakes = 250, 8 * time.Second
	spent, days, err := r.progress()
	if err != nil {
		return err
	}
	most := days * r.settings.own.Budget.DailyUSD * r.priceRatio()
	r.purse = &purse{spent: spent, limit: r.USD}
	if r.USD == 0 {
		r.purse.limit = math.Ceil(spent + most + 1)
	}
	if r.Policy != "" || days == 0 {
		return nil
	}
	c.Note("%s over %.0f simulated days.", text.Count(len(r.files), "scene"), math.Ceil(days))
	if r.Agent != "" {
		c.Note("Its cost and its time depend on your program. It stops once that reports over $%g.", r.purse.limit)
	} else {
		c.Note("Expect about $%.2f, and at most $%.2f. It stops before it passes $%g, of which $%.2f is spent.\n"+
			"At %v a call, it takes about %.1f hours.",
			most*r.settings.own.Budget.Unprompted, most, r.purse.limit, spent, callTakes, days*callsADay*callTakes.Hours())
	}
	if r.Yes {
		return nil
	}
	if yes, err := (wizard.Prompt{In: c.Stdin, Out: c.Stderr}).Confirm(ctx, "Start?", false); err != nil || !yes {
		return errors.New("nothing was run; answer yes, or add --yes")
	}
	return nil
}

// priceRatio is how much dearer than the reference price a usual call to the mind's model is.
func (r *run) priceRatio() float64 {
	const input, output = 12_000, 300
	reference := config.Model{Price: new(referencePrice())}
	return model.Typical(r.settings.own.Models, input, output) /
		model.Cost(reference, model.Request{}, model.Usage{Input: input, Output: output})
}
