package login_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/login"
	"github.com/mull-agent/mull/internal/login/logintest"
)

const name = login.Name("service-api")

func saved(t *testing.T, l login.Login) home.Home {
	h := home.Home(t.TempDir())
	if err := login.Open(h).Save(t.Context(), name, l); err != nil {
		t.Fatal(err)
	}
	return h
}

func TestManyCallersShareOneRefreshAndARevokedLoginIsAskedForOnce(t *testing.T) {
	server := logintest.Start(t)
	h := saved(t, server.Expired())
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if token, err := login.Open(h).Token(t.Context(), name, ""); token != logintest.Access(1) {
				t.Errorf("%q, %v", token, err)
			}
		})
	}
	callers.Wait()
	if left := login.Open(h).Hidden().Scrub(logintest.Access(1)); left != "[secret]" {
		t.Errorf("the token shows as %s", left)
	}
	server.Revoke()
	for range 3 {
		_, err := login.Open(h).Token(t.Context(), name, logintest.Access(1))
		if _, ended := errors.AsType[*login.EndedError](err); !ended || !strings.Contains(err.Error(), "connect login service-api") {
			t.Errorf("got %v", err)
		}
	}
	if n := server.Requests(); n != 2 {
		t.Errorf("%d requests", n)
	}
}

func TestALoginSurvivesAKillInMidRefreshAndAnOutage(t *testing.T) {
	if h := os.Getenv("REFRESH_IN"); h != "" {
		_, err := login.Open(home.Home(h)).Token(t.Context(), name, "")
		t.Fatalf("it was not killed: %v", err)
	}
	server := logintest.Start(t)
	var requests atomic.Int32
	arrived := make(chan struct{})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) {
		case 1:
			_, _ = io.Copy(io.Discard, r.Body)
			close(arrived)
			<-r.Context().Done()
		case 2:
			http.Error(w, "down", http.StatusServiceUnavailable)
		default:
			server.Config.Handler.ServeHTTP(w, r)
		}
	}))
	defer front.Close()
	l := server.Expired()
	l.Client.TokenURL = front.URL + "/token"
	h := saved(t, l)
	child := exec.Command(os.Args[0], "-test.run", t.Name())
	child.Env = append(os.Environ(), "REFRESH_IN="+string(h))
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	<-arrived
	if err := child.Process.Kill(); err != nil || child.Wait() == nil {
		t.Fatal("it was not killed", err)
	}
	if _, err := login.Open(h).Token(t.Context(), name, ""); err == nil || !strings.Contains(err.Error(), "tried again") {
		t.Errorf("in the outage: %v", err)
	}
	if token, err := login.Open(h).Token(t.Context(), name, ""); token != logintest.Access(1) {
		t.Errorf("%q, %v", token, err)
	}
}
