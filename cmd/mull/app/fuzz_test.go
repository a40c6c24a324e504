package app_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/sandbox"
)

// awkward are the values on which commands tend to break.
func awkward() []string {
	return []string{
		"", " ", "0", "-1", "1", "2", "3", "9223372036854775807", "-9223372036854775808", "1e308", "NaN", "Inf",
		"9999-12-31 23:59", "9998-12-31 23:59", "0001-01-01", "0000-00-00", "23:59", "1ns", "1m", "-1h", "2562047h", "99999999d",
		"* * * * *", "0 0 30 2 *", "1-9999999999", "5-2", "event:1", "event:0", "event:-1", "file::", "commit::",
		"owner", "kim", "mind", "job", "t1", "j1", "s1", "c1", ".", "..", "a/b", "*", "[", `"`, "%s%n", "\xff\xfe", "\n",
		"Pacific/Kiritimati", "日本語", strings.Repeat("(", 5000), strings.Repeat("long ", 8000),
	}
}

// FuzzTheDaemonOutlivesTheAgentsCommands has the agent run its commands with awkward values, one of which is free.
func FuzzTheDaemonOutlivesTheAgentsCommands(f *testing.F) {
	for seed := range uint64(4) {
		f.Add(seed, "some words")
	}
	f.Fuzz(func(t *testing.T, seed uint64, free string) {
		const tables = longRests + "[sandbox]\nnetwork = 'none'\n"
		apptest.Run(t, tables, func(t *testing.T, w *apptest.World) {
			writeUnder(w, "config.toml", strings.Replace(w.ReadFile("config.toml"), "UTC", "America/New_York", 1))
			w.Options.Sandbox = func(spec sandbox.Spec, host sandbox.Host) sandbox.Sandbox {
				return inertBox{apptest.NewShell(spec, host)}
			}
			w.Start().Send("kim", "hello")
			dice, values := rand.New(rand.NewPCG(seed, 0)), append(awkward(), free, free, free)
			commands := agentsCommands(w)
			for range 400 {
				args := commandLine(commands[dice.IntN(len(commands))], dice, values)
				if said := runBriefly(w, args); strings.Contains(said, "a bug in mull") {
					t.Fatalf("mull %.80q: %s", args, said)
				}
			}
			w.Pass(time.Hour)
			seq := w.Start().Send(event.Owner, "still there?")
			if w.Pass(time.Minute); len(w.Answers(seq)) != 1 {
				t.Errorf("the mind does not answer:\n%s", w.Owner("status").Stdout)
			}
			if logged := strings.Join(w.Logged(), "\n"); strings.Contains(logged, "a bug in mull") {
				t.Error(logged)
			}
		})
	})
}

func agentsCommands(w *apptest.World) (open []*cobra.Command) {
	c := &cli.Call{Call: call.Local(call.Request{}, nil, nil, nil), Kernel: w.Kernel}
	for all := c.Tree(w.App.Commands(c)).Commands(); len(all) > 0; all = all[1:] {
		if all = append(all, all[0].Commands()...); all[0].Annotations[cli.AgentMark] != "" {
			open = append(open, all[0])
		}
	}
	return open
}

// commandLine gives a command a few of its flags, and as many arguments as it takes.
func commandLine(cmd *cobra.Command, dice *rand.Rand, values []string) []string {
	pick := func() string { return values[dice.IntN(len(values))] }
	line := strings.Fields(cmd.CommandPath())[1:]
	for usage := range strings.Lines(cmd.Flags().FlagUsages()) {
		_, rest, _ := strings.Cut(usage, "--")
		name, _, _ := strings.Cut(rest, " ")
		switch flag := cmd.Flags().Lookup(name); {
		case flag == nil:
		case name == "evidence" && dice.IntN(4) > 0: // most uses need it, and would otherwise get no further
			line = append(line, "--evidence=1")
		case dice.IntN(4) > 0:
		case flag.NoOptDefVal != "":
			line = append(line, "--"+name)
		default:
			line = append(line, "--"+name+"="+pick())
		}
	}
	args := []string{pick(), pick(), pick()}[:dice.IntN(4)]
	for cmd.ValidateArgs(args) != nil && len(args) > 0 {
		args = args[1:]
	}
	return append(append(line, "--"), args...)
}

// runBriefly returns a command's stderr, and hangs up on one that waits.
func runBriefly(w *apptest.World, args []string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	near, far := net.Pipe()
	go cli.Serve(ctx, w.App, far, false)
	var stderr strings.Builder
	c := call.Local(call.Request{Args: args}, strings.NewReader("some input"), io.Discard, &stderr)
	c.Side = emptySide{}
	if _, err := call.Forward(ctx, near, c); ctx.Err() == nil && err != nil {
		return err.Error()
	}
	return stderr.String()
}

// inertBox and emptySide keep what the fuzzer makes up from being run, opened or fetched.
type inertBox struct{ sandbox.Sandbox }

func (inertBox) Run(context.Context, sandbox.Command) (sandbox.Result, error) {
	return sandbox.Result{}, nil
}

type emptySide struct{}

func (emptySide) Open(context.Context, string) (io.ReadCloser, error) {
	return nil, errors.ErrUnsupported
}

func (emptySide) Output(context.Context, ...string) (io.ReadCloser, error) {
	return nil, errors.ErrUnsupported
}

func (emptySide) Run(context.Context, ...string) (int, error) { return 0, errors.ErrUnsupported }
