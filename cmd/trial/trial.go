// Package trial drives the real mull binary from outside, for the programs that
// measure it and try to break it.
//
// Each Mull has a home and a scripted model of its own, and signals only the
// process that it started. The programs run from a checkout, with Go on the PATH.
package trial

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

const module = "github.com/mull-agent/mull/"

// Setup is what every trial needs.
type Setup struct {
	// Binary is the mull to try.
	Binary string
	// Sandbox is its kind of sandbox.
	Sandbox string
	// Dir holds the trial's homes.
	Dir string
}

// Main parses the flags, builds mull unless one names it, and runs a trial. If
// that fails, its homes are kept and the process exits with 1.
func Main(run func(context.Context, Setup) error) {
	var s Setup
	flag.StringVar(&s.Binary, "mull", "", "the binary to try (default: build this checkout)")
	flag.StringVar(&s.Sandbox, "sandbox", "docker", "docker, bubblewrap or local")
	flag.Parse()
	if err := s.within(run); err != nil {
		fmt.Fprintf(os.Stderr, "FAILED: %v\nThe homes are kept in %s.\n", err, s.Dir)
		os.Exit(1)
	}
}

func (s *Setup) within(run func(context.Context, Setup) error) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if s.Dir, err = os.MkdirTemp("", "mull-trial-"); err != nil {
		return err
	}
	if s.Binary == "" {
		if s.Binary, err = Build(ctx, s.Dir); err != nil {
			return err
		}
	}
	if err := run(ctx, *s); err != nil {
		return err
	}
	return os.RemoveAll(s.Dir)
}

// Build builds this checkout as `make build` does, installs it in dir, and returns the binary.
//
// It is copied, as an installed program is. Linux may cache the linker's own file in pieces of megabytes,
// and counts all of a piece as resident in a process that touches any of it.
func Build(ctx context.Context, dir string) (string, error) {
	linked, binary := filepath.Join(dir, "linked"), filepath.Join(dir, "mull")
	if err := goTool(ctx, os.Stderr, "build", "-ldflags=-s -w", "-o", linked, module+"cmd/mull"); err != nil {
		return "", err
	}
	if out, err := exec.CommandContext(ctx, "install", linked, binary).CombinedOutput(); err != nil {
		return "", fmt.Errorf("installing %s: %w: %s", binary, err, out)
	}
	return binary, os.Remove(linked)
}

// Simulate runs tests of one of mull's packages, since only a test can have fake time.
func Simulate(ctx context.Context, out io.Writer, pkg, tests string, flags ...string) error {
	args := []string{"test", "-count=1", "-timeout=0", "-run", tests, module + pkg}
	return goTool(ctx, out, append(args, flags...)...)
}

func goTool(ctx context.Context, out io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), out, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	return nil
}

// patience is how long anything may take before it counts as a stall.
const patience = 2 * time.Minute

// Until waits for done to hold.
func Until(ctx context.Context, what string, done func() bool) error {
	for start := time.Now(); !done(); time.Sleep(2 * time.Millisecond) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if time.Since(start) > patience {
			return fmt.Errorf("waited %v for %s", patience, what)
		}
	}
	return nil
}

// Await waits for a value.
func Await[T any](ctx context.Context, what string, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(patience):
		err = fmt.Errorf("waited %v for %s", patience, what)
	}
	return value, err
}
