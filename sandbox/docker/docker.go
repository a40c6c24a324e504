// Package docker runs the guest as PID 1 of a container that has no network, no
// capabilities, and limits on memory, CPU and processes.
//
// A container ends when its kernel does, however that happens. Containers and
// images carry their home's label, and those of other homes are never touched.
package docker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/internal/system"
)

// HomeLabel holds Spec.ID on a sandbox's containers and images.
const HomeLabel = "mull.home"

const (
	ownerLabel    = "mull.owner" // tells this backend's containers from leftovers
	startTimeout  = 2 * time.Minute
	removeTimeout = 30 * time.Second
)

type backend struct {
	owner      string
	pullFailed atomic.Bool // so that a restart does not wait for the registry again
}

// New returns the Docker backend, which is also a sandbox.Installer. Boxes of one
// home must share it, since a start removes the home's containers that another backend made.
func New() sandbox.Backend { return &backend{owner: rand.Text()} }

func (*backend) Isolated() bool { return true }

func (b *backend) Start(ctx context.Context, l sandbox.Launch) (*sandbox.Pipe, error) {
	e, err := dial(ctx, b.owner)
	if err != nil {
		return nil, err
	}
	// Removal is slow, and nothing depends on it.
	var sweeping sync.WaitGroup
	sweeping.Go(func() {
		if err := e.sweep(ctx, l.Spec); err != nil {
			l.Warn("Could not remove this home's old containers: " + err.Error())
		}
	})
	release := func() error {
		sweeping.Wait()
		return e.Close()
	}
	pipe, err := b.start(ctx, e, l)
	if err != nil {
		return nil, errors.Join(err, release())
	}
	stop := pipe.Close
	pipe.Close = sync.OnceValue(func() error { return errors.Join(stop(), release()) })
	return pipe, nil
}

func (b *backend) start(ctx context.Context, e *engine, l sandbox.Launch) (*sandbox.Pipe, error) {
	base, err := b.baseImage(ctx, e, l)
	if err != nil {
		return nil, err
	}
	image := e.withPackages(ctx, base, l)
	config, host := e.settings(l, image)
	uid, gid := os.Getuid(), os.Getgid()
	if e.rootless {
		uid, gid = 0, 0 // which the engine maps to the owner
	}
	config.User = fmt.Sprintf("%d:%d", uid, gid)
	host.CapDrop = []string{"ALL"}
	names, err := system.Names(l.Spec, uid, gid)
	if err != nil {
		return nil, err
	}
	_, pipe, err := e.runGuest(ctx, l, config, host, slices.Concat(base.mounts, names, l.Mounts))
	if err != nil {
		return nil, err
	}
	pipe.Image = base.name
	return pipe, nil
}

// settings are what the containers for blocks and for installing have in common.
func (e *engine) settings(l sandbox.Launch, image string) (*container.Config, *container.HostConfig) {
	config := &container.Config{
		Image: image, Hostname: "mull", WorkingDir: "/",
		Entrypoint:  []string{sandbox.GuestPath, "guest"},
		Labels:      map[string]string{HomeLabel: l.Spec.ID(), ownerLabel: e.owner},
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		// StdinOnce closes the guest's stdin when the kernel's connection breaks.
		OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
	}
	host := &container.HostConfig{
		NetworkMode: "none", AutoRemove: true, Init: new(false),
		LogConfig:   container.LogConfig{Type: "none"}, // or all that crosses the pipe is kept on disk
		SecurityOpt: []string{"no-new-privileges"},
		Tmpfs:       map[string]string{sandbox.RunPath: "mode=1777,size=1m"},
		Resources:   e.limits(l),
	}
	if e.has("selinux") {
		// The alternative is to relabel the mounts, which may include /usr.
		host.SecurityOpt = append(host.SecurityOpt, "label=disable")
	}
	return config, host
}

