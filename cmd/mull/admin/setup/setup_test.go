package setup

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/cli/wizard"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/openai"
)

const goodKey = "sk-good-key"

// start returns options that point only at a provider and a price table of the test's own.
func start(t *testing.T, env map[string]string, answers ...string) (Options, *strings.Builder) {
	t.Helper()
	tables := map[string]string{
		"/dev": `{"google":{"models":{"in-dev":{"cost":{"input":2,"output":8,"cache_read":0.2},"limit":{"context":64000,"output":4096}}}}}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("Authorization")
		body, _ := io.ReadAll(r.Body)
		reply := `data: {"choices":[{"delta":{"content":"OK"},"finish_reason":"stop"}]}` + "\n\n"
		switch {
		case tables[r.URL.Path] != "":
			if reply = tables[r.URL.Path]; key != "" {
				t.Error("a price table was sent the key")
			}
		case !strings.HasSuffix(key, goodKey):
			w.WriteHeader(http.StatusUnauthorized)
			reply = "bad key " + key
		case r.URL.Path == "/v1/unlisted/models":
			w.WriteHeader(http.StatusNotFound)
		case r.URL.Path == "/v1/models":
			reply = `{"data":[{"id":"priced","context_length":200000,"pricing":{"prompt":"0.000003","completion":"0.000015","input_cache_read":"0.0000003"}},`
			for i := range 50 {
				reply += fmt.Sprintf(`{"id":"filler-%d"},`, i)
			}
			reply += `{"id":"tiny","context_length":4096},{"id":"gpt-image-1"},{"id":"retired"},{"id":"auto","pricing":{"prompt":"-1","completion":"-1"}}]}`
		case strings.Contains(string(body), "retired"):
			w.WriteHeader(http.StatusNotFound)
			reply = "no such model"
		}
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	out := &strings.Builder{}
	return Options{
		Home: filepath.Join(t.TempDir(), "home"), In: strings.NewReader(strings.Join(answers, "\r\n") + "\n"), Out: out,
		Interactive: len(answers) > 0, Getenv: func(name string) string { return env[name] }, Dial: openai.New,
		BaseURL: server.URL + "/v1", modelsDevURL: server.URL + "/dev",
	}, out
}

// finish runs Init and returns the config and the key that mull would then use.
func finish(t *testing.T, opts Options) (*config.Config, string) {
	t.Helper()
	if err := Init(t.Context(), opts); err != nil {
		t.Fatalf("%v\n%s", err, opts.Out)
	}
	c, err := config.Load(opts.Home)
	if err != nil {
		t.Fatal(err)
	}
	secrets, err := config.LoadSecrets(opts.Home, opts.Getenv)
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(fmt.Sprint(opts.Out), "sk-") {
		t.Errorf("a key was printed:\n%s", opts.Out)
	}
	return c, secrets.Get(c.Models[0].KeyEnv)
}

func TestQuestionsSurviveMistakes(t *testing.T) {
	opts, out := start(t, nil, `a "d" a`, "berlin", "Europe/Berlin", "sk-wrong-key", "y", "two words", goodKey,
		"retired", "", "", "lots", "$2.50", "", "pric", "", strings.Repeat("x", 1001), `the "shop" builds`)
	c, key := finish(t, opts)
	m := c.Models[0]
	if c.Name != `a "d" a` || c.Timezone != "Europe/Berlin" || c.Budget.DailyUSD != 2.5 || key != goodKey ||
		c.Unprompted.CareAbout != `the "shop" builds` ||
		m.Name != "priced" || m.ContextTokens != 200000 || m.Price.Input != 3 || *m.Price.Cached != 0.3 || m.Price.Output != 15 {
		t.Errorf("%+v\n%s", c, out)
	}
	for _, want := range []string{"unknown time zone", "spending limit", "33 more", "no such model", "It answered"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in\n%s", want, out)
		}
	}
	for name, want := range map[string]os.FileMode{"": 0o700, "secrets.env": 0o600} {
		if info, err := os.Stat(filepath.Join(opts.Home, name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%q: %v, %v", name, info, err)
		}
	}
}

func TestTypedKeyIsNotShadowed(t *testing.T) {
	opts, _ := start(t, map[string]string{"KEY": "sk-stale-key"}, "", "", "n", goodKey, "priced", "", "")
	opts.KeyEnv = "KEY"
	if _, key := finish(t, opts); key != goodKey {
		t.Errorf("mull would use %q", key)
	}
}

func TestAServerWithNoListIsNotBlamedOnTheModel(t *testing.T) {
	opts, out := start(t, nil, "", "", goodKey, "mine", "0", "0", "", "", "")
	opts.BaseURL += "/unlisted"
	finish(t, opts)
	for words, want := range map[string]bool{
		"Some servers have no list": true, "Context window": true, "mull doctor": true, "check the model's name": false,
	} {
		if strings.Contains(out.String(), words) != want {
			t.Errorf("%q should be there: %t\n%s", words, want, out)
		}
	}
}

func TestPriceIsAskedFor(t *testing.T) {
	opts, out := start(t, nil, "", "", goodKey, "unlisted", "y", "1", "4", "0.1", "", "4", "4096", "16k", "", "")
	c, _ := finish(t, opts)
	if m := c.Models[0]; m.Name != "unlisted" || m.Price.Input != 1 || m.Price.Output != 4 || *m.Price.Cached != 0.1 || m.ContextTokens != 16000 {
		t.Errorf("%+v", m)
	}
	if !strings.Contains(out.String(), "above the input price") || !strings.Contains(out.String(), "needs at least") {
		t.Error(out)
	}
}

func TestLookUp(t *testing.T) {
	for name, want := range map[string]string{
		"priced": "3 15 200000 true", "in-dev": "2 8 64000 true", "auto": "32000 true",
	} {
		opts, _ := start(t, map[string]string{"KEY": goodKey})
		opts.Provider, opts.KeyEnv, opts.Model = "gemini", "KEY", name
		c, _ := finish(t, opts)
		m := c.Models[0]
		got := fmt.Sprint(m.ContextTokens, m.AutoOutput)
		if m.Price != nil {
			got = fmt.Sprint(m.Price.Input, m.Price.Output) + " " + got
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestFindsTheProviderByItsKey(t *testing.T) {
	secrets, err := config.LoadSecrets(t.TempDir(), func(name string) string { return map[string]string{"XAI_API_KEY": goodKey}[name] })
	if err != nil {
		t.Fatal(err)
	}
	for _, interactive := range []bool{false, true} {
		w := &interview{Prompt: wizard.Prompt{In: strings.NewReader("\n\n"), Out: io.Discard}, opts: Options{Interactive: interactive}, secrets: secrets}
		if err := run(t.Context(), w.askProvider, w.askKey); err != nil || w.model.Provider != "xai" || w.key != goodKey || w.keepKey != interactive {
			t.Errorf("interactive %v: %+v, %v", interactive, w.model, err)
		}
	}
}

func TestNothingIsWrittenOnFailure(t *testing.T) {
	for want, change := range map[string]func(*Options){
		"--timezone":        func(o *Options) { o.Timezone = "Mars/Base" },
		"--provider":        func(o *Options) { o.Provider = "nobody" },
		"--base-url":        func(o *Options) { o.BaseURL = "localhost:1" },
		"--key-env":         func(o *Options) { o.KeyEnv = "sk-pasted-key" },
		"--model":           func(o *Options) { o.Model = "" },
		"--daily-usd":       func(o *Options) { o.DailyUSD = "NaN" },
		"--output-price":    func(o *Options) { o.InputPrice = "1" },
		"--input-price":     func(o *Options) { o.OutputPrice = "1" },
		"--context-tokens":  func(o *Options) { o.ContextTokens = "12" },
		"window of 4096":    func(o *Options) { o.Model = "tiny" },
		"above the input":   func(o *Options) { o.InputPrice, o.CachedPrice, o.OutputPrice = "1", "4", "0.1" },
		"--api":             func(o *Options) { o.API = "rest" },
		"/openai/v1, and d": func(o *Options) { o.BaseURL += "/openai/deployments/d?api-version=1" },
		"UNSET: not set":    func(o *Options) { o.KeyEnv = "UNSET" },
		"test call failed":  func(o *Options) { o.Model = "retired" },
		"wants a key":       func(o *Options) { o.Provider, o.KeyEnv = "openrouter", "" },
		"input ended":       func(o *Options) { o.Interactive = true },
	} {
		opts, _ := start(t, map[string]string{"KEY": goodKey, "OPENROUTER_API_KEY": goodKey})
		opts.KeyEnv, opts.Model = "KEY", "priced"
		change(&opts)
		err := Init(t.Context(), opts)
		if _, statErr := os.Stat(opts.Home); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sk-") || statErr == nil {
			t.Errorf("want %q and no home, got %v", want, err)
		}
	}
}

func TestForceAndSkipTest(t *testing.T) {
	opts, _ := start(t, nil)
	opts.Provider, opts.SkipTest = "demo", true
	opts.Dial = func(config.Model, string) model.Client { t.Fatal("dialled"); return nil }
	finish(t, opts)
	opts.Name = "ada"
	if err := Init(t.Context(), opts); err == nil || !strings.Contains(err.Error(), "--force") {
		t.Fatalf("got %v", err)
	}
	opts.Force = true
	if c, _ := finish(t, opts); c.Name != "ada" {
		t.Errorf("name is %q", c.Name)
	}
}
