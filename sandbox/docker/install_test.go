package docker_test

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/need"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/gate"
	"github.com/mull-agent/mull/sandbox/sandboxtest"
)

// debianImage's only package source is http://apt.test/.
func debianImage(t *testing.T, c *client.Client) string {
	f, err := os.Open(sandboxtest.Debian(t))
	must(t, err)
	defer func() { must(t, f.Close()) }()
	return importImage(t, c, func(w *tar.Writer) {
		for r := tar.NewReader(f); ; {
			header, err := r.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			must(t, err)
			unwanted := false
			for _, part := range []string{"/etc/apt/sources.list", "/share/doc/", "/share/locale/", "/share/man/", "/gconv/"} {
				unwanted = unwanted || strings.Contains(header.Name, part)
			}
			if !unwanted {
				must(t, w.WriteHeader(header))
				_, err = io.Copy(w, r)
				must(t, err)
			}
		}
		const sources = "deb [trusted=yes] http://apt.test/ ./\n"
		must(t, w.WriteHeader(&tar.Header{Name: "./etc/apt/sources.list", Mode: 0o644, Size: int64(len(sources))}))
		_, err := io.WriteString(w, sources)
		must(t, err)
	})
}

// repository serves packages, each one program that prints its name, behind a gate.
func repository(t *testing.T, names ...string) *gate.Proxy {
	dir := t.TempDir()
	var index strings.Builder
	for _, name := range names {
		root, deb := t.TempDir(), filepath.Join(dir, name+".deb")
		control := fmt.Sprintf("Package: %s\nVersion: 1\nArchitecture: all\nMaintainer: sam\nDescription: test\n", name)
		must(t, errors.Join(
			os.MkdirAll(root+"/DEBIAN", 0o755), os.MkdirAll(root+"/usr/bin", 0o755),
			os.WriteFile(root+"/DEBIAN/control", []byte(control), 0o644),
			os.WriteFile(root+"/DEBIAN/postinst", []byte("#!/bin/sh\ntest ! -e /desk -a ! -e /mind\n"), 0o755),
			os.WriteFile(root+"/usr/bin/"+name, []byte("#!/bin/sh\necho "+name+"\n"), 0o755),
			exec.Command(need.Program(t, "dpkg-deb"), "--root-owner-group", "--build", root, deb).Run(),
		))
		data, err := os.ReadFile(deb)
		must(t, err)
		fmt.Fprintf(&index, "%sFilename: %s.deb\nSize: %d\nSHA256: %x\n\n", control, name, len(data), sha256.Sum256(data))
	}
	must(t, os.WriteFile(dir+"/Packages", []byte(index.String()), 0o644))
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	return gate.NewProxy(gate.Options{
		Refused: func(*http.Request, string) {},
		Fetched: func(*url.URL, int) {},
		Policy:  func() config.Sandbox { return config.Sandbox{Network: "allow", Allow: []string{"apt.test"}} },
		Resolve: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("203.0.113.1")}, nil
		},
		Dial: func(context.Context, netip.AddrPort) (net.Conn, error) {
			return net.Dial("tcp", server.Listener.Addr().String())
		},
	})
}

// changedImage is from with one more variable.
func changedImage(t *testing.T, c *client.Client, from string) string {
	created, err := c.ContainerCreate(t.Context(), &container.Config{Image: from, Cmd: []string{"none"}, Env: []string{"BASE=second"}}, nil, nil, nil, "")
	must(t, err)
	tag := "mull-test:" + rand.Text()
	_, err = c.ContainerCommit(t.Context(), created.ID, container.CommitOptions{Reference: tag})
	must(t, errors.Join(err, c.ContainerRemove(t.Context(), created.ID, container.RemoveOptions{})))
	removeLater(t, c, tag)
	return tag
}

func TestInstall(t *testing.T) {
	t.Parallel()
	c := connect(t)
	spec := sandboxtest.Spec(t, "docker")
	spec.Config.Image = debianImage(t, c)
	second := changedImage(t, c, spec.Config.Image)
	host := sandbox.Host{HTTP: repository(t, "alpha", "beta").Serve, Warn: func(w string) { t.Log(w) }}
	box := sandboxtest.New(t, spec, host)

	// The agent installs from inside a block, which must live to hear the result.
	var progress strings.Builder
	var installed error
	result, err := box.Run(t.Context(), sandbox.Command{
		Script: "echo now; until test -e done; do sleep 0.05; done; exit 7",
		Stdout: writerFunc(func([]byte) error {
			installed = box.Install(t.Context(), []string{"alpha"}, &progress)
			return os.WriteFile(spec.Desk+"/done", nil, 0o600)
		}),
	})
	if err != nil || installed != nil || result.Exit != 7 || !strings.Contains(progress.String(), "Setting up alpha") {
		t.Fatalf("block: %+v, %v; install: %v\n%s", result, err, installed, &progress)
	}
	prints(t, box, "alpha", "alpha\n")
	says(t, box.Install(t.Context(), []string{"be.a"}, nil), "be.a", "nothing was changed")
	must(t, box.Install(t.Context(), []string{"beta"}, nil))
	must(t, box.Close())

	box = sandboxtest.New(t, spec, sandbox.Host{}) // with no way to the repository
	prints(t, box, "alpha; beta", "alpha\nbeta\n")
	must(t, box.Close())

	spec.Config.Image = second
	box = sandboxtest.New(t, spec, host)
	prints(t, box, "alpha; beta; echo $BASE", "alpha\nbeta\nsecond\n")

	must(t, box.Reset(t.Context()))
	prints(t, box, "command -v alpha || echo gone", "gone\n")
	must(t, box.Close())
	images, err := c.ImageList(t.Context(), image.ListOptions{All: true, Filters: labelled(spec)})
	if left := containers(t, c, spec); len(images)+len(left) != 0 || err != nil {
		t.Errorf("%d images and %d containers are left: %v", len(images), len(left), err)
	}
}
