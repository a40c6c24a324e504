package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/cmd/mull/admin/autostart"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/kernel"
)

func (a *app) autostartCommand() *cobra.Command {
	var system, printOnly, follow bool
	command := func(use, short string, run func(context.Context, autostart.Unit) error) *cobra.Command {
		cmd := local(a.command(use, short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
			unit, err := a.unit(system)
			if err != nil {
				return err
			}
			if use != "on" && !unit.Installed() {
				return errors.New("autostart is off for this home; `mull autostart on` turns it on")
			}
			return run(ctx, unit)
		}))
		cmd.Flags().BoolVar(&system, "system", false, "a systemd unit of the machine rather than of this user (the default for root)")
		return cmd
	}
	on := command("on", "Start the agent now, and whenever this machine does", func(ctx context.Context, unit autostart.Unit) error {
		if printOnly {
			return a.printf("%s", strings.TrimSpace(unit.Text()))
		}
		return a.autostartOn(ctx, unit)
	})
	on.Flags().BoolVar(&printOnly, "print", false, "only print the unit")
	logs := command("logs", "Show the daemon's problems", func(ctx context.Context, unit autostart.Unit) error { return unit.Logs(ctx, follow) })
	logs.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing")
	return parent("autostart", "Keep the agent running, with systemd or launchd", on, logs,
		command("off", "Stop the agent, and no longer start it", func(ctx context.Context, unit autostart.Unit) error { return a.did(unit.Off(ctx), "Autostart is off.") }),
		command("status", "Show what the service manager says of it", func(ctx context.Context, unit autostart.Unit) error { return unit.Status(ctx) }))
}

// unit describes the home's service. It runs as whoever owns the home, even under sudo.
func (a *app) unit(system bool) (autostart.Unit, error) {
	h, err := a.home()
	if err != nil {
		return autostart.Unit{}, err
	}
	if err := exists(h); err != nil {
		return autostart.Unit{}, err
	}
	info, err := os.Stat(string(h))
	if err != nil {
		return autostart.Unit{}, err
	}
	owner, err := user.LookupId(strconv.Itoa(int(info.Sys().(*syscall.Stat_t).Uid)))
	if err != nil {
		return autostart.Unit{}, fmt.Errorf("finding the home's owner: %w", err)
	}
	u := autostart.Unit{Manager: autostart.SystemdUser, Home: h, User: owner.Username, UID: owner.Uid, UserHome: owner.HomeDir, Run: a.runProgram}
	if runtime.GOOS == "darwin" {
		u.Manager = autostart.Launchd
	} else if system || os.Getuid() == 0 {
		u.Manager = autostart.SystemdSystem
	}
	for _, name := range []string{"PATH", "DOCKER_HOST", "DOCKER_CONTEXT"} {
		if value := a.opts.Getenv(name); value != "" {
			u.Environment = append(u.Environment, name+"="+value)
		}
	}
	u.Program, err = os.Executable()
	return u, err
}

func (a *app) runProgram(ctx context.Context, argv ...string) error {
	code, err := a.Run(ctx, argv...)
	if err == nil && code != 0 {
		err = fmt.Errorf("`%s` ended with exit %d", strings.Join(argv, " "), code)
	}
	return err
}

func (a *app) autostartOn(ctx context.Context, unit autostart.Unit) error {
	cfg, err := config.Load(string(unit.Home))
	if err != nil {
		return err
	}
	inFile, err := config.LoadSecrets(string(unit.Home), func(string) string { return "" })
	if err != nil {
		return err
	}
	for _, name := range kernel.SecretNames(cfg) {
		if inFile.Get(name) == "" && a.opts.Getenv(name) != "" {
			return fmt.Errorf("%s is only in this shell's environment, which the service will not have; add it to %s", name, unit.Home.Path("secrets.env"))
		}
	}
	if conn, err := unit.Home.Dial(ctx); err == nil && !unit.Installed() {
		return errors.Join(errors.New("mull is already running in this home; stop it first"), conn.Close())
	} else if err == nil {
		_ = conn.Close() // nothing was sent
	}
	if err := unit.On(ctx); err != nil {
		return err
	}
	a.note("%s now runs under %s, as %s.", cfg.Name, unit.Manager, unit.Name())
	if unit.Manager == autostart.SystemdUser {
		a.note("To keep it running while you are logged out, run `loginctl enable-linger` once.")
	}
	return nil
}
