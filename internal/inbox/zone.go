package inbox

import (
	"time"

	"github.com/mull-agent/mull/internal/stream"
)

// Profile is the type of the event that gives the name (its Text) and the time zone of the person in its To.
const Profile = "profile"

// ProfileData is the Data of a Profile event.
type ProfileData struct {
	// Account is set if a service said so.
	Account string `json:"account,omitempty"`
	// Username is the id by which others mention the account, on a service that has those.
	Username string `json:"username,omitempty"`
	Zone     string `json:"zone,omitempty"`
}

func (in *state) setZone(person, zone string) {
	if zone != "" {
		put(&in.Zones, person, zone)
	}
}

// ZoneName returns the name of a person's time zone, or "" if it is not known.
func (b *Inbox) ZoneName(person string) string {
	return stream.View(b.state, func(in *state) string { return in.Zones[person] })
}

// ZoneOf returns a person's time zone, or otherwise if theirs is not known.
func (b *Inbox) ZoneOf(person string, otherwise *time.Location) *time.Location {
	if zone, ok := Zone(b.ZoneName(person)); ok {
		return zone
	}
	return otherwise
}

// Zone finds a time zone by a name such as Asia/Tokyo.
func Zone(name string) (_ *time.Location, ok bool) {
	if name == "" || name == "Local" {
		return nil, false
	}
	zone, err := time.LoadLocation(name)
	return zone, err == nil
}
