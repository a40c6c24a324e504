package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

const minimal = "[[model]]\nprovider = \"openai\"\nname = \"m\"\n"

func mustParse(t *testing.T, source string) *Config {
	t.Helper()
	c, err := Parse("config.toml", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestDefaults(t *testing.T) {
	t.Setenv("TZ", "Asia/Tokyo")
	c := mustParse(t, minimal)
	want := &Config{
		Name: "mull", Timezone: "Asia/Tokyo", Location: c.Location,
		Models: []Model{{Roles: []string{"mind"}, Provider: "openai", Name: "m", ContextTokens: 128000, MaxOutputTokens: 8000, AutoOutput: true}},
		Budget: Budget{DailyUSD: 10, Unprompted: 0.5},
		Loop: Loop{
			BackoffBase: Duration{5 * time.Second}, BackoffCap: Duration{270 * time.Second},
			QuietCap: Duration{2 * time.Hour}, PromptTokens: 24000, WorkTokens: 64000,
		},
		Unprompted: Unprompted{PerDay: 5, UrgentPerDay: 3, QuietHours: Hours{22 * 60, 8 * 60}},
		Sandbox:    Sandbox{Kind: "auto", Image: "auto", Timeout: Duration{10 * time.Minute}, Network: "public", MemoryMB: 2048, CPUs: 2, Processes: 512},
	}
	if !reflect.DeepEqual(c, want) || c.Location.String() != "Asia/Tokyo" {
		t.Errorf("got  %+v\nwant %+v", c, want)
	}
}

func TestDefaultsGiveWay(t *testing.T) {
	c := mustParse(t, minimal+"context_tokens = 8000\nprice = { input = 0, output = 0, cached = 0 }\n"+
		"[budget]\ndaily_usd = 0\nunprompted = 0\n[loop]\nbackoff_base = \"1d\"")
	m := c.Models[0]
	if m.MaxOutputTokens != 2000 || m.Price == nil || m.Price.Cached == nil || m.Price.CacheWrite != nil {
		t.Errorf("model = %+v", m)
	}
	if c.Budget != (Budget{}) || c.Loop.BackoffCap.Duration != 24*time.Hour {
		t.Errorf("config = %+v", c)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split(minimal, ""), "\x00") + "\x00"
	for _, source := range []string{"\ufeff" + minimal, strings.ReplaceAll(minimal, "\n", "\r\n"), strings.ReplaceAll(minimal, "\n", "\r"), utf16} {
		if c := mustParse(t, source); c.Models[0].Name != "m" {
			t.Errorf("%q gave %+v", source, c)
		}
	}
}

func TestMistakes(t *testing.T) {
	for _, test := range [][2]string{
		{"", "config.toml: model: there is no model"},
		{"naem = 'a'\n" + minimal, `:1: naem: unknown key; did you mean "name"?`},
		{minimal + "[budgte]", `:4: budgte: unknown key; did you mean "budget"?`},
		{minimal + "[budget]\ndaily = 1", `:5: budget.daily: unknown key; did you mean "daily_usd"?`},
		{minimal + "daily_usd = 1", ":4: model.daily_usd: not a key of this table; move it under [budget]"},
		{"[[model]]\nprovider = 'demo'\nroles = ['mind', 'transcribe']", "takes no speech"},
		{minimal + "timezone = 'UTC'", "move it above the first table"},
		{minimal + "api_key = 'x'", ":4: model.api_key: secrets do not go in this file"},
		{minimal + minimal + "price = { input = 1 }", ":7: model.price.output: missing"},
		{minimal + minimal + "[model.price]\ninput = 1\noutput = -1", ":9: model.price.output: negative"},
		{"model = [\n{provider = 'demo'},\n{provider = 'antropic'}]", `:3: model.provider: unknown value "antropic"; did you mean "anthropic"?`},
		{minimal + "[[model]]\nname = 'x'", ":4: model.provider: missing; use one of openai, "},
		{"[[model]]\nprovider = 'ｄｅｍｏ'", "use one of openai, "},
		{"[model]\nprovider = 'demo'", ":1: model: the wrong kind of value; write [[model]]"},
		{minimal + "roles = 'mind'", ":4: model.roles: the wrong kind of value; write a list"},
		{minimal + "roles = ['recap']", `no model has the role "mind"`},
		{minimal + "base_url = 'example.com:80'", ":4: model.base_url: not a URL"},
		{minimal + "key_env = '$MY_KEY'", "without $"},
		{minimal + "max_output_tokens = 0", ":4: model.max_output_tokens: out of range"},
		{minimal + "name = 'again'", ":4: name: "},
		{minimal + "effort = “low”", ":4: effort: curly quotes"},
		{minimal + "[budget]\ndaily_usd = nan", ":5: budget.daily_usd: the wrong kind"},
		{minimal + "[budget]\nunprompted = 50", ":5: budget.unprompted: out of range"},
		{minimal + "[loop]\nbackoff_base = 5", ":5: loop.backoff_base: the wrong kind of value; write a duration"},
		{minimal + "[loop]\nbackoff_base = 5s", ":5: backoff_base: "},
		{minimal + "[loop]\nbackoff_base = 'soon'", ":5: loop.backoff_base: not a duration; write"},
		{minimal + "[loop]\nbackoff_base = '2m'\nbackoff_cap = '1m'", ":6: loop.backoff_cap: shorter"},
		{minimal + "[sandbox]\nallow = ['a.com']", ":5: sandbox.allow: has no effect"},
		{"sandbox.kind = 'Docker'\n" + minimal, `:1: sandbox.kind: unknown value "Docker"; did you mean "docker"?`},
		{"timezone = 'new york'\n" + minimal, "unknown time zone"},
	} {
		_, err := Parse("config.toml", []byte(test[0]))
		var wrong *Error
		if !errors.As(err, &wrong) || !strings.Contains(err.Error(), test[1]) {
			t.Errorf("%q\n got %v\nwant %s", test[0], err, test[1])
		}
	}
}

func TestAPastedKeyIsNotEchoed(t *testing.T) {
	const tail = "a1B2c3D4e5F6g7H8i9J0k1L2"
	for _, line := range []string{
		`key_env = "sk-` + tail + `"`, `key_env = "gsk_` + tail + `"`, `key_env = "AIza` + tail + `"`,
		`key_env = sk-` + tail, `key_env = 1` + tail, `key = "` + tail + `"`, tail, tail + "==", "[sandbox]\nkind = '" + tail + "'",
	} {
		if _, err := Parse("config.toml", []byte(minimal+line)); err == nil || strings.Contains(err.Error(), tail[:8]) {
			t.Errorf("%s gave %v", line, err)
		}
	}
}

type extra struct {
	TokenEnv string `toml:"token_env"`
	Port     int    `toml:"port"`
	On       bool   `toml:"on"`
}

func (e *extra) defaults()           { e.Port = 70 }
func (e *extra) check(t table) error { return t.require(e.Port > 0, "port", "zero", "raise it") }

func TestANewTableNeedsOnlyAField(t *testing.T) {
	var c struct {
		Absent *extra  `toml:"absent"`
		One    *extra  `toml:"one"`
		Many   []extra `toml:"many"`
	}
	err := parseInto(&c, "f", []byte("[one]\ntoken_env = 'A'\non = true\n[[many]]\ntoken_env = 'B'\n[[many]]\nport = 0"))
	if err == nil || err.Error() != "f:7: many.port: zero; raise it" {
		t.Errorf("error = %v", err)
	}
	if c.Absent != nil || !reflect.DeepEqual(c.One, &extra{"A", 70, true}) {
		t.Errorf("bound %+v", c)
	}
	if names := slices.Sorted(slices.Values(secretNames(reflect.ValueOf(&c), false))); !slices.Equal(names, []string{"A", "B"}) {
		t.Errorf("secret names = %v", names)
	}
}

func TestCreateAndSetTable(t *testing.T) {
	home := filepath.Join(t.TempDir(), "home")
	if _, err := Load(home); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "mull init") {
		t.Errorf("a missing file gave %v", err)
	}
	if err := Create(home, "name = 1"); err == nil {
		t.Error("a wrong config was written")
	}
	if err := errors.Join(
		Create(home, "# mine\n[sandbox] # tight\nnetwork = 'allow' # why\nallow = [\n  'a#b', # work\n]\n\n# the model\n"+minimal),
		SetTable(home, "[sandbox]", "kind = 'local'\n"),
		SetTable(home, "[budget]", "daily_usd = 2"),
		SetTable(home, "[[model]]", "provider = 'demo'\nkey_env = 'K'"),
	); err != nil {
		t.Fatal(err)
	}
	if err := SetTable(home, "[budget]", "daily_usd = -1"); err == nil {
		t.Error("a wrong table was written")
	}
	path := filepath.Join(home, configFile)
	want := "# mine\n[sandbox] # tight\nkind = 'local'\n\n# the model\n" + minimal +
		"\n[budget]\ndaily_usd = 2\n\n[[model]]\nprovider = 'demo'\nkey_env = 'K'\n"
	if got, err := read(path); err != nil || got != want {
		t.Errorf("the file is\n%s\n%v", got, err)
	}
	for path, mode := range map[string]fs.FileMode{home: 0o700, path: 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != mode {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
	if c, err := Load(home); err != nil || !slices.Equal(c.SecretNames(), []string{"K"}) {
		t.Errorf("loaded %+v, %v", c, err)
	}
}

func TestParseDuration(t *testing.T) {
	for s, want := range map[string]time.Duration{"2d": 48 * time.Hour, "1d 12h": 36 * time.Hour, "0.5d": 12 * time.Hour, "250ms": 250 * time.Millisecond, "0": 0} {
		if got, err := ParseDuration(s); err != nil || got != want {
			t.Errorf("%q gave %v, %v", s, got, err)
		}
	}
	for _, s := range []string{"", "d", "5", "-1s", "-1d", "1h2d", "1d-1h", "1 30m", "999999d", "106751d99h"} {
		if got, err := ParseDuration(s); err == nil {
			t.Errorf("%q gave %v", s, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(minimal + "price = { input = 1, output = 2 }\n[loop]\nbackoff_base = '1d'")
	f.Add("timezone = 'é/x'\nmodel = [{provider = 'demo'}]")
	f.Fuzz(func(t *testing.T, source string) {
		c, err := Parse("f", []byte(source))
		var wrong *Error
		if err != nil && (!errors.As(err, &wrong) || wrong.Remedy == "") || err == nil && c.Location == nil {
			t.Errorf("got %+v, %v", c, err)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for b.Loop() {
		if _, err := Parse("f", []byte("timezone = 'Europe/Berlin'\n"+minimal+"price = { input = 1, output = 2 }")); err != nil {
			b.Fatal(err)
		}
	}
}
