package kernel

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/cmd/mull/app/private"
	"github.com/mull-agent/mull/internal/budget"
	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/home"
	"github.com/mull-agent/mull/sandbox"
)

const maxPrivate = 100

// privates are the kernels of the private conversations.
type privates struct {
	sync.Mutex
	open map[string]*Kernel
	// life is the daemon's, under which they run.
	life    context.Context
	running sync.WaitGroup
}

// start runs those that are open, and any that are added, until ctx ends.
func (all *privates) start(ctx context.Context) {
	all.Lock()
	defer all.Unlock()
	all.life = ctx
	for _, p := range all.open {
		all.running.Go(p.Start(ctx))
	}
}

// add needs the lock.
func (all *privates) add(p *Kernel) {
	if all.open == nil {
		all.open = map[string]*Kernel{}
	}
	all.open[p.Audience] = p
	if all.life != nil {
		all.running.Go(p.Start(all.life))
	}
}

func (all *privates) wait() {
	all.Lock()
	all.life = nil
	all.Unlock()
	all.running.Wait()
}

// root is the shared kernel, whose config and mind every kernel follows.
func (k *Kernel) root() *Kernel {
	if k.Shared != nil {
		return k.Shared
	}
	return k
}

// runPrivates keeps every private kernel running, so that their schedules fire and their replies go out.
func (k *Kernel) runPrivates(ctx context.Context) {
	k.privates.start(ctx)
	defer k.privates.wait()
	k.Stream.OnEvents(ctx, func(ctx context.Context) (never time.Time, err error) {
		for _, person := range append(k.Modes.People(), k.privateAudiences()...) {
			p, unopened := k.OpenPrivate(ctx, bridges.Incoming{From: person})
			if unopened == nil {
				p.Stream.Nudge() // the budget may have changed
			}
			err = cmp.Or(err, unopened)
		}
		return never, err
	}, budget.Lifts()...)
}

// Privates returns the private kernels that are open.
func (k *Kernel) Privates() []*Kernel {
	k.privates.Lock()
	defer k.privates.Unlock()
	return slices.Collect(maps.Values(k.privates.open))
}

// PrivateOf returns a person's private kernel, or nil if they have none or it cannot be opened.
func (k *Kernel) PrivateOf(person string) *Kernel {
	if k.Shared != nil || (k.Modes.Of(person).First == 0 && !slices.Contains(k.privateAudiences(), person)) {
		return nil
	}
	p, err := k.OpenPrivate(context.Background(), bridges.Incoming{From: person})
	k.report(err)
	return p
}

// OpenPrivate returns the private kernel of a message's sender, and makes it if need be.
func (k *Kernel) OpenPrivate(ctx context.Context, m bridges.Incoming) (*Kernel, error) {
	k.privates.Lock()
	defer k.privates.Unlock()
	if p := k.privates.open[m.From]; p != nil {
		return p, nil
	}
	switch {
	case !k.Box.Info().Isolated:
		return nil, fmt.Errorf(`%w: nothing can be kept private while the sandbox's kind is "local"`, bridges.ErrRefused)
	case len(k.privates.open) >= maxPrivate:
		return nil, fmt.Errorf("%w: %d people have private conversations, which is the most", bridges.ErrRefused, maxPrivate)
	case !filepath.IsLocal(m.From) || filepath.Base(m.From) != m.From:
		return nil, fmt.Errorf("%w: %q is not a handle", bridges.ErrRefused, m.From)
	case k.Modes.Of(m.From).First == 0:
		if err := k.Modes.Switch(m, nil); err != nil {
			return nil, err
		}
	}
	p, err := k.loadPrivate(context.WithoutCancel(ctx), m.From)
	if err != nil {
		// The cause may quote the private stream, and the agent can read what is reported.
		k.Log(k.Scrub(fmt.Sprintf("private/%s: %v", m.From, err)))
		return nil, fmt.Errorf("the private conversation of %s cannot be opened; the output of `mull run` says why", m.From)
	}
	k.privates.add(p)
	return p, nil
}

func (k *Kernel) loadPrivate(ctx context.Context, person string) (*Kernel, error) {
	opts := k.Options
	opts.Home, opts.FS = home.Home(k.Home.Path("private/"+person)), nil
	opts.Sandbox = func(spec sandbox.Spec, host sandbox.Host) Sandbox {
		spec.Mind = opts.Home.Path("shared-mind")
		return &mirroredBox{Sandbox: k.Sandbox(spec, host), mind: private.Mirror{From: k.Mind, To: files.Folder(spec.Mind)}}
	}
	if err := os.MkdirAll(opts.Home.Path("mind/memory"), 0o700); err != nil {
		return nil, err
	}
	p := newKernel(opts)
	p.Shared, p.Audience = k, person
	return p, p.load(ctx)
}

// privateAudiences lists the people who have a private source.
func (k *Kernel) privateAudiences() (people []string) {
	for _, source := range k.Config().Sources {
		if source.Private != "" {
			people = append(people, source.Private)
		}
	}
	return people
}