func (e *engine) limits(l sandbox.Launch) (r container.Resources) {
	c := l.Spec.Config
	var missing []string
	if e.info.MemoryLimit {
		r.Memory = c.MemoryMB << 20
		if e.info.SwapLimit {
			r.MemorySwap = r.Memory
		} else {
			missing = append(missing, "swap")
		}
	} else {
		missing = append(missing, "memory")
	}
	if e.info.CPUCfsQuota {
		cpus := min(c.CPUs, float64(e.info.NCPU)) // Docker refuses more than the machine has
		r.NanoCPUs = int64(cpus * 1e9)
	} else {
		missing = append(missing, "CPU")
	}
	if e.info.PidsLimit {
		r.PidsLimit = new(c.Processes)
	} else {
		missing = append(missing, "processes")
	}
	if len(missing) > 0 {
		l.Warn("This Docker engine cannot limit the sandbox's " + strings.Join(missing, ", ") +
			". Enable those cgroup controllers for it.")
	}
	return r
}

func binds(mounts []sandbox.Mount) (all []mount.Mount) {
	for _, m := range mounts {
		all = append(all, mount.Mount{Type: mount.TypeBind, Source: m.Host, Target: m.Path, ReadOnly: m.ReadOnly})
	}
	return all
}

// run starts a container, and returns its id and the pipe to it.
func (e *engine) run(
	ctx context.Context, config *container.Config, host *container.HostConfig, warn func(string),
) (string, *sandbox.Pipe, error) {
	// A cancelled request can still create a container, whose id nobody would know.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), startTimeout)
	defer cancel()
	created, err := e.ContainerCreate(ctx, config, host, nil, nil, "")
	if err != nil {
		return "", nil, fmt.Errorf("cannot create the sandbox's container (%w); "+
			"check [sandbox], and that the Docker engine can see this machine's files", err)
	}
	id := created.ID
	for _, warning := range created.Warnings {
		warn("Docker says: " + warning)
	}
	everything := container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true}
	attached, err := e.ContainerAttach(ctx, id, everything)
	if err != nil {
		// Podman sets a container up as it is attached to. The client
		// drops the reason why that failed, and a start gives it again.
		err = cmp.Or(e.ContainerStart(ctx, id, container.StartOptions{}), err)
		err = fmt.Errorf("cannot attach to the sandbox's container (%w); check [sandbox], or restart Docker", err)
		return "", nil, errors.Join(err, e.remove(id))
	}
	if err := e.ContainerStart(ctx, id, container.StartOptions{}); err != nil {
		attached.Close()
		err = fmt.Errorf("cannot start the sandbox's container (%w); "+
			"check [sandbox], and use a static mull from `make build`", err)
		return "", nil, errors.Join(err, e.remove(id))
	}
	stdout, demultiplexed := io.Pipe()
	stderr := sandbox.NewCapture(4 << 10)
	go func() {
		_, err := stdcopy.StdCopy(demultiplexed, stderr, attached.Reader)
		demultiplexed.CloseWithError(err)
	}()
	stop := sync.OnceValue(func() error {
		attached.Close()
		return errors.Join(stdout.Close(), e.remove(id))
	})
	return id, &sandbox.Pipe{Stdout: stdout, Stdin: attached.Conn, Stderr: stderr, Close: stop}, nil
}

// remove kills a container and waits until it is gone.
func (e *engine) remove(id string) error {
	ctx, cancel := context.WithTimeout(context.Background(), removeTimeout)
	defer cancel()
	err := e.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
	for isEnding(err) {
		time.Sleep(10 * time.Millisecond)
		err = e.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
	}
	if err != nil && !cerrdefs.IsNotFound(err) {
		return fmt.Errorf("removing container %.12s: %w", id, err)
	}
	return nil
}

// isEnding reports whether a removal failed because the container was going by itself, as Docker and Podman each say it.
func isEnding(err error) bool {
	return cerrdefs.IsConflict(err) || err != nil && strings.Contains(err.Error(), "container state improper")
}

// sweep removes what earlier kernels of this home left behind.
func (e *engine) sweep(ctx context.Context, spec sandbox.Spec) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
	defer cancel()
	found, err := e.ContainerList(ctx, container.ListOptions{All: true, Filters: ofHome(spec)})
	for _, c := range found {
		if c.Labels[ownerLabel] != e.owner {
			err = errors.Join(err, e.remove(c.ID))
		}
	}
	return err
}

func ofHome(spec sandbox.Spec) filters.Args {
	return filters.NewArgs(filters.Arg("label", HomeLabel+"="+spec.ID()))
}
