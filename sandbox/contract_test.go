package sandbox_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/need"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/gate"
	"github.com/mull-agent/mull/sandbox/sandboxtest"
)

var kinds = []string{"local", "bubblewrap", "docker"}

type suite struct {
	spec sandbox.Spec
	box  *sandbox.Box
}

// TestContract holds every backend to the same behaviour.
func TestContract(t *testing.T) {
	must(t, os.Setenv("HOST_SECRET", "swordfish")) // t.Setenv forbids parallel tests
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			spec := sandboxtest.Spec(t, kind)
			spec.Timezone = "Asia/Tokyo"
			s := suite{spec, sandboxtest.New(t, spec, testHost())}
			t.Run("surroundings", s.surroundings)
			t.Run("scripts", s.scripts)
			t.Run("streams", s.streams)
			t.Run("background", s.background)
			t.Run("flood", s.flood)
			t.Run("killing", s.killing)
			t.Run("concurrent", s.concurrent)
			t.Run("calls", s.calls)
			t.Run("proxy", s.proxy)
			t.Run("shell", s.shell)
			if kind != "local" {
				t.Run("isolation", s.isolation)
			}
			t.Run("restarts", s.restarts)
			t.Run("crash", s.crash)
		})
	}
}

func testHost() sandbox.Host {
	g := gate.NewProxy(gate.Options{
		Policy:  func() config.Sandbox { return config.Sandbox{Network: "none"} },
		Refused: func(*http.Request, string) {},
		Named: func(name string) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = fmt.Fprintln(w, name, gate.Token(r))
			})
		},
	})
	return sandbox.Host{HTTP: g.Serve, Call: func(_ context.Context, c net.Conn) {
		if said, err := io.ReadAll(c); err == nil {
			_, _ = c.Write(bytes.ToUpper(said))
		}
	}}
}

func (s suite) surroundings(t *testing.T) {
	info := s.box.Info()
	if info.Running || info.Isolated == (s.spec.Config.Kind == "local") {
		t.Errorf("before the start: %+v", info)
	}
	prints(t, s.box, `test . -ef "$MULL_DESK" && echo $MULL_DESK $MULL_MIND $TZ | tee note`, info.Desk+" "+info.Mind+" Asia/Tokyo\n")
	_, err := os.Stat(filepath.Join(s.spec.Desk, "note"))
	must(t, err)
	if info := s.box.Info(); !info.Running || info.Kind != s.spec.Config.Kind {
		t.Errorf("after the start: %+v", info)
	}
	prints(t, s.box, `cd $MULL_MIND; mkdir tools; echo 'echo hi' >tools/greet; chmod +x tools/greet`, "")
	prints(t, s.box, "greet", "hi\n")
	if got, _ := run(t, s.box, sandbox.Command{Script: "env; cat /proc/$PPID/environ"}); strings.Contains(got, "swordfish") {
		t.Error("the host's environment is visible")
	}
	prints(t, s.box, `chmod 0 .`, "")
	prints(t, s.box, `chmod 700 $MULL_DESK; echo fine`, "fine\n")
	fails(t, s.box.Install(t.Context(), []string{"jq"}, nil), "this machine's own programs", "Debian image")
}

func (s suite) scripts(t *testing.T) {
	prints(t, s.box, "", "")
	prints(t, s.box, "echo a; echo b >&2; echo c", "a\nb\nc\n")
	prints(t, s.box, "read -r line; cat; echo done", "done\n")
	prints(t, s.box, "yes | head -1; printf '\\xff'", "y\n\uFFFD")
	prints(t, s.box, "wc -c <<E | tr -d ' '\n"+strings.Repeat("x", 3<<20)+"\nE", "3145729\n")
	for script, want := range map[string]int{"exit 3": 3, "kill -TERM $$": 143, "kill -9 0": 137, "no-such-program": 127, "set -e; false; true": 1} {
		if _, result := run(t, s.box, sandbox.Command{Script: script}); result != (sandbox.Result{Exit: want}) {
			t.Errorf("%s: %+v, want exit %d", script, result, want)
		}
	}
	_, err := s.box.Run(t.Context(), sandbox.Command{Env: []string{"BIG=" + strings.Repeat("x", 1<<20)}})
	fails(t, err, "environment is over")
}

// slowWriter makes a command exit while its output is still in the pipe.
type slowWriter struct{ bytes.Buffer }

func (w *slowWriter) Write(p []byte) (int, error) {
	time.Sleep(5 * time.Millisecond)
	return w.Buffer.Write(p)
}

