package cli

import (
	"cmp"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/config"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
)

// MaxText bounds a goal, a command or a note that is read from stdin.
const MaxText = 256 << 10

// Text is a command's TEXT: its arguments, or with none or "-" its stdin, of which it reads just over limit bytes.
func (c *Call) Text(args []string, limit int64) (string, error) {
	if len(args) > 1 || (len(args) == 1 && args[0] != "-") {
		return strings.Join(args, " "), nil
	}
	if len(args) == 0 && c.StdinTerminal {
		return "", Usagef("give the text as an argument, or pipe it in")
	}
	data, err := io.ReadAll(io.LimitReader(c.Stdin, limit+1))
	if int64(len(data)) > limit {
		return "", Usagef("the text is over the limit of %d KiB; put it in a file on the desk, and name that",
			limit>>10)
	}
	return strings.TrimRight(text.Decode(data), "\n"), err
}

// ParseID reads an event's id.
func ParseID(word string) (int64, error) {
	id, err := strconv.ParseInt(strings.TrimPrefix(word, "#"), 10, 64)
	if err != nil || id < 1 {
		return 0, Usagef("%q is not an id; ids are numbers, such as 42", word)
	}
	return id, nil
}

// PastTime reads a moment that has been: a date, a time today, both, or how long ago. "" is the zero time.
func (c *Call) PastTime(word string) (time.Time, error) {
	return moment(word, c.Kernel.Clock.Now().In(c.Kernel.Zone()), -1)
}

// FutureTime is PastTime for a moment to come. A time alone is the next such time.
func (c *Call) FutureTime(word string, zone *time.Location) (time.Time, error) {
	return moment(word, c.Kernel.Clock.Now().In(zone), +1)
}

// A time must be storable in every zone, and JSON has only four digits for its year.
const firstYear, lastYear = 1, 9998

// moment reads a time as people type it. direction is -1 for one that has been, and +1 for one to come.
func moment(typed string, now time.Time, direction int) (time.Time, error) {
	if d, err := config.ParseDuration(typed); err == nil {
		return now.Add(time.Duration(direction) * d), nil
	}
	day := func(offset int) string { return now.AddDate(0, 0, offset).Format(time.DateOnly) }
	dates := strings.NewReplacer("yesterday", day(-1), "today", day(0), "tomorrow", day(1))
	word := dates.Replace(strings.TrimSpace(typed))
	if word == "" {
		return time.Time{}, nil
	}
	t, err := parseTime(word, now.Location())
	if err == nil && (t.Year() < firstYear || t.Year() > lastYear) {
		return time.Time{}, Usagef("%q is out of range; give a year from %d to %d", typed, firstYear, lastYear)
	}
	if err == nil {
		return t, nil
	}
	if errors.Is(err, errNoSuchDay) {
		return time.Time{}, Usagef("%q is not a date: that month has no such day", typed)
	}
	// A time of day alone is today's, unless that lies on the wrong side of now.
	if t, err := parseTime(day(0)+" "+word, now.Location()); err == nil && t.Compare(now) != -direction {
		return t, nil
	}
	if t, err := parseTime(day(direction)+" "+word, now.Location()); err == nil {
		return t, nil
	}
	return time.Time{}, Usagef(
		`%q is not a time; write a length such as 2h or 3d, or 14:30, 2026-03-01 or "2026-03-01 14:30"`, typed)
}

var errNoSuchDay = errors.New("that month has no such day")

func parseTime(word string, zone *time.Location) (t time.Time, err error) {
	layouts := []string{
		time.RFC3339, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly,
	}
	for _, layout := range layouts {
		if t, err = time.ParseInLocation(layout, word, zone); err == nil {
			return t, nil
		}
		if wrong, ok := errors.AsType[*time.ParseError](err); ok && wrong.Message == ": day out of range" {
			return t, errNoSuchDay
		}
	}
	return t, err
}

// Length reads a flag that is a length of time. "" is 0.
func Length(flag, word string) (time.Duration, error) {
	if word == "" {
		return 0, nil
	}
	d, err := config.ParseDuration(word)
	if err != nil || d < time.Second {
		return 0, Usagef("--%s takes a length of time, such as 90s, 20m, 2h or 3d, not %q", flag, word)
	}
	return d, nil
}

// Person reads a flag that names a person. "" is the owner.
func Person(name string) (handle string, err error) {
	if handle, err = inbox.Handle(cmp.Or(name, event.Owner)); err != nil {
		return "", Usage(err)
	}
	return handle, nil
}
