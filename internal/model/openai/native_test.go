package openai

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
)

// exchanged sends req to m, which answers with body. It returns the request as text, and the reply.
func exchanged(t *testing.T, m config.Model, req model.Request, body string) (got string, _ model.Reply, _ error) {
	t.Helper()
	m.MaxOutputTokens = 99
	c := New(m, "sk-secret-123").(*client)
	c.HTTP.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		sent, err := io.ReadAll(r.Body)
		if !json.Valid(sent) || r.ContentLength != int64(len(sent)) {
			t.Errorf("a body of %d bytes: %s", r.ContentLength, sent)
		}
		got = fmt.Sprintln(r.URL, r.Header, string(sent))
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, err
	})
	reply, err := c.Complete(t.Context(), req)
	return got, reply, err
}

func inOrder(t *testing.T, got string, pieces ...string) {
	t.Helper()
	rest := got
	for _, piece := range pieces {
		var found bool
		if _, rest, found = strings.Cut(rest, piece); !found {
			t.Errorf("no %s, or not in its place, in %s", piece, got)
			return
		}
	}
}

// afterBlock is a turn that follows a block, during which a message came.
func afterBlock(reasoning *model.Reasoning) model.Request {
	block := &model.Block{ID: "b7", Prose: "Looking.", Command: "ls >x", Reasoning: reasoning}
	return model.Request{Bash: true, Session: "s1", Messages: []model.Message{
		{Role: model.System, Parts: []model.Part{{Text: "rules", Cache: true}}},
		{Role: model.User, Parts: []model.Part{{Text: "question"}}},
		{Role: model.Assistant, Parts: []model.Part{{Text: "written form", Block: block}}},
		{Role: model.User, Parts: []model.Part{{Text: "meanwhile"}, {Text: "output", OutputOf: "b7", Cache: true}, {Text: "now"}}},
	}}
}

func TestChatShowsABlockAsACallWithItsReasoning(t *testing.T) {
	call := func(extra string) string {
		return sends(`{"tool_calls":[{"id":"c1","function":{"name":"bash","arguments":"{}"}`+extra+`}]}`) + ends("tool_calls")
	}
	for _, c := range []struct{ provider, stream, kept, none string }{
		{"deepseek", sends(`{"reasoning_content":"a"}`) + sends(`{"reasoning_content":"b"}`) + call(""), `"reasoning_content":"ab"`, `"reasoning_content":""`},
		{"gemini", call(`,"extra_content":{"google":{"thought_signature":"s"}}`), `"thought_signature":"s"`, "skip_thought_signature_validator"},
		{"ollama", sends(`{"reasoning":"a"}`) + call(""), `"reasoning":"a"`, ""},
		{
			"openrouter",
			sends(`{"reasoning":"a","reasoning_details":[{"type":"reasoning.text","text":"a"}]}`) +
				sends(`{"reasoning_details":[{"type":"reasoning.text","text":"b","signature":"s"},{"type":"reasoning.encrypted","data":"d","id":"c1"}]}`) + call(""),
			`[{"type":"reasoning.text","text":"ab","signature":"s","index":0},{"type":"reasoning.encrypted","data":"d","id":"b7","index":0}]`, "",
		},
	} {
		m := config.Model{Provider: c.provider, Name: "m", Tools: config.NativeTools}
		first, reply, err := exchanged(t, m, afterBlock(nil), c.stream)
		if err != nil || len(reply.Calls) != 1 {
			t.Fatalf("%s: %+v, %v", c.provider, reply, err)
		}
		inOrder(t, first, c.none)
		second, _, _ := exchanged(t, m, afterBlock(reply.Reasoning), c.stream)
		inOrder(t, second, `"name":"bash"`, `"parallel_tool_calls":false`, `"content":"Looking."`, `"id":"b7"`, `{\"command\":\"ls >x\"}`,
			c.kept, `{"role":"tool","content":"output","tool_call_id":"b7"},{"role":"user","content":"meanwhilenow"}`)
	}
}

func TestOnlyATurnOfANativeModelDeclaresBash(t *testing.T) {
	for tools, turn := range map[string]bool{"text": true, config.NativeTools: false} {
		req := afterBlock(nil)
		req.Bash = turn
		got, _, _ := exchanged(t, config.Model{Provider: "xai", Tools: tools}, req, "")
		if strings.Contains(got, "tool") || !strings.Contains(got, "written form") {
			t.Error(got)
		}
	}
}

func TestBreakpointsGoOnTheUsersWordsOnAnyAddress(t *testing.T) {
	const mark = `,"prompt_cache_breakpoint":{"mode":"explicit"}}`
	idle := model.Request{Session: "s1", Gap: 1 << 60, Messages: []model.Message{
		{Role: model.System, Parts: []model.Part{{Text: "rules", Cache: true}}},
		{Role: model.User, Parts: []model.Part{{Text: "life"}}},
		{Role: model.Assistant, Parts: []model.Part{{Text: "one", Cache: true}, {Text: "two", Cache: true}}},
		{Role: model.User, Parts: []model.Part{{Text: "now"}}},
	}}
	for _, api := range []string{"chat", config.ResponsesAPI} {
		for _, address := range []string{"", "http://plain.invalid/v1"} {
			got, _, _ := exchanged(t, config.Model{Provider: "openai", BaseURL: address, Name: "gpt-5.6", API: api}, idle, "")
			inOrder(t, got, `"rules"`+mark, `"one"}`, `passes.)\n"`+mark, `"two"}`, `passes.)\n"`+mark, `now"}`)
			inOrder(t, got, `"prompt_cache_key":"s1","prompt_cache_options":{"mode":"explicit"}`)
			if strings.Contains(got, "retention") || strings.Count(got, mark) != 3 {
				t.Error(got)
			}
		}
	}
}

