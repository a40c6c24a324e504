package mail

import (
	"context"
	"errors"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/login"
)

// logIn gives the password or the token. A token that is refused is replaced, once.
func (s source) logIn(ctx context.Context, client *imapclient.Client) error {
	if !s.OAuth {
		return client.Login(s.User, s.env.Secret(s.PasswordEnv)).Wait()
	}
	token, err := s.env.Token(ctx, login.OfMail(s.Name), "")
	if err != nil {
		return err
	}
	refused := client.Authenticate(xoauth2{s.User, token})
	if refusalIn(refused) == nil {
		return refused
	}
	renewed, err := s.env.Token(ctx, login.OfMail(s.Name), token)
	switch {
	case err != nil:
		return err
	case renewed == token:
		return refused
	}
	return client.Authenticate(xoauth2{s.User, renewed})
}

// refusalIn returns the server's refusal of a login, or nil if err is a passing fault or none.
func refusalIn(err error) *imap.Error {
	if refusal, ok := errors.AsType[*imap.Error](err); ok && refusal.Code != imap.ResponseCodeUnavailable {
		return refusal
	}
	return nil
}

func (s source) notLoggedIn(err error) sources.Result {
	_, ended := errors.AsType[*login.EndedError](err)
	switch refusal := refusalIn(err); {
	case ended:
		return sources.Failed(sources.Unauthorized, "%v", err)
	case refusal == nil:
		return sources.Failed(sources.Unavailable, "logging in: %v", err)
	case s.OAuth:
		return sources.Failed(sources.Unauthorized, "the server refused the token (%s); "+
			"check user, and run `mull connect login %s`", refusal.Text, login.OfMail(s.Name))
	default:
		return sources.Failed(sources.Unauthorized, "the server refused the login (%s); "+
			"check user and %s, which may need an app password", refusal.Text, s.PasswordEnv)
	}
}

// xoauth2 is the SASL mechanism that Gmail and Outlook take. The library has only its successor, which Outlook lacks.
type xoauth2 struct{ user, token string }

func (x xoauth2) Start() (mechanism string, first []byte, err error) {
	return "XOAUTH2", []byte("user=" + x.user + "\x01auth=Bearer " + x.token + "\x01\x01"), nil
}

// Next answers the details of a refusal with an empty line, after which the server says no.
func (xoauth2) Next([]byte) ([]byte, error) { return []byte{}, nil }
