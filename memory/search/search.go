// Package search finds the items that answer a query, with no model, and says
// which of them match well enough to be relied on.
//
// FTS5 lists the items that have each term, and the best of them are ranked
// here. Every list is cut to its newest entries, so the work of a search does
// not grow with the number of items. Nothing in a query is syntax.
package search

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/language"
)

// Corpus is a kind of item. Each has lists of its own, so that a flood of one cannot bury another.
type Corpus int64

// The corpora.
const (
	Files Corpus = iota // memories
	Talk                // what was said and observed
	Work                // thoughts and output
)

// placeBits are the low bits of an item's id: its place in its corpus, which is in the high bits.
// So neighbours have neighbouring ids.
const placeBits = 40

func (c Corpus) base() int64   { return int64(c) << placeBits }
func (c Corpus) table() string { return "shelf" + strconv.Itoa(int(c)) }

// Schema is the package's part of the index.
const Schema = `
CREATE TABLE items (id INTEGER PRIMARY KEY, key TEXT, thread TEXT, time INTEGER, asks INTEGER, terms TEXT,` +
	` speaker TEXT, text TEXT);
CREATE TABLE speakers (term TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE VIRTUAL TABLE shelf0 USING fts5 (terms, content='', contentless_delete=1, detail=none, tokenize='ascii');
CREATE VIRTUAL TABLE shelf1 USING fts5 (terms, content='', columnsize=0, detail=none, tokenize='ascii');
CREATE VIRTUAL TABLE shelf2 USING fts5 (terms, content='', columnsize=0, detail=none, tokenize='ascii');`

// Item is one thing that can be found.
type Item struct {
	// Key is what the caller knows it by.
	Key             string
	Speaker, Thread string
	Time            time.Time
	Text            string
}

// How much of an item is a question.
const (
	tells = iota
	alsoAsks
	onlyAsks
)

func asks(text string) int {
	text = strings.TrimSpace(text)
	switch {
	case !strings.ContainsAny(text, "?？"):
		return tells
	case strings.TrimRight(text, "?？") == text || strings.Contains(text, ". ") || strings.ContainsAny(text, "!\n。"):
		return alsoAsks
	}
	return onlyAsks
}

// Put stores an item at id, or with id 0 after the others, and returns its id.
func Put(tx *index.Tx, corpus Corpus, id int64, item Item) (int64, error) {
	if id == 0 {
		const next = "SELECT max(?1, coalesce((SELECT max(id) FROM items WHERE id < ?2), 0)) + 1"
		if err := tx.Get(&id, next, corpus.base(), (corpus + 1).base()); err != nil {
			return 0, err
		}
	}
	terms := append(language.Terms(item.Text), monthTerm(int(item.Time.UTC().Month())))
	for _, name := range language.Terms(item.Speaker) {
		terms = append(terms, speakerTerm(name))
		if corpus != Work {
			if err := tx.Do("INSERT OR IGNORE INTO speakers VALUES (?)", name); err != nil {
				return 0, err
			}
		}
	}
	list := " " + strings.Join(terms, " ") + " "
	err := tx.Do("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
		id, item.Key, item.Thread, item.Time.Unix(), asks(item.Text), list, item.Speaker, item.Text)
	if err != nil {
		return 0, err
	}
	return id, tx.Do("INSERT INTO "+corpus.table()+" (rowid, terms) VALUES (?, ?)", id, list)
}

// Remove deletes an item of the Files corpus.
func Remove(tx *index.Tx, id int64) error {
	if err := tx.Do("DELETE FROM items WHERE id = ?", id); err != nil {
		return err
	}
	return tx.Do("DELETE FROM shelf0 WHERE rowid = ?", id)
}

// Query is a search.
type Query struct {
	Text string
	// Now gives the day that "yesterday" counts from, and the zone of dates.
	Now time.Time
	// Limit is how many hits the caller expects to use.
	Limit int
	// Glance looks at memories alone, and at fewer of them.
	Glance bool
}

// Hit is an item that was found.
type Hit struct {
	ID     int64
	Corpus Corpus
	Key    string
	Score  float64
	// Strong is set if the item matches well enough by its own words.
	Strong bool
	// Shared counts the query's terms that it has, and Share is the part of its own terms that those are.
	Shared int
	Share  float64
}

// Find returns the hits for a query, best first. It may return more than Limit.
func Find(ctx context.Context, db *sql.DB, query Query) ([]Hit, error) {
	s := searcher{db: db, question: parse(query.Text, query.Now), effort: effortFor(query), zone: query.Now.Location()}
	if len(s.terms) == 0 {
		return nil, nil
	}
	if err := s.lookUp(ctx); err != nil {
		return nil, err
	}
	rows, err := s.load(ctx, s.candidates())
	if err != nil {
		return nil, err
	}
	return s.rank(rows), nil
}

// Get returns the item that a hit stands for.
func Get(ctx context.Context, db *sql.DB, id int64) (item Item, err error) {
	var seconds int64
	row := db.QueryRowContext(ctx, "SELECT key, speaker, thread, time, text FROM items WHERE id = ?", id)
	err = row.Scan(&item.Key, &item.Speaker, &item.Thread, &seconds, &item.Text)
	item.Time = time.Unix(seconds, 0).UTC()
	return item, err
}

