package slack

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slack-go/slack"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/inbox"
)

// message is what the bridge reads of a Slack message, live or from history.
type message struct {
	Type, Subtype, Channel, User, Text, TS string

	ThreadTS    string `json:"thread_ts"`
	ParentUser  string `json:"parent_user_id"`
	BotID       string `json:"bot_id"`
	LatestReply string `json:"latest_reply"`
	Edited      struct{ TS string }
	Files       []file
	// Metadata is any app's, so its id may be of any type.
	Metadata struct {
		Payload struct{ ID any } `json:"event_payload"`
	}
	Attachments []struct {
		IsShare bool `json:"is_share"`
	}
	// Changed and Previous are set for an edit, and Previous for a deletion.
	Changed  *message `json:"message"`
	Previous *message `json:"previous_message"`

	press string // the id of a button's press
}

type file struct {
	ID, Name, Subtype string
	Size              int64
	DurationMS        int    `json:"duration_ms"`
	URL               string `json:"url_private_download"`
}

// place is a conversation as Slack describes it.
type place struct {
	name   string
	direct bool
}

func (s *session) sender(ctx context.Context, m message) (bridges.Sender, error) {
	if m.User == s.me.UserID || m.BotID != "" || m.User == "" || m.User == "USLACKBOT" {
		return bridges.Sender{ID: cmp.Or(m.User, m.BotID), Bot: true, Self: m.User == s.me.UserID}, nil
	}
	return s.users.get(ctx, m.User, func(ctx context.Context) (bridges.Sender, error) {
		u, err := s.api.GetUserInfoContext(ctx, m.User)
		if isPermanent(err) && code(err) != "missing_scope" { // a user whom the workspace cannot see is no member
			return bridges.Sender{ID: m.User}, nil
		} else if err != nil {
			return bridges.Sender{}, err
		}
		ours := u.TeamID == s.me.TeamID || slices.Contains(u.Enterprise.Teams, s.me.TeamID)
		full := !u.IsRestricted && !u.IsUltraRestricted && !u.IsStranger && !u.Deleted
		name := cmp.Or(u.Profile.DisplayName, u.RealName, u.Name)
		return bridges.Sender{ID: m.User, Name: name, Member: ours && full, Bot: u.IsBot}, nil
	})
}

func isDirect(channel string) bool { return strings.HasPrefix(channel, "D") }

func placeOf(c slack.Channel) place {
	if c.IsIM || c.IsMpIM {
		return place{direct: c.IsIM}
	}
	return place{name: c.Name}
}

func (s *session) place(ctx context.Context, channel string) (place, error) {
	return s.channels.get(ctx, channel, func(ctx context.Context) (place, error) {
		c, err := s.api.GetConversationInfoContext(ctx, &slack.GetConversationInfoInput{ChannelID: channel})
		if isPermanent(err) {
			return place{direct: isDirect(channel)}, nil
		} else if err != nil {
			return place{}, err
		}
		return placeOf(*c), nil
	})
}

// hear hands a message to the host, and reports whether it has earned a reaction.
func (s *session) hear(ctx context.Context, m message) (react bool, err error) {
	channel := m.Channel
	deleted := m.Subtype == "message_deleted"
	switch {
	case deleted && m.Previous != nil:
		m = *m.Previous
	case m.Subtype == "message_changed" && m.Changed != nil && (m.Previous == nil || m.Previous.Text != m.Changed.Text):
		m = *m.Changed // a preview or a new reply also changes a message, but not its text
	}
	// The other subtypes are Slack's own notes, such as that someone joined.
	written := slices.Contains([]string{"", "file_share", "thread_broadcast", "me_message", "bot_message"}, m.Subtype)
	if !written || m.TS == "" || m.User == s.me.UserID {
		return false, nil
	}
	m.Channel = channel
	p, err := s.post(ctx, m)
	if err != nil {
		return false, err
	}
	p.Deleted = deleted
	fresh, err := s.host.Hear(ctx, p)
	return fresh && m.press == "" && (p.Direct || s.mentionsUs(m)), err
}

// mentionsUs reports whether a message mentions the agent.
func (s *session) mentionsUs(m message) bool {
	return strings.Contains(m.Text, "<@"+s.me.UserID+">") || strings.Contains(m.Text, "<@"+s.me.UserID+"|")
}

