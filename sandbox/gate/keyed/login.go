package keyed

import (
	"context"
	"net/http"

	"github.com/mull-agent/mull/internal/login"
)

// Logins gives out OAuth tokens. refused is one that has just been turned down, or "".
type Logins interface {
	Token(ctx context.Context, name login.Name, refused string) (string, error)
}

// Login is a Key whose value is the current token of an OAuth login.
type Login struct {
	Key
	Logins Logins
	Name   login.Name
}

// RoundTrip implements http.RoundTripper. A 401 means that the server did nothing, so the
// request is made once more if a new token can be had.
func (l Login) RoundTrip(r *http.Request) (reply *http.Response, err error) {
	key := l.Key
	if key.Value, err = l.Logins.Token(r.Context(), l.Name, ""); err != nil {
		return nil, err
	}
	reply, err = key.RoundTrip(r)
	canRepeat := r.GetBody != nil || r.Body == nil || r.Body == http.NoBody
	if err != nil || reply.StatusCode != http.StatusUnauthorized || !canRepeat {
		return reply, err
	}
	// If there is no new token, the 401 is the truest answer, and the next request says why.
	renewed, failed := l.Logins.Token(r.Context(), l.Name, key.Value)
	if failed != nil || renewed == key.Value {
		return reply, nil //nolint:nilerr // as said above
	}
	_ = reply.Body.Close() // unread, and replaced by the next
	key.Value = renewed
	again := r.Clone(r.Context())
	if r.GetBody != nil {
		if again.Body, err = r.GetBody(); err != nil {
			return nil, err
		}
	}
	return key.RoundTrip(again)
}
