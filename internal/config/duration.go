package config

import (
	"math"
	"strings"
	"time"
)

// Duration is a time.Duration written as "4m30s" or "2d".
type Duration struct{ time.Duration }

// MarshalText writes the form that UnmarshalText reads.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what ParseDuration does.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = ParseDuration(string(text))
	return err
}

var errDuration error = &Error{
	Problem: "not a duration",
	Remedy:  `write a number and a unit, such as "90s", "4m30s", "2h" or "2d"`,
}

// ParseDuration is time.ParseDuration with days of 24 hours ("2d", "1d12h").
// It ignores spaces between parts, and refuses a negative duration.
func ParseDuration(s string) (time.Duration, error) {
	parts := strings.Fields(s)
	for i := 1; i < len(parts); i++ {
		if isNumber(parts[i-1][len(parts[i-1])-1:]) && isNumber(parts[i][:1]) {
			return 0, errDuration // "1 30m" is not 130m
		}
	}
	s = strings.Join(parts, "")
	var total time.Duration
	if days, rest, ok := strings.Cut(s, "d"); ok {
		hours, err := time.ParseDuration(days + "h")
		if err != nil || !isNumber(days) || hours > math.MaxInt64/24 {
			return 0, errDuration
		}
		total = 24 * hours
		s = rest
		if s == "" {
			return total, nil
		}
	}
	d, err := time.ParseDuration(s)
	if err != nil || d < 0 || total+d < 0 {
		return 0, errDuration
	}
	return total + d, nil
}

func isNumber(s string) bool { return madeOf(s, digits+".") }
