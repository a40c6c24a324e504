package web_test

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/bridgetest"
	"github.com/mull-agent/mull/bridges/markup"
	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/retry"
	"github.com/mull-agent/mull/sandbox/gate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// phone holds the keys of a subscription.
type phone struct {
	key  *ecdh.PrivateKey
	auth []byte
}

type notification struct{ ID, Title, Body string }

func newPhone() phone {
	return phone{must(ecdh.P256().GenerateKey(rand.Reader)), []byte(rand.Text()[:16])}
}

func (p phone) subscription(endpoint string) (s web.Subscription) {
	encode := base64.RawURLEncoding.EncodeToString
	s.Endpoint, s.Keys.Auth, s.Keys.P256dh = endpoint, encode(p.auth), encode(p.key.PublicKey().Bytes())
	return s
}

// decrypt follows RFC 8291.
func (p phone) decrypt(r *http.Request) notification {
	body := must(io.ReadAll(r.Body))
	salt, sender, sealed := body[:16], body[21:86], body[86:]
	shared := must(p.key.ECDH(must(ecdh.P256().NewPublicKey(sender))))
	secret := must(hkdf.Key(sha256.New, shared, p.auth, "WebPush: info\x00"+string(p.key.PublicKey().Bytes())+string(sender), 32))
	key := must(hkdf.Key(sha256.New, secret, salt, "Content-Encoding: aes128gcm\x00", 16))
	nonce := must(hkdf.Key(sha256.New, secret, salt, "Content-Encoding: nonce\x00", 12))
	padded := must(must(cipher.NewGCM(must(aes.NewCipher(key)))).Open(nil, nonce, sealed, nil))
	return event.Unpack[notification](padded[:bytes.LastIndexByte(padded, 2)])
}

// newBridge returns the bridge of a home of its own, in which the accounts u0 to u9 have a device each.
func newBridge(t *testing.T, client *http.Client, serve func(context.Context, func(net.Addr)) error) *web.Bridge {
	w := apptest.New(t, "[web]\n")
	w.Options.PushClient = client
	w.Options.ServeWeb = func(ctx context.Context, _ *app.Home, ready func(net.Addr)) error { return serve(ctx, ready) }
	b := w.Open().App.Web
	for n := range 10 {
		_, _, err := b.Devices.NewToken(fmt.Sprint("u", n), "a phone")
		w.Must(err)
	}
	return b
}

// browser stands for what the app does beside the bridge: once notified, it reads
// the reply from the stream, a screenful at a time.
type browser struct {
	*web.Bridge
	stored sync.Map
}

func (*browser) Split(markdown string) []string { return markup.Split(markdown, 4000, markup.Units) }

func (a *browser) Send(ctx context.Context, out bridges.Outgoing) error {
	p := bridgetest.Post{User: int(out.Chat[1] - '0'), ID: out.ID, Text: out.Text}
	if out.File != nil {
		p.File = string(must(io.ReadAll(out.File.Content)))
	}
	a.stored.Store(out.ID, p)
	return a.Bridge.Send(ctx, out)
}

func fake(t *testing.T, s *bridgetest.Service) bridges.Link {
	a, device := &browser{}, newPhone()
	client := s.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, _ := a.stored.Load(device.decrypt(r).ID)
		switch s.Deliver(p.(bridgetest.Post)) {
		case bridgetest.Limited:
			w.WriteHeader(http.StatusTooManyRequests)
		case bridgetest.Refused:
			w.WriteHeader(http.StatusForbidden)
		case bridgetest.Cut:
			panic(http.ErrAbortHandler)
		}
	}))
	transport := client.Transport.(*http.Transport)
	transport.DialTLSContext = transport.DialContext
	serve := func(ctx context.Context, ready func(net.Addr)) error {
		for ready(&net.TCPAddr{}); ctx.Err() == nil; {
			posts, changed := s.Waiting()
			for _, p := range posts {
				m := web.Message{Account: fmt.Sprint("u", p.User), Key: fmt.Sprint(p.N), Text: p.Text}
				if p.File != "" {
					m.Files = []inbox.Attachment{{Name: "a.txt", Fetch: func(_ context.Context, to io.Writer) error {
						_, err := io.WriteString(to, p.File)
						return err
					}}}
				}
				if err := a.Post(ctx, m); err != nil {
					return err
				}
				s.Ack(p.N, p.N)
			}
			clock.Wait(ctx, clock.System{}, clock.Forever, changed)
		}
		return nil
	}
	a.Bridge = newBridge(t, client, serve)
	for n := range 10 {
		id := a.Devices.Of(fmt.Sprint("u", n))[0]
		if err := a.Push.Subscribe(id, device.subscription(fmt.Sprint("https://push.test/", n))); err != nil {
			t.Fatal(err)
		}
	}
	return bridges.Link{Name: web.Name, Owner: "u1", Bridge: a}
}

