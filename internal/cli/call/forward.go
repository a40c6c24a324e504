package call

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
)

// ErrNotTaken means that the server went away before it began the call, so it is safe to make again.
var ErrNotTaken = errors.New("mull did not take the call")

// ErrInterrupted means that the server went away during the call.
var ErrInterrupted = errors.New("mull stopped before the command ended, so its outcome is unknown")

// Forward has the process at the other end of conn run a local call, and closes conn.
func Forward(ctx context.Context, conn io.ReadWriteCloser, c *Call) (status int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() }) // by then the call's outcome is known

	f := forwarder{wire: newWire(conn), call: c}
	f.files.Store("0", io.NopCloser(c.Stdin))
	payload, err := json.Marshal(c.Request)
	if err != nil {
		return 0, err
	}
	if len(payload) > maxFrame {
		return 0, errors.New("the command line is too long; pass large text on stdin")
	}
	if err = f.wire.Send(request, payload); err == nil {
		_, _, err = f.wire.Receive()
	}
	if err != nil {
		return 0, errors.Join(ErrNotTaken, ctx.Err())
	}
	for err == nil {
		var kind kind
		kind, payload, err = f.wire.Receive()
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		if err != nil {
			return 0, fmt.Errorf("%w (%w)", ErrInterrupted, err)
		}
		switch kind {
		case exit:
			return strconv.Atoi(string(payload))
		case stdout:
			_, err = c.Stdout.Write(payload)
		case stderr:
			_, err = c.Stderr.Write(payload)
		case release:
			if file, ok := f.files.LoadAndDelete(string(payload)); ok {
				err = file.(io.Closer).Close()
			}
		default:
			// A read may wait on a person, while output goes on.
			go f.answer(ctx, kind, strings.Split(string(payload), "\x00"))
		}
	}
	return 0, err
}

type forwarder struct {
	wire   *wire
	call   *Call
	files  sync.Map // handle to io.ReadCloser
	opened sync.Mutex
	count  int
}

func (f *forwarder) answer(ctx context.Context, asked kind, words []string) {
	kind := data
	payload, err := f.do(ctx, asked, words)
	if errors.Is(err, io.EOF) {
		kind = end
	} else if err != nil {
		kind, payload = failure, []byte(err.Error())
	}
	_ = f.wire.Send(kind, payload) // Forward notices a broken connection when it next reads
}

func (f *forwarder) do(ctx context.Context, asked kind, words []string) ([]byte, error) {
	switch asked {
	case read:
		file, ok := f.files.Load(words[0])
		if !ok {
			return nil, errors.New("the file is closed")
		}
		buffer := make([]byte, chunk)
		n, err := io.ReadAtLeast(file.(io.Reader), buffer, 1)
		return buffer[:n], err
	case open:
		return f.keep(f.call.Open(ctx, words[0]))
	case output:
		return f.keep(f.call.Output(ctx, words...))
	case run:
		status, err := f.call.Run(ctx, words...)
		return []byte(strconv.Itoa(status)), err
	}
	return nil, errors.New("this mull is older than the one that is running; use the same build for both")
}

func (f *forwarder) keep(file io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	f.opened.Lock()
	defer f.opened.Unlock()
	f.count++
	handle := strconv.Itoa(f.count)
	f.files.Store(handle, file)
	return []byte(handle), nil
}
