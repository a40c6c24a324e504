package private

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/supervise"
	"github.com/mull-agent/mull/sandbox"
)

// maxHomes bounds the people who have a private conversation.
const maxHomes = 100

// Home is a person's private home, as far as the router needs to know it.
type Home interface{ Core() *kernel.Kernel }

// Opener opens a person's private home. opened is the shared event that began it.
type Opener[H Home] func(ctx context.Context, person string, opened int64) (H, error)

// Router keeps the private homes of a shared one running, and decides which home a message is for.
type Router[H Home] struct {
	k       *kernel.Kernel
	box     sandbox.Sandbox
	open    Opener[H]
	modes   *Modes
	running *supervise.Set

	mu    sync.Mutex
	homes map[string]H // by person
	// opening has a channel for each home that is being opened, which closes once that has been tried.
	opening map[string]chan struct{}
	// failed holds when each home last failed to open, or to store a message.
	failed map[string]time.Time
	// started has a channel for each home, which closes once it runs.
	started map[string]chan struct{}
	// stopping closes when the daemon stops. It is nil in a brief command.
	stopping <-chan struct{}
}

// NewRouter adds the fold of modes to the shared stream. box is the shared sandbox.
func NewRouter[H Home](k *kernel.Kernel, box sandbox.Sandbox, open Opener[H]) *Router[H] {
	r := &Router[H]{
		k: k, box: box, open: open, modes: NewModes(k.Stream),
		homes: map[string]H{}, started: map[string]chan struct{}{},
		opening: map[string]chan struct{}{}, failed: map[string]time.Time{},
	}
	r.running = supervise.New(r.workers)
	return r
}

// Part runs the private homes, and adds /private to the shared one.
func (r *Router[H]) Part() kernel.Part {
	return kernel.Part{
		Name:     "private conversations",
		Starting: r.starting,
		Run:      []func(context.Context){r.running.Run, r.k.After(r.openAll, budget.Lifts()...)},
		Chat:     []inbox.Command{command(r.chat)},
		Reloaded: r.followSettings,
		Erased:   r.erased,
		Close:    r.closeAll,
	}
}

func (r *Router[H]) starting(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopping = ctx.Done()
}

func (r *Router[H]) workers() (workers []supervise.Worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for person, h := range r.homes {
		started := r.started[person]
		run := func(ctx context.Context) {
			wait := h.Core().Start(ctx)
			close(started)
			wait()
		}
		workers = append(workers, supervise.Worker{Name: person, Run: run})
	}
	return workers
}

// openAll keeps every private home open, so that its schedules fire and its replies go out.
// One that cannot be opened keeps no other shut.
func (r *Router[H]) openAll(ctx context.Context) (firstErr error) {
	for _, person := range append(r.modes.People(), sources.Audiences(r.k.Config())...) {
		h, err := r.Open(ctx, inbox.Incoming{From: person})
		if err == nil {
			h.Core().Stream.Nudge() // the shared budget may have changed
		} else if firstErr == nil {
			firstErr = asProblem(person, err)
		}
	}
	return firstErr
}

func (r *Router[H]) followSettings() {
	for _, h := range r.All() {
		k := h.Core()
		k.Follow(r.k.Config())
		k.Parts.Reloaded()
		k.Stream.Nudge()
	}
}

// erased tells the private homes, whose prompts and sandboxes hold copies of the shared mind.
func (r *Router[H]) erased() {
	for _, person := range r.modes.People() {
		r.mu.Lock()
		h, open := r.homes[person]
		r.mu.Unlock()
		if open {
			h.Core().Parts.Erased()
		} else {
			r.k.Report(mirrorOf(r.k.Home.Private(person), r.k.Mind).Clear()) // a kill may have left one
		}
	}
}

func (r *Router[H]) closeAll() error {
	var errs []error
	for _, h := range r.All() {
		errs = append(errs, h.Core().Close())
	}
	return errors.Join(errs...)
}

// All returns the private homes that are open.
func (r *Router[H]) All() []H {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.homes))
}

// Any reports whether anyone has a private home.
func (r *Router[H]) Any() bool { return len(r.modes.People()) > 0 }

// HasHome reports whether a person's private home has ever been opened.
func (r *Router[H]) HasHome(person string) bool { return r.modes.Of(person).First != 0 }

// IsOn reports whether what a person writes directly now goes to their private home.
func (r *Router[H]) IsOn(person string) bool {
	return r.modes.Of(person).Covers(time.Time{}, r.k.Config().Private.Default)
}

