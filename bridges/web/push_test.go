package web_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/event"
)

// pushService keeps the pushes that it is sent.
type pushService struct{ got []*http.Request }

func (s *pushService) RoundTrip(r *http.Request) (*http.Response, error) {
	s.got = append(s.got, r)
	return &http.Response{StatusCode: http.StatusCreated, Body: http.NoBody}, nil
}

// claims are those of a push's token.
type claims struct {
	Aud, Sub string
	Exp      int64
}

func claimsOf(r *http.Request) claims {
	encoded := strings.Split(r.Header.Get("Authorization"), ".")[1]
	return event.Unpack[claims](must(base64.RawURLEncoding.DecodeString(encoded)))
}

func TestPushesAreAsTheServicesWantThem(t *testing.T) {
	apptest.Run(t, "[web]\npublic_url = \"https://localhost:7070\"\n", func(t *testing.T, w *apptest.World) {
		service, device := &pushService{}, newPhone()
		w.Options.PushClient = &http.Client{Transport: service}
		w.Options.ServeWeb = func(context.Context, *app.Home, func(net.Addr)) error { return nil } // never started
		b := w.Open().App.Web
		_, _, err := b.Devices.NewToken("sam", "a phone")
		w.Must(err)
		push := func(endpoint, text string) *http.Request {
			w.Must(b.Push.Subscribe(b.Devices.Of("sam")[0], device.subscription(endpoint)))
			out := bridges.Outgoing{ID: fmt.Sprint(len(service.got)), Chat: "sam", Text: text, Written: time.Now()}
			w.Must(b.Send(t.Context(), out))
			return service.got[len(service.got)-1]
		}
		for _, character := range []string{"😀", "<", `"`, "\x01"} {
			if r := push("https://a.test/1", strings.Repeat(character, 5000)); r.ContentLength > 2800 {
				t.Errorf("a push of %q has %d bytes", character, r.ContentLength)
			}
		}
		first := service.got[0]
		if sub := claimsOf(first).Sub; !strings.HasPrefix(sub, "https://") || strings.Contains(sub, "localhost") {
			t.Errorf("the contact is %q", sub)
		}

		w.Pass(time.Hour)
		if push("https://a.test/2", "hi").Header.Get("Authorization") != first.Header.Get("Authorization") {
			t.Error("a service got a second token within the hour")
		}
		if aud := claimsOf(push("https://b.test/1", "hi")).Aud; aud != "https://b.test" {
			t.Errorf("another service got the token for %s", aud)
		}
		w.Pass(12 * time.Hour)
		if claimsOf(push("https://a.test/1", "hi")).Exp <= time.Now().Unix() {
			t.Error("a token was used after it had expired")
		}
	})
}
