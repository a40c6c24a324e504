package admin

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/bridges/terminal"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/app/private"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/loop/jobs"
)

// screenful is how many events a terminal gets when no number or span is asked for.
const screenful = 50

type logFlags struct {
	query                       index.Query
	n                           int
	since, until, span, private string
	follow, full, all, tree     bool
}

// logReader serves `mull log`. home is the one whose stream is read.
type logReader struct {
	*cli.Call
	home *app.Home
}

// LogCommand returns `mull log`.
func LogCommand(c *cli.Call, h *app.Home) *cobra.Command {
	var f logFlags
	const short = "Print or search the stream, oldest first"
	cmd := c.Command("log", short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return logReader{c, h}.run(ctx, f)
	})
	flags := cmd.Flags()
	flags.IntVarP(&f.n, "number", "n", 0, "only the newest N (default: all, or 50 on a terminal)")
	flags.BoolVarP(&f.follow, "follow", "f", false, "keep printing events as they happen")
	flags.StringSliceVar(&f.query.Types, "type", nil, "only these types, such as message,say")
	flags.StringVar(&f.query.Person, "person", "", "only what this person said or was told")
	flags.StringVar(&f.query.Conversation, "conversation", "", "only this conversation")
	flags.StringVar(&f.query.Branch, "branch", "", "only this branch: mind, or a job's id")
	flags.StringVar(&f.query.Search, "search", "", "only events that hold all of these words")
	flags.StringVar(&f.since, "since", "", "from this time: 2h, 3d, 14:30, yesterday or 2026-03-01")
	flags.StringVar(&f.until, "until", "", "before this time")
	flags.StringVar(&f.span, "range", "", "only these events: 42, 100-200 or 100-")
	if c.Caller.Owner {
		flags.StringVar(&f.private, "private", "", "this person's private stream instead; for the owner only")
	}
	flags.BoolVar(&f.tree, "tree", false, "show the branches instead: the newest jobs, each under its parent")
	flags.BoolVar(&f.full, "full", false, "do not fold long output")
	flags.BoolVar(&f.all, "all", false, "include bookkeeping such as spend, as --json does")
	return c.WithJSON(cli.ForAgent(cmd))
}

func (c logReader) run(ctx context.Context, f logFlags) error {
	if f.private != "" {
		theirs, err := c.privateHome(ctx, strings.ToLower(f.private), f.follow)
		if theirs == nil {
			return err
		}
		c.home, c.Kernel = theirs, theirs.Kernel
	}
	if f.tree {
		const none = "The stream has no branches but the mind."
		return jobs.Print(ctx, c.Call, c.home.Jobs, cmp.Or(f.n, jobs.Recent), none)
	}
	if err := c.completeQuery(&f); err != nil {
		return err
	}
	if err := c.printEvents(ctx, f); err != nil || !f.follow {
		return err
	}
	return c.NeedDaemon("to follow it")
}

// privateHome returns a person's private home. With wait, it waits for them to have
// one, and returns nil with no error if ctx ends first.
func (c logReader) privateHome(ctx context.Context, person string, wait bool) (*app.Home, error) {
	switched, stop := c.Kernel.Stream.Watch(private.Switched)
	defer stop()
	for {
		if theirs, ok := c.home.Private.Of(person); ok {
			return theirs, nil
		}
		if !wait || !c.Kernel.Running() {
			return nil, fmt.Errorf("%s has no private conversation", person)
		}
		select {
		case <-switched:
		case <-ctx.Done():
			return nil, nil
		}
	}
}

func (c logReader) completeQuery(f *logFlags) (err error) {
	q := &f.query
	if f.n < 0 {
		return cli.Usagef("-n is how many events to print, so it cannot be %d", f.n)
	}
	if q.Since, err = c.PastTime(f.since); err != nil {
		return err
	}
	if q.Until, err = c.PastTime(f.until); err != nil {
		return err
	}
	if q.After, q.Before, err = parseRange(f.span); err != nil {
		return err
	}
	q.Person = strings.ToLower(q.Person)
	oneEvent := q.Before == q.After+2
	if !oneEvent && !c.JSON && !f.all && len(q.Types) == 0 {
		q.Skip = c.Kernel.Bookkeeping()
	}
	if f.n == 0 && c.StdoutTerminal && !c.JSON && f.span == "" && f.since == "" {
		f.n = screenful
	}
	return nil
}

// parseRange reads 42, 100-200 or 100-, and returns the seqs just outside it. An open end is 0.
func parseRange(span string) (after, before int64, err error) {
	if span == "" {
		return 0, 0, nil
	}
	from, to, isSpan := strings.Cut(span, "-")
	if !isSpan {
		to = from
	}
	first, err := cli.ParseID(from)
	if err != nil || to == "" {
		return first - 1, 0, err
	}
	last, err := cli.ParseID(to)
	return first - 1, last + 1, err
}

func (c logReader) printEvents(ctx context.Context, f logFlags) error {
	style := styleOf(c.Call, c.Kernel.Config())
	style.Seq = true
	style.Full = f.full
	out := bufio.NewWriterSize(c.Stdout, 32<<10)
	printed := false
	for e, err := range c.Kernel.Index.Each(ctx, f.query, f.n, f.follow && c.Kernel.Running()) {
		if err == nil {
			printed = true
			err = c.printEvent(out, e, style)
		}
		if err == nil && f.follow {
			err = out.Flush()
		}
		if err != nil {
			return errors.Join(err, out.Flush())
		}
	}
	if !printed && !c.JSON && !f.follow {
		c.Note("No events match.")
	}
	return out.Flush()
}

func (c logReader) printEvent(out io.Writer, e event.Event, style terminal.Style) error {
	if !c.JSON {
		_, err := io.WriteString(out, terminal.Render(e, style))
		return err
	}
	line, err := e.JSON()
	if err == nil {
		_, err = io.WriteString(out, string(line)+"\n")
	}
	return err
}
