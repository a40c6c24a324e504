package relay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
)

// call is a request whose cost has a bound.
type call struct {
	to        model.Upstream
	endpoint  string
	body      []byte
	worst     model.Usage
	longCache bool
}

// object is a request's JSON, most of which passes through unread.
type object = map[string]json.RawMessage

// prepare rewrites a request so that the configured price applies to all of it.
func prepare(models *model.Router, endpoint string, body []byte) (c call, err error) {
	var fields object
	if err := json.Unmarshal(body, &fields); err != nil || fields == nil {
		return c, errors.New("the body must be one JSON object, not compressed")
	}
	for name := range fields {
		// Some servers read a name in any case, and would find a second model or limit.
		if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
			return c, fmt.Errorf("%.40q is not a field of this protocol", name)
		}
	}
	c.to, err = models.Upstream(strings.HasPrefix(endpoint, messages), field[string](fields, "model"))
	if err != nil {
		return c, err
	}
	fields["model"] = event.Pack(c.to.Model.Name)
	removeUnpriced(fields)
	if endpoint != counting {
		c.worst = model.Usage{Input: (len(body) + 1) / 2, Estimated: true} // at worst, two bytes to a token
		if c.worst.Output, err = limitOutput(fields, endpoint, c.to); err != nil {
			return c, err
		}
		if refersToOtherInput(body) {
			c.worst.Input = c.to.Model.ContextTokens
		}
	}
	if endpoint == chat && field[bool](fields, "stream") {
		fields["stream_options"] = json.RawMessage(`{"include_usage":true}`)
	}
	c.endpoint = endpoint
	c.body = event.Pack(fields)
	c.longCache = bytes.Contains(body, []byte(`"1h"`))
	return c, nil
}

// refersToOtherInput reports whether a request names input that is not in it.
func refersToOtherInput(body []byte) bool {
	names := []string{
		`"previous_response_id"`, `"conversation"`, `"item_reference"`,
		`"file_id"`, `"file_url"`, `"url"`, `"image_url"`,
	}
	return slices.ContainsFunc(names, func(name string) bool { return bytes.Contains(body, []byte(name)) })
}

// removeUnpriced removes what a provider charges extra for or runs on its own side,
// where neither the budget nor the network policy would see it.
func removeUnpriced(fields object) {
	for _, name := range []string{
		"background", "service_tier", "speed", "models", "route", "provider", "preset", "plugins", "fallbacks",
		"web_search_options", "search_parameters", "mcp_servers", "container",
		"prompt", "audio", "modalities", "best_of", "n_predict",
	} {
		delete(fields, name)
	}
	tools := slices.DeleteFunc(field[[]object](fields, "tools"), runsAtProvider)
	if len(tools) > 0 {
		fields["tools"] = event.Pack(tools)
	} else {
		delete(fields, "tools")
		delete(fields, "tool_choice")
	}
}

func runsAtProvider(tool object) bool {
	kind := field[string](tool, "type")
	runByClient := []string{
		"function", "custom", "namespace", "local_shell", "apply_patch", "bash_2", "text_editor_", "memory_",
	}
	startsKind := func(prefix string) bool { return strings.HasPrefix(kind, prefix) }
	return kind != "" && !slices.ContainsFunc(runByClient, startsKind)
}

// limitOutput gives a request a limit if it has none, and returns the most that it can write.
func limitOutput(fields object, endpoint string, to model.Upstream) (most int, err error) {
	names := map[string][]string{
		chat:      {"max_tokens", "max_completion_tokens"},
		responses: {"max_output_tokens"},
		messages:  {"max_tokens"},
	}[endpoint]
	const largest = 1 << 24 // so that the product below cannot overflow
	for _, name := range append(names, "n") {
		if raw := fields[name]; raw == nil || string(raw) == "null" {
			delete(fields, name)
			continue
		}
		n := field[int](fields, name)
		if n < 1 || n > largest {
			return 0, fmt.Errorf("%s must be a whole number above 0", name)
		}
		if name != "n" {
			most = max(most, n)
		}
	}
	if most == 0 {
		most = to.Model.MaxOutputTokens
	}
	// Each provider is given the limit under the name that it reads.
	name := names[0]
	if endpoint == chat && model.PresetOf(to.Model).Name == "openai" {
		delete(fields, name)
		name = names[1]
	}
	fields[name] = event.Pack(most)
	replies := max(field[int](fields, "n"), 1)
	return most * replies, nil
}

// field reads one field of a JSON object. What is absent or of another shape is the zero value.
func field[T any](object map[string]json.RawMessage, name string) T {
	return event.Unpack[T](object[name])
}
