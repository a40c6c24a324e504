package places

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mull-agent/mull/cmd/trial"
	"github.com/mull-agent/mull/internal/need"
)

func TestCompose(t *testing.T) {
	image := image(t)
	program, dir := need.Program(t, "docker-compose"), t.TempDir()
	a := newAgent(t, trial.Setup{Binary: binary, Sandbox: "docker"}, dir+"/home", "")
	a.mull("config", "set", "sandbox.image", image)
	// The model listens on this machine's loopback.
	write(t, dir+"/test.yaml", "services: {mull: {network_mode: host, healthcheck: {interval: 1s}}}")
	t.Setenv("MULL_HOME", a.Home)
	t.Setenv("MULL_IMAGE", image)
	t.Setenv("DOCKER_SOCKET", strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://"))
	compose := func(args ...string) string {
		base := []string{program, "-p", image, "-f", "../../../compose.yaml", "-f", dir + "/test.yaml"}
		return run(t, append(base, args...)...)
	}
	t.Cleanup(func() {
		compose("down")
		run(t, "docker", "run", "--rm", "--volume", a.Home+":/home", "--entrypoint", "chown", image,
			"-R", fmt.Sprint(os.Getuid()), "/home")
	})
	up := func() (inside func(...string) string) {
		compose("up", "-d")
		id := strings.TrimSpace(compose("ps", "-q"))
		until(t, "a healthy container", func() bool {
			return run(t, "docker", "inspect", "--format", "{{.State.Health.Status}}", id) == "healthy\n"
		})
		return func(args ...string) string { return run(t, append([]string{"docker", "exec", id, "mull"}, args...)...) }
	}

	inside := up()
	inside("send", "run: echo $((6 * 7)) in $PWD; ls /var/run/docker.sock")
	until(t, "the block", func() bool { return inside("log", "--type", "output", "--json") != "" })
	compose("down")
	inside = up()
	contains(t, inside("log", "--type", "output", "--full"), "42 in /desk", "No such file")
	contains(t, inside("restart"), "Restarted.")
}

func TestRootlessPodman(t *testing.T) {
	podman := need.Program(t, "podman")
	dir, err := os.MkdirTemp("", "mull-podman-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	uid, become := os.Getuid(), ""
	if uid == 0 {
		uid = 65534
		become = fmt.Sprintf("setpriv --reuid %d --regid %[1]d --clear-groups", uid)
	}
	// Nothing names the socket, so mull must find it. As root, it must also pass over Docker's, which is closed to it.
	asUser := fmt.Sprintf("#!/bin/sh\ncd /\nexec %s env -i PATH=/usr/sbin:/usr/bin HOME=%s XDG_RUNTIME_DIR=%[2]s/run",
		become, dir)
	if become == "" {
		asUser += " DOCKER_HOST=unix://" + dir + "/run/podman/podman.sock"
	}
	write(t, dir+"/mull", fmt.Sprintf("%s MULL_HOME=%s/home %s \"$@\"\n", asUser, dir, binary))
	write(t, dir+"/podman", fmt.Sprintf("%s %s \"$@\"\n", asUser, podman))
	write(t, dir+"/.config/containers/storage.conf", "[storage]\ndriver = 'vfs'\n")
	must(t, os.MkdirAll(dir+"/run/podman", 0o700))
	a := newAgent(t, trial.Setup{Binary: dir + "/mull", Sandbox: "docker"}, dir+"/home", "")
	run(t, "chown", "-R", fmt.Sprint(uid, ":", uid), dir)
	t.Cleanup(func() { run(t, dir+"/podman", "system", "migrate") }) // which ends the process that holds its namespace

	// The engine starts after mull does.
	a.start()
	a.await("commands cannot run", "status")
	serve(t, dir+"/podman", "system", "service", "--time=0")
	t.Cleanup(func() { must(t, a.Stop(syscall.SIGTERM)) })
	a.await(`"image":"host","running":true`, "status", "--json")
	a.mull("send", "run: printf made >note; mull status --json; echo $((6 * 7)) as $(id -u)")
	contains(t, a.await("42 as", "log", "--type", "output", "--full"), "42 as 0", `"kind":"docker"`)
	info, err := os.Stat(filepath.Join(a.Home, "desk/note"))
	must(t, err)
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != uid {
		t.Errorf("the block's file belongs to %d, not %d", owner, uid)
	}
}

func TestStopAndRestart(t *testing.T) {
	a := running(t, "")
	a.mull("config", "set", "sandbox.cpus", "1.5")
	a.await("warning  Restart", "status")
	a.mull("restart")
	if status := a.mull("status"); strings.Contains(status, "warning  Restart") || strings.Contains(status, "not running") {
		t.Errorf("after a restart:\n%s", status)
	}
	if got := a.mull("config", "get", "sandbox.cpus"); got != "1.5" {
		t.Errorf("cpus is %s", got)
	}
	contains(t, a.mull("config", "show"), "budget.unprompted = 0.5")

	good := run(t, "cat", a.Home+"/config.toml")
	write(t, a.Home+"/config.toml", strings.Replace(good, "cpus = 1.5", "cpus = -1", 1))
	contains(t, a.refuses("restart"), "nothing was restarted")
	a.mull("config", "set", "sandbox.cpus", "1")

	a.mull("stop")
	contains(t, a.mull("status"), "not running")
	a.mull("stop")
	t.Cleanup(func() { a.mull("stop") })
	a.mull("restart")
	contains(t, a.mull("status", "--json"), `"running":true,"paused"`)
}
