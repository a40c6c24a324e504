package openai

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/transport"
)

// body is the library's request with the fields that it lacks.
type body struct {
	goopenai.ChatCompletionRequest
	Messages       []message  `json:"messages"`
	CacheKey       string     `json:"prompt_cache_key,omitempty"`
	CacheRetention string     `json:"prompt_cache_retention,omitempty"`
	Session        string     `json:"session_id,omitempty"`
	Reasoning      *reasoning `json:"reasoning,omitempty"`

	conversation string // xAI's routing key, which is a header
}

type reasoning struct {
	Effort string `json:"effort"`
}

type message struct {
	Role    string `json:"role"`
	Content any    `json:"content"` // a string, or []part
}

type part struct {
	goopenai.ChatMessagePart
	Cache *cacheControl `json:"cache_control,omitempty"`
}

type cacheControl struct {
	Type string `json:"type"`
	TTL  string `json:"ttl,omitempty"`
}

func (c *client) body(call *transport.Call, req model.Request) *body {
	b := &body{Messages: c.messages(req)}
	b.Model = c.Model.Name
	b.Stream = true
	if call.Offer("stream_options") {
		b.StreamOptions = &goopenai.StreamOptions{IncludeUsage: true}
	}
	// A server that wants the newer name for the limit says so by that name.
	newerName := c.provider == "openai"
	if !newerName && c.provider != "ollama" {
		newerName = reasons(b.Model) || !call.Offer("max_completion_tokens")
	}
	if newerName {
		b.MaxCompletionTokens = req.OutputLimit(c.Model)
	} else {
		b.MaxTokens = req.OutputLimit(c.Model) //nolint:staticcheck // Ollama and others read only this one
	}
	effort := cmp.Or(req.Effort, c.Model.Effort)
	// Ollama's refusal does not name the field. It says that the model "does not support thinking".
	if effort != "" && call.Offer("effort") && call.Offer("support thinking") {
		if c.provider == "openrouter" {
			b.Reasoning = &reasoning{effort}
		} else {
			b.ReasoningEffort = effort
		}
	}
	switch c.provider {
	case "openai":
		if req.Session != "" && call.Offer("prompt_cache_key") {
			b.CacheKey = req.Session
		}
		if req.LongCache() && call.Offer("prompt_cache_retention") {
			b.CacheRetention = "24h"
		}
	case "openrouter":
		b.Session = req.Session
	case "xai":
		b.conversation = req.Session
	}
	return b
}

// reasons reports whether name is one of OpenAI's reasoning models, wherever it is served.
func reasons(name string) bool {
	return slices.ContainsFunc([]string{"o1", "o3", "o4", "gpt-5", "gpt-6"}, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
}

func (c *client) messages(req model.Request) []message {
	shape := transport.Turns
	var mark *cacheControl
	if model.MarksCache(c.Model) {
		shape = transport.Blocks
		mark = &cacheControl{Type: "ephemeral"}
		if req.LongCache() {
			mark.TTL = "1h"
		}
	}
	turns := shape(req.Messages)
	messages := make([]message, len(turns))
	for i, m := range turns {
		messages[i].Role = m.Role
		if mark != nil || slices.ContainsFunc(m.Parts, func(p model.Part) bool { return p.Image != nil }) {
			messages[i].Content = parts(m.Parts, mark)
		} else {
			messages[i].Content = join(m.Parts)
		}
	}
	return messages
}

func join(parts []model.Part) string {
	texts := make([]string, len(parts))
	for i, p := range parts {
		texts[i] = p.Text
	}
	return strings.Join(texts, "")
}

func parts(from []model.Part, mark *cacheControl) []part {
	var to []part
	for _, p := range from {
		var next part
		switch {
		case p.Image != nil:
			address := "data:" + p.Image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(p.Image.Data)
			next.Type = goopenai.ChatMessagePartTypeImageURL
			next.ImageURL = &goopenai.ChatMessageImageURL{URL: address}
		case p.Text != "":
			next.Type, next.Text = goopenai.ChatMessagePartTypeText, p.Text
		default:
			continue
		}
		if p.Cache {
			next.Cache = mark
		}
		to = append(to, next)
	}
	return to
}
