package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/go-telegram/bot/models"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
)

// content returns a post with all that a person sees in a message: its Text, Named and Files, and its Mention.
func (r reader) content(m *models.Message) bridges.Post {
	p := r.words(cmp.Or(m.Text, m.Caption), slices.Concat(m.Entities, m.CaptionEntities))
	p.Files, p.FileIDs = r.attachments(m)
	if described := describe(m); described != "" {
		p.Text = strings.TrimSpace(p.Text + "\n" + described)
	}
	if m.ReplyMarkup != nil {
		for _, button := range slices.Concat(m.ReplyMarkup.InlineKeyboard...) {
			p.Text += "\n[A button: " + strings.TrimSpace(button.Text+" "+button.URL) + "]"
		}
	}
	return p
}

// words writes into a text the marks that change its meaning, and the addresses behind its links.
func (r reader) words(plain string, entities []models.MessageEntity) (p bridges.Post) {
	units := utf16.Encode([]rune(plain)) // which an entity's offsets count
	before, after := map[int]string{}, map[int]string{}
	skipTo := map[int]int{}
	for _, e := range entities {
		start, end := e.Offset, e.Offset+e.Length
		if start < 0 || e.Length <= 0 || start > len(units)-e.Length {
			continue
		}
		wrap := func(open, shut string) {
			before[start] += open
			after[end] = shut + after[end]
		}
		name := func(s bridges.Sender) {
			p.Named = append(p.Named, s)
			wrap(s.Placeholder(), "")
			skipTo[start] = end
		}
		marked := string(utf16.Decode(units[start:end]))
		isUs := strings.HasSuffix(strings.ToLower(marked), "@"+strings.ToLower(r.me.Username))
		switch e.Type {
		case models.MessageEntityTypeMention:
			p.Mention = p.Mention || isUs
			if !isUs {
				name(bridges.Sender{Username: strings.TrimPrefix(marked, "@")})
			}
		case models.MessageEntityTypeBotCommand:
			p.Mention = p.Mention || isUs
		case models.MessageEntityTypeTextMention:
			if who := r.sender(e.User); who.Self {
				p.Mention = true
			} else if who.ID != "" {
				name(who)
			}
		case models.MessageEntityTypeTextLink:
			wrap("[", "]("+e.URL+")")
		case models.MessageEntityTypeStrikethrough:
			wrap("~~", "~~")
		case models.MessageEntityTypeCode:
			wrap("`", "`")
		case models.MessageEntityTypePre:
			wrap("\n```"+e.Language+"\n", "\n```\n")
		case models.MessageEntityTypeBlockquote, models.MessageEntityTypeExpandableBlockquote:
			wrap("> ", "")
			for i := start; i < end-1; i++ {
				if units[i] == '\n' {
					before[i+1] += "> "
				}
			}
		}
	}
	var out []uint16
	for i, hidden := 0, 0; i <= len(units); i++ {
		out = append(out, utf16.Encode([]rune(after[i]+before[i]))...)
		if hidden = max(hidden, skipTo[i]); i >= hidden && i < len(units) {
			out = append(out, units[i])
		}
	}
	p.Text = strings.Trim(string(utf16.Decode(out)), "\n")
	return p
}

// describe puts into words what a message holds besides text and files.
func describe(m *models.Message) string {
	switch {
	case m.Sticker != nil:
		return "[A sticker: " + m.Sticker.Emoji + "]"
	case m.Venue != nil:
		at := m.Venue.Location
		return fmt.Sprintf("[A place: %s, %s, at %.5f, %.5f]", m.Venue.Title, m.Venue.Address, at.Latitude, at.Longitude)
	case m.Location != nil:
		return fmt.Sprintf("[A place: %.5f, %.5f]", m.Location.Latitude, m.Location.Longitude)
	case m.Contact != nil:
		return fmt.Sprintf("[A contact: %s %s, %s]", m.Contact.FirstName, m.Contact.LastName, m.Contact.PhoneNumber)
	case m.Poll != nil:
		lines := []string{"[A poll: " + strings.TrimSpace(m.Poll.Question+" "+m.Poll.Description) + "]"}
		for _, option := range m.Poll.Options {
			lines = append(lines, fmt.Sprintf("- %s (%s)", option.Text, text.Count(option.VoterCount, "vote")))
		}
		return strings.Join(lines, "\n")
	case m.Checklist != nil:
		lines := []string{"[A checklist: " + m.Checklist.Title + "]"}
		for _, task := range m.Checklist.Tasks {
			box := map[bool]string{false: "- [ ] ", true: "- [x] "}[task.CompletionDate != 0]
			lines = append(lines, box+task.Text)
		}
		return strings.Join(lines, "\n")
	case m.Dice != nil:
		return fmt.Sprintf("[A throw of %s: %d]", m.Dice.Emoji, m.Dice.Value)
	case m.Game != nil:
		return fmt.Sprintf("[A game: %s. %s]", m.Game.Title, m.Game.Description)
	case m.Invoice != nil:
		return fmt.Sprintf("[An invoice: %s. %s]", m.Invoice.Title, m.Invoice.Description)
	case m.RichMessage != nil:
		return "[A formatted message, without its layout and pictures:]\n" + richText(m.RichMessage)
	}
	return describeUnreadable(m)
}

