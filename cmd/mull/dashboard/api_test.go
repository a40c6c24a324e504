package dashboard_test

import (
	"bufio"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/cmd/mull/dashboard"
	"github.com/mull-agent/mull/cmd/mull/dashboard/webtest"
	"github.com/mull-agent/mull/internal/event"
)

// script calls the API with a person's token, or with none.
type script struct {
	*apptest.World
	token string
}

func as(w *apptest.World, person string) script {
	return script{w, strings.TrimSpace(w.Owner("token", "--for", person).Stdout)}
}

func (s script) open(line, body string, headers ...string) *http.Response {
	method, path, _ := strings.Cut(line, " ")
	r, err := http.NewRequestWithContext(s.T.Context(), method, webtest.URL(s.World)+path, strings.NewReader(body))
	s.Must(err)
	if s.token != "" {
		r.Header.Set("Authorization", "Bearer "+s.token)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = cmp.Or(r.Header.Get("Host"), r.Host)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	s.Must(err)
	return response
}

func (s script) expect(status int, line, body string, headers ...string) string {
	s.T.Helper()
	response := s.open(line, body, headers...)
	got, err := io.ReadAll(response.Body)
	s.Must(cmp.Or(err, response.Body.Close()))
	if response.StatusCode != status {
		s.T.Errorf("%s %v gave %d, want %d: %.200s", line, headers, response.StatusCode, status, got)
	}
	return string(got)
}

func TestRefusals(t *testing.T) {
	w := webtest.World(t, longRests+webtest.Table+"public_url = \"https://Mull.test:443/\"\n").Start()
	nobody, owner, hi := script{w, "wrong"}, as(w, "owner"), `{"text":"hi"}`
	nobody.expect(200, "GET /healthz", "", "Host", "mull.test")
	nobody.expect(200, "GET /manifest.webmanifest", "")
	nobody.expect(421, "GET /healthz", "", "Host", "rebound.test")
	nobody.expect(303, "GET /chat", "")
	nobody.expect(401, "GET /api/events", "")
	nobody.expect(401, "POST /api/messages", hi)
	nobody.expect(404, "POST /hooks/none", "", "Origin", "https://other.test")
	nobody.expect(403, "POST /pair", "", "Origin", "null")
	owner.expect(303, "GET /chat", "")
	owner.expect(403, "POST /api/messages", hi, "Origin", "http://127.0.0.1:1")
	owner.expect(403, "GET /api/events", "", "Sec-Fetch-Site", "same-site")
	owner.expect(200, "GET /api/status", "", "Origin", "https://mull.test")
	for _, body := range []string{"", "{", `{"text":" "}`, `{"text":"hi","privat":true}`} {
		owner.expect(400, "POST /api/messages", body)
	}
	owner.expect(400, "POST /api/messages", hi, "Idempotency-Key", "a b")
	owner.expect(413, "POST /api/messages", `{"text":"`+strings.Repeat("x", 1<<20+1)+`"}`)
	for _, query := range []string{"after=x", "limit=0", "after=1&before=2", "chat&type=thought"} {
		owner.expect(400, "GET /api/events?"+query, "")
	}
	if got := w.Events(event.Message); len(got) > 0 {
		t.Errorf("stored %v", got)
	}
}

// inBrowser returns the header with which a browser that has paired as a person asks.
func inBrowser(w *apptest.World, person string) (header []string) {
	code, err := w.App.Web.Devices.Offer(person)
	w.Must(err)
	response := script{World: w}.open("POST /pair", "code="+code, "Content-Type", "application/x-www-form-urlencoded")
	w.Must(response.Body.Close())
	cookie, _, _ := strings.Cut(response.Header.Get("Set-Cookie"), ";")
	return []string{"Cookie", cookie}
}

func TestOnlyTheOwnerDownloadsWhatOthersSent(t *testing.T) {
	w := webtest.World(t, longRests).Start()
	form := "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.html\"\r\n\r\n<html>plans\r\n--b--\r\n"
	sam := as(w, "sam")
	sam.expect(200, "POST /api/messages", form, "Content-Type", "multipart/form-data; boundary=b")
	files := fmt.Sprintf("GET /api/files/%d/", w.Events(event.Message)[0].Seq)
	browser, owners := script{World: w}, inBrowser(w, event.Owner)
	if got := browser.expect(200, files+"0", "", owners...); got != "<html>plans" {
		t.Errorf("the file holds %q", got)
	}
	browser.expect(404, files+"1", "", owners...)
	browser.expect(404, files+"0", "", inBrowser(w, "kim")...)
}

func TestEachSeesTheirOwn(t *testing.T) {
	w := webtest.World(t, longRests).Start()
	owner, sam, kim := as(w, "owner"), as(w, "sam"), as(w, "kim")
	form := "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.png\"\r\n\r\n<html>plans\r\n--b--\r\n"
	post := func() string {
		return sam.expect(200, "POST /api/messages", form, "Content-Type", "multipart/form-data; boundary=b", "Idempotency-Key", "one")
	}
	first := post()
	sam.expect(200, "POST /api/messages", `{"text":"my diary","private":true}`)
	if again := post(); again != first || len(w.Events(event.Message)) != 1 {
		t.Errorf("a repeat gave %s after %s", again, first)
	}
	file := fmt.Sprintf("GET /api/files/%d/0", w.Events(event.Message)[0].Seq)
	kim.expect(404, file, "")
	response := sam.open(file, "")
	w.Must(response.Body.Close())
	if response.Header.Get("Content-Disposition") != "attachment; filename=a.png" {
		t.Errorf("HTML was served with %v", response.Header)
	}
	for _, c := range []struct {
		who         script
		path, words string
		want        bool
	}{
		{sam, "events", "my diary", true}, {owner, "events", "a.png", true}, {owner, "status", "spent_today_usd", true},
		{owner, "events?person=sam", "my diary", false}, {owner, "events?chat&conversation=web:sam", "my diary", false},
		{kim, "events?conversation=web:sam", "a.png", false}, {kim, "status", "spent_today_usd", false},
	} {
		if got := c.who.expect(200, "GET /api/"+c.path, ""); strings.Contains(got, c.words) != c.want {
			t.Errorf("%s holding %q is not %v: %s", c.path, c.words, c.want, got)
		}
	}
}

func TestPagesMergeBothStreams(t *testing.T) {
	w := webtest.World(t, longRests).Start()
	sam := as(w, "sam")
	sam.expect(200, "POST /api/messages", `{"text":"/private"}`)
	var want, got []string
	for n := range 11 {
		in := w.Kernel
		if n%3 == 0 {
			theirs, _ := w.App.Private.Of("sam")
			in = theirs.Kernel
		}
		want = append(want, fmt.Sprint(n))
		w.Must(in.Stream.Record(event.Event{Type: event.Say, Conversation: "web:sam", Text: want[n]}))
	}
	type page struct {
		Events []event.Event
		More   bool
		Before string
	}
	for p := (page{More: true}); p.More; {
		p = event.Unpack[page]([]byte(sam.expect(200, "GET /api/events?type=say&limit=2&before="+p.Before, "")))
		for _, e := range slices.Backward(p.Events) {
			got = slices.Insert(got, 0, e.Text)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestLiveEventsResumeAndEndWithTheirDevice(t *testing.T) {
	w := webtest.World(t, longRests).Start()
	owner, seen := as(w, "owner"), w.Send("owner", "one")
	w.Send("owner", "two")
	response := owner.open("GET /api/events?follow&type=message", "", "Last-Event-ID", fmt.Sprint(seen))
	defer func() { w.Must(response.Body.Close()) }()
	var got []string
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			got = append(got, event.Unpack[event.Event]([]byte(data)).Text)
			if len(got) == 1 {
				w.Send("owner", "three")
			} else {
				w.Owner("devices", "revoke", fmt.Sprint(w.App.Web.Devices.Of("owner")[0]))
			}
		}
	}
	if !slices.Equal(got, []string{"two", "three"}) {
		t.Errorf("got %q", got)
	}
}

func TestOpenStartsTheServer(t *testing.T) {
	w := apptest.New(t, longRests)
	w.Options.ServeWeb = dashboard.Serve
	if r := w.Open().Owner("open"); r.Exit != 1 || !strings.Contains(r.Stderr, "mull run") {
		t.Errorf("with no daemon: %+v", r)
	}
	if r := w.Start().Owner("open"); !strings.HasPrefix(r.Stdout, "http://"+w.Config().Web.Listen+"/pair#") {
		t.Errorf("open: %+v", r)
	}
	script{w, ""}.expect(200, "GET /pair", "")
	if r := w.Owner("connect", "phone"); !strings.Contains(r.Stdout, "█") || !strings.Contains(r.Stderr, "tailscale serve") {
		t.Errorf("with no public_url: %+v", r)
	}
	if r := w.Owner("connect", "phone", "--url", "https://mull.test"); !strings.Contains(r.Stdout, "https://mull.test/pair#") {
		t.Errorf("with one: %+v", r)
	}
	if r := w.Agent("token"); r.Exit == 0 {
		t.Error("the agent made a token")
	}
}

func TestAPortInUseIsAWarning(t *testing.T) {
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	w := webtest.World(t, fmt.Sprintf("[web]\nlisten = %q\n", taken.Addr())).Start()
	for _, command := range []string{"open", "status"} {
		if r := w.Owner(command); !strings.Contains(r.Stdout+r.Stderr, "change listen under [web]") {
			t.Errorf("%s: %+v", command, r)
		}
	}
	w.Must(taken.Close())
}

func TestTheOwnersCertificate(t *testing.T) {
	issuer := httptest.NewTLSServer(nil)
	defer issuer.Close()
	w := webtest.World(t, webtest.Table+"public_url = \"https://example.com\"\ncert_file = \"cert.pem\"\nkey_file = \"key.pem\"\n")
	key, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	w.Must(err)
	w.Must(os.WriteFile(w.Options.Home.Path("key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	w.Must(os.WriteFile(w.Options.Home.Path("cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}), 0o600))
	if got := webtest.URL(w.Start()); got != "https://example.com" {
		t.Errorf("the app is at %s", got)
	}
	address, err := w.App.Web.Address()
	w.Must(err)
	code, err := w.App.Web.Devices.Offer("owner")
	w.Must(err)
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, fmt.Sprintf("https://%s/pair", address), strings.NewReader("code="+code))
	w.Must(err)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := issuer.Client().Transport.RoundTrip(r)
	w.Must(err)
	w.Must(response.Body.Close())
	if len(response.Cookies()) != 1 || !response.Cookies()[0].Secure || !response.Cookies()[0].HttpOnly {
		t.Errorf("pairing gave %d, %v", response.StatusCode, response.Header)
	}
}

