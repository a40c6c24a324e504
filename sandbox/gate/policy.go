package gate

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/mull-agent/mull/internal/config"
)

// A refusal is the policy's no, with its cause and remedy.
type refusal string

func (r refusal) Error() string { return string(r) }

func canonical(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

// permit applies the part of the policy that needs only a name.
func permit(policy config.Sandbox, host string) error {
	_, err := netip.ParseAddr(host)
	literal := err == nil
	if !literal && (len(host) > 253 || strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "") {
		return refusal("that is not a host name; write an international name in its xn-- form")
	}
	switch policy.Network {
	case "public":
		return nil
	case "allow":
		for _, allowed := range policy.Allow {
			allowed = canonical(allowed)
			if host == allowed || !literal && allowed != "" && strings.HasSuffix(host, "."+allowed) {
				return nil
			}
		}
		return refusal(host + " is not an allowed host; the owner can add it to allow under [sandbox] in config.toml")
	}
	return refusal(fmt.Sprintf("%s is out of reach because the sandbox has no network; the owner can change network under [sandbox] in config.toml", host))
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
