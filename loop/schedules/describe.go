package schedules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	cron "github.com/netresearch/go-cron"

	"github.com/mull-agent/mull/internal/text"
)

// mostListed is the most times of day, or days of the month, that a description names one by one.
const mostListed = 6

// String is Describe for a reader whose zone is not known.
func (w When) String() string { return w.Describe(nil) }

// Describe says when in plain English, such as "every weekday at 09:00". It names the schedule's
// zone unless that is the reader's. A cron line that it cannot put exactly into words is quoted.
func (w When) Describe(reader *time.Location) string {
	switch {
	case w.Cron == "" && w.EverySeconds == 0:
		return "once"
	case w.Cron == "":
		return text.Every(w.every())
	}
	words, ok := describeCron(w.Cron)
	if !ok {
		words = fmt.Sprintf("on a custom timetable, %q", w.Cron)
	}
	if reader == nil || reader.String() != w.Zone {
		words += " (" + w.Zone + ")"
	}
	return words
}

func describeCron(line string) (_ string, ok bool) {
	parsed, err := parseCron(line)
	spec, isSpec := parsed.(*cron.SpecSchedule)
	if err != nil || !isSpec || len(spec.DomConstraints)+len(spec.DowConstraints) > 0 {
		return "", false
	}
	days, daysOK := describeDays(spec)
	times, timesOK := describeTimes(members(spec.Hour, 0, 23), members(spec.Minute, 0, 59))
	switch {
	case !daysOK || !timesOK:
		return "", false
	case strings.HasPrefix(times, "at "):
		return days + " " + times, true
	case days == "every day":
		return times, true
	}
	return times + ", " + days, true
}

// members lists the numbers from first to last that a field of a parsed cron line allows.
func members(field uint64, first, last int) (found []int) {
	for n := first; n <= last; n++ {
		if field&(1<<n) != 0 {
			found = append(found, n)
		}
	}
	return found
}

// step returns the gap between neighbours if it is always the same, and otherwise 0.
func step(numbers []int) int {
	if len(numbers) < 2 {
		return 0
	}
	gap := numbers[1] - numbers[0]
	for i, n := range numbers {
		if n != numbers[0]+i*gap {
			return 0
		}
	}
	return gap
}

func describeTimes(hours, minutes []int) (_ string, ok bool) {
	var times []int // in minutes since midnight
	for _, hour := range hours {
		for _, minute := range minutes {
			times = append(times, hour*60+minute)
		}
	}
	if len(times) <= mostListed {
		return "at " + list(times, timeOfDay), len(times) > 0
	}
	gap := step(times)
	every := text.Every(time.Duration(gap) * time.Minute)
	allDay := gap*len(times) == 24*60
	switch {
	case gap == 0:
		return "", false
	case allDay && times[0] == 0:
		return every, true
	case allDay && gap == 60:
		return "every hour at " + text.Count(times[0], "minute") + " past", true
	}
	return every + " from " + timeOfDay(times[0]) + " to " + timeOfDay(times[len(times)-1]), true
}

func describeDays(spec *cron.SpecSchedule) (_ string, ok bool) {
	dates, weekdays, months := members(spec.Dom, 1, 31), members(spec.Dow, 0, 6), members(spec.Month, 1, 12)
	allDates, allWeekdays, allMonths := len(dates) == 31, len(weekdays) == 7, len(months) == 12
	// The parser sets this bit for a "*". Without one in either field, a day need match only one of them.
	const star = 1 << 63
	if (spec.Dom|spec.Dow)&star == 0 && (allDates || allWeekdays) {
		allDates, allWeekdays = true, true
	}
	monthNames := list(months, func(n int) string { return time.Month(n).String() })
	switch {
	case allDates && allWeekdays && allMonths:
		return "every day", true
	case allDates && allWeekdays:
		return "every day in " + monthNames, true
	case allDates && allMonths:
		return "every " + weekdayNames(weekdays), true
	case allDates:
		return "every " + weekdayNames(weekdays) + " in " + monthNames, true
	case !allWeekdays || len(dates) > mostListed:
		return "", false
	case allMonths:
		return "on the " + list(dates, humanize.Ordinal) + " of each month", true
	}
	return "on the " + list(dates, humanize.Ordinal) + " of " + monthNames, true
}

func weekdayNames(weekdays []int) string {
	if slices.Equal(weekdays, []int{1, 2, 3, 4, 5}) {
		return "weekday"
	}
	if len(weekdays) > 0 && weekdays[0] == int(time.Sunday) {
		weekdays = slices.Concat(weekdays[1:], weekdays[:1]) // people name Sunday last
	}
	return list(weekdays, func(n int) string { return time.Weekday(n).String() })
}

func list(numbers []int, name func(int) string) string {
	var names []string
	for _, n := range numbers {
		names = append(names, name(n))
	}
	return text.And(names)
}

func timeOfDay(minutes int) string { return fmt.Sprintf("%02d:%02d", minutes/60, minutes%60) }
