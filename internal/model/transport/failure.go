package transport

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
)

// Errorf makes a failure of one harmless line.
func (e Endpoint) Errorf(kind model.Failure, format string, args ...any) *model.Error {
	message := e.redact(fmt.Sprintf(format, args...))
	return &model.Error{Kind: kind, Model: e.Model.Name, Message: text.Line(message, 600)}
}

func (e Endpoint) redact(s string) string {
	// Local servers take placeholders such as "x", which are no secret and would garble the text.
	if len(e.Key) < 8 {
		return s
	}
	return strings.ReplaceAll(s, e.Key, "[key]")
}

// Failure interprets a provider's error. A status of 200 means that it came inside the stream.
func (e Endpoint) Failure(status int, body []byte) *model.Error {
	said, code := explain(body)
	if status == http.StatusOK && code >= 400 && code < 600 {
		status = code
	}
	kind := classify(status, strings.ToLower(string(body)))
	said = cmp.Or(text.Line(e.redact(said), 300), http.StatusText(status))
	if status != http.StatusOK {
		said = fmt.Sprintf("HTTP %d: %s", status, said)
	}
	switch {
	case kind == model.Key && e.Model.KeyEnv == "":
		return e.Errorf(kind, "the provider wants a key (%s); set key_env in config.toml", said)
	case kind == model.Key:
		return e.Errorf(kind, "the key was refused (%s); replace %s", said, e.Model.KeyEnv)
	case kind == model.Money:
		return e.Errorf(kind, "the account is out of credit (%s); add credit or raise the limit at the provider", said)
	case kind == model.Overflow:
		return e.Errorf(kind, "the prompt is too large (%s); lower context_tokens to the model's window", said)
	case kind == model.Rejected:
		return e.Errorf(kind, "the request was refused (%s); check the model's name, base_url and limits", said)
	}
	return e.Errorf(kind, "the provider is unavailable (%s)", said)
}

func classify(status int, body string) model.Failure {
	has := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(body, p) })
	}
	switch {
	case status == 402, has("insufficient_quota", "spend_limit", "spend limit", "credit balance",
		"insufficient balance", "api usage limits", "billing_error", "key limit exceeded"):
		return model.Money
	case status == 403 && has("moderation", "flagged"):
		return model.Rejected
	case status == 401, status == 403,
		has("api key not valid", "valid api key", "incorrect api key", "invalid_api_key", "authentication_error"):
		return model.Key
	case status == 429, status == 408, status == 409:
		return model.Unavailable
	case status == 413, has("context_length_exceeded", "request_too_large", "context window", "maximum context length",
		"maximum prompt length", "context size", "input token count"):
		return model.Overflow
	case has("too long") && status < 500 && !has("took too long", "taking too long"):
		return model.Overflow
	case has("image input", "multimodal"): // some servers say this with a 500
		return model.Rejected
	case status == http.StatusOK, status >= 500:
		return model.Unavailable
	}
	return model.Rejected
}

// explain finds the message, and any numeric code, in the shapes that errors come in.
func explain(body []byte) (message string, code int) {
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		body = list[0]
	}
	var fields struct {
		Error, Message, Code json.RawMessage
		Metadata             struct{ Raw string }
	}
	for range 2 {
		if json.Unmarshal(body, &message) == nil {
			return message, 0
		}
		if json.Unmarshal(body, &fields) != nil || len(fields.Error) == 0 {
			break
		}
		body, fields.Error = fields.Error, nil
	}
	code, _ = strconv.Atoi(string(bytes.Trim(fields.Code, `"`))) // most codes are words
	if json.Unmarshal(fields.Message, &message) != nil {
		message = string(body)
	}
	// OpenRouter keeps the upstream's words in metadata.
	return strings.TrimSpace(message + " " + fields.Metadata.Raw), code
}

// unfinished returns the failure that a finish reason stands for, if any.
func (e Endpoint) unfinished(reason string, req model.Request) *model.Error {
	switch reason {
	case "stop", "end_turn", "stop_sequence", "eos", "eos_token", "tool_calls", "tool_use", "function_call":
		return nil
	case "length", "max_tokens":
		return e.Errorf(model.Cut, "the reply was cut off at %d tokens; raise max_output_tokens or lower effort",
			req.OutputLimit(e.Model))
	case "model_context_window_exceeded":
		return e.Errorf(model.Overflow, "the reply ran out of window; lower context_tokens")
	case "content_filter", "refusal", "sensitive", "safety":
		return e.Errorf(model.Declined, "the provider declined to answer (%s)", reason)
	}
	return e.Errorf(model.Unavailable, "the provider ended the reply early (%s)", reason)
}

func retryAfter(h http.Header) time.Duration {
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		const day = 24 * 60 * 60
		return time.Duration(min(seconds, day) * float64(time.Second))
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The server's own date is immune to a wrong clock here.
	if now, err := http.ParseTime(h.Get("Date")); err == nil {
		return max(at.Sub(now), 0)
	}
	return max(time.Until(at), 0)
}
