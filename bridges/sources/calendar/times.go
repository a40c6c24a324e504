package calendar

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"
	"github.com/teambition/rrule-go"
)

// maxSteps bounds the walk from a series' start to today: over 500 years of days, or 20 of hours.
const maxSteps = 200_000

// These bound the work on one time zone.
const (
	maxZoneName    = 200
	maxZoneParts   = 200
	maxZoneChanges = 2000
	lastZoneYear   = 2100
)

// A zone turns what a wall clock shows, written as UTC, into the time that it is.
type zone func(wall time.Time) time.Time

func inLocation(l *time.Location) zone {
	return func(w time.Time) time.Time {
		return time.Date(w.Year(), w.Month(), w.Day(), w.Hour(), w.Minute(), w.Second(), 0, l)
	}
}

// wallAt is what a clock in the zone shows at t.
func (z zone) wallAt(t time.Time) time.Time {
	wall := t.UTC()
	for range 2 { // the first guess may be on the other side of a clock change
		wall = wall.Add(t.Sub(z(wall)))
	}
	return wall
}

// endOfTime is where a series with no end is taken to stop.
func endOfTime() time.Time { return time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC) }

// moment is a date or a time as a calendar writes it.
type moment struct {
	wall   time.Time
	zone   zone
	allDay bool
}

func (m moment) time() time.Time { return m.zone(m.wall) }

func (m moment) compare(other moment) int { return m.time().Compare(other.time()) }

// names reports whether two moments mean one time of a series. A date names any time of its day.
func (m moment) names(other moment) bool {
	if m.allDay || other.allDay {
		return m.wall.Truncate(24 * time.Hour).Equal(other.wall.Truncate(24 * time.Hour))
	}
	return m.compare(other) == 0
}

// zones resolves the names of one file. Dates are in local, and times with no zone in floating.
type zones struct {
	local, floating zone
	defined         []*component
	known           map[string]zone
}

func newZones(f file, local *time.Location) *zones {
	z := &zones{local: inLocation(local), floating: inLocation(local), defined: f.zones, known: map[string]zone{}}
	if named := z.named(f.zone); f.zone != "" && named != nil {
		z.floating = named
	}
	return z
}

// named tries the tz database, Windows' names, the file's own definition, and
// the end of a name such as /mozilla.org/20050126_1/Europe/Berlin. It may return nil.
func (z *zones) named(name string) zone {
	if found, tried := z.known[name]; tried {
		return found
	}
	var found zone
	if l, err := time.LoadLocation(name); err == nil {
		found = inLocation(l)
	} else if l := ics.WindowsTimezoneToIANA(name); l != nil {
		found = inLocation(l)
	} else if i := slices.IndexFunc(z.defined, func(c *component) bool { return c.value("TZID") == name }); i >= 0 {
		found = defined(z.defined[i])
	} else if _, rest, _ := strings.Cut(name, "/"); rest != "" && len(name) < maxZoneName {
		found = z.named(rest)
	}
	z.known[name] = found
	return found
}

// defined is the zone that a VTIMEZONE spells out, or nil.
func defined(c *component) zone {
	type change struct {
		wall   time.Time
		offset int
	}
	var changes []change
	for _, part := range c.children[:min(len(c.children), maxZoneParts)] {
		start, err := wallTime(part.value("DTSTART"))
		offset, badOffset := time.Parse("-0700", (part.value("TZOFFSETTO") + "     ")[:5])
		if err != nil || badOffset != nil {
			continue
		}
		_, seconds := offset.Zone()
		changes = append(changes, change{start, seconds})
		if start.Year() < 1970 {
			start = start.AddDate(1970-start.Year(), 0, 0) // Outlook starts in 1601
		}
		rule, err := readRule(part.value("RRULE"), moment{wall: start, zone: inLocation(time.UTC)})
		if err == nil {
			for wall := range rule {
				changes = append(changes, change{wall, seconds})
				if wall.Year() > lastZoneYear || len(changes) > maxZoneChanges {
					break
				}
			}
		}
	}
	if len(changes) == 0 {
		return nil
	}
	slices.SortFunc(changes, func(a, b change) int { return a.wall.Compare(b.wall) })
	return func(wall time.Time) time.Time {
		byWall := func(c change, t time.Time) int { return c.wall.Compare(t) }
		next, _ := slices.BinarySearchFunc(changes, wall.Add(time.Second), byWall)
		inForce := changes[max(next-1, 0)]
		return wall.Add(-time.Duration(inForce.offset) * time.Second)
	}
}

