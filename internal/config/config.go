// Package config reads the owner's config.toml and secrets.env.
//
// A Config that Load returns is valid and has every default filled in. A wrong
// file gives an *Error that names the file, line, key and remedy.
//
// To add a table, give Config a field with a toml tag: a struct, a pointer to
// one that stays nil when the table is absent, or a slice for a repeated table.
// Its type may have either or both of these methods:
//
//	func (w *Web) defaults()           // runs before the file's values are set
//	func (w *Web) check(t table) error // runs after; t.wrong knows each key's line
//
// Types, unknown keys, and keys ending in _env or _url are checked for every table.
package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a minimal system has no zone files
	"unicode"
)

// Config is config.toml. Treat a loaded one as read-only: it is shared.
type Config struct {
	Name       string     `toml:"name"`
	Timezone   string     `toml:"timezone"`
	Models     []Model    `toml:"model"`
	Budget     Budget     `toml:"budget"`
	Loop       Loop       `toml:"loop"`
	Sandbox    Sandbox    `toml:"sandbox"`
	Workers    []Worker   `toml:"worker"`
	Unprompted Unprompted `toml:"unprompted"`
	Telegram   *Telegram  `toml:"telegram"`
	Slack      *Slack     `toml:"slack"`
	Bridges    []Bridge   `toml:"bridge"`
	Services   []Service  `toml:"service"`
	MCP        []MCP      `toml:"mcp"`
	Sources    []Source   `toml:"source"`
	Web        *Web       `toml:"web"`
	Private    Private    `toml:"private"`
	Export     Export     `toml:"export"`

	// Location is Timezone, loaded.
	Location *time.Location `toml:"-"`
}

func (c *Config) defaults() { c.Name = "mull" }

func (c *Config) check(t table) error {
	hasMind := slices.ContainsFunc(c.Models, func(m Model) bool { return slices.Contains(m.Roles, "mind") })
	plain := strings.TrimSpace(c.Name) != "" && len(c.Name) <= 64 && !strings.ContainsFunc(c.Name, unicode.IsControl)
	return firstError(
		t.require(plain, "name", "not a usable name", "write one line of 1 to 64 bytes"),
		c.loadZone(t),
		distinct(t, "bridge", c.Bridges, func(b Bridge) string { return b.Name }),
		distinct(t, "service", c.Services, func(s Service) string { return s.Name }),
		distinct(t, "worker", c.Workers, func(w Worker) string { return w.Name }),
		distinct(t, "mcp", c.MCP, func(m MCP) string { return m.Name }),
		distinct(t, "source", c.Sources, func(s Source) string { return s.Name }),
		t.require(len(c.Models) > 0, "model", "there is no model", "add a [[model]] table with a provider and a name"),
		t.require(hasMind, "model", `no model has the role "mind"`, `add "mind" to the roles of one`),
	)
}

// distinct refuses a name that an earlier table of the same kind has, in any case.
func distinct[T any](t table, kind string, tables []T, nameOf func(T) string) error {
	for i := range tables {
		name := nameOf(tables[i])
		if slices.ContainsFunc(tables[:i], func(earlier T) bool { return strings.EqualFold(nameOf(earlier), name) }) {
			return t.wrong(join(item(kind, i), "name"),
				fmt.Sprintf("%s is taken by an earlier [[%s]]", shown(name), kind), "rename or remove one of them")
		}
	}
	return nil
}

func (c *Config) loadZone(t table) (err error) {
	if c.Timezone == "" {
		c.Timezone = LocalZone()
	}
	if c.Location, err = time.LoadLocation(c.Timezone); err == nil {
		return nil
	}
	return t.wrong("timezone", "unknown time zone "+shown(c.Timezone),
		`use a name from the tz database, such as "Europe/Berlin", "America/New_York" or "UTC"`)
}

// LocalZone names the machine's time zone, or is "Local" if it has no known name.
func LocalZone() string {
	name, set := os.LookupEnv("TZ")
	if !set {
		var err error
		if name, err = os.Readlink("/etc/localtime"); err != nil {
			return "Local"
		}
	}
	if _, zone, ok := strings.Cut(name, "zoneinfo/"); ok {
		name = zone
	}
	name = cmp.Or(strings.TrimPrefix(name, ":"), "UTC")
	if _, err := time.LoadLocation(name); err != nil {
		return "Local"
	}
	return name
}