func TestHeadersAndBodyAreAdded(t *testing.T) {
	got, _, _ := exchanged(t, config.Model{
		Provider: "openrouter", Name: "m", Effort: "low", Headers: map[string]string{"x-api-key": "{key}"},
		Body: map[string]any{"top_k": 5, "reasoning": map[string]any{"exclude": true}},
	}, hello(), "")
	inOrder(t, got, "X-Api-Key:[sk-secret-123]", "hello you", `"reasoning":{"effort":"low","exclude":true}`, `"top_k":5`)
}

func happens(kind, fields string) string {
	return "event: " + kind + "\n" + data(`{"type":"`+kind+`",`+fields+`}`)
}

func item(fields string) string { return happens("response.output_item.done", `"item":{`+fields+`}`) }

func completed(fields string) string {
	return happens("response.completed", `"response":{`+fields+`"usage":{"input_tokens":9,"output_tokens":5}}`)
}

func responses() config.Model {
	return config.Model{Provider: "openai", Name: "gpt-5.6", API: config.ResponsesAPI, Tools: config.NativeTools}
}

func TestResponsesReplies(t *testing.T) {
	const message = `"type":"message","content":[{"type":"output_text","text":"ok"}]`
	pieces := happens("response.output_text.delta", `"delta":"o"`) + happens("response.output_text.delta", `"delta":"k"`)
	incomplete := func(reason string) string {
		return happens("response.incomplete", `"response":{"status":"incomplete","incomplete_details":{"reason":"`+reason+`"}}`)
	}
	for name, c := range map[string]struct {
		body, text string
		kind       model.Failure
	}{
		"streamed":        {pieces + item(message) + completed(`"output":[{`+message+`}],`), "ok", ""},
		"two messages":    {pieces + item(message) + item(message) + completed(""), "ok\nok", ""},
		"only the result": {completed(`"output":[{` + message + `}],`), "ok", ""},
		"not streamed":    {`{"object":"response","status":"completed","error":null,"output":[{` + message + `}]}`, "ok", ""},
		"complete":        {completed(`"status":"complete","output":[{` + message + `}],`), "ok", ""},
		"broken off":      {pieces + done, "", model.Unavailable},
		"cut":             {pieces + incomplete("max_output_tokens"), "", model.Cut},
		"filtered":        {pieces + incomplete("content_filter"), "", model.Declined},
		"refusal":         {item(`"type":"message","content":[{"type":"refusal","refusal":"no"}]`) + completed(""), "", model.Declined},
		"empty":           {item(`"type":"reasoning"`) + completed(""), "", model.Empty},
		"failed":          {happens("response.failed", `"response":{"error":{"code":"context_length_exceeded"}}`), "", model.Overflow},
		"error":           {happens("error", `"error":{"code":"insufficient_quota"}`), "", model.Money},
	} {
		if _, reply, err := exchanged(t, responses(), hello(), c.body); reply.Text != c.text || kind(err) != c.kind {
			t.Errorf("%s: %q, %v", name, reply.Text, err)
		}
	}
}

func TestResponsesStoresNothingAndReturnsReasoning(t *testing.T) {
	stream := item(`"type":"reasoning","id":"rs_1","encrypted_content":"sealed"`) +
		item(`"type":"function_call","name":"bash","arguments":"{\"command\":\"ls\"}"`) + completed("")
	_, reply, err := exchanged(t, responses(), afterBlock(nil), stream)
	if fmt.Sprint(reply.Calls) != `[{ bash {"command":"ls"}}]` || reply.Usage != (model.Usage{Input: 9, Output: 5}) {
		t.Fatalf("%+v, %v", reply, err)
	}
	got, _, _ := exchanged(t, responses(), afterBlock(reply.Reasoning), stream)
	inOrder(t, got, "https://api.openai.com/v1/responses", "reasoning.encrypted_content",
		`{"type":"reasoning","summary":[],"encrypted_content":"sealed"},{"role":"assistant","content":"Looking."},`,
		`{"type":"function_call","call_id":"b7","name":"bash"`,
		`{"type":"function_call_output","call_id":"b7","output":[{"type":"input_text","text":"output","prompt_cache_breakpoint"`,
		`"meanwhile"`, `"max_output_tokens":99`, `"store":false`, `"name":"bash"`)
}

func FuzzResponse(f *testing.F) {
	f.Add(happens("response.output_text.delta", `"delta":"o"`) + item(`"type":"function_call","name":"a"`) + completed(""))
	f.Fuzz(func(t *testing.T, body string) {
		_, reply, err := exchanged(t, responses(), afterBlock(nil), body)
		if blank := reply.Text == "" && reply.Calls == nil; blank != (err != nil) {
			t.Errorf("%+v, %v", reply, err)
		}
	})
}
