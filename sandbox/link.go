package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox/internal/wire"
)

const (
	greetingTimeout = 30 * time.Second
	// longestQuote is how many characters of a guest's own words go into an error.
	longestQuote = 300
)

// A link is the kernel's end of the pipe to one guest. Nothing read from it is trusted.
type link struct {
	pipe    *Pipe
	session *yamux.Session
	desk    string          // as the guest names it
	ctx     context.Context // ends with the guest
	cancel  context.CancelFunc
}

// connect greets a new guest on this machine, and closes pipe if that fails.
func connect(ctx context.Context, pipe *Pipe, setup wire.Setup, host Host) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	l, err := open(ctx, pipe, setup, host)
	if err != nil {
		return nil, fmt.Errorf("the sandbox's guest will not start (%w); "+
			"it needs bash in the image and a static build of mull for the same processor, "+
			"which `make build` writes", err)
	}
	return l, nil
}

// open greets a new guest until ctx ends. If that fails, it closes pipe and returns the guest's last words.
func open(ctx context.Context, pipe *Pipe, setup wire.Setup, host Host) (*link, error) {
	session, err := wire.Kernel(pipe.Stdout, pipe.Stdin, pipe.Close)
	if err != nil {
		return nil, errors.Join(err, pipe.Close())
	}
	l := &link{pipe: pipe, session: session}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	stop := context.AfterFunc(ctx, func() { _ = l.close() }) // it is closed again below, which reports any error
	err = l.greet(setup)
	if !stop() {
		err = errors.New("it did not answer")
	}
	if err != nil {
		_, refused := errors.AsType[refusal](err)
		err = errors.Join(err, l.close())
		if said := pipe.Stderr.String(); said != "" && !refused {
			err = errors.New(text.Line(said, longestQuote))
		}
		return nil, err
	}
	go l.serve(host)
	return l, nil
}

// A refusal is a guest's own reason for not starting.
type refusal string

func (r refusal) Error() string { return string(r) }

func (l *link) greet(setup wire.Setup) error {
	stream, err := l.session.OpenStream()
	if err != nil {
		return err
	}
	defer wire.Drop(stream)
	conn := wire.NewConn(stream)
	setup.Version = wire.Version
	if err := conn.SendJSON(wire.Hello, setup); err != nil {
		return err
	}
	kind, data, err := conn.Receive()
	if err == nil && kind != wire.Hello {
		return refusal(text.Line(string(data), longestQuote))
	}
	l.desk = text.Line(string(data), longestQuote)
	return err
}

func (l *link) close() error {
	l.cancel()
	return errors.Join(l.session.Close(), l.pipe.Close())
}

// serve hands the guest's connections to the host, a bounded number at a time.
func (l *link) serve(host Host) {
	defer l.cancel()
	slots := make(chan struct{}, wire.MaxCalls+wire.MaxHTTP)
	for {
		select {
		case slots <- struct{}{}:
		case <-l.session.CloseChan():
			return
		}
		stream, err := l.session.AcceptStream()
		if err != nil {
			return
		}
		go func() {
			defer func() { <-slots }()
			l.handle(stream, host)
		}()
	}
}

func (l *link) handle(stream *yamux.Stream, host Host) {
	var service [1]byte
	if _, err := io.ReadFull(stream, service[:]); err == nil {
		switch {
		case service[0] == wire.ServiceCall && host.Call != nil:
			host.Call(l.ctx, &guestConn{Conn: stream})
		case service[0] == wire.ServiceHTTP && host.HTTP != nil:
			host.HTTP(l.ctx, &guestConn{Conn: stream})
		}
	}
	// The stream holds memory, and so its slot, until the guest closes it too.
	wire.Drop(stream)
	if stream.SetReadDeadline(time.Time{}) == nil {
		_, _ = io.Copy(io.Discard, stream) // an error also means that the stream has ended
	}
}

// guestConn closes like a socket. A bare stream's Close only ends writing.
type guestConn struct {
	net.Conn
	closed atomic.Bool
}

func (c *guestConn) Read(p []byte) (int, error) {
	if c.closed.Load() {
		return 0, net.ErrClosed
	}
	return c.Conn.Read(p)
}

func (c *guestConn) CloseWrite() error { return c.Conn.Close() }

func (c *guestConn) Close() error {
	c.closed.Store(true)
	return errors.Join(c.SetReadDeadline(time.Now()), c.Conn.Close())
}
