package dashboard

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/bridges/web"
	"github.com/mull-agent/mull/cmd/mull/dashboard/pages"
	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/tools/preview"
)

const (
	maxBody = 64 << 10
	// maxRequestsEach bounds one device's requests under way, live ones included.
	maxRequestsEach = 32
	// cookieLife is the longest that browsers allow. Each visit to the chat renews it.
	cookieLife = 400 * 24 * time.Hour
)

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; " +
	"media-src 'self' blob:; manifest-src 'self'; worker-src 'self'; form-action 'self'; base-uri 'none'; " +
	"frame-ancestors 'none'"

// ServeHTTP applies what holds for every request.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy":      policy,
		"X-Content-Type-Options":       "nosniff",
		"Referrer-Policy":              "same-origin",
		"Cross-Origin-Opener-Policy":   "same-origin",
		"Cross-Origin-Resource-Policy": "same-origin",
		"Cache-Control":                "no-store",
	} {
		w.Header().Set(name, value)
	}
	c := s.config()
	switch {
	case !knownHost(c, r.Host):
		http.Error(w, "mull does not answer at this address. "+
			"If the address is yours, set it as public_url under [web] in config.toml.",
			http.StatusMisdirectedRequest)
		return
	case strings.HasPrefix(r.URL.Path, preview.ContentPath): // it has its own origin, key and limits
		extendDeadline(w, transferTime)
		s.home.PreviewServer.ServeHTTP(w, r)
		return
	case strings.HasPrefix(r.URL.Path, "/hooks/"): // a webhook has its own secret and its own limits
	case !sameOrigin(c, r):
		http.Error(w, "This request came from another site, so it was refused.", http.StatusForbidden)
		return
	case pages.HasForms(r.URL.Path):
		r.Body = http.MaxBytesReader(w, r.Body, pages.MaxForm)
	case r.URL.Path != "/api/messages":
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	}
	if _, pattern := s.mux.Handler(r); pattern == "" {
		s.paired(s.notFound).ServeHTTP(w, r)
		return
	}
	s.mux.ServeHTTP(w, r)
}

func (s *server) config() config.Web { return *cmp.Or(s.home.Config().Web, &config.Web{}) }

func hostname(hostport string) string { return strings.ToLower((&url.URL{Host: hostport}).Hostname()) }

// knownHost keeps out a site whose name has been pointed at this machine.
func knownHost(c config.Web, hostport string) bool {
	host, listen := hostname(hostport), hostname(c.Listen)
	_, public, _ := strings.Cut(c.PublicURL, "://")
	listensEverywhere := listen == "" || listen == "0.0.0.0" || listen == "::"
	if address, err := netip.ParseAddr(host); err == nil && (address.IsLoopback() || listensEverywhere) {
		return true
	}
	return host != "" && (host == "localhost" || host == listen || host == hostname(public))
}

// sameOrigin lets another site do nothing but link to a page. A caller that is not a browser sends neither header.
func sameOrigin(c config.Web, r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" && origin != c.PublicURL {
		if _, host, _ := strings.Cut(origin, "://"); !strings.EqualFold(host, r.Host) {
			return false
		}
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return true
	}
	return r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Mode") == "navigate" && !isAPI(r)
}

func isAPI(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/") }

// cookieName differs between homes, since all the ports of a host share their cookies.
func (s *server) cookieName() string { return "mull-" + s.home.Home.ID() }

func (s *server) cookie(r *http.Request) string {
	if c, err := r.Cookie(s.cookieName()); err == nil {
		return c.Value
	}
	return ""
}

func (s *server) setCookie(w http.ResponseWriter, r *http.Request, secret string) {
	public, https := strings.CutPrefix(s.config().PublicURL, "https://")
	secure := r.TLS != nil ||
		r.Header.Get("X-Forwarded-Proto") == "https" ||
		strings.HasPrefix(r.Header.Get("Origin"), "https:") ||
		(https && hostname(public) == hostname(r.Host))
	http.SetCookie(w, &http.Cookie{
		Name: s.cookieName(), Value: secret, Path: "/", MaxAge: int(cookieLife.Seconds()),
		HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode,
	})
}

func (s *server) identify(r *http.Request) (web.Device, bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") && isAPI(r) {
		return s.home.Web.Devices.Identify(web.Token, strings.TrimSpace(token))
	}
	return s.home.Web.Devices.Identify(web.Browser, s.cookie(r))
}

