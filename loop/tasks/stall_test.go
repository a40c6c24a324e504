package tasks_test

import (
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/cmd/mull/app/apptest"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/loop/tasks"
)

func TestWordOfAStallWaitsForQuietHoursToEnd(t *testing.T) {
	const tables = "[loop]\nbackoff_base = '5h'\nbackoff_cap = '5h'\n[unprompted]\nquiet_hours = '22:00-08:00'\n"
	apptest.Run(t, tables, func(t *testing.T, w *apptest.World) {
		midnight := time.Now()
		w.Start().Pass(0)
		w.Play(`<say task="the report is written">On it.</say>`)
		_, err := w.Inbox.Receive(t.Context(), inbox.Incoming{
			From: "sam", Conversation: "chat:1", Direct: true, Text: "write the report",
		})
		w.Must(err)
		w.Pass(4 * time.Hour)
		if n := len(w.Events(tasks.Nudged)); n != 4 {
			t.Errorf("the mind was woken %d times in the night, not 4", n)
		}
		w.Start().Pass(10 * time.Hour) // what is owed outlasts a restart

		var told []time.Duration
		for _, e := range w.Events(event.Notice) {
			if strings.Contains(e.Text, "still not done") {
				told = append(told, e.Time.Sub(midnight))
			}
		}
		if len(told) != 1 || told[0] != 8*time.Hour {
			t.Errorf("sam was told at %v, not once at 08:00", told)
		}
	})
}