func (s suite) streams(t *testing.T) {
	data := make([]byte, 1<<20)
	_, err := rand.NewChaCha8([32]byte{}).Read(data)
	must(t, err)
	var stdout slowWriter
	stderr, _ := run(t, s.box, sandbox.Command{Script: "sleep 5 & echo $A >&2; cat", Env: []string{"A=1", "A=2"}, Stdin: bytes.NewReader(data), Stdout: &stdout})
	if stderr != "2\n" || !bytes.Equal(stdout.Bytes(), data) {
		t.Errorf("stderr %q, and %d of %d bytes of stdout", stderr, stdout.Len(), len(data))
	}
	if _, result := run(t, s.box, sandbox.Command{Script: "sleep 600", Stdin: bytes.NewReader(data), Timeout: 50 * time.Millisecond}); !result.TimedOut {
		t.Errorf("with unread input: %+v", result)
	}
	if got, _ := run(t, s.box, sandbox.Command{Script: "exec <&-; sleep 0.1; echo on", Stdin: bytes.NewReader(data)}); got != "on\n" {
		t.Errorf("with refused input: %q", got)
	}
	got, result := run(t, s.box, sandbox.Command{Script: "cat", Stdin: iotest.ErrReader(errors.New("bad disk"))})
	if contains(t, got, "bad disk"); result.Exit == 0 {
		t.Error("broken input passed for its end")
	}
}

func (s suite) background(t *testing.T) {
	prints(t, s.box, "mkfifo go went; (read <go; head -c 1000000 /dev/zero && echo wrote >went) & echo started", "started\n")
	prints(t, s.box, "echo >go; cat went", "wrote\n")
}

func (s suite) flood(t *testing.T) {
	got, _ := run(t, s.box, sandbox.Command{Script: "echo first; head -c 100000000 /dev/zero; echo last"})
	want := fmt.Sprintf("[%d bytes left out]", 100_000_011-64<<10)
	if !strings.HasPrefix(got, "first\n") || !strings.HasSuffix(got, "last\n") || !strings.Contains(got, want) {
		t.Errorf("got %d bytes: %q", len(got), strings.ReplaceAll(got, "\x00", ""))
	}
}

func (s suite) killing(t *testing.T) {
	allEnded := watchFifo(t, s.spec)
	ctx, cancel := context.WithCancel(t.Context())
	wait := background(ctx, t, s.box, holdFifo+"trap '' TERM; sleep 600 & test -d /proc/1 && set -m; sleep 600 & seq 100000; echo up; wait")
	cancel()
	if err := wait(); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	allEnded()
	if _, result := run(t, s.box, sandbox.Command{Script: "yes", Timeout: 50 * time.Millisecond}); !result.TimedOut {
		t.Errorf("an endless command: %+v", result)
	}
}

func (s suite) concurrent(t *testing.T) {
	var all sync.WaitGroup
	for i := range 50 {
		all.Go(func() {
			output := sandbox.NewCapture(100)
			result, err := s.box.Run(t.Context(), sandbox.Command{Script: fmt.Sprintf("echo %d; exit %[1]d", i), Output: output})
			if err != nil || result.Exit != i || output.String() != fmt.Sprintln(i) {
				t.Errorf("command %d: %q, %+v, %v", i, output, result, err)
			}
		})
	}
	all.Wait()
}

func (s suite) calls(t *testing.T) {
	prints(t, s.box, `GORACE=atexit_sleep_ms=0 mull call hello; rm "$MULL_SOCKET" "$(command -v mull)"`, "HELLO")
	prints(t, s.box, `GORACE=atexit_sleep_ms=0 mull call again`, "AGAIN")
}

func (s suite) proxy(t *testing.T) {
	need.Program(t, "curl")
	got, _ := run(t, s.box, sandbox.Command{
		Script: "curl -sS http://echo.mull/; curl -sSp http://tunnelled.mull/; curl -sS http://example.test/",
		Env:    []string{sandbox.TokenEnv + "=t0-k_en"},
	})
	contains(t, got, "echo t0-k_en\n", "tunnelled t0-k_en\n", "the sandbox has no network")
	// More connections than may be open at once, so a leaked one would show.
	prints(t, s.box, `curl -sS -H 'Connection: close' 'http://echo.mull/[1-250]' | grep -c echo`, "250\n")
}

func (s suite) shell(t *testing.T) {
	var out bytes.Buffer
	exit, err := s.box.Shell(t.Context(), strings.NewReader("stty size; echo term=$TERM\nexit 4\n"), &out, sandbox.ShellOptions{Rows: 31, Cols: 97, Term: "vt100"})
	if contains(t, out.String(), "31 97", "term=vt100"); exit != 4 || err != nil {
		t.Errorf("on a terminal: exit %d, %v", exit, err)
	}
	out.Reset()
	exit, err = s.box.Shell(t.Context(), strings.NewReader("echo a; echo b >&2; false"), &out, sandbox.ShellOptions{})
	if exit != 1 || err != nil || out.String() != "a\nb\n" {
		t.Errorf("on a pipe: %q, exit %d, %v", &out, exit, err)
	}
}

