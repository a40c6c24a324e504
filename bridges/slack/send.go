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

func mrkdwn(names func(string) string) markup.Dialect {
	mention := func(name, id string) string { return "<" + name[:1] + id + ">" }
	return markup.Dialect{
		Prose: func(prose string) string { return markup.Names(prose, names, mention) },
		Gap:   "\u200b", // a space of no width
		Bold:  "*%s*", Italic: "_%s_", Strike: "~%s~", Code: "`%s`", Escape: markup.Escape,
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
	_, err := b.Post(ctx, out)
	return err
}

// CanEdit implements bridges.Editor.
func (*Bridge) CanEdit() bool { return true }

// Post implements bridges.Editor. A post's id is "CHANNEL/TS", or a file's own id.
func (b *Bridge) Post(ctx context.Context, out bridges.Outgoing) (id string, err error) {
	if out.Replaces != "" {
		id, err = out.Replaces, b.replace(ctx, out)
	} else {
		id, err = b.send(ctx, out)
	}
	if limit, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return "", retry.Limited(err, limit.RetryAfter)
	}
	if isPermanent(err) {
		return "", retry.Final(err)
	}
	return id, err
}

// replace changes or deletes a post. It is no failure if it has been deleted already.
func (b *Bridge) replace(ctx context.Context, out bridges.Outgoing) (err error) {
	switch channel, ts, isMessage := strings.Cut(out.Replaces, "/"); {
	case !isMessage:
		err = b.api.DeleteFileContext(ctx, out.Replaces)
	case out.Text == "":
		_, _, err = b.api.DeleteMessageContext(ctx, channel, ts)
	default:
		noButtons := slack.MsgOptionBlocks([]slack.Block{}...)
		_, _, _, err = b.api.UpdateMessageContext(ctx, channel, ts, append(textOptions(out), noButtons)...)
		return err
	}
	if slices.Contains([]string{"message_not_found", "file_not_found", "file_deleted"}, code(err)) {
		return nil
	}
	return err
}

func textOptions(out bridges.Outgoing) []slack.MsgOption {
	dialect := mrkdwn(out.Names)
	words := dialect.Render(out.Text)
	// A preview would have Slack fetch an address that the agent chose, around the gate.
	options := []slack.MsgOption{
		slack.MsgOptionText(words, false), slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(),
	}
	// Slack has no way to escape a mark, so where none is meant as one, it is told to look for none.
	dialect.Bold, dialect.Italic, dialect.Strike, dialect.Code = "%s", "%s", "%s", "%s"
	dialect.Block = func(_, code string) string { return code }
	dialect.Quote = func(text string) string { return text }
	if strings.ContainsAny(words, "*_~") && !strings.Contains(words, "<") && words == dialect.Render(out.Text) {
		options = append(options, slack.MsgOptionDisableMarkdown())
	}
	return options
}

func (b *Bridge) send(ctx context.Context, out bridges.Outgoing) (id string, err error) {
	channel, thread, _ := strings.Cut(out.Chat, "/")
	if strings.HasPrefix(channel, "U") || strings.HasPrefix(channel, "W") { // a user, rather than a conversation
		direct, _, _, err := b.api.OpenConversationContext(ctx,
			&slack.OpenConversationParameters{Users: []string{channel}})
		if err != nil {
			return "", err
		}
		channel = direct.ID
	}
	if f := out.File; f != nil {
		return b.upload(ctx, channel, thread, f)
	}
	if out.Unsure {
		// Where looking is not allowed, a repeat is better than a loss.
		earlier, err := b.posted(ctx, channel, thread, out)
		if earlier != nil {
			return postID(channel, earlier.TS), nil
		}
		if err != nil && !isFutile(err) {
			return "", err
		}
	}
	options := append(textOptions(out),
		slack.MsgOptionMetadata(slack.SlackMetadata{EventType: replyEvent, EventPayload: map[string]any{"id": out.ID}}))
	if thread != "" {
		options = append(options, slack.MsgOptionTS(thread))
	}
	if len(out.Buttons) > 0 {
		options = append(options, slack.MsgOptionBlocks(withButtons(mrkdwn(out.Names).Render(out.Text), out.Buttons)...))
	}
	_, ts, err := b.api.PostMessageContext(ctx, channel, options...)
	return postID(channel, ts), err
}

func postID(channel, ts string) string {
	if ts == "" {
		return ""
	}
	return channel + "/" + ts
}

func (b *Bridge) upload(ctx context.Context, channel, thread string, f *bridges.Upload) (id string, err error) {
	if f.Size == 0 {
		return "", retry.Final(errors.New("an empty file cannot be sent to Slack"))
	}
	uploaded, err := b.api.UploadFileContext(ctx, slack.UploadFileParameters{
		Reader: f.Content, FileSize: int(f.Size), Filename: f.Name, Title: f.Name, Channel: channel,
		ThreadTimestamp: thread,
	})
	if err != nil {
		return "", err
	}
	return uploaded.ID, nil
}

func withButtons(words string, buttons []bridges.Button) []slack.Block {
	styles := map[bridges.Meaning]slack.Style{bridges.Approves: slack.StylePrimary, bridges.Denies: slack.StyleDanger}
	var elements []slack.BlockElement
	for i, button := range buttons[:min(len(buttons), maxButtons)] {
		label := slack.NewTextBlockObject(slack.PlainTextType, button.Label, false, false)
		element := slack.NewButtonBlockElement("choice-"+strconv.Itoa(i), button.Command, label)
		elements = append(elements, element.WithStyle(styles[button.Meaning]))
	}
	// Unless it is verbatim, Slack turns a bare @channel in a section into a ping.
	verbatim := &slack.TextBlockObject{Type: slack.MarkdownType, Text: words, Verbatim: true}
	section := slack.NewSectionBlock(verbatim, nil, nil)
	return []slack.Block{section, slack.NewActionBlock("", elements...)}
}

// posted looks for an earlier attempt at out.
func (b *Bridge) posted(ctx context.Context, channel, thread string, out bridges.Outgoing) (found *message, err error) {
	method := "conversations.history"
	query := url.Values{"channel": {channel}, "oldest": {formatTS(out.Written.Add(-skew))}}
	if thread != "" {
		method = "conversations.replies"
		query.Set("ts", thread)
	}
	err = pages(ctx, func(ctx context.Context, cursor string) (string, error) {
		query.Set("cursor", cursor)
		page, next, err := b.page(ctx, method, query)
		if i := slices.IndexFunc(page, func(m message) bool { return m.Metadata.Payload.ID == any(out.ID) }); i >= 0 {
			found, next = &page[i], ""
		}
		return next, err
	})
	return found, err
}
