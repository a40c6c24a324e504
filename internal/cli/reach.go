package cli

import (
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
	"github.com/mull-agent/mull/internal/kernel"
)

// longestWait bounds the wait for a home whose holder does not serve, as while it rebuilds a large index.
const longestWait = 30 * time.Minute

func (a *app) home() (home.Home, error) { return home.Find(a.homeFlag, a.opts.Getenv) }

func (a *app) fromSandbox(ctx context.Context, socket string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return fmt.Errorf("the kernel cannot be reached from this sandbox: %w", err)
	}
	return asStatus(call.Forward(ctx, conn, a.Call))
}

// reach runs a call in the process that holds the home, or else holds the home itself for as long as that takes.
func (a *app) reach(ctx context.Context, c *call.Call) error {
	h, err := a.home()
	if err != nil {
		return err
	}
	return a.await(ctx, func() error {
		if conn, err := h.Dial(ctx); err == nil {
			if code, err := call.Forward(ctx, conn, c); !errors.Is(err, call.ErrNotTaken) {
				return asStatus(code, err)
			}
		}
		return a.hold(ctx, h, func(k *kernel.Kernel, serve func()) error {
			serve()
			return asStatus((&app{Call: c, k: k, caller: kernel.TheOwner()}).execute(ctx), nil)
		})
	})
}

// call runs another command, for a local one. Its failure is returned in its own words.
func (a *app) call(ctx context.Context, stdin string, stdout io.Writer, args ...string) error {
	var stderr bytes.Buffer
	err := a.reach(ctx, call.Local(call.Request{Args: args, Dir: a.Dir}, strings.NewReader(stdin), stdout, &stderr))
	if is[status](err) {
		return errors.New(strings.TrimPrefix(strings.TrimSpace(stderr.String()), "mull: "))
	}
	return err
}

// await tries for as long as another process has the home locked.
func (a *app) await(ctx context.Context, try func() error) error {
	start, told := time.Now(), false
	for n := 0; ; n++ {
		err := try()
		if !errors.Is(err, home.ErrLocked) {
			return err
		}
		if waited := time.Since(start); waited > longestWait {
			return errors.New("another mull process has held this home for half an hour; stop it, and try again")
		} else if waited > 3*time.Second && !told {
			told = true
			a.note("Waiting for another mull process to finish with this home.")
		}
		if !clock.Wait(ctx, clock.System{}, clock.Backoff(time.Millisecond, 20*time.Millisecond, n), nil) {
			return ctx.Err()
		}
	}
}

// exists says what to do if there is no home.
func exists(h home.Home) error {
	if _, err := os.Stat(h.Path("config.toml")); errors.Is(err, fs.ErrNotExist) {
		return usagef("there is no agent in %s; make one with `mull init`, or name another home with --home", h)
	}
	return nil
}

func lock(h home.Home, name string) (*os.File, error) {
	if err := exists(h); err != nil {
		return nil, err
	}
	return h.Lock(name)
}

// hold opens the home for use. Once use has called serve, other processes are
// served too, and their calls are finished before the home is closed.
func (a *app) hold(ctx context.Context, h home.Home, use func(k *kernel.Kernel, serve func()) error) (err error) {
	held, err := lock(h, home.Stream)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, held.Close()) }()

	opts := a.opts
	opts.Home, opts.Progress = h, func(what string, done, total int64) { a.note("%s: %d of %d events", what, done, total) }
	if opts.Log == nil {
		opts.Log = func(line string) { a.note("mull: %s", line) }
	}
	k, err := kernel.Open(ctx, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, k.Close()) }()

	listener, err := h.Listen(ctx)
	if err != nil {
		return err
	}
	var calls sync.WaitGroup
	defer calls.Wait()
	err = use(k, func() { calls.Go(func() { accept(ctx, k, listener, &calls) }) })
	return errors.Join(err, listener.Close())
}

func accept(ctx context.Context, k *kernel.Kernel, listener net.Listener, calls *sync.WaitGroup) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			k.Stream.Report(err)
			clock.Wait(ctx, clock.System{}, 100*time.Millisecond, nil)
			continue
		}
		calls.Go(func() {
			// A caller that has stopped reading must not keep the daemon from ending.
			defer context.AfterFunc(ctx, func() { k.Stream.Report(conn.SetDeadline(time.Now().Add(time.Second))) })()
			Serve(ctx, k, conn, true)
		})
	}
}

// needDaemon refuses what a brief holder of the home cannot do.
func (a *app) needDaemon(to string) error {
	if a.k.Running() {
		return nil
	}
	return fmt.Errorf("mull is not running; start it with `mull run` %s", to)
}
