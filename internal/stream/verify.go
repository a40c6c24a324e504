package stream

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/mull-agent/mull/internal/event"
)

// The types of event that Repair writes.
const (
	// Lost stands in for an event that cannot be read. It keeps seqs unbroken,
	// and the chain starts afresh after it.
	Lost = "lost"
	// Repaired ends a last segment that was rewritten.
	Repaired = "repaired"
)

// maxDamage bounds a report on a stream that is damaged throughout.
const maxDamage = 100

// Report is what Verify or Repair found.
type Report struct {
	Events int64     `json:"events"`
	Erased int64     `json:"erased"`
	Lost   int64     `json:"lost"`
	Damage []*Damage `json:"damage"`
	// TornBytes end the stream and were never acknowledged. Open sets them aside.
	TornBytes int64 `json:"torn_bytes"`
	// Copies are the files in which Repair kept the segments that it rewrote.
	Copies []string `json:"copies,omitempty"`
}

// Verify reads the whole stream and checks every line, link and blob. It only
// reads, so it may run beside the writer.
func Verify(fsys FS) (Report, error) { return VerifyTo(fsys, 0) }

// VerifyTo is Verify that also notices a missing last segment, as Expect does.
func VerifyTo(fsys FS, seen int64) (Report, error) { return (&checker{fs: fsys}).run(seen) }

// Repair is VerifyTo that also rewrites each damaged segment to hold everything
// readable, and keeps a copy of it as it was. Nobody may have the stream open.
func Repair(fsys FS, seen int64, now time.Time) (Report, error) {
	return (&checker{fs: fsys, repairAt: now.UTC()}).run(seen)
}

type checker struct {
	fs       FS
	repairAt time.Time // zero if it only reads
	report   Report
	last     event.Event
	unread   int64 // altered events since last

	// end, if set, is the seq after the last event of a stream that is open.
	end int64
	// copy, if set, is given each segment as a repair would leave it. Blobs are then left to it.
	copy func(first int64, lines []byte) error

	// For the segment that is being checked:
	first   int64
	kept    bytes.Buffer
	damaged bool
}

func (c *checker) run(seen int64) (Report, error) {
	c.report.Damage = []*Damage{}
	segments, err := listSegments(c.fs)
	if err != nil {
		return c.report, err
	}
	if err := c.refuseNewer(segments); err != nil {
		return c.report, err
	}
	if len(segments) > 0 && segments[0] > 1 {
		if err := c.missing(segments[0]); err != nil {
			return c.report, err
		}
	}
	for i, first := range segments {
		next := c.end
		if i+1 < len(segments) {
			next = segments[i+1]
		}
		err := c.segment(first, next)
		if err != nil && c.copy != nil && isUnreadable(err) {
			c.found(Damage{Segment: segmentName(first)}, "it cannot be read: "+err.Error())
			err = c.finish(&segment{name: segmentName(first)}, next)
		}
		if err != nil {
			return c.report, err
		}
	}
	if c.end > c.last.Seq+1 {
		err = c.missing(c.end)
		return c.report, err
	}
	if seen > c.last.Seq && (len(segments) == 0 || c.kept.Len() >= segmentBytes) {
		err = c.missing(seen + 1)
	}
	return c.report, err
}

// unreadable marks a failure to read a segment.
type unreadable struct{ error }

func (u unreadable) Unwrap() error { return u.error }

func isUnreadable(err error) bool {
	_, ok := errors.AsType[unreadable](err)
	return ok
}

// missing deals with a segment that has gone, and held the events before next.
func (c *checker) missing(next int64) error {
	c.begin()
	return c.finish(&segment{name: segmentName(c.last.Seq + 1), data: bytes.NewReader(nil)}, next)
}

// refuseNewer looks at the last header first, so that Repair touches nothing of a newer stream.
func (c *checker) refuseNewer(segments []int64) error {
	if len(segments) == 0 || c.copy != nil {
		return nil
	}
	g, err := openSegment(c.fs, segments[len(segments)-1])
	if err != nil {
		return err
	}
	defer g.close()
	if _, err := g.headerEnd(); errors.Is(err, ErrNewer) {
		return err
	}
	return nil
}

func (c *checker) begin() {
	c.first = c.last.Seq + 1
	c.kept.Reset()
	c.kept.Write(headerLine())
	c.damaged = false
}

// segment checks one segment. next is the first seq of the one after, or 0.
func (c *checker) segment(first, next int64) error {
	c.begin()
	g, err := openSegment(c.fs, first)
	if err != nil {
		return unreadable{err}
	}
	defer g.close()
	end := g.size
	if next == 0 {
		if whole, _, err := g.wholeEnd(); err == nil {
			end = whole
			c.report.TornBytes = g.size - whole
		}
	}
	number := 0
	for l, err := range g.lines(0) {
		if err != nil {
			return unreadable{err}
		}
		number++
		if l.start >= end {
			break
		}
		if err := c.line(l, Damage{Segment: g.name, Line: number}, next); err != nil {
			return err
		}
	}
	if number == 0 {
		c.found(Damage{Segment: g.name}, "the segment is empty")
	}
	return c.finish(g, next)
}

