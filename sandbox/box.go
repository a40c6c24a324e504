package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mull-agent/mull/internal/text"
)

// The most characters in the reason why one backend failed, and in a warning.
const (
	longestFailure = 600
	longestWarning = 800
)

// Box is one sandbox. It starts a guest when one is needed, and another when
// that one dies. It is safe for concurrent use.
type Box struct {
	spec     Spec
	host     Host
	backends map[string]Backend
	changing chan struct{}   // held by Install and Reset
	ctx      context.Context // ends when the Box is closed
	cancel   context.CancelFunc

	mu      sync.Mutex
	info    Info
	current *link
	// users counts the commands on each live guest. A guest that Install retired lives until it has none.
	users      map[*link]int
	transition *transition // the one under way, or nil
}

// A transition is a start or a reset. Commands wait for it to finish.
type transition struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// New returns a Box, and starts nothing. backends is keyed by [sandbox] kind.
func New(spec Spec, host Host, backends map[string]Backend) *Box {
	b := &Box{spec: spec, host: host, backends: backends, changing: make(chan struct{}, 1), users: map[*link]int{}}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	backend := backends[spec.Config.Kind]
	b.info = Info{Kind: spec.Config.Kind, Isolated: backend == nil || backend.Isolated()}
	paths := spec.paths(b.info.Isolated)
	b.info.Mind = paths.mind
	b.info.Desk = paths.desk
	return b
}

// Info returns the state of the sandbox, without waiting for a start that is under way.
func (b *Box) Info() Info {
	b.mu.Lock()
	defer b.mu.Unlock()
	info := b.info
	info.Running = b.current != nil && !b.current.session.IsClosed()
	return info
}

// Ready starts the guest if it is not running. Its error is one line with the
// remedy. If ctx ends first, the start carries on.
func (b *Box) Ready(ctx context.Context) error {
	l, err := b.acquire(ctx)
	if err == nil {
		b.release(l)
	}
	return err
}

// Stop ends the guest and all that runs in it. The next Run starts another.
func (b *Box) Stop() error {
	b.mu.Lock()
	underWay := b.transition
	b.mu.Unlock()
	if underWay != nil {
		underWay.cancel()
		<-underWay.done
	}
	return b.stopGuests()
}

// Close stops the guest for good.
func (b *Box) Close() error {
	b.cancel()
	b.changing <- struct{}{}
	defer func() { <-b.changing }()
	return b.Stop()
}

func (b *Box) stopGuests() error {
	b.mu.Lock()
	links := slices.Collect(maps.Keys(b.users))
	b.current = nil
	b.mu.Unlock()
	var err error
	for _, l := range links {
		err = errors.Join(err, l.close())
	}
	return err
}

// acquire returns a live guest, which the caller must release.
func (b *Box) acquire(ctx context.Context) (*link, error) {
	const attempts = 4
	for range attempts {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		b.mu.Lock()
		if b.ctx.Err() != nil {
			b.mu.Unlock()
			return nil, ErrClosed
		}
		if l := b.current; b.transition == nil && l != nil && !l.session.IsClosed() {
			b.users[l]++
			b.mu.Unlock()
			return l, nil
		}
		if b.transition == nil {
			b.begin(b.start)
		}
		underWay := b.transition
		b.mu.Unlock()
		if err := underWay.wait(ctx); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("the sandbox keeps ending as soon as it starts; " +
		"raise memory_mb and processes under [sandbox], or run `mull sandbox reset`")
}

func (b *Box) release(l *link) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, live := b.users[l]; live {
		b.users[l]--
		b.endIfRetired(l)
	}
}

// endIfRetired ends a guest that is neither current nor in use. The caller holds b.mu.
func (b *Box) endIfRetired(l *link) {
	if l != b.current && b.users[l] == 0 {
		l.cancel()
	}
}

// begin runs a transition in the background. The caller holds b.mu, and has checked that none is under way.
func (b *Box) begin(do func(context.Context) error) {
	ctx, cancel := context.WithCancel(b.ctx)
	t := &transition{cancel: cancel, done: make(chan struct{})}
	b.transition = t
	go func() {
		defer close(t.done)
		defer cancel()
		t.err = do(ctx)
		if t.err != nil && ctx.Err() != nil {
			t.err = errors.New("the sandbox was stopped while it was starting")
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		b.transition = nil
	}()
}

// exclusively runs do while no guest can start.
func (b *Box) exclusively(ctx context.Context, do func(context.Context) error) error {
	for {
		b.mu.Lock()
		ours := b.transition == nil
		if ours {
			b.begin(do)
		}
		underWay := b.transition
		b.mu.Unlock()
		err := underWay.wait(ctx)
		if ours || ctx.Err() != nil {
			return err
		}
	}
}

func (t *transition) wait(ctx context.Context) error {
	select {
	case <-t.done:
		return t.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// kinds lists the backends to try, in order.
func (b *Box) kinds() []string {
	if kind := b.spec.Config.Kind; kind != "auto" {
		return []string{kind}
	}
	return []string{"docker", "bubblewrap"}
}

func (b *Box) start(ctx context.Context) error {
	var failures []string
	for _, kind := range b.kinds() {
		l, err := b.startKind(ctx, kind)
		if err == nil {
			b.mu.Lock()
			b.adopt(l, kind)
			b.mu.Unlock()
			if len(failures) > 0 {
				b.warn(fmt.Sprintf("Using %s, which has no memory, CPU or process limits: %s", kind, failures[0]))
				go b.moveWhenReady(l, b.kinds()[0])
			}
			return nil
		}
		if ctx.Err() != nil {
			return err
		}
		failures = append(failures, text.Line(err.Error(), longestFailure))
	}
	problem := failures[0]
	if len(failures) > 1 {
		problem = "no sandbox is available: " + strings.Join(failures, "; and ")
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.info.Problem = problem
	return errors.New(problem)
}

func (b *Box) startKind(ctx context.Context, kind string) (*link, error) {
	backend := b.backends[kind]
	if backend == nil {
		return nil, fmt.Errorf("there is no sandbox of kind %q; "+
			"set [sandbox] kind to auto, docker, bubblewrap or local", kind)
	}
	launch, err := b.launch(backend.Isolated())
	if err != nil {
		return nil, err
	}
	pipe, err := backend.Start(ctx, launch)
	if err != nil {
		return nil, err
	}
	return connect(ctx, pipe, b.spec.setup(backend.Isolated()), b.host)
}

// adopt makes l the current guest, and cleans up after it when it ends. The caller holds b.mu.
func (b *Box) adopt(l *link, kind string) {
	b.current = l
	b.users[l] = 0
	b.info.Kind = kind
	b.info.Image = l.pipe.Image
	b.info.Problem = ""
	context.AfterFunc(l.ctx, func() {
		if err := l.close(); err != nil {
			b.warn("The sandbox did not stop cleanly: " + err.Error())
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.users, l)
	})
}

func (b *Box) warn(warning string) {
	if b.host.Warn != nil {
		b.host.Warn(text.Line(warning, longestWarning))
	}
}
