package schedules

import (
	"strings"
	"testing"
	"time"
)

func TestACronLineIsPutIntoWordsOrQuoted(t *testing.T) {
	for line, want := range map[string]string{
		"0 9 * * 1-5":       "every weekday at 09:00",
		"30 8 1 * *":        "on the 1st of each month at 08:30",
		"0 9,17 * * *":      "every day at 09:00 and 17:00",
		"0 10 * * sat,7":    "every Saturday and Sunday at 10:00",
		"0 0 2,23 1,7 *":    "on the 2nd and 23rd of January and July at 00:00",
		"0 7 * 12 MON":      "every Monday in December at 07:00",
		"* * * * *":         "every minute",
		"*/15 * * * *":      "every 15 minutes",
		"5 * * * *":         "every hour at 5 minutes past",
		"0 */2 * * 3":       "every 2 hours, every Wednesday",
		"*/30 9-17 * * 1-5": "every 30 minutes from 09:00 to 17:30, every weekday",
		"@weekly":           "every Sunday at 00:00",
		"0 9 1-31 * 1":      "every day at 09:00", // the day or the weekday
		"0 9 1 * 1":         `on a custom timetable, "0 9 1 * 1"`,
		"*/7 * * * *":       `on a custom timetable, "*/7 * * * *"`, // the gap is shorter at each full hour
		"0 9 */2 * *":       `on a custom timetable, "0 9 */2 * *"`,
		"nonsense":          `on a custom timetable, "nonsense"`,
	} {
		if got := (When{Cron: line, Zone: "UTC"}).Describe(time.UTC); got != want {
			t.Errorf("%q is %q; want %q", line, got, want)
		}
	}
}

func TestADescriptionNamesAZoneThatIsNotTheReaders(t *testing.T) {
	for when, want := range map[When]string{
		{Cron: "0 9 * * *", Zone: "Asia/Seoul"}:  "every day at 09:00 (Asia/Seoul)",
		{EverySeconds: 3600, Zone: "Asia/Seoul"}: "every hour",
		{EverySeconds: 5400, Zone: "Asia/Seoul"}: "every 1 hour 30 minutes",
		{Zone: "Asia/Seoul"}:                     "once",
	} {
		if got := when.Describe(time.UTC); got != want {
			t.Errorf("got %q; want %q", got, want)
		}
	}
}

func FuzzDescribe(f *testing.F) {
	f.Add("*/30 9-17 * * 1-5")
	f.Add("@every 1h")
	f.Fuzz(func(t *testing.T, line string) {
		if got := (When{Cron: line, Zone: "UTC"}).Describe(time.UTC); got == "" || strings.Contains(got, "\n") {
			t.Errorf("%q is %q", line, got)
		}
	})
}
