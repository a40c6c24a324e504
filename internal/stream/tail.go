package stream

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/mull-agent/mull/internal/event"
)

// asideDir keeps the bytes that were taken out of the stream.
const asideDir = "aside"

// openTail finds the last whole batch, and sets aside whatever follows it.
func (s *Stream) openTail() error {
	first := s.segments[len(s.segments)-1]
	g, err := openSegment(s.opts.FS, first)
	if err != nil {
		return err
	}
	defer g.close()
	if s.size, s.last, err = g.wholeEnd(); err != nil {
		return err
	}
	if s.last.Seq == 0 && first > 1 {
		if s.last, err = s.lastOf(len(s.segments) - 2); err != nil {
			return err
		}
	}
	if g.packed() {
		s.size = segmentBytes // so that the next append starts a new segment
		return nil
	}
	if s.active, err = s.opts.FS.Open(g.name, os.O_RDWR); err != nil {
		return err
	}
	if s.size < g.size {
		err = s.setAside(g)
	} else {
		// A process that was killed may have written this tail without syncing it.
		err = errors.Join(s.active.Sync(), s.opts.FS.SyncDir("."))
	}
	if err != nil {
		return errors.Join(err, s.closeActive())
	}
	return nil
}

// Expect checks the stream's end against seen, the newest event that something
// outside it remembers: nothing in a stream says where it should end. Call it
// before Restore.
//
// If a whole segment has gone, that is damage, and the file can still be put
// back. Any other shortfall may be an older copy, so Restore only records it.
func (s *Stream) Expect(seen int64) error {
	switch {
	case seen <= s.last.Seq:
	case len(s.segments) == 0 || s.size >= segmentBytes:
		return missingSegment(s.last.Seq + 1)
	case s.loss == "":
		s.loss = fmt.Sprintf("The stream ends at event %d, but the index had seen %d. "+
			"Unless you put back an older copy, the newest events are lost.", s.last.Seq, seen)
	}
	return nil
}

func (s *Stream) lastOf(index int) (event.Event, error) {
	if index < 0 {
		return event.Event{}, missingSegment(1)
	}
	g, err := openSegment(s.opts.FS, s.segments[index])
	if err != nil {
		return event.Event{}, err
	}
	defer g.close()
	_, last, err := g.wholeEnd()
	if err == nil && last.Seq+1 != s.segments[index+1] {
		err = &Damage{Segment: g.name, Seq: last.Seq + 1, Problem: "events are missing at its end"}
	}
	return last, err
}

func (s *Stream) setAside(g *segment) error {
	torn, err := g.bytes(s.size)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s/torn-after-%d-%d", asideDir, s.last.Seq, s.opts.Clock.Now().UnixNano())
	if err := replace(s.opts.FS, name, bytes.NewReader(torn)); err != nil {
		return fmt.Errorf("setting aside the stream's torn tail: %w", err)
	}
	s.loss = fmt.Sprintf("The last write before mull stopped was torn. Its %d bytes are set aside in stream/%s.",
		len(torn), name)
	s.dirtyTail = true
	return s.undoFailedWrite()
}

// wholeEnd returns the end of the last batch that is all there, and its last event.
//
// Each batch is synced before the next is written, so only the newest can be
// torn. Whatever is wrong before it is damage, and is left for readers to meet.
func (g *segment) wholeEnd() (end int64, last event.Event, err error) {
	headerEnd, err := g.headerEnd()
	if err != nil {
		return 0, last, err
	}
	var newest, found int64 // the first seq of the newest batch, and how much of it is there
	for l, err := range g.linesBack(g.size) {
		if err != nil {
			return 0, last, err
		}
		e, bad := event.Parse(l.text)
		if bad != nil && altered(l) {
			return 0, last, &Damage{Segment: g.name, Problem: "near its end, " + bad.Error()}
		}
		if bad != nil || !l.whole {
			continue
		}
		first, final := batchOf(e)
		if newest == 0 {
			newest = first
			end, last = l.end, e
		}
		if first != newest {
			if e.Seq+1 != newest {
				return 0, last, &Damage{Segment: g.name, Seq: e.Seq + 1, Problem: "the event is missing"}
			}
			return l.end, e, nil
		}
		found++
		if found == final-first+1 {
			return end, last, nil
		}
	}
	return headerEnd, event.Event{}, nil
}

// altered reports whether a line that fails its hashes was written whole. A torn
// write is cut short or has holes, and so is never valid JSON.
func altered(l line) bool {
	return l.whole && event.Unpack[struct{ Chain string }](l.text).Chain != ""
}

func (g *segment) headerEnd() (int64, error) {
	for l, err := range g.lines(0) {
		if err != nil {
			return 0, err
		}
		if err = checkHeader(l); err == nil || errors.Is(err, ErrNewer) {
			return l.end, err
		}
		break
	}
	return 0, &Damage{Segment: g.name, Line: 1, Problem: "the segment's header is missing"}
}

func batchOf(e event.Event) (first, last int64) {
	if e.Batch[0] == 0 {
		return e.Seq, e.Seq
	}
	return e.Batch[0], e.Batch[1]
}
