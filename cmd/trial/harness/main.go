// Harness is mull with the shortest list of parts: enough to hear a message in the
// terminal, call a model, run a block in Docker and answer. It proves that all the
// rest can be taken out, and `make size` counts what it links.
//
// It has two commands, `run` and `send`, and takes mull's own config.toml.
package main

import (
	"context"
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/bridges/terminal/send"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/openai"
	"github.com/mull-agent/mull/loop"
	"github.com/mull-agent/mull/loop/reply"
	"github.com/mull-agent/mull/memory/life"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/docker"
	"github.com/mull-agent/mull/sandbox/guest"
	"github.com/mull-agent/mull/thinkers"
)

func main() {
	args := os.Args[1:]
	if len(args) == 1 && args[0] == "guest" {
		if err := guest.Main(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(cli.Main(context.Background(), args, cli.Program{
		Getenv:   os.Getenv,
		Commands: new(harness).Commands,
		Open:     func(ctx context.Context, o cli.Opening) (cli.Target, error) { return open(ctx, o) },
	}))
}

// harness is an open home.
type harness struct {
	k   *kernel.Kernel
	box sandbox.Sandbox
}

// parts is the shortest list.
func (h *harness) parts(k *kernel.Kernel) []kernel.Part {
	h.k = k
	serveAgent := func(ctx context.Context, conn net.Conn) { cli.Serve(ctx, h, conn, false) }
	h.box = sandbox.New(sandbox.SpecOf(k, nil), sandbox.HostOf(k, serveAgent, nil), map[string]sandbox.Backend{"docker": docker.New()})

	noHistory := func(string, func([]byte) bool) bool { return false }
	library := thinkers.NewLibrary(k, h.box, noHistory)
	branch := loop.MindBranch(k, loop.MindOptions{
		Thinker: event.Mind, Instructions: library.Instructions, Life: life.New(k.Stream), Box: h.box, Speaker: loop.NewSpeaker(k),
	})
	return []kernel.Part{
		sandbox.Part(h.box),
		loop.NewMind(k, branch, nil, loop.NoDuties{}).Part(),
	}
}

func open(ctx context.Context, o cli.Opening) (*harness, error) {
	dial := func(m config.Model, key string) model.Client { return openai.New(m, key) }
	settings, err := kernel.LoadSettings(kernel.SettingsSource{Home: o.Home, Getenv: os.Getenv, Dial: dial, Clock: clock.System{}})
	if err != nil {
		return nil, err
	}
	h := new(harness)
	_, err = kernel.Open(ctx, kernel.Options{Home: o.Home, Settings: settings, Print: o.Print, StripReasoning: reply.Strip}, h.parts)
	return h, err
}

// Core implements cli.Target.
func (h *harness) Core() *kernel.Kernel { return h.k }

// Commands implements cli.Target.
func (h *harness) Commands(c *cli.Call) []cli.Group {
	route := func(context.Context, *inbox.Incoming) (send.Destination, error) {
		return send.Destination{Kernel: h.k, Door: h.k.Door(h.box.Info().Desk)}, nil
	}
	return []cli.Group{{Title: "Commands", Commands: []*cobra.Command{runCommand(c), send.Command(c, route)}}}
}

func runCommand(c *cli.Call) *cobra.Command {
	return cli.Local(c.Command("run", "Think until a signal comes", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		ctx, stop := cli.UntilSignal(ctx)
		defer stop()
		dir, err := c.Home()
		if err != nil {
			return err
		}
		return cli.Hold(ctx, c.Opening(dir), open, func(h *harness, serve func()) error {
			wait := h.k.Start(ctx)
			serve()
			c.Note("awake")
			wait()
			return nil
		})
	}))
}