func (r *Router[H]) hasSource(person string) bool {
	return slices.Contains(sources.Audiences(r.k.Config()), person)
}

// Of returns a person's private home. ok is false if they have none, or it cannot be opened.
func (r *Router[H]) Of(person string) (h H, ok bool) {
	if !r.HasHome(person) && !r.hasSource(person) {
		return h, false
	}
	h, err := r.Open(context.Background(), inbox.Incoming{From: person})
	r.k.Report(asProblem(person, err))
	return h, err == nil
}

// Open returns the private home of a message's sender, and makes it if need be.
// In the daemon, the home is running by the time that it is returned.
func (r *Router[H]) Open(ctx context.Context, m inbox.Incoming) (H, error) {
	h, err := r.load(ctx, m)
	r.mu.Lock()
	started, stopping := r.started[m.From], r.stopping
	r.mu.Unlock()
	if err == nil && stopping != nil {
		select {
		case <-started:
		case <-stopping:
		}
	}
	return h, err
}

// load opens a home once. It holds no lock meanwhile, so that only that person's messages wait for it.
func (r *Router[H]) load(ctx context.Context, m inbox.Incoming) (H, error) {
	var none H
	r.mu.Lock()
	for r.opening[m.From] != nil {
		tried := r.opening[m.From]
		r.mu.Unlock()
		select {
		case <-tried:
		case <-ctx.Done():
			return none, ctx.Err()
		}
		r.mu.Lock()
	}
	if h, open := r.homes[m.From]; open {
		r.mu.Unlock()
		return h, nil
	}
	if err := r.mayOpen(m.From); err != nil {
		r.mu.Unlock()
		return none, fmt.Errorf("%w: %w", inbox.ErrRefused, err)
	}
	tried := make(chan struct{})
	r.opening[m.From] = tried
	r.mu.Unlock()

	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.opening, m.From)
		close(tried)
	}()
	return r.openHome(ctx, m)
}

func (r *Router[H]) openHome(ctx context.Context, m inbox.Incoming) (H, error) {
	var h, none H
	if err := r.failureOf(m.From); err != nil {
		return h, err
	}
	if !r.HasHome(m.From) {
		if err := r.modes.Switch(m, nil); err != nil {
			return h, err
		}
	}
	err := supervise.Catch(func() (err error) {
		h, err = r.open(context.WithoutCancel(ctx), m.From, r.modes.Of(m.From).First)
		return err
	})
	if err != nil {
		return none, r.Fault(ctx, m.From, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.failed, m.From)
	r.homes[m.From] = h
	r.started[m.From] = make(chan struct{})
	r.running.Refresh()
	return h, nil
}

// mayOpen needs r.mu.
func (r *Router[H]) mayOpen(person string) error {
	switch {
	case !r.box.Info().Isolated:
		return errors.New(`nothing can be kept private while the sandbox's kind is "local"`)
	case len(r.homes)+len(r.opening) >= maxHomes:
		return fmt.Errorf("%d people have private conversations, which is the most", maxHomes)
	case !filepath.IsLocal(person) || filepath.Base(person) != person:
		return fmt.Errorf("%q is not a handle", person)
	}
	return nil
}

// Enter turns private mode on for a message's sender. It does so even if their home has failed,
// so that what they write next is refused and not shared.
func (r *Router[H]) Enter(ctx context.Context, m inbox.Incoming) error {
	_, unopened := r.Open(ctx, m)
	if r.modes.Of(m.From).IsOn() || (unopened != nil && !errors.Is(unopened, errFailed)) {
		return unopened
	}
	return cmp.Or(r.modes.Switch(m, new(true)), unopened)
}

// command is /private, which both kinds of home answer.
func command(run func(context.Context, inbox.Incoming, string) (string, error)) inbox.Command {
	return inbox.Command{Name: "private", Help: "talk in private until `/private off`", Run: run}
}

func (r *Router[H]) chat(ctx context.Context, m inbox.Incoming, args string) (string, error) {
	if !m.Direct {
		return "", errors.New("others can read this chat; write that to me directly")
	}
	if strings.EqualFold(args, "off") {
		return Farewell, r.modes.Switch(m, new(false))
	}
	if err := r.Enter(ctx, m); err != nil {
		if r.modes.Of(m.From).IsOn() {
			return "", err
		}
		return "", fmt.Errorf("%w; what you write here is still shared", err)
	}
	return Welcome, nil
}
