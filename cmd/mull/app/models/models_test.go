package models_test

import (
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
)

const tables = apptest.FreeModel + `
[[model]]
provider = "ollama"
name = "local-big"
roles = ["recap"]
[[model]]
provider = "ollama"
name = "local-tiny"
context_tokens = 2000
roles = ["spare"]
[[model]]
provider = "xai"
name = "keyless"
roles = ["spare"]
`

func TestTheOwnerPicksAModelInChat(t *testing.T) {
	apptest.Run(t, tables, func(t *testing.T, w *apptest.World) {
		w.Start().Send("sam", "/model 2")
		w.Send("owner", "/model")
		if !w.Mentions(event.Notice, "Only the owner") || !w.Mentions(event.Notice, "`fake` at openai (in use)") {
			t.Fatalf("the notices are %v", w.Events(event.Notice))
		}
		w.Send("owner", "/model BIG")
		w.Send("sam", "hello")
		w.Pass(time.Second)
		spent := w.Events(budget.Spent)
		if got := event.Unpack[budget.Entry](spent[len(spent)-1].Data).Model; got != "local-big" {
			t.Errorf("the turn went to %s, after %v", got, w.Events(event.Notice))
		}
		if got := w.Start().Owner("model", "--json").Stdout; !strings.HasPrefix(got, `{"number":1,"name":"local-big"`) {
			t.Errorf("after a restart: %s", got)
		}
	})
}

func TestAModelThatCannotWorkIsNotPicked(t *testing.T) {
	apptest.Run(t, tables, func(t *testing.T, w *apptest.World) {
		before := w.Open().ReadFile("config.toml")
		for which, want := range map[string]string{
			"tiny": "window of 2000", "keyless": "XAI_API_KEY", "local": "2 models match", "9": "no model on the list",
		} {
			if got := w.Owner("model", "use", which).Stderr; !strings.Contains(got, want) {
				t.Errorf("%s: %s", which, got)
			}
		}
		if w.Agent("model", "use", "2"); w.ReadFile("config.toml") != before {
			t.Errorf("the config is now:\n%s", w.ReadFile("config.toml"))
		}
	})
}
