// Package upkeep does a home's hourly chores: it compresses old segments of the
// stream, and keeps track of how much disk the home takes. It also keeps a full disk
// from silencing the home, and the sandbox from working on a folder that was replaced.
package upkeep

import (
	"context"
	"errors"
	"time"

	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
)

// firstDelay keeps the chores from slowing a start.
const firstDelay = 5 * time.Minute

// A Chore is called once an hour. It decides for itself whether anything is due.
type Chore func(context.Context) error

// Part compresses the stream every hour, and then does these chores. One that fails stops no other.
func Part(k *kernel.Kernel, chores ...Chore) kernel.Part {
	doAll := func(ctx context.Context) error {
		errs := []error{compress(ctx, k.Stream)}
		for _, chore := range chores {
			if ctx.Err() == nil {
				errs = append(errs, chore(ctx))
			}
		}
		return errors.Join(errs...)
	}
	hourly := func(ctx context.Context) {
		due := k.Clock.Now().Add(firstDelay)
		k.Stream.OnEvents(ctx, func(ctx context.Context) (time.Time, error) {
			// A wait of over an hour means that the clock was set back.
			if wait := due.Sub(k.Clock.Now()); wait > 0 && wait <= time.Hour {
				return due, nil
			}
			due = k.Clock.Now().Add(time.Hour)
			return due, doAll(ctx)
		}, measured)
	}
	return kernel.Part{Name: "upkeep", Run: []func(context.Context){hourly}, Bookkeeping: []string{measured}}
}

func compress(ctx context.Context, s *stream.Stream) error {
	for ctx.Err() == nil {
		if more, err := s.Compress(); !more || err != nil {
			return err
		}
	}
	return nil
}
