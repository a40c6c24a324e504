// Package streamtest is a disk in memory that fails as real ones do.
//
// It promises only what was synced: a file's bytes by Sync, and its name by
// SyncDir. Everything else may be dropped, kept or torn by a crash.
package streamtest

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"sync"

	"github.com/mull-agent/mull/internal/stream"
)

// The ways in which a change fails, besides syscall.ENOSPC.
var (
	ErrCrashed = errors.New("the machine has crashed")
	ErrFailed  = errors.New("input/output error")
)

// Loss is what a crash does to whatever was not synced.
type Loss string

// The kinds of crash.
const (
	// Keep is kill -9: everything is still there, and still not synced.
	Keep Loss = "keep"
	// Drop is a power cut that loses all of it.
	Drop Loss = "drop"
	// Tear is a power cut that keeps some names and some parts of writes.
	Tear Loss = "tear"
)

// Losses lists every kind of crash.
func Losses() []Loss { return []Loss{Keep, Drop, Tear} }

// Disk is a stream.FS. It is safe for concurrent use.
type Disk struct {
	mu      sync.Mutex
	names   map[string]*inode
	synced  map[string]*inode
	renames []rename // not yet synced

	changes, crashAt, failAt int
	room                     int64 // bytes that files may still grow by
}

// rename also stands for a creation, with no from, and a removal, with no to.
type rename struct {
	from, to string
	node     *inode
}

func (r rename) apply(names map[string]*inode) {
	delete(names, r.from)
	if r.to != "" {
		names[r.to] = r.node
	}
}

// Unlimited is the room of a new disk.
const Unlimited = 1 << 60

// New returns an empty disk.
func New() *Disk {
	return &Disk{names: map[string]*inode{}, synced: map[string]*inode{}, room: Unlimited}
}

// CrashAt fails the nth change from now, and all after it. A change is a
// creation, write, truncation, sync, rename or removal.
func (d *Disk) CrashAt(n int) { d.locked(func() { d.crashAt = d.changes + n }) }

// FailAt fails only the nth change from now.
func (d *Disk) FailAt(n int) { d.locked(func() { d.failAt = d.changes + n }) }

// SetRoom says how many more bytes fit.
func (d *Disk) SetRoom(room int64) { d.locked(func() { d.room = room }) }

// Changes counts the changes tried so far.
func (d *Disk) Changes() (n int) {
	d.locked(func() { n = d.changes })
	return n
}

// Crashed reports whether the change that CrashAt named has been reached.
func (d *Disk) Crashed() (crashed bool) {
	d.locked(func() { crashed = d.crashAt > 0 && d.changes >= d.crashAt })
	return crashed
}

func (d *Disk) locked(do func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	do()
}

// change counts one change, and makes it unless it is due to fail.
func (d *Disk) change(do func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.changes++
	switch {
	case d.crashAt > 0 && d.changes >= d.crashAt:
		return ErrCrashed
	case d.changes == d.failAt:
		return ErrFailed
	}
	return do()
}

// Reboot returns a new disk with what a crash now would leave.
func (d *Disk) Reboot(loss Loss, seed uint64) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	random := rand.New(rand.NewPCG(seed, 0))
	after := New()
	copies := map[*inode]*inode{}
	survivor := func(n *inode) *inode {
		if copies[n] == nil {
			copies[n] = n.after(loss, random)
		}
		return copies[n]
	}
	for _, name := range slices.Sorted(maps.Keys(d.synced)) {
		after.synced[name] = survivor(d.synced[name])
	}
	after.names = maps.Clone(after.synced)
	for _, r := range d.renames {
		r.node = survivor(r.node)
		if loss == Keep {
			after.rename(r)
		} else if loss == Tear && random.IntN(2) == 0 {
			r.apply(after.names)
			r.apply(after.synced)
		}
	}
	return after
}

func (d *Disk) rename(r rename) {
	r.apply(d.names)
	d.renames = append(d.renames, r)
}

// Open implements stream.FS.
func (d *Disk) Open(name string, flag int) (stream.File, error) {
	f := &file{disk: d}
	d.locked(func() { f.node = d.names[name] })
	var err error
	switch {
	case f.node == nil && flag&os.O_CREATE == 0:
		err = &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	case f.node == nil:
		f.node = &inode{}
		err = d.change(func() error {
			d.rename(rename{to: name, node: f.node})
			return nil
		})
	case flag&os.O_TRUNC != 0:
		err = f.Truncate(0)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// List implements stream.FS.
func (d *Disk) List(dir string) (names []string, _ error) {
	d.locked(func() {
		for name := range d.names {
			if path.Dir(name) == dir {
				names = append(names, path.Base(name))
			}
		}
	})
	slices.Sort(names)
	return names, nil
}

// Rename implements stream.FS.
func (d *Disk) Rename(from, to string) error {
	return d.change(func() error {
		if d.names[from] == nil {
			return &fs.PathError{Op: "rename", Path: from, Err: fs.ErrNotExist}
		}
		d.rename(rename{from, to, d.names[from]})
		return nil
	})
}

// Remove implements stream.FS.
func (d *Disk) Remove(name string) error { return d.Rename(name, "") }

// SyncDir implements stream.FS.
func (d *Disk) SyncDir(dir string) error {
	return d.change(func() error {
		d.renames = slices.DeleteFunc(d.renames, func(r rename) bool {
			within := path.Dir(max(r.from, r.to)) == dir
			if within {
				r.apply(d.synced)
			}
			return within
		})
		return nil
	})
}

// Files returns a copy of every file.
func (d *Disk) Files() map[string][]byte {
	files := map[string][]byte{}
	d.locked(func() {
		for name, node := range d.names {
			files[name] = bytes.Clone(node.data)
		}
	})
	return files
}

// Put replaces a file durably, as damage would.
func (d *Disk) Put(name string, data []byte) {
	node := &inode{data: bytes.Clone(data), synced: bytes.Clone(data)}
	d.locked(func() { d.names[name], d.synced[name] = node, node })
}
