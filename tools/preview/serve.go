package preview

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"time"
)

// Permissions is what a preview's frame may do. It lacks allow-same-origin, which gives the
// content an origin of its own, and it can neither open a window nor steer the page around it.
const Permissions = "allow-scripts allow-forms allow-modals allow-downloads allow-pointer-lock"

const (
	maxBody = 50 << 20
	// slotWait is how long a request waits while too many others are under way.
	slotWait = 10 * time.Second
)

// Only these headers cross. Others can carry the person's identity, from the browser or from a proxy
// before the web app, or can change what the browser keeps for the web app's host.
const (
	requestHeaders = "Accept Accept-Language Connection Content-Type Last-Event-Id Range Upgrade User-Agent " +
		"Sec-Websocket-Key Sec-Websocket-Protocol Sec-Websocket-Version X-Requested-With"
	responseHeaders = "Accept-Ranges Connection Content-Disposition Content-Encoding Content-Length Content-Range " +
		"Content-Type Location Upgrade Sec-Websocket-Accept Sec-Websocket-Protocol"
)

func only(names string, from http.Header) http.Header {
	kept := http.Header{}
	for name := range strings.FieldsSeq(names) {
		if values := from[name]; values != nil {
			kept[name] = values
		}
	}
	return kept
}

// Sources lists the addresses below prefix, as a content security policy writes them.
func (s *Server) Sources(r *http.Request, prefix string) string {
	hosts := []string{r.Host}
	if c := s.k.Config().Web; c != nil && c.PublicURL != "" {
		_, public, _ := strings.Cut(c.PublicURL, "://") // a proxy may have changed the request's host
		hosts = append(hosts, public)
	}
	var sources []string
	for _, host := range hosts {
		for _, scheme := range []string{"http", "https", "ws", "wss"} {
			sources = append(sources, scheme+"://"+host+prefix)
		}
	}
	return strings.Join(sources, " ")
}

// confine sets the headers that keep content to itself.
func confine(h http.Header, own string) {
	h.Set("Content-Security-Policy", "sandbox "+Permissions+
		"; default-src "+own+" data: blob: 'unsafe-inline' 'unsafe-eval'"+
		"; form-action "+own+"; base-uri "+own)
	// This closes what that policy does not cover: WebRTC, and hints to look up or connect to a host.
	h.Set("Connection-Allowlist", "(response-origin);webrtc=block;redirects=allow")
	h.Set("X-Dns-Prefetch-Control", "off")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cache-Control", "no-store")
	// To the browser, even the content's own addresses are of another origin.
	h.Set("Access-Control-Allow-Origin", "null")
	h.Set("Access-Control-Allow-Credentials", "true")
}

// ServeHTTP serves ContentPath. The caller has checked the request's host.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	key, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), ContentPath), "/")
	o := s.find(key)
	if o == nil {
		http.Error(w, "This preview has ended. Ask for a new link.", http.StatusNotFound)
		return
	}
	// In a window of its own it could lead the browser anywhere, which only the page around it prevents.
	if r.Header.Get("Sec-Fetch-Dest") == "document" {
		http.Redirect(w, r, LinkPath+o.ID, http.StatusSeeOther)
		return
	}
	x := &exchange{preview: o, prefix: ContentPath + key + "/"}
	x.sources = s.Sources(r, x.prefix)
	clear(w.Header())
	switch {
	case r.Method == http.MethodOptions:
		confine(w.Header(), x.sources)
		w.Header().Set("Access-Control-Allow-Methods", r.Header.Get("Access-Control-Request-Method"))
		w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	case rest == shimName:
		confine(w.Header(), x.sources)
		http.ServeContent(w, r, shimName, time.Time{}, strings.NewReader(shim))
	default:
		select {
		case s.slots <- struct{}{}:
			defer func() { <-s.slots }()
			x.forward(w, r)
		case <-time.After(slotWait):
			x.fail(w, http.StatusServiceUnavailable, "Previews have too many requests open. Close some, and try again.")
		case <-r.Context().Done():
		}
	}
}

// An exchange is one request for a preview's content.
type exchange struct {
	preview *open
	// prefix is the path that stands for the content's root, and sources its addresses.
	prefix, sources string
}

func (x *exchange) forward(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(x.preview.ctx, cancel)()
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	proxy := &httputil.ReverseProxy{
		Transport: x.preview.content, Rewrite: x.rewriteRequest, ModifyResponse: x.rewriteResponse,
		ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			x.fail(w, http.StatusBadGateway, "The app gave no answer that can be shown ("+err.Error()+"). "+
				"If it has stopped, ask for it to be started again.")
		},
	}
	proxy.ServeHTTP(withoutHints{w}, r.WithContext(ctx))
}

func (x *exchange) fail(w http.ResponseWriter, status int, why string) {
	confine(w.Header(), x.sources)
	http.Error(w, why, status)
}

// rewriteRequest makes the request that a browser in the sandbox would have made.
func (x *exchange) rewriteRequest(r *httputil.ProxyRequest) {
	host := "localhost"
	if !path.IsAbs(x.preview.Of) {
		host += ":" + x.preview.Of
	}
	root := strings.TrimSuffix(x.prefix, "/")
	r.Out.Host = host
	r.Out.URL = &url.URL{
		Scheme: "http", Host: host, RawQuery: r.In.URL.RawQuery,
		Path: strings.TrimPrefix(r.In.URL.Path, root), RawPath: strings.TrimPrefix(r.In.URL.RawPath, root),
	}
	r.Out.Header = only(requestHeaders, r.Out.Header)
	if r.In.Header.Get("Origin") != "" {
		r.Out.Header.Set("Origin", "http://"+host) // servers refuse "null"
	}
}

func (x *exchange) rewriteResponse(r *http.Response) error {
	r.Header, r.Trailer = only(responseHeaders, r.Header), nil
	confine(r.Header, x.sources)
	if locations := r.Header.Values("Location"); len(locations) > 0 {
		inside, err := redirection(r.Request.URL, locations[0], x.prefix)
		if err != nil {
			return err
		}
		r.Header.Set("Location", inside)
	}
	return mend(r, x.prefix)
}

// redirection returns where a redirect leads, below prefix. A browser does not hold
// a redirect to the policy's paths, so one must not be able to climb out.
func redirection(from *url.URL, location, prefix string) (string, error) {
	to, err := from.Parse(location)
	if err != nil {
		return "", err
	}
	if name := to.Hostname(); name != "localhost" && name != "127.0.0.1" {
		return "", errors.New("it redirects to another site")
	}
	inside := path.Join(prefix, path.Clean("/"+to.Path))
	if strings.HasSuffix(to.Path, "/") || inside+"/" == prefix {
		inside += "/"
	}
	return (&url.URL{Path: inside, RawQuery: to.RawQuery, Fragment: to.Fragment}).String(), nil
}

// withoutHints drops responses such as 103 Early Hints, whose headers a ReverseProxy passes on unchecked.
type withoutHints struct{ http.ResponseWriter }

func (w withoutHints) WriteHeader(status int) {
	if status >= http.StatusOK {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w withoutHints) Unwrap() http.ResponseWriter { return w.ResponseWriter }
