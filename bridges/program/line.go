package program

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/bridges"
	"github.com/mull-agent/mull/bridges/markup"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/retry"
	"github.com/mull-agent/mull/internal/text"
)

// line is any line, in either direction.
type line struct {
	Type string `json:"type"`
	ID   string `json:"id,omitempty"`
	Chat string `json:"chat,omitempty"`
	Text string `json:"text,omitempty"`
	Edit string `json:"edit,omitempty"`

	From    string `json:"from,omitempty"`
	Name    string `json:"name,omitempty"`
	Channel string `json:"channel,omitempty"`
	Direct  bool   `json:"direct,omitempty"`
	Mention bool   `json:"mention,omitempty"`
	Bot     bool   `json:"bot,omitempty"`
	Files   []file `json:"files,omitempty"`

	Zone      string `json:"zone,omitempty"`
	Time      int64  `json:"time,omitempty"`
	ForOthers bool   `json:"for_others,omitempty"`
	Quoted    *cited `json:"quoted,omitempty"`
	Forwarded *cited `json:"forwarded,omitempty"`

	// Edits is part of "ready". Post names what was sent, for an "edit" or a "delete".
	Edits bool   `json:"edits,omitempty"`
	Post  string `json:"post,omitempty"`
	Quiet bool   `json:"quiet,omitempty"`
	// Names maps each "@handle" and "#channel" in Text to its id.
	Names map[string]string `json:"names,omitempty"`

	ReplyTo string           `json:"reply_to,omitempty"`
	Buttons []bridges.Button `json:"buttons,omitempty"`
	Unsure  bool             `json:"unsure,omitempty"`

	Error      string  `json:"error,omitempty"`
	Final      bool    `json:"final,omitempty"`
	RetryAfter float64 `json:"retry_after,omitempty"`
}

type file struct {
	Name  string `json:"name"`
	Data  []byte `json:"data"`
	Size  int64  `json:"size,omitempty"`
	Voice bool   `json:"voice,omitempty"`
}

// cited is a post that a message points at.
type cited struct {
	From  string `json:"from"`
	Name  string `json:"name"`
	Text  string `json:"text"`
	Files []file `json:"files"`
}

func (c cited) post() bridges.Post {
	return bridges.Post{Sender: bridges.Sender{ID: c.From, Name: c.Name}, Text: c.Text, Files: attachments(c.Files)}
}

func attachments(files []file) (all []inbox.Attachment) {
	for _, f := range files {
		all = append(all, inbox.Attachment{Name: f.Name, Size: f.Size, Voice: f.Voice, Fetch: inbox.Held(f.Data)})
	}
	return all
}

// post converts a "message".
func (l line) post() bridges.Post {
	p := bridges.Post{
		ID: l.Chat + "/" + l.ID, Chat: l.Chat, Channel: bridges.Channel{ID: l.Chat, Name: l.Channel}, Time: time.Now(),
		Sender: bridges.Sender{ID: l.From, Name: l.Name, Zone: l.Zone, Bot: l.Bot},
		Direct: l.Direct, Mention: l.Mention, ForOthers: l.ForOthers,
		Edit: l.Edit, Text: l.Text, Files: attachments(l.Files),
	}
	if l.Time > 0 && l.Time <= p.Time.Unix() {
		p.Time = time.Unix(l.Time, 0)
	}
	if l.Quoted != nil {
		p.Quoted = new(l.Quoted.post())
	}
	if l.Forwarded != nil {
		p.Shared = []bridges.Post{l.Forwarded.post()}
	}
	return p
}

// lineOf converts a part of a reply.
func lineOf(out bridges.Outgoing) (line, error) {
	l := line{
		Type: "send", ID: out.ID, Chat: out.Chat, Text: out.Text, Buttons: out.Buttons, Unsure: out.Unsure,
		ReplyTo: strings.TrimPrefix(out.ReplyTo, out.Chat+"/"), Post: out.Replaces, Quiet: out.Quiet,
		Names: map[string]string{},
	}
	markup.Names(out.Text, out.Names, func(name, id string) string {
		l.Names[name] = id
		return name
	})
	switch {
	case out.Replaces != "" && out.Text == "":
		l.Type = "delete"
	case out.Replaces != "":
		l.Type = "edit"
	case out.File != nil:
		data, err := io.ReadAll(out.File.Content)
		l.Files = []file{{Name: out.File.Name, Data: data}}
		return l, err
	}
	return l, nil
}

// UnmarshalJSON passes over a new field of the wrong type, since an older program may use its name for something else.
func (l *line) UnmarshalJSON(data []byte) error {
	type plain line
	err := json.Unmarshal(data, (*plain)(l))
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field, _, _ := strings.Cut(wrong.Field, ".")
		optional := []string{"zone", "time", "for_others", "quoted", "forwarded", "edits", "post", "quiet", "names"}
		if slices.Contains(optional, field) {
			return nil
		}
	}
	return err
}

func (l line) failure() error {
	err := errors.New(text.Line(cmp.Or(l.Error, "the program gave no reason"), 300))
	switch {
	case l.Final:
		return retry.Final(err)
	case l.RetryAfter > 0:
		seconds := min(l.RetryAfter, time.Hour.Seconds()) // more could overflow a Duration
		return retry.Limited(err, time.Duration(seconds*float64(time.Second)))
	}
	return err
}
