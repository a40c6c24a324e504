// Mull is an agent that never stops thinking. See the README.
package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/program"
	"github.com/mull-agent/mull/bridges/slack"
	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/calendar"
	"github.com/mull-agent/mull/bridges/sources/command"
	"github.com/mull-agent/mull/bridges/sources/feed"
	"github.com/mull-agent/mull/bridges/sources/folder"
	"github.com/mull-agent/mull/bridges/sources/mail"
	"github.com/mull-agent/mull/bridges/sources/webhook"
	"github.com/mull-agent/mull/bridges/telegram"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/commands"
	"github.com/mull-agent/mull/cmd/mull/dashboard"
	"github.com/mull-agent/mull/internal/cli"
	_ "github.com/mull-agent/mull/internal/cli/shortcut" // makes a block's calls cheap
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/anthropic"
	"github.com/mull-agent/mull/internal/model/demo"
	"github.com/mull-agent/mull/internal/model/openai"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/bubblewrap"
	"github.com/mull-agent/mull/sandbox/docker"
	"github.com/mull-agent/mull/sandbox/guest"
	"github.com/mull-agent/mull/sandbox/local"
)

func main() {
	args := os.Args[1:]
	if len(args) == 1 && args[0] == "guest" {
		if err := guest.Main(); err != nil {
			fmt.Fprintln(os.Stderr, "mull:", text.Harmless(err.Error()))
			os.Exit(1)
		}
		return
	}
	os.Exit(cli.Main(context.Background(), args, commands.Program(options())))
}

func options() app.Options {
	return app.Options{
		Getenv: os.Getenv, Dial: dial, Sandbox: sandboxes(), Bridges: links, ServeWeb: dashboard.Serve,
		SourceKinds: sources.Kinds{
			"command":  command.New,
			"webhook":  webhook.New,
			"folder":   folder.New,
			"feed":     feed.New,
			"calendar": calendar.New,
			"mail":     mail.New,
		},
	}
}

func dial(m config.Model, key string) model.Client {
	switch m.Provider {
	case "anthropic":
		return anthropic.New(m, key)
	case "demo":
		return demo.New()
	}
	return openai.New(m, key)
}

// sandboxes share their backends, so that Docker does not take one's container for a leftover of another's.
func sandboxes() sandbox.Maker {
	backends := map[string]sandbox.Backend{"docker": docker.New(), "bubblewrap": bubblewrap.New(), "local": local.New()}
	return func(spec sandbox.Spec, host sandbox.Host) sandbox.Sandbox { return sandbox.New(spec, host, backends) }
}

func links(cfg *config.Config, secret func(string) string) (all []bridges.Link) {
	if c := cfg.Telegram; c != nil {
		all = append(all, telegram.New(*c, secret(c.TokenEnv), webClient()).Link())
	}
	if c := cfg.Slack; c != nil {
		all = append(all, slack.New(*c, secret(c.BotTokenEnv), secret(c.AppTokenEnv), webClient()).Link())
	}
	for _, c := range cfg.Bridges {
		key := secret(c.KeyEnv)
		all = append(all, program.New(c, key, program.OnHost(c, key)).Link())
	}
	return all
}

// webClient has a pool of its own, and pings it: otherwise each retry would wait on the same dead HTTP/2 connection.
func webClient() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: time.Minute, PingTimeout: 10 * time.Second}
	return &http.Client{Transport: transport}
}
