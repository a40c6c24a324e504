package apptest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/sandbox"
)

// Shell is a sandbox that interprets bash in this process and isolates nothing.
// Its sleep takes simulated time, and its mull reaches the kernel as the agent.
type Shell struct {
	spec sandbox.Spec
	host sandbox.Host

	mu   sync.Mutex
	life context.Context
	lose context.CancelFunc
}

// NewShell is a sandbox.Maker.
func NewShell(spec sandbox.Spec, host sandbox.Host) sandbox.Sandbox {
	s := &Shell{spec: spec, host: host}
	s.life, s.lose = context.WithCancel(context.Background())
	return s
}

var errTimeout = errors.New("timed out")

// Run implements sandbox.Sandbox.
func (s *Shell) Run(ctx context.Context, c sandbox.Command) (sandbox.Result, error) {
	s.mu.Lock()
	life := s.life
	s.mu.Unlock()
	running, stop := context.WithTimeoutCause(ctx, cmp.Or(c.Timeout, s.spec.Config.Timeout.Duration), errTimeout)
	defer stop()
	defer context.AfterFunc(life, stop)()

	err := s.interpret(running, c)
	exit, exited := errors.AsType[interp.ExitStatus](err)
	switch {
	case ctx.Err() != nil:
		return sandbox.Result{}, ctx.Err()
	case life.Err() != nil:
		return sandbox.Result{}, sandbox.ErrLost
	case errors.Is(context.Cause(running), errTimeout):
		return sandbox.Result{Exit: 137, TimedOut: true}, nil
	case exited:
		return sandbox.Result{Exit: int(exit)}, nil
	}
	return sandbox.Result{}, err
}

func (s *Shell) interpret(ctx context.Context, c sandbox.Command) error {
	script, err := syntax.NewParser().Parse(strings.NewReader(c.Script), "")
	if err != nil {
		return err
	}
	stderr := io.Discard
	if c.Output != nil {
		stderr = c.Output
	}
	env := append([]string{
		"PATH=" + s.spec.Mind + "/tools:" + os.Getenv("PATH"), "MULL_MIND=" + s.spec.Mind, "MULL_DESK=" + s.spec.Desk,
	}, c.Env...)
	runner, err := interp.New(interp.Dir(s.spec.Desk), interp.Env(expand.ListEnviron(env...)),
		interp.StdIO(c.Stdin, cmp.Or(c.Stdout, stderr), stderr), interp.ExecHandlers(s.programs))
	if err != nil {
		return err
	}
	return runner.Run(ctx, script)
}

func (s *Shell) programs(next interp.ExecHandlerFunc) interp.ExecHandlerFunc {
	return func(ctx context.Context, args []string) error {
		switch args[0] {
		case "sleep":
			d, err := time.ParseDuration(args[1] + "s")
			if err != nil {
				return err
			}
			clock.Wait(ctx, clock.System{}, d, nil)
			return ctx.Err()
		case "mull":
			return s.mull(ctx, args[1:], next)
		}
		return next(ctx, args)
	}
}

func (s *Shell) mull(ctx context.Context, args []string, next interp.ExecHandlerFunc) error {
	hc := interp.HandlerCtx(ctx)
	near, far := net.Pipe()
	go s.host.Call(context.WithoutCancel(ctx), far)
	r := call.Request{Args: args, Dir: hc.Dir, Token: hc.Env.Get(sandbox.TokenEnv).String()}
	c := call.Local(r, cmp.Or[io.Reader](hc.Stdin, strings.NewReader("")), hc.Stdout, hc.Stderr)
	c.Side = shellSide{c.Side, hc.Dir, s.programs(next)}
	exit, err := call.Forward(ctx, near, c)
	if err == nil && exit != 0 {
		return interp.ExitStatus(exit)
	}
	return err
}

// shellSide opens files and runs programs as the interpreted shell would.
type shellSide struct {
	call.Side
	dir string
	run interp.ExecHandlerFunc
}

func (s shellSide) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	if !strings.HasPrefix(path, "/") {
		path = s.dir + "/" + path
	}
	return s.Side.Open(ctx, path)
}

func (s shellSide) Run(ctx context.Context, argv ...string) (int, error) {
	err := s.run(ctx, argv)
	if exit, ok := errors.AsType[interp.ExitStatus](err); ok {
		return int(exit), nil
	}
	return 0, err
}

// Stop loses the sandbox: whatever runs in it ends with its outcome unknown.
func (s *Shell) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lose()
	s.life, s.lose = context.WithCancel(context.Background())
	return nil
}

// Info implements sandbox.Sandbox.
func (s *Shell) Info() sandbox.Info {
	return sandbox.Info{Kind: "simulated", Running: true, Isolated: true, Mind: s.spec.Mind, Desk: s.spec.Desk}
}

// Ready implements sandbox.Sandbox.
func (s *Shell) Ready(context.Context) error { return nil }

// Close implements sandbox.Sandbox.
func (s *Shell) Close() error { return s.Stop() }

// Reset implements sandbox.Sandbox.
func (s *Shell) Reset(context.Context) error { return s.Stop() }

// Install implements sandbox.Sandbox.
func (s *Shell) Install(context.Context, []string, io.Writer) error {
	return fmt.Errorf("a simulated sandbox has no packages: %w", errors.ErrUnsupported)
}

// Shell implements sandbox.Sandbox.
func (s *Shell) Shell(context.Context, io.Reader, io.Writer, sandbox.ShellOptions) (int, error) {
	return 0, fmt.Errorf("a simulated sandbox has no terminal: %w", errors.ErrUnsupported)
}
