package unprompted

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
)

const (
	nothingHeld = "No message is held back."
	mayGoNow    = "the agent has yet to send or drop it"
)

// Command returns `mull held`.
func Command(c *cli.Call, l *Limits) *cobra.Command {
	list := func(context.Context, []string) error {
		held, err := l.List()
		if err != nil {
			return err
		}
		return cli.List(c, held, nothingHeld, "ID\tTO\tWRITTEN\tWAITS BECAUSE\tTEXT", func(w Waiting) []string {
			return []string{strconv.FormatInt(w.ID, 10), w.To, c.When(w.Time), cmp.Or(w.Why, mayGoNow), w.summary()}
		})
	}
	each := func(do func(kernel.Caller, int64) error, done string) cli.Body {
		return func(_ context.Context, args []string) error {
			for _, word := range args {
				id, err := cli.ParseID(word)
				if err != nil {
					return err
				}
				if err := c.Did(do(c.Caller, id), fmt.Sprintf("%s %d.", done, id)); err != nil {
					return err
				}
			}
			return nil
		}
	}
	cmd := c.Command("held", "Show the messages that wait for quiet hours to end, or for a new day", cobra.NoArgs, list)
	cmd.Long = "Show the messages that nobody asked for, and that wait for quiet hours to end or for a new day.\n" +
		"`mull log --range ID --full` shows the whole of one."
	cmd.AddCommand(
		cli.ForAgent(c.Command("send ID...", "Send held messages; the owner may do so at any hour",
			cobra.MinimumNArgs(1), each(l.Send, "Sent"))),
		cli.ForAgent(c.Command("drop ID...", "Give up held messages", cobra.MinimumNArgs(1), each(l.Drop, "Dropped"))),
	)
	return c.WithJSON(cli.ForAgent(cmd))
}

func (l *Limits) chatCommand() inbox.Command {
	return inbox.Command{
		Name: "held", OwnerOnly: true, Run: l.runInChat,
		Help: "see the messages that I am holding back; `/held send 12` sends one, and `/held drop 12` discards it",
	}
}

func (l *Limits) runInChat(_ context.Context, _ inbox.Incoming, args string) (string, error) {
	if args == "" {
		return l.listInChat()
	}
	var verb string
	var id int64
	if _, err := fmt.Sscan(args, &verb, &id); err == nil {
		switch verb {
		case "send":
			return "Sent.", l.Send(kernel.TheOwner(), id)
		case "drop":
			return "Dropped.", l.Drop(kernel.TheOwner(), id)
		}
	}
	return "", errors.New("write `!held`, `!held send NUMBER` or `!held drop NUMBER`")
}

func (l *Limits) listInChat() (string, error) {
	const width = 300
	held, err := l.List()
	var lines []string
	for _, w := range held {
		why := cmp.Or(w.Why, "I have yet to send or drop it")
		lines = append(lines, fmt.Sprintf("%d, to %s (%s): %s", w.ID, w.To, why, text.Line(w.summary(), width)))
	}
	return inbox.Bullets(lines, nothingHeld), err
}
