package model

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
)

var errCap = errors.New("over the cap")

// rig is a router whose models fail as told, and its meter.
type rig struct {
	*Router
	keys     map[string]string
	fail     map[string]*Error
	answer   func(Request) (Reply, error)
	asked    []string
	limit    float64
	reserved []float64
	bills    []Bill
}

type rigged struct {
	*rig
	name string
}

func (r rigged) Complete(_ context.Context, req Request) (Reply, error) {
	r.asked = append(r.asked, r.name)
	if failure := r.fail[r.name]; failure != nil {
		return Reply{}, failure
	}
	if r.answer != nil {
		return r.answer(req)
	}
	return Reply{Text: r.name}, nil
}

func (r *rig) Reserve(_ context.Context, _ string, usd float64) (func(Bill), error) {
	if usd > r.limit {
		return nil, errCap
	}
	r.reserved = append(r.reserved, usd)
	return func(b Bill) { r.bills = append(r.bills, b) }, nil
}

func newRig(models ...config.Model) *rig {
	r := &rig{keys: map[string]string{"KEY": "one"}, fail: map[string]*Error{}, limit: 100}
	r.Router = NewRouter(models, func(name string) string { return r.keys[name] },
		func(m config.Model, _ string) Client { return rigged{r, m.Name} }, clock.System{})
	return r
}

func priced(name string, roles ...string) config.Model {
	if roles == nil {
		roles = []string{mind}
	}
	return config.Model{Provider: "anthropic", Name: name, KeyEnv: "KEY", Roles: roles, ContextTokens: 100000, MaxOutputTokens: 1000,
		Price: &config.Price{Input: 3, Cached: new(0.3), Output: 15}}
}

func prompt(parts ...Part) Request { return Request{Messages: []Message{{User, parts}}} }

// pass makes one pass and checks which models it asked.
func (r *rig) pass(t *testing.T, want ...string) error {
	t.Helper()
	r.asked = nil
	_, err := r.Complete(t.Context(), "mind", prompt(Part{Text: "hi"}), r)
	if !slices.Equal(r.asked, want) || len(r.bills) != len(r.reserved) {
		t.Fatalf("asked %v, want %v; settled %d of %d", r.asked, want, len(r.bills), len(r.reserved))
	}
	return err
}

func (r *rig) expect(t *testing.T, kind Failure, want ...string) {
	t.Helper()
	err := r.pass(t, want...)
	if failure, _ := errors.AsType[*Error](err); kind == "" && err != nil || kind != "" && (failure == nil || failure.Kind != kind) {
		t.Fatalf("got %v, want kind %q", err, kind)
	}
}

func TestFallbackAndReturn(t *testing.T) {
	for _, kind := range []Failure{Unavailable, Empty, Rejected} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(priced("a"), priced("b"))
			r.fail["a"] = &Error{Kind: kind, Message: "down"}
			r.expect(t, "", "a", "b")
			if got := r.Warnings(); !slices.Equal(got, []string{"mind is using the fallback b, because of a: down"}) {
				t.Errorf("warnings: %q", got)
			}
			time.Sleep(coolBase - 1)
			r.expect(t, "", "b")
			time.Sleep(time.Nanosecond)
			r.expect(t, "", "a", "b")
			delete(r.fail, "a")
			time.Sleep(2*coolBase - 1)
			r.expect(t, "", "b")
			time.Sleep(time.Nanosecond)
			r.expect(t, "", "a")
			if got := r.Warnings(); got != nil {
				t.Errorf("warnings after recovery: %q", got)
			}
		})
	}
}

func TestAllCoolingTriesTheSoonest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(priced("a"), priced("b"))
		r.fail["a"], r.fail["b"] = &Error{Kind: Unavailable}, &Error{Kind: Unavailable}
		r.expect(t, Unavailable, "a", "b")
		r.expect(t, Unavailable, "a")
		r.expect(t, Unavailable, "b")
	})
}

func TestHolds(t *testing.T) {
	for failure, hold := range map[Error]time.Duration{
		{Kind: Unavailable, RetryAfter: 7 * time.Second}: 7 * time.Second,
		{Kind: Unavailable, RetryAfter: 99 * time.Hour}:  time.Hour,
		{Kind: Key}:   time.Minute,
		{Kind: Money}: time.Minute,
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(priced("a"))
			r.fail["a"] = &failure
			r.expect(t, failure.Kind, "a")
			time.Sleep(hold - 1)
			r.expect(t, failure.Kind)
			time.Sleep(time.Nanosecond)
			r.expect(t, failure.Kind, "a")
			if warned := len(r.Warnings()) == 1; warned != (failure.Kind != Unavailable) {
				t.Errorf("%s: warnings %q", failure.Kind, r.Warnings())
			}
			r.keys["KEY"] = "two"
			delete(r.fail, "a")
			r.expect(t, "", "a")
		})
	}
}

func TestOutageDoesNotLengthenAHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(priced("a"))
		for _, kind := range []Failure{Unavailable, Unavailable, Key} {
			r.fail["a"] = &Error{Kind: kind}
			r.expect(t, kind, "a")
		}
		time.Sleep(holdBase)
		r.expect(t, Key, "a")
	})
}

func TestClockSetBackEndsAHold(t *testing.T) {
	now := time.Now()
	if left := (span{now, time.Minute}).left(now.Add(-24 * time.Hour)); left != 0 {
		t.Errorf("%v left", left)
	}
}

func TestOverflowAndCutAreTheCallers(t *testing.T) {
	for _, kind := range []Failure{Overflow, Cut} {
		r := newRig(priced("a"), priced("b"))
		r.fail["a"] = &Error{Kind: kind}
		r.expect(t, kind, "a")
		r.expect(t, kind, "a")
	}
}

func TestMeterRefusal(t *testing.T) {
	r := newRig(priced("a"))
	r.limit = 0
	if err := r.pass(t); !errors.Is(err, errCap) {
		t.Errorf("got %v", err)
	}
	r = newRig(priced("a"), config.Model{Provider: "ollama", Name: "free", Roles: []string{mind}})
	r.limit = 0
	r.expect(t, "", "free")
	// The free model may be back in a second, so its failure is the one to act on.
	r.fail["free"] = &Error{Kind: Unavailable}
	r.expect(t, Unavailable, "free")
	delete(r.fail, "free")
	r.expect(t, "", "free")
}

func TestCancelIsPaidAndNotAFailure(t *testing.T) {
	r := newRig(priced("a"), priced("b"))
	ctx, cancel := context.WithCancel(t.Context())
	r.answer = func(Request) (Reply, error) {
		cancel()
		return Reply{Text: "half", Usage: Usage{Input: 1e6}}, errors.New("closed")
	}
	reply, err := r.Complete(ctx, "mind", prompt(), r)
	if !errors.Is(err, context.Canceled) || reply.Text != "" || len(r.bills) != 1 || r.bills[0].USD != 3 {
		t.Fatalf("%+v, %v, %+v", reply, err, r.bills)
	}
	r.answer = nil
	r.expect(t, "", "a")
}

func TestRetry(t *testing.T) {
	for kind, tries := range map[Failure]int{Unavailable: passes, Empty: passes, Key: 1, Rejected: 1, Cut: 1} {
		synctest.Test(t, func(t *testing.T) {
			r, start := newRig(priced("a")), time.Now()
			r.fail["a"] = &Error{Kind: kind}
			_, err := r.Retry(t.Context(), "recap", prompt(), r)
			least := time.Second<<(tries-1) - time.Second
			if took := time.Since(start); err == nil || len(r.asked) != tries || took < least || took > least*5/4 {
				t.Errorf("%s: %d tries in %v: %v", kind, len(r.asked), took, err)
			}
		})
	}
}

func TestPrices(t *testing.T) {
	used := Usage{Input: 10000, Cached: 6000, CacheWrite: 3000, Output: 100}
	unknown, free := priced("a"), priced("a")
	unknown.Price, free.Price = nil, &config.Price{}
	for name, c := range map[string]struct {
		model       config.Model
		gap         time.Duration
		usage       Usage
		worst, cost float64 // millionths of a dollar
	}{
		"short cache": {priced("a"), 5 * time.Minute, used, 20008*3.75 + 15000, 3000 + 1800 + 3000*3.75 + 1500},
		"long cache":  {priced("a"), 6 * time.Minute, used, 20008*6 + 15000, 3000 + 1800 + 3000*6 + 1500},
		"reported":    {priced("a"), 0, Usage{Input: 1, USD: new(0.002)}, 20008*3.75 + 15000, 2000},
		"estimated":   {priced("a"), 0, Usage{}, 20008*3.75 + 15000, 10000*3 + 15},
		"unknown":     {unknown, 0, used, 20008*18.75 + 75000, 15000 + 9000 + 3000*18.75 + 7500},
		"free":        {free, time.Hour, used, 0, 0},
	} {
		r := newRig(c.model)
		r.answer = func(Request) (Reply, error) { return Reply{Text: "ok", Usage: c.usage}, nil }
		req := prompt(Part{Text: strings.Repeat("x", 40000), Cache: true})
		req.Gap = c.gap
		if _, err := r.Complete(t.Context(), "mind", req, r); err != nil {
			t.Fatal(err)
		}
		if b := r.bills[0]; math.Abs(r.reserved[0]*1e6-c.worst) > 0.01 || math.Abs(b.USD*1e6-c.cost) > 0.01 || b.ShouldCache != (c.usage == used) {
			t.Errorf("%s: reserved %v, billed %+v", name, r.reserved, b)
		}
		if warned := len(r.Warnings()) > 0; warned != (name == "unknown") {
			t.Errorf("%s: warnings %q", name, r.Warnings())
		}
	}
}

