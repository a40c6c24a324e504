package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mull-agent/mull/cmd/trial"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/sandbox/sandboxtest"
)

func TestMain(m *testing.M) {
	// A sandbox starts this binary under a name of its own.
	sandboxtest.Guest()
	testscript.Main(m, map[string]func(){"mull": main, "mull-then": mainThen})
}

func TestStories(t *testing.T) { stories(t, "testdata", "local") }

func TestStoriesInDocker(t *testing.T) { stories(t, "testdata/docker", "docker") }

// stories gives each script a home, and a model that echoes, or runs what follows "run: ".
func stories(t *testing.T, dir, kind string) {
	sandboxtest.Need(t, kind)
	testscript.Run(t, testscript.Params{
		Dir: dir, RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "eventually": eventually, "replace": replace, "terminal": terminal, "fill": fill,
		},
		Setup: func(env *testscript.Env) error {
			server := modeltest.NewServer(obliging)
			env.Defer(server.Close)
			home := filepath.Join(env.WorkDir, "home")
			env.Setenv("MULL_HOME", home)
			env.Setenv("DOCKER_HOST", os.Getenv("DOCKER_HOST"))
			env.Setenv("MODEL_URL", server.URL)
			config := fmt.Sprintf("name = \"ada\"\ntimezone = \"UTC\"\n%s[sandbox]\nkind = %q\nimage = \"host\"\n", server.TOML(), kind)
			return errors.Join(os.MkdirAll(home, 0o700), os.WriteFile(filepath.Join(home, "config.toml"), []byte(config), 0o600))
		},
	})
}

func obliging(r modeltest.Request) modeltest.Reply {
	reply := modeltest.Echo(r)
	for _, id := range r.Open {
		if command, ok := strings.CutPrefix(r.Inbox[id], "run: "); ok {
			reply.Text += "\n" + modeltest.Block(command)
		}
	}
	return reply
}

// exits STATUS COMMAND... expects that exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || fmt.Sprint(exit.ExitCode()) != args[0] {
		ts.Fatalf("want exit status %s, got %v", args[0], err)
	}
}

// eventually TEXT COMMAND... runs a command until it prints the text.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(trial.Until(context.Background(), args[0], func() bool {
		time.Sleep(20 * time.Millisecond)
		return ts.Exec(args[1], args[2:]...) == nil && strings.Contains(ts.ReadFile("stdout"), args[0])
	}))
}

// replace FILE OLD NEW changes the first OLD in a file.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	content := ts.ReadFile(args[0])
	if !strings.Contains(content, args[1]) {
		ts.Fatalf("%s has no %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(content, args[1], args[2], 1)), 0o600))
}

// fill FILE COUNT TEXT writes a file that repeats text, which may hold Go's escapes.
func fill(ts *testscript.TestScript, _ bool, args []string) {
	var count int
	var text string
	_, err := fmt.Sscanf(args[1]+` "`+args[2]+`"`, "%d %q", &count, &text)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), bytes.Repeat([]byte(text), count), 0o600))
}

// terminal COMMAND... runs a command on a terminal, whose screen becomes stdout.
func terminal(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = []string{"TERM=xterm", "MULL_HOME=" + ts.Getenv("MULL_HOME"), "NO_COLOR=" + ts.Getenv("NO_COLOR")}
	screen, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	ts.Check(err)
	if _, err = io.Copy(ts.Stdout(), screen); errors.Is(err, syscall.EIO) {
		err = nil // how Linux ends a terminal
	}
	ts.Check(errors.Join(err, cmd.Wait(), screen.Close()))
}
