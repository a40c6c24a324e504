package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/mull-agent/mull/bridges"
)

// message is what the bridge reads of a Slack message, live or from history.
type message struct {
	Type, Subtype, Channel, User, Text, TS string

	ThreadTS    string `json:"thread_ts"`
	ParentUser  string `json:"parent_user_id"`
	BotID       string `json:"bot_id"`
	Username    string
	BotProfile  struct{ Name string } `json:"bot_profile"`
	LatestReply string                `json:"latest_reply"`
	ReplyCount  int                   `json:"reply_count"`
	Edited      struct{ TS string }
	Files       lenient[[]file]
	Attachments lenient[[]attachment]
	// Blocks come in many kinds, and Slack keeps adding more.
	Blocks []any
	// Metadata is any app's, so its id may be of any type.
	Metadata struct {
		Payload struct{ ID any } `json:"event_payload"`
	}
	// Changed and Previous are set for an edit, and Previous for a deletion.
	Changed  *message `json:"message"`
	Previous *message `json:"previous_message"`

	press string // the id of a button's press
}

type file struct {
	ID, Name, Title, Subtype, Mimetype, Mode string

	Size       int64
	DurationMS int    `json:"duration_ms"`
	URL        string `json:"url_private_download"`
	// Address is where a file is that another service keeps.
	Address    string `json:"url_private"`
	IsExternal bool   `json:"is_external"`
}

// lenient keeps what it can of a value. Apps write these fields, and do not all give them the same types.
type lenient[T any] struct{ value T }

func (l *lenient[T]) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, &l.value)
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
		return nil
	}
	return err
}

// isNote reports whether a message is one of Slack's own, such as that someone joined.
func (m message) isNote() bool {
	prefixes := []string{"channel_", "group_", "message_", "bot_add", "bot_remove", "joiner_", "pinned_", "unpinned_"}
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(m.Subtype, prefix) }
	others := []string{"tombstone", "ekm_access_denied", "assistant_app_thread", "reminder_add"}
	return !m.setsTopic() && (slices.ContainsFunc(prefixes, hasPrefix) || slices.Contains(others, m.Subtype))
}

func (m message) setsTopic() bool {
	return strings.HasSuffix(m.Subtype, "_topic") || strings.HasSuffix(m.Subtype, "_purpose")
}

// differs reports whether a message has other words or files than before. A preview or a new reply changes neither.
func (m message) differs(before message) bool {
	sameFile := func(a, b file) bool { return a.ID == b.ID }
	return m.body() != before.body() || !slices.EqualFunc(m.Files.value, before.Files.value, sameFile)
}

// hear hands a message to the host, and reports whether it has earned a reaction.
func (s *session) hear(ctx context.Context, m message) (react bool, err error) {
	outer := m
	// A deleted post that has replies is changed into a tombstone.
	deleted := m.Subtype == "message_deleted" || (m.Changed != nil && m.Changed.Subtype == "tombstone")
	switch {
	case deleted && m.Previous != nil:
		m = *m.Previous
	case m.Subtype == "message_changed" && m.Changed != nil && (m.Previous == nil || m.Changed.differs(*m.Previous)):
		m = *m.Changed
		if m.BotID != "" {
			m.Edited.TS = cmp.Or(m.Edited.TS, outer.TS) // an app's change is not always marked as an edit
		}
	}
	if m.isNote() || m.TS == "" || m.User == s.me.UserID {
		return false, nil
	}
	m.Channel = outer.Channel
	var p bridges.Post
	err = s.untilRead(ctx, m.Channel, func() (err error) {
		p, err = s.post(ctx, m, s.isUrgent(m))
		return err
	})
	if err != nil {
		return false, err
	}
	p.Deleted = deleted
	fresh, err := s.host.Hear(ctx, p)
	return fresh && m.press == "" && (p.Direct || s.mentionsUs(m)), err
}

