package bridges

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
)

// Hear implements Host, and every post passes through it. Of a stranger it stores only their id and a short handle.
func (c *connection) Hear(ctx context.Context, p Post) (fresh bool, err error) {
	if p.Sender.Self {
		return false, nil
	}
	handle, err := c.hub.people.identify(c.link, p.Sender)
	if err != nil {
		return false, err
	}
	if handle == "" {
		return false, c.hearStranger(p)
	}
	m := c.incoming(handle, p)
	fresh, err = c.store(ctx, m, p)
	if p.isAddressed() {
		c.excuse(ctx, m.Conversation, err)
	}
	return fresh, err
}

// store takes a member's post into the home that it is for.
func (c *connection) store(ctx context.Context, m inbox.Incoming, p Post) (fresh bool, err error) {
	to, err := c.hub.route(ctx, &m)
	if err != nil {
		return false, c.refusePrivate(ctx, m, err)
	}
	if !p.Direct && m.Text != p.Text {
		p = p.withoutContent(m.Text)
	} else {
		p.Text = m.Text
	}
	in := intake{conn: c, k: to.Kernel, door: to.Door}
	in.namer = namer{
		people: c.hub.people, link: c.link, enrols: in.isShared(), private: !in.isShared(), noQuotes: to.Door.NoQuotes,
	}
	if !in.isShared() {
		m.Zone = cmp.Or(m.Zone, in.k.Inbox.ZoneName(m.From), c.k.Inbox.ZoneName(m.From))
	}
	if fresh, err = in.take(ctx, m, p); err == nil {
		err = in.noteParts(ctx, m, p)
	}
	if err != nil && to.Fault != nil {
		return false, c.refusePrivate(ctx, m, to.Fault(err))
	}
	return fresh, err
}

// withoutContent is for a post in a group that looks meant to be private, whose text the route has replaced by the
// bare command. Nothing that came with it is kept. If it only speaks of the command, to others, it draws no notice.
func (p Post) withoutContent(command string) Post {
	first, _, _ := strings.Cut(strings.TrimSpace(p.Text), " ")
	startsWithCommand := strings.ContainsAny(first, `/!\／！`)
	p.ForOthers = p.ForOthers || (!startsWithCommand && !p.isAddressed())
	p.Text, p.Files, p.Shared, p.Linked = command, nil, nil, nil
	if p.ForOthers && !p.isAddressed() {
		p.Text = "[A post that is left out, since it may have been meant to be private.]"
	}
	return p
}

// hearStranger asks the owner about someone who addresses the agent, and about an app that posts where it listens.
func (c *connection) hearStranger(p Post) error {
	worthAsking := p.isAddressed() || (p.Sender.Bot && !p.Direct && !c.link.mutes(p.Channel))
	if !worthAsking || p.Sender.Service || p.Deleted || p.Sender.ID == "" {
		return nil
	}
	return c.hub.people.askToAdmit(c.link, p)
}

// isAddressed reports whether a post is plainly for the agent.
// A bot's never is, so that two of them cannot keep each other talking.
func (p Post) isAddressed() bool {
	// In a thread under the agent's post, people also talk to each other.
	answers := p.Root.Self && !p.ForOthers && (!p.Thread || len(p.Named) == 0)
	return (p.Direct || p.Mention || answers) && !p.Sender.Bot
}

func (c *connection) incoming(handle string, p Post) inbox.Incoming {
	m := inbox.Incoming{
		From: handle, Conversation: c.link.Name + ":" + p.Chat, Direct: p.Direct, Key: c.link.Name + ":" + p.ID,
		ID: p.ID, Edit: p.Edit, Written: p.Time, Text: p.Text, Welcome: inbox.Welcome, Zone: zoneOf(p.Sender),
		Attached: len(p.Files)+len(p.Shared) > 0,
		Detail:   inbox.MessageDetail{Name: text.Line(p.Sender.Name, nameWidth), Words: p.digests()},
	}
	if p.Top != "" {
		m.Top = c.link.Name + ":" + p.Top
	}
	return m
}

// refusePrivate tells the sender of each post that a private home refused. The notice is in the shared stream.
func (c *connection) refusePrivate(ctx context.Context, m inbox.Incoming, err error) error {
	if !errors.Is(err, inbox.ErrRefused) {
		return err
	}
	return intake{conn: c, k: c.k}.notify(ctx, m, "refused:"+m.Key+":"+m.Edit, "Sorry, "+err.Error()+".")
}

// intake stores one post, in the home that was picked for it.
type intake struct {
	namer
	conn *connection
	k    *kernel.Kernel
	door inbox.Door
}

// isShared reports whether that is the home which the whole team talks to.
func (in intake) isShared() bool { return in.k == in.conn.k }

