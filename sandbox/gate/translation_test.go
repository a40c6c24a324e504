package gate_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	anthropic "github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	ownanthropic "github.com/mull-agent/mull/internal/model/anthropic"
	ownopenai "github.com/mull-agent/mull/internal/model/openai"
)

// provider serves one protocol, and no other. Its model says "Let me look." and calls tool twice.
func provider(t *testing.T, protocol, tool string) (a *api, tables string) {
	frames := map[string][]string{
		"chat/completions": {
			`{"choices":[{"delta":{"content":"Let me ","reasoning_content":"a private thought"}}]}`,
			`{"choices":[{"delta":{"content":"look."}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"id":"1","function":{"name":"TOOL","arguments":"{\"input\":"}}]}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"function":{"arguments":"\"Oslo\"}"}}]}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"id":"1","function":{"name":"TOOL","arguments":"{\"input\":\"Rome\"}"}}]}}]}`,
			`{"choices":[{"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":1000,"completion_tokens":100}}`,
		},
		"responses": {
			`{"type":"response.output_item.done","item":{"type":"reasoning","encrypted_content":"a private thought"}}`,
			`{"type":"response.output_text.delta","delta":"Let me "}`,
			`{"type":"response.output_text.delta","delta":"look."}`,
			`{"type":"response.output_item.done","item":{"type":"function_call","name":"TOOL","arguments":"{\"input\":\"Oslo\"}"}}`,
			`{"type":"response.output_item.done","item":{"type":"function_call","name":"TOOL","arguments":"{\"input\":\"Rome\"}"}}`,
			`{"type":"response.completed","response":{"usage":{"input_tokens":1000,"output_tokens":100}}}`,
		},
		"messages": {
			`{"type":"message_start","message":{"usage":{"input_tokens":1000}}}`,
			`{"type":"content_block_start","content_block":{"type":"thinking","signature":"a private thought"}}`,
			`{"type":"content_block_start","content_block":{"type":"text","text":"Let me "}}`,
			`{"type":"content_block_delta","delta":{"type":"text_delta","text":"look."}}`,
			`{"type":"content_block_start","content_block":{"type":"tool_use","name":"TOOL"}}`,
			`{"type":"content_block_delta","delta":{"type":"input_json_delta","partial_json":"{\"input\":\"Oslo\"}"}}`,
			`{"type":"content_block_start","content_block":{"type":"tool_use","name":"TOOL"}}`,
			`{"type":"content_block_delta","delta":{"type":"input_json_delta","partial_json":"{\"input\":\"Rome\"}"}}`,
			`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":100}}`,
			`{"type":"message_stop"}`,
		},
	}[protocol]
	a = newAPI(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/"+protocol {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, frame := range frames {
			name := event.Unpack[struct{ Type string }]([]byte(frame)).Type
			fmt.Fprintf(w, "event: %s\ndata: %s\n\n", name, strings.ReplaceAll(frame, "TOOL", tool))
		}
	})
	return a, onlyModel(a.URL, protocol)
}

func onlyModel(address, protocol string) string {
	how := map[string]string{
		"chat/completions": `provider = "openai"`,
		"responses":        "provider = \"openai\"\napi = \"responses\"",
		"messages":         `provider = "anthropic"`,
	}[protocol]
	return fmt.Sprintf("[[model]]\nprovider = \"demo\"\n[[model]]\n%s\nbase_url = \"%s/v1\"\nname = \"only\"\n"+
		"key_env = \"API_KEY\"\nroles = [\"delegate\"]\nprice = { input = 10.0, output = 100.0 }\n", how, address)
}

// startWithClients is start, with mull's real clients for every model but the mind's.
func startWithClients(t *testing.T, tables string) world {
	w := prepare(t, "local", tables)
	scripted := w.Options.Dial
	w.Options.Dial = func(m config.Model, key string) model.Client {
		switch m.Provider {
		case "anthropic":
			return ownanthropic.New(m, key)
		case "openai":
			return ownopenai.New(m, key)
		}
		return scripted(m, key)
	}
	return world{w.Start()}
}

