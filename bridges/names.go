package bridges

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/stream"
	"github.com/mull-agent/mull/internal/text"
)

// namer puts the people in a post into words.
type namer struct {
	people *People
	link   Link
	// enrols makes a member of anyone named whom the service vouches for, so that the mind can
	// reach them. A private conversation must leave no such trace of whom it names.
	enrols bool
	// private is set if the words are for a private home, and noQuotes is the NoQuotes of the home's door.
	private, noQuotes bool
}

// handle returns a member's handle, or "" for a stranger.
func (n namer) handle(s Sender) (string, error) {
	if s.ID == "" && s.Username != "" {
		s.ID = stream.View(n.people.roster, func(r *roster) string { return r.withUsername(n.link.Name, s.Username) })
	}
	if n.enrols {
		return n.people.identify(n.link, s)
	}
	handle, isNew := n.people.recognise(n.link, s)
	if isNew {
		return suggestedHandle(s), nil
	}
	return handle, nil
}

// author names who wrote a post, and reports whether that is the agent or a member.
func (n namer) author(s Sender) (name string, known bool, err error) {
	if s.Self {
		return "you", true, nil
	}
	if name, err = n.handle(s); name != "" || err != nil {
		return name, true, err
	}
	kind := "not a member"
	if s.Bot {
		kind = "an app"
	}
	return fmt.Sprintf("%s (%s)", cmp.Or(text.Line(s.Name, nameWidth), nameless), kind), false, nil
}

// words returns a post's text, with the people whom it mentions by name.
func (n namer) words(p Post) (string, error) {
	var pairs []string
	for _, s := range p.Named {
		handle, err := n.handle(s)
		if err != nil {
			return "", err
		}
		// A stranger's name is cut short, since they choose it.
		pairs = append(pairs, s.Placeholder(), "@"+cmp.Or(handle, s.Username, suggestedHandle(s)+" (not a member)"))
	}
	if len(pairs) == 0 {
		return p.Text, nil
	}
	return strings.NewReplacer(pairs...).Replace(p.Text), nil
}

// whole is words, with the posts that it forwards and the names of all their files.
func (n namer) whole(p Post) (string, error) {
	words, err := n.words(p)
	if err != nil {
		return "", err
	}
	words += unfetched(p.Files)
	for _, shared := range p.Shared {
		if n.mayBePrivate(p, shared) {
			words += "\n[" + withheld + "]"
			continue
		}
		author, _, err := n.author(shared.Sender)
		if err != nil {
			return "", err
		}
		inner, err := n.whole(shared)
		if err != nil {
			return "", err
		}
		words += "\n[" + sharedTitle(shared) + ":]" + quoted(author+": "+inner)
	}
	return strings.TrimSpace(words), nil
}

// mayBePrivate reports whether a post that p points at must stay out, since it may be from a private conversation.
func (n namer) mayBePrivate(p, pointed Post) bool {
	if !n.private && pointed.Sender.Self && strings.HasPrefix(pointed.Text, PrivateMark) {
		return true
	}
	here := cmp.Or(p.Top, p.Chat)
	return n.noQuotes && here != "" && (pointed.Chat == here || strings.HasPrefix(pointed.Chat, here+"/"))
}

// profile is what the roster keeps of an inbox.Profile event.
type profile struct {
	Seq int64
	inbox.ProfileData
}

// withUsername returns a bridge's own id for the account that goes by a username, or "".
func (r *roster) withUsername(bridge, username string) (id string) {
	var newest int64 // a username can pass from one account to another
	for account, p := range r.Profiles {
		if rest, ok := strings.CutPrefix(account, bridge+":"); ok && strings.EqualFold(p.Username, username) && p.Seq > newest {
			id, newest = rest, p.Seq
		}
	}
	return id
}

// profileOf returns what a service last said of an account.
func (p *People) profileOf(account string) (name string, _ inbox.ProfileData, err error) {
	known := stream.View(p.roster, func(r *roster) profile { return r.Profiles[account] })
	if known.Seq == 0 {
		return "", known.ProfileData, nil
	}
	e, err := p.k.Stream.Get(known.Seq)
	return e.Text, known.ProfileData, err
}

// noteProfile records a member's name and time zone, if they have changed.
func (p *People) noteProfile(link Link, handle string, s Sender) error {
	if s.Bot || s.Name+s.Username+s.Zone == "" {
		return nil
	}
	now := inbox.ProfileData{Account: link.Name + ":" + s.ID, Username: s.Username, Zone: zoneOf(s)}
	name := text.Line(s.Name, nameWidth)
	if knownName, known, err := p.profileOf(now.Account); err != nil || (knownName == name && known == now) {
		return err
	}
	return p.k.Stream.Record(event.Event{
		Type: inbox.Profile, Branch: inbox.Branch, To: handle, Text: name, Data: event.Pack(now),
	})
}

// zoneOf returns a sender's time zone, or "" if it is none that mull knows.
func zoneOf(s Sender) string {
	if _, ok := inbox.Zone(s.Zone); !ok {
		return ""
	}
	return s.Zone
}

// describe is a handle, with its person's name and time zone where those are known.
func (p *People) describe(handle string) string {
	var facts []string
	for _, a := range p.activeAccounts(handle) {
		name, _, err := p.profileOf(a.ID)
		p.k.Report(err)
		if a.App {
			name = "an app"
		}
		if name != "" && !strings.EqualFold(name, handle) {
			facts = []string{quote.Line(name, nameWidth)}
		}
	}
	if zone := p.k.Inbox.ZoneName(handle); zone != "" {
		facts = append(facts, zone)
	}
	if len(facts) == 0 {
		return handle
	}
	return handle + " (" + strings.Join(facts, "; ") + ")"
}

// idOn returns a bridge's own id for an "@handle" or a "#channel", or "".
func (p *People) idOn(bridge, name string) string {
	name = strings.ToLower(name)
	ids := []string{}
	if handle, isPerson := strings.CutPrefix(name, "@"); isPerson {
		for _, a := range p.activeAccounts(handle) {
			ids = append(ids, a.ID)
		}
	} else {
		ids = append(ids, p.locate(name))
	}
	for _, id := range ids {
		if own, ok := strings.CutPrefix(id, bridge+":"); ok {
			return own
		}
	}
	return ""
}
