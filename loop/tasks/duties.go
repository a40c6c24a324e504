package tasks

import (
	"cmp"
	"slices"

	"github.com/mull-agent/mull/internal/event"
)

// Requests implements loop.Duties. A task's first evidence shows who asked, and for what.
func (ts *Tasks) Requests() (seqs []int64) {
	open := ts.tracked()
	slices.SortStableFunc(open, func(a, b tracked) int { return cmp.Compare(b.Latest, a.Latest) })
	for _, t := range open {
		if len(t.Evidence) > 0 && t.Evidence[0] < t.ID && !slices.Contains(seqs, t.Evidence[0]) {
			seqs = append(seqs, t.Evidence[0])
		}
	}
	return seqs
}

func (ts *Tasks) causeOf(id int64) event.Cause {
	for _, t := range ts.tracked() {
		if t.ID == id {
			return t.cause()
		}
	}
	return ""
}

// OpenedAfter implements loop.Duties.
func (ts *Tasks) OpenedAfter(seq int64) event.Cause {
	for _, t := range slices.Backward(ts.tracked()) {
		if t.ID > seq && t.ByMind {
			return t.cause()
		}
	}
	return ""
}
