package index

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
)

const (
	// batchDelay is how long events collect before they are indexed together.
	batchDelay = 500 * time.Millisecond
	// snapshotEvery bounds how many events a start after a kill has to replay.
	snapshotEvery = 200
	perCommit     = 5000
)

// Follow keeps the index and its snapshot close behind the stream until ctx ends.
func (ix *Index) Follow(ctx context.Context) {
	ix.stream.OnEvents(ctx, func(ctx context.Context) (time.Time, error) {
		if !clock.Wait(ctx, ix.stream.Clock(), batchDelay, nil) {
			return time.Time{}, nil
		}
		return time.Time{}, ix.save(ctx, snapshotEvery)
	})
}

// save catches up, and takes a snapshot if the last is at least age events old.
func (ix *Index) save(ctx context.Context, age int64) error {
	return ix.Read(ctx, func(*sql.DB) error {
		ix.writing.Lock()
		defer ix.writing.Unlock()
		if ix.stream.Last()-ix.saved < age {
			return nil
		}
		snapshot, err := ix.stream.Snapshot()
		if err != nil {
			return err
		}
		if _, err := ix.db.ExecContext(ctx, "UPDATE snapshot SET folds = ?", []byte(event.Pack(snapshot))); err != nil {
			return fmt.Errorf("saving a snapshot in the index: %w", err)
		}
		ix.saved = snapshot.Seq
		return nil
	})
}

func (ix *Index) catchUp(ctx context.Context, to int64) error {
	if ix.cursor.Load() >= to {
		return nil
	}
	ix.writing.Lock()
	defer ix.writing.Unlock()
	for start := ix.cursor.Load(); ix.cursor.Load() < to; {
		var last event.Event
		err := ix.transact(ctx, func(tx *Tx) error {
			from := ix.cursor.Load()
			for e, err := range ix.stream.Scan(from + 1) {
				if err != nil {
					return err
				}
				if err := ix.add(tx, e); err != nil {
					return err
				}
				ix.report("rebuilding the index", e.Seq-start, to-start)
				last = e
				if e.Seq-from == perCommit {
					break
				}
			}
			return tx.Do("UPDATE place SET seq = ?, chain = ?", last.Seq, last.Chain)
		})
		if err != nil {
			return fmt.Errorf("updating the index: %w", err)
		}
		ix.cursor.Store(last.Seq)
	}
	return nil
}

func (ix *Index) add(tx *Tx, e event.Event) error {
	for _, table := range ix.tables {
		if table.Add == nil {
			continue
		}
		if err := table.Add(tx, e); err != nil {
			return err
		}
	}
	return nil
}

// Tx is a transaction on the index.
type Tx struct {
	*sql.Tx
	prepared map[string]*sql.Stmt
}

// Do runs a statement, which is compiled only once in a transaction.
func (tx *Tx) Do(query string, args ...any) error {
	statement, err := tx.compiled(query)
	if err != nil {
		return err
	}
	_, err = statement.Exec(args...)
	return err
}

// Get is Do for a query that gives one value.
func (tx *Tx) Get(into any, query string, args ...any) error {
	statement, err := tx.compiled(query)
	if err != nil {
		return err
	}
	return statement.QueryRow(args...).Scan(into)
}

func (tx *Tx) compiled(query string) (statement *sql.Stmt, err error) {
	statement = tx.prepared[query]
	if statement == nil {
		statement, err = tx.Prepare(query)
		tx.prepared[query] = statement
	}
	return statement, err
}

func (ix *Index) transact(ctx context.Context, write func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Transactions are short, and one that ctx rolled back could outlive the write lock.
	tx, err := ix.db.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	if err := write(&Tx{tx, map[string]*sql.Stmt{}}); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}
