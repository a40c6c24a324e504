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
	"sync"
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
	side := &remoteSide{wire: w, answers: make(chan answer, 1), gone: ctx.Done()}
	go func() {
		defer cancel()
		side.listen()
	}()
	status := body(ctx, &Call{
		Request: r, Stdin: &remoteFile{side: side, handle: "0"},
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
	wire    *wire
	asking  sync.Mutex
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

func (s *remoteSide) ask(kind kind, words ...string) ([]byte, error) {
	s.asking.Lock()
	defer s.asking.Unlock()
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

func (s *remoteSide) file(kind kind, words ...string) (io.ReadCloser, error) {
	handle, err := s.ask(kind, words...)
	if err != nil {
		return nil, err
	}
	return &remoteFile{side: s, handle: string(handle)}, nil
}

func (s *remoteSide) Open(_ context.Context, path string) (io.ReadCloser, error) {
	return s.file(open, path)
}

func (s *remoteSide) Output(_ context.Context, argv ...string) (io.ReadCloser, error) {
	return s.file(output, argv...)
}

func (s *remoteSide) Run(_ context.Context, argv ...string) (int, error) {
	status, err := s.ask(run, argv...)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(status))
}

// remoteFile pulls bytes as they are wanted, so a command that ignores stdin takes none of it.
type remoteFile struct {
	side   *remoteSide
	handle string
	held   []byte
	err    error
}

func (f *remoteFile) Read(p []byte) (int, error) {
	if len(f.held) == 0 && f.err == nil {
		f.held, f.err = f.side.ask(read, f.handle)
	}
	if len(f.held) == 0 {
		return 0, f.err
	}
	n := copy(p, f.held)
	f.held = f.held[n:]
	return n, nil
}

func (f *remoteFile) Close() error { return f.side.wire.Send(release, []byte(f.handle)) }
