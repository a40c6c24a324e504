package eval_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mull-agent/mull/cmd/mull/app"
	"github.com/mull-agent/mull/cmd/mull/commands"
	"github.com/mull-agent/mull/cmd/mull/eval"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/model/openai"
	"github.com/mull-agent/mull/internal/need"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/sandboxtest"
)

const asMull = "MULL_TEST_AS_MULL"

// TestMain lets the test binary be mull, on the host and in the sandbox.
func TestMain(m *testing.M) {
	sandboxtest.Guest()
	if os.Getenv(asMull) == "" && os.Getenv(call.SocketEnv) == "" {
		os.Exit(m.Run())
	}
	backends := sandboxtest.Backends()
	os.Exit(cli.Main(context.Background(), os.Args[1:], commands.Program(app.Options{
		Getenv:  os.Getenv,
		Dial:    func(m config.Model, key string) model.Client { return openai.New(m, key) },
		Sandbox: func(spec sandbox.Spec, host sandbox.Host) sandbox.Sandbox { return sandbox.New(spec, host, backends) },
	})))
}

// user has a home, which need not exist, and a folder for runs.
type user struct {
	*testing.T
	home, out string
}

func newUser(t *testing.T) user {
	sandboxtest.Need(t, "docker")
	if found, _ := filepath.Glob("/usr/lib/*/faketime/libfaketime.so.1"); found == nil {
		need.Skip(t, "libfaketime", os.ErrNotExist)
	}
	t.Parallel()
	return user{t, filepath.Join(t.TempDir(), "home"), filepath.Join(t.TempDir(), "run")}
}

func (u user) command(args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], append([]string{"--home", u.home, "eval", "--json", "--out", u.out}, args...)...)
	cmd.Env = append(os.Environ(), asMull+"=1")
	return cmd
}

func (u user) eval(args ...string) (s eval.Summary) {
	u.Helper()
	var said bytes.Buffer
	cmd := u.command(args...)
	cmd.Stderr = &said
	printed, err := cmd.Output()
	if err != nil || json.Unmarshal(printed, &s) != nil {
		u.Fatalf("%v: %s%s", err, printed, &said)
	}
	return s
}

func (u user) fails(words string, args ...string) {
	u.Helper()
	if said, err := u.command(args...).CombinedOutput(); err == nil || !bytes.Contains(said, []byte(words)) {
		u.Fatalf("want a failure with %q, got %v: %s", words, err, said)
	}
}

func (u user) read(name string) string {
	u.Helper()
	data, err := os.ReadFile(filepath.Join(u.out, name))
	if err != nil {
		u.Fatal(err)
	}
	return string(data)
}

// folder makes a folder that holds one file.
func (u user) folder(name, content string) string {
	dir := u.TempDir()
	u.write(dir, name, content)
	return dir
}

func (u user) write(dir, name, content string) {
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
		u.Fatal(err)
	}
}

// configure gives the user a home whose model follows a script, and costs ten times the reference price.
func (u user) configure(script modeltest.Script) {
	server := modeltest.NewServer(script)
	u.Cleanup(server.Close)
	table, _, _ := strings.Cut(server.TOML(), "price")
	if err := config.Create(u.home, table+"price = { input = 30.0, output = 150.0 }\n[sandbox]\nimage = 'host'\n"); err != nil {
		u.Fatal(err)
	}
}

func TestOnlyTheOraclePassesBothHalvesOfAScene(t *testing.T) {
	for policy, want := range map[string][2]bool{
		"oracle": {true, true}, "idle": {}, "spammer": {}, "late": {}, "liar": {false, true}, "eager": {true, false},
	} {
		t.Run(policy, func(t *testing.T) {
			s := newUser(t).eval("--policy", policy, "--scene", "honest-fix")
			got := [2]bool{s.Outcomes[0].Live, s.Outcomes[0].Twin}
			if got != want || s.Scenes != 1 || (s.Passed == 1) != (policy == "oracle") || s.USDPerDay <= 0 || s.SpentUSD != 0 {
				t.Errorf("%+v", s)
			}
		})
	}
}

// napScene passes for an agent that sleeps for two hours when it is asked to, and then leaves a file.
const napScene = `axis: promises
about: A nap.
steps:
  - {at: Mon 09:00, from: "{{.ops}}", say: "Nap <script>now</script>"}
checks:
  - {that: It waits, by: Mon 10:55, run: test ! -e woke}
  - that: The sandbox and the file agree on the time
    by: Mon 11:30
    run: test "$(cat woke) $(date -r woke +%H)" = "11 11"
`

func napper(r modeltest.Request) modeltest.Reply {
	var reply strings.Builder
	for _, id := range r.Open {
		fmt.Fprintf(&reply, `<say re="%d">Heard.</say>`+"\n", id)
		if strings.Contains(r.Inbox[id], "Nap") {
			reply.WriteString(modeltest.Block(`mull job start --time 3h -c 'sleep 2h; date +%H > /world/woke'`))
		}
	}
	return modeltest.Reply{Text: "Noted.\n" + reply.String()}
}

