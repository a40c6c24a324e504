// Package records reads items from JSON as scripts write it: an object a line,
// indented, or in arrays. The whole objects before a fault are kept.
package records

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/zonename"
)

const space = " \t\r\n"

// Opens reports whether text starts as an object, or an array of them, does.
func Opens(text string) bool {
	rest, ok := strings.CutPrefix(strings.TrimLeft(text, "["+space), "{")
	return ok && strings.HasPrefix(strings.TrimLeft(rest, space), `"`)
}

// Split returns the JSON values in text, with those of an array in its place.
// From the first fault on it returns lines, since the next may be sound again.
// It stops a little beyond the bound of one pull.
func Split(text string) (records []string) {
	decoder := json.NewDecoder(strings.NewReader(text))
	for inArray := false; len(records) <= sources.MaxItems; {
		rest := strings.TrimLeft(text[decoder.InputOffset():], space)
		var err error
		switch {
		case rest == "" && inArray:
			return append(records, "[") // it was never closed
		case rest == "":
			return records
		case rest[0] == '[' && !inArray, rest[0] == ']' && inArray:
			_, err = decoder.Token()
			inArray = !inArray
		default:
			var value json.RawMessage
			if err = decoder.Decode(&value); err == nil {
				records = append(records, string(value))
			}
		}
		if err != nil {
			return appendLines(records, rest)
		}
	}
	return records
}

func appendLines(records []string, text string) []string {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			records = append(records, line)
		}
		if len(records) > sources.MaxItems {
			break
		}
	}
	return records
}

// loose is a JSON string, or any other value as it was written.
type loose string

// UnmarshalJSON implements json.Unmarshaler.
func (l *loose) UnmarshalJSON(raw []byte) error {
	if bytes.HasPrefix(raw, []byte(`"`)) || string(raw) == "null" {
		return json.Unmarshal(raw, (*string)(l))
	}
	*l = loose(raw)
	return nil
}

func (l loose) isTrue() bool {
	yes, err := strconv.ParseBool(string(l))
	return (yes && err == nil) || strings.EqualFold(string(l), "yes")
}

// Item reads an item as scripts write them: an id may be a number, a flag
// 1 or "true", and a time in seconds. A time with no zone is in zone. An object
// with no id, or whose zone is unclear, is an error, but its other fields are returned.
func Item(record string, zone *time.Location) (sources.Item, error) {
	var raw struct {
		ID, Title, Text, Time, From, URL, Done loose
		ToMe                                   loose `json:"to_me"`
		FromMe                                 loose `json:"from_me"`
	}
	if err := json.Unmarshal([]byte(record), &raw); err != nil {
		return sources.Item{}, errors.New("it is not a whole JSON object")
	}
	item := sources.Item{
		ID: string(raw.ID), Title: string(raw.Title), Text: string(raw.Text),
		From: string(raw.From), URL: string(raw.URL),
		ToMe: raw.ToMe.isTrue(), FromMe: raw.FromMe.isTrue(), Done: raw.Done.isTrue(),
	}
	var unclear error
	item.Time, unclear = parseTime(string(raw.Time), zone)
	if item.ID == "" {
		return item, errors.New(`it has no "id"`)
	}
	if cmp.Or(item.Title, item.Text) == "" {
		item.Title, item.Text = item.ID, record // its own fields are all that it says
	}
	return item, unclear
}

// parseTime returns the zero time for what it cannot read: the item matters more than its date.
func parseTime(s string, zone *time.Location) (time.Time, error) {
	const (
		leastSeconds = 1e8 // a smaller number is a year or a date, rather than a time in the 1970s
		leastMillis  = 1e11
		mostMillis   = 1e14
	)
	if n, err := strconv.ParseFloat(s, 64); err == nil && n > leastSeconds && n < mostMillis {
		if n > leastMillis {
			n /= 1000
		}
		return time.Unix(int64(n), 0), nil
	}
	layouts := []string{
		time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05 -0700",
		"2006-01-02T15:04:05", time.DateTime, "2006-01-02 15:04", time.DateOnly, "20060102",
		time.RFC1123Z, time.RFC1123, time.UnixDate, "2006-01-02 15:04:05 MST", "2006-01-02 15:04 MST",
	}
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, s, zone); err == nil {
			return zonename.Resolve(t, zone)
		}
	}
	return time.Time{}, nil
}

// Untimed is the problem of a pull that kept an item without its time.
func Untimed(item sources.Item, why error) string {
	return fmt.Sprintf("the time of item %.40q was left out, because %v", item.ID, why)
}
