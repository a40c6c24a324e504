package bridges

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/stream"
)

const (
	admission = "admit" // a kind of decision
	// strangersADay bounds how often strangers can trouble the owner.
	strangersADay = 20
	admitFor      = 7 * 24 * time.Hour
)

// What a stranger is told when they first write, and once they are admitted.
const (
	toStranger = "I only talk with people whom my owner has let in, so I have not read this. " +
		"I have asked them about you."
	toAdmitted = "My owner has let you in. Please send your message again."
)

// askToAdmit asks the owner about a stranger or an app, once. A stranger gets one notice.
func (p *People) askToAdmit(link Link, post Post) error {
	a := AccountData{
		ID:           link.Name + ":" + post.Sender.ID,
		Handle:       suggestedHandle(post.Sender),
		Role:         Stranger,
		App:          post.Sender.Bot,
		Conversation: link.Name + ":" + post.Chat,
	}
	if post.Direct {
		a.Direct = link.Name + ":" + cmp.Or(post.Top, post.Chat)
	}
	question := fmt.Sprintf("Someone new wrote to me, going by `%s` (account %s). "+
		"May I talk with them? They could then learn anything that the team tells me.", a.Handle, a.ID)
	if a.App {
		question = fmt.Sprintf("An app posts in %s, going by `%s` (account %s). "+
			"May I read its posts? I never answer an app.",
			cmp.Or(post.Channel.slug(), "a chat that I am in"), a.Handle, a.ID)
	}
	now := p.k.Clock.Now()
	_, err := p.k.Stream.Update(func(next int64) ([]event.Event, error) {
		if known := p.account(a.ID); known.ID != "" && (!known.Vouched || a.App) {
			return nil, nil
		}
		strangers := stream.View(p.roster, (*roster).strangers)
		if n := len(strangers); n >= strangersADay && now.Sub(strangers[n-strangersADay].Time) < 24*time.Hour {
			return nil, decision.ErrTooMany
		}
		_, events, err := p.k.Decisions.Put(next, decision.Decision{
			Kind: admission, Subject: a.ID, Expires: now.Add(admitFor), Text: question,
		})
		events = append(events, a.event(""))
		if !a.App {
			events = append(events, event.Event{
				Type: event.Notice, Branch: inbox.Branch, Conversation: a.Conversation, Text: toStranger,
			})
		}
		return events, err
	})
	if errors.Is(err, decision.ErrTooMany) {
		p.k.Report(errors.New("too many strangers are writing, so new ones are ignored for now; " +
			"`mull people admit` still works"))
		return nil
	}
	return err
}

func (p *People) decided(o decision.Outcome) ([]event.Event, error) {
	if a := p.account(o.Subject); o.Choice == decision.Approve && a.Role == Stranger {
		return p.move([]AccountData{a}, p.newHandle(a.Handle)), nil
	}
	return nil, nil
}

// find returns the accounts that who names: an account's id, or a handle.
func (p *People) find(who string) ([]AccountData, error) {
	if bridge, id, ok := strings.Cut(who, ":"); ok {
		a := p.account(who)
		configured := slices.ContainsFunc(p.links.All(), func(l Link) bool { return l.Name == bridge })
		switch {
		case slices.Contains(p.owners(), who):
			return nil, fmt.Errorf("%s is the owner's account; change that in config.toml", who)
		case a.ID == "" && (id == "" || !configured):
			return nil, fmt.Errorf("%q is not an account on a bridge in config.toml; "+
				"write one as telegram:2002 or slack:U02", who)
		}
		a.ID = who
		return []AccountData{a}, nil
	}
	who = strings.ToLower(who)
	if who == event.Owner {
		return nil, errors.New("name one of the owner's accounts instead; `mull people` lists them")
	}
	if found := p.accounts(who); len(found) > 0 {
		return found, nil
	}
	strangers := stream.View(p.roster, (*roster).strangers)
	waiting := slices.DeleteFunc(strangers, func(a AccountData) bool { return a.Handle != who })
	switch {
	case p.k.Inbox.Knows(who):
		return []AccountData{{ID: inbox.TerminalConversation(who), Handle: who, Role: Member}}, nil
	case len(waiting) == 1:
		return waiting, nil
	}
	return nil, fmt.Errorf("%q does not name one person; `mull people` lists their handles and accounts", who)
}

