package sandbox

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox/internal/wire"
)

const (
	// killGrace is how long a guest has to kill a command before the guest itself is ended.
	killGrace  = 5 * time.Second
	exitKilled = 137 // 128 plus SIGKILL
)

// errUnsent means that the guest was gone before it had the whole command.
var errUnsent = errors.New("the sandbox ended before the command began")

// Run runs a command, and starts the guest first if need be. When ctx ends, it
// kills the command and returns ctx's error. An error that wraps ErrLost leaves
// the outcome unknown; any other means that the command never started.
func (b *Box) Run(ctx context.Context, c Command) (Result, error) {
	c.Timeout = cmp.Or(c.Timeout, b.spec.Config.Timeout.Duration)
	return b.run(ctx, c)
}

// Shell runs bash on in and out, with no time limit, and returns its exit status.
func (b *Box) Shell(ctx context.Context, in io.Reader, out io.Writer, opts ShellOptions) (exit int, err error) {
	c := Command{Script: "exec bash 2>&1", Stdin: in, Stdout: out}
	if opts.Rows > 0 {
		c.Env = []string{"TERM=" + cmp.Or(opts.Term, "xterm")}
		c.terminal = &wire.Size{Rows: opts.Rows, Cols: opts.Cols}
	}
	result, err := b.run(ctx, c)
	return result.Exit, err
}

// run tries a second guest if the first was gone before it had the command.
func (b *Box) run(ctx context.Context, c Command) (Result, error) {
	if b.host.Env != nil {
		c.Env = append(b.host.Env(), c.Env...)
	}
	for retried := false; ; retried = true {
		l, err := b.acquire(ctx)
		if err != nil {
			return Result{}, err
		}
		result, err := l.run(ctx, c)
		b.release(l)
		if retried || !errors.Is(err, errUnsent) {
			return result, err
		}
	}
}

// An exchange is a Command under way.
type exchange struct {
	Command
	conn       *wire.Conn
	kill       func()
	taken      chan struct{} // the guest wants more input
	done       chan struct{}
	delivering atomic.Bool // set while Stdout, rather than the guest, is being waited for
	result     Result
	err        error
}

func (l *link) run(ctx context.Context, c Command) (Result, error) {
	stream, err := l.session.OpenStream()
	if err != nil {
		return Result{}, errors.Join(errUnsent, l.close())
	}
	if c.Output == nil {
		c.Output = NewCapture(0)
	}
	x := &exchange{
		Command: c, conn: wire.NewConn(stream),
		kill:  func() { wire.Drop(stream) },
		taken: make(chan struct{}, 1), done: make(chan struct{}),
	}
	go func() {
		defer x.kill()
		defer close(x.done)
		x.result, x.err = x.sendAndReceive()
	}()

	var timeout <-chan time.Time
	if c.Timeout != 0 {
		timeout = time.After(c.Timeout)
	}
	select {
	case <-x.done:
		if errors.Is(x.err, ErrLost) || errors.Is(x.err, errUnsent) {
			return Result{}, errors.Join(x.err, l.close())
		}
		return x.result, x.err
	case <-timeout:
		return Result{Exit: exitKilled, TimedOut: true}, l.abort(x)
	case <-ctx.Done():
		if err := l.abort(x); err != nil {
			return Result{}, errors.Join(ctx.Err(), err)
		}
		return Result{Exit: exitKilled}, ctx.Err()
	}
}

// abort kills a command and waits for its last output.
func (l *link) abort(x *exchange) error {
	go x.kill()
	select {
	case <-x.done:
	case <-time.After(killGrace):
		if x.delivering.Load() {
			return nil
		}
		if err := l.close(); err != nil {
			return fmt.Errorf("%w: %w", ErrLost, err)
		}
	}
	return nil
}

// sendAndReceive sends the command and takes its output until it ends.
func (x *exchange) sendAndReceive() (Result, error) {
	request, err := json.Marshal(wire.Request{
		Env: x.Env, Input: x.Stdin != nil, Split: x.Stdout != nil,
		Keep: x.Output.limit, Terminal: x.terminal,
	})
	if err != nil {
		return Result{}, err
	}
	if len(request) > wire.MaxFrame {
		return Result{}, fmt.Errorf("the command's environment is over %d bytes; pass the text on stdin", wire.MaxFrame)
	}
	if err := x.conn.SendAll(wire.Script, []byte(x.Script)); err != nil {
		return Result{}, errUnsent
	}
	if err := x.conn.Send(wire.Start, request); err != nil {
		return Result{}, ErrLost
	}
	if x.Stdin != nil {
		go x.feed()
	}
	return x.receive()
}

func (x *exchange) receive() (Result, error) {
	for {
		kind, data, err := x.conn.Receive()
		switch {
		case err != nil:
			return Result{}, ErrLost
		case kind == wire.Output:
			_, _ = x.Output.Write(data) // never fails
		case kind == wire.Skipped && len(data) == 4:
			x.Output.skip(binary.BigEndian.Uint32(data))
		case kind == wire.Stdout && x.Stdout != nil:
			x.deliver(data)
		case kind == wire.Taken:
			select {
			case x.taken <- struct{}{}:
			default:
			}
		case kind == wire.Failed:
			return Result{}, fmt.Errorf("the sandbox could not start bash: %s", text.Line(string(data), longestQuote))
		default:
			var status wire.Status
			if kind != wire.Exited || json.Unmarshal(data, &status) != nil {
				return Result{}, fmt.Errorf("%w: the guest broke the protocol", ErrLost)
			}
			return Result{Exit: status.Exit, OutOfMemory: status.OutOfMemory}, nil
		}
	}
}

func (x *exchange) deliver(data []byte) {
	x.delivering.Store(true)
	_, err := x.Stdout.Write(data)
	x.delivering.Store(false)
	if err != nil {
		x.Stdout = io.Discard
		x.giveUp("passing on its output", err)
	}
}

// giveUp kills a command that would otherwise seem to succeed on part of its data.
func (x *exchange) giveUp(doing string, err error) {
	_, _ = fmt.Fprintf(x.Output, "\nmull: killed the command after an error in %s: %v\n", doing, err) // never fails
	x.kill()
}

// feed sends input one piece at a time, so that a kill never queues behind it.
// A failed send is left for receive to report.
func (x *exchange) feed() {
	buf := make([]byte, wire.MaxFrame)
	for {
		n, err := x.Stdin.Read(buf)
		if n > 0 {
			if x.conn.Send(wire.Input, buf[:n]) != nil {
				return
			}
			select {
			case <-x.taken:
			case <-x.done:
				return
			}
		}
		if errors.Is(err, io.EOF) {
			_ = x.conn.Send(wire.Input, nil)
			return
		} else if err != nil {
			x.giveUp("reading its input", err)
			return
		}
	}
}
