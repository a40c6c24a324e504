package inbox

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/stream"
)

// Account is the type of the event that says whose an account on a bridge is.
const Account = "account"

// accountData is what the inbox reads of an Account event.
type accountData struct {
	// Retires is a handle that no longer reaches anyone.
	Retires string `json:"retires"`
}

// namesShown bounds the people whom an error lists.
const namesShown = 20

// location holds the conversations in which a person last wrote, and last wrote directly.
type location struct{ Last, Direct string }

// Only confines a home to one person. What it would tell anyone else, it tells them.
type Only struct {
	Person string
	// Where returns a conversation that nobody else reads. It is given the one
	// in which the person last wrote to this home directly, or "".
	Where func(direct string) string
	// Prefix goes before a chat command that settles one of this home's decisions.
	Prefix string
}

// Address returns the conversation in which to start talking to a person, or to a "#channel".
func (b *Inbox) Address(to string) (conversation string, err error) {
	where := b.whereIs(to)
	if b.only != nil {
		if to != b.only.Person {
			return "", fmt.Errorf("this conversation is private, so only %s can be reached", b.only.Person)
		}
		return b.only.Where(where.Direct), nil
	}
	switch conversation = cmp.Or(where.Direct, where.Last, b.parts.Locate(to)); {
	case conversation != "":
		return conversation, nil
	case to == event.Owner:
		return TerminalConversation(to), nil
	case strings.HasPrefix(to, "#"):
		return "", fmt.Errorf("no channel is known as %q; someone has to invite you to it first", to)
	}
	others := slices.DeleteFunc(b.Handles(), func(name string) bool { return name == event.Owner })
	names := append([]string{event.Owner}, others[:min(len(others), namesShown)]...)
	return "", fmt.Errorf("nobody is known as %q; the people who can be reached are %s", to, strings.Join(names, ", "))
}

func (b *Inbox) whereIs(handle string) location {
	return stream.View(b.state, func(in *state) location { return in.People[handle] })
}

// Direct returns the conversation in which a person last wrote directly, or "".
func (b *Inbox) Direct(handle string) string { return b.whereIs(handle).Direct }

// Knows reports whether a person has written.
func (b *Inbox) Knows(handle string) bool { return b.whereIs(handle).Last != "" }

// Handles lists everyone who has written, by name.
func (b *Inbox) Handles() []string {
	return stream.View(b.state, func(in *state) []string { return slices.Sorted(maps.Keys(in.People)) })
}