// post converts a message. A chat is "CHANNEL", or "CHANNEL/TS" for a thread.
func (s *session) post(ctx context.Context, m message) (p bridges.Post, err error) {
	where, err := s.place(ctx, m.Channel)
	if err != nil {
		return p, err
	}
	p = bridges.Post{
		ID:      m.Channel + "/" + cmp.Or(m.press, m.TS),
		Chat:    m.Channel,
		Channel: bridges.Channel{ID: m.Channel, Name: where.name},
		Time:    timeOf(m.TS),
		Edit:    m.Edited.TS,
		Text:    s.words(m),
		Direct:  where.direct,
		Thread:  m.ThreadTS != "" && m.ThreadTS != m.TS,
		Mention: m.press != "" || m.ParentUser == s.me.UserID || s.mentionsUs(m),
	}
	if p.Thread {
		p.Chat += "/" + m.ThreadTS
		p.Earlier = func(ctx context.Context) ([]bridges.Post, error) { return s.earlier(ctx, m) }
	} else if !p.Direct {
		p.Chat += "/" + m.TS
	}
	for _, f := range m.Files {
		p.Files = append(p.Files, inbox.Attachment{
			Name: f.Name, Size: f.Size, Voice: f.Subtype == "slack_audio", Seconds: f.DurationMS / 1000,
			Fetch: func(ctx context.Context, to io.Writer) error { return s.download(ctx, f, to) },
		})
	}
	p.Sender, err = s.sender(ctx, m)
	return p, err
}

func (s *session) download(ctx context.Context, f file, to io.Writer) error {
	if f.URL == "" { // in a channel shared with another workspace, an event holds only the id
		whole, _, _, err := s.api.GetFileInfoContext(ctx, f.ID, 0, 0)
		if err != nil {
			return err
		}
		f.URL = whole.URLPrivateDownload
	}
	return s.api.GetFileContext(ctx, f.URL, to)
}

// words turns Slack's markup into plain text, without the mention that it starts with.
func (s *session) words(m message) string {
	rest := strings.TrimSpace(m.Text)
	if after, ok := strings.CutPrefix(rest, "<@"+s.me.UserID+">"); ok && strings.Trim(after, " \u00a0,:\n") != "" {
		rest = strings.TrimLeft(after, " \u00a0,:\n")
	}
	var out strings.Builder
	for {
		before, after, opened := strings.Cut(rest, "<")
		inside, after, closed := strings.Cut(after, ">")
		if !opened || !closed {
			break
		}
		out.WriteString(before)
		switch target, label, _ := strings.Cut(inside, "|"); {
		case target == "@"+s.me.UserID:
			out.WriteString("@" + s.me.User)
		case strings.HasPrefix(target, "@"): // a label here could be a stranger's name
			out.WriteString(target)
		case strings.HasPrefix(target, "#"):
			out.WriteString("#" + cmp.Or(label, target[1:]))
		case strings.HasPrefix(target, "!"):
			out.WriteString(cmp.Or(label, "@"+target[1:]))
		case label == "" || strings.HasSuffix(target, label):
			out.WriteString(cmp.Or(label, target))
		default:
			fmt.Fprintf(&out, "%s (%s)", label, target)
		}
		rest = after
	}
	out.WriteString(rest)
	if len(m.Attachments) > 0 && m.Attachments[0].IsShare {
		out.WriteString("\n[A shared message, which mull does not read.]")
	}
	return strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&").Replace(out.String())
}

// earlier returns the last posts of a thread before m.
func (s *session) earlier(ctx context.Context, m message) (posts []bridges.Post, err error) {
	const enough = 20
	replies, err := s.replies(ctx, m.Channel, m.ThreadTS, time.Time{})
	if err != nil {
		return nil, err
	}
	replies = slices.DeleteFunc(replies, func(r message) bool { return !timeOf(r.TS).Before(timeOf(m.TS)) })
	for _, r := range replies[max(len(replies)-enough, 0):] {
		sender, err := s.sender(ctx, r)
		if err != nil {
			return nil, err
		}
		posts = append(posts, bridges.Post{Sender: sender, Text: s.words(r)})
	}
	return posts, nil
}

func (s *session) react(ctx context.Context, m message) {
	if m.Changed != nil {
		m.TS = m.Changed.TS
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := s.api.AddReactionContext(ctx, "eyes", slack.NewRefToMessage(m.Channel, m.TS))
	if isPermanent(err) && code(err) != "already_reacted" {
		s.host.Report(fmt.Errorf("a reaction was refused: %w", err))
	}
}

// cache remembers answers to spare the rate limit. It forgets them soon, since members can become guests or leave.
type cache[V any] struct {
	mu     sync.Mutex
	since  time.Time
	values map[string]V
}

func (c *cache[V]) get(ctx context.Context, key string, fetch func(context.Context) (V, error)) (V, error) {
	const (
		keepFor    = 10 * time.Minute
		keepAtMost = 5000
	)
	c.mu.Lock()
	if time.Since(c.since) > keepFor || len(c.values) >= keepAtMost {
		c.since = time.Now()
		c.values = map[string]V{}
	}
	value, ok := c.values[key]
	c.mu.Unlock()
	if ok {
		return value, nil
	}
	err := withRetries(ctx, func(ctx context.Context) (err error) {
		value, err = fetch(ctx)
		return err
	})
	if err == nil {
		c.mu.Lock()
		c.values[key] = value
		c.mu.Unlock()
	}
	return value, err
}
