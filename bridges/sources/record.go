package sources

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/text"
)

const (
	// smallBacklog is the most items that a first pull passes on one by one.
	smallBacklog = 20
	wakesAPull   = 50
	namedInSum   = 10
	itemTokens   = 4000
	perAppend    = 250
)

// facts is the Data of an item's observation.
type facts struct {
	Source string `json:"source"`
	// Item and Version are digests, which outlast forget: what was erased does not come back.
	Item    string `json:"item"`
	Version string `json:"version"`
	Sorting
	// Updates is the observation of the item as it was before.
	Updates int64     `json:"updates,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// label is its Detail.
type label struct {
	ID    string `json:"id,omitempty"`
	Title string `json:"title,omitempty"`
	From  string `json:"from,omitempty"`
	URL   string `json:"url,omitempty"`
}

// news is an item that the stream does not yet have in this version.
type news struct {
	item Item
	facts
}

func cause(c config.Source) event.Cause { return event.Cause("source:" + c.Name) }

// record stores a result. Marks and health go last, so a crash halfway only has the pull repeated.
func (s *Sources) record(ctx context.Context, c config.Source, r Result, marks Marks) (Outcome, error) {
	found, err := s.sift(ctx, c, r.Items)
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{next: r.Next}
	for _, n := range found {
		if n.Updates > 0 {
			outcome.Updated++
		} else {
			outcome.New++
		}
	}
	found = s.sumUp(c, found, !s.healthOf(c).Primed)
	for batch := range slices.Chunk(found, perAppend) {
		events := make([]event.Event, len(batch))
		for i, n := range batch {
			events[i] = s.observation(c, n)
			if n.Lane == Action {
				outcome.Action++
			}
		}
		if err := s.Stream.Record(events...); err != nil {
			return outcome, err
		}
	}
	h, changes := s.judge(c, r)
	if last := append(s.markEvents(c, marks, r.Marks), changes...); len(last) > 0 {
		if err := s.Stream.Record(last...); err != nil {
			return outcome, err
		}
	}
	err = s.setHealth(ctx, h)
	outcome.Health = s.Describe(c)
	return outcome, err
}

// sift keeps the items that are new or changed, and sorts them. Of those with one id, the last counts.
func (s *Sources) sift(ctx context.Context, c config.Source, items []Item) (found []news, err error) {
	all, place := make([]news, 0, len(items)), map[string]int{}
	for _, item := range items {
		version := cmp.Or(item.Version, Digest(item.Title, item.Text, item.From, item.URL, fmt.Sprint(item.ToMe, item.FromMe, item.Done)))
		n := news{item, facts{Source: c.Name, Item: Digest(item.ID), Version: Digest(version)}}
		if i, repeated := place[n.Item]; repeated {
			all[i] = n
		} else {
			place[n.Item] = len(all)
			all = append(all, n)
		}
	}
	for batch := range slices.Chunk(all, index.MaxLimit) {
		known, err := s.known(ctx, c, batch)
		if err != nil {
			return nil, err
		}
		for _, n := range batch {
			old := known[n.Item]
			if old.version == n.Version {
				continue
			}
			n.Updates, n.Sorting = old.seq, sortItem(c, n.item)
			n.item = n.item.scrubbed(s.Scrub)
			if old.dismissed {
				n.Lane, n.Reason, n.Rule = Background, byDismissal, 0
			}
			found = append(found, n)
		}
	}
	return found, nil
}

type earlier struct {
	seq       int64
	version   string
	dismissed bool
}

func (s *Sources) known(ctx context.Context, c config.Source, batch []news) (map[string]earlier, error) {
	ids, known := make([]string, len(batch)), map[string]earlier{}
	for i, n := range batch {
		ids[i] = n.Item
	}
	const query = `SELECT i.item, i.seq, i.version,
		EXISTS (SELECT 1 FROM source_dismissed d WHERE d.person = ? AND d.source = i.source AND d.item = i.item)
		FROM json_each(?) CROSS JOIN source_items i ON i.source = ? AND i.item = value`
	return known, s.Index.Read(ctx, func(db *sql.DB) error {
		return index.Rows(ctx, db, func(rows *sql.Rows) error {
			var id string
			var old earlier
			err := rows.Scan(&id, &old.seq, &old.version, &old.dismissed)
			known[id] = old
			return err
		}, query, c.Person, string(event.Pack(ids)), c.Name)
	})
}

// sumUp moves a backlog or a flood to the background, behind one summary. That
// goes first, so that no crash can leave the items stored and the mind untold.
func (s *Sources) sumUp(c config.Source, found []news, first bool) []news {
	backlog := first && len(found) > smallBacklog
	var held []string
	wakes := 0
	for i := range found {
		n := &found[i]
		if n.Lane == Action {
			wakes++
			if backlog || wakes > wakesAPull {
				held = append(held, "- "+titleOf(n.item))
				n.Lane, n.Reason = Background, byFlood
			}
		}
		if backlog {
			n.Reason = byBacklog
		}
	}
	if !backlog && len(held) == 0 {
		return found
	}
	sum := news{facts: facts{Source: c.Name, Item: Digest("summary", fmt.Sprint(s.Stream.Last()))}}
	sum.Sorting = Sorting{Person: c.Person, Relation: Visible, Lane: Background, Reason: bySummary}
	sum.item.Title = fmt.Sprintf("One pull of %s found %d items", c.Name, len(found))
	if backlog {
		sum.item.Title = fmt.Sprintf("The first pull of %s found a backlog of %d items", c.Name, len(found))
	}
	sum.item.Text = fmt.Sprintf("`mull source items %s` lists them.", c.Name)
	if len(held) > 0 {
		sum.Lane, sum.Relation = Action, SentTo
		sum.item.Text += fmt.Sprintf(" %d that need attention are not passed on one by one. The last of those:\n%s",
			len(held), strings.Join(held[max(len(held)-namedInSum, 0):], "\n"))
	}
	return append([]news{sum}, found...)
}

// scrubbed is the item without secrets. They must go before anything is cut short, since half of one would not be found.
func (item Item) scrubbed(scrub func(string) string) Item {
	for _, field := range []*string{&item.ID, &item.Title, &item.Text, &item.From, &item.URL} {
		*field = scrub(*field)
	}
	return item
}

func titleOf(item Item) string {
	return cmp.Or(text.Line(item.Title, 200), text.Line(text.Head(item.Text, 100), 200), text.Line(item.ID, 200))
}

func (s *Sources) observation(c config.Source, n news) event.Event {
	item, now := n.item, s.now()
	l := label{ID: text.Line(item.ID, 200), Title: titleOf(item), From: text.Line(item.From, 200), URL: text.Line(item.URL, 2000)}
	var lines []string
	add := func(show bool, line string) {
		if show {
			lines = append(lines, line)
		}
	}
	add(item.Title != "" || item.Text == "", l.Title)
	add(n.Updates > 0, fmt.Sprintf("Updates: %d", n.Updates))
	add(l.From != "", "From: "+l.From)
	add(n.Lane == Action, "For: "+c.Person)
	add(item.Done, "Done: yes")
	add(l.URL != "", "Link: "+l.URL)
	add(item.Text != "", "\n"+text.Clip(strings.TrimSpace(item.Text), itemTokens))
	n.Expires = plausible(item.Expires, time.Time{})
	e := event.Event{
		Type: event.Observation, Actor: event.Kernel, Branch: Background, Cause: cause(c), Origin: string(cause(c)),
		Produced: plausible(item.Time, now), Observed: now,
		Text: strings.TrimSpace(strings.Join(lines, "\n")), Data: event.Pack(n.facts), Detail: event.Pack(l),
	}
	if n.Lane == Action {
		e.Branch, e.Wake = event.Mind, true
	}
	return e
}

// plausible keeps out the times that RFC 3339 cannot hold.
func plausible(t, otherwise time.Time) time.Time {
	if t = t.UTC(); t.Year() < 1900 || t.Year() > 9999 {
		return otherwise
	}
	return t
}
