package memory

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// maxDirectives bounds those that are read. It is more than any prompt has room for.
	maxDirectives = 1000
	// rereadAfter bounds how long an expiry, or an edit that nothing watched, goes unnoticed.
	rereadAfter = time.Minute
	// unfitNamed is how many of the directives that do not fit are named.
	unfitNamed = 10
)

// Rules keeps the directives in the prompt. Each is shown whole or not at all, and
// as the message that gave it, never as its file, which the agent can write.
type Rules struct {
	k     *kernel.Kernel
	store *Store
	// owner is the person whose directives stand without approval.
	owner    string
	verdicts *stream.Fold[verdicts]
	// refit is signalled when the directives that do not fit are no longer the same.
	refit chan struct{}

	loading sync.Mutex
	loaded  atomic.Pointer[loaded]
	// unfit holds the directives that the mind's last prompt had no room for.
	unfit atomic.Pointer[[]directive]
}

// directive is a message that a memory of that kind is in force for.
type directive struct {
	Memory
	message event.Event
	quoted  string
	tokens  int
}

// loaded is the directives as they were last read. Every turn needs them, and they seldom change.
type loaded struct {
	all     []directive
	version version
	at      time.Time
}

// version differs after anything that may have changed the directives.
type version struct{ event, folder int64 }

// NewRules adds the fold of approvals to the stream. owner is the person whose word is final in this home.
func NewRules(k *kernel.Kernel, store *Store, owner string) *Rules {
	r := &Rules{
		k: k, store: store, owner: owner, refit: make(chan struct{}, 1),
		verdicts: stream.NewFold(k.Stream, "directives", (*verdicts).apply),
	}
	k.Decisions.Handle(Directive, r.decided)
	k.Decisions.Handle(consent, consented)
	return r
}

// Part gives the directives their own room in the prompt, and puts members' rules to the owner.
func (r *Rules) Part() kernel.Part {
	return kernel.Part{
		Name:  "directives",
		Rules: []kernel.Section{r.section},
		Run:   []func(context.Context){r.k.After(r.proposeAdded, Added, decision.Decided), r.watchFit},
		// So the mind learns that a rule is not in force before it can say that it is.
		BeforeTurn: func(ctx context.Context, _ []inbox.Open) error { return r.propose(ctx) },
		Warnings:   r.warnings,
		Erased:     r.drop,
	}
}

// Section shows the directives to another home's mind.
func (r *Rules) Section(ctx context.Context, s kernel.Situation) string {
	shown, unfit := r.fit(ctx, s.Tokens)
	return render(shown, unfit)
}

// section is Section for this home, which also notes what its mind can and cannot see.
func (r *Rules) section(ctx context.Context, s kernel.Situation) string {
	shown, unfit := r.fit(ctx, s.Tokens)
	if s.Branch != event.Mind {
		return render(shown, unfit)
	}
	ids := make([]string, len(shown))
	for i, d := range shown {
		ids[i] = d.ID
	}
	r.store.standing.Store(&ids)

	before := r.notFitting()
	r.unfit.Store(&unfit)
	if !slices.Equal(eventsOf(unfit), eventsOf(before)) {
		select {
		case r.refit <- struct{}{}:
		default:
		}
	}
	return render(shown, unfit)
}

// fit divides the directives that stand into those that fit in tokens and those that do not.
func (r *Rules) fit(ctx context.Context, tokens int) (shown, unfit []directive) {
	const reserved = 80 // for the line about those that do not fit
	standing := slices.DeleteFunc(slices.Clone(r.load(ctx)), func(d directive) bool { return !r.stands(d) })
	standing = slices.CompactFunc(standing, func(a, b directive) bool { return a.event == b.event })
	needed := 0
	for _, d := range standing {
		needed += d.tokens
	}
	if needed <= tokens {
		return standing, nil
	}
	tokens -= reserved
	for _, d := range standing {
		if d.tokens <= tokens {
			shown = append(shown, d)
			tokens -= d.tokens
		} else {
			unfit = append(unfit, d)
		}
	}
	return shown, unfit
}

func render(shown, unfit []directive) string {
	var lines []string
	for _, d := range shown {
		lines = append(lines, d.quoted)
	}
	if len(unfit) > 0 {
		lines = append(lines, fmt.Sprintf("%s did not fit, such as events %s. They stand too: "+
			"see `mull mem list --kind directive` and `mull log --range ID --full`.",
			text.Count(len(unfit), "more directive"), quote.IDs(eventsOf(unfit[:min(len(unfit), unfitNamed)])...)))
	}
	return strings.Join(lines, "\n")
}

