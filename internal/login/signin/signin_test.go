package signin

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/mull-agent/mull/internal/cli/wizard"
	"github.com/mull-agent/mull/internal/login"
	"github.com/mull-agent/mull/internal/login/logintest"
)

// person opens the page that the wizard names. With pastes set, they paste where it leads and do not go there.
type person struct {
	t      *testing.T
	pastes io.Writer
}

func (p person) Write(said []byte) (int, error) {
	page := regexp.MustCompile(`http://\S+/auth\?\S+`).Find(said)
	if page == nil {
		return len(said), nil
	}
	client := http.DefaultClient
	if p.pastes != nil {
		client = login.HTTP()
	}
	reply, err := client.Get(string(page))
	if err != nil {
		p.t.Fatal(err)
	}
	if p.pastes != nil {
		go fmt.Fprintln(p.pastes, "http://127.0.0.1/?code=granted&state=another\n"+reply.Header.Get("Location"))
	}
	return len(said), reply.Body.Close()
}

func TestEachWayToLogIn(t *testing.T) {
	server := logintest.Start(t)
	var resource *httptest.Server
	resource = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/about" {
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+resource.URL+`/about"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"resource":"%s/mcp","authorization_servers":[%q]}`, resource.URL, server.URL)
	}))
	defer resource.Close()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || free.Close() != nil {
		t.Fatal(err)
	}
	for i, o := range []Options{
		{Issuer: server.URL, Client: login.Client{ID: "mull", Redirect: "http://" + free.Addr().String() + "/back"}},
		{NoBrowser: true, Client: login.Client{Resource: resource.URL + "/mcp"}},
		{Client: login.Client{ID: "mull", DeviceURL: server.URL + "/device", TokenURL: server.URL + "/token"}},
	} {
		typed, keyboard := io.Pipe()
		owner := person{t: t}
		if o.NoBrowser {
			owner.pastes = keyboard
		}
		w := wizard.Wizard{Prompt: wizard.Prompt{In: typed, Out: owner}, Getenv: func(string) string { return "" }}
		if l, err := Run(t.Context(), w, o); l.Access != logintest.Access(i+1) || l.Refresh == "" || l.Client.ID == "" {
			t.Errorf("%+v: %+v, %v", o, l, err)
		}
	}
}
