package cli

import (
	"context"
	"net/http"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/bridges/connect"
	"github.com/mull-agent/mull/cmd/mull/admin/setup"
	"github.com/mull-agent/mull/internal/config"
)

func (a *app) connectCommand() *cobra.Command {
	chats := []*cobra.Command{a.guided("slack", "Connect a Slack workspace", connect.Guide.Slack), a.guided("telegram", "Connect a Telegram bot", connect.Guide.Telegram)}
	return parent("connect", "Set up a link to the outside, step by step", slices.Concat(chats, a.webConnectors(), a.gateConnectors(), a.sourceConnectors())...)
}

// guided makes a command that walks the owner through setting up a bridge.
func (a *app) guided(use, short string, walk func(connect.Guide, context.Context) error) *cobra.Command {
	var apiURL string
	cmd := a.command(use, short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		ctx, stop := untilSignal(ctx)
		defer stop()
		g, err := a.guide(ctx)
		if err != nil {
			return err
		}
		g.APIURL = apiURL
		return walk(g, ctx)
	})
	cmd.Flags().StringVar(&apiURL, "api-url", "", "use another server")
	return local(cmd)
}

// guide gathers what a local command needs to ask questions and change the config.
func (a *app) guide(ctx context.Context) (g connect.Guide, err error) {
	h, err := a.home()
	if err == nil {
		err = exists(h)
	}
	if err != nil {
		return g, err
	}
	g = connect.Guide{Prompt: setup.Prompt{In: os.Stdin, Out: a.Stderr}, Home: string(h), Getenv: a.opts.Getenv, HTTP: &http.Client{}}
	if g.Config, err = config.Load(g.Home); err != nil {
		return g, err
	}
	status, err := a.askStatus(ctx)
	g.Running = status.Running
	return g, err
}
