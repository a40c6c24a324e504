package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/text"
)

type commands struct {
	*cli.Call
	table      *Table
	supervisor *Supervisor
}

// Commands returns `mull do` and `mull job`.
func Commands(base *cli.Call, table *Table, supervisor *Supervisor) []*cobra.Command {
	c := commands{base, table, supervisor}
	return []*cobra.Command{c.doCommand(), c.jobCommand()}
}

// jobFlags are what `do` and `job start` share.
type jobFlags struct {
	Request
	time string
}

func (f *jobFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&f.MaxTurns, "turns", 0, "the most turns (default 50)")
	flags.StringVar(&f.time, "time", "", "the most time, such as 20m (default 1h)")
	flags.Float64Var(&f.MaxUSD, "usd", 0,
		"the most money, its descendants included (default a quarter of the daily cap)")
	flags.StringVar(&f.Role, "role", "", "use the model that has this role")
	flags.StringVar(&f.Effort, "effort", "", "the model's reasoning effort, such as low or high")
	flags.StringVar(&f.Sort, "kind", "", "a word for this sort of work, whose learned model and effort then apply")
}

func (c commands) startJob(ctx context.Context, f jobFlags) (Job, error) {
	limit, err := cli.Length("time", f.time)
	if err != nil {
		return Job{}, err
	}
	f.MaxSeconds = limit.Seconds()
	isAmount := f.MaxUSD >= 0 && f.MaxUSD < 1e9 // which NaN is not
	if f.MaxTurns < 0 || !isAmount || strings.TrimSpace(f.Text) == "" {
		return Job{}, cli.Usagef("a job needs some text, and limits that are not negative")
	}
	return c.supervisor.StartFor(ctx, c.Caller, f.Request)
}

func (c commands) doCommand() *cobra.Command {
	var f jobFlags
	const short = "Run one job from start to end, as a filter: stdin is its input, stdout its answer"
	cmd := c.Command("do TEXT", short, cobra.MinimumNArgs(1), func(ctx context.Context, args []string) (err error) {
		f.Kind, f.Waited, f.Text = SubMind, true, strings.Join(args, " ")
		if f.Dir != "" && !filepath.IsAbs(f.Dir) {
			f.Dir = filepath.Join(c.Dir, f.Dir)
		}
		if !c.StdinTerminal {
			input, discard, err := c.supervisor.Input(ctx, c.Caller.Branch, c.Stdin)
			if err != nil {
				return err
			}
			defer discard()
			f.Text += input
		}
		return c.do(ctx, f)
	})
	// With no daemon this process is the kernel, and must record the job's end before it goes.
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		if c.Kernel == nil {
			ctx, _ := cli.UntilSignal(cmd.Context())
			cmd.SetContext(ctx)
		}
	}
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := run(cmd, args); !errors.Is(err, context.Canceled) {
			return err
		}
		return errors.New("interrupted, so the job was stopped")
	}
	f.addTo(cmd)
	cmd.Flags().StringVar(&f.Dir, "dir", "", "a folder of yours for it to work in")
	cmd.Example = `  git diff | mull do "review this change"` + "\n" + `  mull do --dir . "make the tests pass"`
	return c.WithJSON(cli.ForAgent(cmd))
}

func (c commands) do(ctx context.Context, f jobFlags) error {
	if err := c.Kernel.Models().Check(); err != nil {
		return err
	}
	job, err := c.startJob(ctx, f)
	if err != nil {
		return err
	}
	return c.awaitJob(ctx, job.ID)
}

func (c commands) awaitJob(ctx context.Context, id string) error {
	r, err := c.table.Wait(ctx, id)
	switch {
	case errors.Is(err, context.Canceled):
		return fmt.Errorf("interrupted while waiting for job %s", id)
	case err != nil:
		return err
	case r.State == Done || c.JSON:
		err = c.One(r, "%s", strings.TrimSuffix(r.Result, "\n"))
	}
	if r.State != Done {
		return errors.Join(err, fmt.Errorf("job %s ended: %s. %s", r.ID, r.State, r.Result))
	}
	return err
}

func (c commands) jobCommand() *cobra.Command {
	tell := c.Command("tell JOB TEXT", "Steer a job while it runs", cobra.MinimumNArgs(2),
		func(_ context.Context, args []string) error {
			words, err := c.Text(args[1:], cli.MaxText)
			if err != nil {
				return err
			}
			return c.Did(c.supervisor.Tell(args[0], c.Caller.Actor(), words), "It will read that at its next turn.")
		})
	note := c.Command("note TEXT", "From inside a job, tell whoever started it something", cobra.MinimumNArgs(1),
		func(_ context.Context, args []string) error {
			words, err := c.Text(args, cli.MaxText)
			if err != nil {
				return err
			}
			return c.supervisor.Note(c.Caller.Branch, words)
		})
	wait := c.Command("wait JOB", "Wait for a job to end, and print its result", cobra.ExactArgs(1),
		func(ctx context.Context, args []string) error {
			r, err := c.table.Find(ctx, args[0])
			if err == nil && r.State == Running {
				err = c.supervisor.MayWait(c.Caller.Branch, r.ID)
			}
			if err != nil {
				return err
			}
			return c.awaitJob(ctx, r.ID)
		})
	stop := c.Command("stop JOB", "Stop a job and its descendants", cobra.ExactArgs(1),
		func(ctx context.Context, args []string) error {
			r, err := c.table.Find(ctx, args[0])
			if err == nil {
				err = c.supervisor.Stop(r.ID)
			}
			if err == nil {
				r, err = c.table.Wait(ctx, r.ID)
			}
			return c.Did(err, fmt.Sprintf("Job %s has ended: %s.", r.ID, r.State))
		})
	return cli.Parent("job", "Work that runs beside the mind",
		c.jobStartCommand(), c.jobListCommand(), c.jobShowCommand(),
		cli.ForAgent(tell), cli.ForAgent(note), c.WithJSON(cli.ForAgent(wait)), cli.ForAgent(stop))
}

