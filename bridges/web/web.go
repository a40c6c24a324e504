// Package web is the bridge to the web app: which devices may use it, and how
// they hear of a reply while the app is closed.
//
// The app reads its conversation from the stream, so all that the bridge sends
// is a notification. The stream holds only hashes of the devices' secrets;
// pairing codes stay in memory, and push subscriptions in a file of the owner's.
package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/retry"
	"github.com/mull-agent/mull/sandbox/gate"
)

// Name starts the ids of the bridge's accounts. An account's id is also that of its conversation.
const Name = "web"

const (
	// readWithin is how long an app in view has to say that it has shown a reply.
	readWithin = 2 * time.Second
	// staleAfter is the age at which a reply is no longer worth a notification.
	staleAfter = 24 * time.Hour
)

// ErrStopped means that the server is not listening.
var ErrStopped = errors.New("the web app is not running")

// Options are the surroundings of the Bridge.
type Options struct {
	// Serve runs the app's server until ctx ends, and calls ready once it listens. Without it, [web] does nothing.
	Serve func(ctx context.Context, ready func(net.Addr)) error
	// PushClient, if set, replaces the client that reaches push services.
	PushClient *http.Client
	// Reload puts the edits to config.toml in force.
	Reload func(context.Context) error
}

// Bridge links the web app to the kernel.
type Bridge struct {
	Devices *Devices
	Push    *Push

	k    *kernel.Kernel
	opts Options

	mu      sync.Mutex
	host    bridges.Host
	address net.Addr
	failure error
	// seen is when each account's chat was last in view and up to date.
	seen map[string]time.Time
}

// New adds the fold of devices. It starts nothing: the hub runs the bridge, by its Link.
func New(k *kernel.Kernel, people *bridges.People, opts Options) *Bridge {
	devices := newDevices(k, people)
	client := opts.PushClient
	if client == nil {
		client = PushClient(gate.Options{})
	}
	push := &Push{
		k: k, client: client, devices: devices, told: map[int64]notification{},
		tokens: &tokens{clock: k.Clock, kept: map[audience]token{}},
	}
	return &Bridge{Devices: devices, Push: push, k: k, opts: opts, seen: map[string]time.Time{}}
}

// Part warns when the server cannot listen.
func (b *Bridge) Part() kernel.Part { return kernel.Part{Name: Name, Warnings: b.warnings} }

func (b *Bridge) warnings() []string {
	if _, err := b.Address(); err != nil && b.k.Config().Web != nil {
		return []string{"The web app is not running: " + err.Error()}
	}
	return nil
}

// Link describes the bridge to the hub, if the config has [web].
func (b *Bridge) Link(cfg *config.Config) (_ bridges.Link, ok bool) {
	c := cfg.Web
	if c == nil || b.opts.Serve == nil {
		return bridges.Link{}, false
	}
	return bridges.Link{Name: Name, Settings: fmt.Sprintln(c.Listen, c.CertFile, c.KeyFile), Bridge: b}, true
}

// Enable adds [web] on a free port if the config lacks it, sets its public_url if one is given, and applies that.
func (b *Bridge) Enable(ctx context.Context, publicURL string) (changed bool, err error) {
	onDisk, err := config.Load(string(b.k.Home))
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
		if err := config.SetValue(string(b.k.Home), "[web]", *c); err != nil {
			return false, err
		}
	}
	if err := b.opts.Reload(ctx); err != nil {
		return changed, err
	}
	if b.k.Config().Web == nil {
		return changed, errors.New("config.toml has [web], but could not be applied; `mull status` says why")
	}
	return changed, nil
}

// freeAddress does not let the system pick a port. It would pick from the range that it
// lends to outgoing connections, and so the port might be taken after a reboot.
func freeAddress(ctx context.Context) (string, error) {
	const firstPort, lastPort = 7070, 7169
	for port := firstPort; port <= lastPort; port++ {
		l, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
		if err == nil {
			return l.Addr().String(), l.Close()
		}
	}
	return "", fmt.Errorf(`no port from %d to %d is free; add [web] to config.toml, with listen = "127.0.0.1:PORT"`,
		firstPort, lastPort)
}

