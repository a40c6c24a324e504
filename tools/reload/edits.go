package reload

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/tools/history"
)

// Revert undoes its target. The change that it returns has no ID if there was nothing to undo.
func (r *Reloader) Revert(ctx context.Context, by history.Stamp, t history.Target, force bool) (history.Change, error) {
	switch {
	case t.Shipped:
		by.Note = "revert to the shipped files"
	case t.ID != "":
		by.Note = "revert " + t.ID
	default:
		by.Note = "revert to " + t.Since.Format(time.RFC3339)
	}
	c, err := r.edit(ctx, func() (history.Change, error) { return r.History.Revert(t, history.Undo{Stamp: by, Force: force}) })
	if c.ID == "" || by.By != event.Owner {
		return c, err
	}
	words := fmt.Sprintf("The owner undid a change to your files (%s): %s. `mull diff %s` shows it.", c.Note, c.Files(), c.ID)
	return c, errors.Join(err, r.Stream.Record(event.Event{Type: event.Observation, Origin: origin, Text: words}))
}

// Edit records what edit does to the files as a change of its own, and puts it into force.
func (r *Reloader) Edit(ctx context.Context, by history.Stamp, edit func() error) error {
	_, err := r.edit(ctx, func() (history.Change, error) {
		failed := edit()
		c, err := r.History.Record(by)
		return c, errors.Join(failed, err)
	})
	return err
}
