package bridges

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

// People knows whose each account is. It goes by the services' ids, never by names.
type People struct {
	k      *kernel.Kernel
	links  *Links
	roster *stream.Fold[roster]
}

// Person is someone whom the kernel knows of.
type Person struct {
	Handle   string   `json:"handle"`
	Role     string   `json:"role"`
	Accounts []string `json:"accounts"`
}

// NewPeople adds the roster's fold, and the decision that admits a stranger.
func NewPeople(k *kernel.Kernel, links *Links) *People {
	p := &People{k: k, links: links, roster: stream.NewFold(k.Stream, "people", (*roster).apply)}
	k.Decisions.Handle(admission, p.decided)
	return p
}

// Part lets the inbox address the people and channels in the roster, and lists them in the prompt.
func (p *People) Part() kernel.Part {
	return kernel.Part{
		Name: "people", Locate: p.locate, Index: []kernel.Section{p.section}, Bookkeeping: []string{inbox.Profile},
	}
}

// section tells the mind whom it can reach, once there is anyone but the owner at a terminal.
func (p *People) section(_ context.Context, s kernel.Situation) string {
	if s.Branch != event.Mind {
		return "" // a job speaks only to whoever started it
	}
	members := p.members()
	channels := p.Channels()
	if len(members)+len(channels)+len(p.links.All()) == 0 {
		return ""
	}
	for i, handle := range members {
		members[i] = p.describe(handle)
	}
	room := s.Tokens / 4
	section := "# People\n\n<say to> reaches your owner as " + p.describe(event.Owner) +
		", and anyone who has written to you." + nameList("Members", members, room) + nameList("Channels", channels, room)
	if len(channels) > 0 {
		section += " `mull channel read NAME` reads one."
	}
	return section + " `mull post` corrects or deletes what you said. `mull people zone` notes where someone lives."
}

// nameList is a sentence that lists as many names as fit in so many tokens, or "" if there are none.
func nameList(label string, names []string, tokens int) string {
	all := strings.Join(names, ", ")
	if head := text.Head(all, tokens); head != all {
		all = head[:strings.LastIndexByte(head, ',')+1] + " and more"
	}
	if all == "" {
		return ""
	}
	return " " + label + ": " + strings.TrimSpace(all) + "."
}

func (p *People) members() (handles []string) {
	for _, person := range p.List() {
		if person.Role == Member {
			handles = append(handles, person.Handle)
		}
	}
	return handles
}

// IsMember reports whether a handle is a member's or the owner's.
func (p *People) IsMember(handle string) bool {
	return handle == event.Owner || slices.Contains(p.members(), handle)
}

func (p *People) account(id string) AccountData {
	return stream.View(p.roster, func(r *roster) AccountData { return r.Accounts[id] })
}

func (p *People) accounts(handle string) []AccountData {
	return stream.View(p.roster, func(r *roster) []AccountData { return r.of(handle) })
}

// owners are the owner's accounts that the config names.
func (p *People) owners() (ids []string) {
	for _, link := range p.links.All() {
		if link.Owner != "" {
			ids = append(ids, link.Name+":"+link.Owner)
		}
	}
	return ids
}

// taken reports whether someone goes by a handle now.
func (p *People) taken(handle string) bool {
	return handle == event.Owner || p.k.Inbox.Knows(handle) || len(p.accounts(handle)) > 0
}

// used reports whether anyone has ever gone by a handle.
func (p *People) used(handle string) bool {
	return p.taken(handle) || stream.View(p.roster, func(r *roster) bool { return r.Handles[handle] })
}

// newHandle returns a handle like the suggested one that nobody has ever had. Whoever has a handle
// gets its tasks, its decisions and its private conversation, so only the owner may reuse one.
func (p *People) newHandle(suggested string) string { return unique(suggested, p.used) }

// recognise returns a sender's handle. It reports whether they have none only because they are new to mull.
func (p *People) recognise(link Link, s Sender) (handle string, isNew bool) {
	switch a := p.account(link.Name + ":" + s.ID); {
	case s.ID == "":
		return "", false
	case s.ID == link.Owner:
		return event.Owner, false
	case a.Role == Member && (s.Member || !a.Vouched):
		return a.Handle, false
	default:
		return "", a.Role != Removed && s.Member && !s.Bot
	}
}

// identify returns a sender's handle, or "" for a stranger. Someone whom the service vouches for gets one.
func (p *People) identify(link Link, s Sender) (handle string, err error) {
	handle, isNew := p.recognise(link, s)
	if isNew {
		_, err = p.k.Stream.Update(func(int64) ([]event.Event, error) {
			if handle, isNew = p.recognise(link, s); !isNew {
				return nil, nil
			}
			handle = p.newHandle(suggestedHandle(s))
			a := AccountData{ID: link.Name + ":" + s.ID, Handle: handle, Role: Member, Vouched: true}
			return []event.Event{a.event("")}, nil
		})
	}
	if handle == "" || err != nil {
		return "", err
	}
	p.k.Report(p.noteProfile(link, handle, s)) // it is tried again at their next post
	return handle, nil
}

