package memory

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory/search"
)

// files and listing follow the folder. The rest follow the stream.
const schema = search.Schema + `
CREATE TABLE files (id TEXT PRIMARY KEY, stamp TEXT, item INTEGER, kind TEXT, scope TEXT, source TEXT, event INTEGER,
	time INTEGER, expires INTEGER, digest TEXT, problem TEXT);
CREATE INDEX files_by_digest ON files (digest);
CREATE INDEX files_by_event ON files (event) WHERE event > 0;
CREATE INDEX files_by_kind ON files (kind, time);
CREATE INDEX files_by_time ON files (time);
CREATE INDEX files_with_problems ON files (id) WHERE problem != '';
CREATE TABLE listing (digest TEXT);
INSERT INTO listing VALUES ('');
CREATE TABLE proofs (id TEXT PRIMARY KEY, proof TEXT);
CREATE TABLE trail (seq INTEGER PRIMARY KEY, time INTEGER, actor TEXT, id TEXT, what TEXT, other TEXT);
CREATE INDEX trail_by_id ON trail (id);
CREATE INDEX trail_by_other ON trail (other) WHERE other != '';
CREATE TABLE erased (seq INTEGER PRIMARY KEY, gone INTEGER);
CREATE TABLE echoes (seq INTEGER PRIMARY KEY)`

// The words of the trail that are not links.
const (
	wasAdded     = "added"
	hasWorked    = "worked"
	wasForgotten = "forgotten"
)

// Erasure stands where forget took something out of a text.
const Erasure = "[forgotten]"

func addEvent(tx *index.Tx, e event.Event) error {
	if e.Erased || e.Type == stream.Lost {
		if err := tx.Do("INSERT INTO erased VALUES (?, ?)", e.Seq, e.Type == stream.Lost || e.Text == Erasure); err != nil {
			return err
		}
	}
	switch e.Type {
	case Added, Linked, Worked, Forgotten:
		return addToTrail(tx, e)
	case event.Command:
		// What such a command prints is memory or the stream over again, and no evidence of its own.
		if strings.Contains(e.Text, "mull ") || strings.Contains(e.Text, "mind/"+Dir) {
			return tx.Do("INSERT INTO echoes VALUES (?)", e.Seq)
		}
	case event.Output:
		echo := false
		if len(e.Re) > 0 {
			if err := tx.Get(&echo, "SELECT EXISTS (SELECT 1 FROM echoes WHERE seq = ?)", e.Re[0]); err != nil || echo {
				return err
			}
		}
		return shelve(tx, search.Work, e, 300)
	case event.Thought:
		return shelve(tx, search.Work, e, 300)
	case event.Message, event.Say:
		return shelve(tx, search.Talk, e, 2000)
	case event.Observation:
		if !repeats(e) {
			return shelve(tx, search.Talk, e, 1000)
		}
	}
	return nil
}

func addToTrail(tx *index.Tx, e event.Event) error {
	ref := event.Unpack[Ref](e.Data)
	what := map[string]string{Added: wasAdded, Linked: ref.Link, Worked: hasWorked, Forgotten: wasForgotten}[e.Type]
	if e.Type == Added {
		if err := tx.Do("INSERT OR REPLACE INTO proofs VALUES (?, ?)", ref.ID, string(e.Detail)); err != nil {
			return err
		}
	}
	return tx.Do("INSERT INTO trail VALUES (?, ?, ?, ?, ?, ?)", e.Seq, e.Time.Unix(), e.Actor, ref.ID, what, ref.To)
}

func shelve(tx *index.Tx, shelf search.Skills, e event.Event, tokens int) error {
	if strings.TrimSpace(e.Text) == "" || e.Text == Erasure {
		return nil
	}
	item := search.Item{Key: EventSource(e.Seq), Speaker: e.From, Time: cmp.Or(e.Produced, e.Time), Text: text.Clip(e.Text, tokens)}
	if e.Conversation != "" {
		item.Thread = fmt.Sprintf("%s %d", e.Conversation, e.Time.Unix()/(24*60*60))
	}
	_, err := search.Put(tx, shelf, 0, item)
	return err
}
