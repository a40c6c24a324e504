package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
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
	// API is "chat" or "responses", and Tools is "text" or "native". Empty means the first.
	API   string `toml:"api"`
	Tools string `toml:"tools"`
	// Headers and Body are added to each request.
	Headers map[string]string `toml:"headers"`
	Body    map[string]any    `toml:"body"`
	// Price is nil when it is unknown, which is not the same as free.
	Price *Price `toml:"price"`

	// AutoOutput is set when the owner wrote no max_output_tokens. MaxOutputTokens is then the
	// room that a prompt leaves for its reply, and a call may be given more.
	AutoOutput bool `toml:"-"`
}

// The values of a model's api and tools that are not the default.
const (
	ResponsesAPI = "responses"
	NativeTools  = "native"
)

// Providers lists the values of a model's provider.
func Providers() []string {
	return []string{
		"openai", "anthropic", "openrouter", "gemini", "xai", "glm", "deepseek", "azure",
		"ollama", "llamacpp", "lmstudio", "vllm", "demo",
	}
}

// ReplyRoom is the part of a window that is kept for the reply, where no max_output_tokens is set.
func ReplyRoom(window int) int { return min(8000, window/4) }

func (m *Model) defaults() {
	m.Roles = []string{"mind"}
	m.ContextTokens = 128000
}

func (m *Model) check(t table) error {
	if !t.has("max_output_tokens") {
		m.MaxOutputTokens = ReplyRoom(m.ContextTokens)
		m.AutoOutput = true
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
		t.oneOf("api", cmp.Or(m.API, "chat"), "chat", ResponsesAPI),
		t.require(!onlyChat || m.API != ResponsesAPI, "api", "this provider has no Responses API", "remove the line"),
		t.oneOf("tools", cmp.Or(m.Tools, "text"), "text", NativeTools),
		m.checkAzure(t),
		m.checkAdditions(t),
	)
}

// IsAzure reports whether an address is that of a resource at Azure.
func IsAzure(address string) bool {
	u, err := url.Parse(strings.ToLower(address))
	domains := []string{".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"}
	return err == nil && u.Scheme == "https" &&
		slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix(u.Hostname(), domain) })
}

// checkAzure refuses Azure's classic address, which names a deployment and needs a query.
func (m *Model) checkAzure(t table) error {
	if m.Provider == "azure" && m.BaseURL == "" {
		return t.wrong("base_url", "missing", `add base_url = "https://RESOURCE.openai.azure.com/openai/v1"`)
	}
	u, err := url.Parse(m.BaseURL)
	if err != nil {
		return t.wrong("base_url", "not a URL", "start it with http:// or https:// and a host")
	}
	_, rest, deployed := strings.Cut(u.Path, "/openai/deployments/")
	classic := u.Query().Has("api-version") || deployed && (m.Provider == "azure" || IsAzure(m.BaseURL))
	deployment, _, _ := strings.Cut(rest, "/")
	return t.require(!classic, "base_url", "Azure's classic address",
		fmt.Sprintf("use %s://%s/openai/v1, and %s as the model's name",
			u.Scheme, u.Host, cmp.Or(deployment, "the deployment")))
}

// checkAdditions refuses a header that cannot be sent, and a field that the prompt or the budget depends on.
func (m *Model) checkAdditions(t table) error {
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(m.Headers[name]) {
			return t.wrong("headers", shown(name)+" is not a valid header",
				"use letters, digits and hyphens in its name, and one line as its value")
		}
	}
	for _, name := range []string{"max_tokens", "max_completion_tokens", "max_output_tokens"} {
		if _, set := m.Body[name]; set {
			return t.wrong(join("body", name), "the budget must know this limit",
				"write max_output_tokens under [[model]] instead")
		}
	}
	for _, name := range []string{"model", "messages", "input", "system", "stream", "tools", "n"} {
		if _, set := m.Body[name]; set {
			return t.wrong(join("body", name), "mull sets this field itself", "remove it")
		}
	}
	_, err := json.Marshal(m.Body)
	return t.require(err == nil, "body", "holds a value that JSON lacks", "remove any nan or inf")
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
