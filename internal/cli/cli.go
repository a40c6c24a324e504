// Package cli is the kit that mull's commands are written with. One tree of
// commands serves the owner on the host and the agent in the sandbox.
//
// A command runs in whichever process holds the home's lock, which knows from the
// channel who is calling. A command is the owner's unless it is marked with
// ForAgent. One that is marked with Local runs in the process that was started.
//
// The tree is built twice for most calls: in the process that was started, to read
// the command line, and then where the home is open, to run it. A feature that is
// given to a command is nil the first time, so use it only in the command's body.
//
// Data goes to stdout and the rest to stderr. Exit 0 is success, 1 a failure, and
// 2 a wrong call or a wrong config.
package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/supervise"
)

// Call is one call of one command.
type Call struct {
	*call.Call
	// Kernel is nil until the call has reached the process that holds the home.
	Kernel *kernel.Kernel
	Caller kernel.Caller
	// JSON is the value of --json, for a command that is marked with WithJSON.
	JSON bool
	// HomeFlag is the value of --home.
	HomeFlag string

	// program is set only in the process that was started.
	program Program
	// parsed is set once the command line has proved right.
	parsed bool
}

// Program is a build of mull.
type Program struct {
	Getenv func(string) string
	// Commands returns the commands, for a process that has no home open.
	Commands func(*Call) []Group
	// Open opens a home whose lock this process holds.
	Open func(context.Context, Opening) (Target, error)
}

// Target is an open home, as commands run against it.
type Target interface {
	Core() *kernel.Kernel
	Commands(*Call) []Group
}

// Main runs one command line, and returns its exit status.
func Main(ctx context.Context, args []string, program Program) int {
	c := &Call{
		Call:    call.OfProcess(args, program.Getenv),
		Caller:  kernel.TheOwner(),
		program: program,
	}
	if socket := program.Getenv(call.SocketEnv); socket != "" {
		c.parsed = true
		return c.exit(nil, c.fromSandbox(ctx, socket))
	}
	return c.execute(ctx, program.Commands)
}

// Serve runs the one call that arrives on conn, and closes it. owner says which
// channel that is: the home's socket, or the sandbox's pipe.
func Serve(ctx context.Context, target Target, conn net.Conn, owner bool) {
	// An error from either means that the caller went away, so there is nobody to tell.
	defer func() { _ = conn.Close() }()
	_ = call.Serve(ctx, conn, func(ctx context.Context, received *call.Call) int {
		c := &Call{Call: received, Kernel: target.Core(), Caller: kernel.TheOwner()}
		if !owner {
			c.Caller = c.Kernel.Agent(received.Token)
		}
		return c.execute(ctx, target.Commands)
	})
}

func (c *Call) execute(ctx context.Context, commands func(*Call) []Group) int {
	root := c.Tree(commands(c))
	root.SetArgs(append([]string{}, c.Args...)) // with nil, cobra would read this process's own
	root.SetIn(c.Stdin)
	root.SetOut(c.Stdout)
	root.SetErr(c.Stderr)
	var cmd *cobra.Command
	err := supervise.Catch(func() (err error) {
		cmd, err = root.ExecuteContextC(ctx)
		return err
	})
	if is[*supervise.Panic](err) && c.Kernel != nil {
		c.Kernel.Log.Info(err.Error()) // the owner would not otherwise hear of a bug that the agent met
	}
	return c.exit(cmd, err)
}

// Getenv reads the environment of the process that was started. It is for Local commands.
func (c *Call) Getenv(name string) string { return c.program.Getenv(name) }

// UntilSignal ends a context at the first signal to stop. A second one ends the process.
func UntilSignal(ctx context.Context) (context.Context, func()) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// Status is an exit status whose cause has already been told.
type Status int

func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// AsStatus turns the exit status of another program into this command's.
func AsStatus(code int, err error) error {
	if err != nil || code == 0 {
		return err
	}
	return Status(code)
}

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usage marks err as the result of a wrong call, which exits 2.
func Usage(err error) error { return usageError{err} }

// Usagef is Usage for a new error.
func Usagef(format string, args ...any) error { return Usage(fmt.Errorf(format, args...)) }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// exit tells what went wrong, and picks the exit status.
func (c *Call) exit(cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if code, told := errors.AsType[Status](err); told {
		return int(code)
	}
	words := err.Error()
	if c.Kernel != nil {
		words = c.Kernel.Scrub(words)
	}
	c.Note("mull: %s", words)
	if !c.parsed && cmd != nil {
		c.Note("Usage: %s\nSee `%s --help`.", cmd.UseLine(), cmd.CommandPath())
	}
	if !c.parsed || is[usageError](err) || is[*config.Error](err) || is[config.UnusableError](err) {
		return 2
	}
	return 1
}
