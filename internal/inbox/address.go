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
	Handle string `json:"handle"`
	Role   string `json:"role"`
	// Retires is a handle that no longer reaches anyone.
	Retires string `json:"retires"`
}

func (in *state) accountChanged(a accountData) {
	delete(in.People, a.Retires)
	switch a.Role {
	case "removed":
		put(&in.Removed, a.Handle, true)
	case "member":
		delete(in.Removed, a.Handle)
	}
}

// IsRemoved reports whether a person was removed, and has no account left on which they are heard.
func (b *Inbox) IsRemoved(handle string) bool {
	removed := stream.View(b.state, func(in *state) bool { return in.Removed[handle] })
	return removed && !b.Knows(handle) && b.parts.Locate(handle) == ""
}

// namesShown bounds the people whom an error lists.
const namesShown = 20

// location holds the conversations in which a person last wrote, and last wrote directly.
type location struct {
	Last, Direct string
	// Spoke is set once they have addressed the agent, rather than only been overheard.
	Spoke bool
}

// Only confines a home to one person. What it would tell anyone else, it tells them.
type Only struct {
	Person string
	// Where returns a conversation that nobody else reads. It is given the one
	// in which the person last wrote to this home directly, or "".
	Where func(direct string) string
	// Prefix goes before a chat command that settles one of this home's decisions.
	Prefix string
}

// Address returns the conversation in which to start talking to a "#channel", or to a person:
// the top of their direct chat, or where they last wrote if none can be opened. See Alone.
func (b *Inbox) Address(to string) (conversation string, err error) {
	where := b.whereIs(to)
	if b.only != nil {
		if to != b.only.Person {
			return "", fmt.Errorf("this conversation is private, so only %s can be reached", b.only.Person)
		}
		return b.only.Where(where.Direct), nil
	}
	switch conversation = cmp.Or(where.Direct, b.parts.Locate(to), where.Last); {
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

// Alone returns an error if Address can reach a person only where others read too.
func (b *Inbox) Alone(to string) error {
	where := b.whereIs(to)
	if b.only != nil || where.Last == "" || where.Direct != "" || b.parts.Locate(to) != "" {
		return nil
	}
	return fmt.Errorf("%s has written only in a group (%s), and that service lets nobody open a direct chat "+
		"with them first; if others may read this, say it in that group, with re or by its name, "+
		"and if not, ask them there to write to you directly", to, where.Last)
}

func (b *Inbox) whereIs(handle string) location {
	return stream.View(b.state, func(in *state) location { return in.People[handle] })
}

// Direct returns the conversation in which a person last wrote directly, or "".
func (b *Inbox) Direct(handle string) string { return b.whereIs(handle).Direct }

// Last returns the conversation in which a person last wrote, or "".
func (b *Inbox) Last(handle string) string { return b.whereIs(handle).Last }

// Knows reports whether a person has written.
func (b *Inbox) Knows(handle string) bool { return b.whereIs(handle).Last != "" }

// Handles lists everyone who has written, by name.
func (b *Inbox) Handles() []string {
	all := stream.View(b.state, func(in *state) []string { return slices.Sorted(maps.Keys(in.People)) })
	return slices.DeleteFunc(all, func(handle string) bool { return !b.Knows(handle) })
}