func TestImagesBecomeNotes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(priced("a"))
		r.answer = func(req Request) (Reply, error) {
			if req.has(isImage) {
				return Reply{}, &Error{Kind: Rejected}
			}
			return Reply{Text: req.Messages[0].Parts[0].Text}, nil
		}
		req := prompt(Part{Image: &Image{MediaType: "image/png"}})
		for _, total := range []int{2, 3} {
			reply, err := r.Complete(t.Context(), "mind", req, r)
			if err != nil || reply.Text != imageNote || len(r.asked) != total || r.Limits("mind").Vision || !req.has(isImage) {
				t.Fatalf("%+v, %v after %d requests", reply, err, len(r.asked))
			}
		}
		time.Sleep(blindFor)
		if !r.Limits("mind").Vision {
			t.Error("one bad image blinded the model for good")
		}
	})
}

func TestAdaptationIsBounded(t *testing.T) {
	r := newRig(priced("a"))
	r.fail["a"] = &Error{Kind: Rejected, Adapted: true}
	r.expect(t, Rejected, slices.Repeat([]string{"a"}, maxAdaptations+1)...)
}

func TestRolesLimitsAndKeys(t *testing.T) {
	small := priced("small", "mind", "recap")
	small.ContextTokens, small.MaxOutputTokens, small.KeyEnv = 8000, 2000, "OTHER"
	r := newRig(priced("a"), small)
	if got := r.Limits("job"); got != (Limits{8000, 2000, true}) || !r.Has("recap") || r.Has("job") || r.Check() != nil {
		t.Errorf("limits %+v, check %v", got, r.Check())
	}
	r.keys = map[string]string{"OTHER": "x"}
	r.expect(t, "", "small")
	r.keys = nil
	r.expect(t, Key)
	if err := r.Check(); err == nil || !strings.Contains(err.Error(), "KEY is not set") {
		t.Errorf("check: %v", err)
	}
}

func TestResolve(t *testing.T) {
	for _, c := range []struct {
		provider, base, preset, keyEnv string
		free                           bool
	}{
		{"openai", "", "openai", "OPENAI_API_KEY", false},
		{"openai", "https://OpenRouter.ai/api/v1/", "openrouter", "OPENROUTER_API_KEY", false},
		{"openai", "https://api.anthropic.com/v1", "", "ANTHROPIC_API_KEY", false},
		{"openai", "https://example.com/v1", "", "", false},
		{"openai", "http://api.openai.com/v1", "", "", false},
		{"openai", "https://api.openai.com.example.com/v1", "", "", false},
		{"openai", "http://127.0.0.1:11434/v1", "ollama", "", true},
		{"openai", "http://localhost:8080/v1", "", "", false},
		{"openrouter", "https://example.com/v1", "openrouter", "", false},
		{"anthropic", "https://example.com", "anthropic", "", false},
		{"llamacpp", "", "llamacpp", "", true},
		{"vllm", "", "vllm", "", true},
		{"openai", "http://localhost:8000/v1", "", "", false},
		{"azure", "https://r.openai.azure.com/", "azure", "AZURE_OPENAI_API_KEY", false},
		{"azure", "https://r.openai.azure.com.example.com/openai/v1", "azure", "", false},
		{"demo", "", "demo", "", true},
	} {
		m := Resolve(Resolve(config.Model{Provider: c.provider, BaseURL: c.base}))
		if PresetOf(m).Name != c.preset || m.KeyEnv != c.keyEnv || (m.Price != nil) != c.free {
			t.Errorf("%+v: got %+v as %q", c, m, PresetOf(m).Name)
		}
	}
	for _, name := range config.Providers() {
		if got := PresetOf(Resolve(config.Model{Provider: name})).Name; got != name {
			t.Errorf("%s has the preset %q", name, got)
		}
	}
}
