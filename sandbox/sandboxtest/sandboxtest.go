// Package sandboxtest gives tests a real sandbox that needs no registry.
package sandboxtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/need"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/bubblewrap"
	"github.com/mull-agent/mull/sandbox/docker"
	"github.com/mull-agent/mull/sandbox/guest"
	"github.com/mull-agent/mull/sandbox/local"
)

// Guest serves as the guest and exits, if the test binary was started as one.
// Call it first in TestMain.
func Guest() {
	if len(os.Args) != 2 || os.Args[1] != "guest" {
		return
	}
	if err := guest.Main(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	syscall.Exit(0) // os.Exit waits a second under the race detector
}

// Need skips the test unless this machine can run a sandbox of that kind.
func Need(t testing.TB, kind string) {
	t.Helper()
	switch kind {
	case "docker":
		if runtime.GOOS != "linux" {
			need.Skip(t, "Docker on Linux", fmt.Errorf("a %s test binary cannot be the guest", runtime.GOOS))
		}
		if err := docker.Check(t.Context()); err != nil {
			need.Skip(t, "Docker", err)
		}
	case "bubblewrap":
		bwrap := need.Program(t, "bwrap")
		probe := exec.Command(bwrap, "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true")
		if said, err := probe.CombinedOutput(); err != nil {
			need.Skip(t, "bubblewrap", fmt.Errorf("%w: %s", err, said))
		}
	default:
		need.Program(t, "bash")
	}
}

// Backends returns a fresh backend of each kind.
func Backends() map[string]sandbox.Backend {
	return map[string]sandbox.Backend{"docker": docker.New(), "bubblewrap": bubblewrap.New(), "local": local.New()}
}

// Spec describes a sandbox on image "host" in a temporary home, after calling Need.
func Spec(t testing.TB, kind string) sandbox.Spec {
	t.Helper()
	Need(t, kind)
	home := t.TempDir()
	return sandbox.Spec{
		Home: home, Mind: filepath.Join(home, "mind"), Desk: filepath.Join(home, "desk"),
		State: filepath.Join(home, "sandbox"),
		Config: config.Sandbox{
			Kind: kind, Image: "host", Network: "none", Timeout: config.Duration{Duration: 10 * time.Minute},
			MemoryMB: 2048, CPUs: 2, Processes: 512,
		},
	}
}

// New returns a Box that is closed when the test ends.
func New(t testing.TB, spec sandbox.Spec, host sandbox.Host) *sandbox.Box {
	box := sandbox.New(spec, host, Backends())
	t.Cleanup(func() {
		if err := box.Close(); err != nil {
			t.Errorf("closing the sandbox: %v", err)
		}
	})
	return box
}
