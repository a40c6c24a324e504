package memory

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/memory/life"
	"github.com/mull-agent/mull/memory/search"
)

// reader answers questions about memories from one view of the index.
type reader struct {
	db   *sql.DB
	now  time.Time
	last int64 // the newest event
}

// read brings the index up to date with the folder and the stream, and then calls use.
func (s *Store) read(ctx context.Context, use func(reader) error) error {
	if err := s.Sweep(ctx); err != nil {
		return err
	}
	return s.k.Index.Read(ctx, s.with(use))
}

func (s *Store) with(use func(reader) error) func(*sql.DB) error {
	return func(db *sql.DB) error { return use(reader{db, s.now(), s.k.Stream.Last()}) }
}

// memoryQuery reads a memory's file, and what the stream says of it.
const memoryQuery = `SELECT item, kind, scope, source, event, f.time, expires, digest, problem, speaker, text,
	coalesce((SELECT proof FROM proofs WHERE id = ?1), ''),
	coalesce((SELECT type FROM events WHERE seq = event), ''),
	coalesce((SELECT gone FROM erased WHERE seq = event), -1),
	coalesce((SELECT max(time) FROM trail WHERE id = ?1 AND what = '` + hasWorked + `'), 0),
	EXISTS (SELECT 1 FROM trail WHERE (id = ?1 AND other != '') OR (other = ?1 AND other != ''))
	FROM files f JOIN items ON items.id = item WHERE f.id = ?1`

// How much of an event forget has erased, in memoryQuery. It gives -1 for nothing.
const partlyErased, whollyErased = 0, 1

// memory returns a memory, with its flags and any reason to leave it out of recall.
func (r reader) memory(ctx context.Context, id string) (Memory, error) {
	m := Memory{ID: id, In: "memory"}
	var made, expires, worked, erased int64
	var sum, proof, sourceType string
	var linked bool
	err := r.db.QueryRowContext(ctx, memoryQuery, id).Scan(
		&m.item, &m.Kind, &m.Scope, &m.Source, &m.event, &made, &expires, &sum, &m.problem, &m.From, &m.Text.words,
		&proof, &sourceType, &erased, &worked, &linked)
	if errors.Is(err, sql.ErrNoRows) {
		return m, unknown(id)
	}
	if err != nil {
		return m, err
	}
	m.Time = time.Unix(made, 0).UTC()
	m.Expires = unix(expires)
	m.Worked = unix(worked)
	m.Age = age(m.Time, r.now)
	m.applyProof(event.Unpack[Proof]([]byte(proof)), sum)
	if m.event > 0 {
		m.flag(erased == partlyErased, SourceChanged)
		m.flag(erased == whollyErased, SourceGone)
		m.flag(isOwn(sourceType), OwnWords)
	}
	m.flag(m.Kind == Workflow && worked == 0, Untried)

	_, malformed := parseSource(m.Source)
	if m.problem != "" || m.event > r.last || (malformed != nil && m.Check != Imported) {
		m.Excluded = Unsourced
	} else if expires != 0 && !r.now.Before(m.Expires) {
		m.Excluded = Expired
	}
	if linked {
		err = r.followLinks(ctx, &m)
	}
	return m, err
}

// applyProof marks a memory as checked or imported, if its proof is for the source that its file names.
func (m *Memory) applyProof(proof Proof, sum string) {
	if proof.Source != m.Source || proof.Check == "" {
		m.Check = Unverified
		return
	}
	m.Check = proof.Check
	m.proof = proof
	if m.Check == Imported {
		m.event = 0 // it cites an event of some other stream
	}
	m.flag(proof.Digest != sum, Edited)
}

func (m *Memory) flag(raised bool, flag string) {
	if raised {
		m.Flags = append(m.Flags, flag)
	}
}

func (m Memory) has(flag string) bool { return slices.Contains(m.Flags, flag) }

// isOwn reports whether events of a type hold the agent's own words.
func isOwn(eventType string) bool {
	return slices.Contains([]string{event.Thought, event.Say, event.Command, life.Summary}, eventType)
}

