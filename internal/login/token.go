package login

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/oauth2"
)

// Token returns a login's access token, which it refreshes first if it is near its end. refused, if
// it is not empty, is a token that a service has just turned down, and which is replaced if that can be done.
func (s *Store) Token(ctx context.Context, name Name, refused string) (string, error) {
	if err := s.Check(name); err != nil {
		return "", err
	}
	lock, err := s.lock(ctx, name)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	l, err := s.Read(name)
	if err != nil {
		return "", err
	}
	turnedDown := refused == l.Access && time.Since(l.Renewed).Abs() > renewEvery
	switch {
	case l.Ended:
		return "", &EndedError{name, l.Made}
	case l.Refresh == "" && !l.lasts(0):
		return "", s.end(name, l)
	case l.Refresh == "" && turnedDown:
		// The token is kept, since one refusal may concern only that address, and nothing could replace it.
		return "", &EndedError{name, l.Made}
	case l.Refresh != "" && (turnedDown || !l.lasts(early)):
		if turnedDown {
			l.Renewed = time.Now()
		}
		return s.refresh(ctx, name, l)
	case s.isUnsaved(name):
		return l.Access, s.write(name, l)
	}
	return l.Access, nil
}

// lasts reports whether the access token is good for so much longer.
func (l Login) lasts(d time.Duration) bool { return l.Expiry.IsZero() || time.Until(l.Expiry) > d }

func (s *Store) isUnsaved(name Name) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, unsaved := s.unsaved[name]
	return unsaved
}

func (s *Store) end(name Name, l Login) error {
	l.Ended = true
	return errors.Join(&EndedError{name, l.Made}, s.write(name, l))
}

func (s *Store) refresh(ctx context.Context, name Name, l Login) (string, error) {
	// A server may spend the old refresh token as it answers, so the answer is read even if the caller has gone.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, HTTP())
	token, err := l.Client.Config().TokenSource(ctx, &oauth2.Token{RefreshToken: l.Refresh}).Token()
	final := []string{"invalid_grant", "invalid_client", "unauthorized_client", "bad_refresh_token"}
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && slices.Contains(final, refusal.ErrorCode) {
		return "", s.end(name, l)
	}
	if err != nil {
		return "", fmt.Errorf("the login %s could not be refreshed, and will be tried again: %w", name, Explain(err))
	}
	l.Access, l.Refresh, l.Expiry = token.AccessToken, token.RefreshToken, token.Expiry
	return l.Access, s.write(name, l)
}
