package kernel

import (
	"time"

	"github.com/mull-agent/mull/internal/text"
)

// ZoneOf returns a person's time zone, or the agent's if theirs is not known.
func (k *Kernel) ZoneOf(person string) *time.Location { return k.Inbox.ZoneOf(person, k.Zone()) }

// When writes a time for a person to read in a chat.
func (k *Kernel) When(t time.Time, reader string) string {
	return text.When(t, k.Clock.Now(), k.ZoneOf(reader))
}
