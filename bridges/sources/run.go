package sources

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/supervise"
	"github.com/mull-agent/mull/sandbox"
)

// retrySoon is the wait after a first failure, so that a blip is over before anyone is told.
const retrySoon = time.Minute

// Options are the surroundings of the Sources.
type Options struct {
	Kinds Kinds
	// Home is the shared home, for private sources too.
	Home home.Home
	// Audience is the person whose private sources these are, or "" for the shared ones.
	Audience string
	// Box is the sandbox in which the agent reads mounted folders.
	Box interface{ Info() sandbox.Info }
}

// Sources pulls the sources of one audience into one stream.
type Sources struct {
	k    *kernel.Kernel
	opts Options
	// started is the config with which the sandbox got its mounts.
	started *config.Config
	workers *supervise.Set
	// reloads counts the changes to the settings.
	reloads atomic.Int64

	mu     sync.Mutex
	states map[string]*sourceState
	health map[string]health
}

// sourceState is what is kept of a source while mull runs, even when its table changes.
type sourceState struct {
	// lock is held by whoever pulls or records, and guards table and source.
	lock   chan struct{}
	table  config.Source
	source Source

	deliveries, wrongSecrets *rate.Limiter
}

// New adds the sources' tables to the index.
func New(k *kernel.Kernel, opts Options) *Sources {
	k.Index.Add(tables())
	s := &Sources{k: k, opts: opts, started: k.Config(), states: map[string]*sourceState{}, health: map[string]health{}}
	s.workers = supervise.New(s.wanted)
	return s
}

// Part pulls each source as it falls due, and tells the mind and the owner how the sources stand.
func (s *Sources) Part() kernel.Part {
	return kernel.Part{
		Name:     "sources",
		Opened:   s.loadHealth,
		Run:      []func(context.Context){s.workers.Run},
		Reloaded: s.reloaded,
		Index:    []kernel.Section{s.indexSection},
		Now:      []kernel.Section{s.nowSection},
		Warnings: s.warnings,
	}
}

func (s *Sources) newSource(c config.Source) Source {
	return s.opts.Kinds.Make(c, Env{Home: s.opts.Home, Config: s.k.Config, Secret: s.k.Secret, Token: s.k.Logins().Token})
}

// Tables returns the sources of this audience, as the config stands.
func (s *Sources) Tables() []config.Source {
	return slices.DeleteFunc(slices.Clone(s.k.Config().Sources), func(c config.Source) bool {
		return c.Private != s.opts.Audience
	})
}

func (s *Sources) stateOf(name string) *sourceState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.states[name] == nil {
		s.states[name] = &sourceState{
			lock:         make(chan struct{}, 1),
			deliveries:   rate.NewLimiter(deliveriesAMinute/60, deliveriesAMinute),
			wrongSecrets: rate.NewLimiter(rate.Every(wrongSecretEvery), 1),
		}
	}
	return s.states[name]
}

// withLock calls use while nobody else pulls the source.
func (s *Sources) withLock(ctx context.Context, c config.Source, use func(*sourceState) error) error {
	l := s.stateOf(c.Name)
	select {
	case l.lock <- struct{}{}:
		defer func() { <-l.lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.source == nil || !reflect.DeepEqual(l.table, c) {
		l.table, l.source = c, s.newSource(c)
	}
	return use(l)
}

// reloaded restarts every worker, and so pulls each source at once. The change may have mended any of them.
func (s *Sources) reloaded() {
	s.reloads.Add(1)
	s.workers.Refresh()
}

// wanted returns a worker for each source, so that a slow one holds up no other.
func (s *Sources) wanted() (workers []supervise.Worker) {
	version := fmt.Sprint(s.reloads.Load())
	for _, c := range s.Tables() {
		run := func(ctx context.Context) { s.keepPulling(ctx, c) }
		workers = append(workers, supervise.Worker{Name: c.Name, Version: version, Run: run})
	}
	return workers
}

// keepPulling pulls one source again and again, until ctx ends.
func (s *Sources) keepPulling(ctx context.Context, c config.Source) {
	changed := make(chan struct{}, 1)
	var watching sync.WaitGroup
	defer watching.Wait()
	if w, ok := s.newSource(c).(Watcher); ok && !s.k.Unwatched {
		watching.Go(func() { w.Watch(ctx, func() { signal(changed) }) })
		// Wait until the watch has begun, so that no change can fall between the first pull and it.
		clock.Wait(ctx, s.k.Clock, clock.Forever, changed)
	}
	for ctx.Err() == nil {
		outcome, err := s.Pull(ctx, c)
		if ctx.Err() != nil {
			return
		}
		s.k.Report(err)
		wait := c.Every.Duration
		if err != nil || s.healthOf(c).Failures == 1 {
			wait = min(wait, retrySoon)
		}
		if !outcome.next.IsZero() {
			asked := max(outcome.next.Sub(s.now()), time.Second)
			wait = min(wait, asked)
		}
		clock.Wait(ctx, s.k.Clock, wait, changed)
	}
}

// signal wakes whoever waits on a channel with a buffer of one. It never blocks.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (s *Sources) now() time.Time { return s.k.Clock.Now() }
