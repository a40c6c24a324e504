package gate_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/sandbox/gate"
)

func TestTheMachinesProxyIsUsedWithinThePolicy(t *testing.T) {
	// It answers for every host itself, and in a tunnel it speaks first.
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\nproxied %s as %s", r.RequestURI, r.Header.Get("Proxy-Authorization"))
	}))
	defer upstream.Close()
	ask := func(useProxy bool, request string) string {
		proxy := gate.NewProxy(gate.Options{
			Policy:   func() config.Sandbox { return config.Sandbox{Network: "public", UseProxy: useProxy} },
			Refused:  func(*http.Request, string) {},
			Fetched:  func(*url.URL, int) {},
			Upstream: func(*url.URL) (*url.URL, error) { return url.Parse("http://a:b@" + upstream.Listener.Addr().String()) },
			Dial:     func(context.Context, netip.AddrPort) (net.Conn, error) { return nil, errors.New("no direct route") },
			Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
				if host == "wiki.test" {
					return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, nil
				}
				return nil, &net.DNSError{Err: "no such host", Name: host}
			},
		})
		block, kernel := net.Pipe()
		defer block.Close()
		go proxy.Serve(t.Context(), kernel)
		fmt.Fprintf(block, "%s HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n", request)
		answer, err := io.ReadAll(block)
		if err != nil {
			t.Error(err)
		}
		return string(answer)
	}
	for request, want := range map[string]string{
		"GET http://far.test/a": "proxied http://far.test/a as Basic YTpi",
		"CONNECT far.test:443":  "proxied far.test:443 as Basic YTpi",
		"GET http://wiki.test/": "a private address",
		"CONNECT 10.0.0.1:443":  "a private address",
		"CONNECT wiki:443":      "no such host",
		"CONNECT 10.1:443":      "no such host",
	} {
		if got := ask(true, request); !strings.Contains(got, want) {
			t.Errorf("%s: want %q in:\n%s", request, want, got)
		}
	}
	if got := ask(false, "CONNECT far.test:443"); strings.Contains(got, "proxied") {
		t.Errorf("the proxy was used unasked:\n%s", got)
	}
}
