package budget

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
)

func usageTable() index.Table {
	return index.Table{
		Schema: `CREATE TABLE usage (day TEXT, model TEXT, thinker TEXT, cause TEXT, person TEXT, task INTEGER,
	calls INTEGER, input INTEGER, cached INTEGER, output INTEGER, usd REAL,
	PRIMARY KEY (day, model, thinker, cause, person, task)) WITHOUT ROWID`,
		Add: func(tx *index.Tx, e event.Event) error {
			if e.Type != Spent {
				return nil
			}
			c := event.Unpack[Entry](e.Data)
			return tx.Do(`INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, 1, ?7, ?8, ?9, ?10) ON CONFLICT DO UPDATE
	SET calls = calls + 1, input = input + ?7, cached = cached + ?8, output = output + ?9, usd = usd + ?10`,
				c.Day, c.Model, c.Thinker, e.Cause.Kind(), c.Person, c.Task, c.Input, c.Cached, c.Output, c.USD)
		},
	}
}

// Usage is what a group of calls used. Only the fields that it was grouped by are set.
type Usage struct {
	Day     string `json:"day,omitempty"`
	Model   string `json:"model,omitempty"`
	Thinker string `json:"thinker,omitempty"`
	Cause   string `json:"cause,omitempty"`
	Person  string `json:"person,omitempty"`
	Task    int64  `json:"task,omitempty"`
	Calls   int64  `json:"calls"`
	Input   int64  `json:"input_tokens"`
	Cached  int64  `json:"cached_tokens"`
	Output  int64  `json:"output_tokens"`
	// HitRate is the share of input that the provider reported as cached.
	HitRate float64 `json:"hit_rate"`
	USD     float64 `json:"usd"`
}

// Groupings are what Usage can group by.
func Groupings() []string { return []string{"day", "model", "thinker", "cause", "person", "task"} }

// Usage sums the calls of the last days, today included, by any of the Groupings.
func (b *Budget) Usage(ctx context.Context, days int, by ...string) (groups []Usage, err error) {
	columns := Groupings()
	for i, name := range columns {
		if !slices.Contains(by, name) {
			columns[i] = "''"
			if name == "task" {
				columns[i] = "0"
			}
		}
	}
	first := b.stream.Clock().Now().In(b.config().Location).AddDate(0, 0, 1-days).Format(time.DateOnly)
	query := "SELECT " + strings.Join(columns, ", ") + `, sum(calls), sum(input), sum(cached), sum(output), sum(usd)
	FROM usage WHERE day >= ? GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY 1, 11 DESC, 7 DESC`
	err = b.index.Read(ctx, func(db *sql.DB) error {
		groups = nil
		return index.Rows(ctx, db, func(rows *sql.Rows) error {
			var u Usage
			err := rows.Scan(&u.Day, &u.Model, &u.Thinker, &u.Cause, &u.Person, &u.Task,
				&u.Calls, &u.Input, &u.Cached, &u.Output, &u.USD)
			u.HitRate = float64(u.Cached) / float64(max(u.Input, 1))
			groups = append(groups, u)
			return err
		}, query, first)
	})
	return groups, err
}

// TaskCost returns what the work on a task has cost, today and in all.
func (b *Budget) TaskCost(ctx context.Context, task int64) (today, total float64, err error) {
	const query = "SELECT total(usd) FILTER (WHERE day = ?), total(usd) FROM usage WHERE task = ?"
	err = b.index.Read(ctx, func(db *sql.DB) error {
		return db.QueryRowContext(ctx, query, b.today(), task).Scan(&today, &total)
	})
	return today, total, err
}