func (c *checker) line(l line, at Damage, next int64) error {
	if at.Line == 1 {
		err := checkHeader(l)
		if err == nil || errors.Is(err, ErrNewer) {
			return err
		}
		c.found(at, err.Error())
	}
	at.Seq = c.last.Seq + 1
	e, err := event.Parse(l.text)
	if err != nil {
		c.found(at, err.Error())
		if altered(l) {
			c.unread++
		}
		// Damage to a newline joins the next event to this one.
		lastStart := max(bytes.LastIndex(l.text, []byte(`{"seq":`)), 0)
		if e, err = event.Parse(l.text[lastStart:]); err != nil {
			return nil
		}
	}
	switch {
	case e.Seq < at.Seq || (next > 0 && e.Seq >= next):
		c.found(at, fmt.Sprintf("event %d is out of order", e.Seq))
		return nil
	case e.Seq > at.Seq:
		if err := c.fill(at, e.Seq); err != nil {
			return err
		}
	case e.Prev != c.last.Chain && c.last.Type != Lost:
		c.found(at, "the event does not follow from the one before")
		return c.fill(at, e.Seq+1)
	case !l.whole:
		c.found(at, "the line has no end")
	}
	if err := c.blobs(&e); err != nil {
		return err
	}
	c.keep(e)
	return nil
}

func (c *checker) blobs(e *event.Event) error {
	if c.copy != nil {
		return nil
	}
	for _, name := range blobsOf(*e) {
		blob, err := openBlob(c.fs, name)
		if damage, ok := errors.AsType[*Damage](err); ok {
			c.found(Damage{Segment: damage.Segment, Seq: e.Seq}, damage.Problem)
			return e.Erase(e.Text + "[lost to damage]")
		}
		if err != nil {
			return err
		}
		if err := blob.Close(); err != nil {
			return err
		}
	}
	return nil
}

// fill adds a Lost event in place of each one that is missing before seq.
func (c *checker) fill(at Damage, seq int64) error {
	if c.last.Seq+1 < seq {
		at.Seq = c.last.Seq + 1
		c.found(at, fmt.Sprintf("events %d to %d are missing", at.Seq, seq-1))
	}
	for c.last.Seq+1 < seq {
		if err := c.add(Lost, cmp.Or(c.last.Time, c.repairAt)); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) add(kind string, at time.Time) error {
	e := event.Event{
		Seq: c.last.Seq + 1, Time: at, Type: kind, Actor: event.Kernel, Branch: event.Mind, Cause: event.Upkeep,
	}
	if err := e.Seal(c.last.Chain); err != nil {
		return err
	}
	c.keep(e)
	return nil
}

func (c *checker) keep(e event.Event) {
	c.last = e
	c.unread = 0
	c.kept.Write(e.Line())
	c.kept.WriteByte('\n')
	c.report.Events++
	if e.Erased {
		c.report.Erased++
	}
	if e.Type == Lost {
		c.report.Lost++
	}
}

// found notes damage, once for each event that it touches.
func (c *checker) found(at Damage, problem string) {
	c.damaged = true
	at.Problem = problem
	all := c.report.Damage
	n := len(all)
	repeated := n > 0 && all[n-1].Seq == at.Seq && all[n-1].Segment == at.Segment
	if n < maxDamage && !repeated {
		c.report.Damage = append(all, &at)
	}
}

// finish accounts for the events before next, and rewrites g if it is to be repaired.
func (c *checker) finish(g *segment, next int64) error {
	end := next
	if next == 0 { // the last segment ends after its altered events
		end = c.last.Seq + c.unread + 1
	}
	if err := c.fill(Damage{Segment: g.name}, end); err != nil {
		return err
	}
	if c.damaged && next == 0 && (c.copy != nil || !c.repairAt.IsZero()) {
		// Without this event, Open would mistake a last batch that has lost an event for a torn write.
		if err := c.add(Repaired, cmp.Or(c.repairAt, c.last.Time)); err != nil {
			return err
		}
	}
	if c.copy != nil {
		return c.copy(c.first, c.kept.Bytes())
	}
	if !c.damaged || c.repairAt.IsZero() {
		return nil
	}
	name := fmt.Sprintf("%s/%s-damaged-%d", asideDir, g.name[:12], c.repairAt.Unix())
	if err := replace(c.fs, name, io.NewSectionReader(g.data, 0, g.size)); err != nil {
		return err
	}
	c.report.Copies = append(c.report.Copies, "stream/"+name)
	return writeSegment(c.fs, g.name, c.kept.Bytes())
}
