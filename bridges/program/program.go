// Package program is the bridge to any other chat: a program of the owner's,
// run on the host, that speaks JSON Lines on its stdin and stdout.
//
// A message is acknowledged only once it is stored, and a reply counts as
// delivered only once the program says so. A line that makes no sense is
// reported and passed over.
package program

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/markup"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/retry"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// maxLine has room for a file of inbox.MaxFile bytes in base64.
	maxLine = 32 << 20
	maxID   = 200
	// readAhead is how many messages are read ahead, so that storing one holds up no receipt or command.
	readAhead    = 32
	writeTimeout = time.Minute
)

// Launch starts the program. Closing the pipe ends it, and returns how it ended.
type Launch func(ctx context.Context, log func(string)) (io.ReadWriteCloser, error)

// Bridge is one program.
type Bridge struct {
	config  config.Bridge
	key     string
	launch  Launch
	session atomic.Pointer[session]
}

// New returns the bridge for a [[bridge]] table. It starts nothing.
func New(c config.Bridge, key string, launch Launch) *Bridge {
	return &Bridge{config: c, key: key, launch: launch}
}

// Link describes the bridge to the hub.
func (b *Bridge) Link() bridges.Link {
	return bridges.Link{
		Name:     b.config.Name,
		Owner:    b.config.Owner,
		Mute:     b.config.Mute,
		Settings: fmt.Sprint(b.config, b.key),
		Bridge:   b,
	}
}

// session is one run of the program.
type session struct {
	host     bridges.Host
	end      context.CancelCauseFunc
	ended    <-chan struct{}
	out      chan line
	queue    *bridges.Queue
	receipts sync.Map // the id of each send under way, to a chan line
	edits    atomic.Bool
}

var errEnded = errors.New("the program ended")

