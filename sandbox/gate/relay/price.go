package relay

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
)

const (
	// At worst, a token is two bytes of a request, and a picture so many tokens.
	leastBytesAToken  = 2
	mostPictureTokens = 6000
	// deepest bounds how far tools and content are followed into each other.
	deepest = 8
)

// conversation names the fields that hold a request's messages.
func conversation() []string { return []string{"messages", "input", "system"} }

// worstInput is the most input that a request can be charged for. If it names
// input that is not in it, that is the model's whole window.
func worstInput(fields object, window int) int {
	var found contents
	found.outside = isSet(fields["previous_response_id"]) || isSet(fields["conversation"])
	for _, name := range conversation() {
		found.search(fields[name], 0)
	}
	size := len(event.Pack(fields)) - found.pictureBytes
	tokens := size/leastBytesAToken + 1 + found.pictures*mostPictureTokens
	if found.outside {
		return max(tokens, window)
	}
	return tokens
}

func isSet(raw json.RawMessage) bool { return raw != nil && string(raw) != "null" }

// contents is what a request's messages hold besides text.
type contents struct {
	outside                bool
	pictures, pictureBytes int
}

// search looks through content. It leaves out the schemas of tools and the arguments
// of their calls, in which a field named url is only text.
func (c *contents) search(raw json.RawMessage, depth int) {
	if len(raw) == 0 || raw[0] != '[' && raw[0] != '{' {
		return
	}
	if depth > deepest {
		c.outside = true
		return
	}
	parts := event.Unpack[[]object](raw)
	if raw[0] == '{' {
		parts = []object{event.Unpack[object](raw)}
	}
	for _, part := range parts {
		c.note(part)
		for _, name := range []string{"content", "output", "source", "image_url", "video_url", "file"} {
			c.search(part[name], depth+1)
		}
	}
}

func (c *contents) note(part object) {
	// A reference to a stored item may be written as its id alone.
	reference := field[string](part, "type") == "item_reference" || len(part) == 1 && isSet(part["id"])
	c.outside = c.outside || reference || isSet(part["file_id"]) || isSet(part["file_url"])
	picture := ""
	for _, name := range []string{"url", "image_url", "file_data"} {
		address := field[string](part, name)
		if strings.HasPrefix(address, "data:image/") {
			picture = address
		}
		c.outside = c.outside || strings.Contains(address[:min(len(address), len("https://"))], "://")
	}
	if strings.HasPrefix(field[string](part, "media_type"), "image/") {
		picture = field[string](part, "data")
	}
	if picture != "" {
		c.pictures++
		c.pictureBytes += len(picture)
	}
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
	offered := keepClientTools(fields, 0)
	if offered == 0 {
		delete(fields, "tools")
	}
	for _, name := range conversation() {
		offered += keepClientToolsAmong(fields, name)
	}
	choice := field[object](fields, "tool_choice")
	switch kind := field[string](choice, "type"); {
	case offered == 0:
		delete(fields, "tool_choice")
	case slices.Contains([]string{"auto", "any", "none", "tool", "allowed_tools"}, kind):
		if isSet(choice["tools"]) {
			keepClientTools(choice, 0)
			fields["tool_choice"] = event.Pack(choice)
		}
	case runsAtProvider(choice):
		delete(fields, "tool_choice")
	}
}

// keepClientToolsAmong is keepClientTools for each item of a list, since Codex declares its tools among its input.
func keepClientToolsAmong(fields object, name string) (kept int) {
	items := field[[]json.RawMessage](fields, name)
	var left []json.RawMessage
	changed := false
	for _, raw := range items {
		if item := event.Unpack[object](raw); isSet(item["tools"]) {
			changed = true
			n := keepClientTools(item, 0)
			if n == 0 && field[string](item, "type") == "additional_tools" {
				continue
			}
			kept += n
			raw = event.Pack(item)
		}
		left = append(left, raw)
	}
	if changed {
		fields[name] = event.Pack(left)
	}
	return kept
}

// keepClientTools removes the provider's own from the tools of holder, and of the namespaces among them.
func keepClientTools(holder object, depth int) (kept int) {
	tools := []object{}
	for _, tool := range field[[]object](holder, "tools") {
		if tool == nil || runsAtProvider(tool) || depth > deepest {
			continue
		}
		if !isSet(tool["tools"]) || keepClientTools(tool, depth+1) > 0 {
			tools = append(tools, tool)
		}
	}
	holder["tools"] = event.Pack(tools)
	return len(tools)
}

func runsAtProvider(tool object) bool {
	kind := field[string](tool, "type")
	runByClient := []string{
		"function", "custom", "namespace", "local_shell", "apply_patch", "bash_2", "text_editor_", "memory_",
	}
	startsKind := func(prefix string) bool { return strings.HasPrefix(kind, prefix) }
	return kind != "" && !slices.ContainsFunc(runByClient, startsKind)
}