// effort is how far a search looks.
type effort struct {
	corpora []Corpus
	// listed is how many items are read for a term in a corpus, seeds how many
	// are ranked, and reach how many neighbours each brings from either side.
	listed, seeds, reach int
}

func effortFor(query Query) effort {
	if query.Glance {
		return effort{corpora: []Corpus{Files}, listed: 60, seeds: query.Limit}
	}
	return effort{corpora: []Corpus{Files, Talk, Work}, listed: 700, seeds: query.Limit + 60, reach: 2}
}

// searcher is one search.
type searcher struct {
	question
	effort
	db   *sql.DB
	zone *time.Location

	// total is how many items the corpora hold.
	total float64
	// inMonth lists items from the month that the query names, and together those that have its common terms.
	inMonth, together term
}

// lookUp lists the items that have each term, and weighs the terms by how rare they are.
func (s *searcher) lookUp(ctx context.Context) error {
	texts := make([]string, len(s.terms))
	for i, t := range s.terms {
		texts[i] = t.text
	}
	speakers, err := index.Column[string](ctx, s.db,
		"SELECT term FROM speakers WHERE term IN (SELECT value FROM json_each(?))", string(event.Pack(texts)))
	if err != nil {
		return err
	}
	wanted := slices.Clone(s.terms)
	matches := make([]string, len(s.terms))
	for i, t := range s.terms {
		matches[i] = `"` + t.text + `"`
		t.speaker = slices.Contains(speakers, t.text)
		if t.speaker {
			matches[i] += ` OR "` + speakerTerm(t.text) + `"`
		}
	}
	if s.date.month != 0 {
		wanted = append(wanted, &s.inMonth)
		matches = append(matches, `"`+monthTerm(s.date.month)+`"`)
	}
	for _, corpus := range s.corpora {
		if err := s.lookIn(ctx, corpus, wanted, matches); err != nil {
			return err
		}
	}
	s.weigh()
	return nil
}

// lookIn adds to each wanted term the items of one corpus that match its FTS5 expression.
func (s *searcher) lookIn(ctx context.Context, corpus Corpus, wanted []*term, matches []string) error {
	var last int64
	const newest = "SELECT coalesce(max(id), 0) FROM items WHERE id < ?"
	err := s.db.QueryRowContext(ctx, newest, (corpus + 1).base()).Scan(&last)
	if err != nil || last <= corpus.base() {
		return err
	}
	size := float64(last - corpus.base())
	s.total += size
	lists, err := s.lists(ctx, corpus, matches, 0, s.listed)
	if err != nil {
		return err
	}
	var common []string
	for i, ids := range lists {
		items := float64(len(ids))
		if len(ids) == s.listed {
			// The list was cut. Assume that the term is as common in the older items as in these.
			items *= size / float64(last-ids[len(ids)-1]+1)
			common = append(common, "("+matches[i]+")")
		}
		wanted[i].items += items
		wanted[i].ids = append(wanted[i].ids, ids...)
	}
	if len(common) < 2 || s.reach == 0 {
		return nil
	}
	// An older item is on none of the lists that were cut, though it may have every one of their terms.
	const depth = 50_000
	lists, err = s.lists(ctx, corpus, []string{strings.Join(common, " AND ")}, last-depth, s.seeds/2)
	if err != nil {
		return err
	}
	s.together.ids = append(s.together.ids, lists[0]...)
	return nil
}

// lists returns, for each FTS5 expression, the newest ids above floor that match it.
func (s *searcher) lists(
	ctx context.Context, corpus Corpus, matches []string, floor int64, limit int,
) ([][]int64, error) {
	query := fmt.Sprintf(`SELECT (SELECT coalesce(group_concat(n), '') FROM
		(SELECT rowid - ?4 AS n FROM %[1]s WHERE %[1]s MATCH j.value AND rowid > ?2 ORDER BY rowid DESC LIMIT ?3))
		FROM json_each(?1) j`, corpus.table())
	joined, err := index.Column[string](ctx, s.db, query, string(event.Pack(matches)), floor, limit, corpus.base())
	if err != nil {
		return nil, err
	}
	lists := make([][]int64, len(joined))
	for i, list := range joined {
		for number := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
			n, err := strconv.ParseInt(number, 10, 64)
			if err != nil {
				return nil, err
			}
			lists[i] = append(lists[i], corpus.base()+n)
		}
	}
	return lists, nil
}

// row is what ranking needs of an item.
type row struct {
	key, thread, terms string
	time               time.Time
	asks               int
	// has is how well it has each of the query's terms, from 0 to 1.
	has []float64
}

func (s *searcher) load(ctx context.Context, ids []int64) (map[int64]*row, error) {
	const query = "SELECT id, key, thread, time, asks, terms FROM items WHERE id IN (SELECT value FROM json_each(?))"
	rows := make(map[int64]*row, len(ids))
	err := index.Rows(ctx, s.db, func(found *sql.Rows) error {
		var id, seconds int64
		r := &row{}
		err := found.Scan(&id, &r.key, &r.thread, &seconds, &r.asks, &r.terms)
		r.time = time.Unix(seconds, 0).In(s.zone)
		rows[id] = r
		return err
	}, query, string(event.Pack(ids)))
	return rows, err
}
