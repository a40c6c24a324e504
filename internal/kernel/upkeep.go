package kernel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
)

// measured is the type of the daily event whose Data is the size of the home.
const measured = "disk"

const (
	day = 24 * time.Hour
	// Upkeep first runs this long after a start, which it must not slow, and then hourly.
	upkeepDelay = 5 * time.Minute
	// Growth is averaged over this many daily measurements.
	keptSizes = 7
	// Status measures a home itself only if it has at most this many files and folders.
	quickEntries = 1000
)

// Disk is the size of the home.
type Disk struct {
	Bytes int64 `json:"bytes"`
	// BytesPerDay is nil until there are measurements half a day apart.
	BytesPerDay *int64 `json:"bytes_per_day,omitempty"`
	// Measured is zero for a large home that is yet to be measured, which takes at least Bytes.
	Measured time.Time `json:"measured,omitzero"`
}

func (k *Kernel) wireUpkeep() {
	k.sizes = stream.NewFold(k.Stream, "disk", func(sizes *[]Disk, e event.Event) {
		switch e.Type {
		case measured:
			*sizes = append((*sizes)[max(len(*sizes)-keptSizes+1, 0):], event.Unpack[Disk](e.Data))
		case bridges.Settled:
			*sizes = nil // they were of another disk
		}
	})
}

func (k *Kernel) keepUp(ctx context.Context) {
	due := k.Clock.Now().Add(upkeepDelay)
	k.Stream.OnEvents(ctx, func(ctx context.Context) (time.Time, error) {
		if wait := due.Sub(k.Clock.Now()); wait > 0 && wait <= time.Hour { // or else the clock was set back
			return due, nil
		}
		due = k.Clock.Now().Add(time.Hour)
		return due, k.upkeep(ctx)
	}, measured)
}

// upkeep compresses old segments, and once a day measures the home and exports it.
func (k *Kernel) upkeep(ctx context.Context) (err error) {
	for more := true; more && err == nil && ctx.Err() == nil; {
		more, err = k.Stream.Compress()
	}
	if k.Shared != nil || ctx.Err() != nil {
		return err
	}
	now := k.Clock.Now()
	if sizes := k.recordedSizes(); len(sizes) == 0 || now.Sub(sizes[len(sizes)-1].Measured).Abs() >= day {
		err = errors.Join(err, k.recordDisk())
	}
	if failed := k.exportDaily(ctx); failed != nil && ctx.Err() == nil {
		words := fmt.Sprintf("Today's export failed, and is tried again each hour: %v", failed)
		err = errors.Join(err, k.Inbox.Tell(ctx, event.Owner, "export:"+now.Format(time.DateOnly), words))
	}
	return err
}

func (k *Kernel) recordedSizes() []Disk {
	return stream.View(k.sizes, func(sizes *[]Disk) []Disk { return slices.Clone(*sizes) })
}

func (k *Kernel) recordDisk() error {
	all, _ := measure(string(k.Home), -1)
	return k.Stream.Record(event.Event{Type: measured, Branch: string(event.Upkeep), Data: event.Pack(Disk{Bytes: all.bytes, Measured: k.Clock.Now().UTC()})})
}

// disk is the home's size now if that is quick to find, and otherwise as last recorded.
func (k *Kernel) disk() Disk {
	sizes := k.recordedSizes()
	all, whole := measure(string(k.Home), quickEntries)
	d := Disk{Bytes: all.bytes}
	if whole {
		d.Measured = k.Clock.Now().UTC()
	} else if len(sizes) > 0 {
		d = sizes[len(sizes)-1]
	}
	if len(sizes) > 0 && d.Measured.Sub(sizes[0].Measured) >= day/2 {
		days := float64(d.Measured.Sub(sizes[0].Measured)) / float64(day)
		d.BytesPerDay = new(int64(float64(d.Bytes-sizes[0].Bytes) / days))
	}
	return d
}

type fileCount struct {
	count int
	bytes int64
}

// measure adds up the files under dir, and reports whether that took at most limit entries, where -1 is any number.
func measure(dir string, limit int) (all fileCount, whole bool) {
	err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if limit--; limit == -1 {
			return fs.ErrInvalid
		}
		// What has gone or cannot be read is not counted.
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				all = fileCount{all.count + 1, all.bytes + info.Size()}
			}
		}
		return nil
	})
	return all, err == nil
}
