// Soak lives a month with five people, two bridges, jobs, a source and
// self-edits, through kills, model outages, a lost sandbox and a full disk.
//
// It does so first in simulated time, in one process, and then squeezed into ten
// real minutes, with the real binary and Docker. The second part needs Linux.
// Before both it runs package mixed, which draws features and faults at random.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/mull-agent/mull/cmd/trial"
	"github.com/mull-agent/mull/sandbox"
	"github.com/mull-agent/mull/sandbox/docker"
)

const month = 30

func main() {
	if len(os.Args) == 4 && os.Args[1] == "relay" {
		fmt.Fprintln(os.Stderr, relay(os.Args[2]+os.Args[3]))
		return
	}
	days := flag.Int("simulated", month, "how many days to simulate; 0 for none")
	length := flag.Duration("real", 10*time.Minute, "how long to run the real binary; 0 for not at all")
	seeds := flag.Int("seeds", 200, "how many seeds the mixed run takes; 0 for none")
	trial.Main(func(ctx context.Context, s trial.Setup) (err error) {
		if *seeds > 0 {
			err = trial.Simulate(ctx, os.Stdout, "cmd/trial/mixed", "Mixed", "-v", fmt.Sprint("-seeds=", *seeds))
		}
		if *days > 0 {
			life := trial.Simulate(ctx, os.Stdout, "cmd/trial/soak", "Simulated", "-v", fmt.Sprint("-days=", *days))
			err = errors.Join(err, life)
		}
		if *length > 0 {
			err = errors.Join(err, soak(ctx, s, *length))
		}
		return err
	})
}

// relay is the program of a [[bridge]]: it joins mull to a service in the soak's own process.
func relay(socket string) error {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	ended := make(chan error, 2)
	join := func(to io.Writer, from io.Reader) {
		_, err := io.Copy(to, from)
		ended <- err
	}
	go join(conn, os.Stdin)
	go join(os.Stdout, conn)
	return <-ended
}

func soak(ctx context.Context, s trial.Setup, length time.Duration) (err error) {
	// The whole month falls on one real day, so this cap is for all of it.
	l, socket := newLife(s.Dir, month, length/month, 60), filepath.Join(s.Dir, "chat")
	for i, service := range l.services {
		listener, err := net.Listen("unix", fmt.Sprint(socket, i))
		if err != nil {
			return err
		}
		defer func() { _ = listener.Close() }() // the trial is over
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go service.serve(conn)
			}
		}()
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	const shortRests = "[loop]\nbackoff_base = '200ms'\nbackoff_cap = '1s'\n"
	m, err := s.New(filepath.Join(s.Dir, "home"), shortRests+l.tables(fmt.Sprintf("%q, 'relay', %q", self, socket)))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Close()) }()
	m.Model.SetScript(l.script)
	l.machine = daemon{ctx, m}
	if _, err := m.Run(ctx, "budget", "--today", fmt.Sprint(l.capUSD)); err != nil {
		return err
	}
	if err := m.Start(ctx); err != nil {
		return err
	}
	fmt.Printf("The real binary, with a day every %s:\n", l.day)
	if err := l.live(os.Stdout); err != nil {
		return err
	}
	_, err = m.Run(ctx, "verify")
	return err
}

// daemon is the real machine.
type daemon struct {
	ctx context.Context
	*trial.Mull
}

func (d daemon) run(args ...string) ([]byte, error) { return d.Run(d.ctx, args...) }

func (daemon) pass(length time.Duration) { time.Sleep(length) }

func (d daemon) kill() error { return errors.Join(d.Stop(syscall.SIGKILL), d.Start(d.ctx)) }

// containers lists this home's, and no others.
func (d daemon) containers() ([]string, error) {
	label := "label=" + docker.HomeLabel + "=" + sandbox.Spec{Home: d.Home}.ID()
	out, err := exec.CommandContext(d.ctx, "docker", "ps", "--all", "--quiet", "--filter", label).Output()
	return strings.Fields(string(out)), err
}

func (d daemon) loseSandbox() error {
	ids, err := d.containers()
	for _, id := range ids {
		err = errors.Join(err, exec.CommandContext(d.ctx, "docker", "rm", "--force", id).Run())
	}
	return err
}

// fillDisk makes every write to a file fail, for the daemon alone.
func (d daemon) fillDisk(full bool) error {
	limit := "--fsize=unlimited:"
	if full {
		limit = "--fsize=0:"
	}
	return exec.CommandContext(d.ctx, "prlimit", limit, "--pid", fmt.Sprint(d.PID())).Run()
}

func (d daemon) measure() (sample, error) {
	footprint, err := d.Footprint()
	threads, noThreads := os.ReadDir(fmt.Sprintf("/proc/%d/task", d.PID()))
	files, noFiles := os.ReadDir(fmt.Sprintf("/proc/%d/fd", d.PID()))
	containers, noContainers := d.containers()
	taken := sample{footprint.ResidentMB, len(threads), len(files), len(containers)}
	return taken, errors.Join(err, noThreads, noFiles, noContainers)
}
