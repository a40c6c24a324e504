package stream

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/logs"
	"github.com/mull-agent/mull/internal/supervise"
)

// Fold is state computed by reading the stream in order. It is always current:
// when Append returns, every fold has seen the events.
//
// The state must round-trip through JSON, for snapshots, and stay bounded
// however long the stream grows. Its Apply must depend on nothing but itself
// and the event.
type Fold[S any] struct {
	mu    sync.Mutex
	state *S
	step  func(*S, event.Event)
}

type fold interface {
	apply([]event.Event) error
	save() (json.RawMessage, error)
	load(json.RawMessage) error
}

// NewFold adds a fold to s. Give it a new name when the meaning of its state
// changes, so that old snapshots are not used.
//
// It panics after Restore, since the fold would start empty, and on a name that
// is taken, since the other fold would stop. Both are mistakes in a list of parts.
func NewFold[S any](s *Stream, name string, apply func(*S, event.Event)) *Fold[S] {
	f := &Fold[S]{state: new(S), step: apply}
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.restored {
		panic(fmt.Sprintf(
			"stream: the fold %q was added after the others were restored; add it in its part's constructor", name))
	}
	if s.folds[name] != nil {
		panic(fmt.Sprintf("stream: two folds are named %q", name))
	}
	s.folds[name] = f
	return f
}

// Read calls read with the state, which it must neither change nor keep. It must not append.
func (f *Fold[S]) Read(read func(*S)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	read(f.state)
}

// View is Read for callers that want one value out.
func View[S, T any](f *Fold[S], pick func(*S) T) T {
	f.mu.Lock()
	defer f.mu.Unlock()
	return pick(f.state)
}

// Fork returns a copy of f that does not follow the stream, and a stand-in for
// Stream.Record that numbers events on from last and gives them only to that copy.
func (f *Fold[S]) Fork(last int64) (fork *Fold[S], record func(...event.Event) error, err error) {
	saved, err := f.save()
	if err != nil {
		return nil, nil, err
	}
	fork = &Fold[S]{step: f.step}
	record = func(events ...event.Event) error {
		for _, e := range events {
			last++
			e.Seq = last
			if err := fork.apply([]event.Event{e}); err != nil {
				return err
			}
		}
		return nil
	}
	return fork, record, fork.load(saved)
}

// apply passes over an event on which the fold panics. That event is stored, so it would end every start too.
func (f *Fold[S]) apply(events []event.Event) (err error) {
	f.Read(func(state *S) {
		for _, e := range events {
			step := func() error {
				f.step(state, e)
				return nil
			}
			if panicked := supervise.Catch(step); panicked != nil {
				err = fmt.Errorf("event %d: %w", e.Seq, panicked)
			}
		}
	})
	return err
}

func (f *Fold[S]) save() (saved json.RawMessage, err error) {
	f.Read(func(state *S) { saved, err = json.Marshal(state) })
	return saved, err
}

func (f *Fold[S]) load(saved json.RawMessage) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.state = new(S)
	return json.Unmarshal(saved, f.state)
}

// Snapshot is every fold's state after one event.
type Snapshot struct {
	Seq   int64                      `json:"seq"`
	Chain string                     `json:"chain"`
	Folds map[string]json.RawMessage `json:"folds"`
}

// Snapshot saves the folds.
func (s *Stream) Snapshot() (Snapshot, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	snapshot := Snapshot{Seq: s.last.Seq, Chain: s.last.Chain, Folds: map[string]json.RawMessage{}}
	for name, f := range s.folds {
		saved, err := f.save()
		if err != nil {
			return Snapshot{}, fmt.Errorf("saving the %s fold: %w", name, err)
		}
		snapshot.Folds[name] = saved
	}
	return snapshot, nil
}

// Holds reports whether the stream has an event with this seq and chain.
func (s *Stream) Holds(seq int64, chain string) bool {
	if seq == 0 {
		return true
	}
	e, err := s.Get(seq)
	return err == nil && e.Chain == chain
}

// Restore brings the folds up to date: from the snapshot if it fits this stream
// and these folds, and otherwise from the first event. progress may be nil.
func (s *Stream) Restore(from Snapshot, progress func(done, total int64)) error {
	if err := s.replay(from, progress); err != nil || s.loss == "" {
		return err
	}
	report := event.Event{Type: event.Error, To: event.Owner, Text: s.loss}
	s.loss = ""
	return s.Record(report)
}

func (s *Stream) replay(from Snapshot, progress func(done, total int64)) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.restored = true
	fits := from.Seq > 0 && s.Holds(from.Seq, from.Chain)
	for name, f := range s.folds {
		fits = fits && f.load(from.Folds[name]) == nil
	}
	if !fits {
		from.Seq = 0
		for _, f := range s.folds {
			if err := f.load(json.RawMessage("null")); err != nil {
				return err
			}
		}
	}
	for e, err := range s.Scan(from.Seq + 1) {
		if err != nil {
			return err
		}
		for _, f := range s.folds {
			logs.Problem(s.opts.Log, f.apply([]event.Event{e}))
		}
		if progress != nil {
			progress(e.Seq-from.Seq, s.last.Seq-from.Seq)
		}
	}
	return nil
}
