package sandbox

import (
	"time"

	"github.com/mull-agent/mull/internal/clock"
)

// The waits between attempts to start a backend that has failed.
const (
	firstRetry   = 2 * time.Second
	longestRetry = time.Minute
)

// moveWhenReady keeps trying the backend that should have been used, for as long as
// its stand-in runs. Commands that are under way finish where they began.
func (b *Box) moveWhenReady(standIn *link, kind string) {
	for n := 0; clock.Wait(standIn.ctx, clock.System{}, clock.Backoff(firstRetry, longestRetry, n), nil); n++ {
		l, err := b.startKind(standIn.ctx, kind)
		if err != nil {
			continue // the owner was told why when the stand-in started
		}
		b.mu.Lock()
		wanted := b.current == standIn
		if wanted {
			b.adopt(l, kind)
			b.endIfRetired(standIn)
		}
		b.mu.Unlock()
		if wanted {
			b.warn("The sandbox has moved to " + kind + ", which has started.")
		} else if err := l.close(); err != nil {
			b.warn("The sandbox did not stop cleanly: " + err.Error())
		}
		return
	}
}
