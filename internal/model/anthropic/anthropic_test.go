package anthropic

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
)

// canned answers every request alike, and keeps them as text.
type canned struct {
	status int
	body   string
	seen   []string
}

func (c *canned) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	c.seen = append(c.seen[:min(len(c.seen), 9)], fmt.Sprintln(r.URL, r.Header, string(body)))
	header := http.Header{"Content-Type": {"text/event-stream"}, "Retry-After": {"7"}}
	return &http.Response{StatusCode: c.status, Header: header, Request: r, Body: io.NopCloser(strings.NewReader(c.body))}, err
}

func (c *canned) client() model.Client {
	to := New(config.Model{Provider: "anthropic", Name: "claude", MaxOutputTokens: 64000}, "sk-secret-123").(*client)
	to.HTTP.Transport = c
	return to
}

func sse(kind, fields string) string {
	return fmt.Sprintf("event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fields)
}

func start() string {
	return sse("message_start", `,"message":{"usage":{"input_tokens":10,`+
		`"cache_read_input_tokens":900,"cache_creation_input_tokens":90,"output_tokens":1}}`)
}

func says(text string) string {
	return sse("content_block_delta", fmt.Sprintf(`,"delta":{"type":"text_delta","text":%q}`, text))
}

func ends(reason string) string {
	return sse("message_delta", `,"delta":{"stop_reason":"`+reason+`"},"usage":{"output_tokens":5}`) + sse("message_stop", "")
}

func hello() model.Request {
	return model.Request{Thinker: "mind", Messages: []model.Message{
		{Role: model.System, Parts: []model.Part{{Text: "rules", Cache: true}}},
		{Role: model.User, Parts: []model.Part{{Image: &model.Image{MediaType: "image/png", Data: []byte("x")}}}},
		{Role: model.Assistant, Parts: []model.Part{{Text: "seen", Cache: true}}},
		{Role: model.User, Parts: []model.Part{{Text: " "}, {Text: "now"}}},
	}}
}

func TestReplies(t *testing.T) {
	thinks := sse("content_block_delta", `,"delta":{"type":"thinking_delta","thinking":"hm"}`) + sse("ping", "")
	unpaid := sse("error", `,"error":{"type":"billing_error","message":"m"}`)
	whole := model.Usage{Input: 1000, Cached: 900, CacheWrite: 90, Output: 5}
	part := model.Usage{Input: 1000, Cached: 900, CacheWrite: 90, Output: 3, Estimated: true}
	for name, c := range map[string]struct {
		status int
		body   string
		kind   model.Failure
		usage  model.Usage
	}{
		"whole":         {200, start() + thinks + says("o") + says("k") + ends("end_turn"), "", whole},
		"only thinking": {200, start() + thinks + ends("end_turn"), model.Empty, whole},
		"cut":           {200, start() + says("ok") + ends("max_tokens"), model.Cut, whole},
		"refusal":       {200, start() + says("ok") + ends("refusal"), model.Declined, whole},
		"pause":         {200, start() + says("ok") + ends("pause_turn"), model.Unavailable, whole},
		"window":        {200, start() + says("ok") + ends("model_context_window_exceeded"), model.Overflow, whole},
		"broken":        {200, start() + says("twelve bytes"), model.Unavailable, part},
		"error":         {200, start() + says("twelve bytes") + unpaid, model.Money, part},
		"overloaded":    {529, `{"type":"error","error":{"type":"overloaded_error"}}`, model.Unavailable, model.Usage{}},
		"too long":      {400, `{"error":{"message":"prompt is too long"}}`, model.Overflow, model.Usage{}},
		"key":           {401, `{"error":{"message":"invalid x-api-key"}}`, model.Key, model.Usage{}},
	} {
		server := &canned{status: c.status, body: c.body}
		reply, err := server.client().Complete(t.Context(), hello())
		failure, _ := errors.AsType[*model.Error](err)
		switch {
		case reply.Usage != c.usage, len(server.seen) != 1, (reply.Text == "ok") != (c.kind == ""), (err == nil) != (c.kind == ""),
			err != nil && (failure == nil || failure.Kind != c.kind), c.status != 200 && failure.RetryAfter != 7*time.Second:
			t.Errorf("%s: %+v, %v, in %d requests", name, reply, err, len(server.seen))
		}
	}
}

func TestToolCall(t *testing.T) {
	server := &canned{status: 200, body: start() +
		sse("content_block_start", `,"content_block":{"type":"tool_use","name":"bash","input":{}}`) +
		sse("content_block_delta", `,"delta":{"type":"input_json_delta","partial_json":"{\"a\":1}"}`) + ends("tool_use")}
	if reply, err := server.client().Complete(t.Context(), hello()); err != nil || fmt.Sprint(reply.Calls) != `[{ bash {"a":1}}]` {
		t.Errorf("%+v, %v", reply, err)
	}
}

func TestNativeToolsAndThinking(t *testing.T) {
	server := &canned{status: 200, body: start() +
		sse("content_block_start", `,"content_block":{"type":"thinking","thinking":""}`) +
		sse("content_block_delta", `,"delta":{"type":"thinking_delta","thinking":"hm"}`) +
		sse("content_block_delta", `,"delta":{"type":"signature_delta","signature":"sig"}`) +
		sse("content_block_start", `,"content_block":{"type":"tool_use","name":"bash"}`) + ends("tool_use")}
	client := server.client().(*client)
	client.Model.Tools, client.Model.Effort = config.NativeTools, "high"
	block := &model.Block{ID: "b7", Command: "ls"}
	req := model.Request{Bash: true, Messages: []model.Message{
		{Role: model.Assistant, Parts: []model.Part{{Text: "lost", Block: &model.Block{ID: "b6", Command: "pwd"}}, {Text: "x", Block: block}}},
		{Role: model.User, Parts: []model.Part{{Text: "meanwhile"}, {Text: "out", OutputOf: "b7", Cache: true}}},
	}}
	for range 2 {
		reply, err := client.Complete(t.Context(), req)
		if err != nil {
			t.Fatal(err)
		}
		block.Reasoning = reply.Reasoning
	}
	rest := server.seen[1]
	for _, want := range []string{
		`"id":"b6"`, `"tool_use_id":"b6"`, "not shown", `{"signature":"sig","thinking":"hm"`, `"id":"b7","input":{"command":"ls"}`,
		`"tool_use_id":"b7"`, "cache_control", `"type":"tool_result"},{"text":"meanwhile"`, `"type":"adaptive"`, `"required":["command"]`,
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("no %s, or not in its place, in %s", want, server.seen[1])
		}
	}
}

