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

func html() markup.Dialect {
	return markup.Dialect{
		Bold: "<b>%s</b>", Italic: "<i>%s</i>", Strike: "<s>%s</s>", Code: "<code>%s</code>", Escape: markup.Escape,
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
	if b.unusable != nil {
		return b.unusable
	}
	to, err := targetOf(out.Chat)
	if err != nil {
		return err
	}
	replyTo := out.ReplyTo[strings.LastIndexByte(out.ReplyTo, '/')+1:]
	if id, err := strconv.Atoi(replyTo); err == nil {
		to.reply = &models.ReplyParameters{MessageID: id, AllowSendingWithoutReply: true}
	}
	send := func() error { return sendText(ctx, b.api, to, out) }
	if out.File != nil {
		data, err := io.ReadAll(out.File.Content)
		if err != nil {
			return err
		}
		send = func() error { return sendFile(ctx, b.api, to, out.File.Name, data) }
	}
	err = send()
	// A group that became a supergroup has a new id, but a conversation's id never changes.
	if moved, ok := errors.AsType[*bot.MigrateError](err); ok {
		to = target{chat: int64(moved.MigrateToChatID)}
		err = send()
	}
	return b.explain(err)
}

func sendText(ctx context.Context, api *bot.Bot, to target, out bridges.Outgoing) error {
	params := &bot.SendMessageParams{
		ChatID: to.chat, MessageThreadID: to.topic, ReplyParameters: to.reply, Text: html().Render(out.Text),
		ParseMode: models.ParseModeHTML,
		// A preview would have Telegram fetch an address that the agent chose, around the gate.
		LinkPreviewOptions: &models.LinkPreviewOptions{IsDisabled: new(true)},
	}
	if len(out.Buttons) > 0 {
		var keyboard models.InlineKeyboardMarkup
		for _, button := range out.Buttons {
			row := []models.InlineKeyboardButton{{Text: button.Label, CallbackData: button.Command}}
			keyboard.InlineKeyboard = append(keyboard.InlineKeyboard, row)
		}
		params.ReplyMarkup = keyboard
	}
	_, err := api.SendMessage(ctx, params)
	if errors.Is(err, bot.ErrorBadRequest) { // it may be the HTML, so try plain text
		params.Text, params.ParseMode = out.Text, ""
		_, err = api.SendMessage(ctx, params)
	}
	return err
}

func sendFile(ctx context.Context, api *bot.Bot, to target, name string, data []byte) error {
	upload := func() models.InputFile { return &models.InputFileUpload{Filename: name, Data: bytes.NewReader(data)} }
	if slices.Contains([]string{"image/png", "image/jpeg"}, http.DetectContentType(data)) {
		_, err := api.SendPhoto(ctx, &bot.SendPhotoParams{
			ChatID: to.chat, MessageThreadID: to.topic, ReplyParameters: to.reply, Photo: upload(),
		})
		if !errors.Is(err, bot.ErrorBadRequest) { // what is refused as a photo may pass as a document
			return err
		}
	}
	_, err := api.SendDocument(ctx, &bot.SendDocumentParams{
		ChatID: to.chat, MessageThreadID: to.topic, ReplyParameters: to.reply, Document: upload(),
	})
	return err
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
