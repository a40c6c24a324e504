// Package evidence reads the sources of memories, for one caller at a time.
//
// Outside the desk and the mind it reads only on the caller's own side, so the
// agent can never have a host path read. Git never runs on the host over the agent's folders.
package evidence

import (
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

	"mvdan.cc/sh/v3/syntax"

	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/files"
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

// Box is the sandbox.
type Box interface {
	Info() sandbox.Info
	Run(ctx context.Context, c sandbox.Command) (sandbox.Result, error)
}

// World is a memory.World as one caller can see it.
type World struct {
	Desk, Mind files.Folder
	Box        Box
	Fetches    *Fetches

	// Owner is set for a caller on the host, and Dir is the caller's working folder.
	Owner bool
	Dir   string
	// Side reads where the caller is. Without one, only the desk and the mind can be read.
	Side call.Side
}

// place is where the caller is.
func (w World) place() string {
	if w.Owner {
		return onHost
	}
	return inSandbox
}

// mounts pairs each of the agent's folders with the path at which blocks see it.
func (w World) mounts() map[string]files.Folder {
	info := w.Box.Info()
	return map[string]files.Folder{info.Desk: w.Desk, info.Mind: w.Mind}
}

// Locate implements memory.World.
func (w World) Locate(written string) (name, place string) {
	if !filepath.IsAbs(written) {
		written = filepath.Join(w.Dir, written)
	}
	spellings := []string{filepath.Clean(written)}
	if w.Owner {
		if resolved, err := filepath.EvalSymlinks(written); err == nil {
			spellings = append(spellings, resolved)
		}
	}
	for _, spelling := range spellings {
		for seen, f := range w.mounts() {
			if w.Owner && files.Within(spelling, string(f)) {
				return seen + strings.TrimPrefix(spelling, string(f)), inFolders
			}
			if files.Within(spelling, seen) {
				return spelling, inFolders
			}
		}
	}
	return spellings[0], w.place()
}

// File implements memory.World.
func (w World) File(ctx context.Context, place, name string) ([]byte, error) {
	for seen, f := range w.mounts() {
		if place != inFolders || !files.Within(name, seen) {
			continue
		}
		inside := path.Join(".", strings.TrimPrefix(name, seen))
		if f == w.Mind && files.Within(inside, memory.Dir) {
			return nil, errors.New("a memory is not a source; give that memory's own source, and link the two with derives-from")
		}
		return f.Read(inside, memory.MaxSource)
	}
	if place != w.place() || w.Side == nil {
		return nil, memory.ErrElsewhere
	}
	// The empty line tells an empty file from none. A pipe or a device would never end.
	const script = `if test -f "$1"; then echo; cat -- "$1"; fi`
	data, err := w.output(ctx, "sh", "-c", script, "sh", name)
	if err == nil && len(data) == 0 {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return data[min(len(data), 1):], err
}

func (w World) output(ctx context.Context, argv ...string) ([]byte, error) {
	ctx, stop := context.WithTimeout(ctx, sourceTimeout)
	defer stop()
	out, err := w.Side.Output(ctx, argv...)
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
func (w World) Commit(ctx context.Context, place, repo, hash string) (string, error) {
	const script = `command -v git >/dev/null || { echo git is not installed >&2; exit 1; }; git -C "$1" rev-parse -q --verify "$2^{commit}" 2>/dev/null || true`
	argv := []string{"sh", "-c", script, "sh", repo, hash}
	var out []byte
	err := memory.ErrElsewhere
	switch {
	case w.Side == nil:
	case place == w.place(), place == inFolders && !w.Owner:
		out, err = w.output(ctx, argv...)
	case place == inFolders: // a repository of the agent's can make git run anything
		out, err = w.inBox(ctx, argv)
	}
	full := strings.TrimSpace(string(out))
	if err == nil && (len(full) > 64 || !strings.HasPrefix(full, strings.ToLower(hash))) {
		err = fmt.Errorf("commit %s in %s: %w", hash, repo, fs.ErrNotExist)
	}
	return full, err
}

func (w World) inBox(ctx context.Context, argv []string) (out []byte, err error) {
	for i := range argv {
		if argv[i], err = syntax.Quote(argv[i], syntax.LangBash); err != nil {
			return nil, err
		}
	}
	var stdout strings.Builder
	script := "set -o pipefail; " + strings.Join(argv, " ") + " | head -c 200"
	result, err := w.Box.Run(ctx, sandbox.Command{Script: script, Timeout: sourceTimeout, Stdout: &stdout})
	if err == nil && result.Exit != 0 {
		err = errors.New("git cannot be run in the sandbox; `mull sandbox install git` adds it")
	}
	return []byte(stdout.String()), err
}

// Fetched implements memory.World.
func (w World) Fetched(u *url.URL) string { return w.Fetches.check(u) }
