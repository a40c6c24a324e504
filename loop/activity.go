package loop

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/clock"
)

// Activity is what the mind is doing.
type Activity struct {
	Doing string `json:"doing"`
	// Since is when it began, and Until when a wait will end, if that is known.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// The activities that others look for.
const (
	Thinking = "thinking"
	Working  = "running a block"
	Resting  = "resting"
	Retrying = "retrying after an error"
	// NeedsBudget is a wait that midnight will not end.
	NeedsBudget = "waiting for a higher budget"
)

// IsWait reports whether the mind is waiting, rather than waking, thinking or working.
func (a Activity) IsWait() bool { return a.Doing != "" && a.Doing != Thinking && a.Doing != Working }

// InWords is what the mind is doing, for a chat or a page. It follows "is" or "am".
func (a Activity) InWords() string {
	if a.Doing == Working {
		return "running a command"
	}
	return cmp.Or(a.Doing, "waking")
}

// Describe puts an activity into words for the command line.
func (a Activity) Describe(zone *time.Location) string {
	if a.Until.IsZero() {
		return cmp.Or(a.Doing, "waking")
	}
	return fmt.Sprintf("%s until %s", a.Doing, a.Until.In(zone).Format(time.TimeOnly))
}

// activityBoard holds a branch's activity for other goroutines to read.
type activityBoard struct {
	mu      sync.Mutex
	current Activity
	changed chan struct{} // nil while nobody waits
}

// Activity returns what the mind is doing, and a channel that closes when that changes.
func (m *Mind) Activity() (Activity, <-chan struct{}) {
	board := &m.branch.activity
	board.mu.Lock()
	defer board.mu.Unlock()
	if board.changed == nil {
		board.changed = make(chan struct{})
	}
	return board.current, board.changed
}

// show sets the branch's activity. wait is how long it will last, or 0 if that is not known.
func (b *Branch) show(doing string, wait time.Duration) {
	activity := Activity{Doing: doing, Since: b.k.Clock.Now()}
	if wait > 0 && wait < clock.Forever/2 && doing != NeedsBudget {
		activity.Until = activity.Since.Add(wait)
	}
	board := &b.activity
	board.mu.Lock()
	defer board.mu.Unlock()
	board.current = activity
	if board.changed != nil {
		close(board.changed)
		board.changed = nil
	}
}
