package loop

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/loop/prompt"
)

// sizing is what a branch has learned of how much its model can take. It is safe for concurrent use.
type sizing struct {
	mu sync.Mutex
	learned
}

type learned struct {
	// ratio is how many of the provider's tokens one estimated token stands for, or 0 if that is not known.
	ratio float64
	// ceiling, if not 0, is the most that a prompt may hold since one was too long. It lapses in time.
	ceiling int
	lapses  time.Time
	// models is the router of which all this was learned.
	models *model.Router
}

const (
	// A provider's count is believed only if it is between these multiples of the estimate.
	leastBelieved, mostBelieved = 0.4, 4.0
	// The ratio stays between these.
	leastRatio, mostRatio = 0.75, 3.0
	// ceilingLasts is how long an overflow is remembered. A server may be given a larger window meanwhile.
	ceilingLasts = 24 * time.Hour
)

// refresh forgets what no longer holds. The caller has the lock.
func (s *sizing) refresh(k *kernel.Kernel) {
	if s.models != k.Models() {
		s.models, s.ratio, s.ceiling = k.Models(), 0, 0
	}
	if k.Clock.Now().After(s.lapses) {
		s.ceiling = 0
	}
}

// settings returns the sizes of the branch's prompts, in estimated tokens, and how they show events.
func (b *Branch) settings() prompt.Settings {
	cfg, limits := b.k.Config(), b.k.Models().Limits(b.Spec.Role)
	least := b.leastTokens()
	b.size.mu.Lock()
	defer b.size.mu.Unlock()
	b.size.refresh(b.k)
	fit := func(tokens int) int {
		tokens = min(tokens, limits.Input())
		if b.size.ratio != 0 && tokens >= least {
			tokens = max(int(float64(tokens)/b.size.ratio), least)
		}
		if b.size.ceiling != 0 {
			tokens = min(tokens, b.size.ceiling)
		}
		return tokens
	}
	return prompt.Settings{
		Tokens: fit(cfg.Loop.PromptTokens), WorkTokens: fit(cfg.Loop.WorkTokens),
		Zone: cfg.Location, DeskPath: b.Spec.Place.Box.Info().Desk, Vision: limits.Vision,
	}
}

// leastTokens is the smallest prompt with which the branch can think.
func (b *Branch) leastTokens() int { return text.Tokens(b.Spec.Instructions()) + prompt.MinRoom }

// PromptTokens is the most that the branch's prompt holds while no work is under way.
func (b *Branch) PromptTokens() int { return b.settings().Tokens }

// WorkTokens is the most that it holds at any time.
func (b *Branch) WorkTokens() int { return b.settings().WorkTokens }

// LifeTokens is the part of the prompt that the life so far gets.
func (b *Branch) LifeTokens() int { return prompt.LifeShare(b.PromptTokens()) }

// learnTokenSize compares the provider's count of a prompt with the estimate. A new ratio costs
// the cached prefix, so it rises with room to spare, and falls only when it is far too high.
func (b *Branch) learnTokenSize(p prompt.Prompt, used model.Usage) {
	const spare, farTooHigh = 1.05, 0.8
	if used.Estimated || p.HasImages() {
		return
	}
	seen := float64(used.Input) / float64(p.Tokens())
	b.size.mu.Lock()
	defer b.size.mu.Unlock()
	b.size.refresh(b.k)
	switch held := cmp.Or(b.size.ratio, 1); {
	case seen < leastBelieved || seen > mostBelieved:
		b.size.ratio = 0
	case seen > held*spare || seen < held*farTooHigh:
		b.size.ratio = min(max(seen*spare, leastRatio), mostRatio)
	}
}

// shrink makes later prompts smaller than one that was too long, and reports whether there was room to.
func (b *Branch) shrink(tooLong prompt.Prompt) bool {
	current := b.WorkTokens()
	smaller := max(min(tooLong.Tokens(), current)*3/4, b.leastTokens())
	if smaller >= current {
		return false
	}
	b.size.mu.Lock()
	defer b.size.mu.Unlock()
	b.size.ceiling = smaller
	b.size.lapses = b.k.Clock.Now().Add(ceilingLasts)
	return true
}

// Fork returns a new branch which, if it has the same model, starts with what this one has learned of that.
func (b *Branch) Fork(spec Spec) *Branch {
	fork := NewBranch(b.k, spec)
	if spec.Role == b.Spec.Role {
		b.size.mu.Lock()
		defer b.size.mu.Unlock()
		fork.size.learned = b.size.learned
	}
	return fork
}

// ceilingWarning says that an overflow has made the prompt smaller than the config asks, or is "".
func (b *Branch) ceilingWarning() string {
	b.size.mu.Lock()
	defer b.size.mu.Unlock()
	if b.size.refresh(b.k); b.size.ceiling == 0 {
		return ""
	}
	return fmt.Sprintf("the provider refused a prompt as too long, so prompts are held to %d tokens for a day; "+
		"correct context_tokens, or give the server a larger window", b.size.ceiling)
}
