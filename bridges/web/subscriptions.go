package web

import (
	"crypto/ecdh"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	webpush "github.com/SherClockHolmes/webpush-go"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
)

// Subscription is a browser's PushSubscription, in its JSON form.
type Subscription = webpush.Subscription

// ErrSubscription refuses a subscription that could never be used.
var ErrSubscription = errors.New("a subscription needs an https endpoint of at most 2,000 characters, " +
	"and the keys p256dh and auth")

// pushFile is kept out of the stream, because whoever reads it can write to people's lock screens.
type pushFile struct {
	PublicKey     string                 `json:"public_key"`
	PrivateKey    string                 `json:"private_key"`
	Subscriptions map[int64]Subscription `json:"subscriptions"`
}

func (f pushFile) has(device int64) bool { return f.Subscriptions[device].Endpoint != "" }

func (p *Push) path() string { return p.k.Home.Path("push.json") }

func (p *Push) read() (saved pushFile, err error) {
	data, err := os.ReadFile(p.path())
	if errors.Is(err, fs.ErrNotExist) {
		return saved, nil
	}
	if err != nil {
		return saved, err
	}
	if json.Unmarshal(data, &saved) != nil {
		return saved, fmt.Errorf("%s is damaged; delete it, and each device subscribes again when it is next opened",
			p.path())
	}
	return saved, nil
}

// change edits the file. It gives a new one its key, and drops the subscriptions of devices that have ended.
func (p *Push) change(edit func(map[int64]Subscription)) (pushFile, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	saved, err := p.read()
	if err != nil {
		return saved, err
	}
	before := string(event.Pack(saved))
	if saved.PrivateKey == "" {
		if saved.PrivateKey, saved.PublicKey, err = webpush.GenerateVAPIDKeys(); err != nil {
			return saved, err
		}
	}
	if saved.Subscriptions == nil {
		saved.Subscriptions = map[int64]Subscription{}
	}
	edit(saved.Subscriptions)
	maps.DeleteFunc(saved.Subscriptions, func(device int64, _ Subscription) bool { return !p.devices.Has(device) })
	maps.DeleteFunc(p.told, func(device int64, _ notification) bool { return !p.devices.Has(device) })
	if after := event.Pack(saved); string(after) != before {
		err = files.Write(p.path(), after, 0o600)
	}
	return saved, err
}

// Key returns the public key with which a browser subscribes.
func (p *Push) Key() (string, error) {
	saved, err := p.change(func(map[int64]Subscription) {})
	return saved.PublicKey, err
}

// Subscribe has a device's notifications sent to s.
func (p *Push) Subscribe(device int64, s Subscription) error {
	decode := func(key string) []byte {
		raw, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(key, "=")) // a wrong one has the wrong length
		return raw
	}
	_, badKey := ecdh.P256().NewPublicKey(decode(s.Keys.P256dh))
	u, err := url.Parse(s.Endpoint)
	const longestEndpoint, authBytes = 2000, 16
	goodEndpoint := err == nil && u.Scheme == "https" && u.Hostname() != "" && len(s.Endpoint) <= longestEndpoint
	goodKeys := badKey == nil && len(decode(s.Keys.Auth)) == authBytes
	if !goodEndpoint || !goodKeys {
		return ErrSubscription
	}
	_, err = p.change(func(all map[int64]Subscription) {
		// A browser that was paired again must stop getting the notifications of whoever it belonged to before.
		maps.DeleteFunc(all, func(_ int64, old Subscription) bool { return old.Endpoint == s.Endpoint })
		all[device] = s
	})
	return err
}

// Unsubscribe ends a device's notifications.
func (p *Push) Unsubscribe(device int64) error {
	_, err := p.change(func(all map[int64]Subscription) { delete(all, device) })
	return err
}

// drop ends a subscription, unless the device has made another since.
func (p *Push) drop(device int64, s Subscription) error {
	_, err := p.change(func(all map[int64]Subscription) {
		if all[device] == s {
			delete(all, device)
		}
	})
	return err
}

func (p *Push) anySubscribed(devices []int64) (bool, error) {
	saved, err := p.read()
	return slices.ContainsFunc(devices, saved.has), err
}
