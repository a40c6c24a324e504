package private

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/tools/history"
)

// The bounds on a Mirror. What lies beyond them is left out.
const (
	maxMirrored     = 20_000
	maxMirroredFile = 16 << 20
	maxMirroredAll  = 256 << 20
)

// Mirror is the copy of the shared mind that a private sandbox sees.
//
// A read-only mount of the mind itself would not be a wall: a pipe or a socket
// in it can still be written to, and a lock on a file is seen from both sides.
type Mirror struct {
	From, To files.Folder

	mu sync.Mutex
	// copied is nil until To is known to hold nothing else.
	copied map[string]stamp
}

type stamp struct {
	mode     fs.FileMode
	size     int64
	modified time.Time
}

// Update brings the copy up to date. It holds only folders, links and regular files.
func (m *Mirror) Update() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.copied == nil {
		if err := errors.Join(os.MkdirAll(string(m.To), 0o755), m.empty()); err != nil {
			return err
		}
		m.copied = map[string]stamp{}
	}
	err := m.From.Do(func(from *os.Root) error {
		return m.To.Do(func(to *os.Root) error { return m.update(from, to) })
	})
	if err != nil {
		m.copied = nil
	}
	return err
}

func (m *Mirror) update(from, to *os.Root) error {
	names, stamps := list(from)
	for name, old := range m.copied {
		if stamps[name] != old {
			delete(m.copied, name)
			if err := to.RemoveAll(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	for _, name := range names {
		if _, have := m.copied[name]; have {
			continue
		}
		read, err := copyEntry(from, to, name, stamps[name].mode)
		if err != nil {
			return err
		} else if read {
			m.copied[name] = stamps[name]
		}
	}
	return nil
}

// copyEntry passes over what cannot be read, since the shared mind may be changing it.
func copyEntry(from, to *os.Root, name string, mode fs.FileMode) (read bool, err error) {
	if mode.IsDir() {
		return true, to.MkdirAll(name, 0o755)
	}
	if mode.IsRegular() {
		if data, unread := files.ReadIn(from, name, maxMirroredFile); unread == nil {
			return true, to.WriteFile(name, data, mode.Perm())
		}
	} else if target, unread := from.Readlink(name); unread == nil {
		return true, to.Symlink(target, name)
	}
	return false, nil
}

// list returns what is to be copied, each folder before what it holds. What makes the agent
// comes first, then its projects, and last the folders, such as node_modules, that programs fill.
func list(root *os.Root) (names []string, stamps map[string]stamp) {
	l := lister{root: root, stamps: map[string]stamp{}, room: maxMirroredAll}
	for _, name := range history.Own() {
		l.add(name)
	}
	l.addEntries(".")
	for i := 0; i < len(l.later); i++ { // the list may grow
		l.add(l.later[i])
	}
	return l.names, l.stamps
}

type lister struct {
	root   *os.Root
	names  []string
	stamps map[string]stamp
	room   int64
	later  []string
}

func (l *lister) add(name string) {
	if _, listed := l.stamps[name]; listed || len(l.names) >= maxMirrored {
		return
	}
	info, err := l.root.Lstat(name)
	switch {
	case err != nil: // it has just been removed
	case info.IsDir():
		l.names = append(l.names, name)
		l.stamps[name] = stamp{mode: fs.ModeDir}
		l.addEntries(name)
	case !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeSymlink:
	case info.Size() <= min(l.room, maxMirroredFile):
		l.names = append(l.names, name)
		l.stamps[name] = stamp{info.Mode(), info.Size(), info.ModTime()}
		l.room -= info.Size()
	}
}

func (l *lister) addEntries(dir string) {
	entries, _ := files.EntriesIn(l.root, dir) // a folder that cannot be read is copied as empty
	for _, entry := range entries {
		if name := path.Join(dir, entry.Name()); history.Ignored(name) {
			l.later = append(l.later, name)
		} else {
			l.add(name)
		}
	}
}

// refresh updates a copy that is in use, and removes any other.
func (m *Mirror) refresh() error {
	m.mu.Lock()
	inUse := m.copied != nil
	m.mu.Unlock()
	if inUse {
		return m.Update()
	}
	return m.Clear()
}

// Clear removes the copy, so that it keeps nothing that the shared mind has forgotten.
func (m *Mirror) Clear() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.copied = nil
	return m.empty()
}

// empty leaves the folder itself, which a sandbox may have mounted.
func (m *Mirror) empty() error {
	entries, err := os.ReadDir(string(m.To))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(path.Join(string(m.To), entry.Name())))
	}
	return err
}
