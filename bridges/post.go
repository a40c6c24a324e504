package bridges

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/mull-agent/mull/internal/decision"
	"github.com/mull-agent/mull/internal/inbox"
	"github.com/mull-agent/mull/internal/text"
)

// Sender is who wrote a post.
type Sender struct {
	ID string
	// Name only suggests a handle. It proves nothing.
	Name string
	// Username is the id by which others mention them, on a service that has those.
	Username string
	// Zone is their time zone, such as Asia/Tokyo, if the service knows it.
	Zone string
	// Member is set when the service vouches that they are on the owner's team.
	Member bool
	// Bot marks another program, and Self the agent.
	Bot, Self bool
	// Service marks the service's own voice, which is a Bot that the owner is not asked about.
	Service bool
}

// Placeholder is what stands for them in the Text of a post that has them in Named.
func (s Sender) Placeholder() string { return "<@" + cmp.Or(s.ID, s.Username) + ">" }

// Channel is a place where several people talk. Its ID is also a chat.
type Channel struct{ ID, Name string }

// Post is anything written on a service, by anyone.
type Post struct {
	// ID is unique on its bridge, and the same for a repeat or an edit.
	ID string
	// Chat is where an answer goes: a conversation's id without the bridge's name.
	Chat string
	// Top is the chat that Chat lies in, if Chat is a thread of a direct chat, or the thread that this post would start.
	Top     string
	Channel Channel
	Sender  Sender
	Time    time.Time
	// Direct and Mention each address the agent. Thread may, once the agent is in that chat.
	Direct, Mention, Thread bool
	// Root wrote the post that this one replies to, or that started its thread.
	Root Sender
	// ForOthers is set if the post is plainly for someone other than the agent.
	ForOthers bool
	// Edit tells one edit of the post from another, and is empty for the original.
	Edit    string
	Deleted bool
	Text    string
	// Named are the people whom Text mentions.
	Named []Sender
	Files []inbox.Attachment
	// FileIDs are the service's lasting ids for its own files. Without them, a file is known by its name and size.
	FileIDs []string
	// Parts are the posts that this one was put together from, such as an album's. One of them has its ID.
	Parts []Post
	// Partial is set for an edit of one such part.
	Partial bool
	// Replies counts the posts in the thread under it.
	Replies int

	// Quoted is the post of this chat that it replies to. Excerpt is the part of that, or of a shared post,
	// that the sender picked out.
	Quoted  *Post
	Excerpt string
	// Shared are the posts that it forwards or quotes. Their Chat is where they were written, if that is known.
	Shared []Post
	// Linked are the posts that it links to. They have only an ID, a Chat and a Channel, and a Reader fetches the rest.
	Linked []Post
	// Earlier, if set, fetches the posts before this one in its thread. The first is the one that started it.
	Earlier func(ctx context.Context) ([]Post, error)
}

// Greeting is the ID of the Outgoing that `mull connect` sends.
const Greeting = "greeting"

// Outgoing is one part of a say or a notice: Markdown that fits a post, or one file.
type Outgoing struct {
	// ID is the same for every attempt at this part.
	ID   string
	Chat string
	// To is the handle of the person whom it is for, if it is for one.
	To string
	// ReplyTo is the ID of the post that it answers, on the first part only.
	ReplyTo string
	Text    string
	// Names, if set, returns the service's id for an "@handle" or a "#channel" in Text, or "".
	Names   func(name string) string
	Buttons []Button
	File    *Upload
	// Replaces is set only for an Editor. It is the post that gets Text in place of its own text
	// and buttons, or that is deleted if Text is empty.
	Replaces string
	// Quiet is set for a post that is worth no notification.
	Quiet bool
	// Unsure is set when an earlier attempt, made after Written, may have arrived.
	// A bridge that can look for it does so before it sends.
	Unsure  bool
	Written time.Time
	// Private is set for a part of a private conversation, which a notification must not quote.
	Private bool
}

// PrivateMark starts everything that is sent from a private conversation.
const PrivateMark = "🔒"

// Button is a choice under a notice. A press comes back as a Post whose Text is Command.
type Button struct {
	Label   string `json:"label"`
	Command string `json:"command"`
	// Meaning lets a service make Approve and Deny look different.
	Meaning Meaning `json:"-"`
}

// Meaning is what pressing a button says.
type Meaning int

// The meanings. Each option of a question is Neutral.
const (
	Neutral Meaning = iota
	Approves
	Denies
)

// Upload is a file on its way out.
type Upload struct {
	Name    string
	Size    int64
	Content io.Reader
}

// Buttons returns a decision's choices, with labels of at most width characters.
func Buttons(d decision.Decision, width int) (buttons []Button) {
	for i, label := range d.Labels() {
		buttons = append(buttons, Button{
			Label: text.Line(label, width), Command: fmt.Sprintf("/answer %d %d", d.ID, i+1),
		})
	}
	if len(d.Options) == 0 {
		buttons[decision.Approve].Meaning, buttons[decision.Deny].Meaning = Approves, Denies
	}
	return buttons
}
