package model

import (
	"net/url"
	"strings"

	"github.com/mull-agent/mull/internal/config"
)

// Preset is what mull knows about a provider. The zero Preset is a plain
// OpenAI-compatible server.
type Preset struct {
	// Name is the value of provider in config.toml.
	Name    string
	Title   string
	BaseURL string
	KeyEnv  string
	// Local providers run on the owner's hardware, and cost nothing.
	Local bool
	// CommonPort is set if anything may listen at BaseURL, a paid proxy included.
	CommonPort bool
	// Blind providers take no images.
	Blind bool
	// CacheFrom is the prompt size, in tokens, from which every model of the
	// provider caches and reports its hits. It is 0 where that cannot be relied on.
	CacheFrom int
}

// Presets lists the known providers.
func Presets() []Preset {
	return []Preset{
		{
			Name: "anthropic", Title: "Anthropic", BaseURL: "https://api.anthropic.com",
			KeyEnv: "ANTHROPIC_API_KEY", CacheFrom: 4096,
		},
		{
			Name: "openai", Title: "OpenAI", BaseURL: "https://api.openai.com/v1",
			KeyEnv: "OPENAI_API_KEY", CacheFrom: 1024,
		},
		{
			Name: "openrouter", Title: "OpenRouter",
			BaseURL: "https://openrouter.ai/api/v1", KeyEnv: "OPENROUTER_API_KEY",
		},
		{
			Name: "gemini", Title: "Gemini",
			BaseURL: "https://generativelanguage.googleapis.com/v1beta/openai", KeyEnv: "GEMINI_API_KEY",
		},
		{Name: "xai", Title: "xAI", BaseURL: "https://api.x.ai/v1", KeyEnv: "XAI_API_KEY", CacheFrom: 4096},
		{Name: "glm", Title: "GLM", BaseURL: "https://api.z.ai/api/paas/v4", KeyEnv: "ZAI_API_KEY", CacheFrom: 4096},
		{
			Name: "deepseek", Title: "DeepSeek", BaseURL: "https://api.deepseek.com/v1",
			KeyEnv: "DEEPSEEK_API_KEY", Blind: true, CacheFrom: 4096,
		},
		{Name: "azure", Title: "Azure OpenAI", KeyEnv: "AZURE_OPENAI_API_KEY"},
		{Name: "ollama", Title: "Ollama", BaseURL: "http://localhost:11434/v1", Local: true},
		{
			Name: "llamacpp", Title: "llama.cpp", BaseURL: "http://localhost:8080/v1",
			Local: true, CommonPort: true, CacheFrom: 1024,
		},
		{Name: "lmstudio", Title: "LM Studio", BaseURL: "http://localhost:1234/v1", Local: true, CommonPort: true},
		{Name: "vllm", Title: "vLLM", BaseURL: "http://localhost:8000/v1", Local: true, CommonPort: true},
		{Name: "demo", Title: "the scripted demo", Local: true, Blind: true},
	}
}

// PresetOf returns the provider that m talks to: the one it names or, for
// "openai" with a base_url, the one that lives there.
func PresetOf(m config.Model) Preset {
	byAddress := m.Provider == "openai" && m.BaseURL != ""
	for _, p := range Presets() {
		switch {
		case !byAddress:
			if p.Name == m.Provider {
				return p
			}
		case p.CommonPort:
		case sameServer(p.BaseURL, m.BaseURL):
			if p.Name == "anthropic" {
				// Its OpenAI-compatible endpoint lacks the native one's features, such as caching.
				return Preset{Title: p.Title, BaseURL: p.BaseURL, KeyEnv: p.KeyEnv}
			}
			return p
		}
	}
	return Preset{}
}

// Resolve fills in what m's preset knows. A preset's key goes to the preset's
// own server only: any other base_url needs its own key_env.
func Resolve(m config.Model) config.Model {
	p := PresetOf(m)
	if m.BaseURL == "" {
		m.BaseURL = p.BaseURL
	}
	m.BaseURL = strings.TrimSuffix(strings.TrimRight(m.BaseURL, "/"), "/chat/completions")
	if m.API == config.ResponsesAPI {
		m.BaseURL = strings.TrimSuffix(m.BaseURL, "/responses")
	}
	atAzure := p.Name == "azure" && config.IsAzure(m.BaseURL)
	if atAzure && strings.HasSuffix(m.BaseURL, ".azure.com") { // the portal shows the address without a path
		m.BaseURL += "/openai/v1"
	}
	if m.KeyEnv == "" && (atAzure || sameServer(p.BaseURL, m.BaseURL)) {
		m.KeyEnv = p.KeyEnv
	}
	if m.Price == nil && p.Local {
		m.Price = &config.Price{}
	}
	return m
}

func sameServer(a, b string) bool {
	origin := func(address string) string {
		u, err := url.Parse(strings.ToLower(address))
		if err != nil || u.Host == "" {
			return ""
		}
		if u.Hostname() == "127.0.0.1" || u.Hostname() == "::1" {
			u.Host = "localhost:" + u.Port()
		}
		return u.Scheme + "://" + u.Host
	}
	return origin(a) != "" && origin(a) == origin(b)
}

// MarksCache reports whether m is Claude, where it caches only at the cache_control marks of a request.
func MarksCache(m config.Model) bool {
	name := PresetOf(m).Name
	return name == "anthropic" || name == "openrouter" && strings.Contains(strings.ToLower(m.Name), "claude")
}

// shouldCache reports whether a prompt of this size ought to show cache hits when repeated.
func shouldCache(m config.Model, req Request, tokens int) bool {
	if MarksCache(m) {
		return tokens >= 4096 && req.has(func(p Part) bool { return p.Cache })
	}
	if HasBreakpoints(m.Name) {
		return tokens >= 1024 && req.has(func(p Part) bool { return p.Cache })
	}
	from := PresetOf(m).CacheFrom
	return from > 0 && tokens >= from
}
