package upkeep

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/mull-agent/mull/internal/home"
)

// reserveName is the file in a home that holds space back.
const reserveName = "reserve"

// VolumeOf returns what measures the disk that holds a home.
func VolumeOf(h home.Home) func() (Volume, error) {
	return func() (Volume, error) {
		var stat syscall.Statfs_t
		if err := syscall.Statfs(string(h), &stat); err != nil {
			return Volume{}, err
		}
		block := uint64(stat.Bsize)
		free := stat.Bavail * block
		// A disk is also full once it can hold no more files.
		const perFile = 64 << 10
		if stat.Files > 0 && stat.Ffree < free/perFile {
			free = stat.Ffree * perFile
		}
		return Volume{Size: int64(stat.Blocks * block), Free: int64(free)}, nil
	}
}

// MakeRoom gives up half of a home's reserve if its disk is full. Only half goes, in case the disk is filled again.
func MakeRoom(h home.Home, measure func() (Volume, error)) error {
	if measure == nil {
		return nil
	}
	v, err := measure()
	r := reserveOf(h)
	if err != nil || v.Free >= v.critical() || r.size() == 0 {
		return err
	}
	const leastWorthKeeping = 128 << 10
	if half := r.size() / 2; half >= leastWorthKeeping {
		return os.Truncate(string(r), half)
	}
	return os.Truncate(string(r), 0)
}

// reserve is the path of that file.
type reserve string

func reserveOf(h home.Home) reserve { return reserve(h.Path(reserveName)) }

func (r reserve) size() int64 {
	info, err := os.Stat(string(r))
	if err != nil {
		return 0
	}
	return info.Size()
}

// fill makes the reserve whole, if that leaves the disk with space to spare.
func (r reserve) fill(v Volume) error {
	missing := v.reserve() - r.size()
	if missing <= 0 || v.Free-missing < 2*v.floor() {
		return nil
	}
	file, err := os.OpenFile(string(r), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, missing) // zeros would take no space on a disk that compresses
	return errors.Join(err, file.Close())
}
