package gate

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

func systemUpstream(target *url.URL) (*url.URL, error) {
	return http.ProxyFromEnvironment(&http.Request{URL: target})
}

// upstream returns the machine's proxy for a target, or nil to go directly. The proxy looks the name
// up for itself, so the gate can refuse only what it can see from here to be private.
func (p *Proxy) upstream(ctx context.Context, target *url.URL) (*url.URL, error) {
	if !p.opts.Policy().UseProxy {
		return nil, nil
	}
	proxy, err := p.opts.Upstream(target)
	if proxy == nil || err != nil {
		return nil, err
	}
	host := canonical(target.Hostname())
	_, err = p.publicAddresses(ctx, host)
	// Behind a proxy, public names often cannot be looked up.
	if _, unresolved := errors.AsType[*net.DNSError](err); unresolved && looksPublic(host) {
		err = nil
	}
	return proxy, err
}

// looksPublic rules out the names that a proxy would read as a neighbour's, or as a number.
func looksPublic(host string) bool {
	dot := strings.LastIndexByte(host, '.')
	top := host[dot+1:]
	local := []string{"localhost", "local", "localdomain", "internal", "arpa", "lan", "corp", "home", "svc"}
	return dot > 0 && top != "" && top[0] >= 'a' && !slices.Contains(local, top)
}

// routes sends each request directly, or through the machine's proxy.
type routes struct {
	p               *Proxy
	direct, proxied *http.Transport
}

func (p *Proxy) newRoutes(direct *http.Transport) routes {
	proxied := direct.Clone()
	proxied.Proxy = func(r *http.Request) (*url.URL, error) { return p.opts.Upstream(r.URL) }
	proxied.DialContext = (&net.Dialer{Timeout: stepTimeout}).DialContext // the proxy may well be private
	return routes{p, direct, proxied}
}

func (rs routes) RoundTrip(r *http.Request) (*http.Response, error) {
	switch proxy, err := rs.p.upstream(r.Context(), r.URL); {
	case err != nil:
		return nil, err
	case proxy == nil:
		return rs.direct.RoundTrip(r)
	}
	return rs.proxied.RoundTrip(r)
}

// dialTunnel connects to host:port, through the machine's proxy if that applies.
func (p *Proxy) dialTunnel(ctx context.Context, hostport string) (net.Conn, error) {
	proxy, err := p.upstream(ctx, &url.URL{Scheme: "https", Host: hostport})
	if err != nil {
		return nil, err
	}
	if proxy == nil {
		return p.dial(ctx, hostport)
	}
	conn, err := dialProxy(ctx, proxy)
	if err != nil {
		return nil, fmt.Errorf("this machine's proxy: %w", err)
	}
	if err := askForTunnel(conn, proxy, hostport); err != nil {
		drop(conn)
		return nil, fmt.Errorf("this machine's proxy: %w", err)
	}
	return conn, nil
}

func dialProxy(ctx context.Context, proxy *url.URL) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	switch proxy.Scheme {
	case "http":
		return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "80")))
	case "https":
		return new(tls.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "443")))
	}
	return nil, fmt.Errorf("it is a %s one, and the gate can use only http and https", proxy.Scheme)
}

func askForTunnel(conn net.Conn, proxy *url.URL, hostport string) error {
	request := http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: hostport}, Host: hostport, Header: http.Header{},
	}
	if proxy.User != nil {
		password, _ := proxy.User.Password()
		request.SetBasicAuth(proxy.User.Username(), password)
		request.Header = http.Header{"Proxy-Authorization": request.Header["Authorization"]}
	}
	if err := errors.Join(conn.SetDeadline(time.Now().Add(3*stepTimeout)), request.Write(conn)); err != nil {
		return err
	}
	// The far side may speak first, so nothing past the proxy's own answer may be read here.
	answer := bufio.NewReader(byteByByte{io.LimitReader(conn, maxHeaderBytes)})
	response, err := http.ReadResponse(answer, &request) //nolint:bodyclose // its body is the tunnel
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return conn.SetDeadline(time.Time{})
}

type byteByByte struct{ io.Reader }

func (r byteByByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }
