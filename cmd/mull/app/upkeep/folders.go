package upkeep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/sandbox"
)

// FollowFolders returns a sandbox that starts afresh when one of its folders has been replaced, as by
// a copy. A running one would go on seeing the old folder. It refuses to run commands once one of its
// mounts holds the keys of the shared home.
func FollowFolders(box sandbox.Sandbox, spec sandbox.Spec, shared home.Home) sandbox.Sandbox {
	return &followingBox{Sandbox: box, spec: spec, shared: shared, seen: map[string]fs.FileInfo{}}
}

type followingBox struct {
	sandbox.Sandbox
	spec   sandbox.Spec
	shared home.Home

	mu   sync.Mutex
	seen map[string]fs.FileInfo
}

func (b *followingBox) Run(ctx context.Context, c sandbox.Command) (sandbox.Result, error) {
	if err := b.follow(); err != nil {
		return sandbox.Result{}, err
	}
	return b.Sandbox.Run(ctx, c)
}

func (b *followingBox) Ready(ctx context.Context) error {
	if err := b.follow(); err != nil {
		return err
	}
	return b.Sandbox.Ready(ctx)
}

func (b *followingBox) Shell(ctx context.Context, in io.Reader, out io.Writer, o sandbox.ShellOptions) (int, error) {
	if err := b.follow(); err != nil {
		return 0, err
	}
	return b.Sandbox.Shell(ctx, in, out, o)
}

func (b *followingBox) follow() error {
	folders := []string{b.spec.Mind, b.spec.Desk, filepath.Join(b.spec.State, "home")}
	for _, folder := range folders {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return fmt.Errorf("making the sandbox's folders: %w", err)
		}
	}
	for _, mount := range b.spec.Mounts {
		if err := b.shared.LinksInto(mount.Host); err != nil {
			return errors.Join(err, b.Stop())
		}
		folders = append(folders, mount.Host)
	}
	if b.anyReplaced(folders) {
		return b.Stop()
	}
	return nil
}

func (b *followingBox) anyReplaced(folders []string) (replaced bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, folder := range folders {
		now, err := os.Stat(folder)
		if err != nil {
			continue // if it comes back, it is another folder
		}
		if before := b.seen[folder]; before != nil && !os.SameFile(before, now) {
			replaced = true
		}
		b.seen[folder] = now
	}
	return replaced
}
