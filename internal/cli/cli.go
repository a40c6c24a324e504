// Package cli is mull's commands: one tree, for the owner on the host and for
// the agent in the sandbox.
//
// A command runs in whichever process holds the home's lock, which knows from
// the channel who is calling. A command is the owner's unless it is marked with
// forAgent. Those marked with local run in the process that was started.
// Data goes to stdout and the rest to stderr. Exit 0 is success, 1 a failure,
// and 2 a wrong call or a wrong config.
package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/mull-agent/mull/cmd/mull/admin/setup"
	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/guest"
)

// app is one call of one command.
type app struct {
	*call.Call
	// k is nil until the call has reached the process that holds the home.
	k      *kernel.Kernel
	caller kernel.Caller
	// opts is set only in the process that was started.
	opts kernel.Options

	homeFlag string
	json     bool
	// parsed is set once the command line has proved right.
	parsed bool
}

// Main runs one command line, and returns its exit status.
func Main(ctx context.Context, args []string, opts kernel.Options) int {
	if len(args) == 1 && args[0] == "guest" {
		return (&app{Call: &call.Call{Stderr: os.Stderr}, parsed: true}).exit(nil, guest.Main())
	}
	opts.AgentCall = func(ctx context.Context, k *kernel.Kernel, conn net.Conn) { Serve(ctx, k, conn, false) }
	a := &app{Call: call.Local(request(args, opts.Getenv), os.Stdin, os.Stdout, os.Stderr), opts: opts, caller: kernel.TheOwner()}
	if socket := opts.Getenv(sandbox.SocketEnv); socket != "" {
		a.parsed = true
		return a.exit(nil, a.fromSandbox(ctx, socket))
	}
	return a.execute(ctx)
}

func request(args []string, getenv func(string) string) call.Request {
	r := call.Request{Args: args, Token: getenv(sandbox.TokenEnv), StdinTerminal: term.IsTerminal(0)}
	r.Dir, _ = os.Getwd() // without one, only absolute paths work
	if width, _, err := term.GetSize(1); err == nil {
		r.StdoutTerminal, r.Width, r.Color = true, width, getenv("NO_COLOR") == "" && getenv("TERM") != "dumb"
	}
	return r
}

// Serve runs the one call that arrives on conn, and closes it. owner says which
// channel that is: the home's socket, or the sandbox's pipe.
func Serve(ctx context.Context, k *kernel.Kernel, conn net.Conn, owner bool) {
	defer func() { _ = conn.Close() }()
	// An error here means that the caller went away, and so there is nobody to tell.
	_ = call.Serve(ctx, conn, func(ctx context.Context, c *call.Call) int {
		a := &app{Call: c, k: k, caller: kernel.TheOwner()}
		if !owner {
			a.caller = k.Agent(c.Token)
		}
		return a.execute(ctx)
	})
}

func (a *app) execute(ctx context.Context) int {
	root := a.tree()
	root.SetArgs(append([]string{}, a.Args...))
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	return a.exit(root.ExecuteContextC(ctx))
}

// status is an exit status whose cause has already been told.
type status int

func (s status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func asStatus(code int, err error) error {
	if err != nil || code == 0 {
		return err
	}
	return status(code)
}

// usageError is a wrong call.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// exit tells what went wrong, and picks the exit status.
func (a *app) exit(cmd *cobra.Command, err error) int {
	if code, told := errors.AsType[status](err); told || err == nil {
		return int(code)
	}
	words := err.Error()
	if a.k != nil {
		words = a.k.Scrub(words)
	}
	a.note("mull: %s", words)
	if !a.parsed && cmd != nil {
		a.note("Usage: %s\nSee `%s --help`.", cmd.UseLine(), cmd.CommandPath())
	}
	if !a.parsed || is[usageError](err) || is[*config.Error](err) || is[kernel.ConfigError](err) || is[*setup.UsageError](err) {
		return 2
	}
	return 1
}

// note writes a line to stderr. If that fails there is nowhere left to say so.
func (a *app) note(format string, args ...any) {
	_, _ = fmt.Fprintln(a.Stderr, text.Harmless(fmt.Sprintf(format, args...)))
}
