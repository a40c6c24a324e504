// Package stream is the append-only log of everything that happens.
//
// Nothing is returned, folded or signalled before it is synced. The events of
// one Append are stored together or not at all. A failed Append leaves the
// stream as it was, and the next may succeed. Damage is never skipped: a
// reader gets a *Damage. No operation but Verify, Repair and a Scan from the
// start reads more as the stream grows.
//
// The caller ensures that only one process has a stream open.
package stream

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/clock"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/logs"
)

var (
	// ErrDisk means that an append failed, and that the same one may succeed later.
	ErrDisk = errors.New("nothing can be stored")
	// ErrTooLarge means that it never will.
	ErrTooLarge = errors.New("too large to store")
)

// Options are what a stream needs from outside.
type Options struct {
	FS    FS
	Clock clock.Clock
	// Scrub, if set, removes secrets from text before it is written.
	Scrub func(string) string
	// Log, if set, is told of background work that failed and will be retried.
	Log *slog.Logger
	// SegmentBytes, if set, closes segments sooner than the usual 2 MiB.
	SegmentBytes int64
}

// Stream is an open stream. It is safe for concurrent use.
type Stream struct {
	opts Options

	rewriting sync.Mutex // held while a closed segment is replaced

	writing   sync.Mutex // held from deciding what to append until the folds have it
	active    File
	dirtyTail bool // a failed write may have left bytes after size
	folds     map[string]fold
	restored  bool   // after which no fold may be added
	loss      string // what opening found to be lost, for Restore to record

	mu       sync.RWMutex // guards the rest; changing them also takes writing
	segments []int64
	size     int64 // of the last segment
	last     event.Event
	folding  []event.Event // synced, and on their way into the folds
	recent   recent
	fault    error
	watchers map[*watcher]struct{}

	faulted chan struct{}
}

// Open opens or creates a stream, and sets aside a torn tail. Add folds, then call Restore.
func Open(opts Options) (*Stream, error) {
	segments, err := listSegments(opts.FS)
	if err != nil {
		return nil, err
	}
	if opts.SegmentBytes == 0 || opts.SegmentBytes > segmentBytes {
		opts.SegmentBytes = segmentBytes
	}
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	s := &Stream{opts: opts, segments: segments, folds: map[string]fold{}, watchers: map[*watcher]struct{}{}}
	s.faulted = make(chan struct{}, 1)
	if len(segments) == 0 {
		return s, nil
	}
	if err := s.openTail(); err != nil {
		return nil, err
	}
	return s, nil
}

// Close ends the stream. Later appends fail.
func (s *Stream) Close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.folds = nil
	return s.closeActive()
}

func (s *Stream) closeActive() error {
	if s.active == nil {
		return nil
	}
	active := s.active
	s.active = nil
	return active.Close()
}

// Clock is the clock that stamps events.
func (s *Stream) Clock() clock.Clock { return s.opts.Clock }

// Last is the seq of the newest event, or 0.
func (s *Stream) Last() int64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.last.Seq
}

// Fault is why the latest append failed, or nil if it did not.
func (s *Stream) Fault() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.fault
}

// Faulted fires after an append has failed. It is for one reader.
func (s *Stream) Faulted() <-chan struct{} { return s.faulted }

// Append stores events together and returns them as stored. It fills in seq
// and, where they are empty, time, actor (the kernel), branch (the mind) and
// cause (upkeep, or for a message itself).
func (s *Stream) Append(events ...event.Event) ([]event.Event, error) {
	return s.Update(func(int64) ([]event.Event, error) { return events, nil })
}

// Record is Append for callers that do not need the events back.
func (s *Stream) Record(events ...event.Event) error {
	_, err := s.Append(events...)
	return err
}

