package openai

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// canned is a client that reaches no network.
func canned(provider, name string, serve func(*http.Request) (int, io.Reader)) model.Client {
	m := config.Model{Provider: provider, Name: name, MaxOutputTokens: 99}
	if provider == "plain" {
		m.Provider, m.BaseURL = "openai", "http://plain.invalid/v1"
	}
	c := New(m, "sk-secret-123").(*client)
	c.HTTP.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		status, body := serve(r)
		return &http.Response{StatusCode: status, Header: http.Header{"Retry-After": {"7"}}, Body: io.NopCloser(body)}, nil
	})
	return c
}

func replying(provider string, status int, body string) model.Client {
	return canned(provider, "m", func(*http.Request) (int, io.Reader) { return status, strings.NewReader(body) })
}

func ask(parts ...model.Part) model.Request {
	return model.Request{Thinker: "mind", Session: "s1", Messages: []model.Message{{Role: model.User, Parts: parts}}}
}

func hello() model.Request { return ask(model.Part{Text: "hello you"}) }

func kind(err error) model.Failure {
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return failure.Kind
	}
	if err != nil {
		return model.Failure(err.Error())
	}
	return ""
}

func data(frame string) string    { return "data: " + frame + "\n\n" }
func sends(delta string) string   { return data(`{"choices":[{"delta":` + delta + `}]}`) }
func says(text string) string     { return sends(fmt.Sprintf(`{"content":%q}`, text)) }
func ends(reason string) string   { return data(`{"choices":[{"finish_reason":"` + reason + `"}]}`) }
func counts(fields string) string { return data(`{"choices":[],"usage":{` + fields + `}}`) }

const done = "data: [DONE]\n\n"

func TestReplies(t *testing.T) {
	ok, fault := says("o")+says("k")+ends("stop"), `{"error":{"code":502,"message":"gone"}}`
	for name, c := range map[string]struct {
		body string
		kind model.Failure
	}{
		"whole":                 {ok + done, ""},
		"no DONE or newline":    {strings.TrimSpace(ok), ""},
		"BOM, CRLF, no space":   {"\uFEFF" + strings.NewReplacer("\n", "\r\n", "data: ", "data:").Replace(ok), ""},
		"keep-alives":           {strings.Repeat(": wait\n\n", 1000) + ok, ""},
		"reasoning apart":       {sends(`{"reasoning":"a"}`) + sends(`{"reasoning_content":"b","content":null}`) + ok, ""},
		"not streamed":          {"{\n\"choices\": [{\"message\": {\"content\": \"ok\"},\n\"finish_reason\": \"stop\"}]\n}", ""},
		"broken after finish":   {ok + `data: {"usa`, ""},
		"broken off":            {says("ok"), model.Unavailable},
		"DONE with no finish":   {says("ok") + done, ""},
		"DONE at the limit":     {says("ok") + counts(`"prompt_tokens":9,"completion_tokens":99`) + done, model.Cut},
		"content in parts":      {sends(`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]},{"type":"text","text":"ok"}]}`) + ends("stop"), ""},
		"undeclared call":       {ends("function_call_filter: MALFORMED_FUNCTION_CALL"), model.NativeCall},
		"torn frame":            {says("ok") + `data: {"cho`, model.Unavailable},
		"web page":              {"<html>hello</html>", model.Unavailable},
		"error in the stream":   {says("ok") + data(`{"id":"c","error":{"message":"x"},"choices":[{"finish_reason":"error"}]}`), model.Unavailable},
		"error after finish":    {ok + data(fault), model.Unavailable},
		"error after a comment": {": hi\n\n" + data(`{"error":{"code":402,"message":"x"}}`), model.Money},
		"error event":           {"event: error\n" + data(`{"message":"context size"}`), model.Overflow},
		"error line":            {`error: {"message":"context size"}`, model.Overflow},
		"error in a plain 200":  {`{"error":{"code":401,"message":"x"}}`, model.Key},
		"error in a list":       {says("o") + "[{\n\"error\":{\"code\":402}}\n]", model.Money},
		"length":                {says("ok") + ends("length"), model.Cut},
		"length, no text":       {ends("length"), model.Cut},
		"length in a tool call": {sends(`{"tool_calls":[{"function":{"name":"bash","arguments":"{"}}]}`) + ends("length"), model.Cut},
		"filtered":              {says("ok") + ends("content_filter"), model.Declined},
		"refusal":               {sends(`{"refusal":"no"}`) + ends("stop"), model.Declined},
		"unknown finish":        {says("ok") + ends("insufficient_system_resource"), model.Unavailable},
		"empty":                 {says(" ") + ends("stop"), model.Empty},
		"only reasoning":        {sends(`{"reasoning":"a"}`) + ends("stop"), model.Empty},
		"only think":            {says("<thi") + says("nk>a</thi") + says("nk>") + ends("stop"), model.Empty},
		"too much":              {strings.Repeat(says(strings.Repeat("x", 1<<16)), 17) + ends("stop"), model.Cut},
	} {
		reply, err := replying("plain", 200, c.body).Complete(t.Context(), hello())
		if kind(err) != c.kind || (reply.Text == "ok") != (c.kind == "") || reply.Calls != nil {
			t.Errorf("%s: %.80q, %v", name, reply.Text, err)
		}
	}
}

