// Package gate is the kernel's HTTP proxy, the only way out of a sandbox.
//
// It applies [sandbox] network to each request. A name that the policy refuses
// is never looked up. Any other is resolved once, and only a public address
// from that answer is dialled, so a changing DNS record gains nothing.
//
// Below it are the three ways to use a key without holding it: services, mcp
// and relay, which all send through keyed. A write waits in drafts for the
// owner, unless one of the rules covers it.
package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/config"
)

const (
	maxHeaderBytes  = 64 << 10
	idleTimeout     = 2 * time.Minute
	responseTimeout = 10 * time.Minute
)

// Options configure a Gate. DialPublic needs none. Their functions are called concurrently.
type Options struct {
	// Policy is read for each request.
	Policy func() config.Sandbox
	// Named serves http://NAME.mull/, under any policy. It returns nil for a name that it does not know.
	Named func(name string) http.Handler
	// Refused hears of each refusal; why holds the cause and the remedy. Most
	// HTTPS clients show only its status, so the agent needs to be told.
	Refused func(r *http.Request, why string)
	// Fetched hears of each response from outside. A tunnel's contents are
	// unseen, so it is reported as https://HOST with status 0.
	Fetched func(u *url.URL, status int)

	// Resolve, Dial and Own (the machine's addresses) default to the system's.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, address netip.AddrPort) (net.Conn, error)
	Own     func() ([]netip.Addr, error)
}

// Gate serves proxy connections. It is safe for concurrent use.
type Gate struct{ opts Options }

// New returns a Gate.
func New(opts Options) *Gate {
	if opts.Resolve == nil {
		opts.Resolve = systemResolve
	}
	if opts.Dial == nil {
		opts.Dial = systemDial
	}
	if opts.Own == nil {
		opts.Own = systemOwn
	}
	return &Gate{opts}
}

type tokenKey struct{}

// Token returns the token of the block that made a request, or "".
func Token(r *http.Request) string {
	token, _ := r.Context().Value(tokenKey{}).(string)
	return token
}

// Serve proxies on c until it closes or ctx ends, and closes it.
func (g *Gate) Serve(ctx context.Context, c net.Conn) {
	transport := &http.Transport{
		DialContext:            func(ctx context.Context, _, address string) (net.Conn, error) { return g.dial(ctx, address) },
		DisableCompression:     true,
		MaxIdleConns:           2,
		IdleConnTimeout:        idleTimeout,
		ResponseHeaderTimeout:  responseTimeout,
		MaxResponseHeaderBytes: 4 * maxHeaderBytes,
	}
	defer transport.CloseIdleConnections()
	proxy := &httputil.ReverseProxy{
		// The query goes out as it came, even where Go cannot parse it.
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:    transport,
		ErrorLog:     log.New(io.Discard, "", 0),
		ErrorHandler: g.fail,
		ModifyResponse: func(r *http.Response) error {
			u := *r.Request.URL
			u.User = nil
			g.opts.Fetched(&u, r.StatusCode)
			return nil
		},
	}
	serveConn(ctx, c, func(w http.ResponseWriter, r *http.Request) {
		credentials := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
		token, _, _ := credentials.BasicAuth()
		r.Header.Del("Proxy-Authorization")
		g.route(w, r.WithContext(context.WithValue(r.Context(), tokenKey{}, token)), proxy)
	})
}

func (g *Gate) route(w http.ResponseWriter, r *http.Request, proxy http.Handler) {
	host := canonical(r.URL.Hostname())
	if host == "" || r.Method != http.MethodConnect && r.URL.Scheme != "http" {
		answer(w, r, http.StatusBadRequest, "this is a proxy; ask it for a whole http:// URL, or use CONNECT")
		return
	}
	if name, ok := strings.CutSuffix(host, ".mull"); ok {
		g.serveName(w, r, name)
		return
	}
	if err := permit(g.opts.Policy(), host); err != nil {
		g.fail(w, r, err)
	} else if r.Method == http.MethodConnect {
		g.tunnel(w, r)
	} else {
		proxy.ServeHTTP(w, r)
	}
}

func (g *Gate) serveName(w http.ResponseWriter, r *http.Request, name string) {
	switch handler := g.opts.Named(name); {
	case handler == nil:
		answer(w, r, http.StatusNotFound, fmt.Sprintf("there is no service named %q; the owner can add a [[service]] to config.toml", name))
	case r.Method != http.MethodConnect:
		handler.ServeHTTP(w, r)
	case r.URL.Port() != "80":
		answer(w, r, http.StatusBadRequest, fmt.Sprintf("use http://%s.mull/, not https; the kernel makes the secure connection", name))
	default: // some clients tunnel even plain HTTP
		if c, ok := accept(w); ok {
			serveConn(r.Context(), c, handler.ServeHTTP)
		}
	}
}

func (g *Gate) fail(w http.ResponseWriter, r *http.Request, err error) {
	if why, ok := errors.AsType[refusal](err); ok {
		g.opts.Refused(r, string(why))
		answer(w, r, http.StatusForbidden, string(why))
		return
	}
	answer(w, r, http.StatusBadGateway, fmt.Sprintf("cannot reach %s: %v", canonical(r.URL.Hostname()), err))
}