// Update appends what decide returns. No other append happens in between, so
// decide can check the folds first, and knows the seq of its first event.
// It may read the stream, but must not append.
func (s *Stream) Update(decide func(next int64) ([]event.Event, error)) ([]event.Event, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.folds == nil {
		return nil, fmt.Errorf("the stream: %w", os.ErrClosed)
	}
	events, err := decide(s.last.Seq + 1)
	if err != nil || len(events) == 0 {
		return nil, err
	}
	events = slices.Clone(events)
	for i := range events {
		events[i].Blob = ""
	}
	lines, err := s.seal(events)
	if err == nil {
		err = s.write(lines)
	}
	if err != nil {
		return nil, errors.Join(err, s.dropTexts(events))
	}
	s.mu.Lock()
	s.folding = events
	s.mu.Unlock()
	for _, f := range s.folds {
		logs.Problem(s.opts.Log, f.apply(events))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size += int64(len(lines))
	s.last = events[len(events)-1]
	s.folding = nil
	s.fault = nil
	s.recent.add(events)
	s.signal(events)
	return events, nil
}

// seal completes events in place, and returns their lines.
func (s *Stream) seal(events []event.Event) ([]byte, error) {
	var lines []byte
	first := s.last.Seq + 1
	now := s.opts.Clock.Now().UTC()
	prev := s.last.Chain
	for i := range events {
		e := &events[i]
		e.Seq = first + int64(i)
		e.Batch = [2]int64{}
		if len(events) > 1 {
			e.Batch = [2]int64{first, first + int64(len(events)) - 1}
		}
		fillIn(e, now)
		s.scrub(e)
		if err := s.storeText(e); err != nil {
			return nil, err
		}
		if err := e.Seal(prev); err != nil {
			return nil, err
		}
		prev = e.Chain
		lines = append(lines, e.Line()...)
		lines = append(lines, '\n')
		if len(e.Line()) >= maxLine || len(lines) > maxBatch {
			return nil, fmt.Errorf("a %s event: %w", e.Type, ErrTooLarge)
		}
	}
	return lines, nil
}

func fillIn(e *event.Event, now time.Time) {
	e.Time = cmp.Or(e.Time.UTC(), now)
	e.Actor = cmp.Or(e.Actor, event.Kernel)
	e.Branch = cmp.Or(e.Branch, event.Mind)
	switch e.Type {
	case event.Message:
		e.Cause = cmp.Or(e.Cause, event.Because(event.Message, e.Seq))
	case event.Observation:
		e.Origin = cmp.Or(e.Origin, e.Actor)
		e.Produced = cmp.Or(e.Produced, e.Time)
		e.Observed = cmp.Or(e.Observed, e.Time)
	}
	e.Cause = cmp.Or(e.Cause, event.Upkeep)
}

func (s *Stream) write(lines []byte) error {
	if err := s.prepare(); err != nil {
		return s.failed(err)
	}
	_, err := s.active.WriteAt(lines, s.size)
	if err == nil {
		err = s.active.Sync()
	}
	if err != nil {
		s.dirtyTail = true
		return s.failed(errors.Join(err, s.undoFailedWrite()))
	}
	return nil
}

// failed makes cause the stream's Fault.
func (s *Stream) failed(cause error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fmt.Errorf("%w: %w; free some disk space or mend the disk, and mull carries on", ErrDisk, cause)
	select {
	case s.faulted <- struct{}{}:
	default: // a signal is already waiting
	}
	return s.fault
}

// prepare leaves active open on a segment that has room and ends at size.
func (s *Stream) prepare() error {
	// An empty segment always has room, however small segments are.
	hasRoom := len(s.segments) > 0 && (s.size < s.opts.SegmentBytes || s.segments[len(s.segments)-1] > s.last.Seq)
	if hasRoom && s.active == nil {
		// A rewrite that failed halfway may have left the segment's name unsynced.
		if err := s.opts.FS.SyncDir("."); err != nil {
			return err
		}
		active, err := s.opts.FS.Open(segmentName(s.segments[len(s.segments)-1]), os.O_RDWR)
		if err != nil {
			return err
		}
		s.active = active
	}
	if err := s.undoFailedWrite(); err != nil || hasRoom {
		return err
	}
	first := s.last.Seq + 1
	closeErr := s.closeActive()
	createErr := replace(s.opts.FS, segmentName(first), bytes.NewReader(headerLine()))
	if err := errors.Join(closeErr, createErr); err != nil {
		return err
	}
	s.mu.Lock()
	s.segments = append(s.segments, first)
	s.size = int64(len(headerLine()))
	s.mu.Unlock()
	return s.prepare()
}

// undoFailedWrite removes whatever a failed write left, so that it cannot return after a crash.
func (s *Stream) undoFailedWrite() error {
	if !s.dirtyTail {
		return nil
	}
	if err := s.active.Truncate(s.size); err != nil {
		return err
	}
	if err := s.active.Sync(); err != nil {
		return err
	}
	s.dirtyTail = false
	return nil
}
