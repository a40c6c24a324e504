// Package admin holds the commands that are about a home as a whole: making it,
// running it, reading its stream, and checking it.
package admin

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/bridges/terminal"
	"github.com/mull-agent/mull/cmd/mull/admin/autostart"
	"github.com/mull-agent/mull/cmd/mull/admin/setup"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/home"
)

// commands serves the Local commands, which open a home themselves if they need one.
type commands struct {
	*cli.Call
	opts app.Options
}

// RunCommand returns `mull run`.
func RunCommand(call *cli.Call, opts app.Options) *cobra.Command {
	c := commands{call, opts}
	var quiet bool
	const short = "Run the agent, and show its stream as it happens"
	cmd := c.Command("run", short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return c.run(ctx, quiet)
	})
	cmd.Flags().BoolVar(&quiet, "quiet", false, "print only problems, not the stream")
	return cli.Local(cmd)
}

func (c commands) run(ctx context.Context, quiet bool) error {
	dir, err := c.Home()
	if err != nil {
		return err
	}
	if cli.Exists(dir) != nil && c.StdinTerminal {
		if err := c.setUp(ctx, setup.Options{}); err != nil {
			return err
		}
	}
	return c.daemon(ctx, !quiet, func(ctx context.Context, h *app.Home, view liveView) error {
		c.Note("%s is awake, in %s. Talk to it with `mull chat` in another terminal; Ctrl-C stops it.",
			h.Config().Name, h.Home)
		if !quiet {
			// A terminal that has gone away is no reason to stop thinking.
			style := styleOf(c.Call, h.Config())
			h.Report(terminal.Watch(ctx, c.Stdout, c.StdoutTerminal, style, view.events, view.footer))
		}
		<-ctx.Done()
		return nil
	})
}

func styleOf(c *cli.Call, cfg *config.Config) terminal.Style {
	return terminal.Style{Color: c.Color, Width: c.Width, Name: cfg.Name, Location: cfg.Location}
}

// A foreground is what the daemon's own terminal does while the home runs.
type foreground func(context.Context, *app.Home, liveView) error

// daemon runs the home for as long as front does, or until a signal.
// If watched is set, front must read the view.
func (c commands) daemon(ctx context.Context, watched bool, front foreground) (err error) {
	restarting, stopListening := signal.NotifyContext(context.Background(), restartSignal)
	defer stopListening()
	defer func() {
		if err == nil && restarting.Err() != nil {
			err = runAgain()
		}
	}()
	ctx, stop := cli.UntilSignal(ctx)
	defer stop()
	context.AfterFunc(restarting, stop)
	signal.Ignore(syscall.SIGPIPE)
	dir, err := c.Home()
	if err != nil {
		return err
	}
	held, err := cli.Lock(dir, home.Daemon)
	if errors.Is(err, home.ErrLocked) {
		return fmt.Errorf("mull is already running in %s; talk to it with `mull chat`, or end it with `mull stop`", dir)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, held.Close()) }()

	view := liveView{events: make(chan event.Event, queuedEvents), footer: make(chan string)}
	opening := c.Opening(dir)
	if watched && c.StdoutTerminal {
		opening.Note = view.printOr(noteLabel, opening.Print)
		opening.Print = view.printOr(event.Error, opening.Print)
	}
	err = c.WhileLocked(ctx, func() error {
		return cli.Hold(ctx, opening, c.opts.Open, func(h *app.Home, serve func()) error {
			if err := h.Check(); err != nil {
				return err
			}
			from := h.Stream.Last() + 1
			wait := h.Start(ctx)
			defer wait()
			defer stop()
			serve()
			h.Report(noteStart(dir))
			go func() { h.Report(autostart.Watchdog(ctx, h.Health.Alive)) }()
			if watched {
				go view.fill(ctx, h, from, c.StdoutTerminal)
			}
			return front(ctx, h, view)
		})
	})
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