func wallTime(value string) (time.Time, error) {
	digits := strings.NewReplacer("-", "", ":", "", "Z", "").Replace(value)
	for _, layout := range []string{"20060102T150405", "20060102", "20060102T1504"} {
		if t, err := time.Parse(layout, digits); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.30q is not a time", value)
}

// moments reads a property's list of times. Those with no zone of their own are in fallback.
func (z *zones) moments(p ics.BaseProperty, fallback zone) (all []moment, err error) {
	for value := range strings.SplitSeq(p.Value, ",") {
		value, _, _ = strings.Cut(strings.ToUpper(strings.TrimSpace(value)), "/") // a period is known by its start
		m := moment{zone: fallback, allDay: !strings.Contains(value, "T")}
		if m.wall, err = wallTime(value); err != nil {
			return nil, err
		}
		switch name := strings.Trim(parameter(p, "TZID"), `" `); {
		case m.allDay:
			m.zone = z.local
		case strings.HasSuffix(value, "Z"):
			m.zone = inLocation(time.UTC)
		case name != "":
			if m.zone = z.named(name); m.zone == nil {
				return nil, fmt.Errorf("the time zone %.60q is not known", name)
			}
		}
		all = append(all, m)
	}
	return all, nil
}

// readRule yields the wall times of an RRULE in order. Working in wall time keeps 09:00 at 09:00 through a
// clock change.
func readRule(rule string, start moment) (iter.Seq[time.Time], error) {
	var parts []string
	var until time.Time
	for part := range strings.SplitSeq(strings.ToUpper(strings.ReplaceAll(rule, " ", "")), ";") {
		if value, ok := strings.CutPrefix(part, "UNTIL="); ok {
			var err error
			if until, err = readUntil(value, start.zone); err != nil {
				return nil, err
			}
		} else if part != "" && !strings.HasPrefix(part, "X-") {
			parts = append(parts, part)
		}
	}
	option, err := rrule.StrToROption(strings.Join(parts, ";"))
	if err != nil {
		return nil, err
	}
	// The library searches without end for an hour that such a rule never reaches.
	if option.Freq > rrule.HOURLY || (option.Freq == rrule.HOURLY && option.Interval > 1 && len(option.Byhour) > 0) {
		return nil, errors.New("it repeats more finely than mull follows")
	}
	option.Dtstart, option.Until = start.wall, endOfTime()
	r, err := rrule.NewRRule(*option)
	return func(yield func(time.Time) bool) {
		next := r.Iterator()
		for range maxSteps {
			wall, ok := next()
			if !ok || (!until.IsZero() && start.zone(wall).After(until)) || !yield(wall) {
				return
			}
		}
	}, err
}

// readUntil reads the last time of a rule. A date includes its whole day.
func readUntil(value string, z zone) (time.Time, error) {
	wall, err := wallTime(value)
	switch {
	case err != nil, strings.HasSuffix(value, "Z") && strings.Contains(value, "T"):
		return wall, err
	case strings.Contains(value, "T"):
		return z(wall), nil
	}
	return z(wall.Add(24*time.Hour - time.Second)), nil
}

// readDuration reads the likes of P1DT2H30M.
func readDuration(value string) (total time.Duration) {
	units := map[rune]time.Duration{
		'W': 7 * 24 * time.Hour, 'D': 24 * time.Hour, 'H': time.Hour, 'M': time.Minute, 'S': time.Second,
	}
	digits := ""
	for _, r := range value {
		if r >= '0' && r <= '9' {
			digits += string(r)
			continue
		}
		if n, err := strconv.ParseInt(digits, 10, 32); err == nil {
			total += time.Duration(n) * units[r]
		}
		digits = ""
	}
	return total
}
