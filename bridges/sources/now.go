package sources

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/quote"
)

// What the digest covers. It is paid for on every turn, so titles leave it soon.
const (
	countedFor  = 24 * time.Hour
	titledFor   = time.Hour
	namedInNow  = 8
	titledInNow = 3
)

// Now is the sources' part of <now>: those that are not well, and a digest of the background.
func (s *Sources) Now(ctx context.Context) (string, error) {
	all := s.Health()
	if len(all) == 0 {
		return "", nil
	}
	var lines, unwell []string
	for _, h := range all {
		if !h.Well() {
			unwell = append(unwell, h.Summary(s.Config().Location))
		}
	}
	if more := len(unwell) - namedInNow; more > 0 {
		unwell = append(unwell[:namedInNow], fmt.Sprintf("and %d more", more))
	}
	if len(unwell) > 0 {
		lines = append(lines, "Sources whose silence means nothing:\n"+strings.Join(unwell, "\n"))
	}
	const (
		recent   = " FROM source_items WHERE pressing = 0 AND backlog = 0 AND seen >= ?"
		counting = "SELECT source || ' ' || count(*)" + recent + " GROUP BY +source ORDER BY count(*) DESC LIMIT ?"
		titling  = "SELECT entry" + recent + " ORDER BY seen DESC LIMIT ?"
	)
	var counts []string
	var newest []Entry
	err := s.Index.Peek(ctx, func(db *sql.DB) (err error) {
		if counts, err = index.Column[string](ctx, db, counting, s.now().Add(-countedFor).Unix(), namedInNow); err != nil {
			return err
		}
		newest, err = readEntries(ctx, db, titling, s.now().Add(-titledFor).Unix(), titledInNow)
		return err
	})
	if len(counts) > 0 {
		lines = append(lines, "Overheard in 24h, nobody's duty (`mull source items`): "+strings.Join(counts, ", "))
	}
	for _, e := range newest {
		lines = append(lines, fmt.Sprintf("%d %s: %q", e.Seq, e.Source, quote.Line(e.Title, 70)))
	}
	return strings.Join(lines, "\n"), err
}
