package transport

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/internal/model"
)

func TestFailure(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		kind   model.Failure
		says   string
	}{
		{429, `{"error":{"message":"Rate limit reached on tokens per min: Limit 30000, Used 29000"}}`, model.Unavailable, "per min"},
		{429, `{"error":{"message":"Request too large for m on tokens per min: Limit 30000"}}`, model.Overflow, "per min"},
		{403, `<!DOCTYPE html><title>Just a moment</title>invalid_api_key`, model.Unavailable, "a web page: Just a moment)"},
		{403, `{"error":"Your team has used all available credits"}`, model.Money, "add credit"},
		{429, `[{"error":{"message":"Your prepayment credits are depleted."}}]`, model.Money, "add credit"},
		{400, `{"error":{"code":"tool_use_failed","failed_generation":"the text is too long"}}`, model.NativeCall, `tools = "native"`},
		{400, `{"error":{"message":"Prompt \u8d85\u957f"}}`, model.Overflow, "超长"},
		{500, ``, model.Unavailable, "Internal Server Error"},
		{502, "\x1b[2Jbad gateway", model.Unavailable, "␛[2Jbad"},
		{529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, model.Unavailable, "529: Overloaded)"},
		{402, `{"error":"pay"}`, model.Money, "402: pay)"},
		{429, `{"error":{"code":"insufficient_quota","message":"m"}}`, model.Money, "add credit"},
		{429, `{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}`, model.Money, "add credit"},
		{400, `{"error":{"message":"You have reached your specified API usage limits"}}`, model.Money, "add credit"},
		{400, `{"error":{"message":"Your credit balance is too low"}}`, model.Money, "add credit"},
		{401, `{"error":{"message":"bad key sk-secret-123"}}`, model.Key, "bad key [key]"},
		{400, `[{"error":{"code":400,"message":"API key not valid."}}]`, model.Key, "400: API key not valid.)"},
		{403, `{"error":{"message":"input was flagged"}}`, model.Rejected, "flagged"},
		{404, `{"object":"error","message":"no such model"}`, model.Rejected, "404: no such model)"},
		{500, `{"error":{"message":"image input is not supported"}}`, model.Rejected, "image"},
		{200, `{"error":{"code":402,"message":"m","metadata":{"raw":"upstream"}}}`, model.Money, "m upstream"},
		{200, `{"error":{"message":"it took too long"}}`, model.Unavailable, "took"},
		{200, `{"error":{"error":{"message":"wrapped twice"}}}`, model.Unavailable, "(wrapped twice)"},
		{413, ``, model.Overflow, "context_tokens"},
	} {
		got := Endpoint{Key: "sk-secret-123"}.Failure(c.status, []byte(c.body))
		if got.Kind != c.kind || !strings.Contains(got.Message, c.says) {
			t.Errorf("%d %s: %s: %s", c.status, c.body, got.Kind, got.Message)
		}
	}
	for _, words := range []string{"context_length_exceeded", "request_too_large", "Prompt is too long", "context window",
		"maximum context length", "maximum prompt length", "context size", "input token count",
		"greater than the context length", "Please reduce the length", "exceeded model token limit",
		"prompt token count of 9 exceeds the limit of 8"} {
		if got := (Endpoint{}).Failure(400, fmt.Appendf(nil, `{"error":{"message":%q}}`, words)); got.Kind != model.Overflow {
			t.Errorf("%q is %s", words, got.Kind)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	if got := (Endpoint{}).Failure(429, []byte(`[{"error":{"details":[{"retryDelay": "34.5s"}]}}]`)); got.RetryAfter != 34500*time.Millisecond {
		t.Errorf("a delay in the body gave %v", got.RetryAfter)
	}
	for value, want := range map[string]time.Duration{
		"3": 3 * time.Second, "0.5": time.Second / 2, "-1": 0, "soon": 0, "NaN": 0, "1e99": 24 * time.Hour,
		"Mon, 01 Jan 2001 00:01:00 GMT": time.Minute,
	} {
		if got := retryAfter(http.Header{"Retry-After": {value}, "Date": {"Mon, 01 Jan 2001 00:00:00 GMT"}}); got != want {
			t.Errorf("%q: %v", value, got)
		}
	}
}

func TestBlocks(t *testing.T) {
	in := []model.Message{
		{Role: model.System, Parts: []model.Part{{Text: "s"}}},
		{Role: model.Assistant, Parts: []model.Part{{Text: "a"}}},
		{Role: model.User, Parts: []model.Part{{Text: "u"}, {Text: " ", Cache: true}, {Text: "v"}}},
		{Role: model.Assistant, Parts: []model.Part{{Text: ""}}},
		{Role: model.User, Parts: []model.Part{{Text: "w"}}},
		{Role: model.Assistant, Parts: []model.Part{{Text: "b"}}},
	}
	before := fmt.Sprint(in)
	var got string
	for _, m := range Blocks(in) {
		got += m.Role[:1] + ":"
		for _, p := range m.Parts {
			got += p.Text + map[bool]string{true: "*|", false: "|"}[p.Cache]
		}
	}
	if want := "s:s|u:Continue.|a:a|u:u*| v|\nw|a:b|u:Continue.|"; got != want || fmt.Sprint(in) != before {
		t.Errorf("got %q, want %q, with the input unchanged", got, want)
	}
}

func TestBreakpoints(t *testing.T) {
	for _, c := range []struct{ marked, want []int }{
		{nil, nil},
		{[]int{0, 98}, []int{0, 58, 78, 98}},
		{[]int{1, 2, 3, 4, 5}, []int{2, 3, 4, 5}},
	} {
		parts := make([]model.Part, 100)
		for i := range parts {
			parts[i].Text = "x"
		}
		for _, i := range c.marked {
			parts[i].Cache = true
		}
		var got []int
		for i, p := range Blocks([]model.Message{{Role: model.User, Parts: parts}})[0].Parts {
			if p.Cache {
				got = append(got, i)
			}
		}
		if fmt.Sprint(got) != fmt.Sprint(c.want) {
			t.Errorf("%v became %v", c.marked, got)
		}
	}
}