func TestContract(t *testing.T) { bridgetest.Run(t, fake, 1) }

func TestPushReachesOnlyPublicServices(t *testing.T) {
	device, got := newPhone(), make(chan notification, 9)
	service := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.Header.Get("Authorization"), "vapid t=") || r.Header.Get("TTL") != "86400" {
			t.Errorf("the headers are %v", r.Header)
		}
		got <- device.decrypt(r)
		if r.URL.Path == "/gone" {
			w.WriteHeader(http.StatusGone)
		}
	}))
	defer service.Close()
	// Whatever the address, this dialer reaches only the test's own server.
	addresses := map[string]string{"example.com": "203.0.113.7", "inside.test": "10.0.0.7"}
	client := web.PushClient(gate.Options{
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr(addresses[host])}, nil
		},
		Dial: func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			if to.String() != "203.0.113.7:443" {
				t.Errorf("dialled %s", to)
			}
			return new(net.Dialer).DialContext(ctx, "tcp", service.Listener.Addr().String())
		},
	})
	client.Transport.(*http.Transport).TLSClientConfig = service.Client().Transport.(*http.Transport).TLSClientConfig
	b := newBridge(t, client, nil)
	id := b.Devices.Of("u1")[0]
	for _, c := range []struct {
		endpoint, text, body string
		final                bool
	}{
		{"https://example.com/a", "It is **done**.", "It is done.", false},
		{"https://example.com/b", "🔒 my secret", "🔒 A private message", false},
		{"https://example.com/gone", strings.Repeat("😀", 9000), strings.Repeat("😀", 299) + "…", false},
		{"https://inside.test/hidden", "x", "", true},
	} {
		if err := b.Push.Subscribe(id, device.subscription(c.endpoint)); err != nil {
			t.Fatal(err)
		}
		err := b.Send(t.Context(), bridges.Outgoing{
			ID: c.endpoint, Chat: "u1", Text: c.text, Written: time.Now().Add(-time.Minute),
			Private: strings.HasPrefix(c.text, bridges.PrivateMark),
		})
		if (err != nil) != c.final || retry.IsFinal(err) != c.final || strings.Contains(fmt.Sprint(err), "hidden") {
			t.Fatalf("%s: %v", c.endpoint, err)
		} else if c.final {
			continue
		}
		if n := <-got; n.Title != "ada" || n.Body != c.body {
			t.Errorf("%s got %+v", c.endpoint, n)
		}
	}
	if b.Push.Subscribe(id, device.subscription("http://example.com/")) == nil {
		t.Error("a plain HTTP endpoint was taken")
	}
}

func TestNoPushWhileInView(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &bridgetest.Service{}
		defer s.Drop()
		a := fake(t, s).Bridge.(*browser)
		time.AfterFunc(time.Second, func() { a.Seen("u2") })
		for _, words := range []string{"seen", "unseen"} {
			if err := a.Send(t.Context(), bridges.Outgoing{ID: words, Chat: "u2", Text: words, Written: time.Now()}); err != nil {
				t.Fatal(err)
			}
		}
		if got := s.Delivered(2); len(got) != 1 || got[0].Text != "unseen" {
			t.Errorf("pushed %v", got)
		}
	})
}
