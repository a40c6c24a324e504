package admin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mull-agent/mull/cmd/mull/admin/autostart"
	"github.com/mull-agent/mull/internal/cli"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/kernel"
)

// autostarter serves `mull autostart`. Its fields are the flags.
type autostarter struct {
	*cli.Call
	system, printOnly, follow bool
}

// AutostartCommand returns `mull autostart`.
func AutostartCommand(call *cli.Call) *cobra.Command {
	c := &autostarter{Call: call}
	on := c.command("on", "Start the agent now, and whenever this machine does", c.turnOn)
	on.Flags().BoolVar(&c.printOnly, "print", false, "only print the unit")
	logs := c.command("logs", "Show the daemon's problems", func(ctx context.Context, unit autostart.Unit) error {
		return unit.Logs(ctx, c.follow)
	})
	logs.Flags().BoolVarP(&c.follow, "follow", "f", false, "keep printing")
	off := c.command("off", "Stop the agent, and no longer start it",
		func(ctx context.Context, unit autostart.Unit) error { return c.Did(unit.Off(ctx), "Autostart is off.") })
	status := c.command("status", "Show what the service manager says of it",
		func(ctx context.Context, unit autostart.Unit) error { return unit.Status(ctx) })
	return cli.Parent("autostart", "Keep the agent running, with systemd or launchd", on, logs, off, status)
}

func (c *autostarter) command(use, short string, run func(context.Context, autostart.Unit) error) *cobra.Command {
	cmd := c.Command(use, short, cobra.NoArgs, func(ctx context.Context, _ []string) error {
		unit, err := c.unit()
		if err != nil {
			return err
		}
		if use != "on" && !unit.Installed() {
			return errors.New("autostart is off for this home; `mull autostart on` turns it on")
		}
		return run(ctx, unit)
	})
	cmd.Flags().BoolVar(&c.system, "system", false,
		"a systemd unit of the machine rather than of this user (the default for root)")
	return cli.Local(cmd)
}

// unit describes the home's service. It runs as whoever owns the home, even under sudo.
func (c *autostarter) unit() (autostart.Unit, error) {
	h, err := c.ExistingHome()
	if err != nil {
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
	u := autostart.Unit{
		Manager: autostart.SystemdUser, Home: h, Run: c.runProgram,
		User: owner.Username, UID: owner.Uid, UserHome: owner.HomeDir,
	}
	if runtime.GOOS == "darwin" {
		u.Manager = autostart.Launchd
	} else if c.system || os.Getuid() == 0 {
		u.Manager = autostart.SystemdSystem
	}
	u.Environment = c.environment(
		"PATH", "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "KUBECONFIG", "SLURM_CONF",
		"http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
	)
	u.Program, err = os.Executable()
	return u, err
}

// environment returns those of the named variables that are set, as NAME=value.
func (c *autostarter) environment(names ...string) (set []string) {
	for _, name := range names {
		if value := c.Getenv(name); value != "" {
			set = append(set, name+"="+value)
		}
	}
	return set
}

func (c *autostarter) runProgram(ctx context.Context, argv ...string) error {
	code, err := c.Run(ctx, argv...)
	if err == nil && code != 0 {
		err = fmt.Errorf("`%s` ended with exit %d", strings.Join(argv, " "), code)
	}
	return err
}

func (c *autostarter) turnOn(ctx context.Context, unit autostart.Unit) error {
	cfg, err := config.Load(string(unit.Home))
	if err == nil {
		unit.Environment = append(unit.Environment, c.environment(workerVariables(cfg)...)...)
	}
	if c.printOnly {
		return c.Printf("%s", strings.TrimSpace(unit.Text())) // even for a config that is not finished
	}
	if err != nil {
		return err
	}
	inFile, err := config.LoadSecrets(string(unit.Home), func(string) string { return "" })
	if err != nil {
		return err
	}
	for _, name := range kernel.SecretNames(cfg) {
		if inFile.Get(name) == "" && c.Getenv(name) != "" {
			return fmt.Errorf("%s is only in this shell's environment, which the service will not have; "+
				"add it to %s", name, unit.Home.Path("secrets.env"))
		}
	}
	if conn, err := unit.Home.Dial(ctx); err == nil {
		_ = conn.Close() // nothing was sent
		if !unit.Installed() {
			return errors.New("mull is already running in this home; end it with `mull stop` first")
		}
	}
	if err := unit.On(ctx); err != nil {
		return err
	}
	c.Note("%s now runs under %s, as %s.", cfg.Name, unit.Manager, unit.Name())
	if unit.Manager == autostart.SystemdUser {
		c.Note("To keep it running while you are logged out, run `loginctl enable-linger` once.")
	}
	return nil
}

// workerVariables names what the owner wants passed on to workers. A key of mull's never is.
func workerVariables(cfg *config.Config) (names []string) {
	for _, w := range cfg.Workers {
		names = append(names, w.Variables...)
	}
	secret := kernel.SecretNames(cfg)
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(secret, name) })
}
