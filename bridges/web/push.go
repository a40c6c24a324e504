package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	webpush "github.com/SherClockHolmes/webpush-go"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/retry"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox/gate"
)

const (
	pushTimeout = 10 * time.Second
	// recordSize is what every push is padded to. The library's own 4,096 bytes are too many for Firefox on Android.
	recordSize = 2800
	// previewWidth keeps a notification within recordSize, even if JSON needs six bytes for each character.
	previewWidth = 300
	// longestPause bounds the seconds for which a push service can ask to be left alone.
	longestPause = 3600
)

// Push sends notifications through the browsers' push services, which cannot read them.
type Push struct {
	k       *kernel.Kernel
	client  *http.Client
	devices *Devices
	tokens  *tokens

	mu sync.Mutex
	// told holds each device's latest notification, so that a retry for another device does not repeat it.
	told map[int64]notification
}

// contact is the URL by which a push service can tell who is sending.
func (p *Push) contact() string {
	if c := p.k.Config().Web; c != nil && isPublicName(c.PublicURL) {
		return c.PublicURL
	}
	return "https://github.com/mull-agent/mull"
}

// isPublicName reports whether an address can be a contact. Apple refuses one such as https://localhost.
func isPublicName(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" || net.ParseIP(u.Hostname()) != nil {
		return false
	}
	ending := path.Ext(u.Hostname())
	return !slices.Contains([]string{"", ".local", ".localhost", ".internal", ".lan", ".home", ".arpa"}, ending)
}

// notification is what the service worker gets.
type notification struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Body  string `json:"body"`
	// Time is when the reply was written, in milliseconds.
	Time int64 `json:"time"`
	// Decision is set if it asks for one, which puts a badge on the app's icon.
	Decision bool `json:"decision,omitempty"`
}

// PushClient reaches only the public internet, since a device chooses the address that it is given.
func PushClient(network gate.Options) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			DialContext: gate.NewProxy(network).DialPublic, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       pushTimeout,
	}
}

func preview(out bridges.Outgoing) string {
	switch {
	case out.File != nil:
		return "Sent a file"
	case out.Private:
		return bridges.PrivateMark + " A private message" // a lock screen is not private
	case len(out.Buttons) > 0: // the last paragraph says how to answer
		if end := strings.LastIndex(out.Text, "\n\n"); end > 0 {
			out.Text = out.Text[:end]
		}
	}
	return text.Line(strings.NewReplacer("**", "", "`", "").Replace(out.Text), previewWidth)
}

// notify tells each of these devices that has subscribed. It fails for good only if it could tell none.
func (p *Push) notify(ctx context.Context, devices []int64, out bridges.Outgoing) error {
	saved, err := p.read()
	if err != nil {
		return err
	}
	title := text.Line(p.k.Config().Name, nameWidth)
	n := notification{
		ID: out.ID, Title: title, Body: preview(out), Time: out.Written.UnixMilli(), Decision: len(out.Buttons) > 0,
	}
	failures := make([]error, len(devices))
	var sends sync.WaitGroup
	for i, device := range devices {
		sends.Go(func() { failures[i] = p.tell(ctx, saved, device, n, out.File != nil) })
	}
	sends.Wait()
	var reached bool
	var refused error
	for _, err := range failures {
		switch {
		case err == nil:
			reached = true
		case retry.IsFinal(err):
			refused = err
		case !errors.Is(err, errGone):
			return err
		}
	}
	if reached {
		return nil
	}
	return refused
}

// errGone stands for a device with no subscription, which is no fault: it reads the reply when it is next opened.
var errGone = errors.New("the subscription has ended")

// tell notifies one device, unless it has heard of this part, or of the reply that an attachment belongs to.
func (p *Push) tell(ctx context.Context, saved pushFile, device int64, n notification, attachment bool) error {
	if !saved.has(device) {
		return errGone
	}
	p.mu.Lock()
	last := p.told[device]
	p.mu.Unlock()
	if last.ID == n.ID || (attachment && last.Time == n.Time) {
		return nil
	}
	err := p.send(ctx, saved, saved.Subscriptions[device], n)
	if errors.Is(err, errGone) || retry.IsFinal(err) {
		// The app subscribes again when it is next opened.
		if err := p.drop(device, saved.Subscriptions[device]); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.told[device] = notification{ID: n.ID, Time: n.Time}
	return nil
}

func (p *Push) send(ctx context.Context, saved pushFile, to Subscription, n notification) error {
	client := tokenClient{p.client, p.tokens, saved.PublicKey, p.contact()}
	// The library pads the slice that it is given, so each push packs its own.
	response, err := webpush.SendNotificationWithContext(ctx, event.Pack(n), &to, &webpush.Options{
		HTTPClient: client, Subscriber: client.contact, RecordSize: recordSize,
		TTL: int(staleAfter.Seconds()), Urgency: webpush.UrgencyHigh,
		VAPIDPublicKey: saved.PublicKey, VAPIDPrivateKey: saved.PrivateKey,
	})
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // the address is a secret, and the agent can read this
	}
	if errors.Is(err, gate.ErrNotPublic) {
		return notNotified(fmt.Errorf("their push service was refused, as %w", err))
	}
	if err != nil {
		return fmt.Errorf("the push service cannot be reached: %w", err)
	}
	_ = response.Body.Close() // only the status matters
	switch code := response.StatusCode; {
	case code/100 == 2:
		return nil
	case code == http.StatusNotFound, code == http.StatusGone:
		return errGone
	case code == http.StatusTooManyRequests:
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")) // without it the outbox picks the wait
		wait := time.Duration(min(seconds, longestPause)) * time.Second
		return retry.Limited(errors.New("the push service asks for a pause"), wait)
	case code >= http.StatusInternalServerError, code == http.StatusRequestTimeout:
		return fmt.Errorf("the push service answered %d", code)
	}
	return notNotified(fmt.Errorf("the push service answered %d", response.StatusCode))
}

func notNotified(cause error) error {
	return retry.Final(fmt.Errorf("it is in their chat, but they were not notified: %w", cause))
}
