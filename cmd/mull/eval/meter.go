package eval

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
)

const (
	// cacheLasts is the simulated gap after which a provider would have dropped its cache.
	cacheLasts = 5 * time.Minute
	// maxFailures is how many calls in a row may fail before the run stops, rather than score an outage.
	maxFailures = 8
)

// purse is the real money of a whole run. It is safe for concurrent use.
type purse struct {
	limit float64

	mu              sync.Mutex
	spent, reserved float64
}

func (p *purse) total() float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.spent
}

// reserve sets a call's worst case aside, unless that could pass the limit.
func (p *purse) reserve(worst float64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spent+p.reserved+worst > p.limit {
		return fmt.Errorf("stopped with $%.2f spent, since going on could pass --usd %g", p.spent, p.limit)
	}
	p.reserved += worst
	return nil
}

func (p *purse) settle(reserved, spent float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reserved -= reserved
	p.spent += spent
}

// meter stands between mull and its models. It holds the clock for each call, and counts what that cost.
type meter struct {
	week   *week
	policy *policy // nil for a real model

	mu       sync.Mutex
	lastCall map[string]time.Time // by the cache that it used
	failures int
}

func newMeter(w *week) *meter {
	m := &meter{week: w, lastCall: map[string]time.Time{}}
	if w.Policy != "" {
		m.policy = newPolicy(w.Policy, w.Week, w.other, w.clock)
	}
	return m
}

// dial is a model.Dial. The home's config has the reference price, so the real one is put back here.
func (m *meter) dial(configured config.Model, key string) model.Client {
	c := meteredClient{meter: m, model: m.week.settings.withOwnPrice(configured), client: m.policy}
	if m.policy == nil {
		c.client = m.week.opts.Dial(configured, key)
	}
	return c
}

type meteredClient struct {
	*meter
	model  config.Model
	client model.Client
}

// Complete implements model.Client.
func (c meteredClient) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	return c.call(ctx, req, func() (model.Reply, error) { return c.client.Complete(ctx, req) })
}

// Embed lets a model with the role "embed" serve the week's memory.
func (c meteredClient) Embed(
	ctx context.Context, req model.Request, texts []string,
) (vectors [][]float32, used model.Usage, err error) {
	client, able := c.client.(model.VectorClient)
	if !able {
		return nil, used, fmt.Errorf("%s cannot embed", c.model.Name)
	}
	reply, err := c.call(ctx, req, func() (reply model.Reply, err error) {
		vectors, reply.Usage, err = client.Embed(ctx, req, texts)
		return reply, err
	})
	return vectors, reply.Usage, err
}

func (c meteredClient) call(ctx context.Context, req model.Request, send func() (model.Reply, error)) (model.Reply, error) {
	w := c.week
	defer w.clock.Hold()()
	var worst, spent float64
	if c.policy == nil {
		// As in the budget, the worst case has twice the estimated input.
		input, output := 2*req.Tokens(), max(req.MaxOutput, c.model.MaxOutputTokens)
		worst = model.Cost(c.model, req, model.Usage{Input: input, CacheWrite: input, Output: output})
	}
	if err := w.purse.reserve(worst); err != nil {
		w.stop(err)
		return model.Reply{}, err
	}
	reply, err := send()
	if c.policy == nil {
		spent = model.Cost(c.model, req, reply.Usage)
	}
	w.purse.settle(worst, spent)

	if c.isCold(req) && reply.Usage.Cached > 0 {
		reply.Usage.Cached, reply.Usage.USD = 0, nil
	}
	w.fail(w.journal.add(entry{
		Time: w.clock.Now(), Kind: called, Who: req.Thinker, USD: model.Cost(c.model, req, reply.Usage), Spent: spent,
	}))
	reply.Usage.USD = nil // so that the home's budget goes by the reference price
	c.pace(ctx, err)
	return reply, err
}

// isCold reports whether the cache would have lapsed, had the time since the last call been real.
func (c meteredClient) isCold(req model.Request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	cache, now := c.model.Name+" "+req.Thinker+" "+req.Session, c.week.clock.Now()
	last := c.lastCall[cache]
	c.lastCall[cache] = now
	return now.Sub(last) > cacheLasts
}

// pace waits in real time after a provider's failure, since mull's own wait will be skipped.
func (m *meter) pace(ctx context.Context, err error) {
	failure, _ := errors.AsType[*model.Error](err)
	isOutage := failure != nil &&
		(failure.Kind == model.Unavailable || failure.Kind == model.Key || failure.Kind == model.Money ||
			failure.Kind == model.Rejected && !failure.Adapted)
	m.mu.Lock()
	if isOutage {
		m.failures++
	} else if err == nil {
		m.failures = 0
	}
	failures := m.failures
	m.mu.Unlock()
	switch {
	case !isOutage:
	case failures >= maxFailures:
		m.week.stop(fmt.Errorf("the model keeps failing: %w", err))
	case failure.Kind == model.Unavailable:
		wait := max(failure.RetryAfter, clock.Backoff(time.Second, time.Minute, failures-1))
		clock.Wait(ctx, clock.System{}, min(wait, time.Minute), nil)
	case failure.Kind != model.Rejected:
		m.week.stop(err)
	}
}
