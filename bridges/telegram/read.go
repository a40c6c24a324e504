package telegram

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
)

// reader turns updates into posts.
type reader struct {
	*Bridge
	host   bridges.Host
	me     *models.User
	queue  *bridges.Queue
	albums *albums
}

// update queues one update. One that makes no sense is reported and passed over.
func (r reader) update(ctx context.Context, raw json.RawMessage) (heard <-chan struct{}) {
	var p bridges.Post
	var inAlbum *album
	u, unknown := decode(raw)
	switch m := cmp.Or(u.Message, u.EditedMessage); {
	case m != nil:
		p = r.post(m, unknown)
		if m.MediaGroupID != "" && m.EditDate == 0 {
			inAlbum = r.albums.add(m.MediaGroupID, p)
		}
		if m.MigrateToChatID != 0 && slices.Contains(r.config.Mute, p.Channel.ID) {
			r.host.Report(fmt.Errorf("the muted group %d now has the id %d; add that to mute in config.toml",
				m.Chat.ID, m.MigrateToChatID))
		}
	case u.CallbackQuery != nil:
		p = r.press(u.CallbackQuery)
		r.queue.Add("presses", bridges.Post{}, func() error { return r.stopSpinner(ctx, u.CallbackQuery) })
	default:
		r.host.Report(errors.New("an update of an unknown type was ignored"))
	}
	chat, _, _ := strings.Cut(p.Chat, "/") // a chat's topics share a queue, since /private in one applies to all
	return r.queue.Add(chat, p, func() (err error) {
		if inAlbum != nil {
			p, err = r.albums.take(ctx, inAlbum)
		}
		if p.Text != "" || len(p.Files) > 0 || len(p.Shared) > 0 {
			_, err = r.host.Hear(ctx, p)
		}
		return err
	})
}

// decode reads an update. It returns the names of the parts of its message that the library
// does not know or cannot read, so that one such part does not cost the whole message.
func decode(raw json.RawMessage) (u models.Update, unknown []string) {
	var parts struct {
		Message map[string]json.RawMessage `json:"message"`
	}
	failure := json.Unmarshal(raw, &u)
	if json.Unmarshal(raw, &parts) != nil || parts.Message == nil {
		return u, nil
	}
	for _, name := range slices.Sorted(maps.Keys(parts.Message)) {
		if !bytes.HasPrefix(parts.Message[name], []byte("{")) || name == "from" || name == "chat" {
			continue
		}
		var alone models.Message
		err := json.Unmarshal(event.Pack(map[string]json.RawMessage{name: parts.Message[name]}), &alone)
		if err != nil || reflect.ValueOf(alone).IsZero() {
			unknown = append(unknown, name)
			delete(parts.Message, name)
		}
	}
	if failure != nil {
		u = models.Update{}
		if json.Unmarshal(event.Pack(parts), &u) != nil {
			return models.Update{}, nil
		}
	}
	return u, unknown
}

func (r reader) press(q *models.CallbackQuery) bridges.Post {
	p := bridges.Post{Chat: strconv.FormatInt(q.From.ID, 10), Direct: true}
	if q.Message.Message != nil {
		p = r.place(q.Message.Message)
	}
	p.ID = "press-" + q.ID
	p.Sender = r.sender(&q.From)
	p.Text = q.Data
	p.Mention = true
	return p
}

func (r reader) stopSpinner(ctx context.Context, q *models.CallbackQuery) error {
	ctx, cancel := context.WithTimeout(ctx, leeway)
	defer cancel()
	// Telegram refuses this for an old press. That does no harm, since the real reply is a notice.
	_, _ = r.api.AnswerCallbackQuery(ctx, &bot.AnswerCallbackQueryParams{CallbackQueryID: q.ID})
	return nil
}

func (r reader) sender(u *models.User) bridges.Sender {
	if u == nil {
		return bridges.Sender{}
	}
	return bridges.Sender{
		ID: strconv.FormatInt(u.ID, 10), Name: cmp.Or(strings.TrimSpace(u.FirstName+" "+u.LastName), u.Username),
		Username: u.Username, Bot: u.IsBot, Self: u.ID == r.me.ID,
	}
}

// author is who wrote a message. One that was sent in the name of a group or a channel is taken for an app's.
func (r reader) author(m *models.Message) bridges.Sender {
	if c := m.SenderChat; c != nil {
		return bridges.Sender{ID: strconv.FormatInt(c.ID, 10), Name: c.Title, Bot: true}
	}
	return r.sender(m.From)
}

// place is a post with only where and when m was written. A chat is "ID" or "ID/TOPIC".
func (r reader) place(m *models.Message) bridges.Post {
	p := bridges.Post{
		Chat:   strconv.FormatInt(m.Chat.ID, 10),
		Direct: m.Chat.Type == models.ChatTypePrivate,
		Time:   time.Unix(int64(m.Date), 0),
	}
	if !p.Direct {
		p.Channel = bridges.Channel{ID: p.Chat, Name: m.Chat.Title}
	}
	if m.IsTopicMessage {
		if p.Direct {
			p.Top = p.Chat
		}
		p.Chat += "/" + strconv.Itoa(m.MessageThreadID)
	}
	return p
}

