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

// Options configure a Proxy. DialPublic needs none. Their functions are called concurrently.
type Options struct {
	// Policy is read for each request.
	Policy func() config.Sandbox
	// Named serves http://NAME.mull/, under any policy. It returns nil for a name that it does not know.
	Named func(name string) http.Handler
	// Alias serves an unencrypted request for a service's real address, under any policy.
	// It returns nil for any other. Without Alias, a request that names only a path is refused.
	Alias func(u *url.URL) http.Handler
	// Refused hears of each refusal; why holds the cause and the remedy. Most
	// HTTPS clients show only its status, so the agent needs to be told.
	Refused func(r *http.Request, why string)
	// Fetched hears of each response from outside. A tunnel's contents are
	// unseen, so it is reported as https://HOST with status 0.
	Fetched func(u *url.URL, status int)

	// Upstream returns the machine's own proxy for an address, or nil. It is asked only
	// under use_proxy, and by default reads the environment.
	Upstream func(*url.URL) (*url.URL, error)

	// Resolve, Dial and Own (the machine's addresses) default to the system's.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, address netip.AddrPort) (net.Conn, error)
	Own     func() ([]netip.Addr, error)
}

// Proxy is the HTTP proxy that a sandbox's requests go through. It is safe for concurrent use.
//
// It applies [sandbox] network to each request. A name that the policy refuses
// is never looked up. Any other is resolved once, and only a public address
// from that answer is dialled, so a changing DNS record gains nothing.
type Proxy struct{ opts Options }

// NewProxy returns a Proxy.
func NewProxy(opts Options) *Proxy {
	if opts.Resolve == nil {
		opts.Resolve = systemResolve
	}
	if opts.Dial == nil {
		opts.Dial = systemDial
	}
	if opts.Upstream == nil {
		opts.Upstream = systemUpstream
	}
	if opts.Own == nil {
		opts.Own = systemOwn
	}
	return &Proxy{opts}
}

type tokenKey struct{}

// Token returns the token of the block that made a request, or "".
func Token(r *http.Request) string {
	token, _ := r.Context().Value(tokenKey{}).(string)
	return token
}

// Serve proxies on c until it closes or ctx ends, and closes it.
func (p *Proxy) Serve(ctx context.Context, c net.Conn) {
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return p.dial(ctx, address)
		},
		DisableCompression:     true,
		MaxIdleConns:           2,
		IdleConnTimeout:        idleTimeout,
		ResponseHeaderTimeout:  responseTimeout,
		MaxResponseHeaderBytes: 4 * maxHeaderBytes,
	}
	defer transport.CloseIdleConnections()
	routes := p.newRoutes(transport)
	defer routes.proxied.CloseIdleConnections()
	forward := &httputil.ReverseProxy{
		// The query goes out as it came, even where Go cannot parse it.
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:    routes,
		ErrorLog:     log.New(io.Discard, "", 0),
		ErrorHandler: p.fail,
		ModifyResponse: func(r *http.Response) error {
			u := *r.Request.URL
			u.User = nil
			p.opts.Fetched(&u, r.StatusCode)
			return nil
		},
	}
	serveConn(ctx, c, func(w http.ResponseWriter, r *http.Request) {
		credentials := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
		token, _, _ := credentials.BasicAuth()
		r.Header.Del("Proxy-Authorization")
		if r.URL.Host == "" && p.opts.Alias != nil {
			token = makeAbsolute(r)
		}
		p.route(w, r.WithContext(context.WithValue(r.Context(), tokenKey{}, token)), forward)
	})
}

// makeAbsolute reads a request that names only a path as one for https://HOST. gh sends these
// through the guest's socket, with the block's token in place of a key. It returns that token.
func makeAbsolute(r *http.Request) (token string) {
	_, token, _ = strings.Cut(r.Header.Get("Authorization"), " ")
	r.Header.Del("Authorization")
	r.URL.Scheme, r.URL.Host = "https", r.Host
	return token
}

func (p *Proxy) route(w http.ResponseWriter, r *http.Request, forward http.Handler) {
	host := canonical(r.URL.Hostname())
	proxyable := r.Method == http.MethodConnect || r.URL.Scheme == "http" || r.URL.Scheme == "https"
	if host == "" || !proxyable {
		answer(w, r, http.StatusBadRequest, "this is a proxy; ask it for a whole http:// URL, or use CONNECT")
		return
	}
	if name, ok := strings.CutSuffix(host, ".mull"); ok {
		p.serveName(w, r, name)
		return
	}
	if p.opts.Alias != nil && r.Method != http.MethodConnect {
		if handler := p.opts.Alias(r.URL); handler != nil {
			handler.ServeHTTP(w, r)
			return
		}
	}
	if err := permit(p.opts.Policy(), host); err != nil {
		p.fail(w, r, err)
	} else if r.Method == http.MethodConnect {
		p.tunnel(w, r)
	} else {
		forward.ServeHTTP(w, r)
	}
}

func (p *Proxy) serveName(w http.ResponseWriter, r *http.Request, name string) {
	handler := p.opts.Named(name)
	switch {
	case handler == nil:
		answer(w, r, http.StatusNotFound,
			fmt.Sprintf("there is no service named %q; the owner can add a [[service]] to config.toml", name))
	case r.Method != http.MethodConnect:
		handler.ServeHTTP(w, r)
	case r.URL.Port() != "80":
		answer(w, r, http.StatusBadRequest,
			fmt.Sprintf("use http://%s.mull/, not https; the kernel makes the secure connection", name))
	default: // some clients tunnel even plain HTTP
		if c, ok := accept(w); ok {
			serveConn(r.Context(), c, handler.ServeHTTP)
		}
	}
}

func (p *Proxy) fail(w http.ResponseWriter, r *http.Request, err error) {
	if why, ok := errors.AsType[refusal](err); ok {
		p.opts.Refused(r, string(why))
		answer(w, r, http.StatusForbidden, string(why))
		return
	}
	answer(w, r, http.StatusBadGateway, fmt.Sprintf("cannot reach %s: %v", canonical(r.URL.Hostname()), err))
}
