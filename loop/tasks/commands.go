package tasks

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/loop/jobs"
)

type commands struct {
	*cli.Call
	tasks      *Tasks
	supervisor *jobs.Supervisor
}

// Command returns `mull task`. supervisor runs the checks.
func Command(call *cli.Call, ts *Tasks, supervisor *jobs.Supervisor) *cobra.Command {
	c := commands{call, ts, supervisor}
	hand := c.onTask("hand ID TO", "Hand a task to a person, a job or mind", cobra.ExactArgs(2),
		func(_ context.Context, id int64, args []string) (Task, error) {
			return c.tasks.Hand(c.Caller.Actor(), id, strings.ToLower(args[0]))
		})
	drop := c.onTask("drop ID REASON", "Give a task up; its requester is told why", cobra.MinimumNArgs(2),
		func(_ context.Context, id int64, args []string) (Task, error) {
			return c.tasks.Drop(c.Caller.Actor(), id, strings.Join(args, " "))
		})
	merge := c.onTask("merge ID INTO", "Make a duplicate part of another task", cobra.ExactArgs(2),
		func(_ context.Context, id int64, args []string) (Task, error) {
			into, err := cli.ParseID(args[0])
			if err != nil {
				return Task{}, err
			}
			return c.tasks.Merge(c.Caller.Actor(), id, into)
		})
	return cli.Parent("task", "Promises that stay in view until they are kept",
		c.taskListCommand(), c.taskShowCommand(), c.taskAddCommand(),
		c.taskUpdateCommand(), c.taskCloseCommand(), hand, drop, merge)
}

// changeFunc changes a task. rest holds the arguments after its id.
type changeFunc func(ctx context.Context, id int64, rest []string) (Task, error)

// onTask makes a command that changes the task in its first argument, and prints the result.
func (c commands) onTask(use, short string, args cobra.PositionalArgs, change changeFunc) *cobra.Command {
	return c.WithJSON(cli.ForAgent(c.Command(use, short, args, func(ctx context.Context, args []string) error {
		id, err := cli.ParseID(args[0])
		if err != nil {
			return err
		}
		return c.printTask(change(ctx, id, args[1:]))
	})))
}

func (c commands) printTask(t Task, err error) error {
	if err != nil {
		return err
	}
	return c.One(t, "%s", t.Describe(c.Kernel.Zone(), 400))
}

func (c commands) taskListCommand() *cobra.Command {
	var person string
	var closed bool
	cmd := c.Command("list", "List the open tasks", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		found, err := c.tasks.List(strings.ToLower(person))
		if closed {
			found, err = c.tasks.Closed(ctx)
		}
		if err != nil {
			return err
		}
		return cli.List(c.Call, found, "There are no such tasks.",
			"ID\tFOR\tWITH\tSTATE\tDUE\tEVIDENCE\tDONE WHEN\tNEXT", func(t Task) []string {
				state := string(t.State)
				if t.Standing {
					state += ", standing order"
				}
				return []string{
					cli.Number(t.ID), t.Requester, t.Assignee, state,
					c.When(t.Due), quote.IDs(t.Evidence...), t.DoneWhen, t.Next,
				}
			})
	})
	cmd.Flags().StringVar(&person, "person", "", "only those that this person asked for or was handed")
	cmd.Flags().BoolVar(&closed, "closed", false, "the latest that were closed instead")
	cmd.MarkFlagsMutuallyExclusive("person", "closed")
	return c.WithJSON(cli.ForAgent(cmd))
}

// taskFlags are what add and update share.
type taskFlags struct {
	Words
	due, after string
	evidence   []int64
}

func (f *taskFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.Next, "next", "", "the next step")
	flags.StringVar(&f.due, "due", "", `when it is due: 2h, 17:00 or "2026-03-01 09:00"`)
	flags.StringVar(&f.after, "after", "", "a `TIME` before which it waits, and does not count as stalled")
	flags.StringVar(&f.Urgent, "urgent", "", "the reason that it is urgent")
	flags.StringVar(&f.Check, "check", "", "a command that must succeed before it can close")
	flags.Int64SliceVar(&f.evidence, "evidence", nil, "events that it rests on")
}

func (c commands) applyTaskFlags(f taskFlags, t *Task) error {
	asked, err := c.Kernel.Request(c.Caller.Cause)
	if err != nil {
		return err
	}
	zone := c.Kernel.Inbox.ZoneOf(cmp.Or(t.Requester, asked.From), c.Kernel.Zone())
	due, err := c.FutureTime(f.due, zone)
	if err != nil {
		return err
	}
	after, err := c.FutureTime(f.after, zone)
	t.Due = cmp.Or(due.UTC(), t.Due)
	t.After = cmp.Or(after.UTC(), t.After)
	t.Next = cmp.Or(f.Next, t.Next)
	t.Urgent = cmp.Or(f.Urgent, t.Urgent)
	t.Check = cmp.Or(f.Check, t.Check)
	t.AddEvidence(f.evidence...)
	return err
}

func (c commands) taskAddCommand() *cobra.Command {
	var f taskFlags
	var standing bool
	cmd := c.Command("add DONE_WHEN", `Open a task, as <say task="…"> does`, cobra.MinimumNArgs(1),
		func(_ context.Context, args []string) error {
			t := Task{DoneWhen: strings.Join(args, " "), Facts: Facts{Standing: standing}}
			if err := c.applyTaskFlags(f, &t); err != nil {
				return err
			}
			return c.printTask(c.tasks.Add(c.Caller, t))
		})
	f.addTo(cmd)
	cmd.Flags().BoolVar(&standing, "standing", false, "an order with no end; --evidence names its requester's message")
	cmd.Example = `  mull task add --standing --evidence 42 "each new branch is reviewed"`
	return c.WithJSON(cli.ForAgent(cmd))
}

func (c commands) taskUpdateCommand() *cobra.Command {
	var f taskFlags
	var state, doneWhen string
	cmd := c.onTask("update ID", "Note a task's next step, due time or state", cobra.ExactArgs(1),
		func(_ context.Context, id int64, _ []string) (Task, error) {
			if state != "" && state != string(Open) && state != string(Blocked) {
				return Task{}, cli.Usagef(
					"--state is open or blocked; `mull task close` and `mull task drop` end a task")
			}
			return c.tasks.Update(c.Caller.Actor(), id, func(t *Task) error {
				t.State = cmp.Or(State(state), t.State)
				t.DoneWhen = cmp.Or(doneWhen, t.DoneWhen)
				return c.applyTaskFlags(f, t)
			})
		})
	f.addTo(cmd)
	cmd.Flags().StringVar(&state, "state", "", "open or blocked")
	cmd.Flags().StringVar(&doneWhen, "done-when", "", "a corrected condition")
	return cmd
}

func (c commands) taskCloseCommand() *cobra.Command {
	var evidence int64
	var check string
	cmd := c.onTask("close ID", "Close a task on evidence: an event, or a check that is run now", cobra.ExactArgs(1),
		func(ctx context.Context, id int64, _ []string) (Task, error) {
			return c.tasks.Finish(ctx, c.supervisor, c.Caller, id, evidence, check)
		})
	cmd.Flags().Int64Var(&evidence, "evidence", 0,
		"an output that succeeded, or a person's message, that shows it is done")
	cmd.Flags().StringVar(&check, "check", "", "a command that succeeds only if it is done")
	cmd.Example = "  mull task close 57 --check 'test -s report.md'"
	return cmd
}
