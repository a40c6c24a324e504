package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/text"
)

// pageBytes ends a page early, after the event that crosses it.
const pageBytes = 150 << 10

// cursor is a place in the shared stream and in a private one, whose seqs are unrelated.
// It is written "42" or "42.7".
type cursor [2]int64

func parseCursor(s string) (c cursor, err error) {
	for i, part := range strings.SplitN(s, ".", len(c)) {
		c[i], err = strconv.ParseInt(part, 10, 62) // 62 bits leave room for shifted
		if err != nil || c[i] < 0 {
			return c, fmt.Errorf("%q is not a cursor; give an event's seq, or the before or after of an earlier answer",
				text.Line(s, 40))
		}
	}
	return c, nil
}

func (c cursor) String() string {
	if c[1] == 0 {
		return fmt.Sprint(c[0])
	}
	return fmt.Sprintf("%d.%d", c[0], c[1])
}

// shifted turns a cursor for reading one way into the cursor for reading the other way from the same place.
func (c cursor) shifted(by int64) cursor {
	for i, seq := range c {
		if i == 0 || seq > 0 {
			c[i] = max(seq+by, 0)
		}
	}
	return c
}

// feed is what one request may read: the shared stream, or a person's chat in both of theirs.
type feed struct {
	homes func() []chatHome
	query index.Query
	chat  bool
}

// entry is an event as it is sent, and the cursor that carries on past it.
type entry struct {
	data json.RawMessage
	next cursor
}

// end is the place of the newest events.
func (f feed) end() (c cursor) {
	for i, h := range f.homes() {
		c[i] = h.Stream.Last()
	}
	return c
}

// read returns the events nearest to from, in the order of reading, and whether more lie beyond them.
func (f feed) read(ctx context.Context, from cursor, forward bool, limit int) (entries []entry, more bool, err error) {
	var readers []*reader
	for i, h := range f.homes() {
		seqs, err := f.nearest(ctx, h.Index, from[i], forward, limit+1)
		if err != nil {
			return nil, false, err
		}
		readers = append(readers, &reader{home: h, place: i, seqs: seqs})
	}
	size := 0
	for {
		next, err := earliest(readers, forward)
		if err != nil || next == nil {
			return entries, false, err
		}
		if len(entries) == limit || size > pageBytes {
			return entries, true, nil
		}
		data, err := f.encode(next.home, next.head)
		if err != nil {
			return nil, false, err
		}
		from[next.place] = next.head.Seq
		next.seqs = next.seqs[1:]
		entries = append(entries, entry{data, from})
		size += len(data)
	}
}

// nearest returns the seqs of up to n events beyond from, in the order of reading.
func (f feed) nearest(ctx context.Context, ix *index.Index, from int64, forward bool, n int) ([]int64, error) {
	q := f.query
	q.Limit = min(n, index.MaxLimit)
	q.Oldest = forward
	if forward {
		q.After = from
	} else {
		q.Before = max(from, 1)
	}
	seqs, err := ix.Seqs(ctx, q)
	slices.Sort(seqs)
	if !forward {
		slices.Reverse(seqs)
	}
	return seqs, err
}

// reader holds the events that one stream has yet to add to a page.
type reader struct {
	home chatHome
	// place is its part of a cursor.
	place int
	seqs  []int64
	// head is the event at seqs[0], once that has been read.
	head event.Event
}

// earliest returns the reader whose head comes first in the order of reading, or nil when all have ended.
func earliest(readers []*reader, forward bool) (first *reader, err error) {
	for _, s := range readers {
		if len(s.seqs) == 0 {
			continue
		}
		if s.head.Seq != s.seqs[0] {
			if s.head, err = s.home.Stream.Get(s.seqs[0]); err != nil {
				return nil, err
			}
		}
		if first == nil || s.head.Time.Before(first.head.Time) == forward {
			first = s
		}
	}
	return first, nil
}

func (f feed) encode(h chatHome, e event.Event) (json.RawMessage, error) {
	if !f.chat {
		return json.Marshal(e)
	}
	c, err := inChat(h, e)
	return event.Pack(c), err
}
