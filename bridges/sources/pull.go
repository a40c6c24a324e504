package sources

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/config"
)

// Outcome is what a pull added to the stream.
type Outcome struct {
	Health
	New     int `json:"new"`
	Updated int `json:"updated"`
	Action  int `json:"action"`

	next time.Time
}

// Refresh pulls the sources that are stale only because nobody has tried, as after a restart.
func (s *Sources) Refresh(ctx context.Context) {
	var group sync.WaitGroup
	for _, c := range s.Tables() {
		if h := s.healthOf(c); !h.fresh(c, s.now()) && h.Failures == 0 {
			group.Go(func() {
				_, err := s.Pull(ctx, c)
				s.Stream.Report(err)
			})
		}
	}
	group.Wait()
}

// Pull pulls a source now. A failed pull is an Outcome: the error is for what could not be stored.
func (s *Sources) Pull(ctx context.Context, c config.Source) (outcome Outcome, err error) {
	err = s.hold(ctx, c, func(l *live) error {
		was := s.healthOf(c)
		marks, err := s.marks(ctx, c.Name)
		if err != nil {
			return err
		}
		request := Request{Now: s.now(), First: !was.Primed}
		if was.Primed {
			request.Marks = marks
		}
		result := try(ctx, c, l.source, request)
		if ctx.Err() != nil {
			return ctx.Err() // stopping is no fault of the source
		}
		// That a webhook could take a delivery does not outweigh how the last one went, or that one is overdue.
		if c.Webhook && result.State == Complete {
			overdue := !was.Good.IsZero() && !was.fresh(c, s.now())
			if overdue && (was.Pull == Complete || was.Pull == Unavailable) {
				result = Failed(Unavailable, "nothing was delivered for over %s; check its sender, or raise fresh", c.Fresh)
			} else if was.Pull != Unavailable {
				outcome.Health = s.Describe(c)
				return nil
			}
		}
		outcome, err = s.record(ctx, c, result, marks)
		return err
	})
	if err != nil {
		err = fmt.Errorf("the source %s: %w", c.Name, err)
	}
	return outcome, err
}

// try makes one pull within the source's bounds, and stores nothing.
func try(ctx context.Context, c config.Source, source Source, r Request) (result Result) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout.Duration)
	defer cancel()
	defer func() {
		// Parsers of outside text do panic, and one feed must not end the daemon.
		if cause := recover(); cause != nil {
			result = Failed(Malformed, "it could not be read: %v", cause)
		}
	}()
	result = source.Pull(ctx, r)
	if result.State != Complete && ctx.Err() != nil {
		result.State = Unavailable
		result.Problem = fmt.Sprintf("it did not finish within %s; mend it, or raise its timeout", c.Timeout)
		if len(result.Items) > 0 {
			result.State = Partial
		}
	}
	if len(result.Items) > MaxItems {
		result.Items, result.State = result.Items[:MaxItems], Partial
		result.Problem = fmt.Sprintf("it gave more than %d items, and the rest were not read; have it give only recent ones", MaxItems)
	}
	return result
}
