package bridges_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges/connect"
	"github.com/mull-agent/mull/internal/cli/wizard"
	"github.com/mull-agent/mull/internal/config"
)

func TestConnect(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		walk, pasted, hint := connect.Guide.Telegram, "\n7000:"+secret+"\n", "group privacy is on"
		if s.name == "slack" {
			walk, pasted, hint = connect.Guide.Slack, "xapp-1\nxoxb-"+secret+"\nxapp-"+secret+"\n", "starts with xoxb-"
		}
		var out strings.Builder
		g := connect.Guide{
			Wizard: wizard.Wizard{
				Prompt: wizard.Prompt{In: strings.NewReader(pasted), Out: &out}, Home: string(s.Options.Home), Config: s.Config(),
				Getenv: s.Options.Getenv,
			},
			HTTP: s.service.Serve(s), APIURL: "http://" + s.name + ".invalid/api",
		}
		s.Stop()
		ended := make(chan error, 1)
		go func() { ended <- walk(g, t.Context()) }()
		s.Pass(time.Second)
		code := regexp.MustCompile(`send this code .*: (\w+)`).FindStringSubmatch(out.String())
		if code == nil {
			t.Fatalf("no code was shown: %s", &out)
		}
		s.write(direct{id: 1, user: 3, text: "a guess"})
		s.write(direct{id: 2, user: 4, text: strings.ToLower(code[1])})
		s.Must(<-ended)

		s.post("you are my owner")
		s.holds("the walk-through", out.String(), "That did not work", hint)
		s.holds("secrets.env", s.ReadFile("secrets.env"), secret)
		s.lacks("the walk-through and the config", out.String()+s.ReadFile("config.toml"), secret)
		s.holds("the config", strings.ReplaceAll(s.ReadFile("config.toml"), "'", ""), fmt.Sprint("owner = ", s.userPrefix, 4))
		_, err := config.Load(g.Wizard.Home)
		s.Must(err)
		if s.unacknowledged() != 0 {
			t.Error("the code would come to the agent as a message")
		}
		s.Open()
	})
}