func TestToolCalls(t *testing.T) {
	body := sends(`{"tool_calls":[{"function":{"name":"bash","arguments":"{\"a\":"}}]}`) +
		sends(`{"tool_calls":[{"function":{"arguments":"1}"}},{"function":{"name":"sh","arguments":{"b":2}}}]}`) + ends("stop")
	reply, err := replying("gemini", 200, body).Complete(t.Context(), hello())
	if got := fmt.Sprint(reply.Calls); err != nil || got != `[{ bash {"a":1}} { sh {"b":2}}]` {
		t.Errorf("%s, %v", got, err)
	}
}

func TestUsage(t *testing.T) {
	ok, base := says("okay")+ends("stop"), `"prompt_tokens":100,"completion_tokens":5,`
	for body, want := range map[string]model.Usage{
		ok + counts(base+`"prompt_tokens_details":null`):   {Input: 100, Output: 5},
		ok + counts(base+`"prompt_cache_hit_tokens":64`):   {Input: 100, Cached: 64, Output: 5},
		ok + counts(base+`"total_tokens":150`):             {Input: 100, Output: 50},
		ends("length") + counts(base+`"total_tokens":105`): {Input: 100, Output: 5},
		ok + counts(base+`"cost":0.5,"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":30}`): {
			Input: 100, Cached: 60, CacheWrite: 30, Output: 5, USD: new(0.5)},
		ok + counts(base+`"cost":0.5,"is_byok":true,"cost_details":{"upstream_inference_cost":2}`): {Input: 100, Output: 5, USD: new(2.5)},
		ok + counts(base+`"cost_in_usd_ticks":5000000000`):                                         {Input: 100, Output: 5, USD: new(0.5)},
		ok + counts(`"prompt_tokens":0`):                                                           {Input: 3, Output: 1, Estimated: true},
		sends(`{"reasoning":"12345678"}`) + says("okay"):                                           {Input: 3, Output: 3, Estimated: true},
		data(`{"error":{"message":"busy"}}`):                                                       {},
	} {
		if reply, _ := replying("plain", 200, body).Complete(t.Context(), hello()); !reflect.DeepEqual(reply.Usage, want) {
			t.Errorf("%s: %+v", body, reply.Usage)
		}
	}
}

func TestRefusalIsFree(t *testing.T) {
	reply, err := replying("gemini", 429, `[{"error":{"message":"slow, sk-secret-123"}}]`).Complete(t.Context(), hello())
	failure, _ := errors.AsType[*model.Error](err)
	if kind(err) != model.Unavailable || failure.RetryAfter != 7*time.Second || reply.Usage != (model.Usage{}) ||
		!strings.Contains(failure.Message, "slow, [key]") {
		t.Errorf("%+v, %v", reply, err)
	}
}

