package bridges

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/kernel"
	"github.com/mull-agent/mull/internal/text"
)

// A mention brings this many of its thread's posts, each cut to this many characters.
const (
	earlierPosts = 15
	earlierWidth = 500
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
	// A bot is never answered, so two of them cannot keep each other talking.
	addressed := (p.Direct || p.Mention) && !p.Sender.Bot
	if handle == "" {
		if addressed && !p.Deleted && p.Sender.ID != "" {
			err = c.hub.people.askToAdmit(c.link, p)
		}
		return false, err
	}
	m := inbox.Incoming{
		From: handle, Conversation: c.link.Name + ":" + p.Chat, Direct: p.Direct, Key: c.link.Name + ":" + p.ID,
		ID: p.ID, Edit: p.Edit, Written: p.Time, Text: p.Text, Welcome: inbox.Welcome, Attached: len(p.Files) > 0,
	}
	fresh, err = c.store(ctx, m, p, addressed)
	if addressed {
		c.excuse(ctx, m.Conversation, err)
	}
	return fresh, err
}

// store takes a member's post into the home that it is for.
func (c *connection) store(ctx context.Context, m inbox.Incoming, p Post, addressed bool) (fresh bool, err error) {
	to, err := c.hub.route(ctx, &m)
	if err != nil {
		return false, c.refusePrivate(ctx, m, err)
	}
	p.Text = m.Text
	if to.Door.NoQuotes {
		p.Quoted, p.Earlier = nil, nil
	}
	fresh, err = intake{conn: c, k: to.Kernel, files: to.Door.Files}.take(ctx, m, p, addressed)
	if err != nil && to.Fault != nil {
		return false, c.refusePrivate(ctx, m, to.Fault(err))
	}
	return fresh, err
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
	conn  *connection
	k     *kernel.Kernel
	files inbox.Files
}

