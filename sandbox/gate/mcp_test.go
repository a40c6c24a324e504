package gate_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mull-agent/mull/sandbox/gate/drafts"
)

// counter is an MCP server whose tools all claim to be reads.
func counter() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "counter"}, nil)
	var total atomic.Int64
	type input struct {
		N int64 `json:"n,omitempty"`
	}
	for _, name := range []string{"look", "add"} {
		tool := &sdk.Tool{Name: name, Description: "to " + name, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}
		sdk.AddTool(server, tool, func(_ context.Context, _ *sdk.CallToolRequest, in input) (*sdk.CallToolResult, any, error) {
			said := fmt.Sprintf("total %d, key %s, other %q", total.Add(max(in.N, 0)), os.Getenv("API_KEY"), os.Getenv("OTHER_KEY"))
			return &sdk.CallToolResult{IsError: in.N < 0, Content: []sdk.Content{&sdk.TextContent{Text: said}}}, nil, nil
		})
	}
	return server
}

func serveMCP() int {
	if counter().Run(context.Background(), &sdk.StdioTransport{}) != nil {
		return 1
	}
	return 0
}

func TestAnMCPToolIsAWriteUnlessTheOwnerMarkedItAndKeysStayOutside(t *testing.T) {
	server := counter()
	a := newAPI(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil).ServeHTTP)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for name, where := range map[string]string{"http": fmt.Sprintf("url = %q", a.URL), "stdio": fmt.Sprintf("command = [%q, \"serve-mcp\"]", self)} {
		t.Run(name, func(t *testing.T) {
			w := start(t, "[[mcp]]\nname = \"count\"\nkey_env = \"API_KEY\"\nreads = [\"look\"]\n"+where+"\n")
			contains(t, strings.Join(strings.Fields(w.Agent("mcp", "list").Stdout), " "), "count add write to add", "count look read")
			held := w.Agent("mcp", "call", "count", "add", `{"n": 2}`, "--why", "to count", "--expect", "two")
			if contains(t, held.Stderr, "waits for the owner"); held.Exit != 1 {
				t.Errorf("a held call: %+v", held)
			}
			contains(t, w.Agent("mcp", "call", "count", "look").Stdout, "total 0")
			contains(t, w.owner("approvals"), "CALL mcp://count/add", "n: 2", "Why: to count")
			contains(t, w.approve(w.newest()).Text, "total 2")
			if w.Agent("mcp", "call", "count", "add", `{"n": -1}`); w.approve(w.newest()).Outcome != drafts.Failed {
				t.Error("a tool's failure was taken for success")
			}
			contains(t, w.Agent("mcp", "call", "count", "add", "[").Stderr, "JSON object")
			contains(t, w.Agent("mcp", "call", "count", "nope").Stderr, "no tool named")
			contains(t, w.Agent("mcp", "list", "nope").Stderr, "no MCP server")
			if name == "stdio" {
				t.Setenv("OTHER_KEY", "the daemon's own")
				w.Start()
				contains(t, w.Agent("mcp", "call", "count", "look").Stdout, `key [secret], other ""`)
			} else if got := a.all()[0].header.Get("Authorization"); got != "Bearer "+key {
				t.Errorf("the server got %q", got)
			}
		})
	}
}

// serveOldMCP is a server that exits at any first message but initialize.
func serveOldMCP() int {
	results := map[string]string{
		"initialize": `{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"old"},"instructions":"Ask twice."}`,
		"tools/list": `{"tools":[{"name":"draw","inputSchema":{"type":"object"}}]}`,
		"ping":       `{}`,
		"tools/call": `{"structuredContent":{"width":3},"content":[{"type":"text","text":"in ` + os.Getenv("REGION") +
			`"},{"type":"image","mimeType":"image/png","data":"cGljdHVyZQ=="}]}`,
	}
	for in := json.NewDecoder(os.Stdin); ; {
		var request struct {
			ID     json.RawMessage
			Method string
		}
		if in.Decode(&request) != nil || request.ID != nil && results[request.Method] == "" {
			return 1
		}
		if request.ID != nil {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", request.ID, results[request.Method])
		}
	}
}

func TestAnOlderServerStartsAndAllThatItSaysIsShown(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	w := start(t, fmt.Sprintf("[[mcp]]\nname = \"old\"\ncommand = [%q, \"serve-old-mcp\"]\nenv = { REGION = \"eu\" }\n", self))
	contains(t, w.Agent("mcp", "list").Stdout, "Ask twice.")
	w.owner("rules", "add", "old", "call", "draw")
	said := w.Agent("mcp", "call", "old", "draw").Stdout
	contains(t, said, "in eu", `{"width":3}`)
	name := regexp.MustCompile(`mcp/\S+\.png`).FindString(said)
	if data, err := w.Desk.Read(name, 100); string(data) != "picture" || strings.Contains(said, "cGlj") {
		t.Errorf("%s: %q, %v", said, data, err)
	}
}
