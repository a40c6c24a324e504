package records

import (
	"strings"
	"testing"
	"time"
)

func TestEveryLayoutGivesTheSameItemsAndAFaultCostsOnlyItself(t *testing.T) {
	for text, want := range map[string]string{
		"{\"id\":1}\n\n{\"id\":2}":           "1 2",
		"{\n \"id\": 1\n}\n{\n \"id\": 2\n}": "1 2",
		`[{"id":1}, {"id":2}]`:               "1 2",
		`[{"id":1}][] [{"id":2}]`:            "1 2",
		`[]`:                                 "",
		`[{"id":1},{"id":2,"ti`:              "1 ?",
		`[{"id":1}`:                          "1 ?",
		"{\"id\":1}\n]\n{\"id\":2}":          "1 ? 2",
		"{\"id\":1,\n{\"id\":2}":             "? 2",
		"[INFO] starting\n{\"id\":2}":        "? 2",
	} {
		var ids []string
		for _, record := range Split(text) {
			item, err := Item(record, time.UTC)
			if err != nil {
				item.ID = "?"
			}
			ids = append(ids, item.ID)
		}
		if got := strings.Join(ids, " "); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestTimesAsScriptsWriteThem(t *testing.T) {
	want := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	for _, written := range []string{"1772323200", "1772323200000", "20260301", "Sat, 28 Feb 2026 16:00:00 PST", "2026-03-01", "2026-03-01 01:00:00+01:00"} {
		if got, err := parseTime(written, time.UTC); err != nil || !got.Equal(want) {
			t.Errorf("%s gave %v", written, got)
		}
	}
}

func FuzzRecords(f *testing.F) {
	f.Add(`[{"id":1,"time":"2026-01-02","to_me":"yes"}]`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, record := range Split(text) {
			if item, err := Item(record, time.UTC); record == "" || (err == nil && item.ID == "") {
				t.Fatalf("%q gave %+v", record, item)
			}
		}
	})
}