// stalled is a browser that reads nothing.
type stalled struct {
	*httptest.ResponseRecorder
	until <-chan struct{}
}

func (s stalled) Write(p []byte) (int, error) {
	if strings.Contains(string(p), "data:") {
		<-s.until
	}
	return len(p), nil
}

func TestStalledBrowsersHoldUpNothing(t *testing.T) {
	apptest.Run(t, longRests+"[web]\n", func(t *testing.T, w *apptest.World) {
		w.Options.ServeWeb = func(ctx context.Context, _ *app.Home, ready func(net.Addr)) error {
			ready(&net.TCPAddr{})
			<-ctx.Done()
			return nil
		}
		owner, app := as(w.Start(), "owner"), dashboard.Handler(w.App)
		request := func() *http.Request {
			r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/api/events?follow&after=0", nil)
			r.Header.Set("Authorization", "Bearer "+owner.token)
			return r
		}
		for range 32 {
			go app.ServeHTTP(stalled{httptest.NewRecorder(), t.Context().Done()}, request())
		}
		w.Pass(time.Second)
		seq, oneMore := w.Send("owner", "hello"), httptest.NewRecorder()
		app.ServeHTTP(oneMore, request())
		w.Pass(time.Second)
		if len(w.Answers(seq)) != 1 || oneMore.Code != http.StatusTooManyRequests {
			t.Errorf("the answers are %v, and one more request got %d", w.Answers(seq), oneMore.Code)
		}
	})
}
