package anthropic

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/mull-agent/mull/internal/model"
)

// The types in wire.go stand in for the SDK's, so the SDK must send the same for the same request.
func TestARequestIsWhatTheSDKWouldSend(t *testing.T) {
	server := &canned{status: 200, body: start() + says("ok") + ends("end_turn")}
	req := hello()
	req.Effort, req.Gap = "low", time.Hour
	req.Program = &model.Program{
		Tools:   []model.Tool{{Name: "find", Description: "Finds.", Schema: json.RawMessage(`{"type":"object"}`)}},
		OneCall: true, StopAt: []string{"END"}, Format: json.RawMessage(`{"type":"object"}`),
	}
	if _, err := server.client().Complete(t.Context(), req); err != nil {
		t.Fatal(err)
	}

	mark := sdk.NewCacheControlEphemeralParam()
	mark.TTL = sdk.CacheControlEphemeralTTLTTL1h
	params := sdk.MessageNewParams{
		Model: "claude", MaxTokens: 64000, StopSequences: []string{"END"},
		System: []sdk.TextBlockParam{{Text: "rules", CacheControl: mark}},
		Messages: []sdk.MessageParam{
			sdk.NewUserMessage(sdk.NewImageBlockBase64("image/png", "eA==")),
			sdk.NewAssistantMessage(sdk.ContentBlockParamUnion{
				OfText: &sdk.TextBlockParam{Text: "seen", CacheControl: mark},
			}),
			sdk.NewUserMessage(sdk.NewTextBlock(" now")),
		},
	}
	params.Thinking.OfAdaptive = &sdk.ThinkingConfigAdaptiveParam{}
	params.OutputConfig.Effort = "low"
	params.OutputConfig.Format.Schema = map[string]any{"type": "object"}
	params.ToolChoice.OfAuto = &sdk.ToolChoiceAutoParam{DisableParallelToolUse: sdk.Bool(true)}
	params.Tools = []sdk.ToolUnionParam{{OfTool: &sdk.ToolParam{
		Name: "find", Description: sdk.String("Finds."), InputSchema: sdk.ToolInputSchemaParam{Type: "object"},
	}}}
	messages := sdk.NewMessageService(
		option.WithBaseURL("https://api.anthropic.com/"), option.WithAPIKey("sk-secret-123"),
		option.WithHTTPClient(&http.Client{Transport: server}),
	)
	if err := messages.NewStreaming(t.Context(), params).Close(); err != nil {
		t.Fatal(err)
	}

	var bodies [2]any
	for i, seen := range server.seen {
		head, body, _ := strings.Cut(seen, "] {")
		if err := json.Unmarshal([]byte("{"+body), &bodies[i]); err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{"/v1/messages ", "Anthropic-Version:[" + Version, "Bearer sk-secret-123"} {
			if !strings.Contains(head, want) {
				t.Errorf("no %s in %s", want, head)
			}
		}
	}
	if !reflect.DeepEqual(bodies[0], bodies[1]) {
		t.Errorf("mull sends\n%v\nand the SDK\n%v", bodies[0], bodies[1])
	}
}

func FuzzReply(f *testing.F) {
	f.Add(start() + says("ok") + ends("end_turn"))
	f.Add(start() + sse("content_block_start", `,"content_block":{"type":"tool_use","name":"bash"}`) + sse("error", ""))
	f.Fuzz(func(t *testing.T, stream string) {
		reply, err := (&canned{status: 200, body: stream}).client().Complete(t.Context(), hello())
		if err == nil && reply.Text == "" && len(reply.Calls) == 0 {
			t.Error("an empty reply counts as a success")
		}
	})
}
