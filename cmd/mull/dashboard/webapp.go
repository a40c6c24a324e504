package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/internal/event"
)

//go:embed templates
var templates embed.FS

func newPage(name string) *view.Page { return view.NewPage(templates, "templates/"+name+".html") }

// manifest lets a browser install the app under the agent's name.
const manifest = `{"name": %s, "start_url": "/chat", "scope": "/", "display": "standalone", "icons": [
	{"src": "/static/icon-192.png", "sizes": "192x192", "type": "image/png", "purpose": "any"},
	{"src": "/static/icon-512.png", "sizes": "512x512", "type": "image/png", "purpose": "any"},
	{"src": "/static/icon-512.png", "sizes": "512x512", "type": "image/png", "purpose": "maskable"}]}`

func (s *server) routeStatic() {
	s.mux.HandleFunc("GET /static/{name...}", func(w http.ResponseWriter, r *http.Request) {
		static(w, r, r.PathValue("name"))
	})
	// A service worker governs only the paths below its own.
	s.mux.HandleFunc("GET /sw.js", func(w http.ResponseWriter, r *http.Request) { static(w, r, "sw.js") })
	s.mux.HandleFunc("GET /manifest.webmanifest", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/manifest+json")
		_, _ = fmt.Fprintf(w, manifest, event.Pack(s.home.Config().Name)) // this fails only if the caller has gone
	})
}

func static(w http.ResponseWriter, r *http.Request, name string) {
	data, err := view.Static(name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%.8x"`, sha256.Sum256(data)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
}

func (s *server) routePairing() {
	show := func(w http.ResponseWriter, r *http.Request, status int, problem string) {
		frame := view.Frame{
			Title: "Pair this device", Bare: true, Status: status, Styles: []string{"/static/pair.css"},
			Scripts: []string{"/static/pair.js"},
		}
		_, paired := s.identify(r)
		data := struct {
			Name, Problem string
			Paired        bool
		}{s.home.Config().Name, problem, paired}
		s.pairPage.Render(w, r.WithContext(s.viewing(r.Context(), "")), frame, data)
	}
	s.mux.HandleFunc("GET /pair", func(w http.ResponseWriter, r *http.Request) { show(w, r, http.StatusOK, "") })
	s.mux.HandleFunc("POST /pair", func(w http.ResponseWriter, r *http.Request) {
		name, phone := describeBrowser(r.UserAgent())
		secret, err := s.home.Web.Devices.Pair(r.PostFormValue("code"), name, s.cookie(r))
		switch {
		case errors.Is(err, web.ErrWrongCode):
			show(w, r, http.StatusForbidden,
				"That code did not work. Check it, or ask for a new one: each works once, for ten minutes.")
		case errors.Is(err, web.ErrTooOften):
			w.Header().Set("Retry-After", "60")
			show(w, r, http.StatusTooManyRequests,
				"There have been too many wrong codes. Wait a minute, and try again.")
		case err != nil:
			s.home.Report(fmt.Errorf("pairing a device: %w", err))
			show(w, r, http.StatusServiceUnavailable,
				"The pairing could not be saved. Try again, and tell the owner if it keeps happening.")
		default:
			s.setCookie(w, r, secret)
			first := "/"
			if phone {
				first = "/chat"
			}
			http.Redirect(w, r, first, http.StatusSeeOther)
		}
	})
}

// describeBrowser names a browser in words of our own, so that nothing that a caller wrote is stored.
func describeBrowser(userAgent string) (name string, phone bool) {
	// Each pair is a word to look for, and the name that it stands for.
	first := func(otherwise string, pairs ...string) string {
		for i := 0; i < len(pairs); i += 2 {
			if strings.Contains(userAgent, pairs[i]) {
				return pairs[i+1]
			}
		}
		return otherwise
	}
	browser := first("A browser",
		"Edg", "Edge", "Firefox", "Firefox", "FxiOS", "Firefox",
		"Chrome", "Chrome", "CriOS", "Chrome", "Safari", "Safari")
	system := first("an unknown system",
		"iPhone", "iPhone", "iPad", "iPad", "Android", "Android",
		"Mac", "macOS", "Windows", "Windows", "CrOS", "ChromeOS", "Linux", "Linux")
	return browser + " on " + system, strings.Contains(userAgent, "Mobile")
}

// chatData is what the chat's page is drawn from.
type chatData struct {
	Name, Account  string
	Private, Owner bool
	// Zone names the time zone of the pages. Offset is its seconds east of UTC, for a browser that lacks the name.
	Zone   string
	Offset int
}

func (s *server) routeChat() {
	frame := view.Frame{
		Title: "Chat", Nav: "Chat", Styles: []string{"/static/chat.css"}, Scripts: []string{"/static/chat.js"},
	}
	s.mux.Handle("GET /chat", s.paired(func(w http.ResponseWriter, r *http.Request) {
		s.setCookie(w, r, s.cookie(r))
		device := deviceOf(r)
		now := s.home.Clock.Now().In(view.From(r).Zone)
		_, offset := now.Zone()
		s.chatPage.Render(w, r, frame, chatData{
			Name: s.home.Config().Name, Account: device.Account, Zone: now.Location().String(), Offset: offset,
			Private: s.home.Private.IsOn(device.Person), Owner: device.Person == event.Owner,
		})
	}))
}
