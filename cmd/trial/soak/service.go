package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mull-agent/mull/internal/event"
)

// line is one line of the protocol of a [[bridge]].
type line struct {
	Type   string `json:"type"`
	ID     string `json:"id,omitempty"`
	Chat   string `json:"chat,omitempty"`
	From   string `json:"from,omitempty"`
	Text   string `json:"text,omitempty"`
	Direct bool   `json:"direct,omitempty"`
}

// service is a chat service. It repeats a message until that is acknowledged, and counts the answers.
type service struct {
	mu      sync.Mutex
	unacked map[string]line
	chats   map[string]string // by a message's id
	answers map[string]int    // those that came to its chat
	more    chan struct{}     // wakes the newest connection
}

func newService() *service {
	return &service{unacked: map[string]line{}, chats: map[string]string{}, answers: map[string]int{}}
}

// write has a user send a message, whose text starts with its id.
func (s *service) write(user, id, errand string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unacked[id], s.chats[id] = line{"message", id, user, user, id + " " + errand, true}, user
	select {
	case s.more <- struct{}{}:
	default:
	}
}

// serve speaks to mull until the connection breaks.
func (s *service) serve(conn io.ReadWriteCloser) {
	out, gone, more := make(chan line, 1000), make(chan struct{}), make(chan struct{}, 1)
	s.mu.Lock()
	s.more = more
	s.mu.Unlock()
	go func() {
		defer close(gone)
		for scanner := bufio.NewScanner(conn); scanner.Scan(); {
			if l := event.Unpack[line](scanner.Bytes()); s.hear(l) {
				out <- line{Type: "sent", ID: l.ID}
			}
		}
	}()
	defer func() { _ = conn.Close() }() // it has broken already
	encoder, offered := json.NewEncoder(conn), map[string]bool{}
	for batch := []line{{Type: "ready"}}; ; batch = batch[:0] {
		s.mu.Lock()
		maps.DeleteFunc(offered, func(id string, _ bool) bool { return s.unacked[id].ID == "" })
		for _, id := range slices.Sorted(maps.Keys(s.unacked)) {
			if !offered[id] {
				batch, offered[id] = append(batch, s.unacked[id]), true
			}
		}
		s.mu.Unlock()
		for _, l := range batch {
			if encoder.Encode(l) != nil {
				return
			}
		}
		select {
		case <-gone:
			return
		case <-more:
		case l := <-out:
			if encoder.Encode(l) != nil {
				return
			}
		}
	}
}

// hear takes a line from mull, and reports whether it was a send.
func (s *service) hear(l line) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.Type == "ack" {
		delete(s.unacked, l.ID)
	}
	if id, answer := strings.CutPrefix(l.Text, "answer "); answer && s.chats[id] == l.Chat {
		s.answers[id]++
	}
	return l.Type == "send"
}

// tally counts the messages, those with no answer in their chat, and the answers that came again.
type tally struct{ sent, lost, repeated int }

func (t *tally) add(s *service) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range s.chats {
		t.sent++
		if t.repeated += max(s.answers[id]-1, 0); s.answers[id] == 0 {
			t.lost++
		}
	}
}

func (t tally) String() string {
	return fmt.Sprintf("%d messages, %d lost, %d answers delivered twice", t.sent, t.lost, t.repeated)
}
