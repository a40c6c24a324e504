package worker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox"
)

// Lease is a guest on a worker, and the slot that it fills.
type Lease struct {
	*sandbox.Remote
	pool     *Pool
	worker   config.Worker
	launcher launcher
	release  func()
	// loss finds out, once, why the guest ended by itself.
	loss func() string
}

// start starts a guest. delayed hears what holds that up, and release is called when the lease is closed.
func (p *Pool) start(ctx context.Context, w config.Worker, delayed func(string), release func()) (*Lease, error) {
	defer delayed("")
	launcher, err := p.launcher(w)
	if err != nil {
		return nil, err
	}
	remote, err := p.connect(ctx, w, launcher, delayed)
	if err != nil {
		if ctx.Err() == nil {
			p.setProblem(w.Name, err.Error())
		}
		return nil, err
	}
	p.setProblem(w.Name, "")
	l := &Lease{Remote: remote, pool: p, worker: w, launcher: launcher, release: release}
	l.loss = sync.OnceValue(func() string {
		why := launcher.explain()
		if why == "" {
			why = remote.LastWords()
		}
		p.setProblem(w.Name, why)
		return why
	})
	return l, nil
}

func (p *Pool) connect(
	ctx context.Context, w config.Worker, launcher launcher, delayed func(string),
) (remote *sandbox.Remote, err error) {
	ctx, cancel := context.WithTimeout(ctx, w.StartTimeout.Duration)
	defer cancel()
	defer func() {
		if err != nil {
			p.k.Report(launcher.remove())
		}
	}()
	pipe, err := launcher.start(ctx, delayed)
	if err == nil {
		remote, err = sandbox.Connect(ctx, pipe, sandbox.SpecOf(p.k, nil), p.host, w.Silence.Duration)
	}
	switch {
	case err == nil:
		return remote, nil
	case errors.Is(err, sandbox.ErrVersion):
		return nil, fmt.Errorf("%w; put mull %s there, or for an image run `make image` again",
			err, kernel.Version().Version)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("no guest started within %s (%w); make room there, or raise start_timeout",
			w.StartTimeout.Duration, err)
	case pipe != nil:
		return nil, fmt.Errorf("no guest started (%w); it must run `mull guest` where there is bash, "+
			"ask for no password, and print nothing else on stdout", err)
	}
	return nil, err
}

// Worker is the name of the lease's worker.
func (l *Lease) Worker() string { return l.worker.Name }

// Loss says why the guest ended by itself, or is "" while it runs.
func (l *Lease) Loss() string {
	if l.Info().Running {
		return ""
	}
	return fmt.Sprintf("Worker %s was lost, with the job's files: %s.", l.worker.Name, l.loss())
}

// Close ends the guest, removes what it ran in, and frees its slot.
func (l *Lease) Close() error {
	defer l.release()
	return errors.Join(l.Remote.Close(), l.launcher.remove())
}

// Try starts a guest on a worker, beside its slots, and says what it runs on.
func (p *Pool) Try(ctx context.Context, w config.Worker, delayed func(string)) (system string, err error) {
	lease, err := p.start(ctx, w, delayed, func() {})
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, lease.Close()) }()
	said := sandbox.NewCapture(1 << 10)
	const script = `type tar >/dev/null && echo "$MACHTYPE"`
	err = lease.run(ctx, sandbox.Command{Script: script, Stdout: said})
	return text.Line(strings.TrimSpace(said.String()), 100), err
}

// run runs one of the kernel's own commands, and turns its failure into an error.
func (l *Lease) run(ctx context.Context, c sandbox.Command) error {
	c.Output = sandbox.NewCapture(2 << 10)
	c.Timeout = copyTimeout
	result, err := l.Run(ctx, c)
	switch {
	case err != nil:
		return err
	case result.TimedOut:
		return fmt.Errorf("it took over %s", copyTimeout)
	case result.Exit != 0:
		return fmt.Errorf("exit %d: %s", result.Exit, text.Line(c.Output.String(), 300))
	}
	return nil
}
