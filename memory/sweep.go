package memory

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/files"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory/search"
)

// Bounds on what is read of the folder.
const (
	maxEntries = 200_000
	maxDepth   = 4
)

const noSource = "it names no source; add a line such as `source: event:42` to its front matter"

// Changed tells the store that the folder, or the index, is not as it last saw it.
func (s *Store) Changed() {
	s.clean.Store(false)
	s.changes.Add(1)
}

// Sweep brings the index into line with the folder. While the folder is watched
// and unchanged, that costs one look at it.
func (s *Store) Sweep(ctx context.Context) error {
	s.sweeping.Lock()
	defer s.sweeping.Unlock()
	if err := s.k.Mind.Do(func(root *os.Root) error { return s.sweep(ctx, root) }); err != nil {
		s.Changed()
		return fmt.Errorf("reading the memories: %w", err)
	}
	return nil
}

func (s *Store) sweep(ctx context.Context, root *os.Root) error {
	var modified time.Time
	if info, err := root.Stat(Dir); err == nil {
		modified = info.ModTime()
	}
	var indexed string // which is empty in an index that was rebuilt
	err := s.k.Index.Peek(ctx, func(db *sql.DB) error {
		return db.QueryRowContext(ctx, "SELECT digest FROM listing").Scan(&indexed)
	})
	if err != nil {
		return err
	}
	wasClean := s.clean.Swap(true)
	watched := s.watched && s.k.Running() && !s.k.Unwatched
	if wasClean && watched && indexed != "" && modified.Equal(s.swept) {
		return nil
	}
	s.swept = modified
	found := listing{stamps: map[string]string{}}
	if err := found.walk(root, "", 0); err != nil {
		return err
	}
	if found.digest() == indexed {
		return nil
	}
	return s.k.Index.Write(ctx, func(tx *index.Tx) error { return s.reconcile(tx, root, found) })
}

// listing is the folder's memories, each with a stamp that changes when it does.
type listing struct {
	stamps  map[string]string
	sum     uint64
	entries int
}

func (l *listing) digest() string { return strconv.FormatUint(l.sum, 16) }

func (l *listing) add(id, stamp string) {
	hash := fnv.New64a()
	hash.Write([]byte(id + "\x00" + stamp))
	l.stamps[id] = stamp
	l.sum += hash.Sum64()
}

func (l *listing) walk(root *os.Root, within string, depth int) error {
	entries, err := files.EntriesIn(root, path.Join(Dir, within))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.add(path.Join(within, "*"), "unreadable") // so that it is named like a broken file, and the rest load
	}
	l.entries += len(entries)
	if l.entries > maxEntries {
		return fmt.Errorf("mind/%s holds more than %d files; move some out", Dir, maxEntries)
	}
	for _, entry := range entries {
		name := path.Join(within, entry.Name())
		id, isMemory := strings.CutSuffix(name, ".md")
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir() && depth < maxDepth:
			if err := l.walk(root, name, depth+1); err != nil {
				return err
			}
		case isMemory:
			if info, err := entry.Info(); err == nil { // otherwise it has just been removed
				l.add(id, strconv.FormatInt(info.ModTime().UnixNano(), 36)+" "+strconv.FormatInt(info.Size(), 36))
			}
		}
	}
	return nil
}

// file is a memory's file as it is indexed.
type file struct {
	Draft
	id, stamp, problem string
	item               int64
}

// reconcile indexes the files that are new or changed, and drops those that have gone.
func (s *Store) reconcile(tx *index.Tx, root *os.Root, found listing) error {
	indexed, err := indexedFiles(tx)
	if err != nil {
		return err
	}
	for id, old := range indexed {
		if found.stamps[id] == old.stamp {
			continue
		}
		if err := tx.Do("DELETE FROM files WHERE id = ?", id); err != nil {
			return err
		}
		if err := search.Remove(tx, old.item); err != nil {
			return err
		}
	}
	var changed []file
	for id, stamp := range found.stamps {
		if indexed[id].stamp != stamp {
			f := s.readFile(root, id)
			f.stamp = stamp
			f.item = indexed[id].item
			changed = append(changed, f)
		}
	}
	// Edited files keep their places. New ones follow, with the turns of a thread side by side.
	slices.SortFunc(changed, func(a, b file) int {
		return cmp.Or(
			cmp.Compare(b.item, a.item), cmp.Compare(a.Thread, b.Thread), a.Time.Compare(b.Time),
			cmp.Compare(a.turn, b.turn), cmp.Compare(a.id, b.id),
		)
	})
	for _, f := range changed {
		if err := putFile(tx, f); err != nil {
			return err
		}
	}
	return tx.Do("UPDATE listing SET digest = ?", found.digest())
}

func indexedFiles(tx *index.Tx) (map[string]file, error) {
	rows, err := tx.Query("SELECT id, stamp, item FROM files")
	if err != nil {
		return nil, err
	}
	indexed := map[string]file{}
	for err == nil && rows.Next() {
		var f file
		err = rows.Scan(&f.id, &f.stamp, &f.item)
		indexed[f.id] = f
	}
	return indexed, errors.Join(err, rows.Err(), rows.Close())
}

func (s *Store) readFile(root *os.Root, id string) file {
	f := file{id: id}
	data, err := files.ReadIn(root, Path(id), maxFile)
	if err == nil {
		f.Draft, err = parseFile(Path(id), []byte(s.k.Scrub(string(data))), s.Zone())
	}
	if err != nil {
		const width = 300
		return file{id: id, problem: text.Line(err.Error(), width)}
	}
	if f.Source == "" {
		f.problem = noSource
	}
	if info, err := root.Stat(Path(id)); err == nil && f.Time.IsZero() {
		f.Time = info.ModTime()
	}
	return f
}

func putFile(tx *index.Tx, f file) (err error) {
	item := search.Item{Key: f.id, Speaker: f.From, Thread: f.Thread, Time: f.Time, Text: f.Text}
	f.item, err = search.Put(tx, search.Files, f.item, item)
	if err != nil {
		return err
	}
	var expires int64
	if !f.Expires.IsZero() {
		expires = f.Expires.Unix()
	}
	return tx.Do("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		f.id, f.stamp, f.item, f.Kind, f.Scope, f.Source, EventOf(f.Source),
		f.Time.Unix(), expires, digest(f.Text), f.problem)
}

// Refresh waits for a change that is under way and then indexes it, for those who only peek at the index.
func (s *Store) Refresh(ctx context.Context) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.read(ctx, func(reader) error { return nil })
}
