package brief

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/text"
)

func (b *Briefs) wish(kind, person string) event.Event {
	return event.Event{Type: kind, Actor: person, From: person, Branch: sources.Background}
}

// dismiss keeps an item and its updates out of a person's briefs, and with less those like it too.
func (b *Briefs) dismiss(person string, id ID, less bool) error {
	e, err := b.entry(id)
	if err == nil {
		err = b.Sources.Dismiss(person, e.Ref)
	}
	if err != nil || !less {
		return err
	}
	wish := b.wish(Less, person)
	wish.Data = event.Pack(id)
	return b.stream.Record(wish)
}

// setTime takes a time of day and perhaps a zone, as in "7:30 Europe/Berlin", or "off".
func (b *Briefs) setTime(person, when string) error {
	t, words := timing{At: "off"}, strings.Fields(when)
	if n := len(words) - 1; n > 0 && !slices.Contains([]string{"am", "pm"}, strings.ToLower(words[n])) {
		if _, err := time.LoadLocation(words[n]); err != nil {
			return fmt.Errorf("%q is not a time zone; write one such as Europe/Berlin", text.Line(words[n], 40))
		}
		t.Zone, words = words[n], words[:n]
	}
	typed := strings.ToLower(strings.Join(words, ""))
	for _, layout := range []string{"15:04", "15.04", "15", "3:04pm", "3pm"} {
		if at, err := time.Parse(layout, typed); err == nil {
			t.At = at.Format("15:04")
		}
	}
	if t.At == "off" && typed != "off" {
		return errors.New("write a time of day, such as 07:30 or 07:30 Europe/Berlin")
	}
	t.Zone = cmp.Or(t.Zone, b.reader(person).Zone)
	if b.Shared != nil && !b.HasPrivate(person) {
		return errors.New("your daily brief comes from the shared stream; set its time after /private off")
	}
	wish := b.wish(Timed, person)
	wish.Data = event.Pack(t)
	return b.stream.Record(wish)
}

// nextDue is when a person's next daily brief is due, in their zone, or the zero time.
func (b *Briefs) nextDue(person string) time.Time {
	_, next := b.around(b.reader(person).timing, b.stream.Clock().Now())
	return next
}

// setInterests replaces the words that a person's briefs favour.
func (b *Briefs) setInterests(person, words string) error {
	if len(words) > 2000 {
		return errors.New("interests are at most 2,000 bytes; name a few topics")
	}
	wish := b.wish(Interested, person)
	wish.Text = words
	return b.stream.Record(wish)
}

// interests returns those words.
func (b *Briefs) interests(person string) (string, error) {
	for _, part := range slices.Backward(b.parts()) {
		if seq := part.reader(person).Interests; seq > 0 {
			e, err := part.stream.Get(seq)
			return e.Text, err
		}
	}
	return "", nil
}
