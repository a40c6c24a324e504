package brief

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges/sources"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
)

// maxInterests bounds a person's interests, in bytes.
const maxInterests = 2000

// ChatCommand is the name of /brief.
const ChatCommand = "brief"

// Help is the line of /brief in /help.
const Help = "get a summary of what is new for you; `/brief at 07:30` sends one daily, and `/brief off` ends that"

// nothing answers a person who asks for a brief that would be empty.
func (b *Briefs) nothing() string {
	hasSources := func(home *Briefs) bool { return len(home.opts.Sources.Tables()) > 0 }
	if slices.ContainsFunc(b.homes(), hasSources) {
		return "There is nothing new in anything that I follow."
	}
	return "There is nothing new. I follow no mailbox, calendar or feed yet; the owner can connect one."
}

// chat is /brief. Its reply holds nothing from a private stream, because this stream
// stores the reply and a whole channel may see it.
func (b *Briefs) chat(ctx context.Context, m inbox.Incoming, typed string) (string, error) {
	briefs, err := b.Of(m.From)
	switch {
	case err != nil:
		return "", err
	case briefs == b:
		return briefs.Command(ctx, m.From, typed)
	case strings.TrimSpace(typed) == "":
		sent, err := briefs.Send(ctx, m.From)
		if err != nil || !sent {
			return briefs.nothing(), err
		}
		return "Your brief has private sources, so it went to you directly.", nil
	}
	reply, err := briefs.Command(ctx, m.From, typed)
	if err != nil {
		return "", err
	}
	return "The answer went to you directly.", briefs.k.Stream.Record(briefs.k.Inbox.Notice(m.From, reply))
}

// Command does what a person typed after /brief, and returns the reply.
func (b *Briefs) Command(ctx context.Context, person, typed string) (string, error) {
	words := strings.Fields(typed)
	if len(words) == 0 {
		brief, err := b.write(ctx, person, time.Time{}, false)
		return cmp.Or(brief, b.nothing()), err
	}
	verb := strings.ToLower(words[0])
	rest := strings.Join(words[1:], " ")
	switch {
	case verb == "done" || verb == "less":
		return b.dismissAll(person, strings.Fields(strings.TrimPrefix(rest, "like this")), verb == "less")
	case verb == "show":
		return b.show(ctx, person, rest)
	case verb == "interests":
		return b.changeInterests(person, rest)
	case verb == "off":
		rest = typed
	case verb != "at":
		return "", errors.New("write /brief alone, or add one of: at 07:30, off, interests and a few topics, " +
			"or done, less or show and an item's number")
	}
	if err := b.setTime(person, rest); err != nil {
		return "", err
	}
	if next := b.nextDue(person); !next.IsZero() {
		return "Your next brief: " + text.When(next, b.k.Clock.Now(), next.Location()) +
			" (" + next.Location().String() + "), and then daily, if there is anything to say.", nil
	}
	return "You get no daily brief. /brief still gives one.", nil
}

func (b *Briefs) dismissAll(person string, words []string, less bool) (string, error) {
	if len(words) == 0 {
		return "", errors.New("add the id that the brief gives before the item, such as 42")
	}
	for _, word := range words {
		id, err := ParseID(word)
		if err != nil {
			return "", err
		}
		if err := b.dismiss(person, id, less); err != nil {
			return "", err
		}
	}
	if less {
		return "Noted: less like that.", nil
	}
	return "Noted: that will not come back.", nil
}

func (b *Briefs) changeInterests(person, words string) (string, error) {
	if words != "" {
		if strings.EqualFold(words, "none") {
			words = ""
		}
		if err := b.setInterests(person, words); err != nil {
			return "", err
		}
	}
	words, err := b.interests(person)
	if words == "" {
		return "You have named no interests. Write them as /brief interests sailing, compilers.", err
	}
	return "Your briefs favour: " + sources.Literal(words, maxInterests), err
}

func (b *Briefs) show(ctx context.Context, person, word string) (string, error) {
	id, err := ParseID(word)
	if err != nil {
		return "", err
	}
	a, err := b.Why(ctx, id, person)
	if err != nil {
		return "", err
	}
	taken := "I kept it in the background"
	if a.Lane == sources.Action {
		taken = "I took it to need attention"
	}
	lines := []string{link(a.Entry, id), fmt.Sprintf("%s, because %s.", taken, a.Why), ""}
	const shownTokens, lineWidth = 400, 2000
	for line := range strings.Lines(text.Clip(a.Text, shownTokens)) {
		lines = append(lines, "> "+sources.Literal(line, lineWidth))
	}
	return strings.Join(lines, "\n"), nil
}

// preference starts an event in which a person changes their briefs.
func preference(kind, person string) event.Event {
	return event.Event{Type: kind, Actor: person, From: person, Branch: sources.Background}
}

// dismiss keeps an item and its updates out of a person's briefs, and with less those like it too.
func (b *Briefs) dismiss(person string, id ID, less bool) error {
	e, err := b.entry(id)
	if err != nil {
		return err
	}
	if err := b.opts.Sources.Dismiss(person, e.Ref); err != nil {
		return err
	}
	if !less {
		return nil
	}
	change := preference(Less, person)
	change.Data = event.Pack(id)
	return b.k.Stream.Record(change)
}

// setTime takes a time of day and perhaps a zone, as in "7:30 Europe/Berlin", or "off".
func (b *Briefs) setTime(person, when string) error {
	t := timing{At: "off"}
	words := strings.Fields(when)
	if n := len(words) - 1; n > 0 && !slices.Contains([]string{"am", "pm"}, strings.ToLower(words[n])) {
		if _, err := time.LoadLocation(words[n]); err != nil {
			return fmt.Errorf("%q is not a time zone; write one such as Europe/Berlin", text.Line(words[n], 40))
		}
		t.Zone = words[n]
		words = words[:n]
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
	if b.opts.Shared != nil && !b.HasPrivate(person) {
		return errors.New("your daily brief is not private; set its time after /private off")
	}
	change := preference(Timed, person)
	change.Data = event.Pack(t)
	return b.k.Stream.Record(change)
}

// nextDue is when a person's next daily brief is due, in their zone, or the zero time.
func (b *Briefs) nextDue(person string) time.Time {
	_, next := b.dueTimes(b.reader(person).timing, b.k.Clock.Now())
	return next
}

// setInterests replaces the words that a person's briefs favour.
func (b *Briefs) setInterests(person, words string) error {
	if len(words) > maxInterests {
		return errors.New("interests are at most 2,000 bytes; name a few topics")
	}
	change := preference(Interested, person)
	change.Text = words
	return b.k.Stream.Record(change)
}

// interests returns the words that a person's briefs favour.
func (b *Briefs) interests(person string) (string, error) {
	for _, home := range slices.Backward(b.homes()) {
		if seq := home.reader(person).Interests; seq > 0 {
			e, err := home.k.Stream.Get(seq)
			return e.Text, err
		}
	}
	return "", nil
}
