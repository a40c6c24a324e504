package memory

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
)

// Author is who changes a memory, as the kernel knows them.
type Author struct {
	Actor, Branch string
	Cause         event.Cause
}

// AuthorOf is a caller as a memory's trail names them.
func AuthorOf(by kernel.Caller) Author {
	return Author{Actor: by.Actor(), Branch: by.Branch, Cause: by.Cause}
}

func (a Author) event(eventType string, ref Ref) event.Event {
	return event.Event{Type: eventType, Actor: a.Actor, Branch: a.Branch, Cause: a.Cause, Data: event.Pack(ref)}
}

// ErrNoSource refuses a memory that says nothing of where it came from.
var ErrNoSource = errors.New("a memory needs a source: event:42, file:PATH:LINE, commit:REPO:HASH or a URL")

// accept takes the secrets out of a draft, completes it, and says what is wrong with it.
func (s *Store) accept(d *Draft) error {
	d.Text = s.k.Scrub(d.Text)
	d.Source = s.k.Scrub(d.Source)
	if err := d.tidy(); err != nil {
		return err
	}
	if d.Source == "" {
		return ErrNoSource
	}
	d.Time = cmp.Or(d.Time, s.now())
	return nil
}

// Add checks a draft's source and keeps it. If the same is already known, it returns that memory's id.
func (s *Store) Add(ctx context.Context, d Draft, by Author, world World) (id string, fresh bool, err error) {
	if err := s.accept(&d); err != nil {
		return "", false, fmt.Errorf("the memory was not kept: %w", err)
	}
	proof, err := s.prove(ctx, &d, world)
	if err != nil {
		return "", false, err
	}
	told, err := s.isTold(d.Source, d.Text)
	if err != nil {
		return "", false, err
	}
	// Reading a source may wait on the caller, so it is done before any lock is taken.
	checked, err := s.alike(ctx, d, told)
	if err != nil {
		return "", false, err
	}
	for i := range checked {
		recheck(ctx, &checked[i], world)
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	alike, err := s.alike(ctx, d, told)
	if id = duplicateOf(d, proof, alike, checked); err != nil || id != "" {
		return id, false, err
	}
	id = newID()
	proof.Digest = digest(d.Text)
	content, err := d.file()
	if err != nil {
		return "", false, err
	}
	line := text.Line(d.Text, lineWidth)
	shown := event.Pack(Ref{ID: id})
	if line != d.Text {
		shown = nil
	}
	news := fmt.Sprintf("%s added the %s %s: %s", by.Actor, d.Kind, id, line)
	// The proof goes first: without its file it is harmless, but a file without it would be unverified.
	if err := s.record(added(id, proof, by), news, shown); err != nil {
		return "", false, err
	}
	defer s.Changed()
	return id, true, s.k.Mind.Write(Path(id), bytes.NewReader(content), 0o644)
}

// alike returns the memories that have a draft's text, kind and scope.
// told is set for a draft that the owner wrote down, which fewer memories are like.
func (s *Store) alike(ctx context.Context, d Draft, told bool) (alike []Memory, err error) {
	const query = "SELECT id FROM files WHERE digest = ? AND kind = ? AND scope = ? LIMIT 100"
	err = s.read(ctx, func(r reader) error {
		alike, err = r.memories(ctx, query, digest(d.Text), d.Kind, d.Scope)
		return err
	})
	if err == nil && told {
		return s.toldAlready(alike, d.Text)
	}
	return alike, err
}

// duplicateOf returns the id of a memory that already says what a draft does, or "". checked holds
// those whose sources were read again. Any other has only just been added, so its source is as it was.
func duplicateOf(d Draft, proof Proof, alike, checked []Memory) (id string) {
	for _, m := range alike {
		if i := slices.IndexFunc(checked, func(other Memory) bool { return other.ID == m.ID }); i >= 0 {
			m.Flags = checked[i].Flags
		}
		// What was replaced, or has lost its source, can be learned again from a new source.
		sound := m.Excluded == "" && !slices.ContainsFunc([]string{OwnWords, SourceGone, SourceChanged}, m.has)
		sameSource := m.Source == d.Source && m.proof.Fingerprint == proof.Fingerprint
		if sound || (sameSource && m.Excluded != Expired) {
			id = m.ID
		}
	}
	return id
}

// record appends a change. The prompt's index is not rewritten until a chapter leaves, so the mind
// gets news of a change that it did not make. shown, if set, names a memory that the news shows whole.
func (s *Store) record(change event.Event, news string, shown json.RawMessage) error {
	if change.Actor == event.Mind {
		return s.k.Stream.Record(change)
	}
	return s.k.Stream.Record(change, event.Event{
		Type: event.Observation, Origin: newsOrigin, Cause: change.Cause, Text: news, Data: shown,
	})
}

// newID is random, since an id outlasts forget and so may say nothing of the text.
func newID() string { return "m" + strings.ToLower(rand.Text()[:8]) }

func added(id string, proof Proof, by Author) event.Event {
	e := by.event(Added, Ref{ID: id})
	e.Detail = event.Pack(proof)
	return e
}
