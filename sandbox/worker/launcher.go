package worker

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/internal/system"
)

// askTimeout bounds each short call of ssh or kubectl.
const askTimeout = time.Minute

// guestUser is the user and the group of a job in a container.
const guestUser = 1000

// A launcher starts one guest, in one of the three ways that a worker can be reached.
type launcher interface {
	// start returns the pipe to a new guest. delayed hears what it is waiting for.
	start(ctx context.Context, delayed func(string)) (*sandbox.Pipe, error)
	// explain says why the guest ended, or "" if nothing more is known than its pipe shows.
	explain() string
	// remove removes what start made, once the pipe is closed.
	remove() error
	// sweep removes what earlier processes of this home left.
	sweep(ctx context.Context) error
}

func (p *Pool) launcher(w config.Worker) (launcher, error) {
	base := command{argv: w.Command, env: p.environment(w)}
	if len(w.Command) > 0 {
		return base, nil
	}
	labels, err := p.labels()
	if err != nil {
		return nil, err
	}
	if w.Kubernetes != nil {
		return newPod(base, w, labels), nil
	}
	return newMachine(base, w, labels), nil
}

func (p *Pool) sweep(ctx context.Context) {
	var sweeps sync.WaitGroup
	for _, w := range p.k.Config().Workers {
		sweeps.Go(func() {
			launcher, err := p.launcher(w)
			if err == nil {
				err = launcher.sweep(ctx)
			}
			if err != nil && ctx.Err() == nil {
				p.setProblem(w.Name, "could not look for leftovers: "+err.Error())
			}
		})
	}
	sweeps.Wait()
}

// environment is what a worker's programs get of mull's: what they need to find their own settings and
// logins, and the variables that the owner lists. A key of mull's is left out under any name.
func (p *Pool) environment(w config.Worker) (env []string) {
	usual := []string{
		"PATH", "HOME", "USER", "LOGNAME", "LANG", "TMPDIR", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME",
		"SSH_AUTH_SOCK", "KUBECONFIG", "SLURM_CONF", "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG",
		"http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
	}
	secret := kernel.SecretNames(p.k.Config())
	for _, name := range slices.Concat(usual, w.Variables) {
		value := p.k.Getenv(name)
		if value != "" && !slices.Contains(secret, name) && p.k.Scrub(value) == value {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// The labels on a job's container or pod.
const (
	homeLabel    = "mull.jobs"
	processLabel = "mull.process"
)

// labels tell this home's jobs from those of all others, and this process's from leftovers.
type labels struct{ home, process string }

// labelsOf keeps the home's label in a file. Its path would not do, since two machines can have the same.
func labelsOf(h home.Home) func() (labels, error) {
	var mu sync.Mutex
	path, process := h.Path("sandbox/worker-label"), randomName()
	return func() (labels, error) {
		mu.Lock()
		defer mu.Unlock()
		label, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			label = []byte(randomName())
			if err = os.MkdirAll(h.Path("sandbox"), 0o700); err == nil {
				err = files.Write(path, label, 0o600)
			}
		}
		return labels{home: strings.TrimSpace(string(label)), process: process}, err
	}
}

func randomName() string { return strings.ToLower(rand.Text()[:16]) }

// command is the launcher of a plain command, which leaves nothing behind. The other two are built on it.
type command struct{ argv, env []string }

func (c command) with(args ...string) command { return command{slices.Concat(c.argv, args), c.env} }

func (c command) start(context.Context, func(string)) (*sandbox.Pipe, error) {
	pipe, err := system.StartWith(c.env, c.argv[0], c.argv[1:]...)
	if err != nil {
		return nil, fmt.Errorf("%w; install it on mull's machine, or correct the [[worker]]", err)
	}
	return pipe, nil
}

func (command) explain() string { return "" }

func (command) remove() error { return nil }

func (command) sweep(context.Context) error { return nil }

// output runs the command to its end, and returns its stdout. An error is in the program's own words.
func (c command) output(ctx context.Context, stdin []byte) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	stdout, stderr := sandbox.NewCapture(1<<20), sandbox.NewCapture(2<<10)
	cmd := exec.CommandContext(ctx, c.argv[0], c.argv[1:]...)
	cmd.Env = append([]string{}, c.env...) // with nil, it would inherit mull's
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), stdout, stderr
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) { // ssh's shared connection may keep stderr open
		return stdout.String(), nil
	}
	if said := text.Line(stderr.String(), 400); said != "" {
		err = errors.New(said)
	}
	return "", fmt.Errorf("%s: %w", c.argv[0], err)
}
