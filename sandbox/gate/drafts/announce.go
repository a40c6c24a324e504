package drafts

import (
	"context"
	"fmt"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
)

const (
	// holdBack is the time that the agent has to give its reasons before the owner hears of a draft.
	holdBack = 45 * time.Second
	// maxTold is how many drafts may be in the owner's chat unanswered.
	maxTold = 5
	// A draft this near its end is not announced, or a flood would be as its first ones expire.
	tooLate = 4 * time.Hour
)

// Announce gives the owner a notice of each draft, a few at a time, until ctx ends.
func (s *Store) Announce(ctx context.Context) {
	s.opts.Stream.OnEvents(ctx, s.announce, Drafted, decision.Decided)
}

func (s *Store) announce(ctx context.Context) (next time.Time, err error) {
	now, behind := s.opts.Stream.Clock().Now(), false
	_, err = s.opts.Stream.Update(func(int64) (notices []event.Event, _ error) {
		room := maxTold
		var due []int64
		for _, e := range s.open() {
			switch explainBy := e.Time.Add(holdBack); {
			case e.State != waiting:
			case e.Told:
				room--
			case now.Sub(e.Time) > lifetime-tooLate:
			case !e.Explained && now.Before(explainBy):
				next = clock.Earliest(next, explainBy)
			default:
				due = append(due, e.ID)
			}
		}
		for _, id := range due {
			if len(notices) >= room {
				behind = true
				break
			}
			notice, err := s.notice(id)
			if err != nil {
				return nil, err
			}
			notices = append(notices, notice)
		}
		return notices, nil
	})
	if err != nil || !behind {
		return next, err
	}
	return next, s.opts.Inbox.Tell(ctx, event.Owner, "drafts:"+now.Format(time.DateOnly),
		"More drafts wait. I will show each as you answer the ones above; `mull approvals` lists them all.")
}

func (s *Store) notice(id int64) (event.Event, error) {
	asked, err := s.opts.Stream.Get(id)
	notice := s.opts.Inbox.Notice(event.Owner, fmt.Sprintf("%s\n\nAnswer with `mull approve %d` or `mull deny %[2]d`.", asked.Text, id))
	notice.Re, notice.Cause, notice.Data = []int64{id}, asked.Cause, event.Pack(decision.Buttons{Decision: id})
	return notice, err
}
