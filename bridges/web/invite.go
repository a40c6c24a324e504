package web

import (
	"cmp"
	"context"
	"time"
)

// Invitation is a way for one browser to pair.
type Invitation struct {
	// URL is the link to follow: at the public address if there is one, and otherwise at Local.
	URL     string    `json:"url"`
	Code    string    `json:"code"`
	Person  string    `json:"person"`
	Expires time.Time `json:"expires"`
	// Local is where this machine's browser reaches the app.
	Local string `json:"-"`
}

// LinkAt returns the invitation's link for a browser that reaches the app at this address.
func (i Invitation) LinkAt(address string) string { return address + "/pair#" + i.Code }

// Invite makes a code with which one browser can pair as a person. A new handle becomes a member.
func (b *Bridge) Invite(ctx context.Context, handle string) (i Invitation, err error) {
	i = Invitation{Person: handle, Expires: b.k.Clock.Now().Add(CodeLife)}
	if i.Local, err = b.URL(ctx); err != nil {
		return i, err
	}
	c := b.k.Config().Web
	if c == nil {
		return i, ErrStopped
	}
	i.Code, err = b.Devices.Offer(handle)
	i.URL = i.LinkAt(cmp.Or(c.PublicURL, i.Local))
	return i, err
}
