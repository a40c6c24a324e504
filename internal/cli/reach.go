package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
)

const (
	// longestWait bounds the wait for a home whose holder does not serve, as while it rebuilds a large index.
	longestWait = 30 * time.Minute
	// silentWait is how long that wait goes on before the caller is told of it.
	silentWait = 3 * time.Second
)

// Home returns the home that the call names, which need not exist. It is for Local commands.
func (c *Call) Home() (home.Home, error) { return home.Find(c.HomeFlag, c.Getenv) }

// ExistingHome is Home for a command that needs an agent to be there.
func (c *Call) ExistingHome() (home.Home, error) {
	h, err := c.Home()
	if err != nil {
		return h, err
	}
	return h, Exists(h)
}

// Exists says what to do if there is no agent in a home.
func Exists(h home.Home) error {
	if _, err := os.Stat(h.Path("config.toml")); errors.Is(err, fs.ErrNotExist) {
		return Usagef("there is no agent in %s; make one with `mull init`, or name another home with --home", h)
	}
	return nil
}

// Lock takes one of a home's locks without waiting. Closing the file releases it.
func Lock(h home.Home, name string) (*os.File, error) {
	if err := Exists(h); err != nil {
		return nil, err
	}
	return h.Lock(name)
}

func (c *Call) fromSandbox(ctx context.Context, socket string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return fmt.Errorf("the kernel cannot be reached from this sandbox: %w", err)
	}
	return AsStatus(call.Forward(ctx, conn, c.Call))
}

// Forward runs a call in the process that holds the home. If there is none, this
// process holds the home for as long as the call takes.
func (c *Call) Forward(ctx context.Context, forwarded *call.Call) error {
	if _, isFile := forwarded.Stdout.(*os.File); !isFile {
		return c.forward(ctx, forwarded)
	}
	// A reader that pauses, as a pager does, must not keep the home locked.
	out := &spool{to: forwarded.Stdout}
	spooled := *forwarded
	spooled.Stdout = out
	err := c.forward(ctx, &spooled)
	if closeErr := out.Close(); err == nil {
		return closeErr
	}
	return err
}

func (c *Call) forward(ctx context.Context, forwarded *call.Call) error {
	h, err := c.Home()
	if err != nil {
		return err
	}
	return c.WhileLocked(ctx, func() error {
		if conn, err := h.Dial(ctx); err == nil {
			code, err := call.Forward(ctx, conn, forwarded)
			if !errors.Is(err, call.ErrNotTaken) {
				return AsStatus(code, err)
			}
		}
		return Hold(ctx, c.Opening(h), c.program.Open, func(target Target, serve func()) error {
			serve()
			here := &Call{Call: forwarded, Kernel: target.Core(), Caller: kernel.TheOwner()}
			return AsStatus(here.execute(ctx, target.Commands), nil)
		})
	})
}

// Invoke runs another command, for a Local one. A failure is returned in that command's own words.
func (c *Call) Invoke(ctx context.Context, stdin string, stdout io.Writer, args ...string) error {
	var stderr bytes.Buffer
	err := c.Forward(ctx, call.Local(call.Request{Args: args, Dir: c.Dir}, strings.NewReader(stdin), stdout, &stderr))
	if is[Status](err) {
		return errors.New(strings.TrimPrefix(strings.TrimSpace(stderr.String()), "mull: "))
	}
	return err
}

// Lines is Invoke for a caller that takes the output a line at a time.
func (c *Call) Lines(ctx context.Context, args []string, use func(line []byte)) error {
	r, w := io.Pipe()
	go func() { w.CloseWithError(c.Invoke(ctx, "", w, args...)) }()
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, 8*stream.MaxText) // JSON's escapes can make an event that much longer than its text
	for scanner.Scan() {
		use(scanner.Bytes())
	}
	return errors.Join(scanner.Err(), r.Close())
}

// WhileLocked calls try again for as long as it finds the home locked by another process.
func (c *Call) WhileLocked(ctx context.Context, try func() error) error {
	start, told := time.Now(), false
	for n := 0; ; n++ {
		err := try()
		if !errors.Is(err, home.ErrLocked) {
			return err
		}
		waited := time.Since(start)
		if waited > longestWait {
			return errors.New("another mull process has held this home for half an hour; stop it, and try again")
		}
		if waited > silentWait && !told {
			told = true
			c.Note("Waiting for another mull process to finish with this home.")
		}
		if !clock.Wait(ctx, clock.System{}, clock.Backoff(time.Millisecond, 20*time.Millisecond, n), nil) {
			return ctx.Err()
		}
	}
}

// Opening is a home to open, and where its log and its progress go.
type Opening struct {
	Home  home.Home
	Print func(line string)
	// Note, if set, gets the lines that are not problems, in place of Print.
	Note     func(line string)
	Progress index.Progress
}

// Opening sends a home's log and progress to the caller's stderr.
func (c *Call) Opening(h home.Home) Opening {
	return Opening{
		Home:     h,
		Print:    func(line string) { c.Note("mull: %s", line) },
		Progress: func(what string, done, total int64) { c.Note("%s: %d of %d events", what, done, total) },
	}
}

// Hold locks and opens a home for as long as use takes. Once use has called serve,
// other processes are served too, and their calls finish before the home is closed.
func Hold[T Target](
	ctx context.Context, o Opening,
	open func(context.Context, Opening) (T, error), use func(target T, serve func()) error,
) (err error) {
	held, err := Lock(o.Home, home.Stream)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, held.Close()) }()

	target, err := open(ctx, o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Core().Close()) }()

	listener, err := o.Home.Listen(ctx)
	if err != nil {
		return err
	}
	var calls sync.WaitGroup
	defer calls.Wait()
	err = use(target, func() { calls.Go(func() { accept(ctx, target, listener, &calls) }) })
	return errors.Join(err, listener.Close())
}

func accept(ctx context.Context, target Target, listener net.Listener, calls *sync.WaitGroup) {
	k := target.Core()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			k.Report(err)
			clock.Wait(ctx, clock.System{}, 100*time.Millisecond, nil)
			continue
		}
		calls.Go(func() {
			// A caller that has stopped reading must not keep the daemon from ending.
			stop := context.AfterFunc(ctx, func() { k.Report(conn.SetDeadline(time.Now().Add(time.Second))) })
			defer stop()
			Serve(ctx, target, conn, true)
		})
	}
}

// NeedDaemon refuses what a brief holder of the home cannot do. purpose ends the error, as in "to follow it".
func (c *Call) NeedDaemon(purpose string) error {
	if c.Kernel.Running() {
		return nil
	}
	return fmt.Errorf("mull is not running; start it with `mull run` %s", purpose)
}
