// Package logintest is an OAuth authorisation server on loopback, for tests.
package logintest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/mull-agent/mull/internal/login"
)

// Server lets anyone in, demands PKCE, and spends each refresh token as it is used.
type Server struct {
	*httptest.Server

	mu        sync.Mutex
	issued    int
	challenge string
	revoked   bool
	requests  int
}

// Start starts a server that ends with the test.
func Start(t testing.TB) *Server {
	s := &Server{}
	mux := http.NewServeMux()
	mux.HandleFunc("/.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, map[string]any{
			"issuer": s.URL, "authorization_endpoint": s.URL + "/auth", "token_endpoint": s.URL + "/token",
			"registration_endpoint": s.URL + "/register", "code_challenge_methods_supported": []string{"S256"},
		})
	})
	mux.HandleFunc("/register", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusCreated, map[string]any{"client_id": "registered"})
	})
	mux.HandleFunc("/device", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, map[string]any{
			"device_code": "device", "user_code": "ABCD", "verification_uri": s.URL + "/enter", "interval": 1,
		})
	})
	mux.HandleFunc("/auth", s.authorise)
	mux.HandleFunc("/token", s.token)
	s.Server = httptest.NewServer(mux)
	t.Cleanup(s.Close)
	return s
}

func answer(w http.ResponseWriter, status int, fields map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(fields) // the client's test notices
}

func (s *Server) authorise(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.challenge = r.FormValue("code_challenge")
	query := url.Values{"code": {"granted"}, "state": {r.FormValue("state")}}
	http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+query.Encode(), http.StatusFound)
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	proved := r.FormValue("code") == "granted" && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == s.challenge
	refreshes := r.FormValue("refresh_token") == refresh(s.issued) && !s.revoked
	if !proved && !refreshes && r.FormValue("device_code") != "device" {
		answer(w, http.StatusBadRequest, map[string]any{"error": "invalid_grant"})
		return
	}
	s.issued++
	s.revoked = false
	answer(w, http.StatusOK, map[string]any{
		"access_token": Access(s.issued), "refresh_token": refresh(s.issued), "token_type": "Bearer", "expires_in": 3600,
	})
}

// Access is the nth access token that a server gives out.
func Access(n int) string { return fmt.Sprintf("access-token-%d-of-the-test", n) }

func refresh(n int) string { return fmt.Sprintf("refresh-token-%d-of-the-test", n) }

// Expired is a login at a new server, whose access token has just run out.
func (s *Server) Expired() login.Login {
	return login.Login{
		Client: login.Client{ID: "mull", AuthURL: s.URL + "/auth", TokenURL: s.URL + "/token"},
		Access: Access(0), Refresh: refresh(0), Expiry: time.Now(), Made: time.Now(),
	}
}

// Accepts reports whether a request carries the newest access token.
func (s *Server) Accepts(r *http.Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.revoked && r.Header.Get("Authorization") == "Bearer "+Access(s.issued)
}

// Revoke ends the login.
func (s *Server) Revoke() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revoked = true
}

// Requests counts the requests for a token.
func (s *Server) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}
