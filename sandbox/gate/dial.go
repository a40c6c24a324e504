package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"
)

const (
	stepTimeout = 10 * time.Second // to resolve a name, or to dial one address
	maxDials    = 3                // for each of IPv4 and IPv6
)

// dial connects to a public address of host:port.
func (g *Gate) dial(ctx context.Context, hostport string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(hostport)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("%q is not a port", portText)
	}
	addresses, err := g.publicAddresses(ctx, host)
	if err != nil {
		return nil, err
	}
	var first error
	for _, address := range addresses {
		step, cancel := context.WithTimeout(ctx, stepTimeout)
		c, err := g.opts.Dial(step, netip.AddrPortFrom(address, uint16(port)))
		cancel()
		if err == nil {
			return c, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// publicAddresses returns at least one address, IPv4 first, or an error.
func (g *Gate) publicAddresses(ctx context.Context, host string) ([]netip.Addr, error) {
	literal, err := netip.ParseAddr(host)
	found := []netip.Addr{literal}
	if err != nil {
		ctx, cancel := context.WithTimeout(ctx, stepTimeout)
		defer cancel()
		if found, err = g.opts.Resolve(ctx, host); err != nil {
			return nil, err
		}
	}
	own, err := g.opts.Own()
	if err != nil {
		return nil, fmt.Errorf("listing this machine's addresses: %w", err)
	}
	var v4, v6 []netip.Addr
	err = fmt.Errorf("%s has no address", host)
	for _, address := range found {
		if kind := notPublic(address, own); kind != "" {
			err = refusal(fmt.Sprintf("%s is %s, and the sandbox reaches only the public internet; the owner can offer it as a [[service]] in config.toml", host, kind))
		} else if address.Unmap().Is4() {
			v4 = append(v4, address.Unmap())
		} else {
			v6 = append(v6, address)
		}
	}
	if len(v4)+len(v6) == 0 {
		return nil, err
	}
	return slices.Concat(v4[:min(len(v4), maxDials)], v6[:min(len(v6), maxDials)]), nil
}

// ErrNotPublic is DialPublic's refusal.
var ErrNotPublic = errors.New("it is not on the public internet")

// DialPublic is a dialer for the kernel's own requests to an address that came
// from outside. It reaches only the public internet, whatever the policy.
func (g *Gate) DialPublic(ctx context.Context, _, hostport string) (net.Conn, error) {
	conn, err := g.dial(ctx, hostport)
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
