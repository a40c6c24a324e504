package memory

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/text"
)

type commands struct {
	*cli.Call
	recaller *Recaller
}

// Command returns `mull mem`, with more as further commands below it.
func Command(call *cli.Call, recaller *Recaller, more ...*cobra.Command) *cobra.Command {
	c := commands{call, recaller}
	cmd := cli.Parent("mem", "Keep, recall and correct memories",
		c.addCommand(), c.recallCommand(), c.askCommand(), c.showCommand(), c.listCommand(),
		c.linkCommand(), c.confirmCommand(), c.reviewCommand(), c.importCommand(), c.embedCommand(),
	)
	cmd.AddCommand(more...)
	return cmd
}

func (c commands) world() World { return c.recaller.Worlds.For(c.Caller, c.Dir, c.Side) }

// authorFlag lets `mem serve` say that it is another agent, not the owner, who writes.
func (c commands) authorFlag(cmd *cobra.Command) func() Author {
	viaMCP := cmd.Flags().Bool("mcp", false, "")
	cmd.Flags().Lookup("mcp").Hidden = true
	return func() Author {
		author := AuthorOf(c.Caller)
		if *viaMCP && c.Caller.Owner {
			author.Actor = "mcp"
		}
		return author
	}
}

func (c commands) addCommand() *cobra.Command {
	var d Draft
	var expires string
	var author func() Author
	const use, short = "add --source REF TEXT", "Keep a memory, with where it came from"
	cmd := c.Command(use, short, cobra.ArbitraryArgs, func(ctx context.Context, args []string) (err error) {
		if d.Source == "" {
			return cli.Usagef("%w; give it with --source", ErrNoSource)
		}
		if d.Expires, err = c.expiry(expires); err != nil {
			return cli.Usagef("--expires takes a length such as 30d, or a date: %w", err)
		}
		if d.Text, err = c.Text(args, MaxText); err != nil {
			return err
		}
		id, fresh, err := c.recaller.Store.Add(ctx, d, author(), c.world())
		if err != nil {
			return err
		}
		if !fresh && !c.JSON {
			c.Note("That is already known.")
		}
		return c.One(struct {
			ID  string `json:"id"`
			New bool   `json:"new"`
		}{id, fresh}, "%s", id)
	})
	cmd.Long = "Keep one thing that will matter later. The source is checked. Cite what a person said or what\n" +
		"a command showed: the agent's own thoughts are no evidence. A directive stands in the prompt\n" +
		"if its source is the owner's message, or a member's with --scope person:THEIR-HANDLE.\n" +
		"A member's rule for anyone else is put to the owner, and stands once they approve.\n" +
		"If it came in a direct message, the member is first asked whether the owner may see that."
	cmd.Example = `  mull mem add --source event:42 "Staging listens on port 5433"
  mull mem add --kind directive --scope person:sam --source event:57 "Sam wants short answers"
  mull mem add --kind reference --expires 30d --source file:notes/deploy.md:12 "How to deploy"`
	cmd.Flags().StringVar(&d.Source, "source", "", "event:42, file:PATH:LINE, commit:REPO:HASH or a URL")
	cmd.Flags().StringVar(&d.Kind, "kind", Fact, "fact, directive, workflow or reference")
	cmd.Flags().StringVar(&d.Scope, "scope", Everyone, "everyone, person:HANDLE or project:NAME")
	cmd.Flags().StringVar(&expires, "expires", "", "when it stops being true: a date, or a length such as 30d")
	author = c.authorFlag(cmd)
	return cli.ForAgent(c.WithJSON(cmd))
}

// expiry reads a length of time from now, or a date.
func (c commands) expiry(written string) (time.Time, error) {
	if length, err := config.ParseDuration(written); err == nil {
		return c.Kernel.Clock.Now().Add(length), nil
	}
	return ParseTime(written, c.Kernel.Zone())
}

func (c commands) printMemories(memories []Memory) error {
	for _, m := range memories {
		if err := c.printMemory(m); err != nil {
			return err
		}
	}
	return nil
}

func (c commands) printMemory(m Memory) error {
	if c.JSON {
		return c.PrintJSON(m)
	}
	if err := c.Printf("%s", m.Label()); err != nil {
		return err
	}
	if m.Passage.words != "" && m.Passage != m.Text {
		if err := c.Printf("  answers with: %s", text.Line(m.Passage.words, len(m.Passage.words))); err != nil {
			return err
		}
	}
	if len(m.Unmatched) > 0 {
		if err := c.Printf("  lacks: %s", strings.Join(m.Unmatched, ", ")); err != nil {
			return err
		}
	}
	return m.Text.Print(c.Stdout)
}

