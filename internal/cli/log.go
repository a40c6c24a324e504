package cli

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
	"github.com/mull-agent/mull/cmd/mull/app/private"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
)

// screenful is how many events a terminal gets when no number or span is asked for.
const screenful = 50

type logFlags struct {
	query                       index.Query
	n                           int
	since, until, span, private string
	follow, full, all, tree     bool
}

func (a *app) logCommand() *cobra.Command {
	var f logFlags
	cmd := a.command("log", "Print or search the stream, oldest first", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if f.private != "" {
			if err := a.enterPrivate(ctx, strings.ToLower(f.private), f.follow); err != nil {
				return err
			}
		}
		if f.tree {
			return a.printJobs(ctx, cmp.Or(f.n, recentJobs), "The stream has no branches but the mind.")
		}
		if err := a.completeQuery(&f); err != nil {
			return err
		}
		if err := a.printEvents(ctx, f); err != nil || !f.follow {
			return err
		}
		return a.needDaemon("to follow it")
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
	if a.caller.Owner {
		flags.StringVar(&f.private, "private", "", "this person's private stream instead; for the owner only")
	}
	flags.BoolVar(&f.tree, "tree", false, "show the branches instead: the newest jobs, each under its parent")
	flags.BoolVar(&f.full, "full", false, "do not fold long output")
	flags.BoolVar(&f.all, "all", false, "include bookkeeping such as spend, as --json does")
	return a.withJSON(forAgent(cmd))
}

// enterPrivate makes the rest of a call use a person's private kernel. With wait, it waits for them to have one.
func (a *app) enterPrivate(ctx context.Context, person string, wait bool) error {
	switched, stop := a.k.Stream.Watch(private.Switched)
	defer stop()
	for {
		if k := a.k.PrivateOf(person); k != nil {
			a.k = k
			return nil
		}
		if !wait || !a.k.Running() {
			return fmt.Errorf("%s has no private conversation", person)
		}
		select {
		case <-switched:
		case <-ctx.Done():
			return nil
		}
	}
}

func (a *app) completeQuery(f *logFlags) (err error) {
	q := &f.query
	if f.n < 0 {
		return usagef("-n is how many events to print, so it cannot be %d", f.n)
	}
	if q.Since, err = a.pastTime(f.since); err != nil {
		return err
	}
	if q.Until, err = a.pastTime(f.until); err != nil {
		return err
	}
	if q.After, q.Before, err = parseRange(f.span); err != nil {
		return err
	}
	q.Person = strings.ToLower(q.Person)
	if oneEvent := q.Before == q.After+2; !oneEvent && !a.json && !f.all && len(q.Types) == 0 {
		q.Skip = kernel.Bookkeeping()
	}
	if f.n == 0 && a.StdoutTerminal && !a.json && f.span+f.since == "" {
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
	first, err := parseID(from)
	if err != nil || to == "" {
		return first - 1, 0, err
	}
	last, err := parseID(to)
	return first - 1, last + 1, err
}

func (a *app) printEvents(ctx context.Context, f logFlags) error {
	style := a.style(a.k.Config())
	style.Seq, style.Full = true, f.full
	out := bufio.NewWriterSize(a.Stdout, 32<<10)
	printed := false
	for e, err := range a.k.Index.Each(ctx, f.query, f.n, f.follow && a.k.Running()) {
		if err == nil {
			printed = true
			err = a.printEvent(out, e, style)
		}
		if err == nil && f.follow {
			err = out.Flush()
		}
		if err != nil {
			return errors.Join(err, out.Flush())
		}
	}
	if !printed && !a.json && !f.follow {
		a.note("No events match.")
	}
	return out.Flush()
}

func (a *app) printEvent(out io.Writer, e event.Event, style terminal.Style) error {
	if !a.json {
		_, err := io.WriteString(out, terminal.Render(e, style))
		return err
	}
	line, err := e.JSON()
	if err == nil {
		_, err = io.WriteString(out, string(line)+"\n")
	}
	return err
}