// replacers lists what replaced ?1, at any remove, up to a bound.
const replacers = `WITH RECURSIVE later(id) AS (SELECT ?1 UNION
	SELECT t.id FROM trail t JOIN later ON t.other = later.id AND t.other != ''
	AND t.what != '` + DerivesFrom + `' LIMIT 1000)`

func (r reader) followLinks(ctx context.Context, m *Memory) error {
	against, err := r.column(ctx, "SELECT what FROM trail WHERE other = ? AND other != ''", m.ID)
	if err != nil {
		return err
	}
	if slices.Contains(against, Falsifies) {
		m.Excluded = Falsified
	} else if slices.Contains(against, Supersedes) {
		m.Excluded = Superseded
	}
	m.ReplacedBy, err = r.column(ctx, replacers+` SELECT id FROM later WHERE id != ?1
		AND NOT EXISTS (SELECT 1 FROM trail WHERE other = later.id AND other != '' AND what != '`+DerivesFrom+`')
		LIMIT 5`, m.ID)
	if err != nil {
		return err
	}
	var doubtful bool
	err = r.db.QueryRowContext(ctx, `WITH RECURSIVE basis(id) AS (SELECT ?1 UNION
		SELECT other FROM trail t JOIN basis ON t.id = basis.id AND what = '`+DerivesFrom+`' LIMIT 1000)
		SELECT EXISTS (SELECT 1 FROM basis JOIN trail t ON other = basis.id AND other != '' AND what = '`+Falsifies+`'
			WHERE basis.id != ?1)`,
		m.ID).Scan(&doubtful)
	m.flag(doubtful, Doubtful)
	return err
}

// memories returns those whose ids a query gives.
func (r reader) memories(ctx context.Context, query string, args ...any) ([]Memory, error) {
	ids, err := r.column(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	found := make([]Memory, len(ids))
	for i, id := range ids {
		if found[i], err = r.memory(ctx, id); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// event returns an event from the index's own copy, so that no old segment is unpacked.
// It also returns the memories whose source it is.
func (r reader) event(ctx context.Context, hit search.Hit) (Memory, []Memory, error) {
	item, err := search.Get(ctx, r.db, hit.ID)
	if err != nil {
		return Memory{}, nil, err
	}
	m := Memory{
		ID: item.Key, In: "stream", Text: Text{item.Text}, Source: item.Key, From: item.Speaker,
		Time: item.Time, Age: age(item.Time, r.now), event: EventOf(item.Key), item: hit.ID,
	}
	return r.describeEvent(ctx, m)
}

// describeEvent adds an event's type, its flags and any reason to leave it out.
// It also returns the memories whose source it is.
func (r reader) describeEvent(ctx context.Context, m Memory) (Memory, []Memory, error) {
	if err := r.db.QueryRowContext(ctx, "SELECT type FROM events WHERE seq = ?", m.event).Scan(&m.Kind); err != nil {
		return m, nil, err
	}
	m.flag(isOwn(m.Kind), OwnWords)
	made, err := r.madeFrom(ctx, m.event)
	for _, other := range made {
		if other.Excluded != "" {
			m.Excluded = other.Excluded
			m.ReplacedBy = other.ReplacedBy
		}
	}
	return m, made, err
}

// madeFrom returns the memories whose source is an event.
func (r reader) madeFrom(ctx context.Context, seq int64) ([]Memory, error) {
	made, err := r.memories(ctx, "SELECT id FROM files WHERE event = ? AND event > 0 LIMIT 20", seq)
	return slices.DeleteFunc(made, func(m Memory) bool { return m.event == 0 }), err
}

// glance searches the memories alone, for the start of a text.
func (r reader) glance(ctx context.Context, words string, limit int) ([]search.Hit, error) {
	const queryTokens = 200
	return search.Find(ctx, r.db, search.Query{
		Text: text.Head(words, queryTokens), Now: r.now, Limit: limit, Glance: true,
	})
}

func (r reader) column(ctx context.Context, query string, args ...any) ([]string, error) {
	return index.Column[string](ctx, r.db, query, args...)
}
