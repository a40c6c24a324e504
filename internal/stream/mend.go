package stream

import (
	"github.com/mull-agent/mull/internal/event"
)

// Mend is Repair for a stream that is open. Appends wait for it only if there is damage.
// The folds keep what they had made of the events that are lost.
func (s *Stream) Mend() (Report, error) {
	s.rewriting.Lock()
	defer s.rewriting.Unlock()
	last := s.Last()
	if report, err := Verify(s.opts.FS); err != nil || (len(report.Damage) == 0 && report.Events >= last) {
		return report, err
	}
	report, err := s.repair()
	if err != nil {
		return report, err
	}
	// Without this event, Open would mistake a last batch that has lost an event for a torn write.
	return report, s.Record(event.Event{Type: Repaired})
}

func (s *Stream) repair() (Report, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.undoFailedWrite(); err != nil {
		return Report{}, err
	}
	if err := s.closeActive(); err != nil {
		return Report{}, err
	}
	c := &checker{fs: s.opts.FS, repairAt: s.opts.Clock.Now().UTC(), end: s.last.Seq + 1}
	report, repairErr := c.run(0)
	// Even a repair that failed may have rewritten a segment.
	if err := s.findEnd(); err != nil {
		return report, err
	}
	return report, repairErr
}

// findEnd looks again at which segments there are, and where the last one ends.
func (s *Stream) findEnd() error {
	segments, err := listSegments(s.opts.FS)
	if err != nil {
		return err
	}
	if len(segments) == 0 {
		return missingSegment(1)
	}
	g, err := openSegment(s.opts.FS, segments[len(segments)-1])
	if err != nil {
		return err
	}
	defer g.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.segments, s.size, s.recent = segments, g.size, recent{}
	if g.packed() {
		s.size = segmentBytes // so that the next append starts a new segment
	}
	return nil
}
