package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/sandbox"
)

func (a *app) sandboxCommand() *cobra.Command {
	install := a.command("install PACKAGE...", "Add Debian packages, and keep them across restarts", cobra.MinimumNArgs(1),
		func(ctx context.Context, packages []string) error {
			if err := a.k.Box.Install(ctx, packages, a.Stderr); err != nil {
				return err
			}
			a.note("Installed %s. The next block can use it.", strings.Join(packages, ", "))
			return nil
		})
	reset := a.command("reset", "Start the sandbox afresh; the mind and the desk stay", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if err := a.k.Box.Reset(ctx); err != nil {
			return err
		}
		a.note("The sandbox's processes, added packages and home folder are gone.")
		return nil
	})
	shell := a.command("shell", "Open a shell in the sandbox, as the agent sees it", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return a.shell(ctx)
	})
	return parent("sandbox", "Look into or change where blocks run", forAgent(install), local(shell), reset, a.attachCommand())
}

// shell sees to the terminal, which only this process can, while the kernel runs the shell.
func (a *app) shell(ctx context.Context) (err error) {
	r := a.Request
	r.Args = []string{"sandbox", "attach"}
	if cols, rows, err := term.GetSize(1); err == nil && a.StdinTerminal {
		r.Args = append(r.Args, "--rows", number(int64(rows)), "--cols", number(int64(cols)), "--term", a.opts.Getenv("TERM"))
		saved, err := term.MakeRaw(0)
		if err != nil {
			return err
		}
		return errors.Join(a.reach(ctx, call.Local(r, a.Stdin, a.Stdout, a.Stderr)), term.Restore(0, saved))
	}
	return a.reach(ctx, call.Local(r, a.Stdin, a.Stdout, a.Stderr))
}

func (a *app) attachCommand() *cobra.Command {
	var o sandbox.ShellOptions
	cmd := a.command("attach", "The kernel's half of shell", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		return asStatus(a.k.Box.Shell(ctx, a.Stdin, a.Stdout, o))
	})
	cmd.Hidden = true
	cmd.Flags().IntVar(&o.Rows, "rows", 0, "the terminal's height")
	cmd.Flags().IntVar(&o.Cols, "cols", 0, "the terminal's width")
	cmd.Flags().StringVar(&o.Term, "term", "", "the terminal's type")
	return cmd
}
