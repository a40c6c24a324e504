package inbox

import (
	"context"
	"fmt"
	"strings"

	"github.com/mull-agent/mull/internal/event"
)

// ChatCommand is the type of the event that records a Command as it was typed.
const ChatCommand = "chat-command"

// Command is a word typed in chat after / or !, which acts at once and with no model.
type Command struct {
	Name string
	// Help is its line in /help.
	Help string
	// OwnerOnly is for a command that changes something for everyone.
	OwnerOnly bool
	// Urgent lets it overtake earlier posts whose files are still being fetched. One of
	// those may be a /private, so an urgent command must not carry anything confidential.
	Urgent bool
	// Run returns the reply. An error is shown to the person too.
	Run func(ctx context.Context, from Incoming, args string) (string, error)
}

// Help lists the chat commands that a person may use.
func (b *Inbox) Help(handle string) string {
	lines := []string{"These act at once, with no model. Each starts with / or, in Slack, with !"}
	for _, c := range b.parts.Chat() {
		if !c.OwnerOnly || handle == event.Owner {
			lines = append(lines, fmt.Sprintf("- `/%s`: %s", c.Name, c.Help))
		}
	}
	return strings.Join(lines, "\n")
}

// IsCommand reports whether text is a chat command.
func (b *Inbox) IsCommand(text string) bool {
	_, _, ok := b.CommandIn(text)
	return ok
}

// SplitCommand returns the lower-case name after a leading / or !, and the rest. Other text has no name.
func SplitCommand(text string) (name, args string) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "!") {
		return "", text
	}
	word := strings.Fields(text)[0]
	return strings.ToLower(word[1:]), strings.TrimSpace(text[len(word):])
}

// CommandIn finds the command that a message is. Any other text, such as a path, is a message.
func (b *Inbox) CommandIn(text string) (command Command, args string, ok bool) {
	name, args := SplitCommand(text)
	for _, c := range b.parts.Chat() {
		if c.Name == name {
			return c, args, true
		}
	}
	return Command{}, "", false
}

// runCommand records a command, so that a repeat of it is not run, and answers with a notice.
func (b *Inbox) runCommand(ctx context.Context, m Incoming, command Command, args string) (int64, error) {
	seq, fresh, err := b.index.Once(ctx, event.Event{
		Type: ChatCommand, Actor: m.From, From: m.From,
		Conversation: m.Conversation, Key: m.Key, Text: m.Text, Data: m.data(),
	})
	if err != nil || !fresh {
		return seq, err
	}
	reply := fmt.Sprintf("Only the owner can use /%s.", command.Name)
	if !command.OwnerOnly || m.From == event.Owner {
		if reply, err = command.Run(ctx, m, args); err != nil {
			reply = fmt.Sprintf("/%s: %v", command.Name, err)
		}
	}
	return seq, b.stream.Record(event.Event{
		Type: event.Notice, To: m.From, Conversation: m.Conversation, Re: []int64{seq}, Text: reply,
	})
}

// shownInChat bounds a list in a chat command's reply.
const shownInChat = 30

// Bullets writes lines as a list for a chat command's reply. With no lines it returns none.
func Bullets(lines []string, none string) string {
	if len(lines) == 0 {
		return none
	}
	if more := len(lines) - shownInChat; more > 0 {
		lines = append(lines[:shownInChat], fmt.Sprintf("and %d more", more))
	}
	return "- " + strings.Join(lines, "\n- ")
}
