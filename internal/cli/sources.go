package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/brief"
	"github.com/mull-agent/mull/bridges/sources/guide"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
)

func (a *app) sourceConnectors() []*cobra.Command {
	return []*cobra.Command{
		a.connectSource("command [PROGRAM]", "Add a source that runs a program of yours"),
		a.connectSource("folder [PATH]", "Add a source that watches a folder or a git repository"),
		a.connectSource("webhook", "Add a source that others deliver to over HTTP"),
		a.connectSource("feed [URL]", "Add a source that reads an RSS or Atom feed"),
		a.connectSource("calendar [URL]", "Add a source that reads an iCalendar address or file"),
		a.connectSource("mail [SERVER]", "Add a source that reads a mailbox over IMAP"),
	}
}

func (a *app) connectSource(use, short string) *cobra.Command {
	words := strings.Fields(use)
	return local(a.command(use, short, cobra.MaximumNArgs(len(words)-1), func(ctx context.Context, args []string) error {
		ctx, stop := untilSignal(ctx)
		defer stop()
		g, err := a.guide(ctx)
		if err != nil {
			return err
		}
		walk := guide.Guide{Prompt: g.Prompt, Home: g.Home, Config: g.Config, Getenv: g.Getenv, Make: a.opts.SourceKinds.Make, Running: g.Running}
		return walk.Source(ctx, words[0], strings.Join(args, ""))
	}))
}

func (a *app) whyCommand() *cobra.Command {
	return a.withJSON(forAgent(a.command("why ID", "Say where a source's item went, and why", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		id, err := brief.ParseID(args[0])
		if err != nil {
			return usagef("%v", err)
		}
		account, err := a.k.WhyItem(ctx, a.caller, id)
		if err != nil {
			return err
		}
		if a.json {
			return printJSON(a.Stdout, account)
		}
		return a.table(a.whyLines(account))
	})))
}

func (a *app) whyLines(w brief.Account) []string {
	lines := []string{"item\t" + w.Title, "source\t" + strings.TrimSpace(w.Source+" "+w.URL), "produced\t" + a.when(w.Produced), "seen\t" + a.when(w.Observed)}
	if w.Updates > 0 {
		lines = append(lines, "updates\t"+number(w.Updates))
	}
	effect := "it woke nobody, and is no evidence for a task"
	if w.Lane == sources.Action {
		effect = "it woke the mind, and can be the evidence for a task"
	}
	lines = append(lines, "lane\t"+w.Lane+": "+effect, "because\t"+w.Why)
	for _, line := range w.Briefs {
		lines = append(lines, "brief\t"+line)
	}
	return lines
}

func (a *app) briefCommand() *cobra.Command {
	const use = "brief [at TIME | off | interests WORDS | done ID | less ID | show ID]"
	return a.command(use, "Print your brief now, or change what it holds and when it comes", cobra.ArbitraryArgs, func(ctx context.Context, args []string) error {
		briefs, err := a.k.BriefsOf(event.Owner)
		if err != nil {
			return err
		}
		reply, err := briefs.Command(ctx, event.Owner, strings.Join(args, " "))
		if err != nil {
			return err
		}
		return a.printf("%s", reply)
	})
}

func (a *app) sourcesCommand() *cobra.Command {
	return parent("source", "One-way feeds of observations", a.sourceList(), a.sourceItems(), a.sourceTest(), a.sourcePull())
}

func (a *app) sourceList() *cobra.Command {
	return a.withJSON(forAgent(a.command("list", "List the sources, and how each stands", cobra.NoArgs, func(context.Context, []string) error {
		const header = "NAME\tKIND\tAUDIENCE\tPULL\tFRESH\tLAST COMPLETE\tPROBLEM"
		return list(a, a.k.SourceHealth(a.caller), "There are no sources; `mull connect` adds one.", header, func(h sources.Health) []string {
			fresh := "stale"
			if h.Fresh {
				fresh = "fresh"
			}
			return []string{h.Name, h.Kind, cmp.Or(h.Private, "shared"), string(h.Pull), fresh, a.when(h.Good), h.Problem}
		})
	})))
}

func (a *app) sourceItems() *cobra.Command {
	var q sources.Query
	cmd := a.command("items [NAME]", "List or search what the sources saw, in both lanes", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		q.Source = strings.Join(args, "")
		if q.Limit < 1 || q.Limit > index.MaxLimit {
			return usagef("-n takes a number from 1 to %d", index.MaxLimit)
		}
		found, err := a.k.Sources.Items(ctx, q)
		if err != nil {
			return err
		}
		slices.Reverse(found)
		return list(a, found, "No item matches.", "ID\tSEEN\tSOURCE\tLANE\tTITLE", func(e sources.Entry) []string {
			return []string{number(e.Seq), a.when(e.Observed), e.Source, e.Lane, e.Title}
		})
	})
	cmd.Long = cmd.Short + ". `mull log --range ID --full` prints one whole."
	cmd.Flags().StringVar(&q.Search, "search", "", "words that must all occur")
	cmd.Flags().IntVarP(&q.Limit, "number", "n", 20, "how many of the newest to list")
	return a.withJSON(forAgent(cmd))
}

func (a *app) sourceTest() *cobra.Command {
	return a.withJSON(a.command("test NAME", "Show what a source holds and the lanes it would take, and store nothing", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		trial, err := a.k.TestSource(ctx, args[0])
		if err != nil {
			return err
		}
		return errors.Join(one(a, trial, "%s", trial), incomplete(trial.Name, trial.Pull, trial.Problem))
	}))
}

func (a *app) sourcePull() *cobra.Command {
	return a.withJSON(a.command("pull [NAME...]", "Pull sources now: those named, or all", cobra.ArbitraryArgs, func(ctx context.Context, names []string) error {
		if len(names) == 0 {
			for _, h := range a.k.SourceHealth(a.caller) {
				names = append(names, h.Name)
			}
		}
		if len(names) == 0 {
			a.note("There are no sources; `mull connect` adds one.")
		}
		var errs []error
		for _, name := range names {
			o, err := a.k.PullSource(ctx, name)
			if err == nil {
				err = one(a, o, "%s: %s; %d new, %d updated, %d in the action lane", name, o.Pull, o.New, o.Updated, o.Action)
			}
			errs = append(errs, cmp.Or(err, incomplete(name, o.Pull, o.Problem)))
		}
		return errors.Join(errs...)
	}))
}

func incomplete(name string, state sources.State, problem string) error {
	if state == sources.Complete {
		return nil
	}
	return fmt.Errorf("%s is %s: %s", name, state, problem)
}
