// Package brief gives each person a daily account of what needs them, what was
// done, and the best of the background.
//
// A brief is written with no model, so it goes out whatever the budget, and no
// item can steer it. Each due time gives at most one. What it leaves out is
// recorded with the reason.
package brief

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
)

// The types of event in this fold. Each is From the person whose brief it concerns.
const (
	// Written records what a brief showed and left out.
	Written = "brief"
	// Timed sets when briefs go out, Interested what they favour, and Less an item whose like they avoid.
	Timed      = "brief-time"
	Interested = "brief-interests"
	Less       = "brief-less"
)

const (
	// usualTime is for a person who has a source and has chosen nothing.
	usualTime = "08:00"
	keptLess  = 100
)

// Work is what the agent has to tell a person of its own doings, as lines of plain text.
type Work struct {
	Decisions, ForThem, OnItsOwn []string
	// Topics are the words of their tasks and of the agent's projects.
	Topics string
	// Settled are the events that are evidence for a task that has closed.
	Settled []int64
}

// Options are the surroundings of the Briefs.
type Options struct {
	Sources *sources.Sources
	// Shared is nil unless these are one person's private briefs, which also read it.
	Shared *Briefs
	Work   func(ctx context.Context, person string, since time.Time) (Work, error)
	// Reachable reports whether a person may be sent anything.
	Reachable func(person string) bool
	// Private returns the briefs of a person's private home, or nil if that is not open. It may itself be nil.
	Private func(person string) *Briefs
}

// Briefs writes the briefs of one stream.
type Briefs struct {
	k       *kernel.Kernel
	opts    Options
	readers *stream.Fold[map[string]reader]
	writing sync.Mutex
}

// timing is the Data of a Timed event.
type timing struct {
	// At is "15:04", or "off".
	At   string `json:"at,omitempty"`
	Zone string `json:"zone,omitempty"`
}

// reader is what the fold knows of a person.
type reader struct {
	timing
	Timed time.Time `json:"timed,omitzero"`
	// Last is their last brief, and Due the last due time that was met.
	Last time.Time `json:"last,omitzero"`
	Due  time.Time `json:"due,omitzero"`
	// Through is how far their briefs have read the shared stream and the private one.
	Through   [2]int64 `json:"through"`
	Interests int64    `json:"interests,omitempty"`
	Less      []ID     `json:"less,omitempty"`
}

// record is the Data of a Written event.
type record struct {
	Due     time.Time `json:"due,omitzero"`
	Through [2]int64  `json:"through"`
	Shown   []ID      `json:"shown,omitempty"`
	// Left are the items that were left out, by reason. Unread counts those that were too many to weigh.
	Left   map[string][]ID `json:"left,omitempty"`
	Unread int             `json:"unread,omitempty"`
}

// New adds the fold of briefs.
func New(k *kernel.Kernel, opts Options) *Briefs {
	return &Briefs{k: k, opts: opts, readers: stream.NewFold(k.Stream, "briefs", apply)}
}

// Part sends the daily briefs, and adds /brief.
func (b *Briefs) Part() kernel.Part {
	return kernel.Part{
		Name: "brief",
		Run:  []func(context.Context){b.run},
		Chat: []inbox.Command{{Name: ChatCommand, Help: Help, Run: b.chat}},
	}
}

// Of returns what writes a person's briefs: their private home, if they have a private source.
func (b *Briefs) Of(person string) (*Briefs, error) {
	if b.opts.Shared != nil || !b.HasPrivate(person) {
		return b, nil
	}
	if b.opts.Private != nil {
		if theirs := b.opts.Private(person); theirs != nil {
			return theirs, nil
		}
	}
	return nil, errors.New("this brief comes from a private conversation, which cannot be opened; ask the owner")
}

func apply(readers *map[string]reader, e event.Event) {
	r := (*readers)[e.From]
	switch e.Type {
	case Written:
		w := event.Unpack[record](e.Data)
		r.Last = e.Time
		r.Due = cmp.Or(w.Due, r.Due)
		r.Through = w.Through
	case Timed:
		r.timing = event.Unpack[timing](e.Data)
		r.Timed = e.Time
	case Interested:
		r.Interests = e.Seq
	case Less:
		less := slices.Concat(r.Less, []ID{event.Unpack[ID](e.Data)}) // a copy, since readers hold the old list
		r.Less = less[max(len(less)-keptLess, 0):]
	default:
		return
	}
	if *readers == nil {
		*readers = map[string]reader{}
	}
	(*readers)[e.From] = r
}

