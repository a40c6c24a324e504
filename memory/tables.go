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

// The tables files and listing are made from the folder, and the rest from the stream.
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

// What a step of the trail can be, besides a link.
const (
	wasAdded     = "added"
	hasWorked    = "worked"
	wasForgotten = "forgotten"
)

// Erasure stands where forget took something out of a text.
const Erasure = "[forgotten]"

// How many tokens of an event can be searched.
const (
	talkTokens        = 2000
	observationTokens = 1000
	workTokens        = 300
)

func addEvent(tx *index.Tx, e event.Event) error {
	if e.Erased || e.Type == stream.Lost {
		gone := e.Type == stream.Lost || e.Text == Erasure
		if err := tx.Do("INSERT INTO erased VALUES (?, ?)", e.Seq, gone); err != nil {
			return err
		}
	}
	switch e.Type {
	case Added, Linked, Worked, Forgotten:
		return addToTrail(tx, e)
	case event.Command:
		// Such a command only echoes memory or the stream, so its output is no evidence.
		if strings.Contains(e.Text, "mull ") || strings.Contains(e.Text, "mind/"+Dir) {
			return tx.Do("INSERT INTO echoes VALUES (?)", e.Seq)
		}
	case event.Output:
		if len(e.Re) > 0 {
			var echo bool
			err := tx.Get(&echo, "SELECT EXISTS (SELECT 1 FROM echoes WHERE seq = ?)", e.Re[0])
			if err != nil || echo {
				return err
			}
		}
		return addItem(tx, search.Work, e, workTokens)
	case event.Thought:
		return addItem(tx, search.Work, e, workTokens)
	case event.Message, event.Say:
		return addItem(tx, search.Talk, e, talkTokens)
	case event.Observation:
		if repeats(e) {
			return nil
		}
		if e.Conversation != "" { // it was overheard
			return addItem(tx, search.Talk, e, observationTokens)
		}
		return addItem(tx, search.Seen, e, observationTokens)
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

func addItem(tx *index.Tx, corpus search.Corpus, e event.Event, tokens int) error {
	if strings.TrimSpace(e.Text) == "" || e.Text == Erasure {
		return nil
	}
	item := search.Item{
		Key: EventSource(e.Seq), Speaker: e.From, Time: cmp.Or(e.Produced, e.Time), Text: text.Clip(e.Text, tokens),
	}
	if e.Conversation != "" {
		const secondsADay = 24 * 60 * 60 // a thread is one day of one conversation
		item.Thread = fmt.Sprintf("%s %d", e.Conversation, e.Time.Unix()/secondsADay)
	}
	_, err := search.Put(tx, corpus, 0, item)
	return err
}