// post converts a message. A chat is "CHANNEL", or "CHANNEL/TS" for a thread.
// In a hurry, it asks Slack nothing that a command can do without.
func (w *workspace) post(ctx context.Context, m message, hurry bool) (p bridges.Post, err error) {
	if p, err = w.content(ctx, m); err != nil {
		return p, err
	}
	p.ID, p.Chat, p.Channel.ID = m.Channel+"/"+cmp.Or(m.press, m.TS), m.Channel, m.Channel
	p.Time, p.Edit, p.Replies = timeOf(m.TS), m.Edited.TS, m.ReplyCount
	p.Direct = isDirect(m.Channel)
	p.Thread = m.ThreadTS != "" && m.ThreadTS != m.TS
	p.Mention = m.press != "" || (w.mentionsUs(m) && !m.setsTopic())
	p.ForOthers = m.setsTopic() || strings.HasPrefix(p.Text, "<@") || strings.HasPrefix(strings.TrimSpace(m.Text), "<!")
	if !hurry && !p.Direct {
		where, err := w.place(ctx, m.Channel)
		if err != nil {
			return p, err
		}
		p.Channel.Name, p.Direct = where.name, where.direct
	}
	if p.Thread {
		p.Chat += "/" + m.ThreadTS
		p.Earlier = func(ctx context.Context) ([]bridges.Post, error) { return w.earlier(ctx, m) }
	} else if !p.Direct {
		p.Chat += "/" + m.TS
	}
	if p.Direct == p.Thread {
		p.Top = m.Channel
	}
	if p.Thread && m.ParentUser != "" {
		if p.Root, err = w.root(ctx, m.ParentUser, hurry); err != nil {
			return p, err
		}
	}
	if hurry && m.User == w.config.Owner && m.BotID == "" {
		p.Sender.ID = m.User
		return p, nil
	}
	p.Sender, err = w.sender(ctx, m)
	return p, err
}

// root returns who started a thread. In a hurry, one whom Slack is slow to describe is taken for a person.
func (w *workspace) root(ctx context.Context, id string, hurry bool) (bridges.Sender, error) {
	if !hurry {
		return w.user(ctx, id)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if who, err := w.user(ctx, id); err == nil {
		return who, nil
	}
	return bridges.Sender{ID: id}, nil
}

// earlier returns the posts of a thread before m.
func (w *workspace) earlier(ctx context.Context, m message) ([]bridges.Post, error) {
	replies, err := w.replies(ctx, m.Channel, m.ThreadTS, time.Time{})
	if err != nil {
		return nil, err
	}
	replies = slices.DeleteFunc(replies, func(r message) bool { return !timeOf(r.TS).Before(timeOf(m.TS)) })
	if len(replies) > 0 && replies[0].TS != m.ThreadTS {
		// The first is taken for the post that m replies to, and no other may pass for that.
		replies = slices.Insert(replies, 0, message{Channel: m.Channel, TS: m.ThreadTS, Text: "[This post is gone.]"})
	}
	return w.posts(ctx, replies)
}

func (w *workspace) posts(ctx context.Context, messages []message) (posts []bridges.Post, _ error) {
	for _, m := range messages {
		p, err := w.post(ctx, m, false)
		if err != nil {
			return nil, err
		}
		posts = append(posts, p)
	}
	return posts, nil
}

// Read implements bridges.Reader.
func (b *Bridge) Read(ctx context.Context, chat string, limit int) ([]bridges.Post, error) {
	me, err := b.Me(ctx)
	if err != nil {
		return nil, err
	}
	var all []message
	if channel, root, isThread := strings.Cut(chat, "/"); isThread {
		all, err = b.replies(ctx, channel, root, time.Time{})
	} else {
		err = pages(ctx, func(ctx context.Context, cursor string) (string, error) {
			page, next, err := b.page(ctx, "conversations.history", url.Values{"channel": {channel}, "cursor": {cursor}})
			if all = append(all, slices.DeleteFunc(page, message.isNote)...); len(all) >= limit {
				next = ""
			}
			return next, err
		})
	}
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(all, byTime)
	return (&workspace{Bridge: b, me: me}).posts(ctx, all[max(len(all)-limit, 0):])
}

// mentionsUs reports whether a message mentions the agent.
func (w *workspace) mentionsUs(m message) bool {
	return strings.Contains(m.Text, "<@"+w.me.UserID+">") || strings.Contains(m.Text, "<@"+w.me.UserID+"|")
}

func (b *Bridge) download(ctx context.Context, f file, to io.Writer) error {
	if f.URL == "" && f.Address == "" { // in a channel shared with another workspace, an event holds only the id
		whole, _, _, err := b.api.GetFileInfoContext(ctx, f.ID, 0, 0)
		if err != nil {
			return err
		}
		f.URL = whole.URLPrivateDownload
	}
	return b.api.GetFileContext(ctx, cmp.Or(f.URL, f.Address), to)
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
