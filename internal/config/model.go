package config

import (
	"cmp"
	"slices"
	"strings"
)

// Model is one [[model]].
type Model struct {
	Roles []string `toml:"roles"`
	// Provider is "openai", "anthropic", "demo", or the name of a preset.
	Provider        string `toml:"provider"`
	BaseURL         string `toml:"base_url"`
	Name            string `toml:"name"`
	KeyEnv          string `toml:"key_env"`
	ContextTokens   int    `toml:"context_tokens"`
	MaxOutputTokens int    `toml:"max_output_tokens"`
	Effort          string `toml:"effort"`
	// Price is nil when it is unknown, which is not the same as free.
	Price *Price `toml:"price"`
}

// Providers lists the values of a model's provider.
func Providers() []string {
	return []string{
		"openai", "anthropic", "openrouter", "gemini", "xai", "glm", "deepseek", "ollama", "llamacpp", "demo",
	}
}

func (m *Model) defaults() {
	m.Roles = []string{"mind"}
	m.ContextTokens = 128000
}

func (m *Model) check(t table) error {
	if !t.has("max_output_tokens") {
		m.MaxOutputTokens = min(8000, m.ContextTokens/4)
	}
	if m.Provider == "demo" {
		m.Name = cmp.Or(m.Name, "demo")
	}
	onlyChat := m.Provider == "anthropic" || m.Provider == "demo"
	return firstError(
		t.oneOf("provider", m.Provider, Providers()...),
		t.require(strings.TrimSpace(m.Name) != "", "name", "missing",
			`add name = "…" with the provider's id for the model`),
		t.require(len(m.Roles) > 0 && !slices.Contains(m.Roles, ""), "roles",
			"empty", `name each role, as in ["mind"]`),
		t.require(!onlyChat || !slices.Contains(m.Roles, "embed"), "roles",
			"this provider has no embeddings", `give "embed" to an OpenAI-compatible one`),
		t.require(!onlyChat || !slices.Contains(m.Roles, "transcribe"), "roles",
			"this provider takes no speech", `give "transcribe" to an OpenAI-compatible one`),
		t.require(m.ContextTokens >= 1000, "context_tokens", "too small",
			"give the model's window in tokens, at least 1000"),
		t.require(m.MaxOutputTokens > 0 && m.MaxOutputTokens < m.ContextTokens,
			"max_output_tokens", "out of range", "use a number above 0 and below context_tokens"),
	)
}

// Price is in USD per million tokens. Cached and CacheWrite are nil when not given.
type Price struct {
	Input      float64  `toml:"input"`
	Cached     *float64 `toml:"cached"`
	CacheWrite *float64 `toml:"cache_write"`
	Output     float64  `toml:"output"`
}

func (p *Price) check(t table) error {
	const both, free = "give both input and output, in USD per million tokens", "use 0 or more"
	return firstError(
		t.require(t.has("input"), "input", "missing", both),
		t.require(t.has("output"), "output", "missing", both),
		t.require(p.Input >= 0, "input", "negative", free),
		t.require(p.Output >= 0, "output", "negative", free),
		t.require(p.Cached == nil || *p.Cached >= 0, "cached", "negative", free),
		t.require(p.CacheWrite == nil || *p.CacheWrite >= 0, "cache_write", "negative", free),
	)
}
