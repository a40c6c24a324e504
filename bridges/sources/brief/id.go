package brief

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/text"
)

// ID is an item's seq as a brief gives it: 42 in the shared stream, and p42, kept as -42, in a private one.
type ID int64

func idOf(seq int64, private bool) ID {
	if private {
		return ID(-seq)
	}
	return ID(seq)
}

func (id ID) String() string {
	return strings.Replace(strconv.FormatInt(int64(id), 10), "-", "p", 1)
}

// ParseID reads what String writes.
func ParseID(word string) (ID, error) {
	digits, private := strings.CutPrefix(strings.ToLower(strings.Trim(word, "`#,")), "p")
	seq, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || seq < 1 {
		return 0, fmt.Errorf("%q is not an item's id; a brief gives one before each, such as 42", text.Line(word, 30))
	}
	return idOf(seq, private), nil
}

// Own is the id of an event in this stream.
func (b *Briefs) Own(seq int64) ID { return idOf(seq, b.Shared != nil) }

func (b *Briefs) holder(id ID) (*Briefs, int64, error) {
	switch {
	case id > 0:
		return b.parts()[0], int64(id), nil
	case b.Shared == nil:
		return nil, 0, fmt.Errorf("%s is private, and can be reached only in your private conversation", id)
	}
	return b, int64(-id), nil
}

func (b *Briefs) entry(id ID) (sources.Entry, error) {
	holder, seq, err := b.holder(id)
	if err != nil {
		return sources.Entry{}, err
	}
	return holder.Sources.Entry(seq)
}
