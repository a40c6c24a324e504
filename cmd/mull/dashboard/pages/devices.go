package pages

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"rsc.io/qr"

	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
)

type pairPage struct {
	People []option
	// AskAddress is set unless this browser came by the public address, which proves that one right.
	AskAddress bool

	// The rest is set once there is a code.
	web.Invitation
	QR drawing
	// OnlyHere is set if the link works only on the machine that mull runs on.
	OnlyHere bool
}

// drawing is a square picture, as the path of its black parts.
type drawing struct {
	Size int
	Path string
}

func (v *request) publicAddress() string {
	if c := v.home.Config().Web; c != nil {
		return c.PublicURL
	}
	return ""
}

func (v *request) pairForm() (any, error) {
	v.fill(url.Values{"person": {event.Owner}, "newcomer": nil, "address": {v.publicAddress()}})
	_, host, _ := strings.Cut(v.publicAddress(), "://")
	return pairPage{People: v.members(), AskAddress: !strings.EqualFold(host, v.r.Host)}, nil
}

// pair answers with the code itself. A redirect would put it in an address, which browsers and proxies keep.
func (v *request) pair() error {
	handle, err := inbox.Handle(cmp.Or(v.field("newcomer"), v.field("person")))
	if err != nil {
		return err
	}
	if address := v.field("address"); address != "" && address != v.publicAddress() {
		if _, err := v.home.Web.Enable(v.ctx, address); err != nil {
			return err
		}
	}
	var p pairPage
	if p.Invitation, err = v.home.Web.Invite(v.ctx, handle); err != nil {
		return err
	}
	// The address that this browser used is more likely to work for another device than the machine's own.
	if origin := v.r.Header.Get("Origin"); v.publicAddress() == "" && strings.HasPrefix(origin, "http") {
		p.URL = p.LinkAt(origin)
	}
	p.OnlyHere = isLoopback(p.URL)
	if p.QR, err = drawQR(p.URL); err != nil {
		return err
	}
	return v.show(page{
		template: "pair", title: "Pair a device", tab: peopleTab, read: func(*request) (any, error) { return p, nil },
	})
}

func isLoopback(link string) bool {
	u, err := url.Parse(link)
	if err != nil {
		return false
	}
	address, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || (err == nil && address.IsLoopback())
}

func drawQR(link string) (drawing, error) {
	const margin = 4 // which scanners need
	code, err := qr.Encode(link, qr.M)
	if err != nil {
		return drawing{}, err
	}
	var path strings.Builder
	for y := range code.Size {
		for x := range code.Size {
			if code.Black(x, y) {
				fmt.Fprintf(&path, "M%d %dh1v1h-1z", x+margin, y+margin)
			}
		}
	}
	return drawing{code.Size + 2*margin, path.String()}, nil
}

func (v *request) revokeDevice(id int64) error { return v.home.Web.Devices.Revoke(id) }
