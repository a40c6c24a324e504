package stream

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Version is the format that this build writes, and the newest that it reads.
const Version = 1

const (
	// A segment is closed at the first batch that takes it past this size.
	segmentBytes = 2 << 20
	maxBatch     = 32 << 20
	maxSegment   = segmentBytes + maxBatch
	maxLine      = 2 << 20
	packedSuffix = ".gz"

	// minReadBack is the least that linesBack reads at a time.
	minReadBack = 16 << 10
	// scanWithin is the distance at which seek stops bisecting and reads forward.
	scanWithin = 8 << 10
)

// A segment is named after its first event, and starts with a header line.
func segmentName(first int64) string { return fmt.Sprintf("%012d.jsonl", first) }

type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

func headerLine() []byte {
	return fmt.Appendf(nil, `{"format":"mull-stream","version":%d}`+"\n", Version)
}

// ErrNewer means that a later release of mull wrote the stream.
var ErrNewer = errors.New("this home was written by a newer mull; upgrade mull to open it")

// checkHeader returns ErrNewer, or another error if the line is no header.
func checkHeader(l line) error {
	var h header
	switch {
	case json.Unmarshal(l.text, &h) != nil || h.Format != "mull-stream":
		return errors.New("the segment's header is missing")
	case h.Version > Version:
		return fmt.Errorf("%w (its format is %d, and this build reads %d)", ErrNewer, h.Version, Version)
	case !l.whole:
		return errors.New("the segment's header has no end")
	}
	return nil
}

// listSegments returns the first seq of each segment, in order.
func listSegments(fsys FS) ([]int64, error) {
	names, err := fsys.List(".")
	var firsts []int64
	for _, name := range names {
		name = strings.TrimSuffix(name, packedSuffix)
		first, bad := strconv.ParseInt(strings.TrimSuffix(name, ".jsonl"), 10, 64)
		if bad == nil && first > 0 && segmentName(first) == name {
			firsts = append(firsts, first)
		}
	}
	slices.Sort(firsts)
	return slices.Compact(firsts), err
}

// segment is one segment, open for reading.
type segment struct {
	name string
	data io.ReaderAt
	size int64
	file io.Closer
	// members are set if it is packed and has a table.
	members []member
}

// openSegment prefers the plain file: while both exist, it is the one that counts.
func openSegment(fsys FS, first int64) (*segment, error) {
	name := segmentName(first)
	f, err := fsys.Open(name, os.O_RDONLY)
	if errors.Is(err, os.ErrNotExist) {
		name += packedSuffix
		f, err = fsys.Open(name, os.O_RDONLY)
	}
	if err != nil {
		return nil, err
	}
	size, err := f.Size()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	g := &segment{name: name, data: f, size: size, file: f}
	if g.packed() {
		g.unpack()
	}
	return g, nil
}

func (g *segment) packed() bool { return strings.HasSuffix(g.name, packedSuffix) }

func (g *segment) close() { _ = g.file.Close() } // nothing was written

// line is one line of a segment. Its text is valid until the next is read.
type line struct {
	start, end int64
	text       []byte
	// whole is false if the line has no newline, or is too long to be an event.
	whole bool
}

// lines reads forward from offset.
func (g *segment) lines(offset int64) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		r := bufio.NewReader(io.NewSectionReader(g.data, offset, g.size-offset))
		l := line{start: offset, end: offset}
		for l.end < g.size {
			piece, err := r.ReadSlice('\n')
			l.end += int64(len(piece))
			if len(l.text) <= maxLine {
				l.text = append(l.text, piece...)
			}
			if errors.Is(err, bufio.ErrBufferFull) && l.end < g.size {
				continue
			}
			if err != nil && l.end < g.size {
				yield(l, fmt.Errorf("reading %s: %w", g.name, err))
				return
			}
			l.text, l.whole = bytes.CutSuffix(l.text, []byte("\n"))
			if !yield(l, nil) {
				return
			}
			l = line{start: l.end, end: l.end, text: l.text[:0]}
		}
	}
}

// linesBack reads backward from end.
func (g *segment) linesBack(end int64) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		var held []byte // the bytes just before end
		for end > 0 {
			start := end - int64(len(held))
			cut := bytes.LastIndexByte(held[:max(len(held)-1, 0)], '\n')
			if cut < 0 && start > 0 && len(held) <= maxLine {
				wanted := max(len(held), minReadBack) // doubles for a long line
				more := make([]byte, min(start, int64(wanted)))
				if _, err := g.data.ReadAt(more, start-int64(len(more))); err != nil {
					yield(line{}, fmt.Errorf("reading %s: %w", g.name, err))
					return
				}
				held = append(more, held...)
				continue
			}
			l := line{start: start + int64(cut+1), end: end}
			l.text, l.whole = bytes.CutSuffix(held[cut+1:], []byte("\n"))
			if !yield(l, nil) {
				return
			}
			held = held[:cut+1]
			end = l.start
		}
	}
}

// seek returns the offset of the first event whose seq is at least seq. Lines
// are sorted, so the stream needs no index to find an event.
func (g *segment) seek(seq int64) (int64, error) {
	low, high := int64(0), g.size
	for _, m := range g.members {
		if m.First > seq {
			high = m.plainAt
			break
		}
		if m.First != 0 {
			low = m.plainAt - 1
		}
	}
	for high-low > scanWithin {
		middle := (low + high) / 2
		start, found, err := g.firstEvent(middle, 0)
		if err != nil {
			return 0, err
		}
		if found != 0 && found < seq {
			low = start - 1
		} else {
			high = middle
		}
	}
	start, _, err := g.firstEvent(low, seq)
	return start, err
}

// firstEvent finds the first line that starts after offset and whose seq is at least seq.
func (g *segment) firstEvent(offset, seq int64) (start, found int64, err error) {
	for l, err := range g.lines(offset) {
		if err != nil {
			return 0, 0, err
		}
		if found := seqOn(l.text); l.start > offset && found != 0 && found >= seq {
			return l.start, found, nil
		}
	}
	return g.size, 0, nil
}

// seqOn returns the seq that a line starts with, or 0.
func seqOn(line []byte) int64 {
	rest, isEvent := bytes.CutPrefix(line, []byte(`{"seq":`))
	number, _, _ := bytes.Cut(rest, []byte(","))
	if seq, err := strconv.ParseInt(string(number), 10, 64); isEvent && err == nil {
		return seq
	}
	return 0
}

// writeSegment replaces a segment, packed or plain as its name says.
func writeSegment(fsys FS, name string, content []byte) error {
	temp, err := stageSegment(fsys, name, content)
	if err != nil {
		return err
	}
	return publish(fsys, temp, name)
}

func stageSegment(fsys FS, name string, content []byte) (temp string, err error) {
	if strings.HasSuffix(name, packedSuffix) {
		if content, err = pack(content); err != nil {
			return "", err
		}
	}
	temp, _, err = writeTemp(fsys, name, bytes.NewReader(content))
	return temp, err
}

func (g *segment) bytes(start int64) ([]byte, error) {
	return io.ReadAll(io.NewSectionReader(g.data, start, g.size-start))
}
