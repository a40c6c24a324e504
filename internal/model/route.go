package model

import (
	"fmt"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
)

const (
	// A model that failed is passed over for this long, doubling.
	coolBase, coolCap = 10 * time.Second, 5 * time.Minute
	// A refused key or an empty account gets no request for this long, doubling.
	holdBase, holdCap = time.Minute, time.Hour
	// A model that refused an image is sent none for this long. The fault may have been the image's.
	blindFor = time.Hour
	// maxAdaptations bounds the repeats of one request that a provider's refusals can cause.
	maxAdaptations = 6
)

// route is one configured model and its recent health.
type route struct {
	model     config.Model
	router    *Router
	reasoning keptReasoning

	mu       sync.Mutex
	client   Client
	key      string
	failures int
	last     *Error // nil while the model is healthy
	cool     span   // other models are preferred
	hold     span   // no request is sent
	blind    span   // no image is sent
	capped   span   // the output limit does not pass ceiling
	// ceiling is the highest output limit that the provider takes, and needed the one that reasoning has called for.
	ceiling, needed int
}

// span is a stretch of time. A clock that is set back ends it early, so it never stalls.
type span struct {
	start  time.Time
	length time.Duration
}

func (s span) left(now time.Time) time.Duration {
	if now.Before(s.start) {
		return 0
	}
	return max(s.start.Add(s.length).Sub(now), 0)
}

// readKey returns the model's key, or says where to put it.
func (r *route) readKey() (string, *Error) {
	if r.model.KeyEnv == "" {
		return "", nil
	}
	if key := r.router.secret(r.model.KeyEnv); key != "" {
		return key, nil
	}
	return "", &Error{Kind: Key, Model: r.model.Name,
		Message: fmt.Sprintf("%s is not set; export it, or add it to secrets.env", r.model.KeyEnv)}
}

// opened is a route that may be sent a request.
type opened struct {
	*route
	client Client
	// cooling is how long other models are still preferred.
	cooling time.Duration
}

// open fails if the model must get no request. A new key starts with a clean record.
func (r *route) open() (*opened, *Error) {
	key, missing := r.readKey()
	if missing != nil {
		return nil, missing
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.client == nil || key != r.key {
		r.client, r.key = r.router.dial(r.model, key), key
		r.reset()
	}
	now := r.router.clock.Now()
	if left := r.hold.left(now); left > 0 {
		held := *r.last
		held.RetryAfter = left
		return nil, &held
	}
	return &opened{r, r.client, r.cool.left(now)}, nil
}

func (r *route) reset() {
	r.failures = 0
	r.last = nil
	r.cool, r.hold = span{}, span{}
}

// record notes how a call ended: failure is nil if the model answered.
func (r *route) record(failure *Error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if failure == nil {
		r.reset()
		return
	}
	now := r.router.clock.Now()
	hold := min(failure.RetryAfter, holdCap)
	if needsOwner(failure) {
		if r.last != nil && !needsOwner(r.last) {
			r.failures = 0 // an outage before it must not lengthen the first hold
		}
		hold = max(hold, clock.Backoff(holdBase, holdCap, r.failures))
	}
	failure.RetryAfter = hold
	r.cool = span{now, clock.Backoff(coolBase, coolCap, r.failures)}
	r.hold = span{now, max(hold, r.hold.left(now))}
	r.last = new(*failure)
	r.failures++
}

// needsOwner reports whether only the owner can fix the failure.
func needsOwner(e *Error) bool { return e.Kind == Key || e.Kind == Money }

// trouble is why the model is not in use, or nil.
func (r *route) trouble() *Error {
	key, missing := r.readKey()
	r.mu.Lock()
	defer r.mu.Unlock()
	if missing != nil || key != r.key {
		return missing
	}
	return r.last
}

func (r *route) sees() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !PresetOf(r.model).Blind && r.blind.left(r.router.clock.Now()) == 0
}
