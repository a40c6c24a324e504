package calendar

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/config"
)

func calendarOf(events ...string) string {
	const zone = "BEGIN:VTIMEZONE\nTZID:Customized Time Zone\n" +
		"BEGIN:STANDARD\nDTSTART:16010101T030000\nTZOFFSETTO:+0100\nRRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10\nEND:STANDARD\n" +
		"BEGIN:DAYLIGHT\nDTSTART:16010101T020000\nTZOFFSETTO:+0200\nRRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=3\nEND:DAYLIGHT\nEND:VTIMEZONE\n"
	return "BEGIN:VCALENDAR\r\n" + zone + "BEGIN:VEVENT\n" + strings.Join(events, "\nEND:VEVENT\nBEGIN:VEVENT\n") + "\nEND:VEVENT\nEND:VCALENDAR"
}

// pullAt reads a document on a day of March 2026, when Europe's clocks change on the 29th.
func pullAt(t *testing.T, document string, day, hour, minute int, marks sources.Marks) sources.Result {
	path := filepath.Join(t.TempDir(), "ics")
	if err := os.WriteFile(path, []byte(document), 0o600); err != nil {
		t.Fatal(err)
	}
	table := config.Source{Calendar: path, Me: []string{"sam@example.com"}, Lead: config.Duration{Duration: 15 * time.Minute}}
	env := sources.Env{Config: func() *config.Config { return &config.Config{Location: time.UTC} }}
	return New(table, env).Pull(t.Context(), sources.Request{Now: time.Date(2026, 3, day, hour, minute, 0, 0, time.UTC), Marks: marks})
}

func TestASeriesKeepsItsWallTimeAndItsExceptions(t *testing.T) {
	for _, zone := range []string{"Europe/Berlin", "W. Europe Standard Time", `"Customized Time Zone"`, "/mozilla.org/20050126_1/Europe/Berlin"} {
		document := strings.ReplaceAll(calendarOf(
			"UID:1\nSUMMARY:Caf\xc3\r\n \xa9\\, daily\nDTSTART;TZID=Z:20200101T090000\nDURATION:PT30M\nRRULE:FREQ=DAILY;UNTIL=20260330T070000Z;\nEXDATE;TZID=Z:20260326T090000",
			"UID:1\nSUMMARY:Moved\nRECURRENCE-ID:20260327T080000Z\nDTSTART;TZID=Z:20260327T110000",
			"SUMMARY:Holiday\nDTSTART;VALUE=DATE:20260331",
		), "TZID=Z", "TZID="+zone)
		for at, want := range map[[2]int]string{
			{25, 7}: "Café, daily, Wed 25 Mar 2026 08:00 UTC true", {26, 7}: "", {27, 7}: "", {27, 9}: "Moved, Fri 27 Mar 2026 10:00 UTC true",
			{30, 6}: "Café, daily, Mon 30 Mar 2026 07:00 UTC true", {31, 6}: "Holiday, Tue 31 Mar 2026, all day false",
		} {
			r, got := pullAt(t, document, at[0], at[1], 50, nil), ""
			for _, item := range r.Items {
				if title, ok := strings.CutPrefix(item.Title, "About to start: "); ok {
					got += fmt.Sprint(title, " ", item.ToMe)
				}
			}
			if got != want || r.State != sources.Complete {
				t.Errorf("%s at %v: got %q, want %q: %s", zone, at, got, want, r.Problem)
			}
		}
	}
}

func TestAnExceptionCanChangeEveryLaterTime(t *testing.T) {
	document := calendarOf(
		"UID:1\nSUMMARY:Daily\nDTSTART;TZID=Europe/Berlin:20260320T090000\nDURATION:PT30M\nRRULE:FREQ=DAILY\nEXDATE:20260327T080000Z",
		"UID:1\nSUMMARY:Later\nRECURRENCE-ID;RANGE=THISANDFUTURE:20260325T080000Z\nDTSTART:20260325T100000Z\nDURATION:PT30M",
		"UID:1\nSUMMARY:Once\nRECURRENCE-ID:20260328T080000Z\nDTSTART:20260328T150000Z",
		"UID:1\nSTATUS:CANCELLED\nRECURRENCE-ID;RANGE=THISANDFUTURE:20260330T070000Z\nDTSTART:20260330T070000Z",
	)
	var got []string
	for day := 24; day <= 31; day++ {
		for hour := 6; hour < 16; hour++ {
			for _, item := range pullAt(t, document, day, hour, 50, nil).Items {
				if title, ok := strings.CutPrefix(item.Title, "About to start: "); ok {
					got = append(got, strings.Replace(strings.TrimSuffix(title, " UTC"), " Mar 2026", "", 1))
				}
			}
		}
	}
	const want = "Daily, Tue 24 08:00; Later, Wed 25 10:00; Later, Thu 26 10:00; Once, Sat 28 15:00; Later, Sun 29 09:00"
	if strings.Join(got, "; ") != want {
		t.Errorf("got %q", got)
	}
}

