package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/inbox"
)

// reader turns updates into posts.
type reader struct {
	*Bridge
	host  bridges.Host
	me    *models.User
	queue *bridges.Queue
}

// update queues one update. One that makes no sense is reported and passed over.
func (r reader) update(ctx context.Context, raw json.RawMessage) (heard <-chan struct{}) {
	var u models.Update
	var p bridges.Post
	readable := json.Unmarshal(raw, &u) == nil
	switch {
	case readable && (u.Message != nil || u.EditedMessage != nil):
		m := cmp.Or(u.Message, u.EditedMessage)
		p = r.post(m)
		if m.MigrateToChatID != 0 && slices.Contains(r.config.Mute, p.Channel.ID) {
			r.host.Report(fmt.Errorf("the muted group %d now has the id %d; add that to mute in config.toml",
				m.Chat.ID, m.MigrateToChatID))
		}
	case readable && u.CallbackQuery != nil:
		p = r.press(u.CallbackQuery)
		r.queue.Add("presses", bridges.Post{}, func() error { return r.stopSpinner(ctx, u.CallbackQuery) })
	default:
		r.host.Report(errors.New("an update of an unknown type was ignored"))
	}
	chat, _, _ := strings.Cut(p.Chat, "/") // a chat's topics share a queue, since /private in one applies to all
	return r.queue.Add(chat, p, func() (err error) {
		if p.Text != "" || len(p.Files) > 0 {
			_, err = r.host.Hear(ctx, p)
		}
		return err
	})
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
		ID: strconv.FormatInt(u.ID, 10), Name: cmp.Or(u.FirstName, u.Username), Bot: u.IsBot, Self: u.ID == r.me.ID,
	}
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
		p.Chat += "/" + strconv.Itoa(m.MessageThreadID)
	}
	return p
}

func (r reader) post(m *models.Message) bridges.Post {
	p := r.place(m)
	// Each bot numbers its private chats' messages from 1.
	p.ID = fmt.Sprintf("%d/%d/%d", r.me.ID, m.Chat.ID, m.ID)
	p.Sender = r.sender(m.From)
	p.Files = r.attachments(m)
	p.Text, p.Mention = r.words(m)
	if m.EditDate != 0 {
		if m.Text+m.Caption == "" {
			return bridges.Post{} // such as a live location that moved
		}
		p.Edit = strconv.Itoa(m.EditDate)
	}
	if m.ForwardOrigin != nil {
		p.Text = "[Forwarded from someone else:]\n" + p.Text
	}
	// In a topic, every message replies to the one that opened it.
	if to := m.ReplyToMessage; to != nil && to.ForumTopicCreated == nil {
		p.Quoted = &bridges.Post{Sender: r.sender(to.From), Text: cmp.Or(to.Text, to.Caption, "(no text)")}
		p.Mention = p.Mention || p.Quoted.Sender.Self
		if m.Quote != nil {
			p.Quoted.Text = m.Quote.Text
		}
	}
	return p
}

// words returns a message's text, with hidden links shown, and whether it names the bot.
func (r reader) words(m *models.Message) (words string, mention bool) {
	name := "@" + strings.ToLower(r.me.Username)
	units := utf16.Encode([]rune(cmp.Or(m.Text, m.Caption))) // which an entity's offsets count
	var links string
	for _, e := range slices.Concat(m.Entities, m.CaptionEntities) {
		if e.Offset < 0 || e.Length < 0 || e.Offset > len(units)-e.Length {
			continue
		}
		marked := strings.ToLower(string(utf16.Decode(units[e.Offset : e.Offset+e.Length])))
		switch e.Type {
		case models.MessageEntityTypeMention, models.MessageEntityTypeBotCommand:
			mention = mention || strings.HasSuffix(marked, name)
		case models.MessageEntityTypeTextMention:
			mention = mention || (e.User != nil && e.User.ID == r.me.ID)
		case models.MessageEntityTypeTextLink:
			links += fmt.Sprintf("\n[%s: %s]", marked, e.URL)
		}
	}
	words, addressed := withoutName(cmp.Or(m.Text, m.Caption, describe(m)), name)
	return words + links, mention || addressed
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

// describe puts a message that has neither text nor a file into words.
func describe(m *models.Message) string {
	switch {
	case m.Sticker != nil:
		return "[A sticker: " + m.Sticker.Emoji + "]"
	case m.Location != nil:
		return fmt.Sprintf("[A place: %.5f, %.5f]", m.Location.Latitude, m.Location.Longitude)
	case m.Contact != nil:
		return fmt.Sprintf("[A contact: %s %s, %s]", m.Contact.FirstName, m.Contact.LastName, m.Contact.PhoneNumber)
	case m.Poll != nil:
		return "[A poll: " + m.Poll.Question + "]"
	case m.RichMessage != nil, m.Story != nil, m.Dice != nil, m.Checklist != nil:
		return "[A kind of message that mull cannot read.]"
	}
	return ""
}

func (r reader) attachments(m *models.Message) []inbox.Attachment {
	var id string
	var a inbox.Attachment
	switch {
	case len(m.Photo) > 0:
		largest := m.Photo[len(m.Photo)-1]
		id = largest.FileID
		a = inbox.Attachment{Name: "photo.jpg", Size: int64(largest.FileSize)}
	case m.Document != nil:
		id = m.Document.FileID
		a = inbox.Attachment{Name: m.Document.FileName, Size: m.Document.FileSize}
	case m.Voice != nil:
		id = m.Voice.FileID
		a = inbox.Attachment{Name: "voice.ogg", Size: m.Voice.FileSize, Voice: true, Seconds: m.Voice.Duration}
	case m.VideoNote != nil:
		id = m.VideoNote.FileID
		a = inbox.Attachment{
			Name: "note.mp4", Size: int64(m.VideoNote.FileSize), Voice: true, Seconds: m.VideoNote.Duration,
		}
	case m.Audio != nil:
		id = m.Audio.FileID
		a = inbox.Attachment{Name: cmp.Or(m.Audio.FileName, "audio.mp3"), Size: m.Audio.FileSize}
	case m.Video != nil:
		id = m.Video.FileID
		a = inbox.Attachment{Name: cmp.Or(m.Video.FileName, "video.mp4"), Size: m.Video.FileSize}
	default:
		return nil
	}
	a.Fetch = func(ctx context.Context, to io.Writer) error { return r.explain(r.download(ctx, id, to)) }
	return []inbox.Attachment{a}
}
