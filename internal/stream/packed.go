package stream

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sort"
)

// A packed segment is an ordinary gzip file of several members, each a run of
// whole lines. An empty first member lists them in its header's extra field, so
// that finding one event unpacks one member.
const (
	memberBytes = 32 << 10
	tableID     = "mu"
	// keepPlain is how many of the newest segments Compress leaves alone, since
	// they are the ones that are read often.
	keepPlain = 8
)

// entry is one member, as the table lists it.
type entry struct {
	Packed, Plain uint32
	// First is the seq on its first line, or 0.
	First int64
}

// Compress packs the oldest plain segment, and reports whether there was one to pack.
func (s *Stream) Compress() (bool, error) {
	s.rewriting.Lock()
	defer s.rewriting.Unlock()
	names, err := s.opts.FS.List(".")
	if err != nil {
		return false, err
	}
	segments := s.view().segments
	for _, first := range segments[:max(len(segments)-keepPlain, 0)] {
		name := segmentName(first)
		if _, plain := slices.BinarySearch(names, name); !plain {
			continue
		}
		content, err := readWhole(s.opts.FS, name)
		if err != nil {
			return false, err
		}
		if len(content) > maxSegment {
			continue // Repair filled a long gap in it, and a packed segment this large cannot be read
		}
		if err := writeSegment(s.opts.FS, name+packedSuffix, content); err != nil {
			return false, err
		}
		if err := s.opts.FS.Remove(name); err != nil {
			return false, err
		}
		return true, s.opts.FS.SyncDir(".")
	}
	return false, nil
}

func pack(content []byte) ([]byte, error) {
	var members, head bytes.Buffer
	var entries []entry
	w := gzip.NewWriter(nil)
	for len(content) > 0 {
		end := min(memberBytes, len(content))
		if rest := bytes.IndexByte(content[end:], '\n'); rest >= 0 {
			end += rest + 1
		} else {
			end = len(content)
		}
		before := members.Len()
		w.Reset(&members)
		_, err := w.Write(content[:end])
		if err = errors.Join(err, w.Close()); err != nil {
			return nil, err
		}
		entries = append(entries, entry{
			Packed: uint32(members.Len() - before), Plain: uint32(end), First: seqOn(content[:end]),
		})
		content = content[end:]
	}
	table, err := binary.Append(nil, binary.LittleEndian, entries)
	table = binary.LittleEndian.AppendUint32(table, crc32.ChecksumIEEE(table))
	w.Reset(&head)
	w.Extra = append(binary.LittleEndian.AppendUint16([]byte(tableID), uint16(len(table))), table...)
	err = errors.Join(err, w.Close())
	return append(head.Bytes(), members.Bytes()...), err
}

// packedFile reads a packed segment as if it were plain.
type packedFile struct {
	file    io.ReaderAt
	members []member
	reader  *gzip.Reader

	held  *member
	plain []byte // of held
}

type member struct {
	entry
	packedAt, plainAt int64
}

func (m member) plainEnd() int64 { return m.plainAt + int64(m.Plain) }

// unpack makes g read as plain text. A file that has no sound table, as after
// gzip by hand, is unpacked whole. What is damaged reads as lines that are not events.
func (g *segment) unpack() {
	var plain bytes.Buffer
	file := io.NewSectionReader(g.data, 0, g.size)
	buffered := bufio.NewReader(file)
	r, err := gzip.NewReader(buffered)
	for first := true; err == nil && plain.Len() <= maxSegment; first = false {
		r.Multistream(false)
		if _, err = plain.ReadFrom(io.LimitReader(r, maxSegment)); err != nil {
			break
		}
		if read, err := file.Seek(0, io.SeekCurrent); first && err == nil {
			g.members = membersOf(r.Extra, read-int64(buffered.Buffered()), g.size)
		}
		if n := len(g.members); n > 0 {
			g.data = &packedFile{file: g.data, members: g.members, reader: r}
			g.size = g.members[n-1].plainEnd()
			return
		}
		err = r.Reset(buffered)
	}
	if err != nil && (!errors.Is(err, io.EOF) || plain.Len() == 0) {
		fmt.Fprintf(&plain, "\n%v\n", err)
	}
	g.data = bytes.NewReader(plain.Bytes())
	g.size = int64(plain.Len())
}

// membersOf reads the table, and returns nil unless its members fill the file from start.
func membersOf(extra []byte, start, size int64) (members []member) {
	const field, checksum = 4, 4 // the sizes of what comes before and after the table
	if len(extra) < field+checksum || string(extra[:2]) != tableID {
		return nil
	}
	table, sum := extra[field:len(extra)-checksum], extra[len(extra)-checksum:]
	entries := make([]entry, len(table)/binary.Size(entry{}))
	_, err := binary.Decode(table, binary.LittleEndian, entries)
	if err != nil || crc32.ChecksumIEEE(table) != binary.LittleEndian.Uint32(sum) {
		return nil
	}
	packedAt, plainAt := start, int64(0)
	for _, e := range entries {
		members = append(members, member{e, packedAt, plainAt})
		packedAt += int64(e.Packed)
		plainAt += int64(e.Plain)
	}
	if packedAt != size || plainAt > maxSegment {
		return nil
	}
	return members
}

// ReadAt implements io.ReaderAt, for one reader at a time.
func (f *packedFile) ReadAt(p []byte, at int64) (n int, err error) {
	i := sort.Search(len(f.members), func(i int) bool { return f.members[i].plainEnd() > at })
	for ; n < len(p); i++ {
		if i == len(f.members) {
			return n, io.EOF
		}
		f.load(&f.members[i])
		n += copy(p[n:], f.plain[at+int64(n)-f.held.plainAt:])
	}
	return n, nil
}

func (f *packedFile) load(m *member) {
	if f.held == m {
		return
	}
	f.held = m
	f.plain = make([]byte, m.Plain)
	err := f.reader.Reset(io.NewSectionReader(f.file, m.packedAt, int64(m.Packed)))
	if err == nil {
		_, err = io.ReadFull(f.reader, f.plain)
	}
	if err != nil && len(f.plain) > 0 {
		// The rest is left as one line of zeros, so that the next member's lines are still read.
		f.plain[len(f.plain)-1] = '\n'
	}
}
