package text

import (
	"strings"
	"time"
)

const day = 24 * time.Hour

// When writes a time for a person whose zone is given. Every time in a chat or on a page is written by it.
// The nearer the time is to now, the less it says: "14:05", "yesterday 14:05" or "tomorrow 14:05",
// "Tue 14:05" within six days, "3 Mar 14:05" in this year, and otherwise "3 Mar 2025".
func When(t, now time.Time, zone *time.Location) string {
	t, now = t.In(zone), now.In(zone)
	switch apart := date(t).Sub(date(now)); {
	case apart == 0:
		return t.Format("15:04")
	case apart == -day:
		return t.Format("yesterday 15:04")
	case apart == day:
		return t.Format("tomorrow 15:04")
	case apart.Abs() < 7*day:
		return t.Format("Mon 15:04")
	case t.Year() == now.Year():
		return t.Format("2 Jan 15:04")
	}
	return t.Format("2 Jan 2006")
}

// date is t's day as a time in UTC, where every day is equally long.
func date(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
}

// Length writes a length of time to the second, such as "2 days" or "1 hour 30 minutes".
func Length(d time.Duration) string {
	units := []struct {
		size time.Duration
		name string
	}{{day, "day"}, {time.Hour, "hour"}, {time.Minute, "minute"}, {time.Second, "second"}}
	var parts []string
	for _, unit := range units {
		if d >= unit.size {
			parts = append(parts, Count(int(d/unit.size), unit.name))
			d %= unit.size
		}
	}
	if len(parts) == 0 {
		return "less than a second"
	}
	return strings.Join(parts, " ")
}

// Every writes how often something happens, such as "every hour" or "every 10 minutes".
func Every(d time.Duration) string {
	length := Length(d)
	if unit, one := strings.CutPrefix(length, "1 "); one && !strings.Contains(unit, " ") {
		return "every " + unit
	}
	return "every " + length
}
