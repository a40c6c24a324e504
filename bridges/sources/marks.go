package sources

import (
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
)

const (
	// marked is the type of the event whose Detail holds changes to a source's Marks. An empty value removes one.
	marked       = "source-marks"
	marksAnEvent = 2000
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
		if old[key] != value && old[key] != s.Scrub(value) { // it was stored with its secrets removed
			changes[key] = value
		}
	}
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(changes)), marksAnEvent) {
		part := Marks{}
		for _, key := range keys {
			part[key] = changes[key]
		}
		events = append(events, event.Event{Type: marked, Branch: Background, Cause: cause(c), Origin: c.Name, Detail: event.Pack(part)})
	}
	return events
}

func (s *Sources) marks(ctx context.Context, name string) (Marks, error) {
	marks := Marks{}
	return marks, s.Index.Read(ctx, func(db *sql.DB) error {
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
