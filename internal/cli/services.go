package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/cmd/mull/admin/setup"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/sandbox/gate/services"
)

// gateConnectors are the children of `mull connect` that set up services.
func (a *app) gateConnectors() []*cobra.Command {
	var s config.Service
	var path string
	service := a.connector("service", "Give the agent an API, without its key", func(ctx context.Context, g services.Guide) error {
		return g.Service(ctx, s, path)
	})
	flags := service.Flags()
	flags.StringVar(&s.Name, "name", "", "the NAME in http://NAME.mull/")
	flags.StringVar(&s.URL, "url", "", "the API's address")
	flags.StringVar(&s.KeyEnv, "key-env", "", "the variable that holds the key (default NAME_TOKEN)")
	flags.StringVar(&s.Header, "header", "", "send the key as this header, not as a bearer token")
	flags.StringVar(&s.User, "user", "", "send the key as this user's password")
	flags.StringArrayVar(&s.Reads, "reads", nil, "a path to which a POST only reads; may be repeated")
	flags.StringVar(&s.About, "about", "", "what it is for, for the agent to read")
	flags.StringVar(&path, "test", "", "a path to read as a test")

	var apiURL, gitURL, repository string
	github := a.connector("github", "Give the agent GitHub's API and git host, without your token", func(ctx context.Context, g services.Guide) error {
		return g.GitHub(ctx, apiURL, gitURL, repository)
	})
	github.Flags().StringVar(&apiURL, "api-url", "https://api.github.com", "the API's address")
	github.Flags().StringVar(&gitURL, "git-url", "https://github.com", "the git host's address")
	github.Flags().StringVar(&repository, "repo", "", "an OWNER/REPO on which to test git")
	github.MarkFlagsRequiredTogether("api-url", "git-url") // or a company's token would go to github.com
	return []*cobra.Command{service, github}
}

func (a *app) connector(use, short string, walk func(context.Context, services.Guide) error) *cobra.Command {
	return local(a.command(use, short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		h, err := a.home()
		if err == nil {
			err = exists(h)
		}
		if err != nil {
			return err
		}
		ctx, stop := untilSignal(ctx)
		defer stop()
		return walk(ctx, services.Guide{Prompt: setup.Prompt{In: a.Stdin, Out: a.Stderr}, Home: string(h), Getenv: a.opts.Getenv})
	}))
}
