package sandbox

import (
	"context"
	"io"
	"net"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/kernel"
)

// A Runner runs commands: a Sandbox, or a guest on a worker.
type Runner interface {
	Run(ctx context.Context, c Command) (Result, error)
	Info() Info
}

// Sandbox is what the rest of mull needs of a Box. Tests and private conversations supply their own.
type Sandbox interface {
	Runner
	Ready(ctx context.Context) error
	Stop() error
	Close() error
	Reset(ctx context.Context) error
	Install(ctx context.Context, packages []string, progress io.Writer) error
	Shell(ctx context.Context, in io.Reader, out io.Writer, opts ShellOptions) (exit int, err error)
}

// A Maker makes a sandbox, and starts nothing.
type Maker func(Spec, Host) Sandbox

// SpecOf describes the sandbox of a home, which also shows mounts.
func SpecOf(k *kernel.Kernel, mounts []Mount) Spec {
	cfg := k.Config()
	return Spec{
		Home: string(k.Home), Mind: string(k.Mind), Desk: string(k.Desk), State: k.Home.Path("sandbox"),
		Name: cfg.Name, Timezone: cfg.Location.String(), Config: cfg.Sandbox, Mounts: mounts,
	}
}

// HostOf returns a Host whose warnings show in the home's status. call serves the
// agent's mull commands, and http serves the guest's proxy port.
func HostOf(k *kernel.Kernel, call, http func(context.Context, net.Conn)) Host {
	return Host{Call: call, HTTP: http, Warn: func(warning string) { k.Log.Error(warning) }}
}

// Part closes the sandbox with the home, and warns if it cannot start or isolates nothing.
func Part(box Sandbox) kernel.Part {
	return kernel.Part{Name: "sandbox", Close: box.Close, Warnings: func() []string { return warnings(box.Info()) }}
}

func warnings(info Info) (all []string) {
	if info.Problem != "" {
		all = append(all, "commands cannot run: "+info.Problem)
	}
	if !info.Isolated {
		all = append(all, `the sandbox is "local", which isolates nothing: keys and approvals are not protected`)
	}
	return all
}

// Warm starts the sandbox with the daemon, so that the first block need not wait for it, and keeps
// trying, since Docker may start later. Without this part, the sandbox starts with its first block.
func Warm(k *kernel.Kernel, box Sandbox) kernel.Part {
	start := func(ctx context.Context) {
		for n := 0; ; n++ {
			err := box.Ready(ctx)
			if err == nil || ctx.Err() != nil {
				return
			}
			if n == 0 {
				k.Log.Info("commands cannot run: " + err.Error())
			}
			if !clock.Wait(ctx, k.Clock, clock.Backoff(firstRetry, longestRetry, n), nil) {
				return
			}
		}
	}
	return kernel.Part{Name: "warm sandbox", Run: []func(context.Context){start}}
}
