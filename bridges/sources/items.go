package sources

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/text"
)

// dismissed is the type of the event in which a person is done with an item, updates and all.
const dismissed = "source-dismissed"

// Ref names an item through all of its versions.
type Ref struct {
	Source string `json:"source"`
	Item   string `json:"item"`
}

// Entry is an item as the stream holds it.
type Entry struct {
	Seq int64 `json:"id"`
	Ref
	Title string `json:"title"`
	From  string `json:"from,omitempty"`
	URL   string `json:"url,omitempty"`
	Sorting
	Updates  int64     `json:"updates,omitempty"`
	Produced time.Time `json:"produced"`
	Observed time.Time `json:"observed"`
	Expires  time.Time `json:"expires,omitzero"`
}

// Backlog reports whether the item was there already when its source was added.
func (e Entry) Backlog() bool { return e.Reason == byBacklog }

// Handled reports whether it needs nothing more.
func (e Entry) Handled() bool { return e.Reason == byDone || e.Reason == byDismissal }

// Pressing reports whether it was meant for the action lane.
func (e Entry) Pressing() bool { return e.Lane == Action || e.Reason == byFlood }

func isItem(e event.Event) bool {
	return e.Type == event.Observation && e.Actor == event.Kernel && strings.HasPrefix(e.Origin, event.Source+":")
}

func entryOf(e event.Event) (entry Entry, version string) {
	f := event.Unpack[itemData](e.Data)
	l := event.Unpack[label](e.Detail)
	title := cmp.Or(l.Title, text.Line(text.Head(e.Text, 50), fieldWidth), "(forgotten)")
	return Entry{
		Seq: e.Seq, Ref: Ref{f.Source, f.Item}, Title: title, From: l.From, URL: l.URL, Sorting: f.Sorting,
		Updates: f.Updates, Produced: e.Produced, Observed: e.Observed, Expires: f.Expires,
	}, f.Version
}

func tables() index.Table {
	return index.Table{Add: add, Schema: `
CREATE TABLE source_items (seq INTEGER PRIMARY KEY, source TEXT, item TEXT, version TEXT, seen INTEGER, pressing INTEGER, backlog INTEGER, entry TEXT, UNIQUE (source, item));
CREATE INDEX source_items_seen ON source_items (pressing, backlog, seen, source);
CREATE TABLE source_marks (source TEXT, key TEXT, value TEXT, PRIMARY KEY (source, key)) WITHOUT ROWID;
CREATE TABLE source_dismissed (person TEXT, source TEXT, item TEXT, PRIMARY KEY (person, source, item)) WITHOUT ROWID;
CREATE TABLE source_health (source TEXT PRIMARY KEY, data TEXT, problem TEXT)`}
}

func add(tx *index.Tx, e event.Event) error {
	switch {
	case isItem(e):
		entry, version := entryOf(e)
		return tx.Do("REPLACE INTO source_items VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
			e.Seq, entry.Source, entry.Item, version, e.Time.Unix(),
			entry.Pressing(), entry.Backlog(), string(event.Pack(entry)))
	case e.Type == HealthChanged:
		h := event.Unpack[health](e.Data)
		h.problem = e.Text
		return h.save(tx)
	case e.Type == dismissed:
		ref := event.Unpack[Ref](e.Data)
		return tx.Do("REPLACE INTO source_dismissed VALUES (?, ?, ?)", e.From, ref.Source, ref.Item)
	case e.Type == marked:
		return saveMarks(tx, e.Origin, event.Unpack[Marks](e.Detail))
	}
	return nil
}

// Entry returns the item that an observation holds.
func (s *Sources) Entry(seq int64) (Entry, error) {
	e, err := s.k.Stream.Get(seq)
	if err != nil {
		return Entry{}, err
	}
	if !isItem(e) {
		return Entry{}, fmt.Errorf("%d is not an item from a source; a brief gives each item's number, "+
			"and so does `mull source items`", seq)
	}
	entry, _ := entryOf(e)
	return entry, nil
}

// Query picks items, each in its newest version. A field left empty picks all.
type Query struct {
	Source, Search string
	// After and Through are seqs.
	After, Through int64
	// PressingSince keeps those meant for the action lane since then.
	PressingSince time.Time
	// Limit keeps the newest.
	Limit int
}

func (q Query) sql() (string, []any) {
	where := "seq > ?"
	args := []any{q.After}
	and := func(used bool, condition string, value any) {
		if used {
			where = where + " AND " + condition
			args = append(args, value)
		}
	}
	and(q.Through > 0, "seq <= ?", q.Through)
	and(q.Source != "", "+source = ?", q.Source)
	and(q.Search != "", "seq IN (SELECT rowid FROM words WHERE words MATCH ?)", cmp.Or(index.Match(q.Search), `""`))
	const pressing = "seq IN (SELECT seq FROM source_items WHERE pressing = 1 AND backlog = 0 AND seen >= ?)"
	and(!q.PressingSince.IsZero(), pressing, q.PressingSince.Unix())
	return " FROM source_items WHERE " + where, args
}

// Items returns the items that match, newest first.
func (s *Sources) Items(ctx context.Context, q Query) (entries []Entry, err error) {
	from, args := q.sql()
	err = s.k.Index.Read(ctx, func(db *sql.DB) error {
		entries, err = readEntries(ctx, db, "SELECT entry"+from+" ORDER BY seq DESC LIMIT ?", append(args, q.Limit)...)
		return err
	})
	return entries, err
}

// Count is the number of items that match, whatever the limit.
func (s *Sources) Count(ctx context.Context, q Query) (n int, err error) {
	from, args := q.sql()
	err = s.k.Index.Read(ctx, func(db *sql.DB) error {
		return db.QueryRowContext(ctx, "SELECT count(*)"+from, args...).Scan(&n)
	})
	return n, err
}

func readEntries(ctx context.Context, db *sql.DB, query string, args ...any) (entries []Entry, err error) {
	err = index.Rows(ctx, db, func(rows *sql.Rows) error {
		var raw []byte
		err := rows.Scan(&raw)
		entries = append(entries, event.Unpack[Entry](raw))
		return err
	}, query, args...)
	return entries, err
}

// Dismiss records that a person is done with an item, which may be another stream's.
func (s *Sources) Dismiss(person string, ref Ref) error {
	return s.k.Stream.Record(event.Event{
		Type: dismissed, Actor: person, From: person, Branch: Background, Data: event.Pack(ref),
	})
}

// Dismissals adds to done the items that a person is done with.
func (s *Sources) Dismissals(ctx context.Context, person string, done map[Ref]bool) error {
	return s.k.Index.Read(ctx, func(db *sql.DB) error {
		return index.Rows(ctx, db, func(rows *sql.Rows) error {
			var ref Ref
			err := rows.Scan(&ref.Source, &ref.Item)
			done[ref] = true
			return err
		}, "SELECT source, item FROM source_dismissed WHERE person = ?", person)
	})
}