// Budget is [budget].
type Budget struct {
	DailyUSD   float64 `toml:"daily_usd"`
	Unprompted float64 `toml:"unprompted"`
}

func (b *Budget) defaults() { *b = Budget{DailyUSD: 10, Unprompted: 0.5} }

func (b *Budget) check(t table) error {
	return firstError(
		t.require(b.DailyUSD >= 0, "daily_usd", "negative", "use 0 or more"),
		t.require(b.Unprompted >= 0 && b.Unprompted <= 1, "unprompted",
			"out of range", "use a share from 0 to 1, such as 0.5 for half"),
	)
}

// Loop is [loop].
type Loop struct {
	BackoffBase  Duration `toml:"backoff_base"`
	BackoffCap   Duration `toml:"backoff_cap"`
	PromptTokens int      `toml:"prompt_tokens"`
	// WorkTokens is the prompt's size while someone's work is under way.
	WorkTokens int `toml:"work_tokens"`
	// QuietCap is the longest rest once wake after wake has found nothing to do.
	QuietCap Duration `toml:"quiet_cap"`
	// OwnCap is set if the owner wrote backoff_cap.
	OwnCap bool `toml:"-"`
}

func (l *Loop) defaults() {
	*l = Loop{
		BackoffBase: Duration{5 * time.Second}, BackoffCap: Duration{270 * time.Second},
		QuietCap: Duration{2 * time.Hour}, PromptTokens: 24000, WorkTokens: 64000,
	}
}

func (l *Loop) check(t table) error {
	// If only one of the two is given, the other's default is adjusted so that they do not conflict.
	if !t.has("backoff_cap") {
		l.BackoffCap.Duration = max(l.BackoffCap.Duration, l.BackoffBase.Duration)
	}
	if !t.has("backoff_base") {
		l.BackoffBase.Duration = min(l.BackoffCap.Duration, l.BackoffBase.Duration)
	}
	// A limit that the owner wrote is never passed, unless they wrote the wider one too.
	if !t.has("work_tokens") && t.has("prompt_tokens") {
		l.WorkTokens = l.PromptTokens
	}
	if !t.has("prompt_tokens") {
		l.PromptTokens = min(l.PromptTokens, l.WorkTokens)
	}
	l.OwnCap = t.has("backoff_cap")
	if !t.has("quiet_cap") && (l.OwnCap || l.QuietCap.Duration < l.BackoffCap.Duration) {
		l.QuietCap = l.BackoffCap
	}
	return firstError(
		t.require(l.BackoffCap.Duration > 0, "backoff_cap", "zero", `use a duration such as "4m30s"`),
		t.require(l.BackoffBase.Duration > 0, "backoff_base", "zero", `use a duration such as "5s"`),
		t.require(l.BackoffCap.Duration >= l.BackoffBase.Duration, "backoff_cap",
			"shorter than backoff_base", "raise it, or lower backoff_base"),
		t.require(l.PromptTokens >= 1000, "prompt_tokens", "too small", "use at least 1000"),
		t.require(l.WorkTokens >= l.PromptTokens, "work_tokens",
			"smaller than prompt_tokens", "raise it, or lower prompt_tokens"),
		t.require(l.QuietCap.Duration >= l.BackoffCap.Duration, "quiet_cap",
			"shorter than backoff_cap", "raise it, or lower backoff_cap"),
	)
}

// Private is [private].
type Private struct {
	// Default makes direct messages private until their sender turns that off.
	Default bool `toml:"default"`
}

// Export is [export]: the daily exports.
type Export struct {
	// Keep is how many are kept. With 0 none is made.
	Keep int `toml:"keep"`
	// Dir is where they go, if not in the home's exports folder.
	Dir     string `toml:"dir"`
	Private bool   `toml:"private"`
}

func (e *Export) check(t table) error {
	return firstError(
		t.require(e.Keep >= 0, "keep", "negative", "use 0 for no daily exports, or the number to keep"),
		t.require(t.has("keep") || (e.Dir == "" && !e.Private), "keep",
			"missing", "add keep = 7, the number of daily exports to keep"),
		t.require(e.Dir == "" || filepath.IsAbs(e.Dir), "dir", "not an absolute path",
			`write the whole path, such as "/var/backups/mull"`),
	)
}