// client reaches the gate as a block's programs do.
func (w world) client() *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: "gate.invalid"}), DisableKeepAlives: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			go w.App.Gate.Serve(w.T.Context(), far)
			return near, nil
		},
	}}
}

func (w world) openAI() openai.Client {
	return openai.NewClient(option.WithBaseURL("http://model.mull/v1"), option.WithAPIKey("none"),
		option.WithHTTPClient(w.client()), option.WithMaxRetries(0))
}

func weatherSchema() map[string]any {
	return map[string]any{"type": "object", "properties": map[string]any{"input": map[string]any{"type": "string"}}}
}

// Each of these asks with a stream, answers the calls without one, and returns all that the model wrote.

func askByChat(w world) (said string) {
	client := w.openAI()
	params := openai.ChatCompletionNewParams{
		Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage("Be brief."), openai.UserMessage("Rain?")},
		Tools: []openai.ChatCompletionToolUnionParam{
			openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "weather", Parameters: weatherSchema()}),
		},
	}
	stream := client.Chat.Completions.NewStreaming(w.T.Context(), params)
	var first openai.ChatCompletionAccumulator
	for stream.Next() {
		first.AddChunk(stream.Current())
	}
	w.Must(stream.Err())
	said = first.Choices[0].Message.Content
	params.Messages = append(params.Messages, first.Choices[0].Message.ToParam())
	for _, call := range first.Choices[0].Message.ToolCalls {
		said += call.Function.Name + call.Function.Arguments
		params.Messages = append(params.Messages, openai.ToolMessage("wet", call.ID))
	}
	second, err := client.Chat.Completions.New(w.T.Context(), params)
	w.Must(err)
	return fmt.Sprint(said, second.Choices[0].Message.Content, second.Usage.CompletionTokens)
}

func askByResponses(w world) (said string) {
	client := w.openAI()
	input := responses.ResponseInputParam{responses.ResponseInputItemParamOfMessage("Rain?", "user")}
	params := responses.ResponseNewParams{
		Instructions: openai.String("Be brief."), Input: responses.ResponseNewParamsInputUnion{OfInputItemList: input},
		Tools: []responses.ToolUnionParam{responses.ToolParamOfFunction("weather", weatherSchema(), false)},
	}
	stream := client.Responses.NewStreaming(w.T.Context(), params)
	for stream.Next() {
		switch e := stream.Current(); {
		case e.Type == "response.output_text.delta":
			said += e.Delta
		case e.Type == "response.output_item.done" && e.Item.Type == "function_call":
			call := e.Item.AsFunctionCall()
			said += call.Name + call.Arguments
			var result responses.ResponseInputItemUnionParam
			w.Must(json.Unmarshal(fmt.Appendf(nil, `{"type":"function_call_output","call_id":%q,"output":"wet"}`, call.CallID), &result))
			input = append(input, responses.ResponseInputItemParamOfFunctionCall(call.Arguments, call.CallID, call.Name), result)
		}
	}
	w.Must(stream.Err())
	params.Input.OfInputItemList = input
	second, err := client.Responses.New(w.T.Context(), params)
	w.Must(err)
	return fmt.Sprint(said, second.OutputText(), second.Usage.OutputTokens)
}

