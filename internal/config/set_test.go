package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/config"
)

const commented = `# My agent.
name = "ada # 1" # not eve

[[model]] # the usual
provider = "openai"
name = "small"
price = { input = 1.0, output = 2.0 } # per million

[sandbox]
network = "allow"
allow = [
  "a.test",
] # ask first

[[worker]]
name = "big"
command = ["big"]

[[worker]]
name = "far"
command = ["far"]
`

func TestSetChangesOnlyItsKey(t *testing.T) {
	for _, c := range []struct{ key, value, old, want, refusal string }{
		{key: "name", value: "42", old: `"ada # 1"`, want: `"42"`},
		{key: "name", value: `say "hi"`, old: `"ada # 1"`, want: `'say "hi"'`},
		{key: "timezone", value: "Asia/Tokyo", old: "# My", want: "timezone = \"Asia/Tokyo\"\n# My"},
		{key: "model.price.output", value: "3", old: "2.0", want: "3"},
		{key: "model.1.price.cached", value: "0.5", old: "{ input", want: "{ cached = 0.5, input"},
		{key: "sandbox.allow", value: `["b.test"]`, old: "[\n  \"a.test\",\n]", want: `["b.test"]`},
		{key: "sandbox.timeout", value: "5m", old: "[sandbox]\n", want: "[sandbox]\ntimeout = \"5m\"\n"},
		{key: "worker.far.slots", value: "2", old: `name = "far"`, want: "slots = 2\nname = \"far\""},
		{key: "budget.daily_usd", value: "3", old: "[\"far\"]\n", want: "[\"far\"]\n\n[budget]\ndaily_usd = 3\n"},
		{key: "budget.daily_usd", value: "-1", refusal: "negative"},
		{key: "budget.daily_usd", value: "1\nunprompted = 1", refusal: "the wrong kind"},
		{key: "budget.daily", value: "1", refusal: `did you mean "daily_usd"`},
		{key: "daily_usd", value: "1", refusal: "under [budget]"},
		{key: "worker.slots", value: "1", refusal: "name or number"},
		{key: "worker.far.gpus", value: "1", refusal: "no effect with command"},
		{key: "worker.far.ssh", value: "far", refusal: "one of command, ssh and kubernetes"},
		{key: "worker.far.name", value: "any", refusal: "asks for any worker"},
	} {
		home := t.TempDir()
		if err := config.Create(home, commented); err != nil {
			t.Fatal(err)
		}
		err := config.Set(home, c.key, c.value)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s = %s: got %v, want %q", c.key, c.value, err, c.refusal)
		}
		got, err := os.ReadFile(filepath.Join(home, "config.toml"))
		if err != nil || string(got) != strings.Replace(commented, c.old, c.want, 1) {
			t.Errorf("%s = %s: %v, and the file is:\n%s", c.key, c.value, err, got)
		}
	}
}

func TestKeysThatNeedEachOtherAreSetTogether(t *testing.T) {
	home := t.TempDir()
	if err := config.Create(home, commented); err != nil {
		t.Fatal(err)
	}
	for _, values := range [][2]string{{"public", "[]"}, {"allow", `["b.test"]`}} {
		network := config.Change{Key: "sandbox.network", Value: values[0]}
		if config.SetAll(home, network) == nil {
			t.Errorf("%s was taken alone", values[0])
		}
		if err := config.SetAll(home, network, config.Change{Key: "sandbox.allow", Value: values[1]}); err != nil {
			t.Fatal(err)
		}
		if cfg, err := config.Load(home); err != nil || cfg.Sandbox.Network != values[0] {
			t.Errorf("%+v, %v", cfg, err)
		}
	}
}

func TestSettingsIncludeDefaults(t *testing.T) {
	cfg, err := config.Parse("config.toml", []byte(commented))
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]string{
		"worker.far.slots": "worker.2.slots 4", "sandbox.allow": "sandbox.allow ['a.test']",
		"budget.daily_usd": "budget.daily_usd 10.0",
	} {
		if got, err := cfg.Settings(key); err != nil || len(got) != 1 || got[0].Key+" "+got[0].TOML() != want {
			t.Errorf("%s: got %v, %v", key, got, err)
		}
	}
	if got, err := cfg.Settings("slack.owner"); err == nil {
		t.Errorf("a table that is absent has %v", got)
	}
}
