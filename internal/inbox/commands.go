package inbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mull-agent/mull/internal/event"
	"github.com/mull-agent/mull/internal/index"
	"github.com/mull-agent/mull/internal/language"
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
	// Sets names the setting that it changes, if any. Since commands can arrive out of order,
	// it is not run if its sender has already changed that setting with one that they wrote later.
	Sets string
	// Run returns the reply. An error is shown to the person too.
	Run func(ctx context.Context, from Incoming, args string) (string, error)
}

// Commands returns the chat commands, with those that people need most first.
func (b *Inbox) Commands() []Command {
	first := []string{"stop", "status", "private", "pause", "budget", "tasks"}
	rank := func(c Command) int {
		if i := slices.Index(first, c.Name); i >= 0 {
			return i
		}
		return len(first)
	}
	commands := b.parts.Chat()
	slices.SortStableFunc(commands, func(a, b Command) int { return rank(a) - rank(b) })
	return commands
}

// Help lists the chat commands that a person may use. It leads with the five that matter most.
func (b *Inbox) Help(handle string) string {
	const leading = 5
	var lines []string
	for _, c := range b.Commands() {
		if !c.OwnerOnly || handle == event.Owner {
			lines = append(lines, fmt.Sprintf("- `/%s`: %s", c.Name, c.Help))
		}
	}
	if len(lines) > leading {
		lines = slices.Insert(lines, leading, "\nAnd for when you need them:")
	}
	return "Write to me as you would to a colleague. These act at once:\n" + strings.Join(lines, "\n")
}

// IsCommand reports whether text is a chat command.
func (b *Inbox) IsCommand(text string) bool {
	_, _, ok := b.CommandIn(text)
	return ok
}

// SplitCommand returns the lower-case name after a leading / or !, and the rest. Other text has no name.
func SplitCommand(text string) (name, args string) {
	text = strings.TrimSpace(text)
	// A command that is copied from a notice keeps its code formatting.
	if code := strings.Trim(text, "`"); len(code) < len(text) && !strings.Contains(code, "`") && text[len(text)-1] == '`' {
		if name, args = SplitCommand(code); name != "" {
			return name, args
		}
	}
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

// slipIn finds a message that is one mistyped command and nothing else, such as !task. It returns
// a command that only says what may have been meant, so that no model is paid to guess.
func (b *Inbox) slipIn(m Incoming) (hint Command, ok bool) {
	name, args := SplitCommand(m.Text)
	if name == "" || args != "" || len(m.Files) > 0 {
		return Command{}, false
	}
	var meant []string
	for _, c := range b.Commands() {
		if language.OneSlipApart(name, c.Name) {
			meant = append(meant, "`/"+c.Name+"`")
		}
	}
	reply := "I have no such command. Did you mean " + strings.Join(meant, " or ") + "?"
	return Command{Run: func(context.Context, Incoming, string) (string, error) { return reply, nil }}, len(meant) > 0
}

// runCommand records a command, so that a repeat of it is not run, and answers with a notice.
func (b *Inbox) runCommand(ctx context.Context, m Incoming, command Command, args string) (int64, error) {
	seq, fresh, err := b.index.Once(ctx, event.Event{
		Type: ChatCommand, Actor: m.From, From: m.From,
		Conversation: m.Conversation, Key: m.Key, Text: m.Text, Data: event.Pack(m.data()),
	})
	if err != nil || !fresh {
		return seq, err
	}
	reply, err := b.reply(ctx, m, command, args)
	if err != nil {
		reply = fmt.Sprintf("That did not work: %s.", strings.TrimSuffix(err.Error(), "."))
	}
	return seq, b.stream.Record(event.Event{
		Type: event.Notice, To: m.From, Conversation: m.Conversation, Re: []int64{seq}, Text: reply,
	})
}

func (b *Inbox) reply(ctx context.Context, m Incoming, command Command, args string) (string, error) {
	if command.OwnerOnly && m.From != event.Owner {
		return fmt.Sprintf("Only the owner can use /%s.", command.Name), nil
	}
	if command.Sets == "" || m.Written.IsZero() {
		return command.Run(ctx, m, args)
	}
	const lookBack = 20
	earlier, err := b.index.Find(ctx, index.Query{Types: []string{ChatCommand}, Person: m.From, Limit: lookBack})
	if err != nil {
		return "", err
	}
	for _, e := range earlier {
		other, otherArgs, _ := b.CommandIn(e.Text)
		alike := other.Sets == command.Sets && (otherArgs == "") == (args == "")
		if alike && event.Unpack[MessageData](e.Data).Written.After(m.Written.Add(clockSlack)) {
			return fmt.Sprintf("Your /%s reached me late, after your /%s, so I have not run it.", command.Name, other.Name), nil
		}
	}
	return command.Run(ctx, m, args)
}

// clockSlack allows for a service that gives times in whole seconds.
const clockSlack = time.Second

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
