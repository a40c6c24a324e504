package app_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

func saveInHome(w *apptest.World, name, content string) {
	w.T.Helper()
	w.Must(os.WriteFile(w.Options.Home.Path(name), []byte(content), 0o600))
}

// fenced returns the code blocks of a page, each with the text before it.
func fenced(w *apptest.World, page string) (before, code []string) {
	data, err := os.ReadFile(page)
	w.Must(err)
	parts := strings.Split(string(data), "```")
	for i := 1; i < len(parts); i += 2 {
		before, code = append(before, parts[i-1]), append(code, parts[i])
	}
	return before, code
}

func TestTheExamplesInExtendingWork(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.Open()
		before, code := fenced(w, "../../../docs/extending.md")
		for i := range code {
			name, _, _ := strings.Cut(before[i][strings.LastIndex(before[i], "`mind/")+len("`mind/"):], "`")
			_, content, _ := strings.Cut(code[i], "\n")
			w.Must(w.Mind.Write(name, strings.NewReader(content), 0o755))
		}
		w.Play(modeltest.Block(`echo a b c > f; echo "words: $(( $(words f) ))"; mull skill show release-notes`))
		w.Start().Pass(time.Second)
		w.Send("sam", "The site is down")
		w.Pass(time.Second)
		if !w.Mentions(event.Output, "words: 3") || !w.Mentions(event.Output, "since the last tag") ||
			!w.Mentions(event.Observation, "1 of the new messages") || len(w.Requests("deadlines")) != 1 {
			t.Errorf("the stream:\n%s", w.Owner("log").Stdout)
		}
		if prompt := w.Owner("prompt").Stdout; !strings.Contains(prompt, "- words: words FILE: count") || !strings.Contains(prompt, "- release-notes: Write") {
			t.Errorf("the prompt:\n%s", prompt)
		}
	})
}

func TestTheShippedSkillsWorkAsWritten(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		var replies []string
		for _, skill := range []string{"tool", "skill", "thinker"} {
			_, code := fenced(w, "../../../tools/builtin/skills/write-a-"+skill+"/SKILL.md")
			for _, block := range code {
				if script, ok := strings.CutPrefix(block, "bash\n"); ok {
					replies = append(replies, "A thought.\n"+modeltest.Block("set -e\n"+script))
				}
			}
		}
		w.Start().Pass(0)
		w.Play(replies...)
		w.Pass(time.Minute)
		for _, e := range w.Events(event.Output) {
			if e.Exit == nil || *e.Exit != 0 {
				t.Errorf("a block failed: %s", e.Text)
			}
		}
		for _, words := range []string{"New tool longest", "New skill weekly-report", "New thinker lookback", "From earlier"} {
			if !w.Mentions(event.Observation, words) {
				t.Errorf("no observation says %q:\n%s", words, w.Owner("log").Stdout)
			}
		}
	})
}

func TestTheAgentsOwnCommands(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.Start().Send("sam", "hello")
		saveInHome(w, "desk/chart", "\x89PNG\r\n\x1a\n")
		chart := w.Home.Path("desk/chart")
		got := w.Agent("say", "--to", "sam", "--file", chart, "Here")
		says := w.Events(event.Say)
		if i := len(says) - 1; got.Exit != 0 || !strings.Contains(w.Owner("log", "--json").Stdout, `"type":"image/png"`) || says[i].To != "sam" {
			t.Errorf("say: %+v, %+v", got, says)
		}
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			return modeltest.Reply{Text: r.Thinker + " got " + r.Last()}
		})
		if got := w.Call(false, call.Request{Args: []string{"llm", "Why?"}}, "piped"); got.Stdout != "llm got piped\n\nWhy?\n" {
			t.Errorf("llm: %+v", got)
		}
		for _, wrong := range [][]string{{"say", "hi"}, {"llm"}, {"llm", "--image", w.Home.Path("config.toml"), "x"}, {"revert"}, {"self", "../out"}, {"observe", "--from", "a:b", "x"}} {
			if got := w.Agent(wrong...); got.Exit != 2 {
				t.Errorf("%q: %+v", wrong, got)
			}
		}
		if first, again := w.Agent("self"), w.Agent("self"); first.Exit != 0 || again.Exit != 1 || !w.Desk.Has("mull-source/cmd/mull/main.go") {
			t.Errorf("self: %+v, then %+v", first, again)
		}
	})
}

func TestTheDaemonNoticesAnEditorsSaves(t *testing.T) {
	w := apptest.New(t, "")
	w.Watch = true
	w.Start()
	await := func(kind, words string) {
		t.Helper()
		for e, err := range w.Stream.Follow(t.Context(), 1) {
			if w.Must(err); e.Type == kind && strings.Contains(e.Text, words) {
				return
			}
		}
	}
	w.Must(w.Mind.Write("thinkers/typo/prompt.md", strings.NewReader("---\nevery: soon\n---\nThink."), 0o644))
	await(event.Error, "thinkers/typo/prompt.md:2:")
	saveInHome(w, "config.toml", w.ReadFile("config.toml")+"\nnonsense")
	await(event.Notice, "not applied")
	if changes, err := w.App.History.Changes(0, "thinkers/typo"); len(changes) != 1 || changes[0].Command != 0 {
		t.Errorf("changes: %+v, %v", changes, err)
	}
}