// List returns the owner, then the members, then everyone else.
func (p *People) List() []Person {
	people := []Person{{event.Owner, event.Owner, append([]string{}, p.owners()...)}}
	add := func(handle, role, id string) {
		if handle == event.Owner {
			role = event.Owner
		}
		i := slices.IndexFunc(people, func(known Person) bool { return known.Handle == handle && known.Role == role })
		if i < 0 || role == Stranger { // two strangers may suggest the same handle
			i = len(people)
			people = append(people, Person{Handle: handle, Role: role})
		}
		people[i].Accounts = append(people[i].Accounts, id)
	}
	for _, a := range stream.View(p.roster, (*roster).all) {
		add(a.Handle, a.Role, a.ID)
	}
	for _, handle := range p.k.Inbox.Handles() {
		listed := func(known Person) bool { return known.Handle == handle && known.Role != Stranger }
		if !slices.ContainsFunc(people, listed) {
			add(handle, Member, inbox.TerminalConversation(handle))
		}
	}
	order := []string{event.Owner, Member, Stranger, Removed}
	slices.SortStableFunc(people, func(a, b Person) int {
		return cmp.Or(slices.Index(order, a.Role)-slices.Index(order, b.Role), strings.Compare(a.Handle, b.Handle))
	})
	return people
}

// join records a channel's name, unless it is already known.
func (p *People) join(link Link, c Channel) error {
	conversation := link.Name + ":" + c.ID
	name := c.slug()
	_, err := p.k.Stream.Update(func(int64) (events []event.Event, _ error) {
		p.roster.Read(func(r *roster) {
			known, ok := r.Channels[conversation]
			if name == "" || known.Suggested == name || (!ok && len(r.Channels) >= keptChannels) {
				return
			}
			taken := func(name string) bool { return r.channel(name) != "" }
			data := channelData{Name: unique(name, taken), Suggested: name}
			events = []event.Event{{
				Type: Joined, Branch: inbox.Branch, Conversation: conversation, Data: event.Pack(data),
			}}
		})
		return events, nil
	})
	return err
}

// Channels returns the names by which channels are addressed, such as "#general".
func (p *People) Channels() (names []string) {
	p.roster.Read(func(r *roster) {
		for _, c := range r.Channels {
			names = append(names, "#"+c.Name)
		}
	})
	slices.Sort(names)
	return names
}

// channelName is how the mind addresses a channel, or its id if it has no name.
func (p *People) channelName(conversation string) string {
	return stream.View(p.roster, func(r *roster) string {
		if c, ok := r.Channels[conversation]; ok {
			return "#" + c.Name
		}
		return conversation
	})
}

// locate finds a channel, or a direct chat with a person. It returns "" for neither.
func (p *People) locate(to string) (conversation string) {
	if name, ok := strings.CutPrefix(to, "#"); ok {
		return stream.View(p.roster, func(r *roster) string { return r.channel(name) })
	}
	lastOn := inbox.BridgeOf(p.k.Inbox.Last(to))
	for _, a := range p.activeAccounts(to) {
		bridge := inbox.BridgeOf(a.ID)
		neverFirst := slices.ContainsFunc(p.links.All(), func(l Link) bool { return l.Name == bridge && l.NeverFirst })
		// The owner's account has a direct chat, and so has one that asked in it to be admitted.
		onlyInGroups := lastOn == bridge && to != event.Owner && a.Direct == "" && a.Conversation != a.ID
		if neverFirst && onlyInGroups {
			continue
		}
		if conversation == "" || bridge == lastOn {
			conversation = cmp.Or(a.Direct, a.ID)
		}
	}
	return conversation
}

// isRemovedFrom reports whether a person had an account on a bridge, and has none there now.
func (p *People) isRemovedFrom(bridge, handle string) bool {
	removed := func(a AccountData) bool { return a.Role == Removed && inbox.BridgeOf(a.ID) == bridge }
	return slices.ContainsFunc(p.accounts(handle), removed) && p.idOn(bridge, "@"+handle) == ""
}

// Alone returns a conversation that only this person reads: the first of their
// direct ones whose bridge still hears them, or else one of their accounts.
// The conversation in which an account was admitted will not do, since it may be a group.
func (p *People) Alone(handle string, direct ...string) string {
	heard := p.activeAccounts(handle)
	for _, conversation := range direct {
		bridge := inbox.BridgeOf(conversation)
		onBridge := func(a AccountData) bool { return inbox.BridgeOf(a.ID) == bridge }
		if bridge == inbox.Terminal || slices.ContainsFunc(heard, onBridge) {
			return conversation
		}
	}
	if len(heard) > 0 {
		return heard[0].ID
	}
	return inbox.TerminalConversation(handle)
}

// activeAccounts returns the accounts that speak as a person.
func (p *People) activeAccounts(handle string) (heard []AccountData) {
	if handle == event.Owner {
		for _, id := range p.owners() {
			heard = append(heard, AccountData{ID: id})
		}
	}
	for _, a := range p.accounts(handle) {
		if a.Role == Member {
			heard = append(heard, a)
		}
	}
	return heard
}