func (s suite) isolation(t *testing.T) {
	secret := filepath.Join(s.spec.Home, "secrets.env")
	must(t, os.WriteFile(secret, nil, 0o600))
	// The guard keeps a broken backend from killing the machine's processes.
	contained := fmt.Sprintf("test $PPID = 1 -a ! -e %q || exit 9; ", secret)
	prints(t, s.box, contained+"whoami; awk '/CapEff/ {print $2}' /proc/self/status; test ! -w /usr -a -w /tmp", "agent\n0000000000000000\n")
	prints(t, s.box, `awk 'NR > 1 && $1 != "lo"' /proc/net/route; test ! -r /proc/1/fd/1`, "")
	prints(t, s.box, "sleep 600 &", "")
	prints(t, s.box, contained+"kill -9 -1; for s in TERM INT HUP QUIT STOP KILL; do kill -$s 1; done", "")
	prints(t, s.box, "while grep -qs zombie /proc/[0-9]*/status; do sleep 0.01; done; echo alive", "alive\n")

	spec := sandboxtest.Spec(t, s.spec.Config.Kind)
	spec.MindReadOnly, spec.Mounts = true, []sandbox.Mount{{Host: s.spec.Desk, Path: "/shared", ReadOnly: true}}
	wait := background(t.Context(), t, s.box, "mkfifo other; echo up; read <other")
	prints(t, sandboxtest.New(t, spec, sandbox.Host{}), "test ! -w /mind -a ! -w /shared -a ! -e note && echo >/shared/other", "")
	must(t, wait()) // the other home's start left this one running
}

func (s suite) restarts(t *testing.T) {
	allEnded := watchFifo(t, s.spec)
	wait := background(t.Context(), t, s.box, holdFifo+"echo kept >~/file; sleep 600 & echo up; wait")
	must(t, s.box.Stop())
	if err := wait(); !errors.Is(err, sandbox.ErrLost) || s.box.Info().Running {
		t.Errorf("after Stop: %v, %+v", err, s.box.Info())
	}
	allEnded()
	prints(t, s.box, "cat ~/file; mkdir -p ~/a/b; chmod 500 ~/a", "kept\n")
	must(t, s.box.Reset(t.Context()))
	prints(t, s.box, "ls ~; ls note", "note\n")
	must(t, s.box.Close())
	if _, err := s.box.Run(t.Context(), sandbox.Command{}); !errors.Is(err, sandbox.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func (s suite) crash(t *testing.T) {
	allEnded := watchFifo(t, s.spec)
	spec, err := json.Marshal(s.spec)
	must(t, err)
	kernel := exec.CommandContext(t.Context(), os.Args[0], "kernel", string(spec))
	kernel.Stderr = os.Stderr
	stdout, err := kernel.StdoutPipe()
	must(t, err)
	must(t, kernel.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(t, errors.Join(err, kernel.Process.Kill()))
	fails(t, kernel.Wait(), "killed")
	allEnded()
	prints(t, sandboxtest.New(t, s.spec, sandbox.Host{}), "echo back", "back\n")
}

func BenchmarkBlock(b *testing.B) {
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			_, err := exec.Command("bash", "-c", "echo hi").Output()
			must(b, err)
		}
	})
	benchmark(b, func(b *testing.B, box *sandbox.Box) { prints(b, box, "echo hi", "hi\n") })
}

func BenchmarkFlood(b *testing.B) {
	benchmark(b, func(b *testing.B, box *sandbox.Box) {
		run(b, box, sandbox.Command{Script: "head -c 300000000 /dev/zero"})
	})
}

func BenchmarkStart(b *testing.B) {
	benchmark(b, func(b *testing.B, box *sandbox.Box) {
		b.StopTimer()
		must(b, box.Stop())
		b.StartTimer()
		must(b, box.Ready(b.Context()))
	})
}

func benchmark(b *testing.B, step func(*testing.B, *sandbox.Box)) {
	for _, kind := range kinds {
		b.Run(kind, func(b *testing.B) {
			box := sandboxtest.New(b, sandboxtest.Spec(b, kind), sandbox.Host{})
			must(b, box.Ready(b.Context()))
			b.ReportAllocs()
			for b.Loop() {
				step(b, box)
			}
		})
	}
}
