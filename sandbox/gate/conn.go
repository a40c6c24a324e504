package gate

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/text"
)

// halfClosedTimeout is how long a server may go on after its client has finished sending.
const halfClosedTimeout = time.Minute

// serveConn serves HTTP on one connection, and returns when that has ended.
func serveConn(ctx context.Context, c net.Conn, handle http.HandlerFunc) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer drop(c)
	context.AfterFunc(ctx, func() { drop(c) })
	var handling sync.WaitGroup
	listener := &oneListener{next: c, addr: c.LocalAddr(), done: make(chan struct{})}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handling.Add(1)
			defer handling.Done()
			handle(w, r)
		}),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				close(listener.done)
			}
		},
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: idleTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	_ = server.Serve(listener) // always the listener's net.ErrClosed
	handling.Wait()
}

// oneListener yields one connection, and fails once the server is done with it.
type oneListener struct {
	next net.Conn
	addr net.Addr
	done chan struct{}
}

func (l *oneListener) Accept() (net.Conn, error) {
	if c := l.next; c != nil {
		l.next = nil
		return c, nil
	}
	<-l.done
	return nil, net.ErrClosed
}

func (l *oneListener) Close() error   { return nil }
func (l *oneListener) Addr() net.Addr { return l.addr }

// drop closes a connection that may be closed already.
func drop(c net.Conn) { _ = c.Close() }

// answer gives the gate's own reply. To CONNECT it also puts the reason in the
// status line, since clients do not read that body.
func answer(w http.ResponseWriter, r *http.Request, status int, reason string) {
	const longestReason = 600
	reason = "mull: " + text.Line(reason, longestReason)
	if r.Method == http.MethodConnect {
		if c, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer drop(c)
			// If this fails, the client has gone.
			_, _ = fmt.Fprintf(c, "HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%[2]s\n",
				status, reason, len(reason)+1)
			return
		}
	}
	http.Error(w, reason, status)
}

// accept agrees to a CONNECT, and reports whether the client is still there.
func accept(w http.ResponseWriter) (net.Conn, bool) {
	c, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, false
	}
	_, err = io.WriteString(c, "HTTP/1.1 200 OK\r\n\r\n")
	early := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
	return &tunnelConn{Conn: c, reader: io.MultiReader(early, c)}, err == nil
}

// tunnelConn includes what the client sent without waiting for the answer.
type tunnelConn struct {
	net.Conn
	reader io.Reader
}

func (c *tunnelConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// tunnel joins the client to a server. If either fails, the other's connection is closed.
func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	if r.URL.Port() == "" {
		answer(w, r, http.StatusBadRequest, "CONNECT needs a port, as in example.org:443")
		return
	}
	server, err := p.dialTunnel(r.Context(), r.URL.Host)
	if err != nil {
		p.fail(w, r, err)
		return
	}
	defer drop(server)
	defer context.AfterFunc(r.Context(), func() { drop(server) })()
	p.opts.Fetched(&url.URL{Scheme: "https", Host: strings.TrimSuffix(r.URL.Host, ":443")}, 0)
	client, ok := accept(w)
	if !ok {
		return
	}
	var sending sync.WaitGroup
	sending.Go(func() {
		_, err := io.Copy(server, client)
		if err != nil || !halfClose(server) {
			drop(server)
		}
	})
	_, _ = io.Copy(client, server)
	drop(client)
	drop(server)
	sending.Wait()
}

// halfClose tells a server that its client has finished sending, and reports whether it could.
func halfClose(server net.Conn) bool {
	half, ok := server.(interface{ CloseWrite() error })
	if !ok {
		return false
	}
	if err := half.CloseWrite(); err != nil {
		return false
	}
	return server.SetReadDeadline(time.Now().Add(halfClosedTimeout)) == nil
}
