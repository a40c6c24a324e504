package model

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
)

// Roles that the owner may give a model of their own.
const (
	// Idle takes the turns that nobody asked for. It does not fall back to the mind's models.
	Idle = "idle"
	// Embed turns text into vectors. It does not fall back to the mind's models.
	Embed = "embed"
	// Check gives a second opinion on the mind's work.
	Check = "check"
)

const (
	mind = "mind"
	// Retry makes this many passes, and gives up rather than wait longer than retryCap.
	passes              = 4
	retryBase, retryCap = time.Second, time.Minute
)

// Dial makes the client for a resolved model. It must not touch the network.
type Dial func(m config.Model, key string) Client

// Router sends each request to the first healthy model of its role, and
// has a Meter pay for every attempt. It is safe for concurrent use.
type Router struct {
	roles  map[string][]*route
	routes []*route
	secret func(name string) string
	dial   Dial
	clock  clock.Clock
}

// NewRouter returns a Router over models, one of which has the role "mind". It
// asks secret for the key at each call, so a replaced key takes effect at once.
func NewRouter(models []config.Model, secret func(name string) string, dial Dial, clk clock.Clock) *Router {
	r := &Router{roles: map[string][]*route{}, secret: secret, dial: dial, clock: clk}
	for _, m := range models {
		to := &route{model: Resolve(m), router: r}
		r.routes = append(r.routes, to)
		for _, role := range m.Roles {
			r.roles[role] = append(r.roles[role], to)
		}
	}
	return r
}

// Has reports whether a model is configured for role itself.
func (r *Router) Has(role string) bool { return len(r.roles[role]) > 0 }

// routesOf is empty for a role that has no model and does not fall back to the mind's.
func (r *Router) routesOf(role string) []*route {
	if r.Has(role) || role == Idle || role == Embed {
		return r.roles[role]
	}
	return r.roles[mind]
}

// Check fails if the mind has no model with its key.
func (r *Router) Check() error {
	var first *Error
	for _, to := range r.roles[mind] {
		_, missing := to.readKey()
		if missing == nil {
			return nil
		}
		if first == nil {
			first = missing
		}
	}
	return first
}

// Complete makes one pass over the models of role, and never sleeps. Its error
// is ctx's, the Meter's refusal or an *Error, unless the role has no model.
func (r *Router) Complete(ctx context.Context, role string, req Request, meter Meter) (Reply, error) {
	routes := r.routesOf(role)
	if len(routes) == 0 {
		return Reply{}, fmt.Errorf("no [[model]] has the role %q; add one to config.toml", role)
	}
	p := pass{req: req, meter: meter}
	var soonest *opened
	for _, route := range routes {
		to, closed := route.open()
		switch {
		case closed != nil:
			p.note(closed)
		case to.cooling == 0:
			if p.try(ctx, to) {
				return p.reply, p.err
			}
		case soonest == nil || to.cooling < soonest.cooling:
			soonest = to
		}
	}
	// If no model has failed in a way that may pass, ask the one that is nearest the end of
	// its cool-down. The caller already waits between retries.
	if soonest != nil && !p.failed {
		p.try(ctx, soonest)
	}
	return p.reply, p.err
}

// pass is one Complete.
type pass struct {
	req    Request
	meter  Meter
	reply  Reply
	err    error
	failed bool // a model was asked, and its failure may be temporary
}

// try asks one model, and reports whether that ends the pass.
func (p *pass) try(ctx context.Context, to *opened) bool {
	reply, err := to.call(ctx, to.client, p.req, p.meter)
	p.reply = reply
	if err != nil && ctx.Err() != nil {
		p.err = ctx.Err()
		return true
	}
	failure, _ := errors.AsType[*Error](err)
	if err != nil && failure == nil { // the Meter may yet pay for a cheaper model
		p.note(err)
		return false
	}
	if failure != nil && failure.Hopeless && !failure.OwnLimit { // the model is well, but another may think less
		p.note(failure)
		return false
	}
	if failure != nil && failure.Kind == Empty && p.req.MayBeEmpty {
		failure, err = nil, nil
	}
	// These failures are the caller's to mend, with a shorter prompt or a word to the model.
	if failure == nil || failure.Kind == Overflow || failure.Kind == Cut || failure.Kind == NativeCall {
		to.record(nil)
		p.err = err
		return true
	}
	to.record(failure)
	p.note(failure)
	p.failed = p.failed || transient(failure)
	return false
}

