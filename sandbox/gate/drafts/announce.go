package drafts

import (
	"context"
	"fmt"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// explainWindow is the time that the agent has to give its reasons before the owner hears of a draft.
	explainWindow = 45 * time.Second
	// maxAnnounced is how many drafts may be in the owner's chat unanswered.
	maxAnnounced = 5
	// A draft that will expire within tooLate is not announced. Otherwise, when the first drafts
	// of a flood expired unanswered, all the rest would be announced in quick succession.
	tooLate = 4 * time.Hour
)

// Announce gives the owner and the approvers a notice of each draft, a few at a time, until ctx ends.
func (s *Store) Announce(ctx context.Context) {
	s.k.Stream.OnEvents(ctx, s.announce, Drafted, decision.Decided)
}

func (s *Store) announce(ctx context.Context) (next time.Time, err error) {
	now := s.k.Clock.Now()
	moreWait := false
	_, err = s.k.Stream.Update(func(int64) (notices []event.Event, _ error) {
		room := maxAnnounced
		var due []int64
		for _, e := range s.open() {
			explainBy := e.Time.Add(explainWindow)
			switch {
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
		for i, id := range due {
			if i >= room {
				moreWait = true
				break
			}
			each, err := s.notices(id)
			if err != nil {
				return nil, err
			}
			notices = append(notices, each...)
		}
		return notices, nil
	})
	if err != nil || !moreWait {
		return next, err
	}
	return next, s.k.Inbox.Tell(ctx, event.Owner, "drafts:"+now.Format(time.DateOnly),
		"More requests are waiting for your approval. I will show each as you answer the ones above.")
}

// notices puts a draft to each person who may decide on it.
func (s *Store) notices(id int64) (all []event.Event, err error) {
	asked, err := s.k.Stream.Get(id)
	if err != nil {
		return nil, err
	}
	d, err := s.Get(id)
	if err != nil {
		return nil, err
	}
	for _, person := range append([]string{event.Owner}, s.Approvers(d)...) {
		notice := s.k.Inbox.Notice(person, asked.Text)
		notice.Text += "\n\n" + s.k.Decisions.Hint(id, nil, notice.Conversation)
		notice.Re = []int64{id}
		notice.Cause = asked.Cause
		notice.Data = event.Pack(decision.Buttons{Decision: id})
		all = append(all, notice)
	}
	return all, nil
}

func (d Draft) line() string { return text.Line(d.Method+" "+d.URL, 200) }

// heldText is what the agent is told of a draft that has not been sent.
func (d Draft) heldText() string {
	if d.State == approved || d.State == sending {
		return fmt.Sprintf("Draft %d is this same request, and is being sent. Its receipt will come as an observation.",
			d.ID)
	}
	words := fmt.Sprintf("Draft %d (%s) waits for the owner's approval. The kernel will send it, "+
		"and the outcome will come as an observation; do not repeat it.", d.ID, d.line())
	if !d.hasReason() {
		words += fmt.Sprintf(" Give your reasons now: mull drafts explain %d --why '…' --expect '…'", d.ID)
	}
	return words
}
