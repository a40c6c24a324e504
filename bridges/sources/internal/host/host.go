// Package host runs a source's program outside the sandbox.
//
// The program is bounded in time and output, and its children end with it.
package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
)

const maxStderr = 64 << 10

// ErrFlood means that a program was stopped at the bound of one pull.
var ErrFlood = errors.New("it printed more than 16 MiB, and was stopped")

// Program is a program with its arguments, its folder, its whole environment and its stdin.
type Program struct {
	Args  []string
	Dir   string
	Env   []string
	Input string
}

// Run returns what the program printed, even if it failed. The error then ends with its last line of stderr.
func (p Program) Run(ctx context.Context) ([]byte, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stdout := &capped{limit: sources.MaxBytes, full: stop}
	stderr := &capped{limit: maxStderr, full: func() {}}
	cmd := exec.CommandContext(ctx, p.Args[0], p.Args[1:]...)
	cmd.Dir = p.Dir
	cmd.Env = p.Env
	cmd.WaitDelay = time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(p.Input), stdout, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("the program did not start: %w", err)
	}
	err := cmd.Wait()
	_ = cmd.Cancel() // ends any children that it left, and fails if there are none, as is usual
	switch {
	case stdout.over:
		return stdout.data, ErrFlood
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // a child held the pipe
		return stdout.data, nil
	}
	// A line that was cut could hold half a secret, which would not be found and removed.
	if words := bytes.TrimSpace(stderr.data); len(words) > 0 && !stderr.over {
		err = fmt.Errorf("%w: %s", err, words[bytes.LastIndexByte(words, '\n')+1:])
	}
	return stdout.data, fmt.Errorf("the program ended with %w", err)
}

// capped keeps the start of what is written, and calls full if there is more.
type capped struct {
	data  []byte
	limit int
	over  bool
	full  func()
}

func (c *capped) Write(p []byte) (int, error) {
	room := c.limit - len(c.data)
	c.data = append(c.data, p[:min(len(p), room)]...)
	if len(p) > room {
		c.over = true
		c.full()
	}
	return len(p), nil
}