func (c commands) showCommand() *cobra.Command {
	const short = "Show a memory and its trail"
	cmd := c.Command("show ID", short, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		shown, err := c.recaller.Store.Show(ctx, args[0], c.world())
		if err != nil {
			return err
		}
		if c.JSON {
			return c.PrintJSON(shown)
		}
		if shown.Kind != "" { // of a forgotten memory, only the trail is left
			if err := c.printMemory(shown.Memory); err != nil {
				return err
			}
		}
		const none = "It has no trail: its file was written by hand."
		return cli.List(c.Call, shown.Trail, none, "WHEN\tBY\tWHAT", func(s Step) []string {
			return []string{c.When(s.Time), s.By, strings.Join([]string{s.ID, s.What, s.To, s.Reason}, " ")}
		})
	})
	return cli.ForAgent(c.WithJSON(cmd))
}

func (c commands) listCommand() *cobra.Command {
	var kind string
	var n uint
	const short = "List the newest memories"
	cmd := c.Command("list", short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if kind != "" && !IsKind(kind) {
			return cli.Usagef("--kind takes fact, directive, workflow or reference")
		}
		memories, err := c.recaller.Store.List(ctx, kind, int(n))
		if err != nil {
			return err
		}
		if len(memories) == 0 && !c.JSON {
			c.Note("There are none.")
		}
		return c.printMemories(memories)
	})
	cmd.Flags().StringVar(&kind, "kind", "", "only one kind: fact, directive, workflow or reference")
	cmd.Flags().UintVarP(&n, "limit", "n", 20, "how many")
	return cli.ForAgent(c.WithJSON(cmd))
}

func (c commands) linkCommand() *cobra.Command {
	var author func() Author
	const use = "link ID supersedes|falsifies|derives-from ID"
	const short = "Declare that one memory replaces, disproves or rests on another"
	cmd := c.Command(use, short, cobra.ExactArgs(3), func(ctx context.Context, args []string) error {
		if !isLink(args[1]) {
			return cli.Usagef("%q is not a link; use supersedes, falsifies or derives-from", args[1])
		}
		if err := c.recaller.Store.Link(ctx, args[0], args[1], args[2], author()); err != nil {
			return err
		}
		return c.One(Ref{ID: args[0], Link: args[1], To: args[2]}, "%s", strings.Join(args, " "))
	})
	cmd.Example = "  mull mem link NEW supersedes OLD   # OLD was true once\n" +
		"  mull mem link NEW falsifies OLD    # OLD was never true"
	author = c.authorFlag(cmd)
	return cli.ForAgent(c.WithJSON(cmd))
}

func (c commands) confirmCommand() *cobra.Command {
	var source string
	const use, short = "confirm ID --source event:N", "Record that a workflow worked"
	cmd := c.Command(use, short, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		if source != "" && EventOf(source) == 0 {
			return cli.Usagef("--source takes an event, such as event:42")
		}
		err := c.recaller.Store.Confirm(ctx, args[0], EventOf(source), AuthorOf(c.Caller))
		return c.Did(err, "Confirmed.")
	})
	cmd.Long = "Try the workflow and check its result first. If it failed, add the way that works and link\n" +
		"it with `mull mem link NEW supersedes OLD`."
	cmd.Flags().StringVar(&source, "source", "", "the output or message that shows it worked")
	return cli.ForAgent(cmd)
}

func (c commands) reviewCommand() *cobra.Command {
	const short = "List the memories that are stale, broken or in doubt"
	cmd := c.Command("review", short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		stale, err := c.recaller.Store.Review(ctx, c.world())
		if err != nil {
			return err
		}
		return cli.List(c.Call, stale, "Nothing is stale.", "ID\tWHY", func(s Stale) []string {
			return []string{s.ID, s.Why}
		})
	})
	return cli.ForAgent(c.WithJSON(cmd))
}

func (c commands) importCommand() *cobra.Command {
	const use, short = "import FILE", "Add memories from JSON Lines, with their sources kept as given"
	cmd := c.Command(use, short, cobra.ExactArgs(1), func(ctx context.Context, args []string) (err error) {
		in := io.NopCloser(c.Stdin)
		if args[0] != "-" {
			if in, err = c.Open(ctx, args[0]); err != nil {
				return err
			}
		}
		skip := func(line int, why error) { c.Note("%s, line %d: %v", args[0], line, why) }
		tally, err := c.recaller.Store.ImportLines(ctx, in, AuthorOf(c.Caller), skip)
		if err = errors.Join(err, in.Close()); err != nil {
			return err
		}
		err = c.One(tally, "Added %d, already known %d, skipped %d.", tally.Added, tally.Known, tally.Skipped)
		if err != nil {
			return err
		}
		if tally.Skipped > 0 && tally.Added+tally.Known == 0 {
			return errors.New("no line could be imported")
		}
		return nil
	})
	cmd.Long = "Each line has text and source, and may have time, from, thread, kind, scope and expires.\n" +
		"A bad line is named and the rest are loaded. FILE may be - for stdin."
	return c.WithJSON(cmd)
}
