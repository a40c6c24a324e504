package serve_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/memory/serve"
)

func TestTheSDKsClientCanUseEveryTool(t *testing.T) {
	w := apptest.New(t, "").Open()
	toServer, fromClient := io.Pipe()
	toClient, fromServer := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- serve.Run(t.Context(), toServer, fromServer, "test", func(_ context.Context, stdin string, args ...string) (string, error) {
			r := w.Call(true, call.Request{Args: append([]string{"mem"}, args...)}, stdin)
			if r.Exit != 0 {
				return "", errors.New(r.Stderr)
			}
			return r.Stdout, nil
		})
	}()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.IOTransport{Reader: toClient, Writer: fromClient}, nil)
	w.Must(err)
	use := func(tool, want string, args map[string]string) (id string) {
		t.Helper()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
		w.Must(err)
		printed := result.Content[0].(*mcp.TextContent).Text
		var answer struct{ ID string }
		if !strings.Contains(printed, want) || result.IsError == (json.Unmarshal([]byte(printed), &answer) == nil) {
			t.Errorf("%s gave %s, want %s", tool, printed, want)
		}
		return answer.ID
	}

	use("add", "no event 999", map[string]string{"text": "invented", "source": "event:999"})
	old := use("add", `"new":true`, map[string]string{"text": "--force pushes are allowed", "source": "https://example.com/1"})
	newer := use("add", `"new":true`, map[string]string{"text": "History is never rewritten", "source": "https://example.com/2"})
	use("recall", `"grounded"`, map[string]string{"query": "--force push"})
	use("link", newer, map[string]string{"id": newer, "link": "supersedes", "to": old})
	use("recall", `"missing_evidence"`, map[string]string{"query": "force push"})
	use("show", `"by":"mcp"`, map[string]string{"id": old})
	w.Must(errors.Join(session.Close(), <-ended))
}
