package system

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/mull-agent/mull/sandbox"
)

// exitGrace is how long a guest has to end its processes before it is killed.
const exitGrace = 2 * time.Second

// Start runs a program that is, or becomes, a guest. It gets no environment.
func Start(program string, args ...string) (*sandbox.Pipe, error) {
	return StartWith([]string{}, program, args...)
}

// StartWith is Start with an environment. The program gets a session of
// its own, so that Ctrl-C in the owner's terminal misses it.
func StartWith(env []string, program string, args ...string) (*sandbox.Pipe, error) {
	// Wait would close cmd.StdoutPipe before the guest's last output was read.
	stdout, guestOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	stderr := sandbox.NewCapture(4 << 10)
	cmd := exec.Command(program, args...)
	cmd.Env = append([]string{}, env...) // with nil, it would inherit mull's
	cmd.Dir = "/"
	cmd.Stdout = guestOut
	cmd.Stderr = stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = exitGrace
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, errors.Join(err, stdout.Close(), guestOut.Close())
	}
	started := make(chan error)
	exited := make(chan struct{})
	go func() {
		// bubblewrap dies with the thread that started it, so that thread must last.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // a failure shows as a closed pipe, with its cause on stderr
		}
	}()
	startErr := <-started
	closeErr := guestOut.Close() // the guest has its own copy
	if startErr != nil || closeErr != nil {
		return nil, errors.Join(startErr, closeErr, stdout.Close())
	}
	stop := sync.OnceValue(func() error {
		_ = stdin.Close() // Wait may have closed it
		// SIGTERM comes first so that a scheduler's client can withdraw its request.
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			select {
			case <-exited:
				return stdout.Close()
			case <-time.After(exitGrace):
			}
			// The whole group, since the program may be a script around the real one.
			if err := syscall.Kill(-cmd.Process.Pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
				return errors.Join(err, stdout.Close())
			}
		}
		<-exited
		return stdout.Close()
	})
	return &sandbox.Pipe{Stdout: stdout, Stdin: stdin, Stderr: stderr, Close: stop}, nil
}
