// Package bridgetest is the suite that every bridge passes, in fake time and
// with no socket. A bridge's test supplies a Fake, which speaks its service's
// protocol on top of a Service.
package bridgetest

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/mull-agent/mull/bridges"
)

// The users of a Service are numbered. Those between these two are members.
const (
	Owner    = 1
	Stranger = 9
)

// Group is the User of a post that is sent to the Service's one group.
const Group = -5

// Fake returns a bridge to s. Its account ids must differ only in their last character, the user's number.
type Fake func(t *testing.T, s *Service) bridges.Link

// Post is a direct message in either direction, unless it says otherwise.
type Post struct {
	// N numbers what users write, from 1. ID is the bridge's own for what it sends.
	N, User    int
	ID         string
	Text, File string
	// Forward is the text of a post of the Stranger's that it forwards.
	Forward string
	// InGroup puts it in the group, where it addresses the agent only with Mention.
	InGroup, Mention bool
}

// Fault is what goes wrong with a send.
type Fault int

// The faults.
const (
	None    Fault = iota
	Limited       // refused for now
	Cut           // delivered, but the connection breaks before the receipt
	Refused       // refused for good
)

// Service is the state behind a fake.
type Service struct {
	mu        sync.Mutex
	waiting   []Post
	written   []Post
	delivered []Post
	fault     func(Post) Fault
	changed   chan struct{}
	conns     []net.Conn
}

func (s *Service) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// Write has a user write, with a file of this content unless it is empty.
func (s *Service) Write(user int, text, file string) {
	s.Post(Post{User: user, Text: text, File: file})
}

// Post has a user write any kind of post.
func (s *Service) Post(p Post) {
	s.change(func() {
		p.N = len(s.written) + 1
		s.written, s.waiting = append(s.written, p), append(s.waiting, p)
	})
}

// Newest returns the number of the latest post that was delivered, by which Edit knows it.
func (s *Service) Newest() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.delivered)
}

// Edit gives a delivered post another text. One that is deleted has none.
func (s *Service) Edit(n int, text string) { s.change(func() { s.delivered[n-1].Text = text }) }

// Repeat forgets every acknowledgement.
func (s *Service) Repeat() { s.change(func() { s.waiting = slices.Clone(s.written) }) }

// Waiting returns the posts that are not acknowledged, and a channel that closes when there are more.
func (s *Service) Waiting() ([]Post, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return slices.Clone(s.waiting), s.changed
}

// Push calls send once for each post that waits, until it fails or done closes.
func (s *Service) Push(done <-chan struct{}, send func(Post) error) {
	for last := 0; ; {
		posts, changed := s.Waiting()
		for _, p := range posts {
			if p.N > last {
				last = p.N
				if send(p) != nil {
					return
				}
			}
		}
		select {
		case <-changed:
		case <-done:
			return
		}
	}
}

// Ack acknowledges the posts from first to last.
func (s *Service) Ack(first, last int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = slices.DeleteFunc(s.waiting, func(p Post) bool { return p.N >= first && p.N <= last })
}

// Written returns post n.
func (s *Service) Written(n int) Post {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.written[n-1]
}

// Fail sets what goes wrong with each send. nil means nothing.
func (s *Service) Fail(fault func(Post) Fault) { s.change(func() { s.fault = fault }) }

// Deliver takes a send, and returns the fault that the fake must act out.
func (s *Service) Deliver(p Post) (f Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fault != nil {
		f = s.fault(p)
	}
	if f == None || f == Cut {
		s.delivered = append(s.delivered, p)
	}
	return f
}

// Delivered returns what a user has been sent.
func (s *Service) Delivered(user int) []Post {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.delivered), func(p Post) bool { return p.User != user })
}

// Pipe returns the two ends of a connection that Drop breaks.
func (s *Service) Pipe() (near, far net.Conn) {
	near, far = net.Pipe()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = append(s.conns, far)
	return near, far
}

// Drop breaks every connection.
func (s *Service) Drop() {
	s.change(func() {
		for _, conn := range s.conns {
			_ = conn.Close() // closing a pipe cannot fail
		}
		s.conns = nil
	})
}

// Serve returns a client whose every request reaches handler.
func (s *Service) Serve(handler http.Handler) *http.Client {
	dial := func(context.Context, string, string) (net.Conn, error) {
		near, far := s.Pipe()
		// Serve returns once it has the one connection, which it goes on serving.
		go func() { _ = http.Serve(&listener{far}, handler) }()
		return near, nil
	}
	return &http.Client{Transport: &http.Transport{DialContext: dial}}
}

type listener struct{ conn net.Conn }

func (l *listener) Accept() (conn net.Conn, err error) {
	conn, l.conn = l.conn, nil
	if conn == nil {
		err = net.ErrClosed
	}
	return conn, err
}

func (*listener) Close() error   { return nil }
func (*listener) Addr() net.Addr { return &net.UnixAddr{} }
