// Package autostart has the machine's service manager keep one home's daemon running.
//
// Each home has a unit of its own, which holds none of its keys.
package autostart

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/home"
)

// Manager is a kind of service manager.
type Manager string

// The service managers.
const (
	SystemdUser   Manager = "systemd (user)"
	SystemdSystem Manager = "systemd (system)"
	Launchd       Manager = "launchd"
)

// Unit is one home's daemon, as a service.
type Unit struct {
	Manager Manager
	Home    home.Home
	// Program is mull's path, and Environment what else the daemon needs, as NAME=value.
	Program     string
	Environment []string
	// User runs the daemon, and UID is their id. UserHome is where their own units go.
	User, UID, UserHome string
	// Run runs the service manager's own commands.
	Run func(ctx context.Context, argv ...string) error
}

// Name tells this home's unit from those of others.
func (u Unit) Name() string {
	if u.Manager == Launchd {
		return "mull." + u.Home.ID()[:8]
	}
	return "mull-" + u.Home.ID()[:8] + ".service"
}

// Path is the unit's file.
func (u Unit) Path() string {
	switch u.Manager {
	case Launchd:
		return filepath.Join(u.UserHome, "Library/LaunchAgents", u.Name()+".plist")
	case SystemdUser:
		return filepath.Join(u.UserHome, ".config/systemd/user", u.Name())
	}
	return "/etc/systemd/system/" + u.Name()
}

// Text is the content of the unit's file.
func (u Unit) Text() string {
	argv := []string{u.Program, "run", "--quiet", "--home", string(u.Home)}
	if u.Manager == Launchd {
		return u.plist(argv)
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "\n", `\n`)
	var start, settings string
	for i, word := range argv {
		word = quote.Replace(word)
		if i > 0 {
			word = strings.ReplaceAll(word, "$", "$$")
		}
		start += ` "` + word + `"`
	}
	for _, variable := range u.Environment {
		settings += `Environment="` + quote.Replace(variable) + "\"\n"
	}
	after := "After=docker.service podman.socket\n" // a user's own rootless engine
	target := "default.target"
	if u.Manager == SystemdSystem {
		after = "Wants=network-online.target\nAfter=network-online.target docker.service podman.socket\n"
		target = "multi-user.target"
		settings += "User=" + u.User + "\n"
	}
	return fmt.Sprintf(`[Unit]
Description=mull, an always-on agent
%sStartLimitIntervalSec=0

[Service]
Type=notify
ExecStart=%s
%sRestart=always
RestartSec=10
# Rebuilding a large index takes minutes.
TimeoutStartSec=30min
WatchdogSec=5min
KillMode=mixed

[Install]
WantedBy=%s
`, after, start[1:], settings, target)
}

