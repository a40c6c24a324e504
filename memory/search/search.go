// Package search ranks the items that are related to a query, with no model, and
// says which of them cover what it asks.
//
// FTS5 lists the newest items that have each term, and those of any age that have
// the terms together. The best of them are ranked here. Nothing in a query is syntax.
package search

import (
	"context"
	"database/sql"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/language"
)

// Corpus is a kind of item. Each has lists of its own, so that a flood of one cannot bury another.
type Corpus int64

// The corpora.
const (
	Files Corpus = iota // memories
	Talk                // what was said
	Seen                // what was observed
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
CREATE VIRTUAL TABLE shelf2 USING fts5 (terms, content='', columnsize=0, detail=none, tokenize='ascii');
CREATE VIRTUAL TABLE shelf3 USING fts5 (terms, content='', columnsize=0, detail=none, tokenize='ascii');
CREATE TABLE vocabulary (term TEXT PRIMARY KEY) WITHOUT ROWID;` + vectorSchema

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
	terms := language.Terms(item.Text)
	if corpus == Files || corpus == Talk {
		if err := addToVocabulary(tx, terms); err != nil {
			return 0, err
		}
	}
	_, month, day := item.Time.UTC().Date()
	terms = append(terms, monthTerm(int(month)), dayTerm(int(month), day))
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
	if err := tx.Do("DELETE FROM vectors WHERE id = ?", id); err != nil {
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
	// Meaning, if set, is the query's vector. Items near it rank higher, but that makes none of them Strong.
	Meaning Meaning
}

// Hit is an item that was found.
type Hit struct {
	ID     int64
	Corpus Corpus
	Key    string
	Score  float64
	// Strong is set if the item, with its neighbours, covers what was asked.
	Strong bool
	// Lacks holds the query's words that neither it nor its neighbours have.
	Lacks []string
	// Shared counts the query's terms that it has, and Share is the part of its own terms that those are.
	Shared int
	Share  float64
}

// Find returns the hits for a query, best first. It may return more than Limit.
func Find(ctx context.Context, db *sql.DB, query Query) ([]Hit, error) {
	s := searcher{db: db, question: parse(query.Text, query.Now), effort: effortFor(query), zone: query.Now.Location()}
	if len(s.terms) == 0 && s.date == (date{}) && query.Meaning.Model == "" {
		return nil, nil
	}
	if err := s.lookUp(ctx); err != nil {
		return nil, err
	}
	similar, err := nearest(ctx, db, query.Meaning, s.seeds)
	if err != nil {
		return nil, err
	}
	rows, err := s.load(ctx, append(s.candidates(), similar...))
	if err != nil {
		return nil, err
	}
	return s.rank(rows, similar), nil
}

// Get returns the item that a hit stands for.
func Get(ctx context.Context, db *sql.DB, id int64) (item Item, err error) {
	var seconds int64
	row := db.QueryRowContext(ctx, "SELECT key, speaker, thread, time, text FROM items WHERE id = ?", id)
	err = row.Scan(&item.Key, &item.Speaker, &item.Thread, &seconds, &item.Text)
	item.Time = time.Unix(seconds, 0).UTC()
	return item, err
}
