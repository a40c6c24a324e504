package places

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/trial"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/need"
	"github.com/mull-agent/mull/loop/jobs"
	"github.com/mull-agent/mull/sandbox/sandboxtest"
)

// The tests share one build of mull, and one image, which is made when it is first needed.
var binary, builtImage string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "mull-places-")
	if err == nil {
		binary, err = trial.Build(context.Background(), dir)
		err = errors.Join(err, os.Chmod(dir, 0o755))
	}
	code := 1
	if err == nil {
		code = m.Run()
	}
	if builtImage != "" {
		err = exec.Command("docker", "rmi", "--force", builtImage, builtImage+"-base").Run()
	}
	if err = errors.Join(err, os.RemoveAll(dir)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// image is what `make image` builds, on a Debian that needs no registry.
func image(t *testing.T) string {
	sandboxtest.Need(t, "docker")
	need.Program(t, "docker")
	if builtImage == "" {
		name := "mull-test-" + strings.ToLower(rand.Text())
		run(t, "docker", "import", sandboxtest.Debian(t), name+"-base")
		run(t, "env", "IMAGE="+name, "BASE="+name+"-base", "../../../scripts/image", binary)
		builtImage = name
	}
	return builtImage
}

// containers lists those made from the tests' image.
func containers(t *testing.T) []string {
	return strings.Fields(run(t, "docker", "ps", "--all", "--quiet", "--filter", "ancestor="+builtImage))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("want %q in:\n%s", part, got)
		}
	}
}

func run(t *testing.T, argv ...string) string {
	t.Helper()
	out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, out)
	}
	return string(out)
}

// serve runs a server until the test ends.
func serve(t *testing.T, argv ...string) {
	var said strings.Builder
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stderr, cmd.WaitDelay = &said, time.Second
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt) // it may have ended
		if err := cmd.Wait(); t.Failed() {
			t.Logf("%s ended with %v:\n%s", argv[0], err, &said)
		}
	})
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o700)))
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	must(t, trial.Until(t.Context(), what, func() bool {
		time.Sleep(100 * time.Millisecond)
		return done()
	}))
}

// agent is a home whose model echoes, and runs what follows "run: " in a message.
type agent struct {
	*trial.Mull
	t *testing.T
}

func newAgent(t *testing.T, setup trial.Setup, home, tables string) agent {
	m, err := setup.New(home, tables)
	must(t, err)
	t.Cleanup(func() { must(t, m.Close()) })
	m.Model.SetScript(func(r modeltest.Request) modeltest.Reply {
		reply := modeltest.Echo(r)
		for _, id := range r.Open {
			if command, ok := strings.CutPrefix(r.Inbox[id], "run: "); ok {
				reply.Text += "\n" + modeltest.Block(command)
			}
		}
		return reply
	})
	return agent{m, t}
}

// running starts an agent with these tables in its config.
func running(t *testing.T, tables string, args ...any) agent {
	a := newAgent(t, trial.Setup{Binary: binary, Sandbox: "local"}, t.TempDir(), fmt.Sprintf(tables, args...))
	a.start()
	return a
}

func (a agent) start() {
	must(a.t, a.Start(a.t.Context()))
	a.await(`"running":true,"paused"`, "status", "--json")
}

func (a agent) mull(args ...string) string {
	a.t.Helper()
	out, err := a.Run(context.Background(), args...) // a test's own context has ended by its clean-up
	must(a.t, err)
	return strings.TrimSpace(string(out))
}

// refuses returns what a command says as it fails.
func (a agent) refuses(args ...string) string {
	a.t.Helper()
	out, err := a.Command(a.t.Context(), args...).CombinedOutput()
	if err == nil {
		a.t.Errorf("%q succeeded: %s", args, out)
	}
	return string(out)
}

// await runs a command until it prints some words.
func (a agent) await(words string, args ...string) (out string) {
	a.t.Helper()
	until(a.t, fmt.Sprintf("%q from %q", words, args), func() bool {
		out = a.mull(args...)
		return strings.Contains(out, words)
	})
	return out
}

func (a agent) startJob(on, script string, flags ...string) (id string) {
	return a.mull(append([]string{"job", "start", "--on", on, "-c", script}, flags...)...)
}

// sleeper starts a job that never ends, and returns once it runs.
func (a agent) sleeper(on string) (id string) {
	id = a.startJob(on, `mull job note "asleep in $MULL_BRANCH."; sleep 600`)
	a.await("asleep in "+id+".", "log", "--type", "observation", "--full")
	return id
}

// ends waits for a job, and checks how it ended.
func (a agent) ends(id string, state jobs.State, parts ...string) jobs.Record {
	a.t.Helper()
	var r jobs.Record
	until(a.t, "the end of "+id, func() bool {
		must(a.t, json.Unmarshal([]byte(a.mull("job", "show", "--json", id)), &r))
		return r.State != jobs.Running
	})
	if r.State != state {
		a.t.Errorf("%s ended as %s, not %s: %s", id, r.State, state, r.Result)
	}
	contains(a.t, r.Result, parts...)
	return r
}

func (a agent) desk(name string) string { return filepath.Join(a.Home, "desk", name) }

func (a agent) holds(name, want string) {
	a.t.Helper()
	if got, err := os.ReadFile(a.desk(name)); err != nil || string(got) != want {
		a.t.Errorf("%s holds %q, not %q: %v", name, got, want, err)
	}
}

// thereAndBack runs a job in a container, which must be closed off and yet reach the kernel.
func (a agent) thereAndBack(on string) {
	write(a.t, a.desk("in.txt"), "quiet")
	id := a.startJob(on, `tr a-z A-Z <in.txt >out/up.txt; pwd; id -u; ls /sys/class/net; grep CapEff /proc/1/status
		mull job list; ls /mind/tools/view`, "--with", "in.txt")
	a.ends(id, jobs.Done, "/desk\n1000\nlo\nCapEff", "0000000000000000", id, "1 file came back")
	a.holds("jobs/"+id+"/up.txt", "QUIET")
}
