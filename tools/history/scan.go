package history

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/mull-agent/mull/internal/files"
)

const (
	maxFile  = 1 << 20
	maxDepth = 16
	// Each top-level folder has limits of its own, so that a project cannot crowd out the memories.
	maxFiles = 50_000
	maxBytes = 64 << 20
	// maxLeftOut is how many of the files that were left out are warned of.
	maxLeftOut = 5
	// coarsestTick is the least precision that any file system's times have.
	coarsestTick = 2 * time.Second
)

// Ignored reports whether a path is scratch or somebody else's bookkeeping, and so never recorded.
func Ignored(name string) bool {
	base := path.Base(name)
	return slices.Contains([]string{".git", "node_modules", "__pycache__", ".venv", ".DS_Store"}, base) ||
		strings.HasPrefix(base, ".mull-") || strings.HasPrefix(base, ".#") ||
		strings.HasSuffix(base, "~") || strings.HasSuffix(base, ".swp")
}

// Own lists what makes the agent, by top-level name. In every bound it comes before the rest
// of the mind, which counts as projects.
func Own() []string { return []string{"persona.md", "thinkers", "tools", "skills", "memory"} }

// Defines reports whether a path is in Own.
func Defines(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return slices.Contains(Own(), top)
}

// ownFirst sorts what defines the agent before the rest.
func ownFirst(a, b string) int {
	switch {
	case Defines(a) == Defines(b):
		return 0
	case Defines(a):
		return -1
	}
	return 1
}

// stat is what lets a scan skip a file that has not changed.
type stat struct {
	size     int64
	modified time.Time
	mode     fs.FileMode
	version  version
}

type usage struct{ files, bytes int64 }

type scanner struct {
	h     *History
	root  *os.Root
	found tree
	used  map[string]usage  // by section
	left  map[string]string // why each was left out
	// unfollowed holds the files and folders that are there, but were not looked at.
	unfollowed map[string]bool
}

// scan returns the mind's files, and stores their contents.
func (h *History) scan() (tree, error) {
	s := scanner{h: h, found: tree{}, used: map[string]usage{}, left: map[string]string{}}
	s.unfollowed = map[string]bool{}
	err := h.k.Mind.Do(func(root *os.Root) error {
		s.root = root
		return s.visitFolder(".")
	})
	maps.DeleteFunc(h.seen, func(name string, _ stat) bool { return !s.found[name].exists() })
	h.leftOut.Store(&s.left)
	h.unfollowed = s.unfollowed
	h.used = s.used
	// What is no longer followed has not been deleted, so it stays as it was last recorded.
	for name, v := range h.files {
		if !h.follows(name) {
			s.found[name] = v
		}
	}
	return s.found, err
}

// follows reports whether the last scan would have noticed a change to a file.
func (h *History) follows(name string) bool {
	for ; ; name = path.Dir(name) {
		if h.unfollowed[name] {
			return false
		}
		if name == "." {
			return true
		}
	}
}

// WouldRecord returns nil if writing size bytes to a file would be recorded, and so could be
// undone. Otherwise it says why not. It goes by the last scan, so call Record first.
func (h *History) WouldRecord(name string, size int) error {
	if err := h.lock(); err != nil {
		return err
	}
	defer h.mu.Unlock()
	var why string
	err := h.k.Mind.Do(func(root *os.Root) error {
		why = h.whyLeftOut(root, name, int64(size))
		return nil
	})
	if err != nil || why == "" {
		return err
	}
	return fmt.Errorf("an edit to %s could not be undone, since the history leaves it out: %s", name, why)
}

func (h *History) whyLeftOut(root *os.Root, name string, size int64) string {
	if slices.ContainsFunc(strings.Split(name, "/"), Ignored) {
		return "names like that are for scratch files and other programs' bookkeeping"
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := root.Lstat(dir); err == nil && info.Mode().Type() == fs.ModeSymlink {
			return dir + " is a link; edit the file in the folder that it leads to"
		}
		if why := whySkipped(root, dir); why != "" {
			return why
		}
	}
	after := h.used[section(name)]
	after.bytes += size
	if old, recorded := h.seen[name]; recorded {
		after.bytes -= old.size
	} else {
		after.files++
	}
	switch {
	case after.files > maxFiles || after.bytes > maxBytes:
		return "it keeps only 50,000 files and 64 MiB of each top folder; delete some files there"
	case !h.follows(name):
		return "the file cannot be read, is over 1 MiB, or is in a top folder that is past the history's limits"
	}
	return ""
}

