package index

import (
	"context"
	"iter"
	"slices"

	"github.com/mull-agent/mull/internal/event"
)

// Each yields the newest n events that match, oldest first, or with n 0 all of
// them. With follow it then waits for more until ctx ends. q's Limit is not used.
func (ix *Index) Each(ctx context.Context, q Query, n int, follow bool) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		grown, stop := ix.stream.Watch(q.Types...)
		defer stop()
		var err error
		if q.After, err = ix.startOf(ctx, q, n); err != nil {
			yield(event.Event{}, err)
			return
		}
		for {
			for e, err := range ix.matches(ctx, q) {
				if ctx.Err() != nil || !yield(e, err) || err != nil {
					return
				}
				q.After = e.Seq
			}
			if !follow {
				return
			}
			select {
			case <-grown:
			case <-ctx.Done():
				return
			}
		}
	}
}

// startOf returns the seq after which the newest n matches lie.
func (ix *Index) startOf(ctx context.Context, q Query, n int) (int64, error) {
	if n == 0 {
		return q.After, nil
	}
	q.Oldest = false
	for ; n > 0; n -= MaxLimit {
		q.Limit = min(n, MaxLimit)
		seqs, err := ix.Seqs(ctx, q)
		if err != nil || len(seqs) < q.Limit {
			return q.After, err
		}
		q.Before = seqs[0]
	}
	return q.Before - 1, nil
}

func (ix *Index) matches(ctx context.Context, q Query) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		anyField := q.Branch+q.Person+q.Conversation+q.Key+q.Search != ""
		if len(q.Types) == 0 && !anyField && q.Since.IsZero() && q.Until.IsZero() {
			// Nearly every event matches, and reading on is quicker than looking each one up.
			for e, err := range ix.stream.Scan(q.After + 1) {
				if q.Before > 0 && e.Seq >= q.Before {
					return
				}
				if !slices.Contains(q.Skip, e.Type) && !yield(e, err) {
					return
				}
			}
			return
		}
		q.Oldest = true
		q.Limit = MaxLimit
		for {
			seqs, err := ix.Seqs(ctx, q)
			if err != nil {
				yield(event.Event{}, err)
				return
			}
			for _, seq := range seqs {
				if !yield(ix.stream.Get(seq)) {
					return
				}
				q.After = seq
			}
			if len(seqs) < MaxLimit {
				return
			}
		}
	}
}