// Admit makes who a member, under a new handle if as is set, and returns their handle.
func (p *People) Admit(who, as string) (handle string, err error) {
	err = p.change(who, decision.Approve, func(found []AccountData) (events []event.Event, err error) {
		switch a := found[0]; {
		case as != "":
			if handle, err = inbox.Handle(as); err != nil {
				return nil, err
			}
			theirs := a.Role != Stranger && a.Handle == handle
			if p.taken(handle) && !theirs {
				return nil, fmt.Errorf("the handle %s is taken; if this is the same person, "+
					"use `mull people link %[1]s %s`", handle, who)
			}
		case a.Role == Member || a.Role == Removed:
			handle = a.Handle
		default:
			handle = p.newHandle(cmp.Or(a.Handle, nameless))
		}
		return p.move(found, handle), nil
	})
	return handle, err
}

// Link gives who's accounts to the person with this handle.
func (p *People) Link(handle, who string) error {
	handle = strings.ToLower(handle)
	return p.change(who, decision.Approve, func(found []AccountData) ([]event.Event, error) {
		if !p.used(handle) {
			return nil, fmt.Errorf("nobody has the handle %q; `mull people` lists them", handle)
		}
		return p.move(found, handle), nil
	})
}

// move gives one person's accounts to the member with this handle. A handle that loses all of its own is retired.
func (p *People) move(found []AccountData, handle string) (events []event.Event) {
	for _, a := range found {
		member := AccountData{ID: a.ID, Handle: handle, Role: Member, App: a.App}
		member.Conversation, member.Direct = a.Conversation, a.Direct
		if a.Role != Stranger && a.Handle != handle && len(p.accounts(a.Handle)) == len(found) {
			member.Retires = a.Handle
		}
		events = append(events, member.event(event.Owner))
		if a.Role == Stranger && !a.App {
			events = append(events, event.Event{
				Type: event.Notice, To: handle, Conversation: a.Conversation, Text: toAdmitted,
			})
		}
	}
	return events
}

// Remove stops who from being heard, even if their service vouches for them, and closes their open messages.
func (p *People) Remove(who string) error {
	return p.change(who, decision.Deny, func(found []AccountData) (events []event.Event, _ error) {
		for _, a := range found {
			events = append(events, p.removed(a).event(event.Owner))
		}
		handle := p.removed(found[0]).Handle
		wholePerson := !strings.Contains(who, ":") // rather than one account
		open, _ := p.k.Inbox.Open()
		for _, m := range open {
			if m.From == handle && (wholePerson || inbox.BridgeOf(m.Conversation) == inbox.BridgeOf(who)) {
				events = append(events, event.Event{
					Type: event.Pass, To: m.From, Conversation: m.Conversation, Re: []int64{m.Seq},
				})
			}
		}
		return events, nil
	})
}

// removed returns an account as it is after its removal. It keeps its handle, so that
// it can be admitted again under it, unless the handle was only suggested or is the owner's.
func (p *People) removed(a AccountData) AccountData {
	gone := AccountData{ID: a.ID, Handle: a.Handle, Role: Removed}
	if a.Role == Stranger || a.Handle == "" || a.Handle == event.Owner {
		gone.Handle = p.newHandle(nameless)
	}
	if a.Role == Member {
		gone.Retires = a.Handle // they are reached again wherever they next write
	}
	return gone
}

// change stores what decide makes of who's accounts, and settles any question about them.
func (p *People) change(who string, choice int, decide func([]AccountData) ([]event.Event, error)) error {
	var found []AccountData
	_, err := p.k.Stream.Update(func(int64) (_ []event.Event, err error) {
		if found, err = p.find(who); err != nil {
			return nil, err
		}
		return decide(found)
	})
	if err != nil {
		return err
	}
	return p.settleAdmissions(found, choice)
}

// settleAdmissions settles each pending decision about these accounts, even if another cannot be.
func (p *People) settleAdmissions(accounts []AccountData, choice int) error {
	pending, err := p.k.Decisions.List()
	errs := []error{err}
	for _, d := range pending {
		isSubject := func(a AccountData) bool { return a.ID == d.Subject }
		if d.Kind == admission && slices.ContainsFunc(accounts, isSubject) {
			_, err := p.k.Decisions.Decide(d.ID, event.Owner, choice, "")
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
