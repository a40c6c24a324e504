package memory

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
)

// The links from one memory to another.
const (
	Supersedes  = "supersedes"
	Falsifies   = "falsifies"
	DerivesFrom = "derives-from"
)

func isLink(word string) bool { return word == Supersedes || word == Falsifies || word == DerivesFrom }

// Link declares how one memory bears on another. Declaring it again changes nothing.
func (s *Store) Link(ctx context.Context, id, link, to string, by Author) error {
	if !isLink(link) {
		return fmt.Errorf("%q is not a link; use supersedes, falsifies or derives-from", link)
	}
	if id == to {
		return errors.New("a memory cannot be linked to itself")
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	var declared []string
	err := s.read(ctx, func(r reader) error {
		from, err := r.memory(ctx, id)
		if err != nil {
			return err
		}
		if _, err := r.memory(ctx, to); err != nil {
			return err
		}
		declared, err = r.column(ctx, "SELECT id FROM trail WHERE id = ? AND what = ? AND other = ?", id, link, to)
		if err != nil {
			return err
		}
		// This also rules out a circle, in which every memory would be replaced.
		if len(declared) == 0 && link != DerivesFrom && from.Excluded != "" {
			return fmt.Errorf("%s is itself %s, so it cannot replace another; "+
				"add a new memory with its source, and link that", id, from.Excluded)
		}
		return nil
	})
	if err != nil || len(declared) > 0 {
		return err
	}
	news := fmt.Sprintf("%s declared that %s %s %s.", by.Actor, id, link, to)
	return s.record(by.event(Linked, Ref{ID: id, Link: link, To: to}), news, nil)
}

// Confirm records that a workflow worked. shown is the event that shows it; only the owner's word needs none.
func (s *Store) Confirm(ctx context.Context, id string, shown int64, by Author) error {
	var m Memory
	err := s.read(ctx, func(r reader) (err error) {
		m, err = r.memory(ctx, id)
		return err
	})
	switch {
	case err != nil:
		return err
	case m.Kind != Workflow:
		return fmt.Errorf("%s is a %s, and only a workflow is confirmed", id, m.Kind)
	case m.Excluded != "":
		return fmt.Errorf("%s is %s; `mull mem show %s` gives what replaced it", id, m.Excluded, id)
	}
	worked := by.event(Worked, Ref{ID: id})
	if shown != 0 || by.Actor != event.Owner {
		if err := s.showsSuccess(shown); err != nil {
			return err
		}
		worked.Re = []int64{shown}
	}
	return s.k.Stream.Record(worked)
}

func (s *Store) showsSuccess(seq int64) error {
	if seq > 0 && seq <= s.k.Stream.Last() {
		e, err := s.k.Stream.Get(seq)
		if err != nil || Succeeded(e) {
			return err
		}
	}
	return errors.New("name the event that shows it worked with --source event:N: " +
		"output that ended with exit 0, an observation, or a person's message")
}

// Succeeded reports whether an event can show that some work succeeded.
func Succeeded(e event.Event) bool {
	if e.Exit != nil {
		return *e.Exit == 0
	}
	return e.Type == event.Message || (e.Type == event.Observation && !repeats(e))
}

// Step is one thing that happened to a memory: it was added, linked, confirmed or forgotten.
type Step struct {
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	By   string    `json:"by"`
	ID   string    `json:"id"`
	What string    `json:"what"`
	To   string    `json:"to,omitempty"`
	// Reason is why it was forgotten.
	Reason string `json:"reason,omitempty"`
}

// Shown is a memory with its trail, oldest step first. Of a forgotten memory only the trail is left.
type Shown struct {
	Memory
	Trail []Step `json:"trail"`
}

// Show returns a memory, even one that recall leaves out, and the trail of all that it is linked with.
func (s *Store) Show(ctx context.Context, id string, world World) (shown Shown, err error) {
	err = s.read(ctx, func(r reader) (err error) {
		if shown.Trail, err = r.trail(ctx, id); err != nil {
			return err
		}
		shown.Memory, err = r.memoryOrTombstone(ctx, id)
		return err
	})
	if err != nil {
		return shown, err
	}
	for i, step := range shown.Trail {
		if step.What == wasForgotten {
			tombstone, err := s.k.Stream.Get(step.Seq)
			if err != nil {
				return shown, err
			}
			shown.Trail[i].Reason = tombstone.Text
		}
	}
	recheck(ctx, &shown.Memory, world)
	return shown, nil
}

// Excluded says why recall leaves a memory out, which may be that it is Forgotten, or "" if it does not.
func (s *Store) Excluded(ctx context.Context, id string) (why string, err error) {
	err = s.read(ctx, func(r reader) error {
		m, err := r.memoryOrTombstone(ctx, id)
		why = m.Excluded
		return err
	})
	return why, err
}

// memoryOrTombstone is like memory, but returns a forgotten one as excluded rather than unknown.
func (r reader) memoryOrTombstone(ctx context.Context, id string) (Memory, error) {
	m, missing := r.memory(ctx, id)
	if !errors.Is(missing, ErrUnknown) {
		return m, missing
	}
	tombstones, err := r.column(ctx, "SELECT id FROM trail WHERE id = ? AND what = ?", id, wasForgotten)
	if err != nil {
		return m, err
	}
	if len(tombstones) == 0 {
		return m, missing
	}
	m.Excluded = Forgotten
	return m, nil
}

func (r reader) trail(ctx context.Context, id string) ([]Step, error) {
	steps := []Step{}
	err := index.Rows(ctx, r.db, func(rows *sql.Rows) error {
		var step Step
		var seconds int64
		err := rows.Scan(&step.Seq, &seconds, &step.By, &step.ID, &step.What, &step.To)
		step.Time = unix(seconds)
		steps = append(steps, step)
		return err
	}, `WITH RECURSIVE kin(id) AS (SELECT ?
		UNION SELECT other FROM trail t JOIN kin ON t.id = kin.id AND other != ''
		UNION SELECT t.id FROM trail t JOIN kin ON other = kin.id AND other != '' LIMIT 100)
		SELECT seq, time, actor, id, what, other FROM trail WHERE id IN kin ORDER BY seq DESC LIMIT 200`, id)
	slices.Reverse(steps)
	return steps, err
}
