package autostart

import (
	"context"
	"encoding/xml"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/need"
)

const oddHome = home.Home(`/srv/my "100%" $home & co`)

func TestSystemdAcceptsTheUnit(t *testing.T) {
	analyze := need.Program(t, "systemd-analyze")
	for _, manager := range []Manager{SystemdUser, SystemdSystem} {
		u := Unit{Manager: manager, Home: oddHome, Program: "/bin/true", Environment: []string{"PATH=/a b:/usr/bin"}, User: "root"}
		path := filepath.Join(t.TempDir(), u.Name())
		if err := os.WriteFile(path, []byte(u.Text()), 0o644); err != nil {
			t.Fatal(err)
		}
		out, err := exec.CommandContext(t.Context(), analyze, "verify", path).CombinedOutput()
		if err != nil || strings.Contains(string(out), u.Name()) || !strings.Contains(u.Text(), `"/srv/my \"100%%\" $$home & co"`) {
			t.Errorf("%s: %v: %s\n%s", manager, err, out, u.Text())
		}
	}
}

func TestThePlistHoldsTheHomeAsItIs(t *testing.T) {
	var plist struct {
		Args []string `xml:"dict>array>string"`
	}
	err := xml.Unmarshal([]byte(Unit{Manager: Launchd, Home: oddHome, Program: "/bin/mull"}.Text()), &plist)
	if want := []string{"/bin/mull", "run", "--quiet", "--home", string(oddHome)}; err != nil || !slices.Equal(plist.Args, want) {
		t.Errorf("got %q, %v", plist.Args, err)
	}
}

func TestOnAndOffTouchOnlyThisHomesUnit(t *testing.T) {
	var ran []string
	u := Unit{Manager: SystemdUser, Home: "/one", UserHome: t.TempDir(), Run: func(_ context.Context, argv ...string) error {
		ran = append(ran, strings.Join(argv[2:], " "))
		return nil
	}}
	other := u
	other.Home = "/two"
	if err := errors.Join(u.On(t.Context()), other.On(t.Context()), u.Off(t.Context())); err != nil || u.Installed() || !other.Installed() {
		t.Fatalf("%v; installed: %v and %v", err, u.Installed(), other.Installed())
	}
	if !slices.Contains(ran, "restart "+u.Name()) || !slices.Contains(ran, "disable --now "+u.Name()) {
		t.Errorf("ran %q", ran)
	}
}

func TestTheWatchdogIsFedOnlyWhileTheKernelIsAlive(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "n")
	conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: socket})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	t.Setenv("NOTIFY_SOCKET", socket)
	t.Setenv("WATCHDOG_USEC", "3")
	wedged, answers := errors.New("wedged"), 0
	err = Watchdog(t.Context(), func() error {
		if answers++; answers > 1 {
			return wedged
		}
		return nil
	})
	if !errors.Is(err, wedged) {
		t.Fatalf("got %v", err)
	}
	for _, want := range []string{"READY=1", "WATCHDOG=1"} {
		buffer := make([]byte, 64)
		if n, err := conn.Read(buffer); err != nil || string(buffer[:n]) != want {
			t.Errorf("got %q, %v; want %s", buffer[:n], err, want)
		}
	}
}

func TestLaunchdIsAskedAgainAfterABootout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusals := 3
		u := Unit{Manager: Launchd, Home: "/one", UserHome: t.TempDir(), Run: func(_ context.Context, argv ...string) error {
			if argv[1] == "bootstrap" && refusals > 0 {
				refusals--
				return errors.New("exit 5")
			}
			return nil
		}}
		if err := errors.Join(u.Stop(t.Context()), u.Start(t.Context())); err != nil || refusals != 0 {
			t.Errorf("%v, with %d refusals to go", err, refusals)
		}
		if refusals = 1000; u.Start(t.Context()) == nil {
			t.Error("a launchd that always refuses went unreported")
		}
	})
}
