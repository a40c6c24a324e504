package slack

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
)

// maxLookups bounds the people, and the channels, that are looked up for one post. The rest stay as ids.
const maxLookups = 30

// attachment is a forwarded or linked message, a pasted table, a preview or an app's alert.
type attachment struct {
	IsShare     bool   `json:"is_share"`
	IsUnfurl    bool   `json:"is_msg_unfurl"`
	AuthorID    string `json:"author_id"`
	AuthorName  string `json:"author_name"`
	ChannelID   string `json:"channel_id"`
	ChannelName string `json:"channel_name"`
	FromURL     string `json:"from_url"`
	TitleLink   string `json:"title_link"`
	ImageURL    string `json:"image_url"`

	TS, Pretext, Title, Text, Footer, Fallback string

	Fields        []struct{ Title, Value string }
	Actions       []struct{ Text, URL string }
	Blocks        []any
	Files         []file
	MessageBlocks []struct{ Message struct{ Blocks []any } } `json:"message_blocks"`
}

// isQuoted reports whether an attachment shows something from elsewhere, as against the sender's own words.
func (a attachment) isQuoted() bool { return a.IsShare || a.IsUnfurl || a.FromURL != "" }

// isLinkedMessage reports whether an attachment is the preview of a link to a message, as against a forward.
func (a attachment) isLinkedMessage() bool {
	return !a.IsShare && (a.IsUnfurl || a.ChannelID != "" || permalink().MatchString(a.FromURL))
}

// body returns all that an attachment says, in Slack's markup.
func (a attachment) body() string {
	lines := []string{a.Pretext, a.Title + " " + a.TitleLink, a.Text}
	if !a.isQuoted() {
		lines = slices.Insert(lines, 1, a.AuthorName)
	}
	for _, field := range a.Fields {
		lines = append(lines, strings.TrimPrefix(field.Title+": "+field.Value, ": "))
	}
	lines = append(lines, blocksBeside(a.Text, a.Blocks, false))
	for _, shared := range a.MessageBlocks {
		lines = append(lines, blocksBeside(a.Text, shared.Message.Blocks, true))
	}
	if a.ImageURL != "" {
		lines = append(lines, picture("", a.ImageURL))
	}
	if joined(lines...) == "" {
		lines = append(lines, a.Fallback)
	}
	for _, action := range a.Actions {
		lines = append(lines, button(action.Text, action.URL))
	}
	if !a.isQuoted() {
		lines = append(lines, a.Footer)
	}
	return joined(lines...)
}

// body returns a message's own words, wherever in it they are, in Slack's markup.
func (m message) body() string {
	lines := []string{m.Text, blocksBeside(m.Text, m.Blocks, m.BotID == "")}
	for _, a := range m.Attachments.value {
		if !a.isQuoted() {
			lines = append(lines, a.body())
		}
	}
	return joined(lines...)
}

// joined puts the texts that are not blank on lines of their own.
func joined(texts ...string) string {
	var lines []string
	for _, words := range texts {
		if words = strings.TrimSpace(words); words != "" {
			lines = append(lines, words)
		}
	}
	return strings.Join(lines, "\n")
}

// content returns a post with all that a person sees in a message, and all that it points at.
func (w *workspace) content(ctx context.Context, m message) (p bridges.Post, err error) {
	if p, err = w.written(ctx, w.withoutOurName(m.body()), m.Files.value); err != nil {
		return p, err
	}
	links := m.Text
	for _, a := range m.Attachments.value {
		if a.isLinkedMessage() {
			links += "\n" + a.FromURL
		}
	}
	p.Linked = linksIn(links)
	for _, a := range m.Attachments.value {
		// A linked message is not taken from its preview, since the host must first ask who may read it.
		if !a.isQuoted() || a.isLinkedMessage() {
			continue
		}
		shared, err := w.written(ctx, a.body(), a.Files)
		if err != nil {
			return p, err
		}
		if a.AuthorID != "" {
			if shared.Sender, err = w.user(ctx, a.AuthorID); err != nil {
				return p, err
			}
		}
		shared.Sender.Name = cmp.Or(a.AuthorName, shared.Sender.Name, a.FromURL)
		shared.Chat, shared.Channel.Name, shared.Time = a.ChannelID, a.ChannelName, timeOf(a.TS)
		if rest, marked := strings.CutPrefix(shared.Text, ":lock:"); marked { // as Slack stores the mark
			shared.Text = bridges.PrivateMark + rest
		}
		p.Shared = append(p.Shared, shared)
		p.Linked = slices.DeleteFunc(p.Linked, func(l bridges.Post) bool { return l.ID == a.ChannelID+"/"+a.TS })
	}
	return p, nil
}

