package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/program"
	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/bridges/sources/command"
	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/model/modeltest"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/stream/streamtest"
)

var days = flag.Int("days", 0, "how many days to simulate, at the default rests; 0 for a short run")

func TestASimulatedLifeLosesNothingAndStaysWithinItsCap(t *testing.T) {
	l, rests := newLife(t.TempDir(), *days, 24*time.Hour, 1.2), ""
	if *days == 0 {
		l.days, rests = 4, "[loop]\nbackoff_base = '30m'\nbackoff_cap = '2h'\nprompt_tokens = 8000\n"
	}
	tables := fmt.Sprintf("[budget]\ndaily_usd = %g\n", l.capUSD) + rests + apptest.PricedModel + l.tables("'in-process'")
	apptest.Run(t, tables, func(t *testing.T, w *apptest.World) {
		s := &simulation{World: w, disk: &streamtest.Fillable{FS: stream.Dir(w.Options.Home.Path("stream"))}}
		l.machine = s
		w.Options.FS, w.Options.Dial = s.disk, modeltest.Client(l.script).Dial
		w.Options.Print = func(string) {} // which the world would keep, and so seem to leak
		w.Options.SourceKinds = map[string]sources.Make{"command": command.New}
		w.Options.Bridges = func(cfg *config.Config, _ func(string) string) (links []bridges.Link) {
			for i, c := range cfg.Bridges {
				links = append(links, program.New(c, "", func(context.Context, func(string)) (io.ReadWriteCloser, error) {
					near, far := net.Pipe()
					go l.services[i].serve(far)
					return near, nil
				}).Link())
			}
			return links
		}
		w.Start()
		w.Must(l.live(t.Output()))
		if report, err := stream.Verify(w.Options.FS); err != nil || len(report.Damage) > 0 {
			t.Errorf("the stream: %+v, %v", report, err)
		}
		t.Logf("%d events", w.Stream.Last())
	})
}

type simulation struct {
	*apptest.World
	disk *streamtest.Fillable
}

func (s *simulation) run(args ...string) ([]byte, error) {
	r := s.Owner(args...)
	if r.Exit != 0 {
		return nil, errors.New(r.Stderr)
	}
	return []byte(r.Stdout), nil
}

func (s *simulation) pass(d time.Duration) { s.Pass(d) }

// kill lets the kernel store nothing on its way out.
func (s *simulation) kill() error {
	s.disk.Full.Store(true)
	s.Stop()
	s.disk.Full.Store(false)
	s.Start()
	return nil
}

func (s *simulation) loseSandbox() error { return s.App.Box.Stop() }

func (s *simulation) fillDisk(full bool) error {
	s.disk.Full.Store(full)
	return nil
}

func (s *simulation) measure() (sample, error) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	files, err := os.ReadDir("/dev/fd")
	return sample{memoryMB: float64(stats.HeapAlloc) / (1 << 20), goroutines: runtime.NumGoroutine(), files: len(files)}, err
}
