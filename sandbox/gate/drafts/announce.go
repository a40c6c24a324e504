package drafts

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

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

// Announce gives the owner a notice of each draft, a few at a time, until ctx ends.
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
		for _, id := range due {
			if len(notices) >= room {
				moreWait = true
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
	if err != nil || !moreWait {
		return next, err
	}
	return next, s.k.Inbox.Tell(ctx, event.Owner, "drafts:"+now.Format(time.DateOnly),
		"More drafts wait. I will show each as you answer the ones above; `mull approvals` lists them all.")
}

func (s *Store) notice(id int64) (event.Event, error) {
	asked, err := s.k.Stream.Get(id)
	if err != nil {
		return event.Event{}, err
	}
	words := fmt.Sprintf("%s\n\nAnswer with `mull approve %d` or `mull deny %[2]d`.", asked.Text, id)
	notice := s.k.Inbox.Notice(event.Owner, words)
	notice.Re = []int64{id}
	notice.Cause = asked.Cause
	notice.Data = event.Pack(decision.Buttons{Decision: id})
	return notice, nil
}

const (
	shownTokens = 400
	shownFacts  = 20
)

func (d Draft) line() string { return text.Line(d.Method+" "+d.URL, 200) }

// heldText is what the agent is told of a draft that has not been sent.
func (d Draft) heldText() string {
	if d.State == approved || d.State == sending {
		return fmt.Sprintf("Draft %d is this same request, and is being sent. Its receipt will come as an observation.",
			d.ID)
	}
	words := fmt.Sprintf("Draft %d (%s) waits for the owner's approval. The kernel will send it, "+
		"and the outcome will come as an observation; do not repeat it.", d.ID, d.line())
	if !d.complete() {
		words += fmt.Sprintf(" Give your reasons now: mull drafts explain %d --why '…' --expect '…'", d.ID)
	}
	return words
}

// Describe is what the owner decides on. All that the agent wrote is in fences that it cannot close.
func (d Draft) Describe(body []byte) string {
	var cut string // says what is not shown
	seen := []string{d.Method + " " + d.URL}
	seen = append(seen, d.Facts[:min(len(d.Facts), shownFacts)]...)
	if more := len(d.Facts) - shownFacts; more > 0 {
		cut = fmt.Sprintf("%s of this are not shown; `mull drafts show %d --json` has all.\n",
			text.Count(more, "more line"), d.ID)
	}
	const mostBytesAToken = 8
	start := body[:min(len(body), mostBytesAToken*shownTokens)]
	head := text.Head(string(start), shownTokens)
	if !utf8.Valid(body) || bytes.IndexByte(body, 0) >= 0 {
		head = ""
	}
	if head != "" {
		seen = append(seen, "", head)
	}
	if len(head) < len(body) {
		cut += fmt.Sprintf("%d of the body's %d bytes are not shown; `mull drafts show %d --body` prints all.\n",
			len(body)-len(head), len(body), d.ID)
	}
	reasons := "The agent gave no reason, and did not say what effect it expects."
	if d.Words != (Words{}) {
		why := cmp.Or(d.Why, "(not given)")
		expects := cmp.Or(d.Expect, "(not given)")
		reasons = "The agent says:\n" + fenced("Why: "+why+"\nExpects: "+expects)
	}
	return fmt.Sprintf("Draft %d is a write to %s. The kernel saw:\n%s\n%s%s",
		d.ID, d.Service, fenced(strings.Join(seen, "\n")), cut, reasons)
}

func fenced(s string) string {
	// Slack has no fence longer than three backticks, so backticks inside are broken up with zero-width spaces.
	return "```\n" + strings.ReplaceAll(text.Harmless(s), "``", "`\u200b`\u200b") + "\n```"
}
