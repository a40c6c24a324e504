package sources

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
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
	smallBacklog    = 20
	maxWakesPerPull = 50
	namedInSummary  = 10
	itemTokens      = 4000
	perAppend       = 250
	// These bound the one-line fields of an item.
	fieldWidth = 200
	urlWidth   = 2000
)

// itemData is the Data of an item's observation.
type itemData struct {
	Source string `json:"source"`
	// Item and Version are digests. Forgetting leaves them in place, so an erased item is not stored again.
	Item    string `json:"item"`
	Version string `json:"version"`
	Sorting
	// Updates is the observation of the item as it was before.
	Updates int64     `json:"updates,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// label is the Detail of an item's observation.
type label struct {
	ID    string `json:"id,omitempty"`
	Title string `json:"title,omitempty"`
	From  string `json:"from,omitempty"`
	URL   string `json:"url,omitempty"`
}

// change is an item that the stream does not yet have in this version.
type change struct {
	item Item
	data itemData
}

func cause(c config.Source) event.Cause { return event.Cause(event.Source + ":" + c.Name) }

// record stores a result. Marks and health go last, so after a crash halfway the pull is simply repeated.
func (s *Sources) record(ctx context.Context, c config.Source, r Result, marks Marks) (Outcome, error) {
	found, err := s.changedItems(ctx, c, r.Items)
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{next: r.Next}
	for _, n := range found {
		if n.data.Updates > 0 {
			outcome.Updated++
		} else {
			outcome.New++
		}
	}
	found = s.summarize(c, found, !s.healthOf(c).Primed)
	for batch := range slices.Chunk(found, perAppend) {
		events := make([]event.Event, len(batch))
		for i, n := range batch {
			events[i] = s.observation(c, n)
			if n.data.Lane == Action {
				outcome.Action++
			}
		}
		if err := s.k.Stream.Record(events...); err != nil {
			return outcome, err
		}
	}
	h, changes := s.healthAfter(c, r)
	last := append(s.markEvents(c, marks, r.Marks), changes...)
	if len(last) > 0 {
		if err := s.k.Stream.Record(last...); err != nil {
			return outcome, err
		}
	}
	err = s.setHealth(ctx, h)
	outcome.Health = s.Describe(c)
	return outcome, err
}

// changedItems keeps the items that are new or changed, and sorts them. Of those with one id, the last counts.
func (s *Sources) changedItems(ctx context.Context, c config.Source, items []Item) (found []change, err error) {
	all := make([]change, 0, len(items))
	place := map[string]int{}
	for _, item := range items {
		flags := fmt.Sprint(item.ToMe, item.FromMe, item.Done)
		version := cmp.Or(item.Version, Digest(item.Title, item.Text, item.From, item.URL, flags))
		n := change{item, itemData{Source: c.Name, Item: Digest(item.ID), Version: Digest(version)}}
		if i, repeated := place[n.data.Item]; repeated {
			all[i] = n
		} else {
			place[n.data.Item] = len(all)
			all = append(all, n)
		}
	}
	for batch := range slices.Chunk(all, index.MaxLimit) {
		known, err := s.known(ctx, c, batch)
		if err != nil {
			return nil, err
		}
		for _, n := range batch {
			old := known[n.data.Item]
			if old.version == n.data.Version {
				continue
			}
			n.data.Updates = old.seq
			n.data.Sorting = sortItem(c, n.item)
			n.item = n.item.scrubbed(s.k.Scrub)
			if old.dismissed {
				n.data.Lane, n.data.Reason, n.data.Rule = Background, byDismissal, 0
			}
			found = append(found, n)
		}
	}
	return found, nil
}

type storedItem struct {
	seq       int64
	version   string
	dismissed bool
}

func (s *Sources) known(ctx context.Context, c config.Source, batch []change) (map[string]storedItem, error) {
	ids := make([]string, len(batch))
	known := map[string]storedItem{}
	for i, n := range batch {
		ids[i] = n.data.Item
	}
	const query = `SELECT i.item, i.seq, i.version,
		EXISTS (SELECT 1 FROM source_dismissed d WHERE d.person = ? AND d.source = i.source AND d.item = i.item)
		FROM json_each(?) CROSS JOIN source_items i ON i.source = ? AND i.item = value`
	return known, s.k.Index.Read(ctx, func(db *sql.DB) error {
		return index.Rows(ctx, db, func(rows *sql.Rows) error {
			var id string
			var old storedItem
			err := rows.Scan(&id, &old.seq, &old.version, &old.dismissed)
			known[id] = old
			return err
		}, query, c.Person, string(event.Pack(ids)), c.Name)
	})
}

// summarize moves a backlog or a flood to the background, and adds one summary of it. The summary
// goes first, so that a crash cannot leave the items stored and the mind not told.
func (s *Sources) summarize(c config.Source, found []change, first bool) []change {
	backlog := first && len(found) > smallBacklog
	var held []string
	wakes := 0
	for i := range found {
		n := &found[i]
		if n.data.Lane == Action {
			wakes++
			if backlog || wakes > maxWakesPerPull {
				held = append(held, "- "+titleOf(n.item))
				n.data.Lane, n.data.Reason = Background, byFlood
			}
		}
		if backlog {
			n.data.Reason = byBacklog
		}
	}
	if !backlog && len(held) == 0 {
		return found
	}
	sum := change{data: itemData{Source: c.Name, Item: Digest("summary", fmt.Sprint(s.k.Stream.Last()))}}
	sum.data.Sorting = Sorting{Person: c.Person, Relation: Visible, Lane: Background, Reason: bySummary}
	sum.item.Title = fmt.Sprintf("One pull of %s found %d items", c.Name, len(found))
	if backlog {
		sum.item.Title = fmt.Sprintf("The first look at %s found a backlog of %d items", c.Name, len(found))
	}
	sum.item.Text = fmt.Sprintf("`mull source items %s` lists them.", c.Name)
	if len(held) > 0 {
		sum.data.Lane, sum.data.Relation = Action, SentTo
		sum.item.Text += fmt.Sprintf(" %d that need attention are not passed on one by one. The last of those:\n%s",
			len(held), strings.Join(held[max(len(held)-namedInSummary, 0):], "\n"))
	}
	return append([]change{sum}, found...)
}

// scrubbed is the item without secrets. They must go before anything is cut short, since half of one would
// not be found.
func (item Item) scrubbed(scrub func(string) string) Item {
	for _, field := range []*string{&item.ID, &item.Title, &item.Text, &item.From, &item.URL} {
		*field = scrub(*field)
	}
	return item
}

func titleOf(item Item) string {
	const openingTokens = 100
	opening := text.Head(item.Text, openingTokens)
	return cmp.Or(text.Line(item.Title, fieldWidth), text.Line(opening, fieldWidth), text.Line(item.ID, fieldWidth))
}

func (s *Sources) observation(c config.Source, n change) event.Event {
	item := n.item
	now := s.now()
	l := label{
		ID:    text.Line(item.ID, fieldWidth),
		Title: titleOf(item),
		From:  text.Line(item.From, fieldWidth),
		URL:   text.Line(item.URL, urlWidth),
	}
	var lines []string
	add := func(show bool, line string) {
		if show {
			lines = append(lines, line)
		}
	}
	add(item.Title != "" || item.Text == "", l.Title)
	add(n.data.Updates > 0, fmt.Sprintf("Updates: %d", n.data.Updates))
	add(l.From != "", "From: "+l.From)
	add(n.data.Lane == Action, "For: "+c.Person)
	add(item.Done, "Done: yes")
	add(l.URL != "", "Link: "+l.URL)
	add(item.Text != "", "\n"+text.Clip(strings.TrimSpace(item.Text), itemTokens))
	n.data.Expires = plausible(item.Expires, time.Time{})
	e := event.Event{
		Type: event.Observation, Actor: event.Kernel, Branch: Background, Cause: cause(c), Origin: string(cause(c)),
		Produced: plausible(item.Time, now), Observed: now,
		Text: strings.TrimSpace(strings.Join(lines, "\n")), Data: event.Pack(n.data), Detail: event.Pack(l),
	}
	if n.data.Lane == Action {
		e.Branch = event.Mind
		e.Wake = true
		e.Cause = cmp.Or(s.k.Parts.CauseOf(n.data.Task), e.Cause)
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

const (
	// marked is the type of the event whose Detail holds changes to a source's Marks. An empty value removes one.
	marked        = "source-marks"
	marksPerEvent = 2000
)

func (s *Sources) markEvents(c config.Source, old, now Marks) (events []event.Event) {
	if now == nil {
		return nil
	}
	changes := Marks{}
	for key := range old {
		if _, still := now[key]; !still {
			changes[key] = ""
		}
	}
	for key, value := range now {
		if old[key] != value && old[key] != s.k.Scrub(value) { // it was stored with its secrets removed
			changes[key] = value
		}
	}
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(changes)), marksPerEvent) {
		part := Marks{}
		for _, key := range keys {
			part[key] = changes[key]
		}
		events = append(events, event.Event{
			Type: marked, Branch: Background, Cause: cause(c), Origin: c.Name, Detail: event.Pack(part),
		})
	}
	return events
}

func (s *Sources) marks(ctx context.Context, name string) (Marks, error) {
	marks := Marks{}
	return marks, s.k.Index.Read(ctx, func(db *sql.DB) error {
		return index.Rows(ctx, db, func(rows *sql.Rows) error {
			var key, value string
			err := rows.Scan(&key, &value)
			marks[key] = value
			return err
		}, "SELECT key, value FROM source_marks WHERE source = ?", name)
	})
}

func saveMarks(tx *index.Tx, source string, changes Marks) (err error) {
	for key, value := range changes {
		if value == "" {
			err = tx.Do("DELETE FROM source_marks WHERE source = ? AND key = ?", source, key)
		} else {
			err = tx.Do("REPLACE INTO source_marks VALUES (?, ?, ?)", source, key, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
