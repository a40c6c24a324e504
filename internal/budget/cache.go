package budget

import (
	"fmt"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/event"
)

const (
	// missesToWarn is enough that a cold start or a new chapter does not count.
	missesToWarn = 5
	// The owner is warned when less than lowShare of the input of turnsJudged turns came from the cache.
	turnsJudged = 10
	lowShare    = 0.5
	// longRest is a rest that a cache is not expected to outlast.
	longRest = 25 * time.Minute
)

// cacheRecord is one model's latest turns, oldest first, and the time of the last.
type cacheRecord struct {
	Turns []cacheTurn
	Last  time.Time
}

type cacheTurn struct{ Input, Cached int }

// noteCache records a turn of the mind's that could have been read from the provider's cache.
func (l *ledger) noteCache(at time.Time, entry Entry) {
	if entry.Thinker != event.Mind || !entry.ShouldCache && entry.Cached == 0 {
		return
	}
	if l.Caches == nil {
		l.Caches = map[string]cacheRecord{}
	}
	record := l.Caches[entry.Model]
	if at.Sub(record.Last) < longRest {
		excess := max(len(record.Turns)-turnsJudged+1, 0)
		record.Turns = append(record.Turns[excess:], cacheTurn{entry.Input, entry.Cached})
	}
	record.Last = at
	l.Caches[entry.Model] = record
}

// problem says how the cache has served badly, or is "".
func (r cacheRecord) problem() string {
	var input, cached, misses int
	for _, turn := range r.Turns {
		input += turn.Input
		cached += turn.Cached
		misses++
		if turn.Cached > 0 {
			misses = 0
		}
	}
	share := float64(cached) / float64(max(input, 1))
	switch {
	case misses >= missesToWarn:
		return fmt.Sprintf("reported no cache hit in its last %d turns, which can cost eight times as much", misses)
	case len(r.Turns) == turnsJudged && share < lowShare:
		return fmt.Sprintf("read only %.0f%% of its input from the cache in its last %d turns, "+
			"which can cost several times as much", 100*share, turnsJudged)
	}
	return ""
}

// Warnings names the models that should cache, and do so badly or not at all.
func (b *Budget) Warnings() (warnings []string) {
	const remedy = "`mull doctor` tests the cache, and loop.backoff_cap should be within its lifetime"
	b.ledger.Read(func(l *ledger) {
		for _, m := range b.config().Models {
			if problem := l.Caches[m.Name].problem(); problem != "" {
				warnings = append(warnings, fmt.Sprintf("%s %s; %s", m.Name, problem, remedy))
			}
		}
	})
	return slices.Compact(warnings)
}
