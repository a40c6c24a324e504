// Package login keeps the owner's OAuth logins, one file each in the home's folder logins.
//
// A token is refreshed by one process at a time, and the new one is on disk before it is
// used. A file is replaced whole, so a kill leaves either the old tokens or the new.
package login

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/home"
)

const (
	folder = "logins"
	// early is how long before its end a token is replaced.
	early = time.Minute
	// renewEvery bounds how often a service's refusals can have a token replaced before its time.
	renewEvery = time.Minute
	timeout    = 30 * time.Second
	lockPoll   = 50 * time.Millisecond
	// keptSecrets is how many of a login's tokens stay hidden, since one that was replaced may still be valid.
	keptSecrets = 12
)

// Name is the name of a login, such as "service-github".
type Name string

// OfService names the login of a [[service]].
func OfService(name string) Name { return Name("service-" + name) }

// OfMCP names the login of an [[mcp]].
func OfMCP(name string) Name { return Name("mcp-" + name) }

// OfMail names the login of a [[source]].
func OfMail(name string) Name { return Name("mail-" + name) }

// Client is all that it takes to log in, and to do so again.
type Client struct {
	ID        string   `json:"id"`
	Secret    string   `json:"secret,omitempty"`
	AuthURL   string   `json:"auth_url,omitempty"`
	DeviceURL string   `json:"device_url,omitempty"`
	TokenURL  string   `json:"token_url"`
	Redirect  string   `json:"redirect,omitempty"`
	Scopes    []string `json:"scopes,omitempty"`
	// Resource is the address of the MCP server that the tokens are for.
	Resource string `json:"resource,omitempty"`
}

// Config is the client as the library takes it.
func (c Client) Config() *oauth2.Config {
	endpoint := oauth2.Endpoint{AuthURL: c.AuthURL, DeviceAuthURL: c.DeviceURL, TokenURL: c.TokenURL}
	if c.Secret == "" {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return &oauth2.Config{
		ClientID: c.ID, ClientSecret: c.Secret, Endpoint: endpoint, RedirectURL: c.Redirect, Scopes: c.Scopes,
	}
}

// Login is the content of one file.
type Login struct {
	Client  Client    `json:"client"`
	Access  string    `json:"access_token"`
	Refresh string    `json:"refresh_token,omitempty"`
	Expiry  time.Time `json:"expiry,omitzero"`
	// Made is when the owner logged in, and Renewed when a refusal last had the token replaced.
	Made    time.Time `json:"made"`
	Renewed time.Time `json:"renewed,omitzero"`
	// Ended is set once the login is known to be over. No more requests are made with it.
	Ended bool `json:"ended,omitempty"`
}

// EndedError means that only the owner can mend a login.
type EndedError struct {
	Name Name
	// Made tells this login from a later one of the same name. It is zero if there is no login at all.
	Made time.Time
}

func (e *EndedError) Error() string {
	how := "has expired or was revoked"
	if e.Made.IsZero() {
		how = "is missing"
	}
	return fmt.Sprintf("the login %s %s; the owner can log in again with `mull connect login %[1]s`", e.Name, how)
}

// HTTP returns the client for an authorisation server. It follows no redirect, which could carry a secret away.
func HTTP() *http.Client {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Timeout: timeout, CheckRedirect: stay}
}

// Explain returns an error of the library without the server's reply, which may repeat a token.
func Explain(err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return fmt.Errorf("the authorisation server answered %d %.60q", refusal.Response.StatusCode, refusal.ErrorCode)
	}
	return err
}

// Store is the logins of one home. It is safe for concurrent use, by several processes too.
type Store struct {
	home home.Home

	mu      sync.Mutex
	secrets map[Name][]string
	hidden  config.Scrubber
	// unsaved are refreshed logins that could not be written, as on a full disk. Their old tokens may be spent.
	unsaved map[Name]Login
}

// Open returns a home's logins, and learns their secrets.
func Open(h home.Home) *Store {
	s := &Store{home: h, secrets: map[Name][]string{}, unsaved: map[Name]Login{}}
	entries, _ := os.ReadDir(h.Path(folder)) // a login that cannot be read says why when it is used
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".json"); ok {
			_, _ = s.Read(Name(name))
		}
	}
	return s
}

// Hidden returns the secrets of the logins that have been read.
func (s *Store) Hidden() config.Scrubber {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hidden
}

func (s *Store) hide(name Name, l Login) {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := []string{l.Client.Secret, l.Refresh, l.Access}
	older := slices.DeleteFunc(s.secrets[name], func(secret string) bool { return slices.Contains(current, secret) })
	s.secrets[name] = slices.Concat(older[max(len(older)-keptSecrets, 0):], current)
	s.hidden = nil
	for _, secrets := range s.secrets {
		s.hidden = s.hidden.With(secrets...)
	}
}

func (s *Store) path(name Name) string { return s.home.Path(folder + "/" + string(name) + ".json") }

// Read returns a login as it stands. If there is none, the error is an *EndedError.
func (s *Store) Read(name Name) (l Login, err error) {
	data, err := os.ReadFile(s.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return l, &EndedError{Name: name}
	}
	if err != nil {
		return l, err
	}
	if json.Unmarshal(data, &l) != nil {
		return l, fmt.Errorf("%s is damaged; delete it, and run `mull connect login %s`", s.path(name), name)
	}
	s.mu.Lock()
	if newer, ok := s.unsaved[name]; ok && newer.Made.Equal(l.Made) {
		l = newer
	}
	s.mu.Unlock()
	s.hide(name, l)
	return l, nil
}

// Check reports why a login cannot be used, as far as is known without a request.
func (s *Store) Check(name Name) error {
	l, err := s.Read(name)
	if err == nil && l.Ended {
		return &EndedError{name, l.Made}
	}
	return err
}

// Save stores a new login.
func (s *Store) Save(ctx context.Context, name Name, l Login) error {
	lock, err := s.lock(ctx, name)
	if err != nil {
		return err
	}
	defer lock.Close()
	return s.write(name, l)
}

func (s *Store) write(name Name, l Login) error {
	s.hide(name, l)
	data, err := json.MarshalIndent(l, "", "  ")
	if err == nil {
		err = files.Write(s.path(name), data, 0o600)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.unsaved, name)
	if err != nil {
		s.unsaved[name] = l
		return fmt.Errorf("saving the login %s: %w", name, err)
	}
	return nil
}

// lock waits until no other call or process is changing a login.
func (s *Store) lock(ctx context.Context, name Name) (*os.File, error) {
	if err := os.MkdirAll(s.home.Path(folder), 0o700); err != nil {
		return nil, err
	}
	for {
		lock, err := s.home.Lock(folder + "/" + string(name) + ".lock")
		if !errors.Is(err, home.ErrLocked) {
			return lock, err
		}
		if !clock.Wait(ctx, clock.System{}, lockPoll, nil) {
			return nil, ctx.Err()
		}
	}
}
