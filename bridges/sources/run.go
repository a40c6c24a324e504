package sources

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/stream"
)

// retrySoon is the wait after a first failure, so that a blip is over before anyone is told.
const retrySoon = time.Minute

// Options are the surroundings of the Sources.
type Options struct {
	Env
	Stream *stream.Stream
	Index  *index.Index
	Make   Make
	// Audience is the person whose private sources these are, or "" for the shared ones.
	Audience string
	Notice   func(to, text string) event.Event
	Scrub    func(string) string
	// Unwatched keeps Watchers from running, as simulated time requires.
	Unwatched bool
}

// Sources pulls the sources of one audience into one stream.
type Sources struct {
	Options
	reload chan struct{}

	mu     sync.Mutex
	live   map[string]*live
	health map[string]health
}

// live is a source in use. It lasts as long as the process, through changes to its table.
type live struct {
	// turn is held by whoever pulls or records, and guards table and source.
	turn   chan struct{}
	table  config.Source
	source Source

	deliveries, wrongSecrets *rate.Limiter
}

// New adds the sources' tables to the index. Call Load once it is open.
func New(opts Options) *Sources {
	opts.Index.Add(tables())
	return &Sources{Options: opts, reload: make(chan struct{}, 1), live: map[string]*live{}, health: map[string]health{}}
}

// Tables returns the sources of this audience, as the config stands.
func (s *Sources) Tables() []config.Source {
	return slices.DeleteFunc(slices.Clone(s.Config().Sources), func(c config.Source) bool { return c.Private != s.Audience })
}

func (s *Sources) liveOf(name string) *live {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.live[name] == nil {
		s.live[name] = &live{
			turn:         make(chan struct{}, 1),
			deliveries:   rate.NewLimiter(deliveriesAMinute/60, deliveriesAMinute),
			wrongSecrets: rate.NewLimiter(rate.Every(wrongSecretEvery), 1),
		}
	}
	return s.live[name]
}

// hold calls use while nobody else pulls the source.
func (s *Sources) hold(ctx context.Context, c config.Source, use func(*live) error) error {
	l := s.liveOf(c.Name)
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.source == nil || !reflect.DeepEqual(l.table, c) {
		l.table, l.source = c, s.Make(c, s.Env)
	}
	return use(l)
}

// Reload has Run start afresh from the config, and so pull each source at once.
func (s *Sources) Reload() { signal(s.reload) }

// Run pulls each source as it falls due, until ctx ends. A slow one holds up no other.
func (s *Sources) Run(ctx context.Context) {
	for ctx.Err() == nil {
		round, end := context.WithCancel(ctx)
		var group sync.WaitGroup
		for _, c := range s.Tables() {
			group.Go(func() { s.keep(round, c) })
		}
		select {
		case <-s.reload:
		case <-ctx.Done():
		}
		end()
		group.Wait()
	}
}

// keep pulls one source again and again, until ctx ends.
func (s *Sources) keep(ctx context.Context, c config.Source) {
	changed := make(chan struct{}, 1)
	var watching sync.WaitGroup
	defer watching.Wait()
	if w, ok := s.Make(c, s.Env).(Watcher); ok && !s.Unwatched {
		watching.Go(func() { w.Watch(ctx, func() { signal(changed) }) })
		clock.Wait(ctx, s.Stream.Clock(), clock.Forever, changed) // so that no change falls between the pull and the watch
	}
	for ctx.Err() == nil {
		outcome, err := s.Pull(ctx, c)
		if ctx.Err() != nil {
			return
		}
		s.Stream.Report(err)
		wait := c.Every.Duration
		if err != nil || s.healthOf(c).Failures == 1 {
			wait = min(wait, retrySoon)
		}
		if !outcome.next.IsZero() {
			wait = min(wait, max(outcome.next.Sub(s.now()), time.Second))
		}
		clock.Wait(ctx, s.Stream.Clock(), wait, changed)
	}
}

// signal wakes whoever waits on a channel of one place, unless that is due already.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (s *Sources) now() time.Time { return s.Stream.Clock().Now() }
