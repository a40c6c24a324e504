// Package call carries one mull command from the process that was started to
// the kernel, which runs it.
//
// The caller is not trusted: frames are bounded, and nothing in a Request grants
// anything. A file or program that a command names is opened or run on the
// caller's side, and only its bytes cross.
//
// Package shortcut needs this one to be initialised early, so it imports little: not net, nor regexp.
package call

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"golang.org/x/term"

	"github.com/mull-agent/mull/internal/frame"
)

// The variables that tell a mull in the sandbox how to reach the kernel.
const (
	// SocketEnv names a unix socket that takes calls.
	SocketEnv = "MULL_SOCKET"
	// TokenEnv says which block is calling.
	TokenEnv = "MULL_TOKEN"
)

// Request is a command line and its surroundings.
type Request struct {
	Args []string `json:"args"`
	// Dir is the caller's working folder, as the caller sees it.
	Dir   string `json:"dir"`
	Token string `json:"token,omitempty"`
	// StdinTerminal and StdoutTerminal say whether a person is at each.
	StdinTerminal  bool `json:"stdin_terminal,omitempty"`
	StdoutTerminal bool `json:"stdout_terminal,omitempty"`
	Color          bool `json:"color,omitempty"`
	Width          int  `json:"width,omitempty"`
}

// Call is a command as its body sees it, whichever process it runs in.
type Call struct {
	Request
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Side
}

// Side is the caller's machine or sandbox.
type Side interface {
	// Open reads a file there.
	Open(ctx context.Context, path string) (io.ReadCloser, error)
	// Output runs a program there and reads its stdout. If it fails, the last read says why.
	Output(ctx context.Context, argv ...string) (io.ReadCloser, error)
	// Run runs a program there on the caller's own stdin, stdout and stderr.
	Run(ctx context.Context, argv ...string) (exit int, err error)
}

// Local is a call that runs in the caller's own process.
func Local(r Request, stdin io.Reader, stdout, stderr io.Writer) *Call {
	c := &Call{Request: r, Stdin: stdin, Stdout: stdout, Stderr: stderr}
	c.Side = localSide{c}
	return c
}

// OfProcess is the call that this process was started to make.
func OfProcess(args []string, getenv func(string) string) *Call {
	const stdin, stdout = 0, 1
	r := Request{Args: args, Token: getenv(TokenEnv), StdinTerminal: term.IsTerminal(stdin)}
	r.Dir, _ = os.Getwd() // without a working folder, absolute paths still work
	if width, _, err := term.GetSize(stdout); err == nil {
		r.StdoutTerminal = true
		r.Width = width
		r.Color = getenv("NO_COLOR") == "" && getenv("TERM") != "dumb"
	}
	return Local(r, os.Stdin, os.Stdout, os.Stderr)
}

type localSide struct{ call *Call }

func (localSide) Open(_ context.Context, path string) (io.ReadCloser, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (localSide) Output(ctx context.Context, argv ...string) (io.ReadCloser, error) {
	ctx, stop := context.WithCancel(ctx)
	r, w := io.Pipe()
	stderr := &firstBytes{}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = w, stderr
	if err := cmd.Start(); err != nil {
		stop()
		return nil, err
	}
	// A child of the program may hold its output open after it has been killed.
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		if err := cmd.Wait(); err != nil {
			said := strings.Join(strings.Fields(strings.ToValidUTF8(stderr.String(), "")), " ")
			w.CloseWithError(fmt.Errorf("%s: %w: %.500s", argv[0], err, said))
		}
		w.CloseWithError(io.EOF)
	}()
	return programOutput{r, stop}, nil
}

type programOutput struct {
	*io.PipeReader
	stop func()
}

func (p programOutput) Close() error {
	p.stop()
	return p.PipeReader.Close()
}

// firstBytes keeps the start of what is written to it, and discards the rest.
type firstBytes struct{ strings.Builder }

func (f *firstBytes) Write(p []byte) (int, error) {
	const limit = 2000
	room := max(limit-f.Len(), 0)
	f.Builder.Write(p[:min(len(p), room)])
	return len(p), nil
}

func (s localSide) Run(ctx context.Context, argv ...string) (int, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.call.Stdin, s.call.Stdout, s.call.Stderr
	// Linux ties the program to the thread that started it, which must therefore last.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = endsWithCaller()
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode() & 0xff, nil
	}
	return 0, err
}

type kind byte

// The kinds of frame. The caller sends request, and then only answers: data,
// end or failure, one for each read, open, output or run.
const (
	request kind = iota + 1
	accepted
	stdout
	stderr
	exit
	read
	open
	output
	run
	release
	data
	end
	failure
)

const (
	maxFrame = 8 << 20
	chunk    = 128 << 10
)

// wire is a call's connection.
type wire = frame.Conn[kind]

func newWire(conn io.ReadWriter) *wire { return frame.New[kind](bufio.NewReader(conn), conn, maxFrame) }
