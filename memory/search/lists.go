package search

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
)

// effort is how far a search looks.
type effort struct {
	corpora []Corpus
	// listed is how many items are read for a term in a corpus, seeds how many
	// are ranked, and reach how many neighbours each brings from either side.
	listed, seeds, reach int
}

func effortFor(query Query) effort {
	if query.Glance {
		return effort{corpora: []Corpus{Files}, listed: 60, seeds: query.Limit}
	}
	return effort{corpora: []Corpus{Files, Talk, Seen, Work}, listed: 700, seeds: query.Limit + 60, reach: linesAround}
}

// searcher is one search.
type searcher struct {
	question
	effort
	db   *sql.DB
	zone *time.Location

	// total is how many items the corpora hold, and filled lists the corpora that hold any.
	total  float64
	filled []Corpus
	// speakers holds the names that start like one of the terms.
	speakers []string
	// dated lists items from the month and from the day that the query names.
	dated []*term
	// together lists items of any age that have all of the query's terms, or all but one.
	together []int64
}

// lookUp lists the items that have each term, and weighs the terms by how rare they are.
func (s *searcher) lookUp(ctx context.Context) error {
	if err := s.findSpeakers(ctx); err != nil {
		return err
	}
	if s.date.month != 0 {
		s.dated = append(s.dated, &term{text: monthTerm(s.date.month)})
	}
	if s.date.day != 0 {
		s.dated = append(s.dated, &term{text: dayTerm(s.date.month, s.date.day)})
	}
	for _, corpus := range s.corpora {
		if err := s.lookIn(ctx, corpus); err != nil {
			return err
		}
	}
	if s.reach > 0 { // a glance keeps a turn waiting
		if err := s.lookForOtherForms(ctx); err != nil {
			return err
		}
	}
	s.weigh()
	return nil
}

// match is the FTS5 expression for the items that have a term, or were said by whom it names.
func (t *term) match() string {
	if t.speaker == "" {
		return anyOf(t.text)
	}
	return anyOf(t.text, speakerTerm(t.speaker))
}

func anyOf(terms ...string) string { return `("` + strings.Join(terms, `" OR "`) + `")` }

// lookIn adds to each term the items of one corpus that have it.
func (s *searcher) lookIn(ctx context.Context, corpus Corpus) error {
	var last int64
	const newest = "SELECT coalesce(max(id), 0) FROM items WHERE id < ?"
	err := s.db.QueryRowContext(ctx, newest, (corpus + 1).base()).Scan(&last)
	if err != nil || last <= corpus.base() {
		return err
	}
	size := float64(last - corpus.base())
	s.total += size
	s.filled = append(s.filled, corpus)
	wanted := slices.Concat(s.terms, s.dated)
	matches := make([]string, len(wanted))
	for i, t := range wanted {
		matches[i] = t.match()
	}
	lists, err := s.lists(ctx, corpus, matches, newestFirst, s.listed)
	if err != nil {
		return err
	}
	var rare, common []string
	for i, ids := range lists {
		items := float64(len(ids))
		if len(ids) == s.listed {
			// The list was cut. Assume that the term is as common in the older items as in these.
			items *= size / float64(last-ids[len(ids)-1]+1)
			common = append(common, matches[i])
		} else if len(ids) > 0 {
			rare = append(rare, matches[i])
		}
		wanted[i].items += items
		wanted[i].ids = append(wanted[i].ids, ids...)
	}
	if len(common) == 0 || s.reach == 0 {
		return nil
	}
	return s.lookBack(ctx, corpus, rare, common)
}