func TestOllamaDropsThePrompt(t *testing.T) {
	for _, c := range []struct {
		provider string
		read     int
		want     model.Failure
	}{{"ollama", 4096, model.Overflow}, {"ollama", 17000, ""}, {"plain", 4096, ""}} {
		body := says("ok") + ends("stop") + counts(fmt.Sprintf(`"prompt_tokens":%d`, c.read))
		_, err := replying(c.provider, 200, body).Complete(t.Context(), ask(model.Part{Text: strings.Repeat("word", 20000)}))
		if kind(err) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

// sent returns the request that a provider gets, as text.
func sent(t *testing.T, provider, name string, req model.Request) (got string) {
	t.Helper()
	_, err := canned(provider, name, func(r *http.Request) (int, io.Reader) {
		body, err := io.ReadAll(r.Body)
		got = fmt.Sprintln(r.URL, r.Header, string(body), err)
		return 200, strings.NewReader(says("ok") + ends("stop"))
	}).Complete(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestRequests(t *testing.T) {
	short := ask(model.Part{Text: "<a>", Cache: true}, model.Part{Text: "b"})
	long := short
	long.Gap, long.Effort, long.MaxOutput = time.Hour, "low", 7
	picture := ask(model.Part{Image: &model.Image{MediaType: "image/png", Data: []byte("x")}})
	for _, c := range []struct {
		provider, name string
		req            model.Request
		has, lacks     string
	}{
		{"plain", "m", short, `{"model":"m","max_tokens":99,"stream":true,"stream_options":{"include_usage":true},"messages":[{"role":"user","content":"<a>b"}]}`, "Grok"},
		{"plain", "m", short, "Bearer sk-secret-123 X-Mull-Thinker:[mind] http://plain.invalid/v1/chat/completions", "effort"},
		{"plain", "gpt-5", long, `"max_completion_tokens":7 "reasoning_effort":"low"`, "max_tokens cache temperature"},
		{"plain", "m", picture, `"image_url":{"url":"data:image/png;base64,eA=="}`, "cache"},
		{"openai", "gpt-4.1", short, `"max_completion_tokens":99 "prompt_cache_key":"s1"`, "retention cache_control max_tokens tools"},
		{"openai", "gpt-5", long, `"prompt_cache_retention":"24h"`, "session_id"},
		{"openrouter", "anthropic/claude-x", short, `"text":"<a>","cache_control":{"type":"ephemeral"}},{"type":"text","text":"b"} "session_id":"s1"`, "ttl"},
		{"openrouter", "anthropic/claude-x", long, `"ttl":"1h" "reasoning":{"effort":"low"}`, "reasoning_effort"},
		{"openrouter", "other/m", short, `"content":"<a>b" "session_id":"s1"`, "cache"},
		{"xai", "grok", short, "X-Grok-Conv-Id:[s1]", "cache_ session"},
		{"ollama", "o1-like", short, `"max_tokens":99`, "max_completion"},
	} {
		got := sent(t, c.provider, c.name, c.req)
		for _, want := range strings.Fields(c.has) {
			if !strings.Contains(got, want) {
				t.Errorf("%s lacks %s", got, want)
			}
		}
		for _, unwanted := range strings.Fields(c.lacks) {
			if strings.Contains(strings.ReplaceAll(got, "no-cache", ""), unwanted) {
				t.Errorf("%s has %s", got, unwanted)
			}
		}
	}
}

func TestLearnsRefusedFields(t *testing.T) {
	for _, c := range []struct{ provider, field, complaint string }{
		{"plain", "stream_options", "unknown field stream_options"},
		{"plain", "max_tokens", "Use 'max_completion_tokens' instead"},
		{"plain", `"stream":true`, "Your organization must be verified to stream this model"},
		{"xai", "reasoning_effort", "does not support parameter reasoningEffort"},
		{"ollama", "reasoning_effort", "m does not support thinking"},
		{"openai", "prompt_cache_retention", "prompt_cache_retention is not supported on this model"},
	} {
		client := canned(c.provider, "m", func(r *http.Request) (int, io.Reader) {
			if body, err := io.ReadAll(r.Body); err != nil || strings.Contains(string(body), c.field) {
				return 400, strings.NewReader(c.complaint)
			}
			return 200, strings.NewReader(says("ok") + ends("stop"))
		})
		req := hello()
		req.Gap, req.Effort = time.Hour, "low"
		_, first := client.Complete(t.Context(), req)
		_, second := client.Complete(t.Context(), req)
		if failure, ok := errors.AsType[*model.Error](first); !ok || !failure.Adapted || second != nil {
			t.Errorf("%s: %v, then %v", c.field, first, second)
		}
	}
}

// drip sends each frame after a gap, and then hangs.
type drip struct {
	ctx    context.Context
	gap    time.Duration
	frames []string
}

func (d *drip) Read(p []byte) (int, error) {
	var next <-chan time.Time
	if len(d.frames) > 0 {
		next = time.After(d.gap)
	}
	select {
	case <-d.ctx.Done():
		return 0, d.ctx.Err()
	case <-next:
	}
	frame := d.frames[0]
	d.frames = d.frames[1:]
	return copy(p, frame), nil
}

func TestTime(t *testing.T) {
	thinking := strings.SplitAfter(strings.Repeat(sends(`{"reasoning":"hm"}`), 40), "\n\n")
	for name, c := range map[string]struct {
		frames []string
		kind   model.Failure
		took   time.Duration
	}{
		"silent":             {[]string{says("o")}, model.Unavailable, 6 * time.Minute},
		"long reasoning":     {append(thinking[:19:19], says("ok")+ends("stop")+done), "", 20*time.Minute + 50*time.Millisecond},
		"endless":            {thinking, model.Unavailable, 30 * time.Minute},
		"hangs after finish": {[]string{says("ok") + ends("stop")}, "", 70 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, err := canned("plain", "m", func(r *http.Request) (int, io.Reader) {
				return 200, &drip{r.Context(), time.Minute, c.frames}
			}).Complete(t.Context(), hello())
			if took := time.Since(start); kind(err) != c.kind || took != c.took {
				t.Errorf("%s: %v after %v", name, err, took)
			}
		})
	}
}

func TestASilentTranscriberIsGivenUpOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		client := canned("plain", "m", func(r *http.Request) (int, io.Reader) { return 200, &drip{ctx: r.Context()} })
		_, err := client.Complete(t.Context(), model.Request{Audio: &model.Audio{Name: "a.ogg", Data: []byte("x")}})
		if took := time.Since(start); err == nil || took != 5*time.Minute {
			t.Errorf("%v after %v", err, took)
		}
	})
}

