package anthropic

import "encoding/json"

// These types are the part of the Messages API that mull uses. The SDK has them too, but importing
// those links in every type that it has, which makes the program a sixth larger, in memory too.

type request struct {
	Model         string       `json:"model"`
	MaxTokens     int          `json:"max_tokens"`
	Stream        bool         `json:"stream"`
	System        []block      `json:"system,omitempty"`
	Messages      []message    `json:"messages"`
	Thinking      thinkingMode `json:"thinking,omitzero"`
	Output        outputConfig `json:"output_config,omitzero"`
	Tools         []tool       `json:"tools,omitempty"`
	ToolChoice    toolChoice   `json:"tool_choice,omitzero"`
	StopSequences []string     `json:"stop_sequences,omitempty"`
}

type message struct {
	Content []block `json:"content"`
	Role    string  `json:"role"`
}

// block is a piece of a message. Its Type says which of the other fields it has.
type block struct {
	Text   string      `json:"text,omitempty"`
	Source imageSource `json:"source,omitzero"`

	Signature string `json:"signature,omitempty"`
	// Thinking must be sent even when it is empty.
	Thinking *string `json:"thinking,omitempty"`
	Data     string  `json:"data,omitempty"`

	ID    string          `json:"id,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`
	Name  string          `json:"name,omitempty"`

	ToolUseID string  `json:"tool_use_id,omitempty"`
	Content   []block `json:"content,omitempty"`

	Cache cacheControl `json:"cache_control,omitzero"`
	Type  string       `json:"type"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

type cacheControl struct {
	Type string `json:"type"`
	TTL  string `json:"ttl,omitempty"`
}

type thinkingMode struct {
	Type   string `json:"type"`
	Budget int    `json:"budget_tokens,omitempty"`
}

type outputConfig struct {
	Effort string       `json:"effort,omitempty"`
	Format outputFormat `json:"format,omitzero"`
}

type outputFormat struct {
	Type   string          `json:"type"`
	Schema json.RawMessage `json:"schema"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"input_schema"`
}

type toolChoice struct {
	Type    string `json:"type"`
	Name    string `json:"name,omitempty"`
	OneCall bool   `json:"disable_parallel_tool_use,omitempty"`
}

// frame is an event of a streamed reply.
type frame struct {
	Type    string
	Usage   json.RawMessage
	Message struct{ Usage json.RawMessage }
	Block   struct {
		Type, Text, Name          string
		Thinking, Signature, Data string
	} `json:"content_block"`
	Delta struct {
		Text, Thinking, Signature string
		PartialJSON               string                    `json:"partial_json"`
		StopReason                string                    `json:"stop_reason"`
		StopDetails               struct{ Category string } `json:"stop_details"`
	}
}
