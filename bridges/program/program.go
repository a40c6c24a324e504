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
	"cmp"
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
	"github.com/mull-agent/mull/internal/inbox"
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

// line is any line, in either direction.
type line struct {
	Type string `json:"type"`
	ID   string `json:"id,omitempty"`
	Chat string `json:"chat,omitempty"`
	Text string `json:"text,omitempty"`
	Edit string `json:"edit,omitempty"`

	From    string `json:"from,omitempty"`
	Name    string `json:"name,omitempty"`
	Channel string `json:"channel,omitempty"`
	Direct  bool   `json:"direct,omitempty"`
	Mention bool   `json:"mention,omitempty"`
	Bot     bool   `json:"bot,omitempty"`
	Files   []file `json:"files,omitempty"`

	ReplyTo string           `json:"reply_to,omitempty"`
	Buttons []bridges.Button `json:"buttons,omitempty"`
	Unsure  bool             `json:"unsure,omitempty"`

	Error      string  `json:"error,omitempty"`
	Final      bool    `json:"final,omitempty"`
	RetryAfter float64 `json:"retry_after,omitempty"`
}

type file struct {
	Name  string `json:"name"`
	Data  []byte `json:"data"`
	Size  int64  `json:"size,omitempty"`
	Voice bool   `json:"voice,omitempty"`
}

func (l line) failure() error {
	err := errors.New(text.Line(cmp.Or(l.Error, "the program gave no reason"), 300))
	switch {
	case l.Final:
		return retry.Final(err)
	case l.RetryAfter > 0:
		seconds := min(l.RetryAfter, time.Hour.Seconds()) // more could overflow a Duration
		return retry.Limited(err, time.Duration(seconds*float64(time.Second)))
	}
	return err
}

// session is one run of the program.
type session struct {
	host     bridges.Host
	end      context.CancelCauseFunc
	ended    <-chan struct{}
	out      chan line
	queue    *bridges.Queue
	receipts sync.Map // the id of each send under way, to a chan error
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
			ready()
		case l.Type == "message":
			s.hear(ctx, l)
		case l.Type == "sent":
			s.receipt(l.ID, nil)
		case l.Type == "failed" && l.ID == "":
			return l.failure()
		case l.Type == "failed":
			s.receipt(l.ID, l.failure())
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

func (s *session) receipt(id string, outcome error) {
	if waiter, ok := s.receipts.LoadAndDelete(id); ok {
		waiter.(chan error) <- outcome
	}
}

func (s *session) hear(ctx context.Context, l line) {
	if !isID(l.ID) || !isID(l.Chat) || !isID(l.From) || len(l.Edit) > maxID {
		const problem = `a message was ignored: "id", "chat" and "from" must each be 1 to %d bytes with no spaces`
		s.host.Report(fmt.Errorf(problem, maxID))
		return
	}
	p := bridges.Post{
		ID: l.Chat + "/" + l.ID, Chat: l.Chat, Channel: bridges.Channel{ID: l.Chat, Name: l.Channel}, Time: time.Now(),
		Sender: bridges.Sender{ID: l.From, Name: l.Name, Bot: l.Bot}, Direct: l.Direct, Mention: l.Mention,
		Edit: l.Edit, Text: l.Text,
	}
	for _, f := range l.Files {
		p.Files = append(p.Files, inbox.Attachment{
			Name: f.Name, Size: f.Size, Voice: f.Voice, Fetch: inbox.Held(f.Data),
		})
	}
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
	s := b.session.Load()
	if s == nil {
		// Limited tells the outbox that nothing was sent, so the next attempt is not in doubt.
		return retry.Limited(errors.New(`the program has not said "ready"`), 0)
	}
	l := line{
		Type: "send", ID: out.ID, Chat: out.Chat, Text: out.Text, Buttons: out.Buttons, Unsure: out.Unsure,
		ReplyTo: strings.TrimPrefix(out.ReplyTo, out.Chat+"/"),
	}
	if out.File != nil {
		data, err := io.ReadAll(out.File.Content)
		if err != nil {
			return err
		}
		l.Files = []file{{Name: out.File.Name, Data: data}}
	}
	receipt := make(chan error, 1)
	s.receipts.Store(out.ID, receipt)
	defer s.receipts.Delete(out.ID)
	for out := s.out; ; {
		select {
		case out <- l:
			out = nil // it is written once, and then only its receipt is awaited
		case err := <-receipt:
			return err
		case <-s.ended:
			if len(receipt) > 0 {
				return <-receipt
			}
			return errEnded
		case <-ctx.Done():
			return errors.New(`the program did not answer a send with "sent" or "failed"`)
		}
	}
}
