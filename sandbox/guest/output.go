package guest

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/mull-agent/mull/sandbox/internal/wire"
)

const (
	flushEvery = 100 * time.Millisecond
	maxPipe    = 1 << 20 // the most that a pipe can hold
)

// pump passes on what f yields, until its end or its read deadline. After a
// deadline it goes on reading in the background, so that a process which was
// left running neither blocks on writing nor dies of SIGPIPE.
func pump(f *os.File, emit func([]byte)) {
	buf := make([]byte, 32<<10)
	for {
		n, err := f.Read(buf)
		if n > 0 {
			emit(buf[:n])
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		} else if err != nil {
			wire.Drop(f)
			return
		}
	}
	drain(f, buf, emit)
	go func() {
		defer wire.Drop(f)
		_ = f.SetReadDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, f)
	}()
}

// drain passes on what is in a pipe now, without waiting for more. If emit was slow,
// the deadline came with the command's own output still unread.
func drain(f *os.File, buf []byte, emit func([]byte)) {
	raw, err := f.SyscallConn()
	if err != nil {
		return // f is closed, so nothing is left
	}
	_ = raw.Control(func(fd uintptr) { // which also fails only if f is closed
		for left := maxPipe; left > 0; {
			n, err := syscall.Read(int(fd), buf)
			if err != nil || n == 0 {
				return
			}
			emit(buf[:n])
			left -= n
		}
	})
}

// endsSender sends the head of a command's output at once, and after that only the
// latest bytes, a few times a second. So a flood never crosses the pipe.
// It ignores a send that fails, since the kernel is then gone.
type endsSender struct {
	conn *wire.Conn
	keep int

	mu      sync.Mutex
	head    int // bytes still to be sent at once
	tail    []byte
	skipped int64
	due     bool // a flush is on its way
}

func (e *endsSender) add(p []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	n := min(e.head, len(p))
	e.head -= n
	_ = e.conn.SendAll(wire.Output, p[:n])
	if n == len(p) {
		return
	}
	e.tail = append(e.tail, p[n:]...)
	if extra := len(e.tail) - e.keep; extra > e.keep {
		e.tail = append(e.tail[:0], e.tail[extra:]...)
		e.skipped += int64(extra)
	}
	if !e.due {
		e.due = true
		time.AfterFunc(flushEvery, e.flush)
	}
}

func (e *endsSender) flush() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for e.skipped > 0 {
		n := min(e.skipped, math.MaxUint32)
		_ = e.conn.Send(wire.Skipped, binary.BigEndian.AppendUint32(nil, uint32(n)))
		e.skipped -= n
	}
	_ = e.conn.SendAll(wire.Output, e.tail)
	e.tail = e.tail[:0]
	e.due = false
}
