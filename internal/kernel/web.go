package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/sandbox/gate"
)

func (k *Kernel) wireWeb() {
	k.Devices = web.NewDevices(k.Stream, k.People)
	k.Web = &web.Bridge{
		Clock: k.Clock, Devices: k.Devices.Of,
		Serve: func(ctx context.Context, ready func(net.Addr)) error { return k.ServeWeb(ctx, k, ready) },
		Push: &web.Push{
			Path: k.Home.Path("push.json"), Client: cmp.Or(k.PushClient, web.PushClient(gate.Options{})),
			Paired: k.Devices.Has, Sender: k.pushSender,
		},
	}
}

func (k *Kernel) pushSender() (name, contact string) {
	cfg := k.Config()
	if cfg.Web != nil && strings.HasPrefix(cfg.Web.PublicURL, "https:") {
		return cfg.Name, cfg.Web.PublicURL
	}
	return cfg.Name, "https://github.com/mull-agent/mull"
}

// EnableWeb adds [web] on a free port if the config lacks it, sets its public_url if one is given, and applies that.
func (k *Kernel) EnableWeb(ctx context.Context, publicURL string) (changed bool, err error) {
	onDisk, err := config.Load(string(k.Home))
	if err != nil {
		return false, err
	}
	c := cmp.Or(onDisk.Web, &config.Web{})
	changed = c.Listen == "" || publicURL != ""
	if c.Listen == "" {
		if c.Listen, err = freeAddress(ctx); err != nil {
			return false, err
		}
	}
	if changed {
		c.PublicURL = cmp.Or(publicURL, c.PublicURL)
		if err := config.SetValue(string(k.Home), "[web]", *c); err != nil {
			return false, err
		}
	}
	if err = k.ReloadSettings(ctx); err == nil && k.Config().Web == nil {
		err = errors.New("config.toml has [web], but could not be applied; `mull status` says why")
	}
	return changed, err
}

func freeAddress(ctx context.Context) (string, error) {
	// The system would pick from the range that it lends to outgoing connections, which may be taken after a reboot.
	for port := 7070; port < 7170; port++ {
		if l, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return l.Addr().String(), l.Close()
		}
	}
	return "", errors.New(`no port from 7070 to 7169 is free; add [web] to config.toml, with listen = "127.0.0.1:PORT"`)
}

// WebURL returns where this machine's browser reaches the app, once its server has started.
func (k *Kernel) WebURL(ctx context.Context) (string, error) {
	address, err := k.Web.Await(ctx)
	c := k.Config().Web
	switch {
	case err != nil:
		return "", err
	case c == nil:
		return "", web.ErrStopped
	case c.CertFile != "":
		return c.PublicURL, nil
	}
	at, err := netip.ParseAddrPort(address.String())
	if at.Addr().IsUnspecified() {
		at = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), at.Port())
	}
	return "http://" + at.String(), err
}

// PostFromWeb stores a device's message, once. One that was written in private
// never reaches the shared mind, though another device has left private since.
func (k *Kernel) PostFromWeb(ctx context.Context, person string, m web.Message, inPrivate bool) (Receipt, error) {
	if r, err := k.receipt(ctx, person, m); err != nil || r.Seq != 0 {
		return r, err
	}
	if inPrivate && !k.InPrivate(person) && !k.Inbox.IsCommand(m.Text) {
		from := bridges.Incoming{From: person, Conversation: web.Conversation(m.Account), Direct: true}
		if err := k.goPrivate(ctx, from); err != nil {
			return Receipt{}, err
		}
	}
	if err := k.Web.Post(ctx, m); err != nil {
		return Receipt{}, err
	}
	r, err := k.receipt(ctx, person, m)
	if err == nil && r.Seq == 0 {
		err = fmt.Errorf("%w; the latest notice in the chat says why", bridges.ErrRefused)
	}
	return r, err
}

func (k *Kernel) receipt(ctx context.Context, person string, m web.Message) (Receipt, error) {
	holder, seq, err := k.holderOf(ctx, person, m.EventKey())
	return Receipt{Seq: seq, Private: seq != 0 && holder != k}, err
}
