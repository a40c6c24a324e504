package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/bridges/terminal"
	"github.com/mull-agent/mull/bridges/terminal/send"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/app/private"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/inbox"
)

// ChatCommand returns `mull chat`.
func ChatCommand(c *cli.Call) *cobra.Command {
	var from string
	cmd := c.Command("chat", "Talk with the running agent", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		handle, err := cli.Person(from)
		if err != nil {
			return err
		}
		return chat{c, handle}.run(ctx)
	})
	cmd.Flags().StringVar(&from, "from", "", send.FromUsage)
	return cli.Local(cmd)
}

// chat is one person's conversation at a terminal. It reaches the daemon only through other commands.
type chat struct {
	*cli.Call
	handle string
}

func (c chat) run(ctx context.Context) error {
	ctx, stop := cli.UntilSignal(ctx)
	defer stop()
	status, err := c.status(ctx)
	if err != nil {
		return err
	}
	if !status.Running {
		return errors.New("mull is not running; start it with `mull run` in another terminal")
	}
	dir, err := c.Home()
	if err != nil {
		return err
	}
	style := terminal.Style{Color: c.Color, Width: c.Width, Name: status.Name}
	if cfg, err := config.Load(string(dir)); err == nil { // the daemon reports a config that has gone wrong
		style = styleOf(c.Call, cfg)
	}
	style.Now = time.Now
	history, err := c.history(ctx)
	if err != nil {
		return err
	}

	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	events, footer := make(chan event.Event), make(chan string)
	sharedLog, privateLog := c.logCommands(status.Events)
	privateDir := dir.Private(c.handle)
	go func() { end(c.follow(ctx, sharedLog, dir, strings.Clone, events)) }()
	go func() { end(c.follow(ctx, privateLog, privateDir, private.Marked, events)) }()
	go func() {
		// The chat works without a footer, and the calls above notice when the daemon stops.
		_ = c.Lines(ctx, []string{"status", "--follow"}, func(line []byte) { deliver(ctx, footer, string(line)) })
	}()
	err = terminal.Chat(ctx, terminal.ChatOptions{
		In: os.Stdin, Out: c.Stdout, Style: style, Events: events, Footer: footer, History: history,
		Greeting: fmt.Sprintf("Talking with %s as %s. Ctrl-C leaves, and %[1]s carries on.", status.Name, c.handle),
		Send: func(ctx context.Context, text string) error {
			return c.Invoke(ctx, text, io.Discard, "send", "--from", c.handle, "-")
		},
	})
	if cause := context.Cause(ctx); err == nil && !errors.Is(cause, context.Canceled) {
		return cause
	}
	return err
}

func (c chat) status(ctx context.Context) (app.Status, error) {
	var out bytes.Buffer
	err := c.Invoke(ctx, "", &out, "status", "--json")
	return event.Unpack[app.Status](out.Bytes()), err
}

// history returns what the person typed last, for the up arrow.
func (c chat) history(ctx context.Context) (typed []string, err error) {
	args := []string{
		"log", "--json", "-n", "100", "--type", "message,chat-command",
		"--conversation", inbox.TerminalConversation(c.handle),
	}
	err = c.Lines(ctx, args, func(line []byte) { typed = append(typed, event.Unpack[event.Event](line).Text) })
	return typed, err
}

// logCommands returns the commands that follow the chat, in the shared stream and in the person's private one.
func (c chat) logCommands(newest int64) (shared, inPrivate []string) {
	follow := []string{"log", "--json", "--follow", "--type", "message,chat-command,say,pass,notice"}
	start := []string{"-n", "12"}
	if !c.StdinTerminal {
		start = []string{"--range", fmt.Sprintf("%d-", newest+1)}
	}
	shared = slices.Concat(follow, start, []string{"--conversation", inbox.TerminalConversation(c.handle)})
	inPrivate = slices.Concat(follow, []string{"--private", c.handle, "--since", time.Now().Format(time.RFC3339Nano)})
	return shared, inPrivate
}

// follow passes on the events that a log command prints of the home in dir, and returns why they ended.
func (c chat) follow(
	ctx context.Context, args []string, dir home.Home, mark func(string) string, to chan<- event.Event,
) error {
	err := c.Lines(ctx, args, func(line []byte) {
		e := event.Unpack[event.Event](line)
		e.Text = mark(e.Text)
		e.Files = send.Located(dir, e)
		deliver(ctx, to, e)
	})
	if err != nil {
		return err
	}
	return errors.New("mull has stopped")
}
