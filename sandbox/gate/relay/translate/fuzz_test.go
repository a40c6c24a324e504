package translate

import (
	"net/http/httptest"
	"testing"
	"time"

	"github.com/mull-agent/mull/internal/model"
)

func FuzzAnyRequestIsRefusedOrEndsWithTheUser(f *testing.F) {
	f.Add(`{"stream":true,"messages":[{"role":"user","content":[{"type":"tool_result","content":null}]}]}`)
	f.Add(`{"input":[{"type":"function_call"},{"type":"function_call_output","output":[]}]}`)
	f.Add(`{"messages":[{"role":"tool","content":null}],"stop":["a"]}`)
	f.Fuzz(func(t *testing.T, body string) {
		for _, read := range []func([]byte) (Request, error){Chat, Responses, Messages} {
			req, err := read([]byte(body))
			if err != nil {
				continue
			}
			if req.Messages[len(req.Messages)-1].Role == model.Assistant {
				t.Errorf("it ends with the assistant: %+v", req)
			}
			req.Reply(httptest.NewRecorder(), "m", time.Time{}).Close([]model.ToolCall{{Arguments: body}}, model.Usage{}, Cut)
		}
	})
}
