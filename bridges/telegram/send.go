package telegram

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/markup"
	"github.com/mull-agent/mull/internal/retry"
)

// maxText leaves room under Telegram's 4,096 for what rendering adds.
const maxText = 3900

func html(names func(string) string) markup.Dialect {
	mention := func(name, id string) string {
		if name[0] == '#' {
			return name
		}
		return `<a href="tg://user?id=` + id + `">` + name + "</a>"
	}
	return markup.Dialect{
		Prose: func(prose string) string { return markup.Names(prose, names, mention) },
		Bold:  "<b>%s</b>", Italic: "<i>%s</i>", Strike: "<s>%s</s>", Code: "<code>%s</code>", Escape: markup.Escape,
		Block: func(language, code string) string {
			if language == "" {
				return "<pre>" + code + "</pre>"
			}
			return `<pre><code class="language-` + language + `">` + code + "</code></pre>"
		},
		Quote: func(text string) string { return "<blockquote>" + text + "</blockquote>" },
		Link:  func(address, label string) string { return `<a href="` + address + `">` + label + "</a>" },
	}
}

// Split implements bridges.Splitter.
func (b *Bridge) Split(markdown string) []string {
	return markup.Split(markdown, maxText, markup.Units)
}

// target is where a send goes.
type target struct {
	chat  int64
	topic int
	reply *models.ReplyParameters
}

func targetOf(chat string) (t target, err error) {
	id, topic, inTopic := strings.Cut(chat, "/")
	if t.chat, err = strconv.ParseInt(id, 10, 64); err == nil && inTopic {
		t.topic, err = strconv.Atoi(topic)
	}
	if err != nil {
		return t, retry.Final(fmt.Errorf("%q is not a Telegram chat", chat))
	}
	return t, nil
}

// Send implements bridges.Bridge.
func (b *Bridge) Send(ctx context.Context, out bridges.Outgoing) error {
	_, err := b.Post(ctx, out)
	return err
}

// CanEdit implements bridges.Editor.
func (*Bridge) CanEdit() bool { return true }

// Post implements bridges.Editor.
func (b *Bridge) Post(ctx context.Context, out bridges.Outgoing) (id string, err error) {
	if b.unusable != nil {
		return "", b.unusable
	}
	to, err := targetOf(out.Chat)
	if err != nil {
		return "", err
	}
	if out.Replaces != "" {
		return out.Replaces, b.explain(replace(ctx, b.api, out))
	}
	replyTo := out.ReplyTo[strings.LastIndexByte(out.ReplyTo, '/')+1:]
	if id, err := strconv.Atoi(replyTo); err == nil {
		to.reply = &models.ReplyParameters{MessageID: id, AllowSendingWithoutReply: true}
	}
	send := func() (*models.Message, error) { return sendText(ctx, b.api, to, out) }
	if out.File != nil {
		data, err := io.ReadAll(out.File.Content)
		if err != nil {
			return "", err
		}
		send = func() (*models.Message, error) { return sendFile(ctx, b.api, to, out.File.Name, data) }
	}
	sent, err := send()
	// A group that became a supergroup has a new id, but a conversation's id never changes.
	if moved, ok := errors.AsType[*bot.MigrateError](err); ok {
		to = target{chat: int64(moved.MigrateToChatID)}
		sent, err = send()
	}
	if err != nil || sent == nil || sent.ID == 0 {
		return "", b.explain(err)
	}
	return fmt.Sprintf("%d/%d", to.chat, sent.ID), nil
}

// replace changes or deletes a post, whose id is "CHAT/MESSAGE". It is no failure if that has been done already.
func replace(ctx context.Context, api *bot.Bot, out bridges.Outgoing) (err error) {
	var chat int64
	var message int
	if _, err := fmt.Sscanf(out.Replaces, "%d/%d", &chat, &message); err != nil {
		return fmt.Errorf("%w: %q is not a Telegram post", bot.ErrorBadRequest, out.Replaces)
	}
	says := func(words string) bool { return err != nil && strings.Contains(err.Error(), words) }
	if out.Text == "" {
		_, err = api.DeleteMessage(ctx, &bot.DeleteMessageParams{ChatID: chat, MessageID: message})
	} else {
		params := &bot.EditMessageTextParams{
			ChatID: chat, MessageID: message, Text: html(out.Names).Render(out.Text), ParseMode: models.ParseModeHTML,
			LinkPreviewOptions: &models.LinkPreviewOptions{IsDisabled: new(true)},
		}
		if _, err = api.EditMessageText(ctx, params); says("parse entities") {
			params.Text, params.ParseMode = out.Text, ""
			_, err = api.EditMessageText(ctx, params)
		}
	}
	if says("message is not modified") || says("message to delete not found") {
		return nil
	}
	return err
}

func sendText(ctx context.Context, api *bot.Bot, to target, out bridges.Outgoing) (*models.Message, error) {
	params := &bot.SendMessageParams{
		ChatID: to.chat, MessageThreadID: to.topic, ReplyParameters: to.reply, DisableNotification: out.Quiet,
		Text: html(out.Names).Render(out.Text), ParseMode: models.ParseModeHTML,
		// A preview would have Telegram fetch an address that the agent chose, around the gate.
		LinkPreviewOptions: &models.LinkPreviewOptions{IsDisabled: new(true)},
	}
	if len(out.Buttons) > 0 {
		marks := map[bridges.Meaning]string{bridges.Approves: "✅ ", bridges.Denies: "❌ "}
		var keyboard models.InlineKeyboardMarkup
		for _, button := range out.Buttons {
			label := marks[button.Meaning] + button.Label
			row := []models.InlineKeyboardButton{{Text: label, CallbackData: button.Command}}
			keyboard.InlineKeyboard = append(keyboard.InlineKeyboard, row)
		}
		params.ReplyMarkup = keyboard
	}
	sent, err := api.SendMessage(ctx, params)
	if errors.Is(err, bot.ErrorBadRequest) { // it may be the HTML, so try plain text
		params.Text, params.ParseMode = out.Text, ""
		return api.SendMessage(ctx, params)
	}
	return sent, err
}

func sendFile(ctx context.Context, api *bot.Bot, to target, name string, data []byte) (*models.Message, error) {
	upload := func() models.InputFile { return &models.InputFileUpload{Filename: name, Data: bytes.NewReader(data)} }
	if slices.Contains([]string{"image/png", "image/jpeg"}, http.DetectContentType(data)) {
		sent, err := api.SendPhoto(ctx, &bot.SendPhotoParams{
			ChatID: to.chat, MessageThreadID: to.topic, ReplyParameters: to.reply, Photo: upload(),
		})
		if !errors.Is(err, bot.ErrorBadRequest) { // what is refused as a photo may pass as a document
			return sent, err
		}
	}
	return api.SendDocument(ctx, &bot.SendDocumentParams{
		ChatID: to.chat, MessageThreadID: to.topic, ReplyParameters: to.reply, Document: upload(),
	})
}

// Typing implements bridges.Typist.
func (b *Bridge) Typing(ctx context.Context, chat string) error {
	if b.unusable != nil {
		return b.unusable
	}
	to, err := targetOf(chat)
	if err == nil {
		_, err = b.api.SendChatAction(ctx, &bot.SendChatActionParams{
			ChatID: to.chat, MessageThreadID: to.topic, Action: models.ChatActionTyping,
		})
	}
	return b.explain(err)
}
