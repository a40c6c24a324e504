package schedules

import (
	"errors"
	"fmt"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

const shortestInterval = time.Minute

// When is a schedule's times: one time, an interval, or a cron line.
type When struct {
	// At is the only time, or with EverySeconds the first.
	At           time.Time `json:"at,omitzero"`
	EverySeconds int64     `json:"every_seconds,omitempty"`
	Cron         string    `json:"cron,omitempty"`
	Zone         string    `json:"zone"`
}

func (w When) every() time.Duration { return time.Duration(w.EverySeconds) * time.Second }

// LoadZone returns a schedule's time zone. "Local" is one, since it is the agent's when no other is set.
func LoadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("%q is not a time zone; write one such as Europe/Berlin", name)
	}
	return zone, nil
}

// first checks w, and returns its first due time.
func (w When) first(now time.Time) (time.Time, error) {
	switch {
	case w.Cron != "" && (w.EverySeconds != 0 || !w.At.IsZero()):
		return time.Time{}, errors.New("give either a cron line, or a time or an interval")
	case w.EverySeconds != 0 && w.every() < shortestInterval:
		return time.Time{}, errors.New("the shortest interval is 1m")
	case !w.At.IsZero() && !w.At.After(now):
		return time.Time{}, fmt.Errorf("%s has passed; it is now %s",
			w.At.Format(layout), now.In(w.At.Location()).Format(layout))
	case !w.At.IsZero():
		return w.At, nil
	case w.Cron == "" && w.EverySeconds == 0:
		return time.Time{}, errors.New("say when, with --at, --in, --every or --cron")
	}
	next, err := w.after(now, now)
	if err == nil && next.IsZero() {
		err = fmt.Errorf("the cron line %q names a date that never comes", w.Cron)
	}
	return next, err
}

// after returns the first due time after now, given one that has come. It is zero if there is none.
func (w When) after(due, now time.Time) (time.Time, error) {
	if w.Cron == "" {
		if w.EverySeconds == 0 {
			return time.Time{}, nil
		}
		// Counting from the due time, not from now, keeps an interval from drifting.
		return due.Add((now.Sub(due)/w.every() + 1) * w.every()), nil
	}
	zone, err := LoadZone(w.Zone)
	if err != nil {
		return time.Time{}, err
	}
	if strings.HasPrefix(w.Cron, "@every") || strings.Contains(w.Cron, "TZ=") {
		return time.Time{}, errors.New("use --every for an interval, and --zone for a time zone")
	}
	schedule, err := parseCron(w.Cron)
	if err != nil {
		return time.Time{}, fmt.Errorf(`%q is not a cron line (%w); `+
			`write minute, hour, day, month and weekday, such as "0 9 * * 1-5"`, w.Cron, err)
	}
	next := schedule.Next(now.In(zone))
	// When the clocks go back, a time of day comes twice and is due only the first time.
	if fields := strings.Fields(w.Cron); len(fields) > 1 && !strings.Contains(fields[1], "*") {
		for repeated(next) {
			next = schedule.Next(next)
		}
	}
	return next, nil
}

func parseCron(line string) (cron.Schedule, error) {
	const syntax = cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom
	return cron.MustNewParser(syntax).Parse(line)
}

// repeated reports whether the wall clock has already shown t's time once.
func repeated(t time.Time) bool {
	start, _ := t.ZoneBounds()
	_, offset := t.Zone()
	_, before := start.Add(-time.Second).Zone()
	return !t.IsZero() && !start.IsZero() && t.Sub(start) < time.Duration(before-offset)*time.Second
}