func (u Unit) plist(argv []string) string {
	element := func(tag, text string) string {
		var escaped strings.Builder
		_ = xml.EscapeText(&escaped, []byte(text)) // a Builder does not fail
		return "<" + tag + ">" + escaped.String() + "</" + tag + ">"
	}
	var words, variables string
	for _, word := range argv {
		words += element("string", word)
	}
	for _, variable := range u.Environment {
		name, value, _ := strings.Cut(variable, "=")
		variables += element("key", name) + element("string", value)
	}
	return fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key>%s
  <key>ProgramArguments</key><array>%s</array>
  <key>EnvironmentVariables</key><dict>%s</dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
  <key>ThrottleInterval</key><integer>30</integer>
  <key>StandardErrorPath</key>%s
</dict>
</plist>
`, element("string", u.Name()), words, variables, element("string", u.log()))
}

func (u Unit) log() string { return u.Home.Path("daemon.log") }

func (u Unit) launchdTarget() string { return "gui/" + u.UID + "/" + u.Name() }

func (u Unit) systemctl(args ...string) []string {
	if u.Manager == SystemdUser {
		args = append([]string{"--user"}, args...)
	}
	return append([]string{"systemctl"}, args...)
}

// Installed reports whether the unit's file is there.
func (u Unit) Installed() bool {
	_, err := os.Stat(u.Path())
	return err == nil
}

// On installs the unit and starts it, or restarts it with this build.
func (u Unit) On(ctx context.Context) error {
	wasInstalled := u.Installed()
	mode := fs.FileMode(0o644)
	if strings.Contains(strings.Join(u.Environment, ""), "@") {
		mode = 0o600 // a proxy's address may hold its password
	}
	err := os.MkdirAll(filepath.Dir(u.Path()), 0o755)
	if err == nil {
		err = files.Write(u.Path(), []byte(u.Text()), mode)
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; a system unit needs sudo, with --home", err)
	} else if err != nil {
		return err
	}
	if u.Manager != Launchd {
		return u.each(ctx,
			u.systemctl("daemon-reload"), u.systemctl("enable", u.Name()), u.systemctl("restart", u.Name()))
	}
	if wasInstalled {
		u.bootOut(ctx)
	}
	return u.Start(ctx)
}

// Stop ends the daemon, and keeps the manager from starting it again until Start or the next boot.
func (u Unit) Stop(ctx context.Context) error {
	if u.Manager == Launchd {
		u.bootOut(ctx)
		return nil
	}
	err := u.each(ctx, u.systemctl("stop", u.Name()))
	if err != nil && u.Manager == SystemdSystem {
		return fmt.Errorf("%w; a system unit needs sudo, with --home", err)
	}
	return err
}

// bootOut unloads a launchd agent. That fails if it was not loaded, which is as good.
func (u Unit) bootOut(ctx context.Context) { _ = u.Run(ctx, "launchctl", "bootout", u.launchdTarget()) }

// Start starts the daemon of a unit that is installed.
func (u Unit) Start(ctx context.Context) error {
	if u.Manager != Launchd {
		return u.each(ctx, u.systemctl("start", u.Name()))
	}
	// launchd refuses for some seconds after a bootout.
	const attempts, pause = 15, 2 * time.Second
	for n := 1; ; n++ {
		err := u.Run(ctx, "launchctl", "bootstrap", "gui/"+u.UID, u.Path())
		if err == nil || n == attempts || !clock.Wait(ctx, clock.System{}, pause, nil) {
			return err
		}
	}
}

// Off stops the daemon and removes its unit. The file goes even if the manager fails.
func (u Unit) Off(ctx context.Context) error {
	if u.Manager == Launchd {
		u.bootOut(ctx)
		return os.Remove(u.Path())
	}
	disableErr := u.each(ctx, u.systemctl("disable", "--now", u.Name()))
	removeErr := os.Remove(u.Path())
	reloadErr := u.each(ctx, u.systemctl("daemon-reload"))
	return errors.Join(disableErr, removeErr, reloadErr)
}

// Status has the manager describe the unit. It fails if the daemon is not running.
func (u Unit) Status(ctx context.Context) error {
	if u.Manager == Launchd {
		return u.Run(ctx, "launchctl", "print", u.launchdTarget())
	}
	return u.each(ctx, u.systemctl("status", "--no-pager", u.Name()))
}

// Logs shows the daemon's newest lines, and with follow those to come.
func (u Unit) Logs(ctx context.Context, follow bool) error {
	var argv []string
	switch u.Manager {
	case Launchd:
		argv = []string{"tail", "-n", "100", u.log()}
	case SystemdUser:
		argv = []string{"journalctl", "--no-pager", "-n", "100", "--user-unit", u.Name()}
	default:
		argv = []string{"journalctl", "--no-pager", "-n", "100", "--unit", u.Name()}
	}
	if follow {
		argv = append([]string{argv[0], "-f"}, argv[1:]...)
	}
	return u.Run(ctx, argv...)
}

func (u Unit) each(ctx context.Context, commands ...[]string) error {
	for _, argv := range commands {
		if err := u.Run(ctx, argv...); err != nil {
			return err
		}
	}
	return nil
}