// written returns a post with these words and files, and with the people and channels in them looked up.
func (w *workspace) written(ctx context.Context, source string, files []file) (p bridges.Post, err error) {
	lookups := 0
	p.Text = plain(source, func(target, label string) string {
		id := target[1:]
		switch lookups++; {
		case id == w.me.UserID:
			return "@" + w.me.User
		case target[0] == '#' && label != "":
			return "#" + label
		case lookups > maxLookups || err != nil:
			return target
		case target[0] == '#':
			var where place
			where, err = w.place(ctx, id)
			return "#" + cmp.Or(where.name, id)
		}
		var who bridges.Sender
		who, err = w.user(ctx, id)
		p.Named = append(p.Named, who)
		return who.Placeholder()
	})
	for _, f := range files {
		name := cmp.Or(f.Name, f.Title, f.ID)
		switch {
		case f.Mode == "tombstone" || f.Mode == "hidden_by_limit":
			p.Text = joined(p.Text, "[A file that Slack no longer shows.]")
		case f.IsExternal:
			p.Text = joined(p.Text, fmt.Sprintf("[A file that another service keeps, not fetched: %s, %s]", name, f.Address))
		default:
			p.FileIDs = append(p.FileIDs, cmp.Or(f.ID, name))
			p.Files = append(p.Files, inbox.Attachment{
				Name: name, Size: f.Size, Type: f.Mimetype, Voice: f.Subtype == "slack_audio", Seconds: f.DurationMS / 1000,
				Fetch: func(ctx context.Context, to io.Writer) error { return w.download(ctx, f, to) },
			})
		}
	}
	return p, err
}

// withoutOurName takes away the mention of the agent that a text starts with, unless that is all of it.
func (w *workspace) withoutOurName(source string) string {
	const between = " \u00a0,:\n"
	if after, ok := strings.CutPrefix(source, "<@"+w.me.UserID+">"); ok && strings.Trim(after, between) != "" {
		return strings.TrimLeft(after, between)
	}
	return source
}

// plain turns Slack's markup into plain text. name is given each "@USER" and "#CHANNEL", with its label.
func plain(source string, name func(target, label string) string) string {
	unescape := strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&").Replace
	var out strings.Builder
	for {
		before, after, opened := strings.Cut(source, "<")
		inside, after, closed := strings.Cut(after, ">")
		if !opened || !closed {
			return out.String() + unescape(source)
		}
		out.WriteString(unescape(before))
		switch target, label, _ := strings.Cut(unescape(inside), "|"); {
		case strings.HasPrefix(target, "@"), strings.HasPrefix(target, "#"):
			out.WriteString(name(target, label))
		case strings.HasPrefix(target, "!"):
			out.WriteString(cmp.Or(label, "@"+target[1:]))
		case label == "" || strings.HasSuffix(target, label):
			out.WriteString(cmp.Or(label, target))
		default:
			fmt.Fprintf(&out, "%s (%s)", label, target)
		}
		source = after
	}
}

var permalink = text.Pattern(`https://[\w.-]*slack\.com/archives/(\w+)/p(\d+)(\d{6})(?:\?[^\s|>]*?thread_ts=([\d.]+))?`)

// linksIn returns the messages that a text links to.
func linksIn(source string) (linked []bridges.Post) {
	for _, found := range permalink().FindAllStringSubmatch(source, maxLookups) {
		channel, ts, root := found[1], found[2]+"."+found[3], found[4]
		id := channel + "/" + ts
		if !slices.ContainsFunc(linked, func(p bridges.Post) bool { return p.ID == id }) {
			linked = append(linked, bridges.Post{
				ID: id, Chat: channel + "/" + cmp.Or(root, ts), Channel: bridges.Channel{ID: channel},
			})
		}
	}
	return linked
}