func TestARefusalNamesItsCategoryAndIsFreeBeforeAnyOutput(t *testing.T) {
	server := &canned{status: 200, body: start() +
		sse("message_delta", `,"delta":{"stop_reason":"refusal","stop_details":{"category":"cyber"}},"usage":{"output_tokens":0}`)}
	reply, err := server.client().Complete(t.Context(), hello())
	if err == nil || !strings.Contains(err.Error(), "(cyber)") || reply.Usage.USD == nil || *reply.Usage.USD != 0 {
		t.Errorf("%+v, %v", reply.Usage, err)
	}
}

func TestAnOlderModelThinksOnABudget(t *testing.T) {
	server := &canned{status: 400, body: `{"error":{"message":"adaptive thinking is not supported on this model"}}`}
	client, req := server.client(), hello()
	req.Effort = "high"
	for i, want := range []string{`"type":"adaptive"`, `"budget_tokens":16000`} {
		if _, err := client.Complete(t.Context(), req); err == nil || !strings.Contains(server.seen[i], want) {
			t.Errorf("%v, for %s", err, server.seen[i])
		}
	}
}

func TestRequest(t *testing.T) {
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "ambient")
	t.Setenv("ANTHROPIC_BASE_URL", "https://ambient.invalid")
	server := &canned{status: 400, body: `{"error":{"message":"This model does not support the effort parameter."}}`}
	client, req := server.client(), hello()
	req.Effort = "low"
	for _, gap := range []time.Duration{time.Minute, time.Hour} {
		req.Gap = gap
		_, err := client.Complete(t.Context(), req)
		if failure, ok := errors.AsType[*model.Error](err); !ok || failure.Adapted != (gap == time.Minute) {
			t.Fatalf("%#v", err)
		}
	}
	for want, counts := range map[string][2]int{
		"https://api.anthropic.com/v1/messages ": {1, 1}, "Bearer sk-secret-123": {1, 1}, "X-Mull-Thinker:[mind]": {1, 1},
		`"system":[{"text":"rules"`: {1, 1}, `"max_tokens":64000`: {1, 1}, `"data":"eA=="`: {1, 1}, `"text":" now"`: {1, 1},
		`"role":"user"`: {2, 2}, `"role":"assistant"`: {1, 1}, "ambient": {0, 0}, "temperature": {0, 0},
		`"type":"ephemeral"`: {2, 2}, `"ttl":"1h"`: {0, 2}, `"effort":"low"`: {1, 0},
	} {
		for i, n := range counts {
			if strings.Count(server.seen[i], want) != n {
				t.Errorf("want %s %d times in %s", want, n, server.seen[i])
			}
		}
	}
}

func BenchmarkComplete(b *testing.B) {
	req := model.Request{}
	for i := range 400 {
		text := strings.Repeat("<output>some text</output>\n", 9)
		req.Messages = append(req.Messages, model.Message{Role: []string{model.User, model.Assistant}[i%2], Parts: []model.Part{{Text: text}}})
	}
	client := (&canned{status: 200, body: start() + says("ok") + ends("end_turn")}).client()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := client.Complete(b.Context(), req); err != nil {
			b.Fatal(err)
		}
	}
}
