package program

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// exitGrace is how long a program has to end once it is asked to.
	exitGrace    = 2 * time.Second
	linesAMinute = 60
)

// OnHost launches a table's command as a process, with the daemon's environment and its key.
func OnHost(c config.Bridge, key string) Launch {
	return func(ctx context.Context, log func(string)) (io.ReadWriteCloser, error) {
		// Our own pipe, because exec closes its own before the last lines are read.
		stdout, childOut, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		ctx, stop := context.WithCancel(ctx)
		cmd := exec.CommandContext(ctx, c.Command[0], c.Command[1:]...)
		cmd.Stdout = childOut
		cmd.Stderr = &logger{log: log, lines: rate.NewLimiter(linesAMinute/60, linesAMinute)}
		cmd.WaitDelay = exitGrace
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
		if c.KeyEnv != "" {
			cmd.Env = append(cmd.Environ(), c.KeyEnv+"="+key)
		}
		stdin, err := cmd.StdinPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err = errors.Join(err, childOut.Close()); err != nil {
			stop()
			return nil, errors.Join(err, stdout.Close())
		}
		p := &process{ReadCloser: stdout, Writer: stdin, stop: stop, exit: make(chan error, 1)}
		go func() {
			err := cmd.Wait()
			// Its children would keep the pipe open and take messages. Kill fails if there are none, as is usual.
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			p.exit <- err
		}()
		return p, nil
	}
}

type process struct {
	io.ReadCloser
	io.Writer
	stop context.CancelFunc
	exit chan error
}

func (p *process) Close() error {
	p.stop()
	return errors.Join(<-p.exit, p.ReadCloser.Close())
}

// logger passes on whole lines of stderr, so that a secret is never cut in two before it is removed.
type logger struct {
	log   func(string)
	rest  string
	lines *rate.Limiter
}

func (l *logger) Write(p []byte) (int, error) {
	const longest = 16 << 10
	lines := strings.Split(l.rest+string(p), "\n")
	l.rest = lines[len(lines)-1]
	if len(l.rest) > longest {
		l.rest = ""
	}
	for _, line := range lines[:len(lines)-1] {
		if l.lines.Allow() {
			l.log(text.Harmless(line))
		}
	}
	return len(p), nil
}
