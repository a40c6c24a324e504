package upkeep

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/cmd/mull/archive"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
)

// measured is the type of the daily event whose Data is a Size.
const measured = "disk"

const (
	day = 24 * time.Hour
	// keptSizes is how many daily measurements growth is averaged over.
	keptSizes = 7
	// quickEntries is the most files and folders that status measures on the spot.
	quickEntries = 1000
)

// Size is how much disk a home takes.
type Size struct {
	Bytes int64 `json:"bytes"`
	// BytesPerDay is nil until there are measurements half a day apart.
	BytesPerDay *int64 `json:"bytes_per_day,omitempty"`
	// Measured is zero for a large home that is yet to be measured, which takes at least Bytes.
	Measured time.Time `json:"measured,omitzero"`
}

// String is the size and its growth, in words.
func (s Size) String() string {
	size := archive.Size(s.Bytes)
	switch {
	case s.Measured.IsZero():
		return "at least " + size + "; the running daemon measures it daily"
	case s.BytesPerDay == nil:
		return size + "; its growth shows after a day"
	case *s.BytesPerDay <= 0:
		return size + ", not growing"
	}
	return fmt.Sprintf("%s, growing by %s a day", size, archive.Size(*s.BytesPerDay))
}

// Disk is the fold of a home's latest measurements.
type Disk struct {
	k     *kernel.Kernel
	sizes *stream.Fold[[]Size]
}

// NewDisk adds the fold to the stream.
func NewDisk(k *kernel.Kernel) *Disk { return &Disk{k, stream.NewFold(k.Stream, "disk", apply)} }

func apply(sizes *[]Size, e event.Event) {
	switch e.Type {
	case measured:
		*sizes = append(*sizes, event.Unpack[Size](e.Data))
		if len(*sizes) > keptSizes {
			*sizes = (*sizes)[1:]
		}
	case bridges.Settled:
		*sizes = nil // the home was imported, so they were of another disk
	}
}

func (d *Disk) recorded() []Size {
	return stream.View(d.sizes, func(sizes *[]Size) []Size { return slices.Clone(*sizes) })
}

// Daily is the Chore that measures the home once a day.
func (d *Disk) Daily(context.Context) error {
	sizes := d.recorded()
	if n := len(sizes); n > 0 && d.k.Clock.Now().Sub(sizes[n-1].Measured).Abs() < day {
		return nil
	}
	return d.Record()
}

// Record measures the home now.
func (d *Disk) Record() error {
	size := Size{Bytes: Measure(string(d.k.Home), math.MaxInt).Bytes, Measured: d.k.Clock.Now().UTC()}
	return d.k.Stream.Record(event.Event{Type: measured, Branch: string(event.Upkeep), Data: event.Pack(size)})
}

// Size is the home's size now if that is quick to find, and otherwise as last recorded.
func (d *Disk) Size() Size {
	sizes := d.recorded()
	found := Measure(string(d.k.Home), quickEntries)
	size := Size{Bytes: found.Bytes}
	if found.Whole {
		size.Measured = d.k.Clock.Now().UTC()
	}
	if len(sizes) == 0 {
		return size
	}
	if !found.Whole {
		size = sizes[len(sizes)-1]
	}
	oldest := sizes[0]
	if since := size.Measured.Sub(oldest.Measured); since >= day/2 {
		days := float64(since) / float64(day)
		size.BytesPerDay = new(int64(float64(size.Bytes-oldest.Bytes) / days))
	}
	return size
}

// Total is what Measure found.
type Total struct {
	Files int
	Bytes int64
	// Whole is false if the folder has more entries than were looked at.
	Whole bool
}

// Measure adds up the files under dir, looking at no more than limit files and folders.
// What has gone or cannot be read is not counted, nor is the reserve.
func Measure(dir string, limit int) (total Total) {
	errTooMany := errors.New("too many entries")
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, unreadable error) error {
		if limit == 0 {
			return errTooMany
		}
		limit--
		if unreadable == nil && !entry.IsDir() && name != filepath.Join(dir, reserveName) {
			if info, err := entry.Info(); err == nil {
				total.Files++
				total.Bytes += info.Size()
			}
		}
		return nil
	})
	total.Whole = err == nil
	return total
}