// URL returns where this machine's browser reaches the app, once its server has started.
func (b *Bridge) URL(ctx context.Context) (string, error) {
	address, err := b.await(ctx)
	c := b.k.Config().Web
	switch {
	case err != nil:
		return "", err
	case c == nil:
		return "", ErrStopped
	case c.CertFile != "":
		return c.PublicURL, nil
	}
	at, err := netip.ParseAddrPort(address.String())
	if at.Addr().IsUnspecified() {
		at = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), at.Port())
	}
	return "http://" + at.String(), err
}

// Run implements bridges.Bridge.
func (b *Bridge) Run(ctx context.Context, host bridges.Host) error {
	err := b.opts.Serve(ctx, func(address net.Addr) {
		b.set(host, address, nil)
		host.Connected()
	})
	if ctx.Err() != nil {
		err = nil
	}
	b.set(nil, nil, err)
	return err
}

func (b *Bridge) set(host bridges.Host, address net.Addr, failure error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.host, b.address, b.failure = host, address, failure
}

// Address returns where the server listens, or why it cannot. Both are nil until it has tried.
func (b *Bridge) Address() (net.Addr, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.address, b.failure
}

// await is Address once the server listens. A failure is believed only after a
// moment, since it may be that of the settings before.
func (b *Bridge) await(ctx context.Context) (net.Addr, error) {
	const (
		pause               = 20 * time.Millisecond
		believeFailureAfter = 2 * time.Second
		giveUpAfter         = 30 * time.Second
	)
	for waited := time.Duration(0); ; waited += pause {
		address, err := b.Address()
		if address != nil || (err != nil && waited >= believeFailureAfter) {
			return address, err
		}
		if waited >= giveUpAfter || !clock.Wait(ctx, b.k.Clock, pause, nil) {
			return nil, ErrStopped
		}
	}
}

// Message is what a device sends.
type Message struct {
	Account string
	// Key is the sender's own id for it, so that a repeat is stored once.
	Key   string
	Text  string
	Files []inbox.Attachment
}

// EventKey is the Key of the event that stores m.
func (m Message) EventKey() string { return Name + ":" + m.Account + ":" + m.Key }

// Conversation is the kernel's id for an account's chat.
func Conversation(account string) string { return Name + ":" + account }

// Post hands a message to the kernel. After an error it must be posted again.
func (b *Bridge) Post(ctx context.Context, m Message) error {
	b.mu.Lock()
	host := b.host
	b.mu.Unlock()
	if host == nil {
		return ErrStopped
	}
	_, err := host.Hear(ctx, bridges.Post{
		ID: m.Account + ":" + m.Key, Chat: m.Account, Sender: bridges.Sender{ID: m.Account},
		Time: b.k.Clock.Now(), Direct: true, Text: m.Text, Files: m.Files,
	})
	return err
}

// Seen notes that an account's chat is in view and up to date, so that what it shows needs no notification.
func (b *Bridge) Seen(account string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.seen[account] = b.k.Clock.Now()
}

func (b *Bridge) lastSeen(account string) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.seen[account]
}

// Send implements bridges.Bridge.
func (b *Bridge) Send(ctx context.Context, out bridges.Outgoing) error {
	devices := b.Devices.Of(out.Chat)
	if len(devices) == 0 {
		return retry.Final(fmt.Errorf("%s has no paired device", Conversation(out.Chat)))
	}
	age := b.k.Clock.Now().Sub(out.Written)
	subscribed, err := b.Push.anySubscribed(devices)
	if err != nil || !subscribed || age > staleAfter {
		return err
	}
	if !clock.Wait(ctx, b.k.Clock, readWithin-max(age, 0), nil) {
		return ctx.Err()
	}
	if !b.lastSeen(out.Chat).Before(out.Written) {
		return nil
	}
	return b.Push.notify(ctx, b.Devices.Of(out.Chat), out) // one may have been revoked meanwhile
}