type deviceKey struct{}

// deviceOf returns the caller of a handler that is behind paired.
func deviceOf(r *http.Request) web.Device {
	device, _ := r.Context().Value(deviceKey{}).(web.Device)
	return device
}

func (s *server) viewing(ctx context.Context, person string) context.Context {
	cfg := s.home.Config()
	device, paired := ctx.Value(deviceKey{}).(web.Device)
	viewer := view.Viewer{
		Handle: person, Owner: person == event.Owner, Device: device.ID, Name: cfg.Name, Zone: cfg.Location,
	}
	if paired {
		viewer.Decisions = s.countDecisions(device)
	}
	return view.With(ctx, viewer)
}

// paired serves only a paired device. It cuts a request off if the device is revoked meanwhile.
func (s *server) paired(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		changed, stop := s.home.Stream.Watch(web.Endings()...)
		defer stop()
		device, ok := s.identify(r)
		if !ok {
			s.unpaired(w, r)
			return
		}
		defer s.count(device, -1)
		if s.count(device, +1) > maxRequestsEach {
			w.Header().Set("Retry-After", "5")
			s.refuse(w, r, http.StatusTooManyRequests,
				"This device is asking for too much at once. Close some tabs, and try again.")
			return
		}
		ctx, cancel := context.WithCancel(s.viewing(context.WithValue(r.Context(), deviceKey{}, device), device.Person))
		var watcher sync.WaitGroup
		defer watcher.Wait()
		defer cancel()
		watcher.Go(func() {
			for ctx.Err() == nil {
				select {
				case <-ctx.Done():
				case <-changed:
					// A device that revokes itself still gets the answer to that.
					if now, _ := s.identify(r); now != device && r.URL.Path != pages.RevokeAddress(device.ID) {
						cancel()
						extendDeadline(w, 0)
					}
				}
			}
		})
		next(w, r.WithContext(ctx))
	})
}

// extendDeadline gives a request this much longer to be read and answered.
func extendDeadline(w http.ResponseWriter, d time.Duration) {
	// These fail only on a connection that is closed, or a writer that has none.
	control := http.NewResponseController(w)
	deadline := time.Now().Add(d)
	_ = control.SetReadDeadline(deadline)
	_ = control.SetWriteDeadline(deadline)
}

// count changes the number of a device's requests under way, and returns the new one.
func (s *server) count(device web.Device, change int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[device.ID] += change
	if s.open[device.ID] == 0 {
		delete(s.open, device.ID)
	}
	return s.open[device.ID]
}

func (s *server) unpaired(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet && !isAPI(r) {
		http.Redirect(w, r, "/pair", http.StatusSeeOther)
		return
	}
	w.Header().Set("WWW-Authenticate", "Bearer")
	reply(w, http.StatusUnauthorized, problem{
		"This device is not paired, or no longer is. Pair it at /pair. " +
			"A script sends a bearer token from `mull token`.",
	})
}

func (s *server) ownerOnly(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case view.From(r).Owner:
			next(w, r)
		case r.URL.Path == "/":
			http.Redirect(w, r, "/chat", http.StatusSeeOther)
		default:
			s.refuse(w, r, http.StatusForbidden, "Only the owner can see this page.")
		}
	}
}

func (s *server) notFound(w http.ResponseWriter, r *http.Request) {
	s.refuse(w, r, http.StatusNotFound, "There is nothing at this address. The link may be old, or mistyped.")
}
