package demo

import (
	"context"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/stream"
)

// SampleName is the file that the tour waits for.
const SampleName = "invoices.csv"

const sample = `invoice,for,usd
1041,paper,120.00
1042,hosting,480.00
1043,coffee,64.50
1042,hosting,480.00
`

// LeaveSample puts a file on the desk during the rest that follows the mind's greeting.
// It tells the mind nothing, so the mind has to notice the file as it would any other.
func LeaveSample(ctx context.Context, s *stream.Stream, desk files.Folder) error {
	const intoTheRest = 2 * time.Second
	for e, err := range s.Follow(ctx, 1) {
		if err != nil {
			return err
		}
		if isGreeting := e.Type == event.Say && len(e.Re) == 0; isGreeting {
			break
		}
	}
	if !clock.Wait(ctx, clock.System{}, intoTheRest, nil) {
		return nil // the person has left
	}
	return desk.Write(SampleName, strings.NewReader(sample), 0o644)
}
