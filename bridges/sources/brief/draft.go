package brief

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
)

const (
	backgroundShown = 7
	pressingShown   = 10
	// pressingFor is how long an addressed item keeps coming back, unless it is handled.
	pressingFor = 7 * 24 * time.Hour
	// maxWeighed bounds the items of each stream that one brief weighs.
	maxWeighed = 10_000
	// compared bounds the earlier items that novelty is judged against.
	compared = 2000
)

// The reasons for leaving an item out, as a brief words them.
const (
	outranked = "outranked"
	repeated  = "like one shown"
	unwanted  = "less like this"
	done      = "done"
	own       = "your own"
	backlog   = "backlog"
	over      = "over"
	others    = "for someone else"
)

// candidate is an item that may get a place.
type candidate struct {
	item  sources.Entry
	id    ID
	terms []string
	score float64
}

// draft is one brief in the making.
type draft struct {
	record
	Work
	person string
	now    time.Time
	zone   *time.Location

	dismissed            map[sources.Ref]bool
	pressing, background []candidate
	earlier              []sources.Entry
	unwell               []sources.Health
}

func (d *draft) leave(reason string, c candidate) { d.Left[reason] = append(d.Left[reason], c.id) }

func (b *Briefs) draft(ctx context.Context, person string) (*draft, error) {
	r := b.reader(person)
	now := b.k.Clock.Now()
	d := &draft{
		record:    record{Left: map[string][]ID{}},
		person:    person,
		now:       now,
		zone:      b.zone(r.timing),
		dismissed: map[sources.Ref]bool{},
	}
	for _, home := range b.homes() {
		if err := home.opts.Sources.Dismissals(ctx, person, d.dismissed); err != nil {
			return nil, err
		}
	}
	for i, home := range b.homes() {
		if err := d.gather(ctx, home, i, r); err != nil {
			return nil, err
		}
	}
	t, err := b.preferences(person, r, d.Topics)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(d.pressing, func(x, y candidate) int { return y.item.Observed.Compare(x.item.Observed) })
	shown := min(len(d.pressing), pressingShown)
	for _, c := range d.pressing[shown:] {
		d.leave(outranked, c)
	}
	d.pressing = d.pressing[:shown]
	d.background = d.choose(t)
	for _, c := range slices.Concat(d.pressing, d.background) {
		d.Shown = append(d.Shown, c.id)
	}
	return d, nil
}

// gather reads one stream: 0 is the shared one, and 1 the private.
func (d *draft) gather(ctx context.Context, home *Briefs, which int, r reader) error {
	work, err := home.opts.Work(ctx, d.person, cmp.Or(r.Last, d.now.Add(-24*time.Hour)))
	if err != nil {
		return err
	}
	d.Decisions = append(d.Decisions, work.Decisions...)
	d.ForThem = append(d.ForThem, work.ForThem...)
	d.OnItsOwn = append(d.OnItsOwn, work.OnItsOwn...)
	d.Topics += " " + work.Topics
	d.Through[which] = home.k.Stream.Last()
	d.unwell = append(d.unwell, slices.DeleteFunc(home.opts.Sources.Health(), sources.Health.Well)...)

	recent := sources.Query{After: r.Through[which], Through: d.Through[which], Limit: maxWeighed}
	count, err := home.opts.Sources.Count(ctx, recent)
	if err != nil {
		return err
	}
	d.Unread += max(count-maxWeighed, 0)
	fresh, err := home.opts.Sources.Items(ctx, recent)
	if err != nil {
		return err
	}
	pressing := sources.Query{Through: d.Through[which], PressingSince: d.now.Add(-pressingFor), Limit: maxWeighed}
	waiting, err := home.opts.Sources.Items(ctx, pressing)
	if err != nil {
		return err
	}
	all := slices.Concat(fresh, waiting)
	slices.SortFunc(all, func(a, b sources.Entry) int { return cmp.Compare(b.Seq, a.Seq) })
	for _, e := range slices.CompactFunc(all, func(a, b sources.Entry) bool { return a.Seq == b.Seq }) {
		c := candidate{item: e, id: idOf(e.Seq, which == 1)}
		switch reason := d.exclusion(e, work.Settled); {
		case reason != "" && e.Seq > recent.After:
			d.leave(reason, c)
		case reason != "": // an earlier brief accounted for it
		case e.Pressing():
			d.pressing = append(d.pressing, c)
		default:
			d.background = append(d.background, c)
		}
	}
	if recent.After == 0 {
		return nil
	}
	earlier, err := home.opts.Sources.Items(ctx, sources.Query{Through: recent.After, Limit: compared})
	d.earlier = append(d.earlier, earlier...)
	return err
}

// exclusion returns why an item is left out without being ranked, or "".
func (d *draft) exclusion(e sources.Entry, settled []int64) string {
	switch {
	case d.dismissed[e.Ref] || slices.Contains(settled, e.Seq) || (e.Handled() && e.Relation == sources.SentTo):
		return done
	case e.Backlog():
		return backlog
	case !e.Expires.IsZero() && !e.Expires.After(d.now):
		return over
	case e.Pressing() && e.Person != d.person:
		return others
	case e.Relation == sources.SentBy && e.Person == d.person && !e.Pressing():
		return own
	}
	return ""
}
