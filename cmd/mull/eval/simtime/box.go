package simtime

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/sandbox"
)

//go:embed sleep
var sleepScript []byte

// Where a sandbox sees the clock's offset and its sleep, and where that leaves its requests.
const clockPath, sleepsPath = "/opt/clock", "/opt/sleeps"

// ErrNoFakeTime means that the programs in a sandbox do not see the simulated clock.
var ErrNoFakeTime = errors.New("`date` in the sandbox does not show the simulated time, so it lacks libfaketime")

// Sandboxes makes sandboxes whose programs see a Clock's time, through libfaketime.
type Sandboxes struct {
	clock   *Clock
	dir     string
	plain   sandbox.Maker
	report  func(error)
	watcher *fsnotify.Watcher
	stop    func()
	polls   polls

	mu sync.Mutex
	// blocks has, for each command under way, what ends its hold on the clock.
	blocks map[int]func()
	last   int
}

// NewSandboxes keeps its files in dir. report gets the errors of work in the background.
func NewSandboxes(c *Clock, dir string, plain sandbox.Maker, report func(error)) (*Sandboxes, error) {
	s := &Sandboxes{clock: c, dir: dir, plain: plain, report: report, blocks: map[int]func(){}}
	err := errors.Join(
		os.RemoveAll(dir), os.MkdirAll(s.path("clock"), 0o700), os.MkdirAll(s.path("sleeps"), 0o700),
		os.WriteFile(s.path("clock/sleep"), sleepScript, 0o700),
	)
	if err != nil {
		return nil, err
	}
	if s.watcher, err = fsnotify.NewWatcher(); err != nil {
		return nil, err
	}
	if err := s.watcher.Add(s.path("sleeps")); err != nil {
		return nil, errors.Join(err, s.watcher.Close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	var sleepers sync.WaitGroup
	sleepers.Go(func() { s.serveSleeps(ctx, &sleepers) })
	s.stop = func() {
		cancel()
		sleepers.Wait()
	}
	return s, nil
}

// Close ends the watch for sleeps. The sandboxes are closed by whoever made them.
func (s *Sandboxes) Close() error {
	s.stop()
	return s.watcher.Close()
}

func (s *Sandboxes) path(name string) string { return filepath.Join(s.dir, name) }

// Make is a sandbox.Maker.
func (s *Sandboxes) Make(spec sandbox.Spec, host sandbox.Host) sandbox.Sandbox {
	written := []string{spec.Desk}
	for _, mount := range spec.Mounts {
		if !mount.ReadOnly {
			written = append(written, mount.Host)
		}
	}
	spec.Mounts = slices.Concat(spec.Mounts, []sandbox.Mount{
		{Host: s.path("clock"), Path: clockPath, ReadOnly: true},
		{Host: s.path("sleeps"), Path: sleepsPath},
	})
	return &box{Sandbox: s.plain(spec, host), all: s, written: written, timeout: spec.Config.Timeout.Duration}
}

// Check returns ErrNoFakeTime unless a sandbox that Make returned agrees with the clock.
func (s *Sandboxes) Check(ctx context.Context, b sandbox.Sandbox) error {
	var printed strings.Builder
	if _, err := b.Run(ctx, sandbox.Command{Script: "date +%s", Stdout: &printed}); err != nil {
		return err
	}
	seconds, err := strconv.ParseInt(strings.TrimSpace(printed.String()), 10, 64)
	if err != nil || s.clock.Now().Sub(time.Unix(seconds, 0)).Abs() > time.Minute {
		return ErrNoFakeTime
	}
	return nil
}

// publish writes the offset where libfaketime reads it. The caller holds s.mu.
func (s *Sandboxes) publish() error {
	offset := fmt.Appendf(nil, "%+.3f\n", s.clock.Offset().Seconds())
	if err := os.WriteFile(s.path("clock/next"), offset, 0o600); err != nil {
		return err
	}
	return os.Rename(s.path("clock/next"), s.path("clock/offset"))
}

// begin holds the clock for a new command.
func (s *Sandboxes) begin() (block int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last++
	s.blocks[s.last] = s.clock.Hold()
	return s.last, s.publish()
}

func (s *Sandboxes) end(block int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blocks[block]()
	delete(s.blocks, block)
}

func (s *Sandboxes) serveSleeps(ctx context.Context, sleepers *sync.WaitGroup) {
	for {
		select {
		case change := <-s.watcher.Events:
			var block, seconds int
			_, err := fmt.Sscanf(filepath.Base(change.Name), "%d.%d.", &block, &seconds)
			if err == nil && change.Has(fsnotify.Create) {
				sleepers.Go(func() { s.report(s.sleep(ctx, change.Name, block, time.Duration(seconds)*time.Second)) })
			}
		case err := <-s.watcher.Errors:
			s.report(err)
		case <-ctx.Done():
			return
		}
	}
}

// sleep lets the clock skip while a command sleeps, and then wakes it by removing its request.
func (s *Sandboxes) sleep(ctx context.Context, request string, block int, length time.Duration) error {
	// A process that has outlived its block cannot say when its work is done, so it gets this long.
	const backgroundWork = 300 * time.Millisecond
	s.mu.Lock()
	if release := s.blocks[block]; release != nil {
		release()
	}
	s.mu.Unlock()
	length += s.polls.delay(fmt.Sprint("the sleeps of block ", block), s.clock.Now().Add(length))
	if !s.clock.Wait(ctx, length, nil) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier := s.blocks[block]; earlier != nil {
		s.blocks[block] = s.clock.Hold()
		earlier()
	} else {
		time.AfterFunc(backgroundWork, s.clock.Hold())
	}
	return errors.Join(s.publish(), os.RemoveAll(request))
}

// box is a sandbox that holds the clock while it works.
type box struct {
	sandbox.Sandbox
	all *Sandboxes
	// written lists the host's folders that its commands can change.
	written []string
	timeout time.Duration
}

func (b *box) Ready(ctx context.Context) error {
	defer b.all.clock.Hold()()
	return b.Sandbox.Ready(ctx)
}

func (b *box) Run(ctx context.Context, c sandbox.Command) (sandbox.Result, error) {
	block, err := b.all.begin()
	defer b.all.end(block)
	if err != nil {
		return sandbox.Result{}, err
	}
	c.Script = "PATH=" + clockPath + ":$PATH; " + c.Script
	c.Env = slices.Concat(c.Env, []string{
		"LD_PRELOAD=/usr/$LIB/faketime/libfaketime.so.1", "FAKETIME_TIMESTAMP_FILE=" + clockPath + "/offset",
		"FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1", "FAKETIME_DISABLE_SHM=1", "NO_FAKE_STAT=1",
		fmt.Sprint("MULL_CLOCK_BLOCK=", block),
	})

	// The sandbox's own time limit is real, so a command that sleeps in a loop would outlast the week.
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		b.all.clock.Wait(limited, cmp.Or(c.Timeout, b.timeout), nil)
		cancel()
	}()
	result, err := b.Sandbox.Run(limited, c)
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		result.TimedOut, err = true, nil
	}
	for _, dir := range b.written {
		b.all.report(b.all.clock.Restamp(dir))
	}
	return result, err
}

// Restamp moves to the clock's time each file under dir that bears a real one, as a file
// that was just written does. That tells them apart only if the clock is well in the past.
func (c *Clock) Restamp(dir string) error {
	recently := time.Now().Add(-7 * 24 * time.Hour)
	return files.Folder(dir).Do(func(root *os.Root) error {
		return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == "objects" && filepath.Base(filepath.Dir(name)) == ".git" {
				return fs.SkipDir // most of a repository's files are here, and nobody reads their times
			}
			if err == nil && entry.Type()&fs.ModeSymlink == 0 {
				var info fs.FileInfo
				if info, err = entry.Info(); err == nil && info.ModTime().After(recently) {
					now := c.Now()
					err = root.Chtimes(name, now, now)
				}
			}
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
				return nil // a command may remove or lock what it likes
			}
			return err
		})
	})
}
