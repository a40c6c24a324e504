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

	"github.com/mull-agent/mull/internal/config"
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
	kind := classify(status, strings.ToLower(string(body)+said))
	if isPage(string(body)) {
		said = "a web page"
		if title := pageTitle().FindSubmatch(body); title != nil {
			said += ": " + string(title[1])
		}
	}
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
	case kind == model.NativeCall:
		return e.nativeCall(said)
	case kind == model.Rejected:
		return e.Errorf(kind, "the request was refused (%s); check the model's name, base_url and limits", said)
	}
	failure := e.Errorf(kind, "the provider is unavailable (%s)", said)
	if delay := retryDelay().FindSubmatch(body); delay != nil {
		failure.RetryAfter, _ = time.ParseDuration(string(delay[1])) // the pattern admits only durations
	}
	return failure
}

func (e Endpoint) nativeCall(said string) *model.Error {
	if e.Model.Tools == config.NativeTools {
		return e.Errorf(model.NativeCall, "the model made a tool call that could not be read (%s)", said)
	}
	return e.Errorf(model.NativeCall,
		`the model tried a tool call of its own (%s); if it keeps doing so, set tools = "native"`, said)
}

var (
	pageTitle = text.Pattern(`(?is)<title>(.*?)</title>`)
	// retryDelay is where Gemini says how long to wait.
	retryDelay = text.Pattern(`"retryDelay\\?":\s*\\?"(\d{1,6}(?:\.\d+)?s)`)
)

func isPage(body string) bool { return strings.HasPrefix(strings.TrimLeft(body, "\uFEFF \t\r\n"), "<") }

func containsAny(s string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(s, p) })
}

// classify sorts a failure by its status and its words, which are in lower case.
func classify(status int, body string) model.Failure {
	has := func(phrases ...string) bool { return containsAny(body, phrases...) }
	switch {
	case status == 403 && (isPage(body) || strings.HasPrefix(body, "error code: 1")):
		return model.Unavailable // a gateway in front of the provider, which has not looked at the key
	case has("tool_use_failed", "error parsing tool call", "malformed_function_call"):
		return model.NativeCall // first, since such an error quotes whatever the model wrote
	case status == 402, has("insufficient_quota", "spend_limit", "spend limit", "spending limit", "spending cap",
		"credit balance", "insufficient balance", "api usage limits", "billing_error", "key limit exceeded",
		"available credits", "any credits", "purchase more credits", "prepayment credits", "余额不足"):
		return model.Money
	case status == 403 && has("moderation", "flagged"):
		return model.Rejected
	case status == 401, status == 403,
		has("api key not valid", "valid api key", "incorrect api key", "invalid_api_key", "authentication_error"):
		return model.Key
	case status == 429 && has("request too large"):
		return model.Overflow // it alone is over the account's tokens a minute, so waiting cannot help
	case status == 429, status == 408, status == 409:
		return model.Unavailable
	case status == 413, saysTooLong(status, body):
		return model.Overflow
	case has("image input", "multimodal"): // some servers say this with a 500
		return model.Rejected
	case status == http.StatusOK && has("invalid_prompt", "invalid_request_error"):
		return model.Rejected
	case status == http.StatusOK, status >= 500:
		return model.Unavailable
	}
	return model.Rejected
}

// saysTooLong reports whether an error says that the prompt does not fit. No list of such words is
// complete, so the caller also tries a shorter prompt after a refusal that it cannot explain.
func saysTooLong(status int, body string) bool {
	if containsAny(body, "context_length_exceeded", "request_too_large", "context window", "context length",
		"maximum prompt length", "context size", "input token count", "reduce the length", "model token limit",
		"range of input length", "n_ctx", "上下文长度", "最大长度", "长度超", "超长", "过长") {
		return true
	}
	if containsAny(body, "exceeds the limit of") && containsAny(body, "token") {
		return true
	}
	return status < 500 && containsAny(body, "too long") && !containsAny(body, "took too long", "taking too long")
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
	for range 3 { // an error may be wrapped by its provider, and again as an event of the stream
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
