package dashboard

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAPageThatPanicsIsAnErrorPage(t *testing.T) {
	var logged strings.Builder
	page := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("its details") })
	reply, request := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	serveSafely(page, slog.New(slog.NewTextHandler(&logged, nil)), reply, request)
	if reply.Code != http.StatusInternalServerError || strings.Contains(reply.Body.String(), "its details") ||
		!strings.Contains(logged.String(), "its details") {
		t.Errorf("it replied %d %q, and logged %q", reply.Code, reply.Body, &logged)
	}
}