func describeUnreadable(m *models.Message) string {
	switch {
	case m.Story != nil:
		return unreadable("a story")
	case m.PaidMedia != nil:
		return unreadable("paid media")
	case m.Giveaway != nil, m.GiveawayWinners != nil:
		return unreadable("a giveaway")
	case m.Gift != nil, m.UniqueGift != nil:
		return unreadable("a gift")
	case m.Widget != nil, m.WebAppData != nil:
		return unreadable("something from a mini app")
	case m.UsersShared != nil, m.ChatShared != nil:
		return unreadable("a shared user or chat")
	}
	return ""
}

func unreadable(what string) string {
	return "[It holds something that mull cannot read: " + text.Line(what, 100) + ".]"
}

// richText returns the words of a formatted message. It has dozens of kinds of
// block, which all keep their words under the same few names.
func richText(m *models.RichMessage) string {
	var tree any
	raw, err := json.Marshal(m)
	if err != nil || json.Unmarshal(raw, &tree) != nil {
		return unreadable("its text")
	}
	var words func(node any, between string) string
	words = func(node any, between string) string {
		var parts []string
		switch n := node.(type) {
		case string:
			return n
		case []any:
			for _, child := range n {
				_, isRow := child.([]any)
				parts = append(parts, words(child, map[bool]string{true: " | ", false: between}[isRow]))
			}
		case map[string]any:
			between = " "
			for _, name := range []string{"label", "summary", "text", "expression", "url", "caption", "credit"} {
				parts = append(parts, words(n[name], ""))
			}
			for _, name := range []string{"blocks", "items", "cells"} {
				parts = append(parts, words(n[name], "\n"))
			}
		}
		return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), between)
	}
	return words(tree, "")
}

// attachments returns a message's file, and the id that it keeps for good.
func (r reader) attachments(m *models.Message) ([]inbox.Attachment, []string) {
	var id, lastingID string
	var a inbox.Attachment
	switch {
	case len(m.Photo) > 0:
		largest := m.Photo[len(m.Photo)-1]
		id, lastingID = largest.FileID, largest.FileUniqueID
		a = inbox.Attachment{Name: "photo.jpg", Size: int64(largest.FileSize), Type: "image/jpeg"}
	case m.Document != nil:
		id, lastingID = m.Document.FileID, m.Document.FileUniqueID
		a = inbox.Attachment{Name: m.Document.FileName, Size: m.Document.FileSize, Type: m.Document.MimeType}
	case m.Voice != nil:
		id, lastingID = m.Voice.FileID, m.Voice.FileUniqueID
		a = inbox.Attachment{Name: "voice.ogg", Size: m.Voice.FileSize, Voice: true, Seconds: m.Voice.Duration}
	case m.VideoNote != nil:
		id, lastingID = m.VideoNote.FileID, m.VideoNote.FileUniqueID
		a = inbox.Attachment{
			Name: "note.mp4", Size: int64(m.VideoNote.FileSize), Voice: true, Seconds: m.VideoNote.Duration,
		}
	case m.Audio != nil:
		id, lastingID = m.Audio.FileID, m.Audio.FileUniqueID
		a = inbox.Attachment{Name: cmp.Or(m.Audio.FileName, "audio.mp3"), Size: m.Audio.FileSize}
	case m.Video != nil:
		id, lastingID = m.Video.FileID, m.Video.FileUniqueID
		a = inbox.Attachment{Name: cmp.Or(m.Video.FileName, "video.mp4"), Size: m.Video.FileSize}
	case m.Animation != nil:
		id, lastingID = m.Animation.FileID, m.Animation.FileUniqueID
		a = inbox.Attachment{Name: cmp.Or(m.Animation.FileName, "animation.mp4"), Size: m.Animation.FileSize}
	case m.LivePhoto != nil && len(m.LivePhoto.Photo) > 0:
		return r.attachments(&models.Message{Photo: m.LivePhoto.Photo})
	default:
		return nil, nil
	}
	a.Fetch = func(ctx context.Context, to io.Writer) error { return r.explain(r.download(ctx, id, to)) }
	return []inbox.Attachment{a}, []string{cmp.Or(lastingID, id)}
}
