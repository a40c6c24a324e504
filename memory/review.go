package memory

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/index"
)

// Stale is a memory that needs someone's attention.
type Stale struct {
	ID  string `json:"id"`
	Why string `json:"why"`
}

// staleAfter is how long a workflow may go without being confirmed.
const staleAfter = 90 * 24 * time.Hour

// Review lists the memories that are broken, unsourced, expired, in doubt or long untried.
func (s *Store) Review(ctx context.Context, world World) (stale []Stale, err error) {
	var all []Memory
	err = s.read(ctx, func(r reader) error {
		all, err = r.memories(ctx, "SELECT id FROM files ORDER BY time, id")
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, m := range all {
		for _, why := range s.doubts(ctx, m, world) {
			stale = append(stale, Stale{m.ID, why})
		}
	}
	return stale, nil
}

func (s *Store) doubts(ctx context.Context, m Memory, world World) []string {
	switch m.Excluded {
	case Unsourced:
		return []string{cmp.Or(m.problem, "its source, "+m.Source+", does not exist")}
	case Expired:
		return []string{"expired " + age(m.Expires, s.now()) + " ago"}
	case Superseded, Falsified:
		return nil
	}
	recheck(ctx, &m, world)
	doubts := slices.DeleteFunc(m.Flags, func(flag string) bool { return flag == Edited || flag == NotRechecked })
	if !m.Worked.IsZero() && s.now().Sub(m.Worked) > staleAfter {
		doubts = append(doubts, "last worked "+age(m.Worked, s.now())+" ago")
	}
	return doubts
}

// List returns the newest n memories, of one kind if that is given.
func (s *Store) List(ctx context.Context, kind string, n int) (found []Memory, err error) {
	const query = "SELECT id FROM files WHERE ?1 IN ('', kind) ORDER BY time DESC, item DESC LIMIT ?2"
	err = s.read(ctx, func(r reader) error {
		found, err = r.memories(ctx, query, kind, n)
		return err
	})
	return found, err
}

// problemsShown is how many broken files are named in status, and after a recall.
const problemsShown = 3

// Problems names up to n files that are broken or have no source, as of the last sweep.
func (s *Store) Problems(ctx context.Context, n int) (problems []string, err error) {
	const query = "SELECT 'mind/" + Dir + "/' || id || '.md is left out of recall: ' || problem " +
		"FROM files WHERE problem != '' ORDER BY id LIMIT ?"
	err = s.k.Index.Peek(ctx, func(db *sql.DB) (err error) {
		problems, err = index.Column[string](ctx, db, query, n)
		return err
	})
	return problems, err
}
