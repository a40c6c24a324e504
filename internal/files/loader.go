package files

import (
	"bytes"
	"sync"
)

// maxHeld bounds the bytes that a Loader remembers. Each file counts for a little more than its content.
const maxHeld, perFile = 8 << 20, 1 << 10

// Earlier offers the recorded contents of a file, newest first, until one is accepted. It reports whether one was.
type Earlier func(name string, accept func(content []byte) bool) bool

// Loader parses files that can be edited at any moment. One that is wrong leaves
// its last good version in force. It is safe for concurrent use.
type Loader[T any] struct {
	Folder Folder
	Limit  int64
	Parse  func(name string, content []byte) (T, error)
	// Earlier is asked for a file that is wrong when it is first read, as after a restart.
	Earlier Earlier

	mu    sync.Mutex
	files map[string]*loaded[T]
	held  int
}

type loaded[T any] struct {
	content []byte // as last parsed
	problem error  // with content
	good    T
}

// Load returns a file's last good version, or the zero value if it has none, and what is wrong with it now.
func (l *Loader[T]) Load(name string) (good T, problem error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.files == nil || l.held > maxHeld {
		l.files, l.held = map[string]*loaded[T]{}, 0
	}
	f, known := l.files[name]
	if !known {
		f = new(loaded[T])
		l.files[name] = f
		l.held += perFile
	}
	content, problem := l.Folder.Read(name, l.Limit)
	if problem == nil {
		if f.content == nil || !bytes.Equal(content, f.content) {
			f.content = content
			f.problem = l.try(f, name, content)
		}
		problem = f.problem
	}
	if problem != nil && !known {
		l.Earlier(name, func(content []byte) bool {
			return int64(len(content)) <= l.Limit && l.try(f, name, content) == nil
		})
	}
	return f.good, problem
}

// Clear drops the last good versions, which may hold text that has since been forgotten.
func (l *Loader[T]) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.files = nil
}

func (l *Loader[T]) try(f *loaded[T], name string, content []byte) error {
	l.held += len(content)
	parsed, err := l.Parse(name, content)
	if err == nil {
		f.good = parsed
	}
	return err
}