func (c commands) jobStartCommand() *cobra.Command {
	var f jobFlags
	var command bool
	const short = "Start a sub-mind on a goal, or a command; its end comes as an observation"
	cmd := c.Command("start TEXT", short, cobra.ArbitraryArgs, func(ctx context.Context, args []string) (err error) {
		f.Kind = SubMind
		if command {
			f.Kind = Command
		}
		if f.Text, err = c.Text(args, cli.MaxText); err != nil {
			return err
		}
		job, err := c.startJob(ctx, f)
		if err != nil {
			return err
		}
		return c.One(job, "%s", job.ID)
	})
	f.addTo(cmd)
	cmd.Flags().BoolVarP(&command, "command", "c", false, "TEXT is bash to run, not a goal")
	cmd.Flags().BoolVar(&f.FromMind, "fork", false,
		"begin from all that the mind now sees, rather than from the goal alone")
	cmd.Flags().BoolVar(&f.Listens, "listen", false,
		"give the command each `tell` and attached message as a JSON line on stdin")
	cmd.Flags().StringVar(&f.On, "on", "",
		"run it on this `WORKER`, or on any; its out/ comes back to jobs/ID/ on the desk")
	cmd.Flags().StringArrayVar(&f.Paths, "with", nil, "copy this `PATH` from the desk to the worker; may be repeated")
	cmd.MarkFlagsMutuallyExclusive("command", "fork")
	cmd.Example = `  mull job start "Find why the nightly build in repo/ fails, and fix it"` +
		"\n" + `  mull job start --time 3h -c 'make -C repo test'`
	return c.WithJSON(cli.ForAgent(cmd))
}

// Recent is how many jobs a list of ended ones goes back.
const Recent = 50

func (c commands) jobListCommand() *cobra.Command {
	var all bool
	cmd := c.Command("list", "List the running jobs", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if all {
			return Print(ctx, c.Call, c.table, Recent, "There have been no jobs.")
		}
		return Print(ctx, c.Call, c.table, 0, "No jobs are running; --all shows those that have ended.")
	})
	cmd.Flags().BoolVar(&all, "all", false, "the newest 50, ended ones too")
	return c.WithJSON(cli.ForAgent(cmd))
}

// Print shows jobs as a tree: those that run, or with n above 0 the newest n. With no jobs it says none.
func Print(ctx context.Context, c *cli.Call, table *Table, n int, none string) error {
	records, err := table.List(ctx, n)
	if err != nil {
		return err
	}
	return cli.List(c, Tree(records), none, "JOB\tKIND\tSTATE\tFOR\tSTARTED\tTURNS\tUSD\tTEXT",
		func(job Node) []string {
			if job.Fork != nil {
				job.Kind = "fork"
			}
			if job.State == Running && job.Waiting() {
				job.State = "waiting"
			}
			indent := ""
			if job.Depth > 0 {
				indent = strings.Repeat("│ ", job.Depth-1) + "└ "
			}
			return []string{
				indent + job.ID, job.Kind, string(job.State), cmp.Or(job.For, "-"), c.When(job.Started),
				cli.Number(int64(job.Turns)), fmt.Sprintf("%.2f", job.USD), text.Line(job.Text, 60),
			}
		})
}

func (c commands) jobShowCommand() *cobra.Command {
	cmd := c.Command("show JOB", "Show a job's goal, state and result", cobra.ExactArgs(1),
		func(ctx context.Context, args []string) error {
			r, err := c.table.Find(ctx, args[0])
			if err != nil {
				return err
			}
			label, state := "Result", string(r.State)
			if r.State == Running {
				label, state = "Newest thought", cmp.Or(r.whereabouts(), state)
			}
			return c.One(r,
				"%s: %s, started %s by %s; %s, $%.2f\n\n%s\n\n%s:\n%s\n\nAll of its work: mull log --branch %[1]s",
				r.ID, state, c.When(r.Started), r.Parent, text.Count(r.Turns, "turn"), r.USD,
				text.Clip(r.Text, 1000), label, cmp.Or(r.Result, "(none)"))
		})
	return c.WithJSON(cli.ForAgent(cmd))
}
