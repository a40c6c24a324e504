// Package send is `mull send`, which stores a message that is typed in a terminal.
package send

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/retry"
)

// FromUsage is the help of the flag --from.
const FromUsage = "speak as this member, in a conversation of their own (default: the owner)"

// Route picks the home in which a message is stored, and may rewrite the message.
type Route func(context.Context, *inbox.Incoming) (Destination, error)

// Destination is the home that takes a message.
type Destination struct {
	Kernel *kernel.Kernel
	Door   inbox.Door
	// Private is set for the sender's private home.
	Private bool
	// Mark, if set, marks an answer from that home before it is shown.
	Mark func(string) string
}

// Receipt says where a message was stored.
type Receipt struct {
	Seq int64 `json:"seq"`
	// Private is set when Seq is of the sender's private stream.
	Private bool `json:"private,omitempty"`
}

// result is what --json prints. With --wait it has the answer.
type result struct {
	Receipt
	Answer string `json:"answer,omitempty"`
}

type command struct {
	*cli.Call
	route Route

	from, id string
	paths    []string
	wait     bool
}

// Command returns `mull send`.
func Command(call *cli.Call, route Route) *cobra.Command {
	c := &command{Call: call, route: route}
	cmd := c.Command("send [TEXT]", "Send a message; with no TEXT, stdin is the message", cobra.ArbitraryArgs, c.send)
	cmd.Flags().StringVar(&c.from, "from", "", FromUsage)
	cmd.Flags().StringVar(&c.id, "id", "", "store the message only once, however often it is sent with this `ID`")
	cmd.Flags().StringArrayVar(&c.paths, "file", nil, "attach the file at this `PATH`; may be repeated")
	cmd.Flags().BoolVar(&c.wait, "wait", false, "wait for the answer, and print it")
	return c.WithJSON(cmd)
}

func (c *command) send(ctx context.Context, args []string) error {
	m, err := c.message(args)
	if err != nil {
		return err
	}
	handle := m.From
	to, err := c.route(ctx, &m)
	if err != nil {
		return err
	}
	wasKnown := to.Kernel.Inbox.Knows(handle)
	seq, err := to.Door.Take(ctx, m, c.attachments())
	switch {
	case errors.Is(err, inbox.ErrRefused):
		return cli.Usage(err)
	case err != nil:
		return fmt.Errorf("the message was not taken: %w", err)
	case c.StdoutTerminal && !wasKnown && handle != event.Owner && to.Kernel.Inbox.Knows(handle):
		c.Note("%s", m.Welcome)
	}
	if c.wait {
		return c.awaitAnswer(ctx, to, seq)
	}
	if !c.JSON && !c.Kernel.Running() && !to.Kernel.Inbox.IsCommand(m.Text) {
		c.Note("mull is not running; it will answer once you start it with `mull run`.")
	}
	return c.One(to.result(seq, ""), "%d", seq)
}

// message makes the message from the command line. With files and no TEXT, it does not read stdin.
func (c *command) message(args []string) (inbox.Incoming, error) {
	handle, err := cli.Person(c.from)
	if err != nil {
		return inbox.Incoming{}, err
	}
	m := inbox.FromTerminal(handle, "")
	m.Welcome = inbox.Welcome
	m.Attached = len(c.paths) > 0
	if c.id != "" {
		m.Key = m.Conversation + ":" + c.id
	}
	if len(args) > 0 || len(c.paths) == 0 {
		m.Text, err = c.Text(args, inbox.MaxMessage)
	}
	return m, err
}

// attachments are read on the caller's side.
func (c *command) attachments() (all []inbox.Attachment) {
	for _, path := range c.paths {
		fetch := func(ctx context.Context, to io.Writer) error {
			if err := c.copyFile(ctx, path, to); err != nil {
				return retry.Final(err)
			}
			return nil
		}
		all = append(all, inbox.Attachment{Name: path, Fetch: fetch})
	}
	return all
}

func (c *command) copyFile(ctx context.Context, path string, to io.Writer) error {
	file, err := c.Open(ctx, path)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, file)
	return errors.Join(err, file.Close())
}

func (c *command) awaitAnswer(ctx context.Context, to Destination, seq int64) error {
	asked, err := to.Kernel.Stream.Get(seq)
	if err != nil {
		return err
	}
	if asked.Type == inbox.ChatCommand {
		return c.printCommandReply(to, asked)
	}
	if err := c.NeedDaemon(fmt.Sprintf("to have message %d answered", seq)); err != nil {
		return err
	}
	for e, err := range to.Kernel.Stream.Follow(ctx, seq+1) {
		switch {
		case err != nil:
			return err
		case !slices.Contains(e.Re, seq):
		case e.Type == event.Say:
			for _, f := range Located(to.Kernel.Home, e) {
				c.Note("file: %s at %s", f.Name, f.Path)
			}
			return c.printReply(to, seq, e.Text)
		case e.Type == event.Notice:
			c.Note("%s", e.Text)
		case e.Type == event.Pass && e.Data == nil: // a pass with Data only puts the message off
			if c.JSON {
				return c.PrintJSON(to.result(seq, ""))
			}
			c.Note("%s read it, and had nothing to say.", to.Kernel.Config().Name)
			return nil
		}
	}
	return fmt.Errorf("mull stopped; message %d is kept, and will be answered when it runs again", seq)
}

// printCommandReply prints the notice that answered a chat command, after any decision that the command put.
func (c *command) printCommandReply(to Destination, typed event.Event) error {
	for e, err := range to.Kernel.Stream.Scan(typed.Seq + 1) {
		switch {
		case err != nil:
			return err
		case e.Type == event.Notice && slices.Contains(e.Re, typed.Seq):
			return c.printReply(to, typed.Seq, e.Text)
		case decision.In(e) != 0 && e.Conversation == typed.Conversation:
			c.Note("%s", e.Text)
		}
	}
	return fmt.Errorf("command %d was cut short, and its outcome is unknown", typed.Seq)
}

func (c *command) printReply(to Destination, seq int64, answer string) error {
	shown := answer
	if to.Mark != nil {
		shown = to.Mark(answer)
	}
	return c.One(to.result(seq, answer), "%s", shown)
}

func (d Destination) result(seq int64, answer string) result {
	return result{Receipt{Seq: seq, Private: d.Private}, answer}
}

// Located gives each file of a say the path at which a person on this machine finds it.
func Located(h home.Home, e event.Event) []event.File {
	files := slices.Clone(e.Files)
	for i, f := range files {
		if e.Type == event.Say && f.Blob != "" {
			files[i].Path = h.Path("stream/blobs/" + f.Blob)
		}
	}
	return files
}
