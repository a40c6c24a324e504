// Package home finds a home, and decides which process serves it.
//
// One process at a time holds a home's lock. It alone opens the stream, and it
// serves every other process through the home's socket. A lock ends with its
// process, however that ends.
package home

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Home is the absolute path of a home.
type Home string

// Find returns the home that a flag names, or else $MULL_HOME, or else ~/.mull.
func Find(flag string, getenv func(string) string) (Home, error) {
	path := flag
	if path == "" {
		path = getenv("MULL_HOME")
	}
	// A shell leaves the tilde alone in --home=~/ada, as does a service file.
	if rest, tilde := strings.CutPrefix(cmp.Or(path, "~/.mull"), "~/"); tilde {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w; name a home with --home or MULL_HOME", err)
		}
		path = filepath.Join(user, rest)
	}
	path, err := filepath.Abs(path)
	if resolved, missing := filepath.EvalSymlinks(path); missing == nil {
		path = resolved
	}
	return Home(path), err
}

// Path is a file or folder in the home.
func (h Home) Path(name string) string { return filepath.Join(string(h), name) }

// PrivateFolder is where a person's private home lies within a shared one.
func PrivateFolder(person string) string { return "private/" + person }

// Private returns a person's private home.
func (h Home) Private(person string) Home { return Home(h.Path(PrivateFolder(person))) }

// ID tells this home from others without giving away its path.
func (h Home) ID() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(h)))[:16] }

// The locks of a home.
const (
	// Stream is held by whichever process has the stream open.
	Stream = "stream.lock"
	// Daemon is held by `mull run`, so that a second one is told apart from a brief command.
	Daemon = "daemon.lock"
)

// ErrLocked means that another process holds the lock.
var ErrLocked = errors.New("the lock is held")

// Lock takes a lock without waiting. Closing the file releases it.
func (h Home) Lock(name string) (*os.File, error) {
	f, err := os.OpenFile(h.Path(name), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = ErrLocked
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// socket is in the home, unless that would be too long a name for one.
func (h Home) socket() (string, error) {
	const longest = 100
	if path := h.Path("mull.sock"); len(path) <= longest {
		return path, nil
	}
	dir := fmt.Sprintf("/tmp/mull-%d", os.Getuid())
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || int(stat.Uid) != os.Getuid() || info.Mode() != os.ModeDir|0o700 {
		return "", fmt.Errorf("%s is not a private folder of yours; remove it, or use a home with a shorter path", dir)
	}
	return filepath.Join(dir, h.ID()), nil
}

// Listen opens the socket, for the holder of the Stream lock.
func (h Home) Listen(ctx context.Context) (net.Listener, error) {
	path, err := h.socket()
	if err != nil {
		return nil, err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	return new(net.ListenConfig).Listen(ctx, "unix", path)
}

// Dial connects to whichever process serves the home.
func (h Home) Dial(ctx context.Context) (net.Conn, error) {
	path, err := h.socket()
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "unix", path)
}

// Apart follows the links in a folder's path. It refuses one that overlaps the
// home, which holds the keys and changes with every event, or what the home links to.
func (h Home) Apart(dir string) (string, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	home, err := filepath.EvalSymlinks(string(h))
	if err != nil {
		return "", err
	}
	if within(dir, home) || within(home, dir) {
		return "", fmt.Errorf("%s overlaps mull's home, which holds its keys; choose a folder beside it", dir)
	}
	if err := h.LinksInto(dir); err != nil {
		return "", err
	}
	return dir, nil
}

// LinksInto refuses a folder that overlaps something to which the home links, such as its secrets.env.
func (h Home) LinksInto(dir string) error {
	entries, err := os.ReadDir(string(h))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		// Blocks see the mind and the desk anyway.
		if entry.Type() != os.ModeSymlink || entry.Name() == "mind" || entry.Name() == "desk" {
			continue
		}
		target, missing := filepath.EvalSymlinks(h.Path(entry.Name()))
		if missing == nil && (within(target, dir) || within(dir, target)) {
			return fmt.Errorf("%s overlaps %s, to which the home's %s links; move that, or choose another folder",
				dir, target, entry.Name())
		}
	}
	return nil
}

// OutOfReach refuses a file of the home that is a link into a folder that blocks can read.
func (h Home) OutOfReach(name string) error {
	target, missing := filepath.EvalSymlinks(h.Path(name))
	for _, folder := range []string{"mind", "desk", "sandbox"} {
		if missing == nil && within(target, h.Path(folder)) {
			return fmt.Errorf("%s links into %s/, which the agent can read and change; move it out", name, folder)
		}
	}
	return nil
}

// within compares files and not names, since some file systems ignore case.
func within(inner, outer string) bool {
	want, err := os.Stat(outer)
	if err != nil {
		return false
	}
	for ; ; inner = filepath.Dir(inner) {
		if info, err := os.Stat(inner); err == nil && os.SameFile(info, want) {
			return true
		}
		if inner == filepath.Dir(inner) {
			return false
		}
	}
}
