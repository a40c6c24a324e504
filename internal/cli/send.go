package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/cmd/mull/app/private"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/kernel"
)

const fromUsage = "speak as this member, in a conversation of their own (default: the owner)"

func speaker(name string) (string, error) {
	handle, err := bridges.Handle(cmp.Or(name, event.Owner))
	if err != nil {
		return "", usageError{err}
	}
	return handle, nil
}

// sent is what send prints. With --wait it also has the answer.
type sent struct {
	kernel.Receipt
	Answer string `json:"answer,omitempty"`
}

// sendFlags are those of mull send.
type sendFlags struct {
	from, id string
	paths    []string
	wait     bool
}

func (a *app) sendCommand() *cobra.Command {
	var f sendFlags
	cmd := a.command("send [TEXT]", "Send a message; with no TEXT, stdin is the message", cobra.ArbitraryArgs, func(ctx context.Context, args []string) error {
		return a.send(ctx, f, args)
	})
	cmd.Flags().StringVar(&f.from, "from", "", fromUsage)
	cmd.Flags().StringVar(&f.id, "id", "", "store the message only once, however often it is sent with this `ID`")
	cmd.Flags().StringArrayVar(&f.paths, "file", nil, "attach the file at this `PATH`; may be repeated")
	cmd.Flags().BoolVar(&f.wait, "wait", false, "wait for the answer, and print it")
	return a.withJSON(cmd)
}

func (a *app) send(ctx context.Context, f sendFlags, args []string) error {
	handle, err := speaker(f.from)
	if err != nil {
		return err
	}
	m := bridges.FromTerminal(handle, "")
	m.Welcome = bridges.Welcome
	if f.id != "" {
		m.Key = m.Conversation + ":" + f.id
	}
	if len(args) > 0 || len(f.paths) == 0 {
		if m.Text, err = a.words(args, bridges.MaxMessage); err != nil {
			return err
		}
	}
	var files []bridges.Attachment
	for _, path := range f.paths {
		files = append(files, a.attachment(path))
	}
	k, err := a.k.Door(ctx, &m)
	if err != nil {
		return err
	}
	a.k = k // from here on, a seq is of that kernel's stream
	known := k.Inbox.Knows(handle)
	seq, err := k.Take(ctx, m, files)
	switch {
	case errors.Is(err, bridges.ErrRefused):
		return usageError{err}
	case err != nil:
		return fmt.Errorf("the message was not taken: %w", err)
	case a.StdoutTerminal && !known && handle != event.Owner && k.Inbox.Knows(handle):
		a.note("%s", m.Welcome)
	}
	if f.wait {
		return a.awaitAnswer(ctx, seq)
	}
	if !a.json && !k.Running() && !k.Inbox.IsCommand(m.Text) {
		a.note("mull is not running; it will answer once you start it with `mull run`.")
	}
	return one(a, a.sent(seq, ""), "%d", seq)
}

func (a *app) sent(seq int64, answer string) sent {
	return sent{kernel.Receipt{Seq: seq, Private: a.k.Shared != nil}, answer}
}

// printReply marks one that comes from a private conversation.
func (a *app) printReply(seq int64, answer string) error {
	shown := answer
	if a.k.Shared != nil {
		shown = private.Marked(answer)
	}
	return one(a, a.sent(seq, answer), "%s", shown)
}

// attachment is a file on the caller's side.
func (a *app) attachment(path string) bridges.Attachment {
	return bridges.Attachment{Name: path, Fetch: func(ctx context.Context, to io.Writer) error {
		file, err := a.Open(ctx, path)
		if err == nil {
			_, err = io.Copy(to, file)
			err = errors.Join(err, file.Close())
		}
		if err != nil {
			return bridges.Final(err)
		}
		return nil
	}}
}

// commandReply prints the notice that answered a chat command, after any decision that the command put.
func (a *app) commandReply(command event.Event) error {
	for e, err := range a.k.Stream.Scan(command.Seq + 1) {
		switch {
		case err != nil:
			return err
		case e.Type == event.Notice && slices.Contains(e.Re, command.Seq):
			return a.printReply(command.Seq, e.Text)
		case decision.In(e) != 0 && e.Conversation == command.Conversation:
			a.note("%s", e.Text)
		}
	}
	return fmt.Errorf("command %d was cut short, and its outcome is unknown", command.Seq)
}

func (a *app) awaitAnswer(ctx context.Context, seq int64) error {
	if asked, err := a.k.Stream.Get(seq); err != nil {
		return err
	} else if asked.Type == bridges.ChatCommand {
		return a.commandReply(asked)
	}
	if err := a.needDaemon(fmt.Sprintf("to have message %d answered", seq)); err != nil {
		return err
	}
	for e, err := range a.k.Stream.Follow(ctx, seq+1) {
		switch {
		case err != nil:
			return err
		case !slices.Contains(e.Re, seq):
		case e.Type == event.Say:
			for _, f := range located(a.k.Home, e) {
				a.note("file: %s at %s", f.Name, f.Path)
			}
			return a.printReply(seq, e.Text)
		case e.Type == event.Notice:
			a.note("%s", e.Text)
		case e.Type == event.Pass && e.Data == nil:
			if a.json {
				return printJSON(a.Stdout, a.sent(seq, ""))
			}
			a.note("%s read it, and had nothing to say.", a.k.Config().Name)
			return nil
		}
	}
	return fmt.Errorf("mull stopped; message %d is kept, and will be answered when it runs again", seq)
}

// located gives each file of a say the path at which a person on this machine finds it.
func located(h home.Home, e event.Event) []event.File {
	files := slices.Clone(e.Files)
	for i, f := range files {
		if e.Type == event.Say && f.Blob != "" {
			files[i].Path = h.Path("stream/blobs/" + f.Blob)
		}
	}
	return files
}
