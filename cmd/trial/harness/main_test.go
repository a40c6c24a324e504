package main

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/sandbox/sandboxtest"
)

// asProgram makes the test binary act as the harness.
const asProgram = "MULL_TEST_AS_HARNESS"

func TestMain(m *testing.M) {
	sandboxtest.Guest()
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

func TestTheShortestListTakesAMessageThroughABlockToItsAnswer(t *testing.T) {
	sandboxtest.Need(t, "docker")
	server := modeltest.NewServer(func(r modeltest.Request) modeltest.Reply {
		switch {
		case len(r.Open) == 0:
			return modeltest.Reply{Text: "Nothing to do."}
		case strings.Contains(r.Text, "42 in /desk"):
			return modeltest.Reply{Text: "<say>The block printed 42.</say>"}
		}
		return modeltest.Reply{Text: "```bash\ntest -e /.dockerenv && echo \"$((6 * 7)) in $PWD\"\n```"}
	})
	defer server.Close()
	dir := t.TempDir()
	if err := config.Create(dir, "name = 'ada'\n"+server.TOML()+"[sandbox]\nkind = 'docker'\nimage = 'host'\n"); err != nil {
		t.Fatal(err)
	}
	program := func(ctx context.Context, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, os.Args[0], append([]string{"--home", dir}, args...)...)
		cmd.Env = append(os.Environ(), asProgram+"=1")
		return cmd
	}

	daemon := program(context.Background(), "run")
	stderr, err := daemon.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := daemon.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := errors.Join(daemon.Process.Signal(syscall.SIGTERM), daemon.Wait()); err != nil {
			t.Error(err)
		}
	}()
	if line, err := bufio.NewReader(stderr).ReadString('\n'); line != "awake\n" {
		t.Fatalf("it began with %q: %v", line, err)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	answer, err := program(ctx, "send", "--wait", "What is six times seven?").CombinedOutput()
	if err != nil || string(answer) != "The block printed 42.\n" {
		t.Errorf("the answer was %q: %v", answer, err)
	}
}
