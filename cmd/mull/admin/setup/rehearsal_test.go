package setup

import (
	"context"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

func TestTheTestSaysWhatTheModelCanDo(t *testing.T) {
	answer := model.Reply{Text: `<say re="1">agent</say>`, Usage: model.Usage{Input: 6000, Cached: 5000}}
	block := model.Reply{Text: modeltest.Block("whoami")}
	call := model.Reply{Calls: []model.ToolCall{{Name: "bash", Arguments: `{"command":"whoami"}`}}}
	prose := model.Reply{Text: "It is agent.", Usage: model.Usage{Input: 6000}}
	for _, c := range []struct {
		first, second model.Reply
		form, cache   string
		tools         string
	}{
		{block, answer, "It follows", "5000 of the second call's 6000", ""},
		{call, answer, "It follows", "It caches", config.NativeTools},
		{prose, answer, "no block", "It caches", ""},
		{block, prose, "in a <say>", "no cache hit", ""},
	} {
		opts, out := start(t, map[string]string{"KEY": goodKey})
		opts.Name, opts.KeyEnv, opts.Model = "ada", "KEY", "priced"
		opts.Dial = modeltest.Func(func(_ context.Context, req model.Request) (model.Reply, error) {
			r := modeltest.Parse(req)
			if !strings.HasPrefix(r.Turns[0].Text, "You are ada") || strings.Contains(r.Text, "{{") || req.Tokens() < 5000 {
				t.Errorf("the prompt has %d tokens:\n%s", req.Tokens(), r.Text)
			}
			if strings.Contains(r.Last(), "<output") {
				return c.second, nil
			}
			return c.first, nil
		}).Dial
		cfg, _ := finish(t, opts)
		if !strings.Contains(out.String(), c.form) || !strings.Contains(out.String(), c.cache) || cfg.Models[0].Tools != c.tools {
			t.Errorf("want %q and %q, with tools %q:\n%s", c.form, c.cache, cfg.Models[0].Tools, out)
		}
	}
}

func TestProtocols(t *testing.T) {
	for _, c := range []struct{ provider, address, name, want string }{
		{"openai", "", "gpt-5.6", "responses "},
		{"openai", "", "gpt-5.3-codex", "responses native"},
		{"azure", "https://r.openai.azure.com", "gpt-5.6", "responses "},
		{"azure", "https://r.openai.azure.com", "mine", " "},
		{"openai", "http://plain.invalid/v1", "gpt-5.6", " "},
		{"ollama", "", "gpt-oss:20b", " native"},
		{"gemini", "", "gemini-3-pro", " native"},
	} {
		w := &interview{model: config.Model{Provider: c.provider, BaseURL: c.address, Name: c.name, Roles: []string{"mind"}}}
		if err := w.chooseProtocol(); err != nil || w.model.API+" "+w.model.Tools != c.want {
			t.Errorf("%+v: %+v, %v", c, w.model, err)
		}
	}
}

func TestAddingAModelKeepsTheFirstOnesKey(t *testing.T) {
	const secondKey = "other-" + goodKey
	opts, _ := start(t, nil, "", "", goodKey, "priced", "", "")
	finish(t, opts)
	opts.In, opts.Roles = strings.NewReader(secondKey+"\npriced\n"), []string{"recap"}
	if number, err := AddModel(t.Context(), opts); number != 2 || err != nil {
		t.Fatalf("%d, %v\n%s", number, err, opts.Out)
	}
	cfg, err := config.Load(opts.Home)
	if err != nil {
		t.Fatal(err)
	}
	secrets, err := config.LoadSecrets(opts.Home, opts.Getenv)
	first, second := cfg.Models[0], cfg.Models[1]
	if err != nil || secrets.Get(first.KeyEnv) != goodKey || secrets.Get(second.KeyEnv) != secondKey || second.IsMind() {
		t.Errorf("%+v, %v", cfg.Models, err)
	}
}
