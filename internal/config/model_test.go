package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestAModelsAdditions(t *testing.T) {
	c, err := Parse("c", []byte("[[model]]\nprovider = 'vllm'\nname = 'm'\nheaders = { X-Team = 'a' }\n"+
		"[model.body]\ncallback_url = 'x'\nchat_template_kwargs = { enable_thinking = false }\n"))
	if err != nil {
		t.Fatal(err)
	}
	const want = "map[X-Team:a] map[callback_url:x chat_template_kwargs:map[enable_thinking:false]]"
	if got := fmt.Sprint(c.Models[0].Headers, c.Models[0].Body); got != want {
		t.Error(got)
	}
}

func TestAWrongModelIsExplained(t *testing.T) {
	for line, want := range map[string]string{
		"api = 'response'":             `"responses"`,
		"tools = 'yes'":                "native",
		"headers = 'a'":                "a table",
		"headers = { X-Team = 1 }":     "quotes",
		"headers = { 'X Team' = 'a' }": "not a valid header",
		"body = { max_tokens = 9 }":    "write max_output_tokens",
		"body = { stream = false }":    "sets this field itself",
		"body = { top_p = nan }":       "JSON",
		"base_url = 'https://r.openai.azure.com/openai/deployments/d/chat/completions?api-version=1'": "use https://r.openai.azure.com/openai/v1, and d as",
	} {
		_, err := Parse("c", []byte("[[model]]\nprovider = 'openai'\nname = 'm'\n"+line))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestPreferModelKeepsTheOwnersFile(t *testing.T) {
	const (
		top    = "name = 'ada'\n\n"
		first  = "# dear\n[[model]]\nprovider = 'xai'\nname = 'a'\n\n"
		budget = "[budget]\ndaily_usd = 3\n\n"
		second = "# cheap\n[[model]]\nprovider = 'glm'\nname = 'b'\nroles = [%s'recap']\n[model.price]\ninput = 1\noutput = 2\n\n"
		last   = "# the end\n[loop]\n"
	)
	home := t.TempDir()
	before := top + first + budget + fmt.Sprintf(second, "") + last
	if err := Create(home, before); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		refusal error
		want    string
	}{{errors.New("no"), before}, {nil, top + fmt.Sprintf(second, `"mind", `) + first + budget + last}} {
		err := PreferModel(home, 1, func(*Config) error { return c.refusal })
		if got, _ := readConfig(filepath.Join(home, configFile)); got != c.want || !errors.Is(err, c.refusal) {
			t.Errorf("%v, and the file is:\n%s", err, got)
		}
	}
}