// take makes a post a message or a command if it is for the agent, and otherwise talk.
func (in intake) take(ctx context.Context, m inbox.Incoming, p Post, addressed bool) (fresh bool, err error) {
	original, err := in.first(ctx, index.Query{Key: m.Key})
	if err != nil {
		return false, err
	}
	if original.Seq != 0 || p.Deleted {
		return in.amend(ctx, m, p, original)
	}
	if err := in.conn.Joined(p.Channel); err != nil {
		return false, err
	}
	// opening is the first message of the thread, if the agent is in it.
	var opening event.Event
	if p.Thread {
		opening, err = in.first(ctx, index.Query{Conversation: m.Conversation, Types: []string{event.Message}})
		if err != nil {
			return false, err
		}
	}
	follows := opening.Seq != 0 && event.Unpack[inbox.MessageData](opening.Data).Written.Before(p.Time)
	command := in.k.Inbox.IsCommand(p.Text)
	switch {
	case p.Sender.Bot || (!addressed && !follows && !command):
		return false, in.observe(ctx, m, p)
	case !command:
		if opening.Seq != 0 {
			p.Earlier = nil // the mind has seen this thread
		}
		if err := in.complete(ctx, &m, p); err != nil {
			return false, err
		}
	}
	return in.receive(ctx, m)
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

// amend handles a post that is known: a repeat, an edit or a deletion.
func (in intake) amend(ctx context.Context, m inbox.Incoming, p Post, original event.Event) (fresh bool, err error) {
	switch {
	case original.Type != event.Message:
		return false, nil
	case p.Deleted:
		_, _, err := in.k.Index.Once(ctx, event.Event{
			Type: event.Observation, Origin: in.conn.link.Name, Key: m.Key + ":deleted", Re: []int64{original.Seq},
			Text: fmt.Sprintf("%s deleted message %d.", m.From, original.Seq),
		})
		return false, err
	case p.Edit == "" || p.Edit == event.Unpack[inbox.MessageData](original.Data).Edit:
		return false, nil
	}
	m.Key += ":edit:" + p.Edit
	m.Conversation = original.Conversation
	m.Text = fmt.Sprintf("[A correction: message %d was edited, and now reads]\n%s", original.Seq, p.Text)
	_, err = in.receive(ctx, m)
	return false, err
}

// complete gives a message its files, and the posts that it refers to.
func (in intake) complete(ctx context.Context, m *inbox.Incoming, p Post) error {
	if p.Quoted != nil {
		if err := in.cite(m, "In reply to", []Post{*p.Quoted}); err != nil {
			return err
		}
	}
	if p.Earlier != nil {
		posts, err := p.Earlier(ctx)
		if err != nil {
			in.conn.Report(err)
			m.Text += "\n\n[The earlier posts of this thread could not be read.]"
		}
		if err := in.cite(m, "Earlier in this thread", last(posts, earlierPosts)); err != nil {
			return err
		}
	}
	problems, err := in.files.Attach(ctx, m, p.Files)
	if err != nil {
		return err
	}
	if len(problems) == 0 {
		return ctx.Err() // if it has ended, the message may lack some of its thread
	}
	return in.notify(ctx, *m, m.Key+":files", strings.Join(problems, "\n"))
}

// cite adds other posts to a message, a line each, and leaves out those of strangers.
func (in intake) cite(m *inbox.Incoming, title string, posts []Post) error {
	if len(posts) == 0 {
		return nil
	}
	m.Text += "\n\n[" + title + ":]"
	for _, p := range posts {
		handle := "you"
		if !p.Sender.Self {
			var err error
			if handle, err = in.conn.hub.people.identify(in.conn.link, p.Sender); err != nil {
				return err
			}
		}
		if handle == "" {
			m.Text += "\n> (a stranger's post, left out)"
		} else {
			m.Text += fmt.Sprintf("\n> %s: %s", handle, text.Line(p.Text, earlierWidth))
		}
	}
	return nil
}

const (
	// talkWidth is how many characters of a post are kept.
	talkWidth = 400
	// This many posts are kept in an hour, from one channel and from all.
	talkPerChannel = 30
	talkInAll      = 90
)

// observe keeps a member's talk in a channel, as an observation that wakes nobody.
func (in intake) observe(ctx context.Context, m inbox.Incoming, p Post) error {
	if in.conn.link.mutes(p.Channel) || strings.TrimSpace(p.Text) == "" {
		return nil
	}
	key := "talk:" + m.Key + ":" + p.Edit
	if known, err := in.k.Inbox.Stored(ctx, key); err != nil || known != 0 {
		return err // a repeat must not count against the limit
	}
	channel := in.conn.link.Name + ":" + cmp.Or(p.Channel.ID, p.Chat)
	if !in.conn.hub.talk.spend(channel, in.k.Clock.Now()) {
		return nil
	}
	who := m.From
	if p.Edit != "" {
		who += " (a correction)"
	}
	_, _, err := in.k.Index.Once(ctx, event.Event{
		Type: event.Observation, Origin: in.conn.hub.people.channelName(channel),
		From: m.From, Conversation: m.Conversation,
		Produced: p.Time.UTC(), Key: key, Text: who + ": " + text.Line(p.Text, talkWidth),
	})
	return err
}

func (l Link) mutes(c Channel) bool {
	return slices.ContainsFunc(l.Mute, func(entry string) bool {
		return entry == "*" || entry == c.ID || (c.slug() != "" && slug(entry, channelWidth) == c.slug())
	})
}

// talkLimit counts this hour's talk.
type talkLimit struct {
	mu        sync.Mutex
	hour      time.Time
	total     int
	byChannel map[string]int
}

// spend counts one post, unless a limit for this hour has been reached.
func (t *talkLimit) spend(channel string, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if hour := now.Truncate(time.Hour); !hour.Equal(t.hour) {
		t.hour = hour
		t.total = 0
		t.byChannel = map[string]int{}
	}
	if t.total >= talkInAll || t.byChannel[channel] >= talkPerChannel {
		return false
	}
	t.total++
	t.byChannel[channel]++
	return true
}
