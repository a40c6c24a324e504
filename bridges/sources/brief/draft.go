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
	// maxWeighed bounds the items of each stream that one brief weighs, and compared those that novelty is judged against.
	maxWeighed = 10_000
	compared   = 2000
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
	sources.Entry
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
	r, now := b.reader(person), b.stream.Clock().Now()
	d := &draft{record: record{Left: map[string][]ID{}}, person: person, now: now, zone: b.zone(r.timing), dismissed: map[sources.Ref]bool{}}
	for _, part := range b.parts() {
		if err := part.Sources.Dismissals(ctx, person, d.dismissed); err != nil {
			return nil, err
		}
	}
	for i, part := range b.parts() {
		if err := d.gather(ctx, part, i, r); err != nil {
			return nil, err
		}
	}
	t, err := b.taste(person, r, d.Topics)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(d.pressing, func(x, y candidate) int { return y.Observed.Compare(x.Observed) })
	for _, c := range d.pressing[min(len(d.pressing), pressingShown):] {
		d.leave(outranked, c)
	}
	d.pressing = d.pressing[:min(len(d.pressing), pressingShown)]
	d.background = d.choose(t)
	for _, c := range slices.Concat(d.pressing, d.background) {
		d.Shown = append(d.Shown, c.id)
	}
	return d, nil
}

// gather reads one stream: 0 is the shared one, and 1 the private.
func (d *draft) gather(ctx context.Context, part *Briefs, which int, r reader) error {
	work, err := part.Work(ctx, d.person, cmp.Or(r.Last, d.now.Add(-24*time.Hour)))
	if err != nil {
		return err
	}
	d.Decisions = append(d.Decisions, work.Decisions...)
	d.ForThem = append(d.ForThem, work.ForThem...)
	d.OnItsOwn = append(d.OnItsOwn, work.OnItsOwn...)
	d.Topics += " " + work.Topics
	d.Through[which] = part.stream.Last()
	d.unwell = append(d.unwell, slices.DeleteFunc(part.Sources.Health(), sources.Health.Well)...)

	recent := sources.Query{After: r.Through[which], Through: d.Through[which], Limit: maxWeighed}
	count, err := part.Sources.Count(ctx, recent)
	if err != nil {
		return err
	}
	d.Unread += max(count-maxWeighed, 0)
	fresh, err := part.Sources.Items(ctx, recent)
	if err != nil {
		return err
	}
	waiting, err := part.Sources.Items(ctx, sources.Query{Through: d.Through[which], PressingSince: d.now.Add(-pressingFor), Limit: maxWeighed})
	if err != nil {
		return err
	}
	all := slices.Concat(fresh, waiting)
	slices.SortFunc(all, func(a, b sources.Entry) int { return cmp.Compare(b.Seq, a.Seq) })
	for _, e := range slices.CompactFunc(all, func(a, b sources.Entry) bool { return a.Seq == b.Seq }) {
		c := candidate{Entry: e, id: idOf(e.Seq, which == 1)}
		switch reason := d.unfit(e, work.Settled); {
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
	earlier, err := part.Sources.Items(ctx, sources.Query{Through: recent.After, Limit: compared})
	d.earlier = append(d.earlier, earlier...)
	return err
}

// unfit returns why an item has no claim to a place, or "".
func (d *draft) unfit(e sources.Entry, settled []int64) string {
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
