package prompt

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/quote"
	"github.com/mull-agent/mull/internal/text"
)

func attachments(e event.Event) (list string) {
	for _, f := range e.Files {
		list += fileLine(f, "")
	}
	return list
}

func fileLine(f event.File, note string) string {
	return fmt.Sprintf("\n[file: %s, %d bytes%s]", text.Line(cmp.Or(f.Path, f.Name), 300), f.Size, note)
}

func (b *Builder) message(e event.Event) (Piece, error) {
	body := e.Text
	from, role := e.From, "member"
	if e.Type != event.Message {
		from, role = e.Actor, "" // a job's goal, or what it was told
	}
	if from == event.Owner {
		role = event.Owner
	}
	if text.Tokens(body) > b.settings.Tokens/4 {
		name := fmt.Sprintf("inbox/message-%d.txt", e.Seq)
		where := "all of it is in " + path.Join(b.settings.DeskPath, name)
		if !b.k.Desk.Has(name) && b.k.Desk.Write(name, strings.NewReader(body), 0o644) != nil {
			where = fmt.Sprintf("it could not be put on the desk, but `mull log --range %d --full` prints it", e.Seq)
		}
		body = fmt.Sprintf("%s\n[That is the start of %d bytes; %s]",
			text.Head(body, b.settings.Tokens/10), len(body), where)
	}
	piece := Piece{Seq: e.Seq, conversations: []string{e.Conversation}}
	var files string
	piece.Images, files = b.pictures(e.Files)
	attrs := []string{"id", quote.IDs(e.Seq), "from", from, "role", role, "in", e.Conversation, "time", b.when(e)}
	piece.Text = quote.Wrap("message", body+files, append(attrs, b.circumstances(e)...)...) + "\n"
	return piece, nil
}

// circumstances returns the attributes that tell who wrote a post on a chat service, and where and when.
func (b *Builder) circumstances(e event.Event) (attrs []string) {
	// A post that was written longer than this before it was heard is shown with its own time.
	const late = 2 * time.Minute
	data := event.Unpack[inbox.MessageData](e.Data)
	if e.Type != event.Message || data.ID == "" {
		return nil
	}
	detail := event.Unpack[inbox.MessageDetail](e.Detail)
	if !strings.EqualFold(detail.Name, e.From) {
		attrs = append(attrs, "name", detail.Name)
	}
	if data.Direct {
		attrs = append(attrs, "place", "direct")
	} else {
		attrs = append(attrs, "place", strings.TrimSpace("public "+detail.Channel))
	}
	if data.Overheard {
		attrs = append(attrs, "addressed", "no, so it may be for someone else in the thread")
	}
	if data.Continues != 0 {
		attrs = append(attrs, "continues", quote.IDs(data.Continues)+", so answer them together")
	}
	if age := e.Time.Sub(data.Written); age > late && data.Written.Unix() > 0 && data.Edit == "" {
		ago := strings.TrimSuffix(age.Round(time.Minute).String(), "0s")
		attrs = append(attrs, "written", data.Written.In(b.settings.Zone).Format(timeOfDay)+", "+ago+" before it came")
	}
	if zone, ok := inbox.Zone(data.Zone); ok && data.Zone != b.settings.Zone.String() {
		attrs = append(attrs, "their-time", e.Time.In(zone).Format(timeOfDay)+" "+data.Zone)
	}
	return attrs
}

const timeOfDay = "Mon 2 Jan 15:04"

// talk returns a post from a channel, shown short. It keeps both ends, since a report often closes with what matters.
func talk(e event.Event) string {
	const shownTokens = 150
	short := text.Clip(e.Text, shownTokens)
	if short != e.Text {
		short += fmt.Sprintf("\n[`mull log --range %d --full` has all of it]", e.Seq)
	}
	return short
}
