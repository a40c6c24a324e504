// Package index is the SQLite cache over a stream: searches, and the snapshot
// that folds resume from.
//
// It holds nothing that the stream and the mind's files do not. A file that is
// missing, stale or damaged is rebuilt. It follows the stream off the path of a
// turn, yet every query sees all events that were stored before it.
package index

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"sync"
	"sync/atomic"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/logs"
	"github.com/mull-agent/mull/internal/stream"
)

// Table is one part of the index. Changing any Schema rebuilds the whole.
type Table struct {
	Schema string
	// Add, if set, is given each event once, in order.
	Add func(tx *Tx, e event.Event) error
}

// Progress is told how far a long catch-up has got.
type Progress func(what string, done, total int64)

// Index is the cache over one stream. It is safe for concurrent use.
type Index struct {
	path     string
	stream   *stream.Stream
	tables   []Table
	progress Progress
	log      *slog.Logger

	once sync.Mutex // makes Once's lookup and append atomic

	swap sync.RWMutex // held for writing while the file is replaced
	db   *sql.DB

	writing sync.Mutex
	cursor  atomic.Int64 // the last event that the tables have
	saved   int64        // the seq of the snapshot
}

// New returns an index that is not yet open. progress may be nil.
func New(path string, s *stream.Stream, progress Progress, log *slog.Logger) *Index {
	return &Index{path: path, stream: s, tables: []Table{eventsTable()}, progress: progress, log: log}
}

// Add adds a table. It panics after Open, since the table would never be made.
func (ix *Index) Add(table Table) {
	if ix.db != nil {
		panic("index: a table was added after the index was opened; add it in its part's constructor")
	}
	ix.tables = append(ix.tables, table)
}

// Open opens the file, restores the stream's folds from it, and catches up.
func (ix *Index) Open(ctx context.Context) error {
	at, err := ix.resume(ctx)
	if damage := ix.stream.Expect(at.seq); damage != nil {
		return errors.Join(damage, ix.db.Close())
	}
	_, version := ix.schema()
	if err == nil && at.version == version && ix.stream.Holds(at.seq, at.chain) {
		ix.cursor.Store(at.seq)
		ix.saved = at.snapshot.Seq
	} else {
		at = place{}
		if err := ix.reset(ctx); err != nil {
			return fmt.Errorf("making a new index: %w", err)
		}
	}
	err = ix.stream.Restore(at.snapshot, func(done, total int64) { ix.report("reading the stream", done, total) })
	if err == nil {
		err = ix.Read(ctx, func(*sql.DB) error { return nil })
	}
	if err != nil {
		return errors.Join(err, ix.db.Close())
	}
	return nil
}

func (ix *Index) report(what string, done, total int64) {
	const every = 10_000
	if ix.progress != nil && total >= every && (done%every == 0 || done == total) {
		ix.progress(what, done, total)
	}
}

