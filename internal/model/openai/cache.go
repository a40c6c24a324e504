package openai

import (
	goopenai "github.com/sashabaranov/go-openai"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/transport"
)

// caching is what a request says about the cache, in either API.
type caching struct {
	Key       string                               `json:"prompt_cache_key,omitempty"`
	Retention string                               `json:"prompt_cache_retention,omitempty"`
	Options   *goopenai.ResponsePromptCacheOptions `json:"prompt_cache_options,omitempty"`
	Session   string                               `json:"session_id,omitempty"`

	// mark goes on each part that ends a prefix. It is zero where caching is automatic.
	mark marks
}

// marks are the fields that make a part a breakpoint: Claude's, and GPT's.
type marks struct {
	Control    *cacheControl                           `json:"cache_control,omitempty"`
	Breakpoint *goopenai.ResponsePromptCacheBreakpoint `json:"prompt_cache_breakpoint,omitempty"`
}

type cacheControl struct {
	Type string `json:"type"`
	TTL  string `json:"ttl,omitempty"`
}

func (c *client) caching(call *transport.Call, req model.Request) (fields caching) {
	explicit := model.HasBreakpoints(c.Model.Name)
	atOpenAI := c.provider == "openai" || c.provider == "azure"
	switch {
	case model.MarksCache(c.Model):
		fields.mark.Control = &cacheControl{Type: "ephemeral"}
		if req.LongCache() {
			fields.mark.Control.TTL = "1h"
		}
	case explicit && req.Program != nil: // its prompt only grows, which suits the automatic breakpoint
	case explicit:
		// The automatic breakpoint is at the end of the prompt, which never recurs, and writing it costs extra.
		if call.Offer("prompt_cache_breakpoint") {
			fields.mark.Breakpoint = &goopenai.ResponsePromptCacheBreakpoint{Mode: "explicit"}
			if call.Offer("prompt_cache_options") {
				fields.Options = &goopenai.ResponsePromptCacheOptions{Mode: "explicit"}
			}
		}
	case atOpenAI && req.LongCache() && call.Offer("prompt_cache_retention"):
		fields.Retention = "24h"
	}
	if c.provider == "openrouter" {
		fields.Session = req.Session
	} else if (atOpenAI || explicit) && req.Session != "" && call.Offer("prompt_cache_key") {
		fields.Key = req.Session
	}
	return fields
}

// turns shapes a request's messages for this kind of cache.
func (c caching) turns(req model.Request, m config.Model) []transport.Turn {
	shape := transport.Turns
	if c.mark.Control != nil {
		shape = transport.Blocks
	} else if c.mark.Breakpoint != nil {
		shape = transport.Breakpoints
	}
	return transport.WithCalls(shape(req.Messages), req.Native(m))
}