func TestAnyLineEndingIsRead(t *testing.T) {
	for _, ending := range []string{"\n", "\r\n", "\r"} {
		document := strings.NewReplacer("\r\n", ending, "\n", ending).Replace(calendarOf("SUMMARY:Lun\n ch\nDTSTART;VALUE=DATE:20260310"))
		if r := pullAt(t, document, 1, 0, 0, nil); r.State != sources.Complete || len(r.Items) != 1 || !strings.HasPrefix(r.Items[0].Title, "Lunch,") {
			t.Errorf("%q: %+v", ending, r)
		}
	}
}

func TestOnlyAWholeCalendarCanRemoveAnEvent(t *testing.T) {
	const lunch, party = "UID:1\nSUMMARY:Lunch\nDTSTART:20260310T120000Z", "UID:2\nSUMMARY:Party\nDTSTART:20260311T120000Z\nATTENDEE:MAILTO:sam@example.com"
	first := pullAt(t, calendarOf(lunch, party), 1, 0, 0, nil)
	if len(first.Items) != 2 || first.Items[0].ToMe || !first.Items[1].ToMe || first.Next.Format("2 15:04") != "10 11:45" {
		t.Fatalf("%+v", first)
	}
	for _, broken := range []string{strings.TrimSuffix(calendarOf(lunch), "END:VCALENDAR"), calendarOf(lunch, "UID:2\nDTSTART:soon")} {
		if r := pullAt(t, broken, 2, 0, 0, first.Marks); r.State != sources.Partial || len(r.Items) != 1 || len(r.Marks) != 2 {
			t.Errorf("%+v", r)
		}
	}
	if r := pullAt(t, calendarOf(lunch), 2, 0, 0, first.Marks); len(r.Items) != 2 || !strings.HasPrefix(r.Items[1].Title, "Removed: Party") {
		t.Errorf("%+v", r)
	}
	if r := pullAt(t, calendarOf(lunch), 20, 0, 0, first.Marks); len(r.Items)+len(r.Marks) > 0 {
		t.Errorf("what is over was reported: %+v", r)
	}
}

func FuzzCalendar(f *testing.F) {
	f.Add(calendarOf("DTSTART;TZID=Customized Time Zone:20260101T090000\nRRULE:FREQ=MONTHLY;BYDAY=1MO"))
	f.Fuzz(func(t *testing.T, document string) {
		if r := pullAt(t, document, 1, 0, 0, nil); (r.State == sources.Complete) != (r.Problem == "") {
			t.Fatalf("%+v", r)
		}
	})
}

func TestEveryRuleCountsADeletedExceptionIsGoneAndPlainTextStaysPlain(t *testing.T) {
	const link = "https://example.com/?a=1&region=eu&amp;b <kim@example.com>"
	document := calendarOf(
		"UID:1\nDTSTART:20260302T100000Z\nRRULE:FREQ=WEEKLY;BYDAY=MO;COUNT=2\nRRULE:FREQ=WEEKLY;BYDAY=WE;COUNT=2\nDESCRIPTION:"+link,
		"UID:2\nDTSTART:20260313T100000Z\nRRULE:FREQ=DAILY;COUNT=2\nEXDATE:20260314T100000Z",
		"UID:2\nRECURRENCE-ID:20260314T100000Z\nDTSTART:20260315T100000Z",
	)
	var days []int
	for day := 1; day < 20; day++ {
		for _, item := range pullAt(t, document, day, 9, 50, nil).Items {
			if strings.HasPrefix(item.Title, "About to start") {
				days = append(days, day)
			}
		}
	}
	if fmt.Sprint(days) != "[2 4 9 11 13]" {
		t.Errorf("it came on %v", days)
	}
	if got := pullAt(t, document, 1, 0, 0, nil).Items[0].Text; !strings.HasSuffix(got, link) {
		t.Errorf("it read %q", got)
	}
}
