package bridges

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
)

// The types of event in the roster, besides inbox.Account.
const (
	// Joined names a channel.
	Joined = "channel"
	// Read records a bridge's Progress.
	Read = "read"
)

// The roles of a person, besides event.Owner.
const (
	Member   = "member"
	Stranger = "stranger"
	Removed  = "removed"
)

const (
	keptStrangers = 500
	keptChannels  = 500
	keptChats     = 100
	// A name from outside is cut to this many characters.
	channelWidth = 40
	handleWidth  = 12
)

// nameless is the handle of someone whose name suggests none.
const nameless = "someone"

// AccountData is the Data of an inbox.Account event, and what the roster keeps of it.
type AccountData struct {
	// ID is "BRIDGE:ID".
	ID string `json:"account"`
	// Handle is only a suggestion while the account is a stranger's.
	Handle string `json:"handle"`
	Role   string `json:"role"`
	// Vouched is set for a member who stays one only while the service says so.
	Vouched bool `json:"vouched,omitempty"`
	// Retires is a handle that no longer reaches anyone.
	Retires string `json:"retires,omitempty"`
	// App is set for a program, which is heard but never answered.
	App bool `json:"app,omitempty"`
	// Conversation is where a stranger wrote, and Direct is the same if that was their direct chat.
	Conversation string    `json:"conversation,omitempty"`
	Direct       string    `json:"direct,omitempty"`
	Time         time.Time `json:"time,omitzero"`
}

func (a AccountData) event(actor string) event.Event {
	a.Time = time.Time{}
	return event.Event{Type: inbox.Account, Actor: actor, Branch: inbox.Branch, Data: event.Pack(a)}
}

// roster is the fold of accounts, channels, and how far each bridge has read.
type roster struct {
	Accounts map[string]AccountData
	// Profiles holds what the services say of members' accounts.
	Profiles map[string]profile
	// Handles holds every one that a person has had.
	Handles map[string]bool
	// Channels maps a conversation to its name.
	Channels map[string]channelData
	Progress map[string]Progress
	// Chats are the conversations with the latest messages, oldest first.
	Chats []string
}

type channelData struct {
	// Name is Suggested, made unique.
	Name      string `json:"name"`
	Suggested string `json:"wish"`
}

func (r *roster) apply(e event.Event) {
	if e.From != "" {
		put(&r.Handles, e.From, true)
	}
	switch e.Type {
	case inbox.Account:
		a := event.Unpack[AccountData](e.Data)
		a.Time = e.Time
		put(&r.Accounts, a.ID, a)
		if a.Role != Stranger {
			put(&r.Handles, a.Handle, true)
		} else if strangers := r.strangers(); len(strangers) > keptStrangers {
			delete(r.Accounts, strangers[0].ID)
		}
	case inbox.Profile:
		if data := event.Unpack[inbox.ProfileData](e.Data); data.Account != "" {
			put(&r.Profiles, data.Account, profile{e.Seq, data})
		}
	case Joined:
		put(&r.Channels, e.Conversation, event.Unpack[channelData](e.Data))
	case Read:
		put(&r.Progress, e.Origin, event.Unpack[Progress](e.Data))
	case Settled:
		r.Progress = nil // what was written since a backup has been answered elsewhere
	case event.Message:
		if inbox.BridgeOf(e.Conversation) != inbox.Terminal {
			others := slices.DeleteFunc(r.Chats, func(c string) bool { return c == e.Conversation })
			r.Chats = last(append(others, e.Conversation), keptChats)
		}
	}
}

// where returns the accounts that match, oldest first.
func (r *roster) where(match func(AccountData) bool) []AccountData {
	found := slices.DeleteFunc(slices.Collect(maps.Values(r.Accounts)), func(a AccountData) bool { return !match(a) })
	slices.SortFunc(found, func(a, b AccountData) int {
		return cmp.Or(a.Time.Compare(b.Time), strings.Compare(a.ID, b.ID))
	})
	return found
}

func (r *roster) all() []AccountData { return r.where(func(AccountData) bool { return true }) }

func (r *roster) strangers() []AccountData {
	return r.where(func(a AccountData) bool { return a.Role == Stranger })
}

func (r *roster) of(handle string) []AccountData {
	return r.where(func(a AccountData) bool { return a.Role != Stranger && a.Handle == handle })
}

func (r *roster) channel(name string) (conversation string) {
	for conversation, c := range r.Channels {
		if c.Name == name {
			return conversation
		}
	}
	return ""
}

// slug cuts a name from outside down to something too short and plain to carry a message.
func slug(name string, length int) string {
	separates := func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N) && r != '_' }
	words := strings.FieldsFunc(strings.ToLower(name), separates)
	runes := []rune(strings.Join(words, "-"))
	return strings.TrimRight(string(runes[:min(len(runes), length)]), "-")
}

func (c Channel) slug() string { return slug(c.Name, channelWidth) }

// suggestedHandle is the handle that a sender's name suggests: its first word.
func suggestedHandle(s Sender) string {
	first, _, _ := strings.Cut(slug(s.Name, handleWidth), "-")
	if _, err := inbox.Handle(first); err != nil || first == event.Owner {
		return nameless
	}
	return first
}

// unique returns name, with a number after it if it is taken.
func unique(name string, taken func(string) bool) string {
	candidate := name
	for n := 2; taken(candidate); n++ {
		candidate = name + strconv.Itoa(n)
	}
	return candidate
}

// put sets a key of a map that may be nil, as one in a fold is at first.
func put[M ~map[string]V, V any](m *M, key string, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}

// last returns up to n items from the end of a list.
func last[T any](list []T, n int) []T { return list[max(len(list)-n, 0):] }
