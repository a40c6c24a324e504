package call

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Serve takes one call from conn, and sends back what body returns as its exit
// status. body's ctx ends if the caller goes away. The caller of Serve closes conn.
func Serve(ctx context.Context, conn io.ReadWriter, body func(context.Context, *Call) int) error {
	w := newWire(conn)
	kind, payload, err := w.Receive()
	if err != nil {
		return err
	}
	var r Request
	if err := json.Unmarshal(payload, &r); err != nil || kind != request {
		return errors.New("the caller did not send a request")
	}
	if err := w.Send(accepted, nil); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	side := &remoteSide{wire: w, asking: make(chan struct{}, 1), answers: make(chan answer, 1), gone: ctx.Done()}
	go func() {
		defer cancel()
		side.listen()
	}()
	status := body(ctx, &Call{
		Request: r, Stdin: &remoteFile{ctx: ctx, side: side, handle: "0"},
		Stdout: writer{w, stdout}, Stderr: writer{w, stderr}, Side: side,
	})
	return w.Send(exit, []byte(strconv.Itoa(status)))
}

type writer struct {
	wire *wire
	kind kind
}

func (w writer) Write(p []byte) (n int, err error) {
	for n < len(p) {
		piece := p[n:min(n+chunk, len(p))]
		if err := w.wire.Send(w.kind, piece); err != nil {
			return n, err
		}
		n += len(piece)
	}
	return n, nil
}

type answer struct {
	kind    kind
	payload []byte
}

type remoteSide struct {
	wire *wire
	// asking is full from a question until its answer, since answers do not name their questions.
	asking  chan struct{}
	answers chan answer
	gone    <-chan struct{}
}

// listen returns when the caller goes away, or answers what nobody asked.
func (s *remoteSide) listen() {
	for {
		kind, payload, err := s.wire.Receive()
		if err != nil {
			return
		}
		select {
		case s.answers <- answer{kind, bytes.Clone(payload)}:
		default:
			return
		}
	}
}

// ask puts a question to the caller, and waits for its answer for as long as ctx lasts.
func (s *remoteSide) ask(ctx context.Context, kind kind, words ...string) ([]byte, error) {
	select {
	case s.asking <- struct{}{}:
	case <-s.gone:
		return nil, context.Canceled
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	type outcome struct {
		payload []byte
		err     error
	}
	// The exchange runs to its end even if ctx does not, so that a late answer is not taken for the next one.
	answered := make(chan outcome, 1)
	go func() {
		defer func() { <-s.asking }()
		payload, err := s.exchange(kind, words)
		answered <- outcome{payload, err}
	}()
	select {
	case o := <-answered:
		return o.payload, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *remoteSide) exchange(kind kind, words []string) ([]byte, error) {
	if err := s.wire.Send(kind, []byte(strings.Join(words, "\x00"))); err != nil {
		return nil, err
	}
	select {
	case <-s.gone:
		return nil, context.Canceled
	case a := <-s.answers:
		switch a.kind {
		case data:
			return a.payload, nil
		case end:
			return nil, io.EOF
		}
		return nil, fmt.Errorf("%.1000s", a.payload)
	}
}

func (s *remoteSide) file(ctx context.Context, kind kind, words ...string) (io.ReadCloser, error) {
	handle, err := s.ask(ctx, kind, words...)
	if err != nil {
		return nil, err
	}
	return &remoteFile{ctx: ctx, side: s, handle: string(handle)}, nil
}

func (s *remoteSide) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	return s.file(ctx, open, path)
}

func (s *remoteSide) Output(ctx context.Context, argv ...string) (io.ReadCloser, error) {
	return s.file(ctx, output, argv...)
}

func (s *remoteSide) Run(ctx context.Context, argv ...string) (int, error) {
	status, err := s.ask(ctx, run, argv...)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(status))
}

// remoteFile pulls bytes as they are wanted, so a command that ignores stdin takes none of it.
type remoteFile struct {
	// ctx is the one that it was opened with, and ends its reads.
	ctx    context.Context
	side   *remoteSide
	handle string
	held   []byte
	err    error
}

func (f *remoteFile) Read(p []byte) (int, error) {
	if len(f.held) == 0 && f.err == nil {
		f.held, f.err = f.side.ask(f.ctx, read, f.handle)
	}
	if len(f.held) == 0 {
		return 0, f.err
	}
	n := copy(p, f.held)
	f.held = f.held[n:]
	return n, nil
}

func (f *remoteFile) Close() error { return f.side.wire.Send(release, []byte(f.handle)) }
