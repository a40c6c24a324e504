package model

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/mull-agent/mull/internal/config"
)

func unlimited(name string) config.Model {
	m := priced(name)
	m.ContextTokens, m.MaxOutputTokens, m.AutoOutput = 200000, 8000, true
	return m
}

// purse is a rig whose meter says how much it has left.
type purse struct{ *rig }

func (p purse) Available() float64 { return p.limit }

// attempts makes one call, and lists the limit and the effort of each attempt.
func (r *rig) attempts(t *testing.T, answer func(limit int) *Error) (tried string, err error) {
	t.Helper()
	r.answer = func(req Request) (Reply, error) {
		tried += fmt.Sprintf("%d%s ", req.MaxOutput, req.Effort)
		if failure := answer(req.MaxOutput); failure != nil {
			return Reply{}, failure
		}
		return Reply{Text: "ok"}, nil
	}
	_, err = r.Complete(t.Context(), mind, prompt(Part{Text: "hi"}), purse{r})
	return strings.TrimSpace(tried), err
}

func needs(tokens int) func(int) *Error {
	return func(limit int) *Error {
		if limit < tokens {
			return &Error{Kind: Cut, Hopeless: true}
		}
		return nil
	}
}

func takes(most int, refusal Error) func(int) *Error {
	return func(limit int) *Error {
		if limit > most {
			return &refusal
		}
		return nil
	}
}

func TestOutputLimit(t *testing.T) {
	small := unlimited("claude-opus-5-5")
	small.ContextTokens = 32009
	for name, c := range map[string]struct {
		model       config.Model
		usd         float64
		answer      func(int) *Error
		first, next string
	}{
		"not known to think": {unlimited("m"), 100, needs(0), "8000", "8000"},
		"OpenAI's advice":    {unlimited("openai/gpt-5.6-sol"), 100, needs(0), "25000", "25000"},
		"Anthropic's advice": {unlimited("claude-opus-5-5"), 100, needs(0), "64000", "64000"},
		"a small window":     {small, 100, needs(0), "32000", "32000"},
		"a small budget":     {unlimited("claude-opus-5-5"), 0.6, needs(0), "19997", "19997"},
		"it grows":           {unlimited("m"), 100, needs(12000), "8000 32000", "32000"},
		"a stated ceiling": {
			unlimited("m"), 100, takes(4096, Error{Kind: Rejected, Message: "HTTP 400: max_tokens: 8000 > 4096"}),
			"8000 4096", "4096",
		},
		"an unexplained one": {unlimited("o3"), 100, takes(9000, Error{Kind: Rejected}), "25000 8000", "8000"},
		"too little credit":  {unlimited("o3"), 100, takes(9000, Error{Kind: Money}), "25000 8000", "8000"},
	} {
		r := newRig(c.model)
		r.limit = c.usd
		for _, want := range []string{c.first, c.next} {
			if got, err := r.attempts(t, c.answer); got != want || err != nil {
				t.Errorf("%s: tried %s, want %s: %v", name, got, want, err)
			}
		}
	}
}

func TestACutReplyIsNeverAskedForUnchanged(t *testing.T) {
	never := needs(math.MaxInt)
	refusesMore := func(limit int) *Error {
		if limit > 8000 {
			return &Error{Kind: Rejected}
		}
		return never(limit)
	}
	for _, c := range []struct {
		model  config.Model
		answer func(int) *Error
		want   string
		own    bool
	}{
		{unlimited("m"), never, "8000 32000 64000", false},
		{unlimited("gpt-5"), never, "25000 64000 64000low", false},
		{unlimited("m"), refusesMore, "8000 32000", false},
		{priced("gpt-5"), never, "1000", true},
	} {
		got, err := newRig(c.model).attempts(t, c.answer)
		cut, ok := errors.AsType[*Error](err)
		if got != c.want || !ok || !cut.Hopeless || cut.OwnLimit != c.own || strings.Contains(cut.Message, "config.toml") != c.own {
			t.Errorf("tried %s, want %s: %#v", got, c.want, err)
		}
	}
}

func TestACutThatIsDueToTheBudgetEndsInItsRefusal(t *testing.T) {
	r := newRig(unlimited("gpt-5"))
	r.limit = 0.2
	if got, err := r.attempts(t, needs(12000)); got != "8000" || !errors.Is(err, errCap) {
		t.Errorf("tried %s: %v", got, err)
	}
}

func TestAFallbackGetsWhatTheFirstModelCannotFinish(t *testing.T) {
	r := newRig(unlimited("a"), priced("b"))
	r.fail["a"] = &Error{Kind: Cut, Hopeless: true}
	r.expect(t, "", "a", "a", "a", "b")
	delete(r.fail, "a")
	r.expect(t, "", "a")
}

func TestFamilies(t *testing.T) {
	explicit := []string{"gpt-5.6", "openai/gpt-5.6-sol", "prod-GPT-5-6", "gpt-5.10", "gpt-6-astra", "gpt-6.1-sol"}
	others := []string{"gpt-5", "gpt-5.5-pro", "gpt-5-2025-08-07", "gpt-4o", "gpt-35-turbo", "gpt-oss-120b", "claude-opus-5-6"}
	for _, name := range slices.Concat(explicit, others) {
		if HasBreakpoints(name) != slices.Contains(explicit, name) {
			t.Errorf("%s: breakpoints %v", name, HasBreakpoints(name))
		}
	}
}
