package docker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/client"
)

// dialTimeout allows for Podman, which takes seconds to describe itself on a busy machine.
const dialTimeout = 45 * time.Second

// An engine is a connection to Docker.
type engine struct {
	*client.Client
	info  system.Info
	owner string
	// rootless engines map user 0 in a container to the owner.
	rootless bool
}

// Check returns nil if a Docker engine answers, and otherwise the remedy.
func Check(ctx context.Context) error {
	e, err := dial(ctx, "")
	if err != nil {
		return err
	}
	return e.Close()
}

func dial(ctx context.Context, owner string) (*engine, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	address, err := engineAddress()
	if err != nil {
		return nil, err
	}
	c, err := client.NewClientWithOpts(
		client.WithTLSClientConfigFromEnv(), client.WithHost(address), client.WithAPIVersionNegotiation())
	if err != nil {
		return nil, fmt.Errorf("cannot use the Docker engine at %s (%w); correct DOCKER_HOST or the Docker context",
			address, err)
	}
	e := &engine{Client: c, owner: owner}
	if e.info, err = c.Info(ctx); err == nil {
		e.rootless, err = e.isRootless(ctx)
	}
	switch {
	case err == nil:
		return e, nil
	case errors.Is(err, fs.ErrPermission):
		err = fmt.Errorf("this user may not use the Docker engine at %s (%w); join the docker group and log in again",
			address, err)
	case client.IsErrConnectionFailed(err):
		err = fmt.Errorf("the Docker engine at %s is not running (%w); install or start Docker", address, err)
	default:
		err = fmt.Errorf("the Docker engine at %s does not answer (%w); restart Docker", address, err)
	}
	return nil, errors.Join(err, c.Close())
}

// has reports whether the engine has a security option, such as "rootless".
func (e *engine) has(option string) bool {
	return slices.ContainsFunc(e.info.SecurityOptions, func(s string) bool {
		return slices.Contains(strings.Split(s, ","), "name="+option)
	})
}

// isRootless also reads a field that the client library drops, since Podman 4.3 says so in no other way.
func (e *engine) isRootless(ctx context.Context) (bool, error) {
	if e.has("rootless") || !strings.HasPrefix(e.DaemonHost(), "unix://") {
		return e.has("rootless"), nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+client.DummyHost+"/info", nil)
	if err != nil {
		return false, err
	}
	response, err := e.HTTPClient().Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	var info struct{ Rootless bool }
	err = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&info)
	return info.Rootless, err
}

// engineAddress looks where the docker command would; the client library does not.
func engineAddress() (string, error) {
	if address := os.Getenv("DOCKER_HOST"); address != "" {
		return address, nil
	}
	dir := cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(os.Getenv("HOME"), ".docker"))
	if address, err := contextAddress(dir); address != "" || err != nil {
		return address, err
	}
	runtimeDir := os.Getenv("XDG_RUNTIME_DIR")
	return firstOpen(
		"/var/run/docker.sock",
		filepath.Join(runtimeDir, "docker.sock"),
		filepath.Join(dir, "run", "docker.sock"),
		filepath.Join(os.Getenv("HOME"), ".colima", "default", "docker.sock"),
		filepath.Join(runtimeDir, "podman", "podman.sock"),
	), nil
}

// firstOpen returns the address of the first socket that this user can open. If there
// is none, it returns the first that exists, since its error says the most.
func firstOpen(paths ...string) string {
	var closed string
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
			continue
		}
		if conn, err := net.DialTimeout("unix", path, time.Second); err == nil {
			_ = conn.Close() // nothing was sent
			return "unix://" + path
		}
		closed = cmp.Or(closed, "unix://"+path)
	}
	return cmp.Or(closed, client.DefaultDockerHost)
}

// contextAddress returns the active context's address, or "" for the default context.
func contextAddress(dir string) (string, error) {
	name := os.Getenv("DOCKER_CONTEXT")
	if name == "" {
		var config struct{ CurrentContext string }
		if readJSON(filepath.Join(dir, "config.json"), &config) == nil { // docker, too, carries on without it
			name = config.CurrentContext
		}
	}
	if name == "" || name == "default" {
		return "", nil
	}
	var meta struct {
		Endpoints struct{ Docker struct{ Host string } }
	}
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	if err := readJSON(filepath.Join(dir, "contexts", "meta", id, "meta.json"), &meta); err != nil {
		return "", fmt.Errorf("cannot read the Docker context %q (%w); choose another with `docker context use`",
			name, err)
	}
	return meta.Endpoints.Docker.Host, nil
}

func readJSON(path string, v any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}
