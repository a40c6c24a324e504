// Package bubblewrap runs the guest in Linux namespaces, with the machine's own
// programs read-only and no network. It does not bound memory, CPU or processes.
package bubblewrap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/internal/system"
)

type backend struct{}

// New returns the bubblewrap backend.
func New() sandbox.Backend { return backend{} }

func (backend) Isolated() bool { return true }

func (backend) Start(ctx context.Context, l sandbox.Launch) (*sandbox.Pipe, error) {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, errors.New("bubblewrap is not installed; on Linux, install the bubblewrap package")
	}
	programs, links, err := system.Programs(l.Spec.Home)
	if err != nil {
		return nil, err
	}
	args := []string{
		"--unshare-all", "--die-with-parent", "--new-session", "--as-pid-1", "--cap-drop", "ALL",
		"--hostname", "mull", "--proc", "/proc", "--dev", "/dev",
		"--tmpfs", "/tmp", "--dir", "/var/tmp", "--tmpfs", sandbox.RunPath,
	}
	if os.Getuid() == 0 {
		// Root may write to these even with no capabilities.
		args = append(args, "--ro-bind", "/proc/sys", "/proc/sys")
		args = append(args, "--ro-bind-try", "/proc/sysrq-trigger", "/proc/sysrq-trigger")
	}
	for _, link := range links {
		args = append(args, "--symlink", link.Target, link.Path)
	}
	args = append(args, binds(programs)...)
	// Many systems install bubblewrap and forbid it, which needs its own remedy.
	probe := exec.CommandContext(ctx, bwrap, append(slices.Clone(args), "/bin/sh", "-c", ":")...)
	probe.Env = []string{}
	said, err := probe.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("bubblewrap cannot make a sandbox (%w: %s); "+
			"allow unprivileged user namespaces, or use Docker", err, strings.TrimSpace(string(said)))
	}
	names, err := system.Names(l.Spec, os.Getuid(), os.Getgid())
	if err != nil {
		return nil, err
	}
	args = slices.Concat(args, binds(names), binds(l.Mounts), []string{sandbox.GuestPath, "guest"})
	pipe, err := system.Start(bwrap, args...)
	if err != nil {
		return nil, fmt.Errorf("starting bubblewrap: %w", err)
	}
	if len(l.Packages) > 0 {
		l.Warn("The added packages are missing, because bubblewrap uses this machine's own programs. " +
			"Use Docker to get them back.")
	}
	pipe.Image = "host"
	return pipe, nil
}

func binds(mounts []sandbox.Mount) (args []string) {
	for _, m := range mounts {
		option := "--bind"
		if m.ReadOnly {
			option = "--ro-bind"
		}
		args = append(args, option, m.Host, m.Path)
	}
	return args
}