func askByMessages(w world) (said string) {
	client := anthropic.NewMessageService(anthropicoption.WithBaseURL("http://model.mull/"),
		anthropicoption.WithAPIKey("none"), anthropicoption.WithHTTPClient(w.client()), anthropicoption.WithMaxRetries(0))
	params := anthropic.MessageNewParams{
		Model: "any", MaxTokens: 2000, System: []anthropic.TextBlockParam{{Text: "Be brief."}},
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Rain?"))},
		Tools: []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{
			Name: "weather", InputSchema: anthropic.ToolInputSchemaParam{Properties: weatherSchema()["properties"]},
		}}},
	}
	stream := client.NewStreaming(w.T.Context(), params)
	var first anthropic.Message
	for stream.Next() {
		w.Must(first.Accumulate(stream.Current()))
	}
	w.Must(stream.Err())
	var results []anthropic.ContentBlockParamUnion
	for _, block := range first.Content {
		said += block.Text + block.Name + string(block.Input)
		if block.Type == "tool_use" {
			results = append(results, anthropic.NewToolResultBlock(block.ID, "wet", false))
		}
	}
	params.Messages = append(params.Messages, first.ToParam(), anthropic.NewUserMessage(results...))
	second, err := client.New(w.T.Context(), params)
	w.Must(err)
	return fmt.Sprint(said, second.Content[0].Text, second.Usage.OutputTokens)
}

func TestEachOfficialClientWorksWithAModelOfEachOtherProtocol(t *testing.T) {
	clients := map[string]func(world) string{
		"chat/completions": askByChat, "responses": askByResponses, "messages": askByMessages,
	}
	for from, ask := range clients {
		for to := range clients {
			if from == to {
				continue
			}
			t.Run(from+" to "+to, func(t *testing.T) {
				a, tables := provider(t, to, "weather")
				w := startWithClients(t, tables)
				const want = `Let me look.weather{"input":"Oslo"}weather{"input":"Rome"}Let me look.100`
				if said := ask(w); said != want {
					t.Errorf("the program read %s", said)
				}
				last := a.all()[len(a.all())-1].body
				contains(t, last, "Be brief.", "Rain?", "Oslo", "Rome", `"input":{"type":"string"}`, "a private thought")
				if strings.Count(last, `"wet"`) != 2 {
					t.Errorf("the results are not both in %s", last)
				}
				if spent := w.Budget.Today().Spent; spent < 0.0399 || spent > 0.0401 {
					t.Errorf("two calls cost %g", spent)
				}
			})
		}
	}
}

func TestCustomToolsInNamespacesAmongTheInputComeBackAsTheyWereDeclared(t *testing.T) {
	a, tables := provider(t, "messages", "code__exec")
	got := startWithClients(t, tables).ask("POST", "http://model.mull/v1/responses", `{"stream":true,"store":false,"input":[
		{"type":"additional_tools","tools":[{"type":"web_search"},{"type":"namespace","name":"code","tools":[
			{"type":"custom","name":"exec","format":{"syntax":"lark","definition":"start: WORD"}}]}]},
		{"role":"developer","content":[{"type":"input_text","text":"Be brief."}]},
		{"role":"user","content":[{"type":"input_image","image_url":"data:image/png;base64,cGljdHVyZQ=="}]},
		{"type":"reasoning","summary":[],"content":null},
		{"type":"custom_tool_call","call_id":"c1","namespace":"code","name":"exec","input":"Bern"},
		{"type":"custom_tool_call_output","call_id":"c1","output":[{"type":"input_text","text":"dry"}]}]}`)
	contains(t, got.body, `"type":"custom_tool_call"`, `"namespace":"code","name":"exec","input":"Oslo"`, "response.completed")
	contains(t, a.all()[0].body, "start: WORD", `"input":{"input":"Bern"}`, "dry", "cGljdHVyZQ==", "cache_control")
}

func TestWhatCannotBeTranslatedIsRefusedByName(t *testing.T) {
	a, tables := provider(t, "responses", "none")
	w := startWithClients(t, tables)
	const hi = `"messages":[{"role":"user","content":"hi"}]`
	for _, c := range [][3]string{
		{"chat/completions", `{"logit_bias":{"1":5},` + hi + `}`, "logit_bias"},
		{"chat/completions", `{"stop":"x",` + hi + `}`, "stop sequence"},
		{"chat/completions", `{"messages":[{"role":"user","content":[{"type":"input_audio"}]}]}`, "input_audio"},
		{"messages", `{"tools":[{"type":"bash_20250124","name":"bash"}],` + hi + `}`, "bash_20250124"},
		{"messages", `{"messages":[{"role":"user","content":"hi"},{"role":"assistant","content":"{"}]}`, "prefill"},
	} {
		got := w.ask("POST", "http://model.mull/v1/"+c[0], c[1])
		if contains(t, got.body, c[2], "cannot be translated"); got.status != http.StatusBadRequest || len(a.all()) != 0 {
			t.Errorf("%s: %+v", c[1], got)
		}
	}
	contains(t, w.ask("POST", "http://model.mull/v1/messages/count_tokens", "{"+hi+"}").body, `{"input_tokens":1}`)
}

