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
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/sandbox/gate"
)

// A rig is a gate whose every dial, to whatever address, reaches the test's own servers.
type rig struct {
	*gate.Proxy
	t      *testing.T
	client *http.Client

	mu      sync.Mutex
	policy  config.Sandbox
	answers []string // of the resolver
	log     []string
}

func newRig(t *testing.T, policy config.Sandbox, answers ...string) *rig {
	earlier := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, earlier) })
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(w, "%s %s%s %s%s", r.Method, r.Host, r.RequestURI, body, r.Header.Get("Proxy-Authorization"))
	})
	plain, secure := httptest.NewServer(echo), httptest.NewTLSServer(echo)
	r := &rig{t: t, policy: policy, answers: answers}
	r.Proxy = gate.NewProxy(gate.Options{
		Policy: func() config.Sandbox { r.mu.Lock(); defer r.mu.Unlock(); return r.policy },
		Refused: func(req *http.Request, _ string) {
			r.note("refused", gate.Token(req), strings.ToLower(strings.TrimSuffix(req.URL.Hostname(), ".")))
		},
		Fetched: func(u *url.URL, status int) { r.note("fetched", u, status) },
		Named: func(name string) http.Handler {
			if name != "github" {
				return nil
			}
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.WriteString(w, gate.Token(r)+r.URL.Path+r.Header.Get("Proxy-Authorization")+".")
			})
		},
		Own: func() ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("198.51.100.7"), netip.MustParseAddr("2001:db8::7")}, nil
		},
		Resolve: func(_ context.Context, host string) (found []netip.Addr, _ error) {
			r.note("resolve", host)
			for _, a := range r.answers {
				found = append(found, netip.MustParseAddr(a))
			}
			return found, nil
		},
		Dial: func(_ context.Context, a netip.AddrPort) (net.Conn, error) {
			r.note("dial", a)
			if a.Addr().String() == "203.0.113.66" {
				return nil, errors.New("no route")
			} else if a.Port() == 443 {
				return net.Dial("tcp", secure.Listener.Addr().String())
			}
			return net.Dial("tcp", plain.Listener.Addr().String())
		},
	})
	r.client = secure.Client()
	transport := r.client.Transport.(*http.Transport)
	transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "gate", User: url.UserPassword("tok", "x")})
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return r.connect(), nil }
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	return r
}

func (r *rig) connect() net.Conn {
	near, far := net.Pipe()
	go r.Serve(r.t.Context(), far)
	return near
}

func (r *rig) note(words ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log = append(r.log, strings.TrimSpace(fmt.Sprintln(words...)))
}

