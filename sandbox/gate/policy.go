package gate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/config"
)

const (
	stepTimeout = 10 * time.Second // to resolve a name, or to dial one address
	maxDials    = 3                // for each of IPv4 and IPv6
)

// dial connects to a public address of host:port.
func (p *Proxy) dial(ctx context.Context, hostport string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(hostport)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("%q is not a port", portText)
	}
	addresses, err := p.publicAddresses(ctx, host)
	if err != nil {
		return nil, err
	}
	var firstErr error
	for _, address := range addresses {
		step, cancel := context.WithTimeout(ctx, stepTimeout)
		c, err := p.opts.Dial(step, netip.AddrPortFrom(address, uint16(port)))
		cancel()
		if err == nil {
			return c, nil
		}
		if firstErr == nil {
			firstErr = err
		}
	}
	return nil, firstErr
}

// publicAddresses returns at least one address, IPv4 first, or an error.
func (p *Proxy) publicAddresses(ctx context.Context, host string) ([]netip.Addr, error) {
	literal, err := netip.ParseAddr(host)
	found := []netip.Addr{literal}
	if err != nil {
		ctx, cancel := context.WithTimeout(ctx, stepTimeout)
		defer cancel()
		if found, err = p.opts.Resolve(ctx, host); err != nil {
			return nil, err
		}
	}
	own, err := p.opts.Own()
	if err != nil {
		return nil, fmt.Errorf("listing this machine's addresses: %w", err)
	}
	var v4, v6 []netip.Addr
	err = fmt.Errorf("%s has no address", host)
	for _, address := range found {
		if kind := notPublic(address, own); kind != "" {
			err = refusal(fmt.Sprintf("%s is %s, and the sandbox reaches only the public internet; "+
				"the owner can offer it as a [[service]] in config.toml", host, kind))
		} else if address.Unmap().Is4() {
			v4 = append(v4, address.Unmap())
		} else {
			v6 = append(v6, address)
		}
	}
	if len(v4)+len(v6) == 0 {
		return nil, err
	}
	v4 = v4[:min(len(v4), maxDials)]
	v6 = v6[:min(len(v6), maxDials)]
	return slices.Concat(v4, v6), nil
}

// ErrNotPublic is DialPublic's refusal.
var ErrNotPublic = errors.New("it is not on the public internet")

// DialPublic is a dialer for the kernel's own requests to an address that came
// from outside. It reaches only the public internet, whatever the policy.
func (p *Proxy) DialPublic(ctx context.Context, _, hostport string) (net.Conn, error) {
	conn, err := p.dial(ctx, hostport)
	if _, refused := errors.AsType[refusal](err); refused {
		return nil, ErrNotPublic
	}
	return conn, err
}

func systemResolve(ctx context.Context, host string) ([]netip.Addr, error) {
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

func systemDial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address.String())
}

func systemOwn() (own []netip.Addr, err error) {
	addresses, err := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok {
			if a, ok := netip.AddrFromSlice(network.IP); ok {
				own = append(own, a.Unmap())
			}
		}
	}
	return own, err
}

// A refusal says why the policy forbids a request, and what the owner can do about it.
type refusal string

func (r refusal) Error() string { return string(r) }

func canonical(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

// permit applies the part of the policy that needs only a name.
func permit(policy config.Sandbox, host string) error {
	const longestName, nameCharacters = 253, "abcdefghijklmnopqrstuvwxyz0123456789-_."
	_, err := netip.ParseAddr(host)
	literal := err == nil
	if !literal && (len(host) > longestName || strings.Trim(host, nameCharacters) != "") {
		return refusal("that is not a host name; write an international name in its xn-- form")
	}
	switch policy.Network {
	case "public":
		return nil
	case "allow":
		for _, allowed := range policy.Allow {
			allowed = canonical(allowed)
			subdomain := !literal && allowed != "" && strings.HasSuffix(host, "."+allowed)
			if host == allowed || subdomain {
				return nil
			}
		}
		return refusal(host + " is not an allowed host; the owner can add it to allow under [sandbox] in config.toml")
	}
	return refusal(fmt.Sprintf("%s is out of reach because the sandbox has no network; "+
		"the owner can change network under [sandbox] in config.toml", host))
}

// reserved lists ranges that look global and are not the internet.
var reserved = sync.OnceValue(func() (prefixes []netip.Prefix) {
	for _, s := range []string{
		"0.0.0.0/8", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"100.64.0.0/10",    // carrier-grade NAT, and many VPNs
		"168.63.129.16/32", // Azure's host agent
		"2001::/32",        // Teredo, which hides an IPv4 address
	} {
		prefixes = append(prefixes, netip.MustParsePrefix(s))
	}
	return prefixes
})

// notPublic says what an address is, or "" if it is a public one.
func notPublic(a netip.Addr, own []netip.Addr) string {
	a = a.WithZone("").Unmap()
	b := a.As16()
	switch {
	case slices.Contains(own, a):
		return "this machine's own address"
	case a.IsLoopback():
		return "a loopback address"
	case a.IsPrivate():
		return "a private address"
	case a.IsLinkLocalUnicast():
		return "a link-local address"
	case a.Is6() && [12]byte(b[:12]) == [12]byte{0, 0x64, 0xff, 0x9b}: // NAT64
		return notPublic(netip.AddrFrom4([4]byte(b[12:])), own)
	case a.Is6() && b[0] == 0x20 && b[1] == 0x02: // 6to4
		return notPublic(netip.AddrFrom4([4]byte(b[2:6])), own)
	case !a.IsGlobalUnicast(),
		a.Is6() && b[0]&0xe0 != 0x20, // all of public IPv6 is in 2000::/3
		slices.ContainsFunc(reserved(), func(p netip.Prefix) bool { return p.Contains(a) }):
		return "a reserved address"
	}
	return ""
}
