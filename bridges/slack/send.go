package slack

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/markup"
	"github.com/mull-agent/mull/internal/retry"
)

const (
	// maxText fits a section, which holds 3,000 characters.
	maxText    = 2800
	maxButtons = 25
	// replyEvent is the type of the metadata that marks a post as ours.
	replyEvent = "mull_reply"
	// skew allows for Slack's clock being behind this machine's.
	skew = 5 * time.Minute
)

func mrkdwn() markup.Dialect {
	return markup.Dialect{
		Bold: "*%s*", Italic: "_%s_", Strike: "~%s~", Code: "`%s`", Escape: markup.Escape,
		Block: func(_, code string) string { return "```\n" + code + "\n```" },
		Quote: func(text string) string { return "> " + strings.ReplaceAll(text, "\n", "\n> ") },
		Link:  func(address, label string) string { return "<" + address + "|" + label + ">" },
	}
}

// Split implements bridges.Splitter. Slack counts a character as it is escaped.
func (b *Bridge) Split(markdown string) []string {
	return markup.Split(markdown, maxText, func(r rune) int {
		if strings.ContainsRune("&<>", r) {
			return len("&amp;")
		}
		return markup.Units(r)
	})
}

// Send implements bridges.Bridge.
func (b *Bridge) Send(ctx context.Context, out bridges.Outgoing) error {
	err := b.send(ctx, out)
	if limit, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return retry.Limited(err, limit.RetryAfter)
	}
	if isPermanent(err) {
		return retry.Final(err)
	}
	return err
}

func (b *Bridge) send(ctx context.Context, out bridges.Outgoing) error {
	channel, thread, _ := strings.Cut(out.Chat, "/")
	if strings.HasPrefix(channel, "U") || strings.HasPrefix(channel, "W") { // a user, rather than a conversation
		direct, _, _, err := b.api.OpenConversationContext(ctx,
			&slack.OpenConversationParameters{Users: []string{channel}})
		if err != nil {
			return err
		}
		channel = direct.ID
	}
	if f := out.File; f != nil {
		return b.upload(ctx, channel, thread, f)
	}
	if out.Unsure {
		// Where looking is not allowed, a repeat is better than a loss.
		found, err := b.posted(ctx, channel, thread, out)
		if found || (err != nil && !isFutile(err)) {
			return err
		}
	}
	words := mrkdwn().Render(out.Text)
	options := []slack.MsgOption{
		slack.MsgOptionText(words, false),
		slack.MsgOptionMetadata(slack.SlackMetadata{EventType: replyEvent, EventPayload: map[string]any{"id": out.ID}}),
		// A preview would have Slack fetch an address that the agent chose, around the gate.
		slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(),
	}
	if thread != "" {
		options = append(options, slack.MsgOptionTS(thread))
	}
	if len(out.Buttons) > 0 {
		options = append(options, slack.MsgOptionBlocks(withButtons(words, out.Buttons)...))
	}
	_, _, err := b.api.PostMessageContext(ctx, channel, options...)
	return err
}

func (b *Bridge) upload(ctx context.Context, channel, thread string, f *bridges.Upload) error {
	if f.Size == 0 {
		return retry.Final(errors.New("an empty file cannot be sent to Slack"))
	}
	_, err := b.api.UploadFileContext(ctx, slack.UploadFileParameters{
		Reader: f.Content, FileSize: int(f.Size), Filename: f.Name, Title: f.Name, Channel: channel,
		ThreadTimestamp: thread,
	})
	return err
}

func withButtons(words string, buttons []bridges.Button) []slack.Block {
	var elements []slack.BlockElement
	for i, button := range buttons[:min(len(buttons), maxButtons)] {
		label := slack.NewTextBlockObject(slack.PlainTextType, button.Label, false, false)
		elements = append(elements, slack.NewButtonBlockElement("choice-"+strconv.Itoa(i), button.Command, label))
	}
	// Unless it is verbatim, Slack turns a bare @channel in a section into a ping.
	verbatim := &slack.TextBlockObject{Type: slack.MarkdownType, Text: words, Verbatim: true}
	section := slack.NewSectionBlock(verbatim, nil, nil)
	return []slack.Block{section, slack.NewActionBlock("", elements...)}
}

// posted looks for an earlier attempt at out.
func (b *Bridge) posted(ctx context.Context, channel, thread string, out bridges.Outgoing) (found bool, err error) {
	method := "conversations.history"
	query := url.Values{"channel": {channel}, "oldest": {formatTS(out.Written.Add(-skew))}}
	if thread != "" {
		method = "conversations.replies"
		query.Set("ts", thread)
	}
	err = pages(ctx, func(ctx context.Context, cursor string) (string, error) {
		query.Set("cursor", cursor)
		page, next, err := b.page(ctx, method, query)
		found = slices.ContainsFunc(page, func(m message) bool { return m.Metadata.Payload.ID == any(out.ID) })
		if found {
			next = ""
		}
		return next, err
	})
	return found, err
}
