package inbox

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/mull-agent/mull/internal/event"
)

// Branch holds the events about chat that the mind need not see.
const Branch = "bridges"

// TalkKey starts the Key of an observation that holds a post which was not for the agent.
const TalkKey = "talk:"

// Terminal is the name of the bridge that `mull send` and `mull chat` use.
const Terminal = "terminal"

// Welcome is what a member is told when they first write.
const Welcome = "Before we start: I have one memory for the whole team, so what you tell me is shared with the team."

// MaxMessage is the most text that one message holds, in bytes.
const MaxMessage = 1 << 20

// maxHandle is the length of the longest handle, in bytes.
const maxHandle = 64

// maxOpenEach bounds the messages of one person that wait for an answer.
const maxOpenEach = 1000

// Incoming is a message as a bridge hands it over.
type Incoming struct {
	// From is the sender's handle.
	From string
	// Conversation is "BRIDGE:ID", and never changes.
	Conversation string
	// Direct is set when only the sender and the agent are in the conversation.
	Direct bool
	// Key, if set, is the service's own id, so that a repeat is stored once.
	Key   string
	Text  string
	Files []event.File
	// Attached is set if it comes with files, even before those have been fetched.
	Attached bool
	// ID, Edit and Written are those of the Post, if it was one.
	ID, Edit string
	Written  time.Time
	// Top is the conversation of the Post's Top.
	Top string
	// Overheard is set if the post does not address the agent, and is only in a thread that the agent is in.
	Overheard bool
	// Zone is the sender's time zone, if it is known.
	Zone string
	// Detail holds what else the bridge knows of the post.
	Detail MessageDetail
	// Welcome, if set, is stored with a member's first message, as a notice to them.
	Welcome string

	// Branch, if a part sets it, gets the message in place of the mind.
	Branch string
	// Means, if a part sets it, is the chat command that the message stands for.
	Means string
}

// MessageData is the Data of a message event.
type MessageData struct {
	Direct    bool      `json:"direct,omitempty"`
	ID        string    `json:"id,omitempty"`
	Edit      string    `json:"edit,omitempty"`
	Written   time.Time `json:"written,omitzero"`
	Top       string    `json:"top,omitempty"`
	Overheard bool      `json:"overheard,omitempty"`
	Zone      string    `json:"zone,omitempty"`
	// Continues is the first message of the burst that this one adds to.
	Continues int64 `json:"continues,omitempty"`
}

// MessageDetail is the Detail of a message event.
type MessageDetail struct {
	// Name is the sender's on the service. It proves nothing.
	Name string `json:"name,omitempty"`
	// Channel is the name of the channel in which it was written, such as "#general".
	Channel string `json:"channel,omitempty"`
	// Words is a digest of what the sender wrote, by which an edit that changes nothing is known.
	Words string `json:"words,omitempty"`
}

// ErrRefused marks a message that will never be taken, as against one that could not be stored.
var ErrRefused = errors.New("the message was refused")

// TerminalConversation is where a person talks through `mull send` and `mull chat`.
func TerminalConversation(handle string) string { return Terminal + ":" + handle }

// BridgeOf returns the name of the bridge that a conversation, or an account, is on.
func BridgeOf(conversation string) string {
	name, _, _ := strings.Cut(conversation, ":")
	return name
}

// FromTerminal is a message typed there.
func FromTerminal(handle, text string) Incoming {
	return Incoming{From: handle, Conversation: TerminalConversation(handle), Direct: true, Text: text}
}

// Handle checks a person's name, and returns it in the form that events use.
func Handle(name string) (string, error) {
	handle := strings.ToLower(strings.TrimSpace(name))
	odd := func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.N, unicode.M) && !strings.ContainsRune("._-", r)
	}
	wrongLength := handle == "" || len(handle) > maxHandle
	if wrongLength || strings.ContainsFunc(handle, odd) || strings.ContainsAny(handle[:1], ".-") {
		return "", fmt.Errorf(
			"%q is not a handle; use up to 64 letters, digits, dots, dashes and underscores, such as sam", name)
	}
	if handle == event.Kernel || handle == event.Mind {
		return "", fmt.Errorf("the handle %q is mull's own; pick another", handle)
	}
	return handle, nil
}
