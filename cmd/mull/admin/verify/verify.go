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
	"github.com/mull-agent/mull/tools/history"
)

// Result is the state of a home's shared stream, of each private one, and of its history.
type Result struct {
	stream.Report
	Private []PrivateReport `json:"private,omitempty"`
	// History describes what cannot be read in the history of mind/.
	History []string `json:"history,omitempty"`
}

// PrivateReport is the state of one person's private stream.
type PrivateReport struct {
	Person string `json:"person"`
	// Problem says why the stream could not be checked, or not be repaired.
	Problem string `json:"problem,omitempty"`
	stream.Report
}

// Damaged reports whether damage was found in any of the streams.
func (r Result) Damaged() bool {
	return len(r.Damage) > 0 || slices.ContainsFunc(r.Private, func(p PrivateReport) bool { return len(p.Damage) > 0 })
}

// Home checks a home's streams and its history. With repair it also mends the streams,
// and the caller holds the home's lock.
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
		private := PrivateReport{Person: c.Person, Report: report}
		if err != nil {
			private.Problem = err.Error()
		}
		r.Private = append(r.Private, private)
	}
	r.History, err = history.Verify(ctx, h.Path("history"))
	return r, err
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