func eventsOf(all []directive) (seqs []int64) {
	for _, d := range all {
		seqs = append(seqs, d.event)
	}
	return seqs
}

// load returns the directives that are in force or could be. If reading them again
// is slow, as it is during a large import, it returns those that it last read.
func (r *Rules) load(ctx context.Context) []directive {
	last := r.loaded.Load()
	if r.isCurrent(last) {
		return last.all
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.k.Safely(func() {
			if err := r.reload(ctx); ctx.Err() == nil {
				r.k.Report(err)
			}
		})
	}()
	patience := time.Second
	if last == nil {
		patience = clock.Forever
	}
	clock.Wait(ctx, r.k.Clock, patience, done)
	if last = r.loaded.Load(); last == nil {
		return nil
	}
	return last.all
}

func (r *Rules) version() version {
	return version{
		event:  stream.View(r.verdicts, func(v *verdicts) int64 { return v.Changed }),
		folder: r.store.changes.Load(),
	}
}

func (r *Rules) isCurrent(l *loaded) bool {
	return l != nil && l.version == r.version() && r.k.Clock.Now().Sub(l.at).Abs() < rereadAfter
}

func (r *Rules) reload(ctx context.Context) error {
	r.loading.Lock()
	defer r.loading.Unlock()
	if r.isCurrent(r.loaded.Load()) {
		return nil
	}
	next := loaded{version: r.version(), at: r.k.Clock.Now()}
	err := r.store.read(ctx, func(read reader) (err error) {
		next.all, err = r.read(ctx, read)
		return err
	})
	if err != nil {
		return fmt.Errorf("reading the directives: %w", err)
	}
	r.loaded.Store(&next)
	return nil
}

// read returns the directives, newest first. The owner's lead, so that no member can crowd them out.
func (r *Rules) read(ctx context.Context, read reader) (all []directive, err error) {
	found, err := read.memories(ctx, `SELECT id FROM files f JOIN events e ON e.seq = f.event
		WHERE kind = ? AND type IN (?, ?)
		AND NOT EXISTS (SELECT 1 FROM trail WHERE other = f.id AND other != '' AND what != ?)
		AND (expires = 0 OR expires > ?)
		ORDER BY person != ?, e.seq DESC, f.id LIMIT ?`,
		Directive, event.Message, Told, DerivesFrom, read.now.Unix(), r.owner, maxDirectives)
	if err != nil {
		return nil, err
	}
	for _, m := range found {
		if m.Excluded != "" || m.event == 0 || m.has(SourceGone) {
			continue
		}
		d, err := r.quote(ctx, read, m)
		if err != nil {
			return nil, err
		}
		// A member's message may hold both a rule about themselves and one that needs approval.
		repeats := func(other directive) bool { return other.event == d.event && r.isOwn(other) == r.isOwn(d) }
		if !slices.ContainsFunc(all, repeats) {
			all = append(all, d)
		}
	}
	return all, nil
}

func (r *Rules) quote(ctx context.Context, read reader, m Memory) (d directive, err error) {
	d.Memory = m
	if d.message, err = r.message(m.event); err != nil {
		return d, err
	}
	made, err := read.madeFrom(ctx, m.event)
	var corrections []string // the memories that replace something else that the message said
	for _, other := range made {
		corrections = append(corrections, other.ReplacedBy...)
	}
	d.quoted = quote.Wrap("directive", d.message.Text, "from", d.message.From, "for", scopeLabel(m.Scope),
		"event", quote.IDs(m.event), "partly-replaced-by-memory", strings.Join(corrections, ","))
	d.tokens = text.Tokens(d.quoted) + 1
	return d, err
}

// message returns a directive's message. An old one is slow to unpack, so it is read only once.
func (r *Rules) message(seq int64) (event.Event, error) {
	if last := r.loaded.Load(); last != nil {
		if i := slices.IndexFunc(last.all, func(d directive) bool { return d.event == seq }); i >= 0 {
			return last.all[i].message, nil
		}
	}
	return r.k.Stream.Get(seq)
}

// drop discards the copies of messages, since some text has been forgotten.
func (r *Rules) drop() {
	r.loading.Lock()
	defer r.loading.Unlock()
	r.loaded.Store(nil)
	r.unfit.Store(nil)
}
