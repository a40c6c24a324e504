package web

import (
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/clock"
)

// tokenReuse is how long a token is sent again. Each is valid for 12 hours.
const tokenReuse = 6 * time.Hour

// tokens keeps the signed token that was last sent to each push service.
// The library signs a new one for every push, but Apple asks for at most one an hour.
type tokens struct {
	clock clock.Clock

	mu   sync.Mutex
	kept map[audience]token
}

// audience is everything that a token depends on.
type audience struct{ service, publicKey, contact string }

type token struct {
	header string
	signed time.Time
}

// reuse returns the Authorization header to send in place of a fresh one.
func (t *tokens) reuse(to audience, fresh string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	maps.DeleteFunc(t.kept, func(_ audience, old token) bool { return now.Sub(old.signed).Abs() >= tokenReuse })
	if _, ok := t.kept[to]; !ok {
		t.kept[to] = token{fresh, now}
	}
	return t.kept[to].header
}

// tokenClient is the client that the library is given. It sends each push with the kept token.
type tokenClient struct {
	client             *http.Client
	tokens             *tokens
	publicKey, contact string
}

func (c tokenClient) Do(r *http.Request) (*http.Response, error) {
	to := audience{r.URL.Host, c.publicKey, c.contact}
	r.Header.Set("Authorization", c.tokens.reuse(to, r.Header.Get("Authorization")))
	return c.client.Do(r)
}