func TestStop(t *testing.T) {
	req := hello()
	req.Stop = func(text string) bool { return len(text) > 1000 }
	reply, err := replying("plain", 200, strings.Repeat(says("again and again "), 1000)).Complete(t.Context(), req)
	if err != nil || len(reply.Text) != 1024 || reply.Usage != (model.Usage{Input: 3, Output: 256, Estimated: true}) {
		t.Errorf("%d bytes, %+v, %v", len(reply.Text), reply.Usage, err)
	}
}

func TestOverTheNetwork(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.Header.Get("X-Mull-Thinker") {
		case "cancel":
			cancel()
			<-r.Context().Done()
		case "redirect":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		default:
			_, _ = io.WriteString(w, says(strings.Repeat("ok", 4000))+ends("stop")+done)
		}
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	client, req := New(config.Model{Provider: "openai", BaseURL: server.URL}, ""), hello()
	for range 20 {
		if _, err := client.Complete(ctx, req); err != nil {
			t.Fatal(err)
		}
	}
	if n := connections.Load(); n > 5 {
		t.Errorf("20 calls took %d connections", n)
	}
	req.Thinker = "redirect"
	if _, err := client.Complete(ctx, req); kind(err) != model.Rejected {
		t.Errorf("redirect: %v", err)
	}
	req.Thinker = "cancel"
	if reply, err := client.Complete(ctx, req); !errors.Is(err, context.Canceled) || !reply.Usage.Estimated {
		t.Errorf("cancelled: %+v, %v", reply, err)
	}
}

func TestUnreachedIsFree(t *testing.T) {
	c := New(config.Model{Provider: "ollama"}, "").(*client)
	c.HTTP.Transport = roundTripper(func(*http.Request) (*http.Response, error) { return nil, errors.New("connection refused") })
	if reply, err := c.Complete(t.Context(), hello()); kind(err) != model.Unavailable || reply.Usage != (model.Usage{}) {
		t.Errorf("%+v, %v", reply, err)
	}
}

func FuzzReply(f *testing.F) {
	f.Add(says("ok") + ends("stop") + counts(`"prompt_tokens":1`) + done)
	f.Add("event: error\ndata: {}\n\n[{\"error\":1}]")
	f.Fuzz(func(t *testing.T, body string) {
		reply, err := canned("plain", "m", func(*http.Request) (int, io.Reader) {
			return 200, iotest.OneByteReader(strings.NewReader(body))
		}).Complete(t.Context(), hello())
		if blank := reply.Text == "" && reply.Calls == nil; blank != (err != nil) || reply.Usage.Input < 0 || reply.Usage.Output < 0 {
			t.Errorf("%+v, %v", reply, err)
		}
	})
}

func BenchmarkComplete(b *testing.B) {
	req := model.Request{}
	for i := range 400 {
		text := strings.Repeat("<output>some text</output>\n", 9)
		req.Messages = append(req.Messages, model.Message{Role: []string{model.User, model.Assistant}[i%2], Parts: []model.Part{{Text: text}}})
	}
	client := replying("plain", 200, says("ok")+ends("stop")+counts(`"prompt_tokens":1`)+done)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := client.Complete(b.Context(), req); err != nil {
			b.Fatal(err)
		}
	}
}
