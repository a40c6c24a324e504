package brief

import (
	"context"
	"fmt"
	"slices"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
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

// Why accounts for an item. With a person, it tells only of their briefs.
func (b *Briefs) Why(ctx context.Context, id ID, person string) (Account, error) {
	holder, seq, err := b.holder(id)
	if err != nil {
		return Account{}, err
	}
	entry, err := holder.Sources.Entry(seq)
	if err != nil {
		return Account{}, err
	}
	e, err := holder.stream.Get(seq)
	if err != nil {
		return Account{}, err
	}
	a := Account{Entry: entry, Why: entry.Because(), Text: e.Text, Briefs: []string{}}
	for _, part := range b.parts() {
		briefs, err := part.Sources.Index.Find(ctx, index.Query{Types: []string{Written}, Person: person, Since: e.Time, Oldest: true, Limit: briefsSearched})
		if err != nil {
			return Account{}, err
		}
		for _, brief := range briefs {
			if fate := b.fateIn(brief, id); fate != "" {
				a.Briefs = append(a.Briefs, fate)
			}
		}
	}
	return a, nil
}

// fateIn says what a brief did with an item, or is "" if it did not weigh it.
func (b *Briefs) fateIn(brief event.Event, id ID) string {
	w := event.Unpack[record](brief.Data)
	which := fmt.Sprintf("the brief for %s of %s", brief.From, brief.Time.In(b.Sources.Config().Location).Format("Mon 2 Jan 15:04"))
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
