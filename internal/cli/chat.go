package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/terminal"
	"github.com/mull-agent/mull/cmd/mull/app/private"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
)

func (a *app) chatCommand() *cobra.Command {
	var from string
	cmd := a.command("chat", "Talk with the running agent", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		handle, err := speaker(from)
		if err != nil {
			return err
		}
		return a.chat(ctx, handle)
	})
	cmd.Flags().StringVar(&from, "from", "", fromUsage)
	return local(cmd)
}

func (a *app) chat(ctx context.Context, handle string) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	s, err := a.askStatus(ctx)
	if err != nil {
		return err
	}
	if !s.Running {
		return errors.New("mull is not running; start it with `mull run` in another terminal")
	}
	h, err := a.home()
	if err != nil {
		return err
	}
	style := terminal.Style{Color: a.Color, Width: a.Width, Name: s.Name}
	if cfg, err := config.Load(string(h)); err == nil { // the daemon reports a config that has gone wrong
		style = a.style(cfg)
	}
	var history []string
	earlier := []string{"log", "--json", "-n", "100", "--type", "message,chat-command", "--conversation", bridges.TerminalConversation(handle)}
	if err := a.lines(ctx, earlier, func(line []byte) { history = append(history, event.Unpack[event.Event](line).Text) }); err != nil {
		return err
	}

	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	events, footer := make(chan event.Event), make(chan string)
	show := func(args []string, h home.Home, mark func(string) string) {
		end(cmp.Or(a.lines(ctx, args, func(line []byte) {
			e := event.Unpack[event.Event](line)
			e.Text, e.Files = mark(e.Text), located(h, e)
			deliver(ctx, events, e)
		}), errors.New("mull has stopped")))
	}
	shared, inPrivate := a.chatLogs(handle, s.Events)
	go show(shared, h, strings.Clone)
	go show(inPrivate, home.Home(h.Path("private/"+handle)), private.Marked)
	go func() {
		// The footer is a nicety, and the call above tells when the daemon goes.
		_ = a.lines(ctx, []string{"status", "--follow"}, func(line []byte) { deliver(ctx, footer, string(line)) })
	}()
	err = terminal.Chat(ctx, terminal.ChatOptions{
		In: os.Stdin, Out: a.Stdout, Style: style, Events: events, Footer: footer, History: history,
		Greeting: fmt.Sprintf("Talking with %s as %s. Ctrl-C leaves, and %[1]s carries on.", s.Name, handle),
		Send: func(ctx context.Context, text string) error {
			return a.call(ctx, text, io.Discard, "send", "--from", handle, "-")
		},
	})
	if cause := context.Cause(ctx); err == nil && !errors.Is(cause, context.Canceled) {
		return cause
	}
	return err
}

// chatLogs returns the commands that follow a person's chat, in the shared stream and in their private one.
func (a *app) chatLogs(handle string, newest int64) (shared, inPrivate []string) {
	follow := []string{"log", "--json", "--follow", "--type", "message,chat-command,say,pass,notice"}
	start := []string{"-n", "12"}
	if !a.StdinTerminal {
		start = []string{"--range", fmt.Sprintf("%d-", newest+1)}
	}
	shared = slices.Concat(follow, start, []string{"--conversation", bridges.TerminalConversation(handle)})
	return shared, slices.Concat(follow, []string{"--private", handle, "--since", time.Now().Format(time.RFC3339Nano)})
}

// askStatus is mull status, for a local command.
func (a *app) askStatus(ctx context.Context) (kernel.Status, error) {
	var out bytes.Buffer
	err := a.call(ctx, "", &out, "status", "--json")
	return event.Unpack[kernel.Status](out.Bytes()), err
}

// lines runs a command, and hands each line of its output to use.
func (a *app) lines(ctx context.Context, args []string, use func([]byte)) error {
	r, w := io.Pipe()
	go func() { w.CloseWithError(a.call(ctx, "", w, args...)) }()
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, 8*stream.MaxText)
	for scanner.Scan() {
		use(scanner.Bytes())
	}
	return errors.Join(scanner.Err(), r.Close())
}

func deliver[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}
