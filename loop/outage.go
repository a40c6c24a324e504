package loop

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// waitingRetry is the longest that people wait between tries of a provider that is merely down.
	waitingRetry = 30 * time.Second
	// noticeAfter is the failure in a row at which the people who wait are told.
	noticeAfter = 3
	// ownerAfter is the failure in a row at which the owner is told, though it might yet mend itself.
	ownerAfter = 10

	modelDown = "I cannot think just now: my model is failing. " +
		"Your message is kept, and I will answer as soon as it is back."
)

// failed deals with a turn of the mind that did not happen, and tells whoever that keeps waiting.
func (m *Mind) failed(ctx context.Context, turn Result, cause error) {
	refusal, refused := errors.AsType[*budget.Refusal](cause)
	if refused && refusal.Reason == budget.OnHold {
		return // only one request waits for the owner, and the mind goes on with everyone else
	}
	failures := m.branch.Failed(ctx, turn, cause)
	if refused {
		reason := inbox.Reason(string(refusal.Reason) + refusal.Until.Format(time.DateOnly))
		m.k.Report(m.tellWaiting(ctx, turn.Cause, turn.Answering, reason, refusal.Text))
		return
	}
	if m.branch.retry.mended {
		return // the next turn follows at once
	}
	if model.IsUnusable(cause) {
		m.k.Report(m.tellOwnerOfUnusable(ctx, cause))
		stepped, err := m.isolate(ctx, turn, cause)
		m.k.Report(err)
		if stepped {
			return
		}
	}

	wait := m.branch.retry.pause.length
	now := m.k.Clock.Now()
	open, _ := OpenMessages(m.k)
	if failure, ok := errors.AsType[*model.Error](cause); ok && failure.Kind == model.Unavailable && len(open) > 0 {
		sooner := min(wait, waitingRetry)
		m.branch.retry.pause = pauseFor(now, max(sooner, failure.RetryAfter))
	}
	if failures >= noticeAfter || NeedsOwner(cause) {
		m.k.Report(m.tellWaiting(ctx, turn.Cause, len(open) > 0, inbox.ModelFailing, modelDown))
	}
	if failures == ownerAfter || NeedsOwner(cause) {
		key := fmt.Sprintf("failing:%s:%s", now.Format(time.DateOnly), text.Line(cause.Error(), 40))
		words := "I cannot think, because calls to my model are failing: " + cause.Error()
		m.k.Report(m.k.Inbox.Tell(ctx, event.Owner, key, words))
	}
}

// tellOwnerOfUnusable tells the owner, once a day, of replies that are lost in a way that only they can mend.
func (m *Mind) tellOwnerOfUnusable(ctx context.Context, cause error) error {
	failure, ok := errors.AsType[*model.Error](cause)
	if !ok || (!failure.OwnLimit && !failure.Hopeless && m.branch.retry.unusable < giveUpAfter) {
		return nil
	}
	key := fmt.Sprintf("unusable:%s:%s", m.k.Clock.Now().Format(time.DateOnly), failure.Kind)
	return m.k.Inbox.Tell(ctx, event.Owner, key, "A reply of mine was lost: "+cause.Error())
}

// tellWaiting gives a reason for a delay, once. If the mind was answering, it goes to the
// senders of the open messages. Otherwise it goes to the person whose work is under way.
func (m *Mind) tellWaiting(
	ctx context.Context, cause event.Cause, answering bool, reason inbox.Reason, words string,
) error {
	if answering {
		open, _ := OpenMessages(m.k)
		return m.k.Inbox.Delay(open, reason, words)
	}
	asked, err := m.k.Request(cause)
	if err != nil || asked.Conversation == "" {
		return err
	}
	notice := asked.Answer(event.Notice, cause, words)
	notice.Key = fmt.Sprintf("delay:%s:%d", reason, asked.Seq)
	_, _, err = m.k.Index.Once(ctx, notice)
	return err
}

// hearDuringOutage brings a distant retry forward for a new message. It counts from
// the failure, so that a flood of messages does not become a flood of calls.
func (m *Mind) hearDuringOutage() {
	r := &m.branch.retry
	if r.failures == 0 {
		return
	}
	if r.pause.left(m.k.Clock.Now()) > waitingRetry {
		r.pause.until = r.pause.until.Add(waitingRetry - r.pause.length)
	}
	if r.failures >= noticeAfter {
		open, _ := OpenMessages(m.k)
		m.k.Report(m.k.Inbox.Delay(open, inbox.ModelFailing, modelDown))
	}
}
