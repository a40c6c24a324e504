package sandbox

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/cli/call"
)

type commands struct {
	*cli.Call
	box Sandbox
}

// Commands returns `mull sandbox`, with the commands below it.
func Commands(call *cli.Call, box Sandbox) *cobra.Command {
	c := commands{call, box}
	install := c.Command("install PACKAGE...", "Add Debian packages, and keep them across restarts",
		cobra.MinimumNArgs(1), c.install)
	shell := c.Command("shell", "Open a shell in the sandbox, as the agent sees it", cobra.NoArgs, c.shell)
	reset := c.Command("reset", "Start the sandbox afresh; the mind and the desk stay", cobra.NoArgs, c.reset)
	return cli.Parent("sandbox", "Look into or change where blocks run",
		cli.ForAgent(install), cli.Local(shell), reset, c.attachCommand())
}

func (c commands) install(ctx context.Context, packages []string) error {
	err := c.box.Install(ctx, packages, c.Stderr)
	return c.Did(err, "Installed "+strings.Join(packages, ", ")+". The next block can use it.")
}

func (c commands) reset(ctx context.Context, _ []string) error {
	return c.Did(c.box.Reset(ctx), "The sandbox's processes, added packages and home folder are gone.")
}

// shell puts the terminal in raw mode, which only the process that was started can do.
// The shell itself runs in the process that holds the home, as `sandbox attach`.
func (c commands) shell(ctx context.Context, _ []string) error {
	const stdin, stdout = 0, 1
	attach := func(flags ...string) error {
		r := c.Request
		r.Args = append([]string{"sandbox", "attach"}, flags...)
		return c.Forward(ctx, call.Local(r, c.Stdin, c.Stdout, c.Stderr))
	}
	cols, rows, err := term.GetSize(stdout)
	if err != nil || !c.StdinTerminal {
		return attach()
	}
	saved, err := term.MakeRaw(stdin)
	if err != nil {
		return err
	}
	err = attach("--rows", strconv.Itoa(rows), "--cols", strconv.Itoa(cols), "--term", c.Getenv("TERM"))
	return errors.Join(err, term.Restore(stdin, saved))
}

func (c commands) attachCommand() *cobra.Command {
	var o ShellOptions
	cmd := c.Command("attach", "The kernel's half of shell", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return cli.AsStatus(c.box.Shell(ctx, c.Stdin, c.Stdout, o))
	})
	cmd.Hidden = true
	cmd.Flags().IntVar(&o.Rows, "rows", 0, "the terminal's height")
	cmd.Flags().IntVar(&o.Cols, "cols", 0, "the terminal's width")
	cmd.Flags().StringVar(&o.Term, "term", "", "the terminal's type")
	return cmd
}
