package bridges_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	bt "github.com/mull-agent/mull/bridges/bridgetest"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

func TestTelegram(t *testing.T)     { bt.Run(t, fakeTelegram, 1) }
func TestSlack(t *testing.T)        { bt.Run(t, fakeSlack, 0) }
func TestProgram(t *testing.T)      { bt.Run(t, fakeProgram, 1) }
func TestOlderProgram(t *testing.T) { bt.Run(t, fakeOlderProgram, 1) }
func TestTerminal(t *testing.T)     { bt.RunTerminal(t) }

func TestChat(t *testing.T) {
	for name, fake := range map[string]bt.Fake{"telegram": fakeTelegram, "slack": fakeSlack, "program": fakeProgram} {
		t.Run(name, func(t *testing.T) { bt.RunChat(t, fake) })
	}
}

func TestFivePeopleThroughTrouble(t *testing.T) {
	const messages = 500
	bt.With(t, func(t *testing.T, r *bt.Rig) {
		for i, s := range r.Services {
			dice := rand.New(rand.NewPCG(1, uint64(i)))
			s.Fail(func(bt.Post) bt.Fault {
				return map[int]bt.Fault{0: bt.Limited, 1: bt.Limited, 2: bt.Cut}[dice.IntN(30)]
			})
		}
		for n := range messages {
			r.Services[n%3].Write(1+n%5, fmt.Sprintf("m%d!", n), "")
			switch {
			case n%70 == 69:
				r.Kill()
			case n%31 == 30:
				r.Services[n%3].Drop()
			case n%10 == 0:
				r.Pass(3 * time.Second)
			}
		}
		r.Pass(10 * time.Minute)
		var repeats [3]int
		for n := range messages {
			for i, s := range r.Services {
				for user := 1; user <= 5; user++ {
					got, here := s.Count(user, fmt.Sprintf("echo m%d!", n)), i == n%3 && user == 1+n%5
					repeats[i] += max(got-1, 0)
					if (got > 0) != here {
						t.Fatalf("user %d on bridge %d got %d answers to message %d", user, i, got, n)
					}
				}
			}
		}
		t.Logf("repeats on Telegram, Slack and the program: %v", repeats)
	}, fakeTelegram, fakeSlack, fakeProgram)
}

func TestARepeatFromTheTerminalLeavesOneCopyOfItsFile(t *testing.T) {
	w := apptest.New(t, "").Open()
	path := filepath.Join(t.TempDir(), "sales.csv")
	w.Must(os.WriteFile(path, []byte("a,b"), 0o600))
	first, again := w.Owner("send", "--id", "7", "--file", path), w.Owner("send", "--id", "7", "--file", path)
	copies, err := filepath.Glob(w.Home.Path("desk/inbox/*/*"))
	if err != nil || len(copies) != 1 || first.Exit != 0 || again != first {
		t.Errorf("got %+v and %+v, and the desk has %q (%v)", first, again, copies, err)
	}
}

func TestAFileReachesTheTerminal(t *testing.T) {
	apptest.Run(t, "", func(t *testing.T, w *apptest.World) {
		w.SetScript(func(r modeltest.Request) modeltest.Reply {
			if len(r.Open) == 0 {
				return modeltest.Echo(r)
			}
			return modeltest.Reply{Text: modeltest.Block(fmt.Sprintf("echo figures >r.txt; mull say --re %d --file r.txt here", r.Open[0]))}
		})
		got := w.Start().Owner("send", "--wait", "the report?")
		_, path, _ := strings.Cut(strings.TrimSpace(got.Stderr), "r.txt at ")
		if data, err := os.ReadFile(path); string(data) != "figures\n" {
			t.Errorf("got %+v, and read %q (%v)", got, data, err)
		}
	})
}