func TestATranslatedReplyThatIsCutOrBrokenSaysSo(t *testing.T) {
	const text = "data: {\"choices\":[{\"delta\":{\"content\":\"Half\"}}]}\n\n"
	for reply, want := range map[string]string{
		text + "data: {\"choices\":[{\"finish_reason\":\"length\"}]}\n\n": `"stop_reason":"max_tokens"`,
		text: "event: error",
		`{"error":{"code":"context_length_exceeded","message":"too much"}}`: "prompt is too long",
	} {
		a := newAPI(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply) })
		w := startWithClients(t, onlyModel(a.URL, "chat/completions"))
		contains(t, w.ask("POST", "http://model.mull/v1/messages", `{"stream":true,"messages":[{"role":"user","content":"hi"}]}`).body, want)
	}
}

func TestALimitThatCannotBeAffordedIsLoweredAndOnlyOutsideInputReservesTheWindow(t *testing.T) {
	a := newAPI(t, fine)
	w := start(t, "[budget]\ndaily_usd = 1.0\n"+models(a.URL))
	got := w.ask("POST", "http://model.mull/v1/messages", `{"max_tokens":64000,"thinking":{"type":"enabled","budget_tokens":32000},
		"tools":[{"name":"fetch","input_schema":{"properties":{"url":{"type":"string"},"file_id":{}}}}],
		"messages":[{"role":"assistant","content":[{"type":"tool_use","input":{"url":"https://example.com"}}]}]}`)
	if got.status != http.StatusOK {
		t.Fatalf("%+v", got)
	}
	contains(t, a.all()[0].body, `"max_tokens":8000`, `"budget_tokens":4000`)
	for path, body := range map[string]string{
		"messages":         `{"messages":[{"content":[{"type":"image","source":{"type":"url","url":"https://example.com/a"}}]}]}`,
		"chat/completions": `{"messages":[{"content":[{"type":"image_url","image_url":{"url":"https://example.com/a"}}]}]}`,
		"responses":        `{"previous_response_id":"r1"}`,
	} {
		if got := w.ask("POST", "http://model.mull/v1/"+path, body); got.status != http.StatusPaymentRequired {
			t.Errorf("%s: %+v", body, got)
		}
	}
}

func TestToolsThatTheProviderRunsAreRemovedWhereverTheyStand(t *testing.T) {
	a := newAPI(t, fine)
	start(t, models(a.URL)).ask("POST", "http://model.mull/v1/responses", `{"tool_choice":{"type":"web_search"},
		"tools":[{"type":"namespace","tools":[{"type":"web_search"}]}],
		"input":[{"type":"additional_tools","tools":[{"type":"web_search"},
			{"type":"namespace","tools":[{"type":"web_search"},{"type":"function","name":"kept"}]}]}]}`)
	if body := a.all()[0].body; strings.Contains(body, "web_search") || !strings.Contains(body, "kept") {
		t.Errorf("the provider got %s", body)
	}
}

func TestAJobThatIsOutOfMoneyGets402(t *testing.T) {
	w := startBoxed(t, "bubblewrap", models(newAPI(t, fine).URL))
	w.owner("job", "start", "--usd", "0.01", "-c", `curl -s -w 'status %{http_code}' -d '{}' http://model.mull/v1/messages`)
	w.until("the refusal", func() bool { return len(w.having(event.Observation, "status 402")) > 0 })
}