// whySkipped says why a folder is not recorded, or "" if it is. A git repository is skipped, since it
// keeps its own history, unless it is among the folders that define the agent.
func whySkipped(root *os.Root, dir string) string {
	if strings.Count(dir, "/") >= maxDepth {
		return fmt.Sprintf("it is more than %d folders deep", maxDepth)
	}
	if dir == "." || Defines(dir) {
		return ""
	}
	if _, err := root.Lstat(dir + "/.git"); err == nil {
		return dir + " is a git repository"
	}
	return ""
}

// section is the top-level folder that a file is in, with its slash.
func section(name string) string { return name[:strings.IndexByte(name, '/')+1] }

func (s *scanner) keep(name string, v version) {
	u := s.used[section(name)]
	s.used[section(name)] = usage{u.files + 1, u.bytes + s.h.seen[name].size}
	s.found[name] = v
}

func (s *scanner) leaveOut(name, why string) {
	if len(s.left) < maxLeftOut {
		s.left[name] = why
	}
}

// visit records one entry. It returns only the store's errors, so that nothing in the mind can stop a scan.
func (s *scanner) visit(name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	switch {
	case err != nil:
		s.unreadable(name, err)
	case Ignored(name):
	case info.IsDir():
		return s.visitFolder(name)
	case info.Mode().IsRegular() || info.Mode().Type() == fs.ModeSymlink:
		return s.visitFile(name, info)
	}
	return nil
}

// unreadable keeps what was recorded of something that is there, but cannot be looked at.
func (s *scanner) unreadable(name string, err error) {
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	s.leaveOut(name, "it cannot be read")
	s.unfollowed[name] = true
}

func (s *scanner) visitFolder(dir string) error {
	if whySkipped(s.root, dir) != "" {
		s.unfollowed[dir] = true
		return nil
	}
	entries, err := files.EntriesIn(s.root, dir)
	if err != nil {
		s.unreadable(dir, err)
		return nil
	}
	if dir == "." {
		slices.SortStableFunc(entries, func(a, b fs.DirEntry) int { return ownFirst(a.Name(), b.Name()) })
	}
	for _, entry := range entries {
		if err := s.visit(path.Join(dir, entry.Name()), entry); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) visitFile(name string, info fs.FileInfo) error {
	if info.Size() > maxFile {
		s.leaveOut(name, "it is over 1 MiB")
		s.unfollowed[name] = true
		return nil
	}
	if u := s.used[section(name)]; u.files >= maxFiles || u.bytes+info.Size() > maxBytes {
		s.leaveOut(path.Clean(section(name)), "only 50,000 files and 64 MiB of it are")
		s.unfollowed[name] = true
		return nil
	}
	now := stat{info.Size(), info.ModTime(), info.Mode(), s.h.seen[name].version}
	if now == s.h.seen[name] {
		s.keep(name, now.version)
		return nil
	}
	content, mode, err := s.read(name, info)
	if err != nil {
		s.unreadable(name, err)
		return nil
	}
	hash, err := s.h.store.put(plumbing.BlobObject, content)
	if err != nil {
		return err
	}
	now.version = version{hash, mode}
	if s.h.k.Clock.Now().Sub(now.modified) < coarsestTick {
		now.modified = time.Time{} // read it next time too: it could change again and keep the same time
	}
	s.h.seen[name] = now
	s.keep(name, now.version)
	return nil
}

// read returns what a file holds, or where a link points.
func (s *scanner) read(name string, info fs.FileInfo) ([]byte, filemode.FileMode, error) {
	if info.Mode().IsRegular() {
		content, err := files.ReadIn(s.root, name, maxFile)
		return content, modeOf(info.Mode()&0o100 != 0), err
	}
	target, err := s.root.Readlink(name)
	return []byte(target), filemode.Symlink, err
}
