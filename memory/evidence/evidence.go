// Package evidence reads the sources of memories, for one caller at a time.
//
// Outside the desk and the mind it reads only on the caller's own side, so the
// agent can never have a host path read. Git never runs on the host over the agent's folders.
package evidence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory"
	"github.com/mull-agent/mull/sandbox"
)

// The places in which the source of a memory can lie.
const (
	inFolders = "home" // the desk or the mind, which the kernel can read for anyone
	onHost    = "host"
	inSandbox = "sandbox"
)

// sourceTimeout bounds the reading of one source.
const sourceTimeout = 20 * time.Second

// Worlds implements memory.Worlds for one home.
type Worlds struct {
	k       *kernel.Kernel
	box     sandbox.Sandbox
	mind    files.Folder
	fetches *Fetches
}

// New returns the worlds of a home. mind is the one that its blocks see, which may be another home's.
func New(k *kernel.Kernel, box sandbox.Sandbox, mind files.Folder, fetches *Fetches) *Worlds {
	return &Worlds{k: k, box: box, mind: mind, fetches: fetches}
}

// For implements memory.Worlds.
func (w *Worlds) For(by kernel.Caller, dir string, side call.Side) memory.World {
	return world{home: w, owner: by.Owner, dir: dir, side: side}
}

// world is a memory.World as one caller can see it.
type world struct {
	home *Worlds
	// owner is set for a caller on the host, and dir is the caller's working folder.
	owner bool
	dir   string
	// side reads where the caller is. Without one, only the desk and the mind can be read.
	side call.Side
}

// place is where the caller is.
func (w world) place() string {
	if w.owner {
		return onHost
	}
	return inSandbox
}

// mounts pairs each of the agent's folders with the path at which blocks see it.
func (w world) mounts() map[string]files.Folder {
	info := w.home.box.Info()
	return map[string]files.Folder{info.Desk: w.home.k.Desk, info.Mind: w.home.mind}
}

// Locate implements memory.World.
func (w world) Locate(written string) (name, place string) {
	if !filepath.IsAbs(written) {
		written = filepath.Join(w.dir, written)
	}
	spellings := []string{filepath.Clean(written)}
	if w.owner {
		if resolved, err := filepath.EvalSymlinks(written); err == nil {
			spellings = append(spellings, resolved)
		}
	}
	for _, spelling := range spellings {
		for boxPath, f := range w.mounts() {
			if w.owner && files.Within(spelling, string(f)) {
				return boxPath + strings.TrimPrefix(spelling, string(f)), inFolders
			}
			if files.Within(spelling, boxPath) {
				return spelling, inFolders
			}
		}
	}
	return spellings[0], w.place()
}

// File implements memory.World.
func (w world) File(ctx context.Context, place, name string) ([]byte, error) {
	for boxPath, f := range w.mounts() {
		if place != inFolders || !files.Within(name, boxPath) {
			continue
		}
		inside := path.Join(".", strings.TrimPrefix(name, boxPath))
		if f == w.home.mind && files.Within(inside, memory.Dir) {
			return nil, errors.New("a memory is not a source; " +
				"give that memory's own source, and link the two with derives-from")
		}
		return f.Read(inside, memory.MaxSource)
	}
	if place != w.place() || w.side == nil {
		return nil, memory.ErrElsewhere
	}
	// The empty line tells an empty file from a missing one. test -f keeps out pipes and devices, which never end.
	const script = `if test -f "$1"; then echo; cat -- "$1"; fi`
	data, err := w.output(ctx, "sh", "-c", script, "sh", name)
	if err == nil && len(data) == 0 {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return bytes.TrimPrefix(data, []byte("\n")), err
}

func (w world) output(ctx context.Context, argv ...string) ([]byte, error) {
	ctx, stop := context.WithTimeout(ctx, sourceTimeout)
	defer stop()
	out, err := w.side.Output(ctx, argv...)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(out, memory.MaxSource+1))
	if len(data) > memory.MaxSource {
		err = fmt.Errorf("%w (the limit is %d MiB)", files.ErrTooLarge, memory.MaxSource>>20)
	}
	return data, errors.Join(err, out.Close())
}

// Commit implements memory.World.
func (w world) Commit(ctx context.Context, place, repo, hash string) (string, error) {
	const longestHash = 64
	const script = `command -v git >/dev/null || { echo git is not installed >&2; exit 1; }; ` +
		`git -C "$1" rev-parse -q --verify "$2^{commit}" 2>/dev/null || true`
	argv := []string{"sh", "-c", script, "sh", repo, hash}
	var out []byte
	err := memory.ErrElsewhere
	switch {
	case w.side == nil:
	case place == w.place(), place == inFolders && !w.owner:
		out, err = w.output(ctx, argv...)
	case place == inFolders: // never on the host: a repository of the agent's can make git run anything
		out, err = w.inBox(ctx, argv)
	}
	full := strings.TrimSpace(string(out))
	if err == nil && (len(full) > longestHash || !strings.HasPrefix(full, strings.ToLower(hash))) {
		err = fmt.Errorf("commit %s in %s: %w", hash, repo, fs.ErrNotExist)
	}
	return full, err
}

// inBox runs a command in the sandbox, and returns the start of its output.
func (w world) inBox(ctx context.Context, argv []string) ([]byte, error) {
	quoted := make([]string, len(argv))
	for i, arg := range argv {
		quoted[i] = text.ShellQuote(arg)
	}
	var stdout strings.Builder
	script := "set -o pipefail; " + strings.Join(quoted, " ") + " | head -c 200"
	result, err := w.home.box.Run(ctx, sandbox.Command{Script: script, Timeout: sourceTimeout, Stdout: &stdout})
	if err == nil && result.Exit != 0 {
		err = errors.New("git cannot be run in the sandbox; `mull sandbox install git` adds it")
	}
	return []byte(stdout.String()), err
}

// Fetched implements memory.World.
func (w world) Fetched(u *url.URL) string { return w.home.fetches.check(u) }
