package relay

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
)

// call is a request that names a configured model, and nothing that the model's price does not cover.
type call struct {
	to       model.Upstream
	endpoint string
	fields   object
	// limit is the output limit that the request sets, or 0, and replies how many it asks for.
	limit, replies int
	longCache      bool
}

// object is a request's JSON, most of which passes through unread.
type object = map[string]json.RawMessage

// prepare rewrites a request so that the configured price applies to all of it.
func prepare(models *model.Router, endpoint string, body []byte) (c call, err error) {
	c = call{endpoint: endpoint, longCache: bytes.Contains(body, []byte(`"1h"`))}
	// A call is priced by its bytes, and invalid ones would grow as they are decoded.
	if err := json.Unmarshal(body, &c.fields); err != nil || c.fields == nil || !utf8.Valid(body) {
		return c, errors.New("the body must be one JSON object in UTF-8, not compressed")
	}
	for name := range c.fields {
		// Some servers read a name in any case, and would find a second model or limit.
		if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
			return c, fmt.Errorf("%.40q is not a field of this protocol", name)
		}
	}
	c.to, err = models.Upstream(strings.HasPrefix(endpoint, messages), field[string](c.fields, "model"))
	if err != nil {
		return c, err
	}
	c.fields["model"] = event.Pack(c.to.Model.Name)
	removeUnpriced(c.fields)
	for _, name := range limitNames(endpoint) {
		n, err := count(c.fields, name)
		if err != nil {
			return c, err
		}
		c.limit = max(c.limit, n)
	}
	c.replies, err = count(c.fields, "n")
	c.replies = max(c.replies, 1)
	return c, err
}

// limitNames are the names of an endpoint's output limit, the usual one first.
func limitNames(endpoint string) []string {
	return map[string][]string{
		chat:      {"max_tokens", "max_completion_tokens"},
		responses: {"max_output_tokens"},
		messages:  {"max_tokens"},
	}[endpoint]
}

// count reads a field that must be a positive number. If it is null, it is removed and counts as 0.
func count(fields object, name string) (int, error) {
	const largest = 1 << 24 // so that the product of two cannot overflow
	if raw := fields[name]; raw == nil || string(raw) == "null" {
		delete(fields, name)
		return 0, nil
	}
	n := field[int](fields, name)
	if n < 1 || n > largest {
		return 0, fmt.Errorf("%s must be a whole number above 0", name)
	}
	return n, nil
}

// passes reports whether the model may take the request in the protocol that it came in.
func (c call) passes() bool {
	m := c.to.Model
	switch c.endpoint {
	case messages, counting:
		return m.Provider == "anthropic"
	case chat:
		return m.Provider != "anthropic" && m.API != config.ResponsesAPI
	}
	lacksResponses := slices.Contains([]string{"anthropic", "deepseek", "gemini", "glm"}, model.PresetOf(m).Name)
	return m.API == config.ResponsesAPI || !lacksResponses
}

// bound returns the body to pass on, with an output limit that meter can pay for, and the most that it can use.
func (c call) bound(meter model.Meter) (body []byte, worst model.Usage) {
	fields := maps.Clone(c.fields)
	if c.endpoint == counting {
		return event.Pack(fields), worst
	}
	worst = model.Usage{Input: worstInput(fields, c.to.Model.ContextTokens), Estimated: true}
	wanted := cmp.Or(c.limit, c.to.UsualOutput())
	worst.Output = wanted * c.replies
	limit := wanted
	if c.replies == 1 { // a share of a lowered limit could be too small for any of several replies
		limit = c.to.Afford(meter, worst, c.longCache)
		worst.Output = limit
	}
	names := limitNames(c.endpoint)
	for _, name := range names {
		if fields[name] != nil {
			fields[name] = event.Pack(limit)
		}
	}
	// Each provider is given the limit under the name that it reads.
	name := names[0]
	if c.endpoint == chat && model.PresetOf(c.to.Model).Name == "openai" {
		delete(fields, name)
		name = names[1]
	}
	fields[name] = event.Pack(limit)
	fitThinking(fields, limit)
	if c.endpoint == chat && field[bool](fields, "stream") {
		fields["stream_options"] = json.RawMessage(`{"include_usage":true}`)
	}
	return event.Pack(fields), worst
}

// fitThinking keeps Claude's budget for thinking below an output limit that was lowered, as its API demands.
func fitThinking(fields object, limit int) {
	const leastBudget = 1024
	thinking := field[object](fields, "thinking")
	switch {
	case field[int](thinking, "budget_tokens") < limit:
	case limit/2 < leastBudget:
		delete(fields, "thinking")
	default:
		thinking["budget_tokens"] = event.Pack(limit / 2)
		fields["thinking"] = event.Pack(thinking)
	}
}

// field reads one field of a JSON object. What is absent or of another shape is the zero value.
func field[T any](object map[string]json.RawMessage, name string) T {
	return event.Unpack[T](object[name])
}
