package loop

import (
	"context"
	"errors"
	"math/bits"
	"math/rand/v2"
	"time"

	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/loop/prompt"
	"github.com/mull-agent/mull/loop/reply"
)

const (
	firstRetry   = time.Second
	longestRetry = 5 * time.Minute
	// corrected is how many lost replies in a row the model is told of.
	corrected = 3
	// probeAfter is the refusal in a row at which the prompt is searched for its cause.
	// It is searched again each time that the count doubles.
	probeAfter = 2
)

// retry is where a branch stands after a turn that did not happen. The mind and every job wait in this one way.
type retry struct {
	failures int // in a row, not counting refusals by the budget
	// unusable counts those in which the model was reached, but gave no reply that could be used.
	unusable int
	// mended is set if the last failure's cause was found and removed.
	mended bool
	// scope is how much of the prompt the mind's next turn keeps.
	scope scope
	pause pause
	why   string
	// refused is set if it was the budget that stopped the last turn.
	refused bool
	// models is the router that the turn failed with. A new config brings a new one, which is worth trying at once.
	models *model.Router
}

// Failed takes note of a turn that did not happen, does what it can about the cause,
// and sets when to try again. It returns how many turns in a row have failed.
func (b *Branch) Failed(ctx context.Context, turn Result, cause error) (failures int) {
	next := retry{failures: b.retry.failures, unusable: b.retry.unusable, scope: b.retry.scope, models: b.k.Models()}
	var wait time.Duration
	if refusal, ok := errors.AsType[*budget.Refusal](cause); ok {
		next.refused = true
		next.why, wait = b.waitForBudget(refusal)
	} else {
		next.failures++
		next.why = Retrying
		if model.IsUnusable(cause) {
			next.unusable++
		}
		if next.mended = b.handleFailure(ctx, turn, cause, next.failures); !next.mended {
			wait = backoff(cause, next.failures)
		}
	}
	next.pause = pauseFor(b.k.Clock.Now(), wait)
	b.retry = next
	return next.failures
}

// RetryIn is how long the branch must wait before its next turn, or 0.
func (b *Branch) RetryIn() time.Duration {
	if b.retry.models != b.k.Models() {
		return 0
	}
	return b.retry.pause.left(b.k.Clock.Now())
}

// Wait returns when the time has passed, wake has fired or ctx has ended.
func (b *Branch) Wait(ctx context.Context, wait time.Duration, wake <-chan struct{}) {
	clock.Wait(ctx, b.k.Clock, wait, wake)
	if b.retry.refused {
		b.retry.pause = pause{} // whatever ended the wait may have lifted the refusal, and asking again is free
	}
}

func (b *Branch) waitForBudget(refusal *budget.Refusal) (why string, wait time.Duration) {
	why = "waiting for budget"
	if refusal.Reason == budget.IsPaused {
		why = "paused"
	}
	if refusal.CapTooLow {
		why = NeedsBudget
	}
	if refusal.Until.IsZero() {
		return why, clock.Forever
	}
	return why, max(refusal.Until.Sub(b.k.Clock.Now()), firstRetry)
}

// backoff doubles with each failure, with some jitter, and is at least what the provider asked for.
func backoff(cause error, failures int) time.Duration {
	wait := clock.Backoff(firstRetry, longestRetry, failures-1)
	wait += rand.N(wait / 8)
	if failure, ok := errors.AsType[*model.Error](cause); ok {
		return max(wait, failure.RetryAfter)
	}
	return wait
}

// handleFailure records a failure, and reports whether it could remove the cause.
func (b *Branch) handleFailure(ctx context.Context, turn Result, cause error, failures int) (mended bool) {
	records := []event.Event{{Type: event.Error, Branch: b.Spec.Name, Cause: turn.Cause, Text: cause.Error()}}
	// The same words may be in several places, so one find is followed at once by another search.
	isPowerOfTwo := bits.OnesCount(uint(failures)) == 1
	search := b.retry.mended || (failures >= probeAfter && isPowerOfTwo)
	switch kind := model.FailureOf(cause); {
	case turn.Borrowed: // the branch's own model takes the next try
	case kind == model.Cut && failures <= corrected:
		records[0] = b.correction(turn.Cause,
			"Your reply was cut off at the output limit, so none of it counted. Write less at a time.")
	case kind == model.NativeCall && failures <= corrected:
		records = append(records, b.correction(turn.Cause, reply.UnreadableCall))
	case kind == model.Overflow:
		mended = b.shrink(turn.Prompt)
	case (kind == model.Rejected || kind == model.Declined) && search:
		mended = b.removeRefused(ctx, turn, kind)
	}
	b.k.Report(b.k.Stream.Record(records...))
	return mended
}

// IsHopeless reports whether the same request is not worth sending again.
func IsHopeless(cause error) bool {
	failure, ok := errors.AsType[*model.Error](cause)
	return ok && failure.Hopeless
}

// NeedsOwner reports whether a failure will last until a person does something.
func NeedsOwner(cause error) bool {
	if failure, ok := errors.AsType[*model.Error](cause); ok {
		return failure.Kind == model.Key || failure.Kind == model.Money
	}
	_, tooSmall := errors.AsType[*prompt.TooSmall](cause)
	return tooSmall
}

// pause is a wait. A clock that is set back cannot stretch it beyond twice its length.
type pause struct {
	until  time.Time
	length time.Duration
}

func pauseFor(now time.Time, length time.Duration) pause { return pause{now.Add(length), length} }

func (p *pause) left(now time.Time) time.Duration {
	if p.until.Sub(now) > p.length {
		p.until = now.Add(p.length)
	}
	return max(p.until.Sub(now), 0)
}
