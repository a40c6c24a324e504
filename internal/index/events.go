package index

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
)

// searchedTokens is how much of one event's text can be searched for.
const searchedTokens = 16_000

func eventsTable() Table {
	return Table{
		Schema: `
CREATE TABLE events (seq INTEGER PRIMARY KEY, time INTEGER, type TEXT, branch TEXT, person TEXT, conversation TEXT, key TEXT);
CREATE INDEX by_type ON events (type);
CREATE INDEX by_branch ON events (branch);
CREATE INDEX by_person ON events (person) WHERE person IS NOT NULL;
CREATE INDEX by_conversation ON events (conversation) WHERE conversation IS NOT NULL;
CREATE INDEX by_key ON events (key) WHERE key IS NOT NULL;
CREATE TABLE hours (hour INTEGER PRIMARY KEY, first INTEGER, last INTEGER);
CREATE VIRTUAL TABLE words USING fts5 (text, content='', contentless_delete=1,
	tokenize="unicode61 remove_diacritics 2 tokenchars '` + alphabetMarks() + `'")`,
		Add: func(tx *Tx, e event.Event) error {
			err := tx.Do("INSERT INTO events VALUES (?, ?, ?, ?, nullif(?, ''), nullif(?, ''), nullif(?, ''))",
				e.Seq, e.Time.UnixMilli(), e.Type, e.Branch, cmp.Or(e.From, e.To), e.Conversation, e.Key)
			if err != nil {
				return err
			}
			err = tx.Do("INSERT INTO hours VALUES (?1, ?2, ?2) ON CONFLICT DO UPDATE SET last = ?2",
				hourOf(e.Time), e.Seq)
			if err != nil || e.Text == "" {
				return err
			}
			terms := Terms(text.Head(e.Text, searchedTokens))
			return tx.Do("INSERT INTO words (rowid, text) VALUES (?, ?)", e.Seq, terms)
		},
	}
}

// hourOf is the key of the table that turns a span of time into a span of seqs.
// An index on time could not, since a clock may be set back.
func hourOf(t time.Time) int64 { return t.Unix() / 3600 }

// Query picks events. A field left empty picks all.
type Query struct {
	Types        []string
	Skip         []string // types to leave out
	Branch       string
	Person       string // who spoke, or who was spoken to
	Conversation string
	Key          string
	Search       string // words that must all occur
	Since, Until time.Time
	// After and Before are seqs, and are themselves left out.
	After, Before int64
	// Limit keeps the newest matches, or with Oldest the oldest. It is at most MaxLimit.
	Limit  int
	Oldest bool
}

// MaxLimit is the most events that one Find returns.
const MaxLimit = 1000

// Find returns the events that match, oldest first.
func (ix *Index) Find(ctx context.Context, q Query) ([]event.Event, error) {
	seqs, err := ix.Seqs(ctx, q)
	if err != nil {
		return nil, err
	}
	events := make([]event.Event, len(seqs))
	for i, seq := range seqs {
		if events[i], err = ix.stream.Get(seq); err != nil {
			return nil, err
		}
	}
	return events, nil
}

// Seqs is Find without reading the events.
func (ix *Index) Seqs(ctx context.Context, q Query) (seqs []int64, err error) {
	if q.Search != "" && Match(q.Search) == "" {
		return nil, nil
	}
	needed := ix.stream.Last()
	if q.Before > 0 {
		needed = min(needed, q.Before-1)
	}
	query, args := q.sql()
	err = ix.readTo(ctx, needed, func(db *sql.DB) (err error) {
		seqs, err = Column[int64](ctx, db, query, args...)
		return err
	})
	slices.Sort(seqs)
	return seqs, err
}

func (q Query) sql() (query string, args []any) {
	where := []string{"1"}
	tables, seq := "events", "seq"
	if q.Search != "" {
		tables, seq = "words CROSS JOIN events ON seq = words.rowid", "words.rowid"
	}
	add := func(used bool, condition string, values ...any) {
		if used {
			where = append(where, condition)
			args = append(args, values...)
		}
	}
	// SQLite cannot know which column narrows the search most; a unary plus keeps
	// it off the indexes of the broad ones when a narrow one is given.
	broad := ""
	if q.Person != "" || q.Conversation != "" || q.Key != "" {
		broad = "+"
	}
	add(q.Search != "", "words MATCH ?", Match(q.Search))
	add(q.Person != "", "person = ?", q.Person)
	add(q.Conversation != "", "conversation = ?", q.Conversation)
	add(q.Key != "", "key = ?", q.Key)
	add(q.Branch == event.Mind, "+branch = ?", q.Branch)
	if q.Branch != "" && q.Branch != event.Mind {
		add(true, broad+"branch = ?", q.Branch)
		broad = "+"
	}
	among := func(test string, names []string) {
		values := make([]any, len(names))
		for i, name := range names {
			values[i] = name
		}
		placeholders := strings.TrimSuffix(strings.Repeat("?,", len(names)), ",")
		add(len(names) > 0, test+" ("+placeholders+")", values...)
	}
	among(broad+"type IN", q.Types)
	among("+type NOT IN", q.Skip)
	add(q.After > 0, seq+" > ?", q.After)
	add(q.Before > 0, seq+" < ?", q.Before)
	add(!q.Since.IsZero(), "time >= ? AND "+seq+" >= (SELECT min(first) FROM hours WHERE hour >= ?)",
		q.Since.UnixMilli(), hourOf(q.Since))
	add(!q.Until.IsZero(), "time < ? AND "+seq+" <= (SELECT max(last) FROM hours WHERE hour <= ?)",
		q.Until.UnixMilli(), hourOf(q.Until))
	order := " DESC"
	if q.Oldest {
		order = ""
	}
	query = "SELECT seq FROM " + tables + " WHERE " + strings.Join(where, " AND ") +
		" ORDER BY " + seq + order + " LIMIT ?"
	limit := cmp.Or(q.Limit, MaxLimit)
	return query, append(args, min(limit, MaxLimit))
}

// Rows calls scan for each row of a query.
func Rows(ctx context.Context, db *sql.DB, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	for err == nil && rows.Next() {
		err = scan(rows)
	}
	return errors.Join(err, rows.Err(), rows.Close())
}

// Column returns the rows of a query that has one column.
func Column[T any](ctx context.Context, db *sql.DB, query string, args ...any) (values []T, err error) {
	err = Rows(ctx, db, func(rows *sql.Rows) error {
		var value T
		err := rows.Scan(&value)
		values = append(values, value)
		return err
	}, query, args...)
	return values, err
}

// Once appends events together, unless the first one's Key is already in the
// stream. It returns that event's seq either way, and whether it is new.
func (ix *Index) Once(ctx context.Context, events ...event.Event) (seq int64, fresh bool, err error) {
	if key := events[0].Key; key != "" {
		ix.once.Lock()
		defer ix.once.Unlock()
		earlier, err := ix.Seqs(ctx, Query{Key: key, Limit: 1})
		if err != nil {
			return 0, false, err
		}
		if len(earlier) > 0 {
			return earlier[0], false, nil
		}
	}
	stored, err := ix.stream.Append(events...)
	if err != nil {
		return 0, false, err
	}
	return stored[0].Seq, true, nil
}
