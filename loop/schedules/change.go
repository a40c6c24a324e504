package schedules

import (
	"cmp"
	"errors"
	"slices"

	"github.com/mull-agent/mull/internal/event"
)

// ErrEnded means that a schedule has no due time ahead any more.
var ErrEnded = errors.New("that schedule has ended, or has been replaced by a changed one")

// UsualZone names the time zone of a schedule that is given none: that of
// whoever is reminded, or else of whoever asked, or else the agent's.
func (ss *Schedules) UsualZone(reminded, asker string) string {
	return cmp.Or(ss.k.Inbox.ZoneName(reminded), ss.k.Inbox.ZoneName(asker), ss.k.Zone().String())
}

// Get returns a schedule that has a due time ahead.
func (ss *Schedules) Get(id int64) (Schedule, error) {
	all := ss.all()
	i := slices.IndexFunc(all, func(s Schedule) bool { return s.ID == id })
	if i < 0 {
		return Schedule{}, ErrEnded
	}
	added, err := ss.k.Stream.Get(id)
	all[i].Text = added.Text
	return all[i], err
}

// Change gives a schedule the text, kind, times and recipient that the owner wants. The result has
// a new id, but is still the work of whoever asked for it. Both ends are stored together, so that
// a crash leaves one schedule, and never two or none.
func (ss *Schedules) Change(id int64, want Schedule) (Schedule, error) {
	ss.firing.Lock()
	defer ss.firing.Unlock()
	old, err := ss.Get(id)
	if err != nil {
		return old, err
	}
	added, err := ss.k.Stream.Get(id)
	if err != nil {
		return old, err
	}
	s := Schedule{
		Kind: want.Kind, When: want.When, To: want.To, Text: want.Text,
		Next: old.Next, For: old.For, Conversation: old.Conversation, Task: old.Task,
	}
	if err := s.check(); err != nil {
		return old, err
	}
	if !s.sameAs(old.When) {
		if s.Next, err = s.first(ss.k.Clock.Now()); err != nil {
			return old, err
		}
	}
	if s.Kind == Remind && s.To != old.To {
		s.For = cmp.Or(s.For, event.Owner)
		if s.Conversation, err = ss.reach(s.To); err != nil {
			return old, err
		}
	}
	removed := event.Event{Type: Removed, Actor: event.Owner, Re: []int64{id}}
	stored, err := ss.k.Stream.Append(s.added(event.Owner, added.Cause), removed)
	if err != nil {
		return old, err
	}
	s.ID = stored[0].Seq
	return s, nil
}

func (w When) sameAs(other When) bool {
	return w.At.Equal(other.At) && w.EverySeconds == other.EverySeconds && w.Cron == other.Cron && w.Zone == other.Zone
}