// Run implements bridges.Bridge.
func (b *Bridge) Run(ctx context.Context, host bridges.Host) error {
	pipe, err := b.launch(ctx, host.Log)
	if err != nil {
		return retry.Final(fmt.Errorf("%w; check command in config.toml", err))
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	s := &session{host: host, end: end, ended: ctx.Done(), out: make(chan line)}
	defer b.session.Store(nil)
	s.queue = bridges.NewQueue(ctx, end, host, readAhead)
	ready := func() {
		b.session.Store(s)
		host.Connected()
	}
	var group sync.WaitGroup
	group.Go(func() { end(s.write(pipe)) })
	group.Go(func() {
		if err := s.read(ctx, pipe, ready); err != nil {
			end(err)
		}
		s.queue.Wait() // what the program said before it ended is still heard
		end(errEnded)
	})
	<-ctx.Done()
	exit := pipe.Close()
	group.Wait()
	if err = context.Cause(ctx); errors.Is(err, errEnded) && exit != nil {
		return fmt.Errorf("%w (%w); what it printed is in the daemon's log", errEnded, exit)
	}
	return err
}

func (s *session) write(to io.Writer) error {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	for {
		select {
		case l := <-s.out:
			stuck := time.AfterFunc(writeTimeout, func() {
				s.end(errors.New("the program has stopped reading its stdin"))
			})
			err := encoder.Encode(l)
			stuck.Stop()
			if err != nil {
				return errEnded
			}
		case <-s.ended:
			return nil
		}
	}
}

func (s *session) read(ctx context.Context, from io.Reader, ready func()) error {
	reader := bufio.NewReader(from)
	for {
		raw, long, err := readLine(reader)
		if err != nil {
			return nil // Run reports how the program ended
		}
		var l line
		switch {
		case long:
			s.host.Report(fmt.Errorf("a line of over %d MiB was ignored; give a large file's size without its data",
				maxLine>>20))
		case len(bytes.TrimSpace(raw)) == 0:
		case json.Unmarshal(raw, &l) != nil:
			s.host.Report(errors.New("a line was ignored: it must be one JSON object, with ids as strings; " +
				"print anything else to stderr"))
		case l.Type == "ready":
			s.edits.Store(l.Edits)
			ready()
		case l.Type == "message":
			s.hear(ctx, l)
		case l.Type == "sent":
			s.receipt(l)
		case l.Type == "failed" && l.ID == "":
			return l.failure()
		case l.Type == "failed":
			s.receipt(l)
		default:
			s.host.Report(fmt.Errorf("a line of the unknown type %q was ignored", text.Line(l.Type, 30)))
		}
	}
}

// readLine returns the next line, or passes over one that is too long.
func readLine(r *bufio.Reader) (raw []byte, long bool, err error) {
	for more := true; more && err == nil; {
		var piece []byte
		piece, more, err = r.ReadLine()
		long = long || len(raw)+len(piece) > maxLine
		if !long {
			raw = append(raw, piece...)
		}
	}
	return raw, long, err
}

func (s *session) receipt(l line) {
	if waiter, ok := s.receipts.LoadAndDelete(l.ID); ok {
		waiter.(chan line) <- l
	}
}

func (s *session) hear(ctx context.Context, l line) {
	if !isID(l.ID) || !isID(l.Chat) || !isID(l.From) || len(l.Edit) > maxID {
		const problem = `a message was ignored: "id", "chat" and "from" must each be 1 to %d bytes with no spaces`
		s.host.Report(fmt.Errorf(problem, maxID))
		return
	}
	p := l.post()
	s.queue.Add(l.Chat, p, func() error {
		if _, err := s.host.Hear(ctx, p); err != nil {
			return err
		}
		select {
		case s.out <- line{Type: "ack", ID: l.ID, Chat: l.Chat}:
		case <-s.ended:
		}
		return nil
	})
}

func isID(id string) bool {
	return id != "" && len(id) <= maxID && !strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' })
}

// Split implements bridges.Splitter.
func (b *Bridge) Split(markdown string) []string {
	return markup.Split(markdown, b.config.MaxText, markup.Units)
}

// Send implements bridges.Bridge.
func (b *Bridge) Send(ctx context.Context, out bridges.Outgoing) error {
	_, err := b.Post(ctx, out)
	return err
}

// CanEdit implements bridges.Editor. Only a program that has said so is sent an "edit" or a "delete".
func (b *Bridge) CanEdit() bool {
	s := b.session.Load()
	return s != nil && s.edits.Load()
}

// Post implements bridges.Editor.
func (b *Bridge) Post(ctx context.Context, out bridges.Outgoing) (id string, err error) {
	s := b.session.Load()
	if s == nil {
		// Limited tells the outbox that nothing was sent, so the next attempt is not in doubt.
		return "", retry.Limited(errors.New(`the program has not said "ready"`), 0)
	}
	if out.Replaces != "" && !s.edits.Load() {
		return "", retry.Final(errors.New("the program cannot change a post"))
	}
	l, err := lineOf(out)
	if err != nil {
		return "", err
	}
	receipt, err := s.send(ctx, l)
	switch {
	case err != nil:
		return "", err
	case receipt.Type == "failed":
		return "", receipt.failure()
	case !s.edits.Load():
		return "", nil
	case isID(receipt.Post):
		return receipt.Post, nil
	}
	return out.ID, nil
}

// send writes a line, and waits for its receipt.
func (s *session) send(ctx context.Context, l line) (line, error) {
	receipt := make(chan line, 1)
	s.receipts.Store(l.ID, receipt)
	defer s.receipts.Delete(l.ID)
	for out := s.out; ; {
		select {
		case out <- l:
			out = nil // it is written once, and then only its receipt is awaited
		case answer := <-receipt:
			return answer, nil
		case <-s.ended:
			if len(receipt) > 0 {
				return <-receipt, nil
			}
			return line{}, errEnded
		case <-ctx.Done():
			return line{}, errors.New(`the program did not answer a send with "sent" or "failed"`)
		}
	}
}