// take makes a post a message or a command if it is for the agent, and otherwise talk.
func (in intake) take(ctx context.Context, m inbox.Incoming, p Post) (fresh bool, err error) {
	original, err := in.first(ctx, index.Query{Key: m.Key})
	if err != nil {
		return false, err
	}
	if original.Seq != 0 || p.Deleted {
		return false, in.amend(ctx, m, p, original)
	}
	if !p.Direct {
		if err := in.conn.Joined(p.Channel); err != nil {
			return false, err
		}
		if name := in.people.channelName(in.link.Name + ":" + p.Channel.ID); strings.HasPrefix(name, "#") {
			m.Detail.Channel = name
		}
	}
	seen, err := in.seenOfThread(ctx, m, p)
	if err != nil {
		return false, err
	}
	underOwnPost := p.Thread && p.Root.Self
	inThread := !seen.IsZero() || underOwnPost

	if in.k.Inbox.IsCommand(p.Text) {
		forAnotherBot := p.Root.Bot && !p.Root.Self && !inThread
		if p.Sender.Bot || (!p.isAddressed() && (p.ForOthers || forAnotherBot)) {
			p.Files, p.Shared = nil, nil // they may have been meant for /private
			return false, in.observe(ctx, m, p)
		}
		return in.receive(ctx, m)
	}
	if !p.isAddressed() {
		// Under the agent's own post, a name may be the answer to its question.
		if p.Sender.Bot || (p.ForOthers && !underOwnPost) {
			return false, in.observe(ctx, m, p)
		}
		follows, err := in.joinBurst(ctx, &m)
		if err != nil {
			return false, err
		}
		if !follows && !inThread {
			return false, in.observe(ctx, m, p)
		}
		m.Overheard = !follows || p.ForOthers
	}
	return in.takeMessage(ctx, m, p, seen)
}

func (in intake) takeMessage(ctx context.Context, m inbox.Incoming, p Post, seen time.Time) (fresh bool, err error) {
	if !seen.IsZero() && !p.Mention {
		p.Earlier = nil // only a mention is worth a look at what others have said to each other since
	}
	if m.Text, err = in.words(p); err != nil {
		return false, err
	}
	defer in.k.Inbox.Expect(m)()
	if err := in.complete(ctx, &m, p, seen); err != nil {
		return false, err
	}
	if m.Text == "" && len(m.Files) == 0 && !p.Direct {
		return false, nil
	}
	return in.receive(ctx, m)
}

// seenOfThread returns when the latest message before p in its thread was written, or zero if there is none.
func (in intake) seenOfThread(ctx context.Context, m inbox.Incoming, p Post) (seen time.Time, err error) {
	if !p.Thread {
		return seen, nil
	}
	q := index.Query{Conversation: m.Conversation, Types: []string{event.Message}, Limit: 1}
	// A post that is read back may be older than the newest message.
	for _, q.Oldest = range []bool{false, true} {
		found, err := in.k.Index.Find(ctx, q)
		if len(found) == 0 {
			return seen, err
		}
		if written := event.Unpack[inbox.MessageData](found[0].Data).Written; written.Before(p.Time) {
			return written, nil
		}
	}
	return seen, nil
}

// joinBurst reports whether a post in a channel is a quick addition to its sender's
// unanswered message there. If it is, it is moved to that message's conversation.
func (in intake) joinBurst(ctx context.Context, m *inbox.Incoming) (bool, error) {
	open, _ := in.k.Inbox.Open()
	for _, o := range slices.Backward(open) {
		quick := o.From == m.From && inbox.IsQuick(o.Written, m.Written) && !m.Written.Before(o.Written)
		samePlace := o.Conversation == m.Conversation || (m.Top != "" && o.Top == m.Top)
		if !quick || !samePlace || o.Overheard || m.Edit != "" {
			continue
		}
		if wasTalk, err := in.isKnownTalk(ctx, *m); wasTalk || err != nil {
			return false, err
		}
		m.Conversation = o.Conversation
		return true, nil
	}
	return false, nil
}

// first returns the oldest event that matches, or one whose Seq is 0.
func (in intake) first(ctx context.Context, q index.Query) (event.Event, error) {
	q.Limit, q.Oldest = 1, true
	found, err := in.k.Index.Find(ctx, q)
	if len(found) == 0 {
		return event.Event{}, err
	}
	return found[0], err
}

func (in intake) receive(ctx context.Context, m inbox.Incoming) (fresh bool, err error) {
	_, err = in.k.Inbox.Receive(ctx, m)
	return err == nil, in.refuse(ctx, m, err)
}

// refuse turns ErrRefused into a notice. It is no error to a bridge, since the post would be refused again.
func (in intake) refuse(ctx context.Context, m inbox.Incoming, err error) error {
	if !errors.Is(err, inbox.ErrRefused) {
		return err
	}
	hour := in.k.Clock.Now().Format("2006-01-02T15")
	key := "refused:" + m.Conversation + ":" + m.From + ":" + hour
	return in.notify(ctx, m, key, "Sorry, "+err.Error()+".")
}

func (in intake) notify(ctx context.Context, m inbox.Incoming, key, words string) error {
	_, _, err := in.k.Index.Once(ctx, event.Event{
		Type: event.Notice, To: m.From, Conversation: m.Conversation, Key: key, Text: words,
	})
	return err
}
