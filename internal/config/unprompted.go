package config

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// Unprompted is [unprompted]: what the agent attends to unasked, and the limits on messages that nobody asked for.
type Unprompted struct {
	// CareAbout is what the owner wants the agent to keep an eye on, in their own words.
	CareAbout string `toml:"care_about"`
	PerDay    int    `toml:"per_day"`
	// UrgentPerDay is how many urgent messages may pass the other limits.
	UrgentPerDay int   `toml:"urgent_per_day"`
	QuietHours   Hours `toml:"quiet_hours"`
}

func (u *Unprompted) defaults() {
	*u = Unprompted{PerDay: 5, UrgentPerDay: 3, QuietHours: Hours{22 * 60, 8 * 60}}
}

func (u *Unprompted) check(t table) error {
	const longestCare = 1000
	// An owner who allows few messages, or none, does not get more by their being called urgent.
	if !t.has("urgent_per_day") {
		u.UrgentPerDay = min(u.UrgentPerDay, u.PerDay)
	}
	return firstError(
		t.require(u.PerDay >= 0, "per_day", "negative", "use 0 or more"),
		t.require(u.UrgentPerDay >= 0, "urgent_per_day", "negative", "use 0 or more"),
		t.require(utf8.RuneCountInString(u.CareAbout) <= longestCare, "care_about",
			fmt.Sprintf("over %d characters", longestCare), "shorten it, and tell the agent the details in a chat"),
	)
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
