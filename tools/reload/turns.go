package reload

import (
	"slices"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/tools/history"
)

const (
	// afterglow is how long after a block's end a change is still taken to be its own.
	afterglow = 3 * time.Second
	// tolerated is how many turns in a row may fail after an edit.
	tolerated = 3
)

// turns is a fold of what the keeper needs to know of the mind's turns: which
// block ran last, and whether turns have been failing.
type turns struct {
	// Block is the latest one. Ended is zero while it runs, and Detached is set if it became a job.
	Block    history.Stamp
	Ended    time.Time
	Detached bool

	// Replied is the last event of the mind's last reply, and Failures counts the attempts since.
	Replied  int64
	Failures int
	// Acted is its last say, pass or block. Mute is set if it has since given up on a message.
	Acted int64
	Mute  bool
}

func (t *turns) apply(e event.Event) {
	ofMind := e.Branch == event.Mind && e.Origin == ""
	switch e.Type {
	case event.Command:
		t.Block = history.Stamp{By: e.Branch, Command: e.Seq, Cause: e.Cause}
		t.Ended, t.Detached = time.Time{}, false
	case event.Output:
		if slices.Contains(e.Re, t.Block.Command) {
			t.Ended, t.Detached = e.Time, e.Exit == nil
		}
	case event.Error:
		if ofMind && e.Actor == event.Kernel && e.To == "" {
			t.Failures++
		}
	case event.Notice:
		t.Mute = t.Mute || event.Unpack[bridges.NoticeData](e.Data).Delay == "unanswered"
	}
	if ofMind && e.InReply() {
		t.Replied, t.Failures = e.Seq, 0
		if e.Type != event.Thought {
			t.Acted, t.Mute = e.Seq, false
		}
	}
}

// author says who made a change that is noticed now. settled is the last block
// whose changes have all been recorded, and jobs whether any job is running.
func (t turns) author(now time.Time, settled int64, jobs bool) history.Stamp {
	recent := t.Block.Command > settled && (t.Ended.IsZero() || now.Sub(t.Ended) < afterglow)
	if recent || (t.Detached && jobs) {
		return t.Block
	}
	return history.Stamp{By: outside}
}

// outside is the author of a change that no turn made: the owner's editor, a thinker or a background process.
const outside = "outside"

// suspects returns the first block that no good turn has followed, or 0 while turns go well.
func (t turns) suspects() int64 {
	switch {
	case t.Mute:
		return t.Acted
	case t.Failures >= tolerated:
		return t.Replied
	}
	return 0
}
