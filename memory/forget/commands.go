package forget

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory"
)

type commands struct {
	*cli.Call
	eraser *Eraser
}

// Commands returns forget and ask-forget, which belong below `mull mem`.
func Commands(call *cli.Call, eraser *Eraser) []*cobra.Command {
	c := commands{call, eraser}
	return []*cobra.Command{c.forgetCommand(), c.askCommand()}
}

func (c commands) forgetCommand() *cobra.Command {
	var r Request
	var dry bool
	const use, short = "forget ID --reason TEXT", "Erase a memory, its source and quotations of it, for good"
	cmd := c.Command(use, short, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		r.ID = args[0]
		if strings.TrimSpace(r.Reason) == "" && !dry {
			return cli.Usagef("say why with --reason; it is all that stays")
		}
		if dry {
			plan, err := c.eraser.Preview(ctx, r)
			if err != nil {
				return err
			}
			return c.One(plan, "This would erase:\n%s", describePlan(plan))
		}
		if c.StdinTerminal {
			// A memory that has gone may be one whose erasure was cut short, which Forget finishes.
			if err := c.confirm(ctx, r); err != nil && !errors.Is(err, memory.ErrUnknown) {
				return err
			}
		}
		plan, err := c.eraser.Forget(ctx, r)
		if err != nil {
			return err
		}
		return c.One(plan, "Erased:\n%s", describePlan(plan))
	})
	cmd.Long = "ID is a memory, or event:SEQ. On a terminal it shows what will go, and asks. It cannot reach\n" +
		"backups, chat services, model providers, other files on the desk, or the same thing in other words."
	cmd.Flags().StringVar(&r.Reason, "reason", "", "why, for the tombstone")
	cmd.Flags().StringArrayVar(&r.Also, "also", nil, "a word or phrase to erase wherever it occurs, such as a name")
	cmd.Flags().BoolVar(&dry, "dry-run", false, "only show what would go")
	return c.WithJSON(cmd)
}

// confirm shows what would go, and returns an error unless the owner agrees.
func (c commands) confirm(ctx context.Context, r Request) error {
	const longestAnswer = 100
	plan, err := c.eraser.Preview(ctx, r)
	if err != nil {
		return err
	}
	words, err := c.eraser.Words(plan.ID)
	if err != nil {
		return err
	}
	c.Note("%s says: %s\nThis will erase:\n%s\nIt cannot be undone. Go ahead? [y/N]",
		plan.ID, words, describePlan(plan))
	answer, err := bufio.NewReader(io.LimitReader(c.Stdin, longestAnswer)).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer == "y" || answer == "yes" {
		return nil
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return errors.New("nothing was erased")
}

// describePlan names every file, however many there are. Only the lists of events and words are cut.
func describePlan(plan Plan) string {
	const width = 400
	var lines []string
	add := func(n int, format string, args ...any) {
		if n > 0 {
			lines = append(lines, "  "+text.Line(fmt.Sprintf(format, args...), width))
		}
	}
	ids := func(seqs []int64) string { return strings.Trim(fmt.Sprint(seqs), "[]") }
	add(int(plan.Source), "the text and attachments of event %d", plan.Source)
	add(len(plan.Quotations), "quotations in %s: %s", text.Count(len(plan.Quotations), "event"), ids(plan.Quotations))
	add(len(plan.Summaries), "the summaries %s", ids(plan.Summaries))
	for _, change := range fileChanges(plan) {
		lines = append(lines, "  "+change)
	}
	lines = append(lines, "  whatever the index holds of these")
	lines = append(lines, whatStays(plan)...)
	if len(plan.Unreached) > 0 {
		lines = append(lines, "These may still hold it, until you remove them or they are rotated out: "+
			strings.Join(plan.Unreached, ", "))
	}
	return strings.Join(lines, "\n")
}

// longestPath is as long as a path can be, so that text.Line cuts none.
const longestPath = 4096

// fileChanges has a line for each file that changes, now or in the history.
func fileChanges(plan Plan) (lines []string) {
	for _, name := range plan.Removed {
		lines = append(lines, "the file "+text.Line(name, longestPath))
	}
	for _, name := range plan.Redacted {
		lines = append(lines, "quotations in "+text.Line(name, longestPath))
	}
	for _, name := range plan.History {
		if !slices.Contains(plan.Removed, name) && !slices.Contains(plan.Redacted, name) {
			lines = append(lines, "quotations in past versions of "+text.Line(name, longestPath))
		}
	}
	return lines
}

func whatStays(plan Plan) (lines []string) {
	const width = 2000
	if len(plan.Kept) > 0 {
		lines = append(lines, "These words have other uses, being common or older than the source, "+
			"so they stay elsewhere unless --also names them: "+text.Line(strings.Join(plan.Kept, ", "), width))
	}
	if len(plan.Earlier) > 0 {
		lines = append(lines, "They were already in "+text.Line(strings.Join(plan.Earlier, ", "), width)+".")
	}
	for _, missed := range slices.Concat(plan.Missed, plan.Unsearched) {
		lines = append(lines, "Not reached: "+text.Line(missed, longestPath))
	}
	return lines
}

func (c commands) askCommand() *cobra.Command {
	var reason string
	const use, short = "ask-forget ID --reason TEXT", "Ask the owner to erase a memory or an event"
	cmd := c.Command(use, short, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		if strings.TrimSpace(reason) == "" {
			return cli.Usagef("say why with --reason")
		}
		id, err := c.eraser.Ask(ctx, args[0], reason, c.Kernel.Config().Name, c.Caller.Cause)
		if err != nil {
			return err
		}
		return c.Printf("The owner has been asked, in decision %d. Their answer will come as an observation.", id)
	})
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the owner to read")
	return cli.ForAgent(cmd)
}

// chatForget takes an id and a reason, or else words by which to find the id.
func (x *Eraser) chatForget(ctx context.Context, m inbox.Incoming, args string) (string, error) {
	id, reason, _ := strings.Cut(args, " ")
	if id == "" {
		return "Write /forget and a few words of what I should forget, and I will show what I find.", nil
	}
	_, err := x.Ask(ctx, id, reason, m.From, AskedBy(m.From))
	if errors.Is(err, memory.ErrUnknown) {
		return x.suggest(ctx, args, m.From)
	}
	return "I have asked the owner to approve that.", err
}

// suggest lists the /forget commands for whatever matches some words.
func (x *Eraser) suggest(ctx context.Context, words, reader string) (string, error) {
	const maxResults, tokensEach = 3, 200
	question := memory.Question{Text: words, Limit: maxResults}
	answer, err := x.recaller.Store.Recall(ctx, question, x.recaller.KernelWorld())
	if err != nil || len(answer.Offered()) == 0 {
		return "I find nothing like that.", err
	}
	found := []string{"This is what I find."}
	for _, m := range answer.Offered() {
		var printed strings.Builder
		if err := m.Text.Print(&printed); err != nil {
			return "", err
		}
		quoted := strings.Join(strings.Fields(text.Clip(printed.String(), tokensEach)), " ")
		found = append(found, fmt.Sprintf("%s:\n> %s\n\nTo have that erased, send `/forget %s`, and add why.",
			x.whoAndWhen(m.From, m.Time, reader), quoted, m.ID))
	}
	return strings.Join(found, "\n\n"), nil
}

// whoAndWhen names a memory or an event as a person would know it.
func (x *Eraser) whoAndWhen(from string, when time.Time, reader string) string {
	if from == "" {
		return "My own record (" + x.k.When(when, reader) + ")"
	}
	return "Words from " + event.Person(from) + " (" + x.k.When(when, reader) + ")"
}