// note keeps the error that promises the earliest answer.
func (p *pass) note(err error) {
	if p.err == nil || expectedWait(err) < expectedWait(p.err) {
		p.err = err
	}
}

// expectedWait ranks errors by how long they are likely to last.
func expectedWait(err error) time.Duration {
	failure, ok := errors.AsType[*Error](err)
	switch {
	case !ok:
		return 2 * holdCap
	case transient(failure):
		return failure.RetryAfter
	}
	return 3 * holdCap
}

func transient(e *Error) bool { return e.Kind == Unavailable || e.Kind == Empty }

// Retry is Complete with a few jittered retries, for callers that do not pace their own.
func (r *Router) Retry(ctx context.Context, role string, req Request, meter Meter) (Reply, error) {
	for n := 0; ; n++ {
		reply, err := r.Complete(ctx, role, req, meter)
		failure, ok := errors.AsType[*Error](err)
		if !ok || !transient(failure) || n == passes-1 || failure.RetryAfter > retryCap {
			return reply, err
		}
		wait := max(clock.Backoff(retryBase, retryCap, n), failure.RetryAfter)
		if !clock.Wait(ctx, r.clock, wait+rand.N(wait/4), nil) {
			return reply, ctx.Err()
		}
	}
}

// Limits is what every model of a role can take.
type Limits struct {
	// Context is the smallest window. A prompt of Context-MaxOutput tokens fits every model.
	Context, MaxOutput int
	// Vision is set when the role's first model is not known to refuse images.
	Vision bool
}

// Input is how many tokens can be sent. They are estimated, so a tenth stays free.
func (l Limits) Input() int { return (l.Context - l.MaxOutput) * 9 / 10 }

// Limits returns the limits of role, which are zero if it has no model.
func (r *Router) Limits(role string) Limits {
	routes := r.routesOf(role)
	if len(routes) == 0 {
		return Limits{}
	}
	window := routes[0].model.ContextTokens
	room := window
	for _, to := range routes {
		window = min(window, to.model.ContextTokens)
		room = min(room, to.model.ContextTokens-to.model.MaxOutputTokens)
	}
	return Limits{Context: window, MaxOutput: window - room, Vision: routes[0].sees()}
}

// Warnings lists what the owner should know about the models, a line each.
func (r *Router) Warnings() []string {
	var lines []string
	add := func(format string, args ...any) {
		if line := fmt.Sprintf(format, args...); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	for _, to := range r.routes {
		m := to.model
		if m.Price == nil {
			add("%s has no price, so it counts as $%g in and $%g out per million tokens; set price in config.toml",
				m.Name, cautiousInput, cautiousOutput)
		}
		if m.Provider == "openai" && PresetOf(m).Title == "Anthropic" {
			add(`%s is not cached through Anthropic's compatible endpoint; set provider = "anthropic"`, m.Name)
		}
		trouble := to.trouble()
		if trouble == nil {
			continue
		}
		if role, other := r.fallbackFor(to); other != nil {
			add("%s is using the fallback %s, because of %v", role, other.model.Name, trouble)
		} else if needsOwner(trouble) {
			add("%v", trouble)
		}
	}
	return lines
}

// fallbackFor finds a role that has failed as its first model, and the model that serves it instead.
func (r *Router) fallbackFor(failed *route) (string, *route) {
	for _, role := range failed.model.Roles {
		routes := r.roles[role]
		i := slices.IndexFunc(routes, func(to *route) bool { return to.trouble() == nil })
		if routes[0] == failed && i > 0 {
			return role, routes[i]
		}
	}
	return "", nil
}
