package sources

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/text"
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
				s.k.Report(err)
			})
		}
	}
	group.Wait()
}

// Pull pulls a source now. A failed pull is an Outcome: the error is for what could not be stored.
func (s *Sources) Pull(ctx context.Context, c config.Source) (outcome Outcome, err error) {
	err = s.withLock(ctx, c, func(l *sourceState) error {
		was := s.healthOf(c)
		marks, err := s.marks(ctx, c.Name)
		if err != nil {
			return err
		}
		request := Request{Now: s.now(), First: !was.Primed}
		if was.Primed {
			request.Marks = marks
		}
		result := pullOnce(ctx, c, l.source, request)
		if ctx.Err() != nil {
			return ctx.Err() // stopping is no fault of the source
		}
		// A webhook's pull shows only that it could take a delivery. That must not hide
		// a last delivery that failed, or one that is overdue.
		if c.Webhook && result.State == Complete {
			overdue := !was.Good.IsZero() && !was.fresh(c, s.now())
			if overdue && (was.Pull == Complete || was.Pull == Unavailable) {
				result = Failed(Unavailable, "nothing was delivered for over %s; check its sender, or raise fresh",
					c.Fresh)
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

// pullOnce makes one pull within the source's bounds, and stores nothing.
func pullOnce(ctx context.Context, c config.Source, source Source, r Request) (result Result) {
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
		result.Items = result.Items[:MaxItems]
		result.State = Partial
		result.Problem = fmt.Sprintf("it gave more than %d items, and the rest were not read; "+
			"have it give only recent ones", MaxItems)
	}
	return result
}

const shownInTrial = 10

// Trial is what a first pull would find.
type Trial struct {
	Name    string `json:"name"`
	Pull    State  `json:"pull"`
	Problem string `json:"problem,omitempty"`
	Found   int    `json:"found"`
	// Newest are a few of the items, newest first.
	Newest []Sample `json:"newest"`
}

// Sample is an item of a Trial, and the lane that it would take.
type Sample struct {
	Title string `json:"title"`
	Lane  string `json:"lane"`
	Why   string `json:"why"`
}

// Test pulls a source as if for the first time, and stores nothing.
func Test(ctx context.Context, c config.Source, source Source, now time.Time, scrub func(string) string) Trial {
	r := pullOnce(ctx, c, source, Request{Now: now, First: true})
	trial := Trial{
		Name:    c.Name,
		Pull:    r.State,
		Problem: text.Line(scrub(r.Problem), problemWidth),
		Found:   len(r.Items),
		Newest:  []Sample{},
	}
	newest := r.Items[max(len(r.Items)-shownInTrial, 0):]
	for _, item := range slices.Backward(newest) {
		sorting := sortItem(c, item)
		sample := Sample{Title: titleOf(item.scrubbed(scrub)), Lane: sorting.Lane, Why: sorting.Because()}
		trial.Newest = append(trial.Newest, sample)
	}
	return trial
}

func (t Trial) String() string {
	lines := []string{fmt.Sprintf("%s: %s, %s", t.Name, t.Pull, text.Count(t.Found, "item"))}
	for _, s := range t.Newest {
		lines = append(lines, fmt.Sprintf("  %-10s  %s", s.Lane, text.Line(s.Title, 90)))
	}
	if more := t.Found - len(t.Newest); more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}
	return strings.Join(lines, "\n")
}
