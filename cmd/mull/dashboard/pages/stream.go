package pages

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/sandbox/gate/drafts"
)

// pageOfEvents is how many events the stream shows at a time.
const pageOfEvents = 50

// A kind is one way of narrowing the stream by type.
type kind struct {
	Value, Name string
	types       []string
}

func kinds() []kind {
	return []kind{
		{"", "All kinds", nil},
		{"talk", "Messages", []string{event.Message, event.Say, event.Pass, event.Notice}},
		{"thoughts", "Thoughts", []string{event.Thought}},
		{"commands", "Commands", []string{event.Command, event.Output}},
		{"observations", "Things noticed", []string{event.Observation}},
		{"writes", "Requests to services", []string{drafts.Drafted, drafts.Receipted}},
		{"problems", "Problems", []string{event.Error, event.Notice}},
		{"all", "Everything, with records", nil},
	}
}

// filter is what the address asks of the stream. First and Last, if set, are a span of the timeline.
type filter struct {
	Search, Show, Person, Branch string
	First, Last                  int64
}

func (v *request) filter() filter {
	word := func(name string) string { return text.Head(strings.TrimSpace(v.r.FormValue(name)), 100) }
	return filter{word("q"), word("show"), word("person"), word("branch"), v.number("first"), v.number("last")}
}

// Narrowed reports whether anything is filtered out.
func (f filter) Narrowed() bool { return f != filter{} }

// address is a page of the stream under this filter, on one side of an event.
func (f filter) address(path, side string, seq int64) string {
	values := url.Values{side: {fmt.Sprint(seq)}}
	for name, value := range map[string]string{"q": f.Search, "show": f.Show, "person": f.Person, "branch": f.Branch} {
		if value != "" {
			values.Set(name, value)
		}
	}
	for name, value := range map[string]int64{"first": f.First, "last": f.Last} {
		if value != 0 {
			values.Set(name, fmt.Sprint(value))
		}
	}
	return path + "?" + values.Encode()
}

// query picks the events between two seqs, either of which may be 0.
func (f filter) query(after, before int64, bookkeeping []string) index.Query {
	q := index.Query{Search: f.Search, Person: f.Person, Branch: f.Branch, After: max(after, f.First-1), Before: before}
	if f.Last > 0 && (before == 0 || before > f.Last) {
		q.Before = f.Last + 1
	}
	for _, c := range kinds() {
		if c.Value == f.Show {
			q.Types = c.types
		}
	}
	if q.Types == nil && f.Show != "all" {
		q.Skip = bookkeeping
	}
	return q
}

type streamPage struct {
	filter
	Kinds  []kind
	People []bridges.Person
	Rows   []row
	// Older and Newer are the pages on either side. Fresh, on the newest page, is where new rows come from.
	Older, Newer, Fresh string
	// Head is the newest event that the page takes into account.
	Head int64
	// FromTop is set if the page is to be read from its first row, not its last.
	FromTop bool
}

func (v *request) stream() (any, error) {
	f := v.filter()
	after, before := v.number("after"), v.number("before")
	p := streamPage{
		filter: f, Kinds: kinds(), People: first(v.home.People.List(), 200).Items, Head: v.home.Stream.Last(),
	}
	p.FromTop = before == 0 && (after > 0 || f.First > 0)
	upTo := p.Head + 1
	if before > 0 {
		upTo = min(upTo, before)
	}
	q := f.query(after, upTo, v.home.Bookkeeping())
	q.Limit = pageOfEvents + 1 // the extra one shows whether there are more
	q.Oldest = p.FromTop
	events, err := v.home.Index.Find(v.ctx, q)
	older, newer := after > 0, before > 0
	if len(events) > pageOfEvents && p.FromTop {
		events = events[:pageOfEvents]
		newer = true
	} else if len(events) > pageOfEvents {
		events = events[1:]
		older = true
	}
	p.Rows = v.rows(events)
	if len(events) > 0 && older {
		p.Older = f.address("/stream", "before", events[0].Seq)
	}
	if len(events) > 0 && newer {
		p.Newer = f.address("/stream", "after", events[len(events)-1].Seq)
	} else if !newer && f.Last == 0 {
		p.Fresh = f.address("/stream/rows", "after", p.Head)
	}
	return p, err
}

// freshRows answers the live stream with the rows after an event. Its header says how far they reach.
func (v *request) freshRows() error {
	head := v.home.Stream.Last()
	q := v.filter().query(v.number("after"), head+1, v.home.Bookkeeping())
	q.Limit = pageOfEvents
	q.Oldest = true
	events, err := v.home.Index.Find(v.ctx, q)
	if err != nil {
		return err
	}
	if len(events) == pageOfEvents {
		head = events[len(events)-1].Seq
	}
	v.w.Header().Set("X-Mull-Seq", fmt.Sprint(head))
	v.templates["stream"].Fragment(v.w, "rows", v.With(v.rows(events)))
	return nil
}