// lookBack finds the items that have the terms together, however old they are.
// Such an item may be on none of the lists of the common terms, which were cut.
func (s *searcher) lookBack(ctx context.Context, corpus Corpus, rare, common []string) error {
	const each, mostLeftOut = 20, 6
	allOf := func(matches []string) string { return strings.Join(matches, " AND ") }
	matches := slices.Concat(common, rare)
	whole := []string{allOf(matches)}
	lists, err := s.lists(ctx, corpus, whole, newestFirst, each)
	if err != nil {
		return err
	}
	s.together = append(s.together, lists[0]...)
	if len(lists[0]) == each {
		// Many have them all, and the first to say so is as likely to matter as the last.
		lists, err = s.lists(ctx, corpus, whole, oldestFirst, each)
		s.together = append(s.together, slices.Concat(lists...)...)
		return err
	}
	if len(matches) < 3 {
		return nil
	}
	// A question often has a word that its answer lacks.
	var looser []string
	for i := range min(len(matches), mostLeftOut) {
		looser = append(looser, allOf(slices.Concat(matches[:i], matches[i+1:])))
	}
	if len(common) > 1 && len(rare) > 0 && !slices.Contains(looser, allOf(common)) {
		looser = append(looser, allOf(common))
	}
	lists, err = s.lists(ctx, corpus, looser, newestFirst, each/2)
	s.together = append(s.together, slices.Concat(lists...)...)
	return err
}

// The orders of a list.
const newestFirst, oldestFirst = "DESC", "ASC"

// lists returns, for each FTS5 expression, the first ids that match it.
func (s *searcher) lists(
	ctx context.Context, corpus Corpus, matches []string, order string, limit int,
) ([][]int64, error) {
	if len(matches) == 0 {
		return nil, nil
	}
	query := fmt.Sprintf(`SELECT (SELECT coalesce(group_concat(n), '') FROM
		(SELECT rowid - ?3 AS n FROM %[1]s WHERE %[1]s MATCH j.value ORDER BY rowid %[2]s LIMIT ?2))
		FROM json_each(?1) j`, corpus.table(), order)
	joined, err := index.Column[string](ctx, s.db, query, string(event.Pack(matches)), limit, corpus.base())
	if err != nil {
		return nil, err
	}
	lists := make([][]int64, len(joined))
	for i, list := range joined {
		for number := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
			n, err := strconv.ParseInt(number, 10, 64)
			if err != nil {
				return nil, err
			}
			lists[i] = append(lists[i], corpus.base()+n)
		}
	}
	return lists, nil
}

// candidates picks the items worth ranking from the lists alone, with their neighbours.
func (s *searcher) candidates() []int64 {
	scores := map[int64]float64{}
	add := func(ids []int64, weight float64) {
		for _, id := range ids {
			scores[id] += weight
		}
	}
	for _, t := range s.terms {
		add(t.ids, t.weight)
		add(t.formIDs, t.weight*formWeight)
	}
	for _, t := range s.dated {
		add(t.ids, dateBoost)
	}
	type scored struct {
		id    int64
		score float64
	}
	all := make([]scored, 0, len(scores))
	for id, score := range scores {
		all = append(all, scored{id, score})
	}
	// Among equals, memories come first and then the newest.
	slices.SortFunc(all, func(a, b scored) int {
		return cmp.Or(
			cmp.Compare(b.score, a.score), cmp.Compare(a.id>>placeBits, b.id>>placeBits), cmp.Compare(b.id, a.id),
		)
	})
	seeds := s.together
	for _, seed := range all[:min(len(all), s.seeds)] {
		seeds = append(seeds, seed.id)
	}
	var ids []int64
	for _, seed := range seeds {
		reach := int64(s.reach)
		if Corpus(seed>>placeBits) > Talk {
			reach = 0 // only memories and talk run in threads
		}
		for id := seed - reach; id <= seed+reach; id++ {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// row is what ranking needs of an item.
type row struct {
	key, thread, terms, speaker string
	time                        time.Time
	asks                        int
	// has is how well it has each of the query's terms, from 0 to 1.
	has []float64
}

func (s *searcher) load(ctx context.Context, ids []int64) (map[int64]*row, error) {
	const query = `SELECT id, key, thread, time, asks, terms, speaker FROM items
		WHERE id IN (SELECT value FROM json_each(?))`
	rows := make(map[int64]*row, len(ids))
	err := index.Rows(ctx, s.db, func(found *sql.Rows) error {
		var id, seconds int64
		r := &row{}
		err := found.Scan(&id, &r.key, &r.thread, &seconds, &r.asks, &r.terms, &r.speaker)
		r.time = time.Unix(seconds, 0).In(s.zone)
		rows[id] = r
		return err
	}, query, string(event.Pack(ids)))
	return rows, err
}
