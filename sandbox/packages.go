package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox/internal/wire"
)

const (
	packageFile    = "packages.txt"
	maxPackages    = 500
	installTimeout = 30 * time.Minute
)

// Pattern-Only stops apt from reading a name such as "g++" as a regular expression.
const installScript = `exec 2>&1
command -v apt-get >/dev/null || {
	echo "This image has no apt-get; set [sandbox] image to a Debian or Ubuntu one."
	exit 1
}
export DEBIAN_FRONTEND=noninteractive
apt-get -q update &&
apt-get -q install -y --no-install-recommends -o APT::Cmd::Pattern-Only=true -o Dpkg::Use-Pty=0 -- %s &&
apt-get clean`

// packages lists the packages that were added to this sandbox.
func (b *Box) packages() ([]string, error) {
	path := filepath.Join(b.spec.State, packageFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	packages, err := checkPackages(strings.Fields(text.Decode(data)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return packages, nil
}

// checkPackages checks names, and returns them sorted and without repeats.
func checkPackages(names []string) ([]string, error) {
	for _, name := range names {
		if !isPackageName(name) {
			return nil, fmt.Errorf("%q is not a Debian package name; use one such as jq or python3-yaml",
				text.Line(name, 60))
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > maxPackages {
		return nil, fmt.Errorf("a sandbox can have at most %d added packages; `mull sandbox reset` removes them",
			maxPackages)
	}
	return names, nil
}

func isPackageName(name string) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyz0123456789"
	const shortest, longest = 2, 100
	if len(name) < shortest || len(name) > longest || strings.Trim(name, alphanumeric+"+-.") != "" {
		return false
	}
	// To apt, a name that ends in "-" is a package to remove.
	return strings.Contains(alphanumeric, name[:1]) && !strings.HasSuffix(name, "-")
}

// Install adds Debian packages that last across restarts, and writes apt's output to progress.
// Later commands run in a new guest that has them. The old guest, with its
// background processes, ends when its last command does.
func (b *Box) Install(ctx context.Context, packages []string, progress io.Writer) error {
	if len(packages) == 0 {
		return errors.New("name at least one package, as in `mull sandbox install jq`")
	}
	if _, err := checkPackages(packages); err != nil {
		return err
	}
	return b.change(ctx, func(ctx context.Context) error {
		if err := b.Ready(ctx); err != nil {
			return err
		}
		kind := b.Info().Kind
		installer, ok := b.backends[kind].(Installer)
		if !ok {
			return fmt.Errorf("the %s sandbox uses this machine's own programs, so it cannot add packages; "+
				"the owner can install them on the machine, or use Docker with a Debian image", kind)
		}
		l, err := b.launch(true)
		if err != nil {
			return err
		}
		have := l.Packages
		if l.Packages, err = checkPackages(slices.Concat(have, packages)); err != nil {
			return err
		}
		l.progress = cmp.Or(progress, io.Discard)
		if err := installer.Install(ctx, l, have); err != nil {
			return err
		}
		return b.exclusively(ctx, func(context.Context) error { return b.switchTo(l.Packages) })
	})
}

// change runs one Install or Reset at a time, and ends it if the Box closes.
func (b *Box) change(ctx context.Context, do func(context.Context) error) error {
	select {
	case b.changing <- struct{}{}:
		defer func() { <-b.changing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if b.ctx.Err() != nil {
		return ErrClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.ctx, cancel)()
	return do(ctx)
}

// switchTo records the package list and retires the current guest.
func (b *Box) switchTo(packages []string) error {
	list := strings.Join(packages, "\n") + "\n"
	if err := files.Write(filepath.Join(b.spec.State, packageFile), []byte(list), 0o644); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if old := b.current; old != nil {
		b.current = nil
		b.endIfRetired(old)
	}
	return nil
}

// Provision installs Packages through a guest that runs as root, then calls save
// while that guest still runs. It closes the pipe.
func (l Launch) Provision(ctx context.Context, p *Pipe, save func() error) (err error) {
	// Install scripts get the proxy, and no way to call mull.
	setup := wire.Setup{Dir: "/", Run: RunPath, Env: []string{"HOME=/root", "LANG=C.UTF-8"}}
	guest, err := connect(ctx, p, setup, Host{HTTP: l.http})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, guest.close()) }()
	log := NewCapture(8 << 10)
	script := fmt.Sprintf(installScript, strings.Join(l.Packages, " "))
	output := io.MultiWriter(log, l.progress)
	result, err := guest.run(ctx, Command{Script: script, Timeout: installTimeout, Stdout: output})
	switch {
	case err != nil:
		return err
	case result.TimedOut:
		return fmt.Errorf("installing took over %v, and nothing was changed; try fewer packages at once",
			installTimeout)
	case result.Exit != 0:
		said := strings.TrimSpace(log.String())
		lastLine := said[strings.LastIndexByte(said, '\n')+1:]
		return fmt.Errorf("installing failed (%s), and nothing was changed; "+
			"check the names, and that [sandbox] network lets apt reach its mirror", text.Line(lastLine, longestQuote))
	}
	return save()
}

// Reset ends the guest, and discards the added packages and the blocks' HOME.
// The mind and the desk stay.
func (b *Box) Reset(ctx context.Context) error {
	return b.change(ctx, func(ctx context.Context) error { return b.exclusively(ctx, b.reset) })
}

func (b *Box) reset(ctx context.Context) error {
	if err := b.stopGuests(); err != nil {
		return err
	}
	state, err := os.OpenRoot(b.spec.State)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = state.Stat(packageFile)
	hadPackages := err == nil
	err = errors.Join(state.RemoveAll(packageFile), removeTree(state, "home"), state.Close()) // remove all that can be
	if err != nil {
		return fmt.Errorf("resetting the sandbox: %w", err)
	}
	if !hadPackages {
		return nil
	}
	for _, kind := range b.kinds() {
		if installer, ok := b.backends[kind].(Installer); ok {
			if err := installer.Reset(ctx, Launch{Spec: b.spec, Warn: b.warn}); err != nil {
				b.warn("The sandbox was reset, but its old image still takes up space: " + err.Error())
			}
		}
	}
	return nil
}

// removeTree also removes read-only folders, such as Go's module cache.
func removeTree(root *os.Root, name string) error {
	if root.RemoveAll(name) == nil {
		return nil
	}
	err := fs.WalkDir(root.FS(), name, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			return root.Chmod(path, 0o700)
		}
		return err
	})
	return errors.Join(err, root.RemoveAll(name))
}