// reader returns what is known of a person. Their private briefs carry on from their shared ones.
func (b *Briefs) reader(person string) reader {
	r := stream.View(b.readers, func(all *map[string]reader) reader { return (*all)[person] })
	if b.opts.Shared == nil {
		return r
	}
	shared := b.opts.Shared.reader(person)
	if shared.Timed.After(r.Timed) {
		r.timing = shared.timing
		r.Timed = shared.Timed
	}
	r.Last = latest(r.Last, shared.Last)
	r.Due = latest(r.Due, shared.Due)
	r.Through[0] = max(r.Through[0], shared.Through[0])
	r.Less = slices.Concat(shared.Less, r.Less)
	return r
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// HasPrivate reports whether a person has a private source, and so gets their brief from their private stream.
func (b *Briefs) HasPrivate(person string) bool {
	return slices.ContainsFunc(b.k.Config().Sources, func(c config.Source) bool { return c.Private == person })
}

// subscribers returns who gets a daily brief from this stream, and since when.
func (b *Briefs) subscribers() map[string]time.Time {
	since := map[string]time.Time{}
	for _, h := range b.opts.Sources.Health() {
		since[h.Person] = clock.Earliest(since[h.Person], h.Added)
	}
	b.readers.Read(func(all *map[string]reader) {
		for person := range *all {
			if _, has := since[person]; !has {
				since[person] = time.Time{}
			}
		}
	})
	for person := range since {
		since[person] = cmp.Or(b.reader(person).Timed, since[person])
		if since[person].IsZero() || b.HasPrivate(person) != (b.opts.Shared != nil) {
			delete(since, person)
		}
	}
	return since
}

func (b *Briefs) zone(t timing) *time.Location {
	if zone, err := time.LoadLocation(t.Zone); t.Zone != "" && err == nil {
		return zone
	}
	return b.k.Zone()
}

// dueTimes returns a person's last due time and their next, or zero times if they have none.
func (b *Briefs) dueTimes(t timing, now time.Time) (last, next time.Time) {
	at, err := time.Parse("15:04", cmp.Or(t.At, usualTime))
	if err != nil {
		return last, next
	}
	now = now.In(b.zone(t))
	for day := -1; !next.After(now); day++ {
		last = next
		next = time.Date(now.Year(), now.Month(), now.Day()+day, at.Hour(), at.Minute(), 0, 0, now.Location())
	}
	return last, next
}

// run sends the daily briefs until ctx ends. Of those missed while mull was stopped, it sends one.
func (b *Briefs) run(ctx context.Context) {
	b.k.Stream.OnEvents(ctx, func(ctx context.Context) (soonest time.Time, _ error) {
		var errs []error
		since := b.subscribers()
		for _, person := range slices.Sorted(maps.Keys(since)) {
			r := b.reader(person)
			last, next := b.dueTimes(r.timing, b.k.Clock.Now())
			soonest = clock.Earliest(soonest, next)
			if !last.After(latest(r.Due, since[person])) || !b.opts.Reachable(person) {
				continue
			}
			// One person's fault must not cost the others their briefs.
			if _, err := b.write(ctx, person, last, true); err != nil {
				errs = append(errs, fmt.Errorf("the brief for %s: %w", person, err))
			}
		}
		return soonest, errors.Join(errs...)
	}, Timed, sources.HealthChanged)
}

// Send gives a person their brief now, as a notice, and reports whether there was one.
func (b *Briefs) Send(ctx context.Context, person string) (bool, error) {
	words, err := b.write(ctx, person, time.Time{}, true)
	return words != "", err
}

// write returns a person's brief, or "" if there is nothing to say. Its background
// items are not in the next. due is zero for a brief that was asked for.
func (b *Briefs) write(ctx context.Context, person string, due time.Time, send bool) (string, error) {
	if !due.IsZero() {
		for _, home := range b.homes() {
			home.opts.Sources.Refresh(ctx)
		}
	}
	b.writing.Lock()
	defer b.writing.Unlock()
	d, err := b.draft(ctx, person)
	if err != nil {
		return "", err
	}
	d.Due = due
	words := d.render()
	events := []event.Event{{Type: Written, Branch: sources.Background, From: person, Data: event.Pack(d.record)}}
	if send && words != "" {
		events = append(events, b.k.Inbox.Notice(person, words))
	}
	return words, b.k.Stream.Record(events...)
}

// homes returns the briefs of the homes that a brief reads: the shared one, and then any private one.
func (b *Briefs) homes() []*Briefs {
	if b.opts.Shared == nil {
		return []*Briefs{b}
	}
	return []*Briefs{b.opts.Shared, b}
}