// post checks the reply, or the client's error, and all that the gate did for it.
func (r *rig) post(address, want string, log ...string) {
	r.t.Helper()
	response, err := r.client.Post(address, "text/plain", strings.NewReader("body"))
	got := fmt.Sprint(err)
	if err == nil {
		body, err := io.ReadAll(response.Body)
		got = fmt.Sprint(response.StatusCode, " ", string(body), " ", errors.Join(err, response.Body.Close()))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !strings.Contains(got, want) || !slices.Equal(r.log, log) {
		r.t.Errorf("%s with %q gave %q after %q\nwant %q after %q", address, r.answers, got, r.log, want, log)
	}
	r.log = nil
}

var public = config.Sandbox{Network: "public"}

func TestDialsOnlyTheAddressesThatItChecked(t *testing.T) {
	r := newRig(t, public, "10.0.0.1", "2001:db8::1", "203.0.113.66", "::ffff:203.0.113.1")
	r.post("http://example.com/a?b;c", "200 POST example.com/a?b;c body <nil>",
		"resolve example.com", "dial 203.0.113.66:80", "dial 203.0.113.1:80", "fetched http://example.com/a?b;c 200")
	r.post("https://example.com/a", "200 POST example.com/a body <nil>",
		"resolve example.com", "dial 203.0.113.66:443", "dial 203.0.113.1:443", "fetched https://example.com 0")
	r.post("http://[64:ff9b::cb00:7101]/", "200", "dial [64:ff9b::cb00:7101]:80", "fetched http://[64:ff9b::cb00:7101]/ 200")
	r.post("http://203.0.113.66/", "502 mull: cannot reach 203.0.113.66: no route", "dial 203.0.113.66:80")
	newRig(t, public).post("http://example.com/", "has no address", "resolve example.com")
}

func TestRefusesWhatIsNotPublic(t *testing.T) {
	addresses := []string{"::", "::1", "fe80::1", "fec0::1", "fd00::1", "ff02::1", "2001::1", "64:ff9b:1::1", "2001:db8::7"}
	for _, v4 := range []string{
		"127.0.0.1", "127.9.9.9", "10.1.2.3", "172.31.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1",
		"0.0.0.0", "0.1.2.3", "224.0.0.1", "255.255.255.255", "198.18.0.1", "198.51.100.7",
	} {
		b := netip.MustParseAddr(v4).As4()
		addresses = append(addresses, v4, "::ffff:"+v4, "::"+v4, "64:ff9b::"+v4, fmt.Sprintf("2002:%x:%x::1", b[:2], b[2:]))
	}
	for _, address := range addresses {
		r := newRig(t, config.Sandbox{Network: "allow", Allow: []string{"example.com", address}}, address)
		for _, policy := range []config.Sandbox{r.policy, public} {
			r.policy = policy
			for _, scheme := range []string{"http://", "https://"} {
				r.post(scheme+"example.com/", "[[service]]", "resolve example.com", "refused tok example.com")
				r.post(scheme+net.JoinHostPort(address, "81"), "only the public internet", "refused tok "+address)
			}
		}
	}
}

func TestPolicyComesBeforeTheLookup(t *testing.T) {
	r := newRig(t, config.Sandbox{Network: "allow", Allow: []string{"Example.com", "", "113.1"}}, "203.0.113.1")
	r.post("http://API.example.com./", "200", "resolve API.example.com.", "dial 203.0.113.1:80", "fetched http://API.example.com./ 200")
	for _, host := range []string{"notexample.com", "example.com.evil.test", "com", "203.0.113.1"} {
		r.post("http://"+host, "add it to allow", "refused tok "+host)
		r.post("https://"+host, "add it to allow", "refused tok "+host)
	}
	for _, network := range []string{"none", ""} {
		r.policy.Network = network // applies to the connection that is still open
		r.post("http://API.example.com./", "403 mull: api.example.com is out of reach", "refused tok api.example.com")
	}
}

func TestNames(t *testing.T) {
	r := newRig(t, config.Sandbox{Network: "none"})
	r.post("http://GitHub.mull/user", "200 tok/user.")
	r.post("http://gitlab.mull/", `404 mull: there is no service named "gitlab"`)
	r.post("https://github.mull/", "use http://github.mull/")
}

func TestRawRequests(t *testing.T) {
	r := newRig(t, public, "203.0.113.1")
	const end = " HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n"
	for request, want := range map[string]string{
		"GET /" + end:                                       "this is a proxy",
		"GET ftp://example.com/" + end:                      "this is a proxy",
		"GET http://example.com:99999/" + end:               "is not a port",
		"GET http://exämple.com/" + end:                     "xn--",
		"GET http://example.com/x" + end:                    "GET example.com/x",
		"CONNECT example.com" + end:                         "needs a port",
		"CONNECT example.com:80" + end + "GET /early" + end: "GET h/early",
		"nonsense\r\n\r\n":                                  "400",
	} {
		c := r.connect()
		if _, err := io.WriteString(c, request); err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(c); err != nil || !strings.Contains(string(got), want) {
			t.Errorf("%q gave %q, %v; want %q", request, got, err, want)
		}
	}
}

func TestServeEndsWithItsContext(t *testing.T) {
	r := newRig(t, public, "203.0.113.1")
	near, far := net.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		_, _ = io.WriteString(near, "CONNECT example.com:80 HTTP/1.1\r\nHost: h\r\n\r\n")
		_, _ = near.Read(make([]byte, 100))
	}()
	r.Serve(ctx, far)
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the tunnel is still open: %v", err)
	}
}
