package model

import (
	"math"
	"slices"

	"github.com/mull-agent/mull/internal/config"
)

// What a model with no price is taken to cost, in USD per million tokens.
const (
	cautiousInput  = 15.0
	cautiousCached = 1.5
	cautiousOutput = 75.0
)

// rates is a price with nothing left unknown, in USD per million tokens.
type rates struct{ input, cached, write, output float64 }

func ratesOf(m config.Model, longCache bool) rates {
	price := m.Price
	if price == nil {
		price = &config.Price{Input: cautiousInput, Cached: new(cautiousCached), Output: cautiousOutput}
	}
	r := rates{input: price.Input, cached: price.Input, write: 1.25 * price.Input, output: price.Output}
	if price.Cached != nil {
		r.cached = *price.Cached
	}
	if price.CacheWrite != nil {
		r.write = *price.CacheWrite
	}
	if longCache && MarksCache(m) {
		r.write = max(r.write, 2*price.Input)
	}
	return r
}

// worst is the most that so many tokens can cost, however they are cached.
func (r rates) worst(input, output int) float64 {
	return (float64(input)*max(r.input, r.cached, r.write) + float64(output)*r.output) / 1e6
}

// bill prices one attempt: at the provider's own charge, or else by its usage.
func (r rates) bill(u Usage) Bill {
	if u.USD != nil {
		return Bill{Usage: u, USD: *u.USD}
	}
	fresh := max(u.Input-u.Cached-u.CacheWrite, 0)
	usd := float64(fresh)*r.input + float64(u.Cached)*r.cached +
		float64(u.CacheWrite)*r.write + float64(u.Output)*r.output
	return Bill{Usage: u, USD: usd / 1e6}
}

// Cost is what a model charges for a request that used this much, in USD.
func Cost(m config.Model, req Request, used Usage) float64 {
	return ratesOf(Resolve(m), req.LongCache()).bill(used).USD
}

// Typical is what one call of this size costs at the mind's first model, with a cold cache.
func Typical(models []config.Model, input, output int) float64 {
	for _, m := range models {
		if slices.Contains(m.Roles, mind) {
			return ratesOf(Resolve(m), false).bill(Usage{Input: input, Output: output}).USD
		}
	}
	return 0
}

// A Bounded Meter can say how much it has left, so that a call can be sized to fit.
type Bounded interface {
	// Available is the most that Reserve would set aside now without waiting, in USD.
	Available() float64
}

// Available is what meter has left, which is infinite unless it is Bounded.
func Available(meter Meter) float64 {
	if bounded, ok := meter.(Bounded); ok {
		return bounded.Available()
	}
	return math.Inf(1)
}
