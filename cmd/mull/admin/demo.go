package admin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/bridges/terminal"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/app/upkeep"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/model/demo"
)

const demoConfig = `name = "demo"

[[model]]
provider = "demo"
name = "scripted"
`

const demoGreeting = `This is a demo. The model is a script, and everything else is real.
In a moment a file will be left on the agent's desk, and nobody will tell it.
Watch for a minute, or type a message. Ctrl-C leaves.
`

// DemoCommand returns `mull demo`.
func DemoCommand(call *cli.Call, opts app.Options) *cobra.Command {
	c := commands{call, opts}
	const short = "Try mull with no key: a scripted model on the real loop, sandbox and stream"
	return cli.Local(c.Command("demo", short, cobra.NoArgs, c.demo))
}

func (c commands) demo(ctx context.Context, _ []string) (err error) {
	if c.HomeFlag, err = demoHome(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(c.HomeFlag)) }()
	if err := c.prepareDemo(ctx); err != nil {
		return err
	}
	if err := c.daemon(ctx, true, c.demoChat); err != nil {
		return err
	}
	c.Note("\nThat was a script. To start a real agent, with an API key or a local model:\n\n"+
		"  %[1]s init\n  %[1]s run", os.Args[0])
	return nil
}

// demoHome prefers the user's cache, since Docker on a Mac may see nothing outside their home folder.
func demoHome() (string, error) {
	if cache, err := os.UserCacheDir(); err == nil {
		if dir, err := upkeep.Scratch(filepath.Join(cache, "mull")); err == nil {
			return dir, nil
		}
	}
	return os.MkdirTemp("", "mull-demo-")
}

func (c commands) demoChat(ctx context.Context, h *app.Home, view liveView) error {
	ctx, stop := context.WithCancel(ctx)
	var leaving sync.WaitGroup
	defer leaving.Wait() // or the sample could be written while the home is being removed
	defer stop()
	leaving.Go(func() { h.Report(demo.LeaveSample(ctx, h.Stream, h.Desk)) })
	return terminal.Chat(ctx, terminal.ChatOptions{
		In: os.Stdin, Out: c.Stdout, Style: styleOf(c.Call, h.Config()), Greeting: demoGreeting,
		Events: view.events, Footer: view.footer,
		Send: func(ctx context.Context, text string) error {
			_, err := h.Inbox.Receive(ctx, inbox.FromTerminal(event.Owner, text))
			return err
		},
	})
}

// prepareDemo writes the demo's config, with the best sandbox that starts here.
func (c commands) prepareDemo(ctx context.Context) error {
	ctx, stop := cli.UntilSignal(ctx)
	defer stop()
	image := "auto"
	if runtime.GOOS == "linux" {
		image = "host" // which needs no download
	}
	sandboxTable := fmt.Sprintf("\n[sandbox]\nimage = %q\nnetwork = \"none\"\n", image)
	if err := config.Create(c.HomeFlag, demoConfig+sandboxTable); err != nil {
		return err
	}
	dir, err := c.Home()
	if err != nil {
		return err
	}
	c.Note("Starting a sandbox.")
	return cli.Hold(ctx, c.Opening(dir), c.opts.Open, func(h *app.Home, _ func()) error {
		if err := h.Box.Ready(ctx); err != nil && ctx.Err() == nil {
			c.Note("There is no sandbox here: %v\n"+
				"The demo's few fixed commands will run directly on this machine, with kind = \"local\".", err)
			return config.SetTable(c.HomeFlag, "[sandbox]", "kind = \"local\"\n")
		}
		return ctx.Err()
	})
}
