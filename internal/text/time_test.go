package text

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestATimeSaysLessTheNearerItIs(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	// It is half past midnight in Berlin, on a Sunday that has only 23 hours.
	now := time.Date(2026, time.March, 28, 23, 30, 0, 0, time.UTC)
	for written, want := range map[string]string{
		"2026-03-29T12:05:00Z": "14:05",
		"2026-03-28T22:59:00Z": "yesterday 23:59",
		"2026-03-29T22:00:00Z": "tomorrow 00:00",
		"2026-03-31T12:05:00Z": "Tue 14:05",
		"2026-03-23T13:05:00Z": "Mon 14:05",
		"2026-03-22T13:05:00Z": "22 Mar 14:05",
		"2026-04-05T12:05:00Z": "5 Apr 14:05",
		"2025-03-03T13:05:00Z": "3 Mar 2025",
		"0001-06-01T12:00:00Z": "1 Jun 0001",
	} {
		at, err := time.Parse(time.RFC3339, written)
		if got := When(at, now, berlin); err != nil || got != want {
			t.Errorf("%s is %q, %v; want %q", written, got, err, want)
		}
	}
}

func TestALengthOfTimeIsInWords(t *testing.T) {
	for d, want := range map[time.Duration]string{
		time.Millisecond: "less than a second",
		time.Minute:      "1 minute",
		90 * time.Minute: "1 hour 30 minutes",
		48 * time.Hour:   "2 days",
	} {
		if got := Length(d); got != want {
			t.Errorf("%v is %q; want %q", d, got, want)
		}
	}
}
