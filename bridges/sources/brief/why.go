package brief

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
)

// Account is where an item went, and why.
type Account struct {
	sources.Entry
	Why  string `json:"why"`
	Text string `json:"text"`
	// Briefs say what the first briefs after it did with it.
	Briefs []string `json:"briefs"`
}

// briefsSearched bounds how far Why looks.
const briefsSearched = 50

// Explain says where an item went, and why. To a private mind, a bare number is an event of its own stream.
func (b *Briefs) Explain(ctx context.Context, by kernel.Caller, id ID) (Account, error) {
	if id > 0 {
		id = b.Own(int64(id))
	}
	if !by.Owner {
		return b.Why(ctx, id, "")
	}
	owners, err := b.Of(event.Owner)
	if err != nil {
		return Account{}, err
	}
	return owners.Why(ctx, id, "")
}

// Why accounts for an item. With a person, it tells only of their briefs.
func (b *Briefs) Why(ctx context.Context, id ID, person string) (Account, error) {
	holder, seq, err := b.holder(id)
	if err != nil {
		return Account{}, err
	}
	entry, err := holder.opts.Sources.Entry(seq)
	if err != nil {
		return Account{}, err
	}
	e, err := holder.k.Stream.Get(seq)
	if err != nil {
		return Account{}, err
	}
	a := Account{Entry: entry, Why: entry.Because(), Text: e.Text, Briefs: []string{}}
	later := index.Query{Types: []string{Written}, Person: person, Since: e.Time, Oldest: true, Limit: briefsSearched}
	for _, home := range b.homes() {
		briefs, err := home.k.Index.Find(ctx, later)
		if err != nil {
			return Account{}, err
		}
		for _, brief := range briefs {
			if outcome := b.outcomeIn(brief, id); outcome != "" {
				a.Briefs = append(a.Briefs, outcome)
			}
		}
	}
	return a, nil
}

// outcomeIn says what a brief did with an item, or is "" if it did not weigh it.
func (b *Briefs) outcomeIn(brief event.Event, id ID) string {
	w := event.Unpack[record](brief.Data)
	which := fmt.Sprintf("the brief for %s of %s", brief.From, brief.Time.In(b.k.Zone()).Format("Mon 2 Jan 15:04"))
	if slices.Contains(w.Shown, id) {
		return "shown in " + which
	}
	for reason, ids := range w.Left {
		if slices.Contains(ids, id) {
			return fmt.Sprintf("left out of %s: %s", which, reason)
		}
	}
	return ""
}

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
func (b *Briefs) Own(seq int64) ID { return idOf(seq, b.opts.Shared != nil) }

func (b *Briefs) holder(id ID) (*Briefs, int64, error) {
	switch {
	case id > 0:
		return b.homes()[0], int64(id), nil
	case b.opts.Shared == nil:
		return nil, 0, fmt.Errorf("%s is private, and can be reached only in your private conversation", id)
	}
	return b, int64(-id), nil
}

func (b *Briefs) entry(id ID) (sources.Entry, error) {
	holder, seq, err := b.holder(id)
	if err != nil {
		return sources.Entry{}, err
	}
	return holder.opts.Sources.Entry(seq)
}
