package sandbox_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/internal/wire"
)

type fakeBackend func(context.Context) (*sandbox.Pipe, error)

func (fakeBackend) Isolated() bool { return false }

func (f fakeBackend) Start(ctx context.Context, _ sandbox.Launch) (*sandbox.Pipe, error) {
	return f(ctx)
}

func broken(why string) fakeBackend {
	return func(context.Context) (*sandbox.Pipe, error) { return nil, errors.New(why) }
}

// fakeGuest answers the greeting, and then does as it likes.
func fakeGuest(misbehave func(*yamux.Session)) fakeBackend {
	return func(context.Context) (*sandbox.Pipe, error) {
		kernel, guest := net.Pipe()
		session, err := wire.Guest(guest, guest, guest.Close)
		go func() {
			if stream, err := session.AcceptStream(); err == nil && wire.NewConn(stream).Send(wire.Hello, nil) == nil {
				misbehave(session)
			}
		}()
		return &sandbox.Pipe{Stdout: kernel, Stdin: kernel, Stderr: sandbox.NewCapture(0), Close: sync.OnceValue(kernel.Close)}, err
	}
}

func fakeBox(t *testing.T, host sandbox.Host, backends map[string]sandbox.Backend) *sandbox.Box {
	dir := t.TempDir()
	box := sandbox.New(sandbox.Spec{Home: dir, Mind: dir, Desk: dir, State: dir, Config: config.Sandbox{Kind: "auto", Timeout: config.Duration{Duration: time.Minute}}}, host, backends)
	t.Cleanup(func() { must(t, box.Close()) })
	return box
}

// inFakeTime runs a test in a process of its own, because yamux pools its
// timers, and one that leaves a synctest bubble is fatal.
func inFakeTime(t *testing.T, test func(*testing.T)) {
	if os.Getenv("MULL_TEST_ALONE") != "" {
		synctest.Test(t, test)
		return
	}
	alone := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	alone.Env = append(os.Environ(), "MULL_TEST_ALONE=1", "GORACE=atexit_sleep_ms=0")
	if said, err := alone.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, said)
	}
}

func TestAuto(t *testing.T) {
	working := fakeGuest(func(*yamux.Session) {})
	box := fakeBox(t, sandbox.Host{}, map[string]sandbox.Backend{"docker": broken("start\nDocker"), "bubblewrap": broken("install it"), "local": working})
	fails(t, box.Ready(t.Context()), "no sandbox is available", "start Docker", "install it")
	contains(t, box.Info().Problem, "no sandbox is available")

	var warnings []string
	host := sandbox.Host{Warn: func(w string) { warnings = append(warnings, w) }}
	box = fakeBox(t, host, map[string]sandbox.Backend{"docker": broken("start Docker"), "bubblewrap": working})
	must(t, box.Ready(t.Context()))
	if box.Info().Kind != "bubblewrap" || len(warnings) != 1 {
		t.Errorf("%+v, warnings %q", box.Info(), warnings)
	}
}

func TestSlowStartHoldsNobody(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		box := fakeBox(t, sandbox.Host{}, map[string]sandbox.Backend{"docker": fakeBackend(func(ctx context.Context) (*sandbox.Pipe, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := box.Ready(ctx); !errors.Is(err, context.DeadlineExceeded) || box.Info().Running {
			t.Errorf("%v, %+v", err, box.Info())
		}
	})
}

func TestGuestThatIgnoresAKillIsEnded(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		box := fakeBox(t, sandbox.Host{}, map[string]sandbox.Backend{"docker": fakeGuest(func(*yamux.Session) {})})
		result, err := box.Run(t.Context(), sandbox.Command{Script: "true"})
		if err != nil || !result.TimedOut || box.Info().Running {
			t.Errorf("%+v, %v, %+v", result, err, box.Info())
		}
	})
}

func TestGuestThatSendsNonsenseIsLost(t *testing.T) {
	for _, frame := range []string{string(rune(wire.Output)) + "\xff\xff\xff\xff", "\x63\x00\x00\x00\x00", string(rune(wire.Exited)) + "\x00\x00\x00\x01{"} {
		box := fakeBox(t, sandbox.Host{}, map[string]sandbox.Backend{"docker": fakeGuest(func(s *yamux.Session) {
			if stream, err := s.AcceptStream(); err == nil {
				_, _ = io.WriteString(stream, frame)
			}
		})})
		if _, err := box.Run(t.Context(), sandbox.Command{}); !errors.Is(err, sandbox.ErrLost) || box.Info().Running {
			t.Errorf("%q: %v, %+v", frame, err, box.Info())
		}
	}
}

func TestGuestStreamsAreBounded(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		var calls atomic.Int64
		host := sandbox.Host{Call: func(context.Context, net.Conn) { calls.Add(1) }}
		box := fakeBox(t, host, map[string]sandbox.Backend{"docker": fakeGuest(func(s *yamux.Session) {
			for stream, err := s.OpenStream(); err == nil; stream, err = s.OpenStream() {
				_, _ = stream.Write([]byte{wire.ServiceCall})
			}
		})})
		must(t, box.Ready(t.Context()))
		synctest.Wait()
		if calls.Load() != wire.MaxCalls+wire.MaxHTTP {
			t.Errorf("%d streams were taken and never closed", calls.Load())
		}
	})
}

func TestPackageNames(t *testing.T) {
	state := t.TempDir()
	box := sandbox.New(sandbox.Spec{State: state}, sandbox.Host{}, nil)
	for _, name := range []string{"", "a", "-y", "jq-", "Jq", "jq;id", "a b", "./x.deb", "jq=1", "lib*", "jq\n", strings.Repeat("a", 101)} {
		fails(t, box.Install(t.Context(), []string{"jq", name}, nil), "is not a Debian package name")
	}
	fails(t, box.Install(t.Context(), nil, nil), "at least one")
	must(t, os.WriteFile(state+"/packages.txt", []byte("\xef\xbb\xbfjq\r\ng++\r\n\r\njq"), 0o600))
	if got, err := sandbox.PackagesOf(box); strings.Join(got, " ") != "g++ jq" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAutoMovesToDockerOnceItStarts(t *testing.T) {
	inFakeTime(t, func(t *testing.T) {
		working, starts := fakeGuest(func(*yamux.Session) {}), time.Now().Add(time.Hour)
		late := fakeBackend(func(ctx context.Context) (*sandbox.Pipe, error) {
			if time.Now().Before(starts) {
				return nil, errors.New("start Docker")
			}
			return working(ctx)
		})
		box := fakeBox(t, sandbox.Host{}, map[string]sandbox.Backend{"docker": late, "bubblewrap": working})
		must(t, box.Ready(t.Context()))
		before := box.Info()
		time.Sleep(62 * time.Minute)
		if after := box.Info(); before.Kind != "bubblewrap" || after.Kind != "docker" || !after.Running {
			t.Errorf("it went from %+v to %+v", before, after)
		}
	})
}
