package model

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/mull-agent/mull/internal/text"
)

// This file sizes a call's output limit, where the owner has set none.

const (
	// A limit that reasoning used up grows by this factor, up to mostOutput.
	growth     = 4
	mostOutput = 64000
	// leastOutput is the lowest that a provider's refusals can bring a limit.
	leastOutput = 1000
	// ceilingFor is how long a provider's own ceiling is kept. It may be that of an account's credit.
	ceilingFor = 6 * time.Hour
)

var (
	namesLimit = text.Pattern(`(?i)max(imum)?[_ ]?((completion|output|new)[_ ]?)?tokens`)
	figures    = text.Pattern(`\b\d{4,6}\b`)
)

// outputSize is the output limit of one call, over its attempts.
type outputSize struct {
	// wanted is the limit that the model should have.
	wanted int
	// least is how far a shortage of money may lower it.
	least int
	// most is what the window, the provider and the caller allow.
	most int
	// usedUp is the highest limit that reasoning has used up, and lowered is set once the provider has refused one.
	usedUp  int
	lowered bool
}

// sizeOutput returns the size for the first attempt at req.
func (r *route) sizeOutput(req Request) outputSize {
	m := r.model
	if !m.AutoOutput {
		limit := req.OutputLimit(m)
		return outputSize{wanted: limit, least: limit, most: limit}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// Some providers count the limit against the window. A prompt always leaves MaxOutputTokens free.
	most := min(mostOutput, max(m.ContextTokens-req.worstTokens(), m.MaxOutputTokens))
	if r.capped.left(r.router.clock.Now()) > 0 {
		most = min(most, r.ceiling)
	}
	if req.MaxOutput > 0 {
		most = min(most, req.MaxOutput)
	}
	advised := advisedOutput(m.Name, cmp.Or(req.Effort, m.Effort))
	return outputSize{wanted: max(m.MaxOutputTokens, advised, r.needed), least: m.MaxOutputTokens, most: most}
}

// limit is the limit for an attempt that may reserve usd. It asks for no more than half of
// that, if it can, so that a long call leaves something for those beside it.
func (s outputSize) limit(req Request, price rates, usd float64) int {
	limit := s.wanted
	if price.output > 0 {
		affordable := (usd/2 - price.worst(req.worstTokens(), 0)) / price.output * 1e6
		limit = int(min(float64(limit), max(affordable, float64(s.least))))
	}
	return min(limit, s.most)
}

// raise makes more room after reasoning used up the limit tried, and reports whether there is more.
func (s *outputSize) raise(tried int) bool {
	s.usedUp = tried
	if tried*5/4 > s.most { // a little more would only be cut again
		return false
	}
	// The budget must pay for a real step up, or else refuse the call.
	s.wanted, s.least = max(s.wanted, growth*tried), 2*tried
	return true
}

// lower reports whether a refusal may be due to the limit tried, and if so lowers it.
// usual is a limit that nearly every model takes.
func (s *outputSize) lower(tried, usual int, refusal *Error) bool {
	if refusal.Kind != Rejected && refusal.Kind != Overflow && refusal.Kind != Money {
		return false
	}
	named := namesLimit().MatchString(refusal.Message)
	next := 0
	for _, figure := range figures().FindAllString(refusal.Message, -1) {
		if n, err := strconv.Atoi(figure); err == nil && n < tried {
			next = max(next, n)
		}
	}
	switch {
	case named && refusal.Kind == Rejected:
		next = cmp.Or(next, tried/2) // the refusal usually states the ceiling
	case tried > usual:
		next = usual
	default:
		return false
	}
	if next < leastOutput || next <= s.usedUp {
		return false
	}
	s.most, s.lowered = next, true
	return true
}

// learnOutput keeps what a call found out, once the provider has taken its limit.
func (r *route) learnOutput(s outputSize, limit int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.usedUp > 0 {
		r.needed = max(r.needed, limit)
	}
	if s.lowered {
		r.ceiling, r.capped = s.most, span{r.router.clock.Now(), ceilingFor}
	}
}

// canThinkLess reports whether req is worth sending again with a low effort.
func (r *route) canThinkLess(req Request) bool {
	switch effort := cmp.Or(req.Effort, r.model.Effort); effort {
	case "none", "minimal", "low":
		return false
	default:
		return advisedOutput(r.model.Name, effort) > 0
	}
}

// explainCut adds whose limit cut a reply off, and the remedy.
func (r *route) explainCut(cut *Error, limit int) {
	cut.OwnLimit = !r.model.AutoOutput && limit == r.model.MaxOutputTokens
	switch {
	case cut.OwnLimit:
		cut.Message += fmt.Sprintf("; raise or remove max_output_tokens = %d in config.toml, or lower effort", limit)
	case cut.Hopeless:
		cut.Message += "; ask for less at a time, or use another model"
	}
}
