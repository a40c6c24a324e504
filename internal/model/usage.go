package model

import (
	"encoding/json"

	"github.com/mull-agent/mull/internal/event"
)

// Usage counts one call's tokens. Input includes Cached and CacheWrite.
type Usage struct {
	Input      int `json:"input_tokens"`
	Cached     int `json:"cached_tokens"`
	CacheWrite int `json:"cache_write_tokens,omitempty"`
	Output     int `json:"output_tokens"`
	// USD is the provider's own charge, where it reports one.
	USD *float64 `json:"-"`
	// Estimated is set when the provider reported nothing.
	Estimated bool `json:"estimated,omitempty"`
}

// reported is a usage object of Chat Completions, Responses or Anthropic's Messages.
type reported struct {
	Prompt        int     `json:"prompt_tokens"`
	Completion    int     `json:"completion_tokens"`
	Total         int     `json:"total_tokens"`
	PromptDetails details `json:"prompt_tokens_details"`
	Hits          int     `json:"prompt_cache_hit_tokens"`

	Input        int     `json:"input_tokens"`
	Output       int     `json:"output_tokens"`
	InputDetails details `json:"input_tokens_details"`
	// Anthropic's input leaves these out.
	CacheRead    int `json:"cache_read_input_tokens"`
	CacheWritten int `json:"cache_creation_input_tokens"`

	Cost  any     // a number at OpenRouter, and other things elsewhere
	BYOK  bool    `json:"is_byok"`
	Ticks float64 `json:"cost_in_usd_ticks"` // xAI's charge
	Costs struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

type details struct {
	Cached  int `json:"cached_tokens"`
	Written int `json:"cache_write_tokens"`
}

// Update takes in a provider's usage object, and reports whether that counted
// anything. Its figures are running totals, any of which may be missing.
func (u *Usage) Update(object json.RawMessage) bool {
	r := event.Unpack[reported](object)
	u.Input = max(u.Input, r.Prompt, r.Input+r.CacheRead+r.CacheWritten)
	if u.Input == 0 || r.Prompt+r.Input+r.Completion+r.Output == 0 {
		return false // some servers put a usage of all zeros in every frame
	}
	cached := max(u.Cached, r.CacheRead, r.Hits, r.PromptDetails.Cached, r.InputDetails.Cached)
	written := max(u.CacheWrite, r.CacheWritten, r.PromptDetails.Written, r.InputDetails.Written)
	// Both are parts of the input, so together they cannot exceed it.
	u.Cached = min(cached, u.Input)
	u.CacheWrite = min(written, u.Input-u.Cached)
	// Gemini and xAI count reasoning in the total only.
	u.Output = max(u.Output, r.Output, r.Completion, r.Total-u.Input)
	if cost, ok := r.Cost.(float64); ok && cost >= 0 {
		if r.BYOK { // the owner's own upstream key is charged apart
			cost += max(r.Costs.Upstream, 0)
		}
		u.USD = &cost
	}
	if r.Ticks > 0 {
		const ticksInADollar = 1e10
		u.USD = new(r.Ticks / ticksInADollar)
	}
	return true
}
