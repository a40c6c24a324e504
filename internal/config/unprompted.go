package config

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Unprompted is [unprompted]: the limits on messages that nobody asked for.
type Unprompted struct {
	PerDay     int   `toml:"per_day"`
	QuietHours Hours `toml:"quiet_hours"`
}

func (u *Unprompted) defaults() { *u = Unprompted{PerDay: 5, QuietHours: Hours{22 * 60, 8 * 60}} }

func (u *Unprompted) check(t table) error {
	return t.require(u.PerDay >= 0, "per_day", "negative", "use 0 or more")
}

// Hours is a part of each day, written as "22:00-08:00". "" is none.
type Hours struct{ from, to int } // in minutes after midnight

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hours) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*h = Hours{}
		return nil
	}
	first, second, _ := strings.Cut(strings.ReplaceAll(string(text), "–", "-"), "-")
	from, badFrom := time.Parse("15:04", strings.TrimSpace(first))
	to, badTo := time.Parse("15:04", strings.TrimSpace(second))
	if badFrom != nil || badTo != nil {
		return errors.New(`write hours as "22:00-08:00", or "" for none`)
	}
	*h = Hours{from.Hour()*60 + from.Minute(), to.Hour()*60 + to.Minute()}
	return nil
}

func (h Hours) String() string {
	if h.from == h.to {
		return ""
	}
	return fmt.Sprintf("%02d:%02d-%02d:%02d", h.from/60, h.from%60, h.to/60, h.to%60)
}

// Holds reports whether t's time of day is within the hours.
func (h Hours) Holds(t time.Time) bool {
	const day = 24 * 60
	sinceStart := (t.Hour()*60 + t.Minute() - h.from + day) % day
	length := (h.to - h.from + day) % day
	return sinceStart < length
}