func (ix *Index) connect() error {
	// SQLite would create the file readable by all.
	f, err := os.OpenFile(ix.path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	if err := f.Close(); err != nil {
		return err
	}
	const pragmas = "_pragma=journal_mode(wal)&_pragma=synchronous(normal)&" +
		"_pragma=cache_size(-1000)&_pragma=journal_size_limit(4000000)"
	if ix.db, err = openDB(ix.path, pragmas); err != nil {
		return err
	}
	ix.db.SetMaxOpenConns(4)
	return nil
}

func openDB(path, options string) (*sql.DB, error) {
	return sql.Open("sqlite", "file:"+(&url.URL{Path: path}).EscapedPath()+"?_pragma=busy_timeout(10000)&"+options)
}

func (ix *Index) schema() (text, version string) {
	text = "CREATE TABLE place (version TEXT, seq INTEGER, chain TEXT); CREATE TABLE snapshot (folds BLOB);"
	for _, table := range ix.tables {
		text += table.Schema + ";"
	}
	return text, fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
}

// place is how far a file had followed a stream, and with which schema.
type place struct {
	version  string
	seq      int64
	chain    string
	snapshot stream.Snapshot
}

func (ix *Index) resume(ctx context.Context) (at place, err error) {
	if err := ix.connect(); err != nil {
		return at, err
	}
	var folds []byte
	row := ix.db.QueryRowContext(ctx, "SELECT version, seq, chain, folds FROM place, snapshot")
	err = row.Scan(&at.version, &at.seq, &at.chain, &folds)
	at.snapshot = event.Unpack[stream.Snapshot](folds)
	return at, err
}

// Seen returns the newest event that the index at path has followed, or 0 if
// the file cannot tell. It may run beside the writer.
func Seen(ctx context.Context, path string) (seq int64) {
	db, err := openDB(path, "mode=rw") // which creates no file, and unlike ro leaves none behind
	if err != nil {
		return 0
	}
	err = db.QueryRowContext(ctx, "SELECT seq FROM place").Scan(&seq)
	if closeErr := db.Close(); err != nil || closeErr != nil {
		return 0
	}
	return seq
}

// Remove deletes an index that nobody has open.
func Remove(path string) error {
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

// reset replaces the file with an empty index.
func (ix *Index) reset(ctx context.Context) error {
	ix.swap.Lock()
	defer ix.swap.Unlock()
	if ix.db != nil {
		_ = ix.db.Close() // the file is about to go
	}
	ix.cursor.Store(0)
	ix.saved = 0
	if err := Remove(ix.path); err != nil {
		return err
	}
	if err := ix.connect(); err != nil {
		return err
	}
	schema, version := ix.schema()
	ctx = context.WithoutCancel(ctx) // a file left with no tables would fail every later query
	return ix.transact(ctx, func(tx *Tx) error {
		if _, err := tx.ExecContext(ctx, schema+"INSERT INTO snapshot VALUES ('')"); err != nil {
			return err
		}
		return tx.Do("INSERT INTO place VALUES (?, 0, '')", version)
	})
}

// Rebuild makes the file anew, so that nothing of the old one is left.
func (ix *Index) Rebuild(ctx context.Context) error {
	if err := ix.reset(ctx); err != nil {
		return err
	}
	return ix.Read(ctx, func(*sql.DB) error { return nil })
}

// Read catches up and calls read. If the file proves damaged, it is rebuilt and
// read is called once more. read must not call the index.
func (ix *Index) Read(ctx context.Context, read func(*sql.DB) error) error {
	return ix.readTo(ctx, ix.stream.Last(), read)
}

// Peek is Read without catching up, for a caller that cannot wait.
func (ix *Index) Peek(ctx context.Context, read func(*sql.DB) error) error {
	return ix.readTo(ctx, 0, read)
}

// readTo is Read for a caller that needs only the events up to seq.
func (ix *Index) readTo(ctx context.Context, seq int64, read func(*sql.DB) error) error {
	try := func() error {
		ix.swap.RLock()
		defer ix.swap.RUnlock()
		if err := ix.catchUp(ctx, seq); err != nil {
			return err
		}
		return read(ix.db)
	}
	err := try()
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		if code := failure.Code() & 0xff; code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB {
			logs.Problem(ix.log, fmt.Errorf("the index is damaged, and is being rebuilt: %w", err))
			if err = ix.reset(ctx); err == nil {
				err = try()
			}
		}
	}
	return err
}

// Write runs one transaction, for a table that follows files rather than events.
func (ix *Index) Write(ctx context.Context, write func(*Tx) error) error {
	return ix.readTo(ctx, 0, func(*sql.DB) error {
		ix.writing.Lock()
		defer ix.writing.Unlock()
		return ix.transact(ctx, write)
	})
}

// Close catches up, saves a snapshot and closes the file.
func (ix *Index) Close(ctx context.Context) error {
	err := ix.save(ctx, 1)
	return errors.Join(err, ix.db.Close())
}
