package streamtest

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"syscall"
)

type inode struct {
	data, synced []byte
	writes       []write // not yet synced
}

// write with no data is a truncation.
type write struct {
	at   int64
	data []byte
}

func (w write) apply(to []byte) []byte {
	end := w.at + int64(len(w.data))
	to = append(to, make([]byte, max(end-int64(len(to)), 0))...)
	copy(to[w.at:], w.data)
	if w.data == nil {
		return to[:end]
	}
	return to
}

// torn cuts a write short, or zeroes a run of it, as when sectors land out of order.
func (w write) torn(random *rand.Rand) write {
	w.data = bytes.Clone(w.data)
	cut := random.IntN(len(w.data) + 1)
	switch random.IntN(3) {
	case 0:
		w.data = w.data[:cut]
	case 1:
		clear(w.data[cut:min(cut+random.IntN(512), len(w.data))])
	}
	return w
}

func (n *inode) write(w write) {
	n.data = w.apply(n.data)
	n.writes = append(n.writes, w)
}

func (n *inode) after(loss Loss, random *rand.Rand) *inode {
	if loss == Keep {
		return &inode{bytes.Clone(n.data), bytes.Clone(n.synced), slices.Clone(n.writes)}
	}
	data := bytes.Clone(n.synced)
	for _, w := range n.writes {
		if loss == Tear && random.IntN(4) > 0 {
			data = w.torn(random).apply(data)
		}
	}
	return &inode{data: data, synced: bytes.Clone(data)}
}

type file struct {
	disk *Disk
	node *inode
}

func (f *file) ReadAt(p []byte, at int64) (n int, err error) {
	f.disk.locked(func() { n, err = bytes.NewReader(f.node.data).ReadAt(p, at) })
	return n, err
}

// WriteAt writes as much as there is room for.
func (f *file) WriteAt(p []byte, at int64) (n int, err error) {
	err = f.disk.change(func() error {
		size := int64(len(f.node.data))
		room := max(size+f.disk.room-at, 0)
		n = int(min(int64(len(p)), room))
		if n > 0 {
			f.node.write(write{at, bytes.Clone(p[:n])})
		}
		f.disk.room -= int64(len(f.node.data)) - size
		if n < len(p) {
			return syscall.ENOSPC
		}
		return nil
	})
	return n, err
}

func (f *file) Truncate(size int64) error {
	return f.disk.change(func() error {
		f.disk.room += int64(len(f.node.data)) - size
		f.node.write(write{at: size})
		return nil
	})
}

func (f *file) Sync() error {
	return f.disk.change(func() error {
		for _, w := range f.node.writes {
			f.node.synced = w.apply(f.node.synced)
		}
		f.node.writes = nil
		return nil
	})
}

func (f *file) Size() (size int64, _ error) {
	f.disk.locked(func() { size = int64(len(f.node.data)) })
	return size, nil
}

func (f *file) Close() error { return nil }
