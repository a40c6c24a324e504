// Package dashboard serves the web app: pairing, the chat, the pages and the HTTP API.
//
// Apart from /healthz, webhooks, pairing and static files, nothing is served
// to a caller who has not paired, and a member gets only what is their own.
// Every reader works from the stream at its own pace, so none can slow the mind.
package dashboard

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/dashboard/pages"
	"github.com/mull-agent/mull/cmd/mull/dashboard/view"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/supervise"
)

const (
	maxConnections = 256
	// maxUploads is how many messages with files are read at once.
	maxUploads = 2
	// requestTime bounds an ordinary request, and each write to a live one.
	requestTime = 30 * time.Second
	// transferTime bounds a request that carries files.
	transferTime = 10 * time.Minute
)

// server is the app's handler.
type server struct {
	home *app.Home
	mux  *http.ServeMux
	// uploads holds a place for each message with files, which is read into memory.
	uploads chan struct{}
	// shrinking holds the one place for a picture that is being made into a thumbnail.
	shrinking chan struct{}

	pairPage, chatPage, refusalPage *view.Page

	mu   sync.Mutex
	open map[int64]int // requests under way, by device
}

// Handler returns the whole app.
func Handler(h *app.Home) http.Handler {
	s := &server{
		home: h, mux: http.NewServeMux(), open: map[int64]int{},
		uploads: make(chan struct{}, maxUploads), shrinking: make(chan struct{}, 1),
	}
	s.pairPage, s.chatPage, s.refusalPage = newPage("pair"), newPage("chat"), newPage("refusal")
	s.mux.HandleFunc("GET /healthz", s.health)
	s.mux.Handle("POST /hooks/", h.Directory.Webhooks())
	s.routeStatic()
	s.routePairing()
	s.routeChat()
	s.routePreviews()
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET /api/events": s.events, "GET /api/status": s.status, "GET /api/files/{seq}/{n}": s.file,
		"GET /api/commands": s.commands, "GET /api/decisions": s.decisions,
		"POST /api/messages": s.post, "POST /api/seen": s.seen,
		"GET /api/push": s.pushKey, "PUT /api/push": s.subscribe, "DELETE /api/push": s.unsubscribe,
	} {
		s.mux.Handle(pattern, s.paired(handler))
	}
	for _, route := range pages.Routes(h) {
		if !route.Member {
			route.Handler = s.ownerOnly(route.Handler)
		}
		s.mux.Handle(route.Pattern, s.paired(route.Handler))
	}
	return s
}

func (s *server) health(w http.ResponseWriter, _ *http.Request) {
	if s.home.Health.Healthy() != nil {
		http.Error(w, "unhealthy", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n") // this fails only if the caller has gone
}

// Serve runs the app as [web] has it, until ctx ends. It is an app.Options.ServeWeb.
func Serve(ctx context.Context, h *app.Home, ready func(net.Addr)) error {
	c := h.Config().Web
	if c == nil {
		return errors.New("config.toml has no [web]")
	}
	secure, err := certificate(h.Kernel, *c)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Listen)
	if err != nil {
		return fmt.Errorf("%w; stop whatever uses that address, or change listen under [web] in config.toml", err)
	}
	// The kernel may close once this returns, so no handler may still be running.
	var handlers sync.RWMutex
	handler := Handler(h)
	ctx, cancel := context.WithCancel(ctx)
	srv := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !handlers.TryRLock() {
				panic(http.ErrAbortHandler)
			}
			defer handlers.RUnlock()
			serveSafely(handler, h.Log, w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		TLSConfig:         secure,
		ErrorLog:          log.New(panicLog{h.Log}, "", 0),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       requestTime,
		WriteTimeout:      2 * requestTime,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	stop := sync.OnceFunc(func() { h.Report(srv.Close()) })
	context.AfterFunc(ctx, stop)
	ready(listener.Addr())
	listener = netutil.LimitListener(listener, maxConnections)
	if secure != nil {
		err = srv.ServeTLS(listener, "", "")
	} else {
		err = srv.Serve(listener)
	}
	cancel()
	stop()
	handlers.Lock()
	return err
}

// serveSafely turns a page's panic into an error page. net/http would only hang up.
func serveSafely(handler http.Handler, log *slog.Logger, w http.ResponseWriter, r *http.Request) {
	err := supervise.Catch(func() error {
		handler.ServeHTTP(w, r)
		return nil
	})
	panicked, ok := errors.AsType[*supervise.Panic](err)
	if !ok {
		return
	}
	if cause, _ := panicked.Value.(error); errors.Is(cause, http.ErrAbortHandler) {
		panic(http.ErrAbortHandler) // the handler meant to hang up
	}
	log.Info(err.Error())
	http.Error(w, "Something went wrong on this page, because of a bug in mull. The owner will find it in mull's log.",
		http.StatusInternalServerError)
}

// panicLog logs a panic outside a handler. The rest of what net/http says is about callers, who could fill the log.
type panicLog struct{ log *slog.Logger }

func (p panicLog) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("panic")) {
		p.log.Info(string(line))
	}
	return len(line), nil
}

// certificate returns nil for plain HTTP. The files are read again each minute, so renewing them needs no restart.
func certificate(k *kernel.Kernel, c config.Web) (*tls.Config, error) {
	if c.CertFile == "" {
		return nil, nil
	}
	inHome := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return k.Home.Path(path)
	}
	var mu sync.Mutex
	var current *tls.Certificate
	var read time.Time
	load := func() error {
		read = k.Clock.Now()
		pair, err := tls.LoadX509KeyPair(inHome(c.CertFile), inHome(c.KeyFile))
		if err != nil {
			return fmt.Errorf("%w; check cert_file and key_file under [web] in config.toml", err)
		}
		current = &pair
		return nil
	}
	get := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if k.Clock.Now().Sub(read).Abs() > time.Minute {
			k.Report(load())
		}
		return current, nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: get}, load()
}
