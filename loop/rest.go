package loop

import (
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/loop/prompt"
)

const (
	// quietAfter is how many wakes in a row must find nothing before all counts as quiet.
	quietAfter = 3
	// A rest between these two lengths would miss the provider's cache, and cost more than the wakes that it saves.
	cacheLasts, worthAMiss = 5 * time.Minute, time.Hour
	// idleRole is that of a model which takes the quiet wakes.
	idleRole = "idle"
)

// resting is how long the mind rests, and what that follows from.
type resting struct {
	pause pause
	began time.Time
	// taken counts the rests since the last message. Each is twice as long as the one before.
	taken int
	// empty counts the wakes in a row that did nothing and saw nothing new. emptyAtCap counts
	// those of them that came when the rests had grown to backoff_cap.
	empty, emptyAtCap int
	// stirred is set if anything has happened since the last rest.
	stirred bool
}

// start begins a rest after a turn whose request went out at asked.
func (r *resting) start(cfg config.Loop, asked, now time.Time) {
	longest := cfg.BackoffCap.Duration
	length := clock.Backoff(cfg.BackoffBase.Duration, longest, r.taken)
	r.taken++
	switch {
	case r.stirred:
		r.empty, r.emptyAtCap = 0, 0
	case length == longest:
		r.emptyAtCap++
		fallthrough
	default:
		r.empty++
	}
	r.stirred = false

	switch {
	case r.emptyAtCap > quietAfter && cfg.QuietCap.Duration > longest:
		length = quietRest(cfg, r.emptyAtCap-quietAfter)
	case !cfg.OwnCap:
		// The cache's lifetime began with the request, and a slow turn has used some of it.
		left := max(longest-now.Sub(asked), cfg.BackoffBase.Duration)
		length = min(length, left)
	}
	r.began, r.pause = now, pauseFor(now, length)
}

// quietRest doubles backoff_cap so many times, up to quiet_cap.
func quietRest(cfg config.Loop, doublings int) time.Duration {
	length := cfg.BackoffCap.Duration
	for ; doublings > 0 && length < cfg.QuietCap.Duration; doublings-- {
		length *= 2
		if length > cacheLasts {
			length = max(length, worthAMiss)
		}
	}
	return min(length, cfg.QuietCap.Duration)
}

// stir takes note of a change in the world, which cuts a quiet rest back to an ordinary one.
func (r *resting) stir(cfg config.Loop) {
	r.stirred = true
	if longest := cfg.BackoffCap.Duration; r.pause.length > longest {
		r.pause = pauseFor(r.began, longest)
	}
}

// isQuiet reports whether this wake, like the last few, has nothing new before it.
func (r *resting) isQuiet() bool { return r.empty >= quietAfter && !r.stirred }

// economize makes a quiet wake cheap. After a long rest no cache is left, so the prompt is short and
// none is written. A model with the role idle takes the wake, if it has room for it.
func (m *Mind) economize(r *Request) {
	if m.rest.pause.length >= worthAMiss {
		r.Reshape = func(p prompt.Prompt) prompt.Prompt {
			p.Uncached = true
			return p.Brief()
		}
	}
	size := m.branch.WorkTokens()
	if r.Room == UsualRoom {
		size = m.branch.PromptTokens()
	}
	models := m.k.Models()
	if models.Has(idleRole) && models.Limits(idleRole).Input() >= size && m.branch.retry.failures == 0 {
		r.Role = idleRole
	}
}

// room is how large the mind's next prompt may be. Once a person's work has ended, the prompt is made
// ready to shrink, and then does: after a few idle turns, or after some time if talk leaves none.
func (m *Mind) room() Room {
	const readyTurns, shrinkTurns = 3, 5
	const readyTime, shrinkTime = 30 * time.Minute, 45 * time.Minute
	b := stream.View(m.blocks, func(b *blocks) blocks { return *b })
	switch since := m.k.Clock.Now().Sub(b.Worked); {
	case b.IdleTurns >= shrinkTurns || since > shrinkTime:
		return UsualRoom
	case b.IdleTurns >= readyTurns || since > readyTime:
		return ShrinkingRoom
	}
	return WorkRoom
}

// gap is the longest that the mind expects to rest, unless that is too long for any cache.
func (m *Mind) gap() time.Duration {
	gap := m.k.Config().Loop.BackoffCap.Duration
	if pace := m.k.Budget.Pace(); pace > gap && pace < time.Hour {
		return pace
	}
	return gap
}
