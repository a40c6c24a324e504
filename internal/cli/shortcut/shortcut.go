// Package shortcut makes a block's `mull` command before the rest of the program is initialised.
//
// Such a command only passes its arguments to the kernel, yet most of its time would go to the tables
// and patterns that libraries set up before main. Go initialises a package as soon as its imports allow,
// so this one, which imports little, runs before nearly all of them. It is the only init function in mull.
//
// Nothing but speed depends on it: a call that it does not take reaches cli.Main, which does the same.
package shortcut

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/mull-agent/mull/internal/cli/call"
)

func init() {
	socket := os.Getenv(call.SocketEnv)
	// The name keeps a test binary that runs in a sandbox from being taken for the command.
	if socket == "" || len(os.Args) < 2 || filepath.Base(os.Args[0]) != "mull" || os.Args[1] == "guest" {
		return
	}
	conn, err := dial(socket)
	if err != nil {
		return // cli.Main tries again, and explains
	}
	status, err := call.Forward(context.Background(), conn, call.OfProcess(os.Args[1:], os.Getenv))
	if err != nil {
		fmt.Fprintln(os.Stderr, "mull:", err)
		status = 1
	}
	os.Exit(status)
}

// dial connects to a unix socket without package net, which is initialised late.
func dial(path string) (*os.File, error) {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	syscall.CloseOnExec(fd)
	conn := os.NewFile(uintptr(fd), path)
	if err := syscall.Connect(fd, &syscall.SockaddrUnix{Name: path}); err != nil {
		_ = conn.Close() // nothing was sent
		return nil, err
	}
	return conn, nil
}
