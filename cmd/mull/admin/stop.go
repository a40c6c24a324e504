package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/cmd/mull/admin/autostart"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/cli/call"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/home"
)

// restartSignal makes the daemon end, and then run its program again in the same process.
// It so keeps its terminal, its environment and whatever supervises it.
const restartSignal = syscall.SIGUSR1

const (
	lookEvery = 50 * time.Millisecond
	// stopTimeout bounds the wait for a daemon to end, and startTimeout the wait for one to take its lock.
	stopTimeout  = 3 * time.Minute
	startTimeout = 15 * time.Second
	// answerTimeout bounds the wait for a daemon to take the request, which a frozen one never does.
	answerTimeout = time.Minute
)

type stopper struct{ *cli.Call }

// StopCommand returns `mull stop`.
func StopCommand(base *cli.Call) *cobra.Command {
	c := stopper{base}
	cmd := c.Command("stop", "Stop the agent, and wait until it has", cobra.NoArgs, c.stop)
	cmd.AddCommand(c.signalCommand(syscall.SIGTERM))
	return cli.Local(cmd)
}

// RestartCommand returns `mull restart`.
func RestartCommand(base *cli.Call) *cobra.Command {
	c := stopper{base}
	cmd := c.Command("restart", "Start the agent afresh, from the program as it is now", cobra.NoArgs, c.restart)
	cmd.AddCommand(c.signalCommand(restartSignal))
	return cli.Local(cmd)
}

// signalCommand has the daemon signal itself. Its process id would mean another process outside its container.
func (c stopper) signalCommand(signal syscall.Signal) *cobra.Command {
	cmd := c.Command("inside", "The kernel's half", cobra.NoArgs, func(context.Context, []string) error {
		if !c.Kernel.Running() {
			return nil // it has ended meanwhile
		}
		return syscall.Kill(os.Getpid(), signal)
	})
	cmd.Hidden = true
	return cmd
}

func (c stopper) stop(ctx context.Context, _ []string) error {
	dir, err := c.ExistingHome()
	if err != nil {
		return err
	}
	wasRunning := isRunning(dir)
	unit, managed := c.installedUnit()
	if managed {
		// Even with no daemon, since the manager may be about to start one.
		if err := unit.Stop(ctx); err != nil {
			return err
		}
	}
	if err := c.endDaemon(ctx, dir); err != nil {
		return err
	}
	switch {
	case managed:
		c.Note("Stopped until `mull restart`, or until the machine starts. `mull autostart off` prevents that.")
	case wasRunning:
		c.Note("Stopped.")
	default:
		c.Note("mull is not running.")
	}
	return nil
}

func (c stopper) endDaemon(ctx context.Context, dir home.Home) error {
	if !isRunning(dir) {
		return nil
	}
	if err := c.signal(ctx, "stop"); err != nil {
		return err
	}
	for began := time.Now(); isRunning(dir); {
		if time.Since(began) > stopTimeout {
			return fmt.Errorf("mull was told to stop, and still runs after %s; it is safe to kill", stopTimeout)
		}
		if !clock.Wait(ctx, clock.System{}, lookEvery, nil) {
			return ctx.Err()
		}
	}
	return nil
}

func (c stopper) signal(ctx context.Context, command string) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	err := c.Invoke(ctx, "", io.Discard, command, "inside")
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the running mull has not answered in %s; it is safe to kill", answerTimeout)
	}
	if err != nil && !errors.Is(err, call.ErrInterrupted) {
		return fmt.Errorf("the running mull did not take the request (%w); if it is an older one, end it with Ctrl-C", err)
	}
	return nil
}

func (c stopper) restart(ctx context.Context, _ []string) error {
	dir, err := c.ExistingHome()
	if err != nil {
		return err
	}
	if _, err := config.Load(string(dir)); err != nil {
		return fmt.Errorf("nothing was restarted, since mull would not start again: %w", err)
	}
	running := isRunning(dir)
	before := lastStart(dir)
	done := "Restarted."
	switch unit, managed := c.installedUnit(); {
	case managed:
		// The daemon that runs may be one that was started by hand.
		if err = unit.Stop(ctx); err == nil {
			err = c.endDaemon(ctx, dir)
		}
		if err == nil {
			err = unit.Start(ctx)
		}
	case running:
		err = c.signal(ctx, "restart")
	default:
		err = startDetached(dir)
		done = "It was not running, and now runs in the background. `mull autostart on` would outlast a reboot."
	}
	if err != nil {
		return err
	}
	return c.Did(awaitStart(ctx, dir, before), done)
}

// installedUnit returns the home's service, if it has one. Root may have installed it for this user.
func (c stopper) installedUnit() (autostart.Unit, bool) {
	for _, system := range []bool{false, true} {
		// A home whose owner cannot be looked up, as in a container, cannot have been given one.
		if unit, err := (&autostarter{Call: c.Call, system: system}).unit(); err == nil && unit.Installed() {
			return unit, true
		}
	}
	return autostart.Unit{}, false
}

func startDetached(dir home.Home) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(dir.Path("daemon.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	cmd := exec.Command(program, "run", "--quiet", "--home", string(dir))
	cmd.Stderr = log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return errors.Join(cmd.Start(), log.Close())
}

// awaitStart waits for a daemon to note its start, for as long as one holds the lock.
func awaitStart(ctx context.Context, dir home.Home, before string) error {
	for deadline := time.Now().Add(startTimeout); lastStart(dir) == before; {
		// The lock is tried seldom, since a daemon that finds it taken gives up.
		if time.Now().After(deadline) {
			if !isRunning(dir) {
				return errors.New("mull did not start; `mull run` shows why")
			}
			deadline = time.Now().Add(startTimeout)
		}
		if !clock.Wait(ctx, clock.System{}, lookEvery, nil) {
			return ctx.Err()
		}
	}
	return nil
}

func isRunning(dir home.Home) bool {
	held, err := dir.Lock(home.Daemon)
	if err == nil {
		_ = held.Close() // nothing was written
	}
	return err != nil
}

// noteStart gives the daemon's lock file a new time, which takes no space on a full disk.
func noteStart(dir home.Home) error {
	return os.Chtimes(dir.Path(home.Daemon), time.Time{}, time.Now())
}

func lastStart(dir home.Home) string {
	info, err := os.Stat(dir.Path(home.Daemon))
	if err != nil {
		return ""
	}
	return info.ModTime().String()
}

// runAgain replaces this process with mull's program as it now is on disk.
func runAgain() error {
	program, err := os.Executable()
	if err == nil {
		err = syscall.Exec(program, os.Args, os.Environ())
	}
	return fmt.Errorf("mull has stopped, and cannot start itself again: %w", err)
}
