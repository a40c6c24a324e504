package memory

import (
	"context"
	"errors"
	"fmt"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/kernel"
)

// Told is the type of the event that holds what the owner wrote down as a memory. It is that
// memory's source, and like a message it gives a directive its force. The agent cannot record one.
const Told = "memory-told"

// ErrKnown refuses to write down what the owner has already written down.
var ErrKnown = errors.New("a memory already says that")

// Tell keeps something on the owner's word alone, and returns the memory's id. The draft needs no source.
func (r *Recaller) Tell(ctx context.Context, d Draft) (id string, err error) {
	s := r.Store
	if err := s.accept(&d); err != nil && !errors.Is(err, ErrNoSource) {
		return "", fmt.Errorf("the memory was not kept: %w", err)
	}
	alike, err := s.alike(ctx, d, true)
	if err != nil {
		return "", err
	}
	if id := duplicateOf(d, Proof{}, alike, nil); id != "" {
		return id, ErrKnown
	}
	told, err := s.k.Stream.Append(event.Event{Type: Told, Actor: event.Owner, From: event.Owner, Text: d.Text})
	if err != nil {
		return "", err
	}
	d.Source = EventSource(told[0].Seq)
	id, _, err = s.Add(ctx, d, AuthorOf(kernel.TheOwner()), r.KernelWorld())
	return id, err
}

// isTold reports whether a source is the event in which the owner wrote down exactly these words.
func (s *Store) isTold(source, words string) (bool, error) {
	seq := EventOf(source)
	if seq == 0 || seq > s.k.Stream.Last() {
		return false, nil
	}
	e, err := s.k.Stream.Get(seq)
	return e.Type == Told && e.Text == words, err
}

// toldAlready picks the memories that hold exactly these words, on the owner's own word. No other can
// stand in for what the owner writes down: it may have no force, and a capital can matter, as in a path.
func (s *Store) toldAlready(memories []Memory, words string) (same []Memory, err error) {
	for _, m := range memories {
		told, err := s.isTold(m.Source, words)
		if err != nil {
			return nil, err
		}
		if told && m.Text.words == words {
			same = append(same, m)
		}
	}
	return same, nil
}

// Correct has what the owner now says replace a memory, and returns the id of the one that stands.
// link is Supersedes if the old one was true once, and Falsifies if it never was.
func (r *Recaller) Correct(ctx context.Context, old, link string, d Draft) (id string, err error) {
	if link != Supersedes && link != Falsifies {
		return "", errors.New("say whether the memory is out of date or was never true")
	}
	why, err := r.Store.Excluded(ctx, old)
	if err != nil {
		return "", err
	}
	if why == Superseded || why == Falsified || why == Forgotten {
		return "", errors.New("that memory has been replaced or erased in the meantime")
	}
	// If the owner has written it down already, that one replaces the old. So a correction
	// that was cut short between its two steps is finished by making it again.
	id, err = r.Tell(ctx, d)
	if err != nil && (id == old || !errors.Is(err, ErrKnown)) {
		return "", err
	}
	return id, r.Store.Link(ctx, id, link, old, AuthorOf(kernel.TheOwner()))
}
