// Package verify checks and repairs a home's streams without opening the home, which damage would prevent.
package verify

import (
	"context"
	"slices"
	"time"

	"github.com/mull-agent/mull/cmd/mull/archive"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/stream"
)

// Result is the state of a home's shared stream, and of each private one.
type Result struct {
	stream.Report
	Private []PrivateReport `json:"private,omitempty"`
}

// PrivateReport is the state of one person's private stream.
type PrivateReport struct {
	Person string `json:"person"`
	stream.Report
}

// Damaged reports whether damage was found in any of the streams.
func (r Result) Damaged() bool {
	return len(r.Damage) > 0 || slices.ContainsFunc(r.Private, func(p PrivateReport) bool { return len(p.Damage) > 0 })
}

// Home checks a home's streams. With repair it also mends them, and the caller holds the home's lock.
func Home(ctx context.Context, h home.Home, repair bool) (r Result, err error) {
	if r.Report, err = verifyStream(ctx, h, repair); err != nil {
		return r, err
	}
	conversations, err := archive.PrivateConversations(h)
	if err != nil {
		return r, err
	}
	for _, c := range conversations {
		report, err := verifyStream(ctx, home.Home(h.Path(c.Path)), repair)
		if err != nil {
			return r, err
		}
		r.Private = append(r.Private, PrivateReport{c.Person, report})
	}
	return r, nil
}

func verifyStream(ctx context.Context, h home.Home, repair bool) (stream.Report, error) {
	dir, cache := stream.Dir(h.Path("stream")), h.Path("index.db")
	seen := index.Seen(ctx, cache)
	report, err := stream.VerifyTo(dir, seen)
	if err != nil || !repair || len(report.Damage) == 0 {
		return report, err
	}
	if err := index.Remove(cache); err != nil {
		return report, err
	}
	return stream.Repair(dir, seen, time.Now())
}