// post converts a message. unknown names the parts of it that could not be read.
func (r reader) post(m *models.Message, unknown []string) bridges.Post {
	own := r.content(m)
	if m.EditDate != 0 && m.Text+m.Caption == "" && len(own.Files) == 0 {
		return bridges.Post{} // such as a live location that moved
	}
	p := r.place(m)
	// Each bot numbers its private chats' messages from 1.
	p.ID = fmt.Sprintf("%d/%d/%d", r.me.ID, m.Chat.ID, m.ID)
	p.Sender = r.author(m)
	if m.EditDate != 0 {
		p.Edit, p.Partial = strconv.Itoa(m.EditDate), m.MediaGroupID != ""
	}
	if m.ForwardOrigin != nil {
		p.Shared = []bridges.Post{r.from(*m.ForwardOrigin, own, p)}
	} else {
		p.Text, p.Named, p.Mention = own.Text, own.Named, own.Mention
		p.Files, p.FileIDs = own.Files, own.FileIDs
		r.address(&p, m.ReplyToMessage != nil && r.author(m.ReplyToMessage).Self)
	}
	if len(unknown) > 0 && (p.Direct || p.Text != "") { // in a group, it may be only a note that something happened
		p.Text = strings.TrimSpace(p.Text + "\n" + unreadable(strings.Join(unknown, ", ")))
	}
	r.pointers(&p, m)
	return p
}

// address works out whom a post is for from its first word, and takes the bot's name out of that.
func (r reader) address(p *bridges.Post, repliesToUs bool) {
	rest, named := withoutName(p.Text, "@"+r.me.Username)
	p.Text, p.Mention = rest, p.Mention || named
	first, after, _ := strings.Cut(p.Text, " ")
	// In a reply to the agent a name may be the answer, as to "Who should take it?", unless a command follows it.
	command, _ := inbox.SplitCommand(after)
	forPerson := strings.HasPrefix(first, "<@") && (!repliesToUs || command != "")
	forBot := strings.HasPrefix(first, "/") && strings.Contains(first, "@")
	p.ForOthers = forPerson || forBot
	if first == "/start" && p.Direct { // what Telegram sends when someone opens the chat
		p.Text = "/help" + p.Text[len(first):]
	}
}

// pointers adds what a message replies to.
func (r reader) pointers(p *bridges.Post, m *models.Message) {
	if m.Quote != nil {
		p.Excerpt = m.Quote.Text
	}
	// In a topic, every message replies to the one that opened it.
	if to := m.ReplyToMessage; to != nil && to.ForumTopicCreated == nil {
		quoted := r.content(to)
		if all := r.albums.files(to.MediaGroupID); len(all) > 0 {
			quoted.Files = all
		}
		if to.ForwardOrigin != nil {
			quoted = bridges.Post{Shared: []bridges.Post{r.from(*to.ForwardOrigin, quoted, *p)}}
		}
		quoted.Sender = r.author(to)
		p.Quoted, p.Root = &quoted, quoted.Sender
		p.ForOthers = p.ForOthers || (!p.Root.Self && p.Root.ID != p.Sender.ID)
	}
	if e := m.ExternalReply; e != nil {
		quoted := r.content(&models.Message{
			Text: p.Excerpt, Animation: e.Animation, Audio: e.Audio, Document: e.Document, PaidMedia: e.PaidMedia,
			Photo: e.Photo, Sticker: e.Sticker, Story: e.Story, Video: e.Video, VideoNote: e.VideoNote, Voice: e.Voice,
			Checklist: e.Checklist, Contact: e.Contact, Dice: e.Dice, Game: e.Game, Giveaway: e.Giveaway,
			Invoice: e.Invoice, Location: e.Location, Poll: e.Poll, Venue: e.Venue, LivePhoto: e.LivePhoto,
		})
		if quoted.Text == "" && len(quoted.Files) == 0 {
			quoted.Text = "[Telegram gives only the part of it that is quoted, and none is.]"
		}
		quoted = r.from(e.Origin, quoted, *p)
		if e.Chat != nil {
			quoted.Chat, quoted.Channel.Name = strconv.FormatInt(e.Chat.ID, 10), e.Chat.Title
		} else if quoted.Sender.ID == p.Sender.ID {
			quoted.Chat = p.Chat // it may be from another topic of this chat
		}
		p.Shared = append(p.Shared, quoted)
	}
	if m.ReplyToStory != nil {
		p.Text += "\n" + unreadable("the story that it replies to")
	}
}

// from gives a post that came from elsewhere its author and its time. here is the post that brought it.
func (r reader) from(origin models.MessageOrigin, p, here bridges.Post) bridges.Post {
	var date int
	switch o := origin; {
	case o.MessageOriginUser != nil:
		p.Sender, date = r.sender(&o.MessageOriginUser.SenderUser), o.MessageOriginUser.Date
	case o.MessageOriginHiddenUser != nil:
		p.Sender.Name, date = o.MessageOriginHiddenUser.SenderUserName, o.MessageOriginHiddenUser.Date
	case o.MessageOriginChat != nil:
		p.Sender.Name, date = o.MessageOriginChat.SenderChat.Title, o.MessageOriginChat.Date
	case o.MessageOriginChannel != nil:
		p.Sender.Name, date = o.MessageOriginChannel.Chat.Title, o.MessageOriginChannel.Date
	}
	p.Time = time.Unix(int64(date), 0)
	if p.Sender.Self { // Telegram does not say where it was, so it may have been this chat
		p.Chat = here.Chat
	}
	return p
}

// withoutName takes the bot's @name out of the first word, so that "@bot /stop" and "/stop@bot" are both the command.
func withoutName(words, name string) (rest string, found bool) {
	first := words
	if end := strings.IndexFunc(words, unicode.IsSpace); end >= 0 {
		first = words[:end]
	}
	at := strings.LastIndexByte(first, '@')
	if at < 0 || !strings.ContainsAny(first[:1], "@/!") || !strings.EqualFold(first[at:], name) {
		return words, false
	}
	return cmp.Or(strings.TrimSpace(first[:at]+words[len(first):]), words), true
}
