package trial

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/model/modeltest"
)

// Mull is one home, its model, and its daemon while that runs.
type Mull struct {
	Home  string
	Model *modeltest.Server

	binary string
	daemon *exec.Cmd
}

// The model has a price, so that every call is reserved and settled, and a budget that never binds.
const config = `name = "ada"
timezone = "UTC"

[[model]]
provider = "openai"
base_url = %q
name = "fake"
price = { input = 3.0, cached = 0.3, output = 15.0 }

[budget]
daily_usd = 1000000.0

[sandbox]
kind = %q
image = "host"

%s`

// New makes a home, or takes over the one that is there, with more tables for
// its config. Its model echoes. The caller must Close it.
func (s Setup) New(home, tables string) (*Mull, error) {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, err
	}
	m := &Mull{Home: home, Model: modeltest.NewServer(modeltest.Echo), binary: s.Binary}
	settings := fmt.Appendf(nil, config, m.Model.URL, s.Sandbox, tables)
	if err := os.WriteFile(filepath.Join(home, "config.toml"), settings, 0o600); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// Close stops the daemon and the model.
func (m *Mull) Close() error {
	defer m.Model.Close()
	return m.Stop(syscall.SIGTERM)
}

// Command is a command on this home, not yet started.
func (m *Mull) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, m.binary, args...)
	cmd.Env = append(os.Environ(), "MULL_HOME="+m.Home)
	return cmd
}

// Run runs a command, and returns its stdout.
func (m *Mull) Run(ctx context.Context, args ...string) ([]byte, error) {
	out, err := m.Command(ctx, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("mull %s: %w: %.2000s%s", args[0], err, out, exit.Stderr)
	}
	return out, err
}

// Start starts the daemon, and does not wait for it. What it prints goes to daemon.log in the home.
func (m *Mull) Start(ctx context.Context) error {
	log, err := os.OpenFile(filepath.Join(m.Home, "daemon.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	cmd := m.Command(context.WithoutCancel(ctx), "run", "--quiet")
	cmd.Stderr = log
	if err = cmd.Start(); err == nil {
		m.daemon = cmd
	}
	return errors.Join(err, log.Close())
}

// Stop signals the daemon and waits for it. It is an error if it had ended by itself.
func (m *Mull) Stop(signal syscall.Signal) error {
	daemon := m.daemon
	if m.daemon = nil; daemon == nil {
		return nil
	}
	err := errors.Join(daemon.Process.Signal(signal), daemon.Wait())
	status, ok := daemon.ProcessState.Sys().(syscall.WaitStatus)
	if err == nil || (ok && status.Signaled() && status.Signal() == signal) {
		return nil
	}
	return fmt.Errorf("the daemon failed (see daemon.log in %s): %w", m.Home, err)
}

// Send sends a message, and returns its seq once it is acknowledged.
func (m *Mull) Send(ctx context.Context, from, text string) (int64, error) {
	out, err := m.Run(ctx, "send", "--from", from, text)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(strings.TrimSpace(string(out)), 10, 64)
}

// Events returns what `mull log` finds with these flags.
func (m *Mull) Events(ctx context.Context, flags ...string) (events []event.Event, err error) {
	out, err := m.Run(ctx, append([]string{"log", "--json"}, flags...)...)
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		var e event.Event
		err = decoder.Decode(&e)
		events = append(events, e)
	}
	return events, err
}

// PID is the daemon's process id.
func (m *Mull) PID() int { return m.daemon.Process.Pid }

// Footprint is what the daemon holds now, and has used so far.
type Footprint struct {
	ResidentMB float64
	CPU        time.Duration
}

// Footprint reads Linux's account of the daemon.
func (m *Mull) Footprint() (Footprint, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", m.daemon.Process.Pid))
	if err != nil {
		return Footprint{}, fmt.Errorf("memory and CPU are measured only on Linux: %w", err)
	}
	// proc(5) numbers the fields from 1, and those after the program's name from 3.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var user, system, pages int64
	_, err = fmt.Sscan(fields[14-3]+" "+fields[15-3]+" "+fields[24-3], &user, &system, &pages)
	const tick = 10 * time.Millisecond
	return Footprint{float64(pages*int64(os.Getpagesize())) / (1 << 20), time.Duration(user+system) * tick}, err
}
