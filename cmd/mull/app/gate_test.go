package app_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/inbox"
)

// throughGate returns the status of a request to the service named api.
func throughGate(t *testing.T, h *app.Home, method string) int {
	t.Helper()
	near, far := net.Pipe()
	defer near.Close()
	go h.Gate.Serve(t.Context(), far)
	if _, err := fmt.Fprintf(near, "%s http://api.mull/ HTTP/1.0\r\n\r\n", method); err != nil {
		t.Fatal(err)
	}
	reply, err := http.ReadResponse(bufio.NewReader(near), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	return reply.StatusCode
}

func TestAPrivateGateReadsAndPutsNothingToTheOwner(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	w := apptest.New(t, fmt.Sprintf("[[service]]\nname = \"api\"\nurl = %q\n", server.URL)).Open()
	p, err := w.App.Private.Open(t.Context(), inbox.FromTerminal("sam", ""))
	w.Must(err)
	for method, want := range map[string]int{http.MethodGet: http.StatusOK, http.MethodPost: http.StatusForbidden} {
		if status := throughGate(t, p, method); status != want || w.Decisions.Count()+w.App.Gate.Drafts.Count()+p.Decisions.Count() != 0 {
			t.Errorf("%s gave %d", method, status)
		}
	}
}
