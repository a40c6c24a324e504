package memory

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/text"
	"github.com/mull-agent/mull/internal/zonename"
)

// ParseTime reads a date, with or without a time, as people and programs write it. "" is the zero time.
func ParseTime(written string, zone *time.Location) (time.Time, error) {
	written = strings.TrimSpace(written)
	if written == "" {
		return time.Time{}, nil
	}
	// A number is a Unix time from 1973 on, in seconds or in milliseconds.
	const leastSeconds, leastMillis, tooLarge = 1e8, 1e11, 1e14
	if n, err := strconv.ParseFloat(written, 64); err == nil && n >= leastSeconds && n < tooLarge {
		if n >= leastMillis {
			n /= 1000
		}
		return time.Unix(int64(n), 0).In(zone), nil
	}
	for _, layout := range []string{time.RFC3339, time.RFC1123Z, time.RFC1123, time.UnixDate, time.ANSIC} {
		if t, err := time.ParseInLocation(layout, written, zone); err == nil {
			return zonename.Resolve(t, zone)
		}
	}
	plain := strings.NewReplacer(",", " ", " AT ", " ").Replace(strings.ToUpper(written))
	plain = strings.Join(strings.Fields(plain), " ")
	days := []string{
		"2006-1-2", "2006/1/2", "2.1.2006", "20060102", "2 January 2006", "2 Jan 2006", "January 2 2006", "Jan 2 2006",
	}
	clocks := []string{"", "T15:04:05", "T15:04", " 15:04:05", " 15:04", " 3:04 PM", " 3:04PM", " 3:04:05 PM"}
	for _, day := range days {
		for _, clock := range clocks {
			for _, offset := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " MST"} {
				if t, err := time.ParseInLocation(day+clock+offset, plain, zone); err == nil {
					return zonename.Resolve(t, zone)
				}
			}
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a date, or could be either of two; "+
		"write it as 2026-03-01 or 2026-03-01T14:30:00Z", text.Line(written, 60))
}

// age is the time between two moments, in the largest unit that suits it.
func age(then, now time.Time) string {
	const day = 24 * time.Hour
	const year = 365 * day
	switch d := max(now.Sub(then), 0); {
	case d < time.Hour:
		return text.Count(int(d/time.Minute), "minute")
	case d < 2*day:
		return text.Count(int(d/time.Hour), "hour")
	case d < 2*year:
		return text.Count(int(d/day), "day")
	default:
		return text.Count(int(d/year), "year")
	}
}

// unix is a time as the index holds it, where 0 is none.
func unix(seconds int64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}