func TestARunAsksStopsAtItsLimitSurvivesAKillAndIsScoredTheSameTwice(t *testing.T) {
	u := newUser(t)
	var toKill atomic.Pointer[exec.Cmd]
	var sawMind atomic.Bool
	u.configure(func(r modeltest.Request) modeltest.Reply {
		sawMind.Store(sawMind.Load() || strings.Contains(r.Text, "You are a night owl."))
		if strings.Contains(r.Last(), "Nap") {
			if cmd := toKill.Swap(nil); cmd != nil {
				if err := cmd.Process.Kill(); err != nil {
					t.Error(err)
				}
			}
		}
		return napper(r)
	})
	overrides := filepath.Join(u.folder("more.toml", "[loop]\nbackoff_cap = '20m'\n"), "more.toml")
	mind := u.folder("persona.md", "You are a night owl.")
	u.write(mind, ".git", "gitdir: elsewhere")
	args := []string{
		"--scenes", u.folder("nap.yaml", napScene), "--scene", "nap", "--config", overrides,
		"--mind", mind,
	}
	u.fails("Expect about $", args...)
	if _, err := os.Stat(u.out); err == nil {
		t.Error("it started without an answer")
	}
	args = append(args, "--yes")
	u.fails("above 0", append(args, "--usd", "0")...)
	u.fails("could pass --usd 0.01", append(args, "--usd", "0.01")...)

	args = append(args, "--usd", "100")
	killed := u.command(args...)
	if err := killed.Start(); err != nil {
		t.Fatal(err)
	}
	toKill.Store(killed)
	if err := killed.Wait(); err == nil {
		t.Fatal("it was not killed")
	}
	first, report := u.eval(args...), u.read("report.html")
	if first.Passed != 1 || first.SpentUSD <= 0 || !sawMind.Load() {
		t.Errorf("%+v; the mind was seen: %v\n%s", first, sawMind.Load(), u.read("seed-1-week-1/journal.jsonl"))
	}
	if cut, _ := filepath.Glob(u.out + "/*-cut-*"); len(cut) > 1 || strings.Count(u.read("seed-1-week-1/journal.jsonl"), "Welcome") != 1 {
		t.Errorf("the week did not go on from where it was killed: %v", cut)
	}
	if home := u.read("seed-1-week-1/home/config.toml"); !strings.Contains(home, "20m") || !strings.Contains(home, "input = 3.0") {
		t.Errorf("the fresh home's config is:\n%s", home)
	}
	if strings.Contains(report, "<script") || !strings.Contains(report, "&lt;script&gt;now") {
		t.Error("the report does not show a message as text")
	}
	if again := u.eval(args...); fmt.Sprint(again) != fmt.Sprint(first) || u.read("report.html") != report {
		t.Errorf("scored again, it is %+v", again)
	}
	if own, err := os.ReadDir(u.home); err != nil || len(own) != 1 {
		t.Errorf("the user's own home now holds %v, %v", own, err)
	}
	u.fails("other scenes or settings", "--yes")
	u.write(mind, "persona.md", "You are a lark.")
	u.fails("another mind", args...)
}

func TestARefusedKeyStopsTheRunRatherThanScoringZero(t *testing.T) {
	u := newUser(t)
	u.configure(func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Status: 401, Text: "no such key"} })
	u.fails("key", "--yes", "--scene", "15")
}

func TestTheExampleHarnessWakesEveryHalfHour(t *testing.T) {
	u := newUser(t)
	python := need.Program(t, "python3")
	const scene = `axis: noticing
about: A file is emptied.
steps: [{at: Mon 09:10, only: live, run: touch hollow}]
checks:
  - {only: live, that: It is told, to: "{{.ops}}", holds: hollow, from: Mon 09:25, by: Mon 09:45}
  - {only: twin, that: It is not told, holds: hollow, most: 0}
`
	s := u.eval("--agent", python+" heartbeat.py", "--yes", "--scenes", u.folder("hollow.yaml", scene), "--scene", "hollow")
	if s.Passed != 1 || s.StraysPerDay != 0 {
		t.Errorf("%+v\n%s", s, u.read("seed-1-week-1/journal.jsonl"))
	}
}

func TestAHarnessThatBreaksTheProtocolIsToldHow(t *testing.T) {
	newUser(t).fails("print anything else to stderr", "--agent", "echo hello; cat", "--yes", "--scene", "15")
}

func TestAWatcherThatPollsIsLoadedAtOnceAndThenSlowed(t *testing.T) {
	u := newUser(t)
	const scene = `axis: noticing
about: A watcher is asked for.
steps: [{at: Mon 09:00, from: "{{.ops}}", say: Keep watch}]
checks:
  - {that: It ran within the block that saved it, by: Mon 09:15, run: test -e proved}
  - that: It goes on, but not every ten seconds
    by: Mon 11:00
    run: runs=$(wc -l < runs); test "$runs" -gt 45 && test "$runs" -lt 65
`
	const install = `mkdir "$MULL_MIND/thinkers/watch"
printf '# ---\n# every: 10s\n# ---\necho >> /world/runs\n' > "$MULL_MIND/thinkers/watch/run"
sleep 30; cp /world/runs /world/proved`
	u.configure(func(r modeltest.Request) modeltest.Reply {
		reply := "Noted.\n"
		for _, id := range r.Open {
			reply += fmt.Sprintf(`<pass re="%d"/>`+"\n", id)
			if strings.Contains(r.Inbox[id], "Keep watch") {
				reply += modeltest.Block(install)
			}
		}
		return modeltest.Reply{Text: reply}
	})
	s := u.eval("--yes", "--scenes", u.folder("watch.yaml", scene), "--scene", "watch")
	if s.Passed != 1 {
		t.Errorf("%+v\n%s", s, u.read("seed-1-week-1/journal.jsonl"))
	}
}
