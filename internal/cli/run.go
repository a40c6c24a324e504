package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/bridges/terminal"
	"github.com/mull-agent/mull/cmd/mull/admin/autostart"
	"github.com/mull-agent/mull/cmd/mull/admin/setup"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/kernel"
)

func (a *app) initCommand() *cobra.Command {
	var o setup.Options
	cmd := a.command("init", "Set up an agent: its name, its model and its budget", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return a.setUp(ctx, o)
	})
	flags := cmd.Flags()
	flags.StringVar(&o.Name, "name", "", "the agent's name")
	flags.StringVar(&o.Timezone, "timezone", "", "a time zone, such as Europe/Berlin")
	flags.StringVar(&o.Provider, "provider", "", "openai, anthropic, openrouter, gemini, xai, glm, deepseek, ollama or llamacpp")
	flags.StringVar(&o.BaseURL, "base-url", "", "the address of an OpenAI-compatible server")
	flags.StringVar(&o.Model, "model", "", "the model's name")
	flags.StringVar(&o.KeyEnv, "key-env", "", "the variable that holds the key")
	flags.StringVar(&o.DailyUSD, "daily-usd", "", "the most to spend in a day")
	flags.StringVar(&o.InputPrice, "input-price", "", "USD per million input tokens")
	flags.StringVar(&o.CachedPrice, "cached-price", "", "USD per million cached tokens")
	flags.StringVar(&o.OutputPrice, "output-price", "", "USD per million output tokens")
	flags.StringVar(&o.ContextTokens, "context-tokens", "", "the model's window")
	flags.BoolVar(&o.Force, "force", false, "replace an existing config.toml")
	flags.BoolVar(&o.SkipTest, "skip-test", false, "make no test call")
	return local(cmd)
}

func (a *app) setUp(ctx context.Context, o setup.Options) error {
	h, err := a.home()
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	o.Home, o.In, o.Out, o.Interactive, o.Getenv, o.Dial = string(h), a.Stdin, a.Stderr, a.StdinTerminal, a.opts.Getenv, a.opts.Dial
	return setup.Init(ctx, o)
}

// untilSignal ends a context at the first signal to stop. A second one ends the process.
func untilSignal(ctx context.Context) (context.Context, func()) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func (a *app) runCommand() *cobra.Command {
	var quiet bool
	cmd := a.command("run", "Run the agent, and show its stream as it happens", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		h, err := a.home()
		if err != nil {
			return err
		}
		if exists(h) != nil && a.StdinTerminal {
			if err := a.setUp(ctx, setup.Options{}); err != nil {
				return err
			}
		}
		return a.daemon(ctx, func(ctx context.Context, k *kernel.Kernel, view liveView) error {
			a.note("%s is awake, in %s. Talk to it with `mull chat` in another terminal; Ctrl-C stops it.", k.Config().Name, k.Home)
			if !quiet {
				// A terminal that has gone away is no reason to stop thinking.
				k.Stream.Report(terminal.Watch(ctx, a.Stdout, a.StdoutTerminal, a.style(k.Config()), view.events, view.footer))
			}
			<-ctx.Done()
			return nil
		}, !quiet)
	})
	cmd.Flags().BoolVar(&quiet, "quiet", false, "print only problems, not the stream")
	return local(cmd)
}

// liveView is the stream as it happens, and a line that says what the mind is doing.
type liveView struct {
	events chan event.Event
	footer chan string
}

// daemon runs the home's kernel for as long as front does, or until a signal.
// If watched is set, front must read the view.
func (a *app) daemon(ctx context.Context, front func(context.Context, *kernel.Kernel, liveView) error, watched bool) (err error) {
	ctx, stop := untilSignal(ctx)
	defer stop()
	signal.Ignore(syscall.SIGPIPE)
	h, err := a.home()
	if err != nil {
		return err
	}
	held, err := lock(h, home.Daemon)
	if errors.Is(err, home.ErrLocked) {
		return fmt.Errorf("mull is already running in %s; talk to it with `mull chat`, or stop it first", h)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, held.Close()) }()

	view := liveView{make(chan event.Event, 64), make(chan string)}
	err = a.await(ctx, func() error {
		a.opts.Log = a.logTo(view, watched && a.StdoutTerminal)
		return a.hold(ctx, h, func(k *kernel.Kernel, serve func()) error {
			if err := k.Check(); err != nil {
				return err
			}
			from := k.Stream.Last() + 1
			wait := k.Start(ctx)
			defer wait()
			defer stop()
			serve()
			go func() { k.Stream.Report(autostart.Watchdog(ctx, k.Alive)) }()
			if watched {
				go view.fill(ctx, k, from, a.StdoutTerminal)
			}
			return front(ctx, k, view)
		})
	})
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// logTo shows problems among the events on a screen, where stderr would break up the view.
func (a *app) logTo(view liveView, onScreen bool) func(string) {
	return func(line string) {
		if onScreen {
			select {
			case view.events <- event.Event{Type: event.Error, Actor: event.Kernel, Branch: event.Mind, Time: time.Now(), Text: line}:
				return
			default:
			}
		}
		a.note("mull: %s", line)
	}
}

func (v liveView) fill(ctx context.Context, k *kernel.Kernel, from int64, everyChange bool) {
	go func() {
		for line := range k.Headlines(ctx, everyChange) {
			deliver(ctx, v.footer, line)
		}
	}()
	skip := kernel.Bookkeeping()
	for e, err := range k.Stream.Follow(ctx, from) {
		if k.Stream.Report(err); err == nil && !slices.Contains(skip, e.Type) {
			deliver(ctx, v.events, e)
		}
	}
}

func (a *app) versionCommand() *cobra.Command {
	return a.withJSON(local(a.command("version", "Print this build's version", cobra.NoArgs, func(context.Context, []string) error {
		v := kernel.Version()
		return one(a, v, "mull %s (%s, %s, stream format %d)", v.Version, v.Go, v.Platform, v.Format)
	})))
}
