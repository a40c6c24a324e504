package tools_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/need"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/sandboxtest"
	"github.com/mull-agent/mull/tools/look"
)

// TestMain lets the test binary be the guest, and the mull command in the sandbox.
func TestMain(m *testing.M) {
	sandboxtest.Guest()
	if os.Getenv(sandbox.SocketEnv) != "" && !strings.HasPrefix(os.Args[len(os.Args)-1], "-test.") {
		os.Exit(cli.Main(context.Background(), os.Args[1:], cli.Program{Getenv: os.Getenv}))
	}
	os.Exit(m.Run())
}

// box is a home with a real sandbox, which can reach nothing but the test's services.
type box struct {
	*apptest.World
	branch string
}

func start(t *testing.T, tables string, programs ...string) box {
	sandboxtest.Need(t, "docker")
	for _, program := range append(programs, "python3", "curl") {
		need.Program(t, program)
	}
	w := apptest.New(t, tables+"[loop]\nbackoff_base = \"1h\"\n[sandbox]\nkind = \"docker\"\nimage = \"host\"\nnetwork = \"none\"\n")
	w.Options.Sandbox = func(spec sandbox.Spec, host sandbox.Host) sandbox.Sandbox {
		return sandbox.New(spec, host, sandboxtest.Backends())
	}
	return box{w.Start(), event.Mind}
}

func service(name, url string) string {
	return fmt.Sprintf("[[service]]\nname = %q\nurl = %q\n", name, url)
}

func (b box) run(script string, succeeds bool, wanted []string) string {
	b.T.Helper()
	output := sandbox.NewCapture(1 << 20)
	token := b.Token(kernel.Caller{Branch: b.branch, Cause: event.Self})
	env := []string{sandbox.TokenEnv + "=" + token, "MULL_BRANCH=" + b.branch}
	result, err := b.App.Box.Run(b.T.Context(), sandbox.Command{Script: "set -e\n" + script, Env: env, Output: output})
	b.Must(err)
	said := output.String()
	if (result.Exit == 0) != succeeds || strings.Contains(said, "Traceback") {
		b.T.Errorf("%s\nexited %d:\n%s", script, result.Exit, said)
		return said
	}
	for _, want := range wanted {
		if !strings.Contains(said, want) {
			b.T.Errorf("%s\ndid not print %q:\n%s", script, want, said)
		}
	}
	return said
}

// prints runs a script that must succeed and print these words.
func (b box) prints(script string, wanted ...string) string {
	b.T.Helper()
	return b.run(script, true, wanted)
}

// refuses runs a script that must fail and print these words.
func (b box) refuses(script string, wanted ...string) {
	b.T.Helper()
	b.run(script, false, wanted)
}

func (b box) write(name, content string) {
	b.T.Helper()
	b.Must(b.Desk.Write(name, strings.NewReader(content), 0o644))
}

func TestTheSkillsOwnExamplesEndInAPicture(t *testing.T) {
	b := start(t, "", "gnuplot", "chromium", "pdftoppm", "Xvfb", "xdotool", "import", "xcalc")
	example := regexp.MustCompile("(?s)```bash\n(.*?)```")
	for n, skill := range []string{"make-a-chart", "make-a-document", "use-a-desktop-program"} {
		b.prints(example.FindStringSubmatch(b.prints("mull skill show " + skill))[1])
		seen := 0
		for _, e := range b.Events(event.Observation) {
			if e.Origin == look.Origin {
				seen++
			}
		}
		if seen != n+1 {
			t.Fatalf("after %s, %d pictures were shown", skill, seen)
		}
	}
	b.prints("read report.pdf", "North leads by 26%.")
	const screen = "/mind/skills/use-a-desktop-program/screen"
	b.prints(screen+" xdotool search --name . getwindowname %@", "xcalc")
	box{b.World, "j9"}.refuses(screen+" shot", "you have no screen")
}

func TestAddingASkillWarnsOfWhatTheSandboxLacks(t *testing.T) {
	b := start(t, "")
	b.write("tea/skill.md", `---
name: tea
description: Brews.
compatibility: Needs a kettle.
metadata: {"author": "sam", "other": {"os": ["darwin"], "requires": {"bins": ["bash", "kettle; echo"], "anyBins": ["pot", "sh"], "env": ["TEA_KEY", "HOME"]}}}
---
Run {baseDir}/brew.`)
	said := b.prints("mull skill add tea; cat /mind/skills/tea/SKILL.md | tail -n 1",
		"needs kettle; echo, which the sandbox lacks", "needs TEA_KEY set", "is for darwin", "Needs a kettle.", "Run /mind/skills/tea/brew.")
	if strings.Contains(said, "pot") {
		t.Errorf("sh would do: %s", said)
	}
}
