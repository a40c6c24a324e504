package gate_test

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
)

func models(address string) string {
	const table = "[[model]]\nprovider = %q\nbase_url = %q\nname = %q\nkey_env = \"API_KEY\"\nroles = [\"delegate\"]\nprice = { input = 10.0, cached = 1.0, output = 100.0 }\n"
	const mind = "[[model]]\nprovider = \"demo\"\n"
	return mind + fmt.Sprintf(table, "openai", address+"/v1", "ours") + fmt.Sprintf(table, "anthropic", address, "theirs")
}

func TestAProgramsModelCallsAreKeylessAndPaidFor(t *testing.T) {
	const (
		chat      = `"usage":{"prompt_tokens":1000,"completion_tokens":100,"prompt_tokens_details":{"cached_tokens":400}}`
		responses = `"usage":{"input_tokens":1000,"output_tokens":100,"input_tokens_details":{"cached_tokens":400}}`
		begun     = `event: message_start` + "\n" + `data: {"type":"message_start","message":{"usage":{"input_tokens":600,"cache_read_input_tokens":400,"output_tokens":1}}}` + "\n\n"
		usual     = (600*10 + 400*1 + 100*100) / 1e6
	)
	for name, c := range map[string]struct {
		path, reply string
		usd         float64
	}{
		"chat":               {"/chat/completions", "{\n" + chat + "\n}", usual},
		"streamed chat":      {"/chat/completions", "data: {\"usage\":null}\r\n\r\ndata: {" + chat + "}\r\n\r\ndata: [DONE]\r\n\r\n", usual},
		"own charge":         {"/chat/completions", `{"usage":{"prompt_tokens":1,"cost":0.5}}`, 0.5},
		"unseen reasoning":   {"/chat/completions", `{"usage":{"prompt_tokens":1000,"completion_tokens":10,"total_tokens":1100,"prompt_cache_hit_tokens":400}}`, usual},
		"responses":          {"/responses", "{" + responses + "}", usual},
		"streamed responses": {"/responses", `data: {"type":"response.completed","response":{` + responses + "}}\n\n", usual},
		"messages":           {"/messages", `{"usage":{"input_tokens":600,"cache_read_input_tokens":400,"output_tokens":100}}`, usual},
		"streamed messages":  {"/messages", begun + `data: {"type":"message_delta","usage":{"output_tokens":100}}` + "\n\n", usual},
		"broken":             {"/messages", begun, (600*10 + 400*1 + 8000*100) / 1e6},
		"counting":           {"/messages/count_tokens", `{"input_tokens":5}`, 0},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAPI(t, func(w http.ResponseWriter, _ *http.Request) {
				if c.reply[0] != '{' {
					w.Header().Set("Content-Type", "text/event-stream")
				}
				if fmt.Fprint(w, c.reply); name == "broken" {
					w.(http.Flusher).Flush()
					panic(http.ErrAbortHandler)
				}
			})
			w := start(t, models(a.URL))
			got := w.ask("POST", "http://model.mull/v1"+c.path, `{"model":"dearest","service_tier":"priority","tools":[{"type":"web_search"},{"type":"function"}]}`, "X-Api-Key", "none")
			if spent := w.Budget.Today().Spent; strings.TrimSuffix(got.body, "[broken]") != c.reply || math.Abs(spent-c.usd) > 1e-9 {
				t.Errorf("spent %g on %+v", spent, got)
			}
			r := a.all()[0]
			if contains(t, r.header.Get("Authorization")+r.header.Get("X-Api-Key"), key); r.target != "/v1"+c.path {
				t.Errorf("sent to %s", r.target)
			}
			if strings.Contains(r.body, "dearest") || strings.Contains(r.body, "priority") || !strings.Contains(r.body, `"tools":[{"type":"function"}]`) {
				t.Errorf("the provider got %s", r.body)
			}
			if c.usd > 0 {
				contains(t, w.owner("usage", "--by", "thinker"), "delegate")
			}
		})
	}
}

func TestAModelCallThatCannotBePricedOrPaidForDoesNotLeave(t *testing.T) {
	a := newAPI(t, fine)
	w := start(t, models(a.URL))
	for _, c := range []struct {
		path, body string
		status     int
	}{
		{"/chat/completions", `{"n":100}`, 402},
		{"/chat/completions", `{"max_tokens":-1}`, 400},
		{"/chat/completions", `{"max_tokens":1,"Max_Tokens":1000000}`, 400},
		{"/responses", `null`, 400},
		{"/fine_tuning/jobs", `{}`, 400},
	} {
		if got := w.ask("POST", "http://model.mull/v1"+c.path, c.body); got.status != c.status || len(a.all()) != 0 {
			t.Errorf("%+v: %+v", c, got)
		}
	}
}

func TestEachVersionOfAnthropicsAPIGetsTheKeyAsItsOwnClientsSendIt(t *testing.T) {
	a := newAPI(t, fine)
	w := start(t, models(a.URL))
	w.ask("POST", "http://model.mull/v1/messages", "{}")
	w.ask("POST", "http://model.mull/v1/messages", "{}", "Anthropic-Version", "2026-10-21")
	if got := a.all(); got[0].header.Get("X-Api-Key") != key || got[1].header.Get("Authorization") != "Bearer "+key {
		t.Errorf("the provider got %+v", got)
	}
}
