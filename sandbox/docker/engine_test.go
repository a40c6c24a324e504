package docker_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/mull-agent/mull/internal/need"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/docker"
	"github.com/mull-agent/mull/sandbox/sandboxtest"
)

func TestStoppedEngine(t *testing.T) {
	t.Setenv("DOCKER_HOST", "unix://"+t.TempDir()+"/none")
	says(t, docker.Check(t.Context()), "is not running", "start Docker")
}

func TestContextIsFollowed(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("DOCKER_HOST", "")
	t.Setenv("DOCKER_CONTEXT", "")
	t.Setenv("DOCKER_CONFIG", dir)
	must(t, os.WriteFile(dir+"/config.json", []byte(`{"currentContext":"colima"}`), 0o600))
	_, err := docker.EngineAddress()
	says(t, err, "colima", "docker context use")
	meta := filepath.Join(dir, "contexts", "meta", fmt.Sprintf("%x", sha256.Sum256([]byte("colima"))))
	must(t, os.MkdirAll(meta, 0o700))
	must(t, os.WriteFile(meta+"/meta.json", []byte(`{"Endpoints":{"docker":{"Host":"unix:///c.sock"}}}`), 0o600))
	if address, err := docker.EngineAddress(); address != "unix:///c.sock" || err != nil {
		t.Errorf("got %q, %v", address, err)
	}
}

// fakeEngine is rootless, has no cgroups, fails every pull and refuses to create.
// It returns the requests so far.
func fakeEngine(t *testing.T) func() string {
	var mu sync.Mutex
	var requests strings.Builder
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintf(&requests, "%s %s\n", r.URL, body)
		reply := `{"SecurityOptions":["name=rootless"]}`
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, "/containers/json"):
			reply = "[]"
		case strings.HasSuffix(path, "/images/create"):
			reply = `{"status":"Pulling"} {"errorDetail":{"message":"rate limited"}}`
		case strings.HasSuffix(path, "/containers/create"):
			w.WriteHeader(http.StatusInternalServerError)
		case strings.Contains(path, "/images/") && !strings.Contains(path, "mull-host"):
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	t.Setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
	t.Setenv("DOCKER_CERT_PATH", "")
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return requests.String()
	}
}

func TestFailedPull(t *testing.T) {
	if runtime.GOOS != "linux" {
		need.Skip(t, "Linux", fmt.Errorf("image host does not work on %s", runtime.GOOS))
	}
	requests := fakeEngine(t)
	spec := sandboxtest.Spec(t, "local")
	spec.Config.Kind, spec.Config.Image = "docker", "auto"
	var warnings []string
	backends := sandboxtest.Backends()
	box := sandbox.New(spec, sandbox.Host{Warn: func(w string) { warnings = append(warnings, w) }}, backends)
	for range 2 {
		says(t, box.Ready(t.Context()), "cannot create")
	}
	if len(warnings) != 3 || !strings.Contains(warnings[0], `uses image "host"`) || !strings.Contains(warnings[0], "rate limited") ||
		!strings.Contains(warnings[1], "cannot limit the sandbox's memory, CPU, processes") {
		t.Errorf("warnings: %q", warnings)
	}
	if got := requests(); strings.Count(got, "fromImage") != 1 || !strings.Contains(got, `"Image":"mull-host:`) || !strings.Contains(got, `"User":"0:0"`) {
		t.Errorf("want one pull, then image host as user 0:\n%s", got)
	}

	spec.Config.Image = "named:1"
	named := sandbox.New(spec, sandbox.Host{}, backends)
	says(t, named.Ready(t.Context()), "rate limited", "docker pull named:1")
	must(t, errors.Join(box.Close(), named.Close()))
}

func TestASocketThatDoesNotOpenIsPassedOver(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/a", nil, 0o600))
	if got := docker.FirstOpen(dir+"/none", dir+"/a"); got != "unix://"+dir+"/a" {
		t.Errorf("with none open, got %s", got)
	}
	listener, err := net.Listen("unix", dir+"/b")
	must(t, err)
	defer listener.Close()
	if got := docker.FirstOpen(dir+"/a", dir+"/b"); got != "unix://"+dir+"/b" {
		t.Errorf("got %s", got)
	}
}
