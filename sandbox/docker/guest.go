package docker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/sandbox"
)

// runGuest is run, with mounts among which is mull's own program. An engine in a virtual machine sees only
// some folders, and one outside mull's container sees none of that. Either must see the home,
// so if it refuses the program, it gets a copy from there.
func (e *engine) runGuest(
	ctx context.Context, l sandbox.Launch, config *container.Config, host *container.HostConfig, mounts []sandbox.Mount,
) (string, *sandbox.Pipe, error) {
	host.Mounts = binds(mounts)
	id, pipe, err := e.run(ctx, config, host, l.Warn)
	i := slices.IndexFunc(mounts, func(m sandbox.Mount) bool { return m.Path == sandbox.GuestPath })
	if err == nil || i < 0 || !strings.Contains(err.Error(), mounts[i].Host) {
		return id, pipe, err
	}
	copied, copyErr := copyGuest(mounts[i].Host, l.Spec.State)
	if copyErr != nil {
		return "", nil, fmt.Errorf("%w; nor could the program be copied to the home: %w", err, copyErr)
	}
	host.Mounts[i].Source = copied
	return e.run(ctx, config, host, l.Warn)
}

// copyGuest keeps a copy of the program in a folder, and returns its path.
// The copy has the program's time, by which an upgrade shows.
func copyGuest(program, dir string) (path string, err error) {
	const name = "guest"
	path = filepath.Join(dir, name)
	file, err := os.Open(program)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	want, err := file.Stat()
	if err != nil {
		return "", err
	}
	if have, err := os.Stat(path); err == nil && have.Size() == want.Size() && have.ModTime().Equal(want.ModTime()) {
		return path, nil
	}
	if err := files.Folder(dir).Write(name, file, 0o755); err != nil {
		return "", err
	}
	return path, os.Chtimes(path, want.ModTime(), want.ModTime())
}
